"""Sparse convolution and pooling on new clouds of voxels, which lie on surfaces in random order.

Each call starts from the indices and the values, so it includes the constructor, Wherry's sort,
and every search for neighbours.
"""

from collections.abc import Callable, Iterator
from functools import cache, partial

import numpy as np
import torch

import wherry
from wherry.sparse import nn

from ..case import Case, Contender, Setup
from ..peers import spconv

Cloud = tuple[np.ndarray, list[int]]  # [sites, axes], and the sizes of those axes


def voxels(points: np.ndarray, sizes: list[int], count: int) -> Cloud:
    """The first `count` distinct voxels of the points, shuffled."""
    points = points[((points >= 0) & (points < sizes)).all(1)].astype("int32")
    first = np.sort(np.unique(np.ravel_multi_index(points.T, sizes), return_index=True)[1])
    return points[np.random.default_rng(0).permutation(first[:count])], sizes


@cache
def objects(count: int) -> Cloud:
    """Whole shells, as in a scan of a room: a voxel has about 13 neighbours."""
    random, radius = np.random.default_rng(0), (count / 200) ** 0.5
    directions = random.normal(size=(16, count // 2, 3))
    directions /= np.linalg.norm(directions, axis=-1, keepdims=True)
    points = directions * random.uniform(0.6, 1.4, (16, 1, 3)) + random.uniform(2, 10, (16, 1, 3))
    points = np.pad(points.reshape(-1, 3) * radius, [(0, 0), (1, 0)])
    return voxels(points, [1, *[int(12 * radius)] * 3], count)


@cache
def streets(count: int) -> Cloud:
    """Two sweeps of a rotating scanner over the ground and walls, thinning with the distance."""
    random, reach = np.random.default_rng(0), count**0.5
    beam, angle = random.integers(64, size=4 * count), random.uniform(0, 2 * np.pi, 4 * count)
    ground = reach * 0.04 * 25 ** (beam / 64)
    distance = np.minimum(ground, 0.4 * reach / np.maximum(abs(np.sin(angle)), 0.1))
    flat = reach + distance * [np.cos(angle), np.sin(angle)]
    points = np.stack([random.integers(2, size=4 * count), 16 * (1 - distance / ground) + 2, *flat])
    return voxels(points.T, [2, 41, int(2 * reach), int(2 * reach)], count)


@cache
def pillars(count: int) -> Cloud:
    """The streets from above."""
    indices, sizes = streets(2 * count)
    return voxels(np.delete(indices, 1, 1), [sizes[0], *sizes[2:]], count)


def encoder(*widths: int) -> list[wherry.nn.Layer]:
    """Eight convolutions on three grids, each with batch norm and ReLU, as SECOND begins."""
    given, fine, middle, coarse = widths
    subm = partial(nn.SubmConv3D, kernel_size=3, bias_attr=False)
    strided = partial(nn.Conv3D, kernel_size=3, stride=2, padding=1, bias_attr=False)
    layers = [subm(given, fine), subm(fine, fine)]
    for before, width in (fine, middle), (middle, coarse):
        layers += [strided(before, width), subm(width, width), subm(width, width)]
    return [x for conv in layers for x in (conv, nn.BatchNorm(conv.weight.shape[-1]), nn.ReLU())]


def alone(kind: type, *arguments) -> Callable[[], list[wherry.nn.Layer]]:
    return lambda: [kind(*arguments, bias_attr=False)]


class RoundTrip(wherry.nn.Sequential):
    """A strided convolution, and the inverse one, which needs its sites."""

    def forward(self, x: wherry.Tensor) -> wherry.Tensor:
        return self[1](self[0](x), x)


def down_and_up(down: type, up: type) -> Callable[[], list[wherry.nn.Layer]]:
    return lambda: [*alone(down, 32, 64, 3, 2, 1)(), *alone(up, 64, 32, 3, 2, 1)()]


NETWORKS = [
    (objects, (4, 16, 32, 64)),
    (streets, (4, 16, 32, 64)),
    (objects, (3, 32, 64, 128)),
    (streets, (5, 12, 24, 40)),
]
LAYERS = {
    "subm_conv3d": (objects, alone(nn.SubmConv3D, 32, 32, 3)),
    "conv3d": (objects, alone(nn.Conv3D, 32, 64, 3, 2, 1)),
    "subm_conv2d": (pillars, alone(nn.SubmConv2D, 32, 32, 3)),
    "conv2d": (pillars, alone(nn.Conv2D, 32, 64, 3, 2, 1)),
    "inverse_conv3d, after conv3d": (objects, down_and_up(nn.Conv3D, nn.InverseConv3D)),
    "inverse_conv2d, after conv2d": (pillars, down_and_up(nn.Conv2D, nn.InverseConv2D)),
    "max_pool3d": (objects, lambda: [nn.MaxPool3D(3, 2, 1)]),
}


def operands(setup: Setup, load: Callable[[int], Cloud], layers: Callable, width: int) -> tuple:
    """The values are positive, since spconv's maxima start from zero."""
    indices, sizes = load(2000 if setup.side < 1024 else 50_000)
    values = np.random.default_rng(0).random((len(indices), width)).astype(setup.dtype)
    wherry.seed(0)
    chain = layers()
    returns = isinstance(chain[-1], nn.InverseConv2D | nn.InverseConv3D)
    model = (RoundTrip if returns else wherry.nn.Sequential)(*chain)
    model.to(dtype=setup.dtype)
    return model, indices, values, [*sizes, width]


def constructor(indices: np.ndarray, values: np.ndarray, shape: list[int]) -> Callable:
    tensors = wherry.to_tensor(indices.T.copy()), wherry.to_tensor(values)
    return partial(wherry.sparse.sparse_coo_tensor, *tensors, shape)


def forward(model: wherry.nn.Layer, *cloud) -> Contender:
    new = constructor(*cloud)
    run = wherry.no_grad()(lambda: model(new()))
    return Contender(run, answer=lambda out: (out.indices(), out.values()), enter=model.eval)


def in_spconv(model: wherry.nn.Layer, indices, values, shape: list[int]) -> Contender:
    indices, values = torch.from_numpy(indices), torch.from_numpy(values)
    copy = spconv.network(list(model.children())).to(values.dtype)
    run = torch.inference_mode()(lambda: copy(spconv.cloud(indices, values, shape)))
    return Contender(run, answer=lambda _: spconv.on_one_thread(run))


def training(model: wherry.nn.Layer, *cloud) -> Contender:
    new, optimizer = constructor(*cloud), wherry.optimizer.Adam(parameters=model.parameters())

    def step() -> None:
        model(new()).values().square().mean().backward()
        optimizer.step()
        optimizer.clear_grad()

    return Contender(step, enter=model.train)


def cases(setup: Setup) -> Iterator[Case]:
    makers = {"Wherry": forward, "spconv": in_spconv}
    networks = {
        f"{load.__name__}, {'-'.join(map(str, widths))}": partial(
            operands, setup, load, partial(encoder, *widths), widths[0]
        )
        for load, widths in NETWORKS
    }
    for name, made in networks.items():
        yield Case("sparse convolutional network", name, setup, made, makers)
    for name, (load, layers) in LAYERS.items():
        yield Case(
            "one sparse layer", name, setup, partial(operands, setup, load, layers, 32), makers
        )
    makers = {"Wherry": training, "the forward pass": forward}
    for name, made in list(networks.items())[:2]:
        yield Case("sparse network's training step", name, setup, made, makers, tolerance=None)
