"""Recommend with LightGCN (He et al., 2020), and compare with recommending the most popular.

    python examples/lightgcn.py RATINGS

RATINGS is a Matrix Market file of users by items. Each entry counts as an interaction, whatever
its value, and a random fifth of them is held out.
"""

import sys

import wherry
from wherry import Tensor, nn, sparse
from wherry.nn import functional


def split(ratings: Tensor) -> tuple[Tensor, Tensor]:
    """Return the interactions to train on and those held out, as matrices of ones."""
    held = (wherry.rand([ratings.nnz()]) < 0.2).astype("float32")
    return tuple(sparse.drop_zeros(ratings.with_values(part)) for part in (1 - held, held))


class LightGCN(nn.Layer):
    def __init__(self, seen: Tensor, width: int = 32, layers: int = 2) -> None:
        super().__init__()
        by_user, by_item = (seen.sum(axis, keepdim=True).to_dense().clip(1) for axis in (1, 0))
        self.graph = (seen * by_user.rsqrt() * by_item.rsqrt()).to_sparse_csr()
        self.transposed = self.graph.T
        self.layers = layers
        normal = nn.initializer.Normal(0, 0.1)
        self.users, self.items = (self.create_parameter([n, width], normal) for n in seen.shape)

    def forward(self) -> tuple[Tensor, Tensor]:
        """Return the users' and the items' vectors, averaged over the layers."""
        user_sum, item_sum = users, items = self.users, self.items
        for _ in range(self.layers):
            users, items = self.graph @ items, self.transposed @ users
            user_sum, item_sum = user_sum + users, item_sum + items
        return user_sum / (self.layers + 1), item_sum / (self.layers + 1)


def train(seen: Tensor, steps: int = 150, batch: int = 8192) -> Tensor:
    """Return each user's score for each item, after training on the pairwise ranking loss."""
    model = LightGCN(seen)
    optimizer = wherry.optimizer.Adam(0.03, parameters=model.parameters(), weight_decay=1e-6)
    pairs = seen.indices()
    for _ in range(steps):
        user, liked = pairs[:, wherry.randint(0, seen.nnz(), [batch])]
        drawn = wherry.randint(0, seen.shape[1], [batch])
        users, items = model()
        margins = (users[user] * (items[liked] - items[drawn])).sum(axis=1)
        (-functional.log_sigmoid(margins).mean()).backward()
        optimizer.step()
        optimizer.clear_grad()
    with wherry.no_grad():
        users, items = model()
        return users @ items.T


def recall(scores: Tensor, seen: Tensor, held: Tensor, k: int = 20) -> float:
    """Return the share of a user's held-out items among the best `k` unseen ones, on average."""
    _, best = wherry.where(seen.to_dense() > 0, float("-inf"), scores).topk(k, axis=1)
    wanted = held.to_dense()
    hits, counts = wanted.take_along_axis(best, 1).sum(axis=1), wanted.sum(axis=1)
    return float((hits / counts)[counts > 0].mean())


def compare(path: str, seed: int = 0) -> dict[str, float]:
    wherry.seed(seed)
    seen, held = split(wherry.io.read_matrix_market(path, "float32").coalesce())
    scores = {"most popular": seen.sum(0, keepdim=True).to_dense(), "LightGCN": train(seen)}
    return {name: recall(score, seen, held) for name, score in scores.items()}


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    for name, result in compare(sys.argv[1]).items():
        print(f"{name}: recall@20 {result:.3f}")
