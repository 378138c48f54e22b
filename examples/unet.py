"""Train a sparse U-Net to tell which voxels of a scene lie on a ball, and which on a box.

python examples/unet.py

Every voxel has the same feature, so the network must go by the shape of the surface around it.
"""

import numpy as np

import wherry
from wherry import Tensor, nn, sparse

SIDE = 48


def scenes(random: np.random.Generator, batch: int = 2, objects: int = 4) -> tuple[Tensor, Tensor]:
    """Return a cloud [batch, SIDE, SIDE, SIDE, 1], and for each site whether it is on a box."""
    indices, on_box = [], []
    for i in range(batch * objects):
        directions = random.normal(size=(2000, 3))
        lengths = np.linalg.norm(directions, np.inf if i % 2 else 2, axis=1, keepdims=True)
        radius = random.uniform(4, 7) * (0.8 if i % 2 else 1)
        points = directions / lengths * radius + random.uniform(8, SIDE - 8, 3)
        indices.append(np.insert(points.astype("int64"), 0, i // objects, axis=1))
        on_box.append(np.full((len(points), 1), i % 2, "float32"))
    # Coalescing sorts the voxels, and sums the points that fall into each.
    votes = sparse.sparse_coo_tensor(
        np.concatenate(indices).T, np.concatenate(on_box), [batch, SIDE, SIDE, SIDE, 1]
    ).coalesce()
    return sparse.full_like(votes, 1), (votes.values()[:, 0] > 0).astype("int64")


def block(convolution: nn.Layer) -> nn.Layer:
    width = convolution.weight.shape[-1]
    return nn.Sequential(convolution, sparse.nn.BatchNorm(width), sparse.nn.ReLU())


class Level(nn.Layer):
    """Halves the grid, works there, and adds what it found to the sites that it was given."""

    def __init__(self, width: int, inner: int, *deeper: int) -> None:
        super().__init__()
        self.down = nn.Sequential(
            block(sparse.nn.Conv3D(width, inner, 2, stride=2)),
            block(sparse.nn.SubmConv3D(inner, inner, 3)),
            *([Level(inner, *deeper)] if deeper else []),
        )
        self.up = sparse.nn.InverseConv3D(inner, width, 2, stride=2)
        self.merge = block(sparse.nn.SubmConv3D(width, width, 3))

    def forward(self, x: Tensor) -> Tensor:
        return self.merge(x + self.up(self.down(x), x))


def unet(*widths: int, classes: int = 2) -> nn.Layer:
    return nn.Sequential(
        block(sparse.nn.SubmConv3D(1, widths[0], 3)),
        Level(*widths),
        sparse.nn.SubmConv3D(widths[0], classes, 1),
    )


def train(model: nn.Layer, random: np.random.Generator, steps: int = 60) -> None:
    optimizer = wherry.optimizer.Adam(0.01, parameters=model.parameters())
    for step in range(1, steps + 1):
        cloud, labels = scenes(random)
        loss = nn.functional.cross_entropy(model(cloud).values(), labels)
        loss.backward()
        optimizer.step()
        optimizer.clear_grad()
        if step % 10 == 0:
            print(f"step {step}: {cloud.nnz()} voxels, loss {float(loss):.3f}")


if __name__ == "__main__":
    wherry.seed(0)
    random, model = np.random.default_rng(0), unet(8, 16, 32)
    train(model, random)
    cloud, labels = scenes(random, batch=8)
    with wherry.no_grad():
        right = model.eval()(cloud).values().argmax(1) == labels
    boxes = labels.numpy().mean()
    print(f"accuracy of the commoner class on new scenes: {max(boxes, 1 - boxes):.1%}")
    print(f"accuracy of the U-Net: {right.numpy().mean():.1%}")
