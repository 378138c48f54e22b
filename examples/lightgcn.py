"""Recommend with LightGCN (He et al., 2020), and compare with recommending the most popular.

    python examples/lightgcn.py RATINGS

RATINGS is a Matrix Market file of users by items, such as MovieLens. Each entry counts as an
interaction, whatever its value, and a random fifth of them is held out.
"""

import sys

import wherry
from wherry import Tensor, metric, nn
from wherry.graph import Graph, top_k_items
from wherry.graph.nn import LGConv


def split(ratings: Tensor) -> tuple[Graph, Graph]:
    """Return the interactions to train on and those held out, as edges from users to items."""
    graph = Graph(ratings.indices(), tuple(ratings.shape))
    held = wherry.rand([graph.num_edges]) < 0.2
    return graph.edge_subgraph(~held), graph.edge_subgraph(held)


class LightGCN(nn.Layer):
    def __init__(self, seen: Graph, width: int = 32, layers: int = 2) -> None:
        super().__init__()
        self.size, (users, items) = seen.size, seen.edge_index
        nodes = sum(self.size)  # the items are numbered after the users
        self.graph = Graph(wherry.stack([users, items + self.size[0]]), nodes).to_undirected()
        self.vectors = self.create_parameter([nodes, width], nn.initializer.Normal(0, 0.1))
        self.convs = nn.LayerList([LGConv() for _ in range(layers)])

    def forward(self) -> list[Tensor]:
        """Return the users' and the items' vectors, averaged over the layers."""
        total = x = self.vectors
        for conv in self.convs:
            x = conv(x, self.graph)
            total = total + x
        return (total / (len(self.convs) + 1)).split(self.size)


def train(seen: Graph, steps: int = 150, batch: int = 8192) -> list[Tensor]:
    """Return those vectors, after training on the pairwise ranking loss."""
    model = LightGCN(seen)
    optimizer = wherry.optimizer.Adam(0.03, parameters=model.parameters(), weight_decay=1e-6)
    for _ in range(steps):
        user, liked = seen.edge_index[:, wherry.randint(0, seen.num_edges, [batch])]
        drawn = wherry.randint(0, seen.size[1], [batch])
        users, items = model()
        margins = (users[user] * (items[liked] - items[drawn])).sum(axis=1)
        (-nn.functional.log_sigmoid(margins).mean()).backward()
        optimizer.step()
        optimizer.clear_grad()
    return model()


def measure(users: Tensor, items: Tensor, seen: Graph, held: Graph, k: int = 20) -> str:
    _, best = top_k_items(users, items, k, exclude=seen)
    ndcg, recall = metric.ndcg_at_k(best, held), metric.recall_at_k(best, held)
    return f"NDCG@{k} {ndcg:.3f}, recall@{k} {recall:.3f}"


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    wherry.seed(0)
    seen, held = split(wherry.io.read_matrix_market(sys.argv[1]).coalesce())
    popularity = seen.in_degree().astype("float32").unsqueeze(1)
    print("most popular:", measure(wherry.ones([seen.size[0], 1]), popularity, seen, held))
    print("LightGCN:", measure(*train(seen), seen, held))
