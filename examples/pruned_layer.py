"""Train a pruned layer twice with Adam: with a sparse weight, and with a masked dense one.

    python examples/pruned_layer.py [WEIGHT]

WEIGHT is a Matrix Market file; without it, a random weight is pruned to its largest tenth. The
sparse weight, its gradient and Adam's moments all hold the stored entries alone.
"""

import sys

import wherry
from wherry import Tensor, nn
from wherry.nn import functional


class Pruned(nn.Layer):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight


class Masked(nn.Layer):
    def __init__(self, weight: Tensor) -> None:
        super().__init__()
        self.weight = nn.Parameter(weight.to_dense())
        self.mask = weight.with_values(wherry.ones_like(weight.values())).to_dense()

    def forward(self, x: Tensor) -> Tensor:
        return x @ (self.weight * self.mask)


def prune(weight: Tensor, share: float) -> Tensor:
    """Keep the `share` of the elements that are largest in magnitude."""
    largest, _ = weight.abs().flatten().topk(int(share * weight.size))
    return weight.masked_fill(weight.abs() < largest[-1], 0).to_sparse_csr()


def train(layer: nn.Layer, steps: int = 30) -> list[float]:
    """Fit the layer to a random target, and return each step's loss."""
    wherry.seed(1)
    x, target = (wherry.randn([32, n], layer.weight.dtype) for n in layer.weight.shape)
    optimizer = wherry.optimizer.Adam(0.01, parameters=layer.parameters())
    losses = []
    for _ in range(steps):
        loss = functional.mse_loss(layer(x), target)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        losses.append(float(loss))
    return losses


def main(path: str | None = None) -> None:
    wherry.seed(0)
    if path is None:
        weight = prune(wherry.randn([256, 128], "float64") / 16, 0.1)
    else:
        weight = wherry.io.read_matrix_market(path, "float64")
    pruned, masked = Pruned(weight), Masked(weight)
    for layer in (pruned, masked):
        losses = train(layer)
        print(f"{type(layer).__name__}: the loss falls from {losses[0]:.4f} to {losses[-1]:.4f}")
    difference = (pruned.weight.to_dense() - masked.weight).abs().max()
    print(f"the {pruned.weight.nnz()} stored weights differ by at most {difference:.1e}")


if __name__ == "__main__":
    if len(sys.argv) > 2:
        sys.exit(__doc__)
    main(*sys.argv[1:])
