"""spconv's CPU build, for forward passes. It runs on PyTorch's threads.

On more than one, its convolutions give wrong values that differ from run to run. It is still timed
on them all, but its answer comes from `on_one_thread`.
"""

import logging
import warnings
from collections.abc import Callable
from functools import cache
from importlib import metadata

import numpy as np
import torch

import wherry
from wherry.sparse import nn


@cache
def package():
    logging.getLogger("torch.fx._symbolic_trace").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):  # it calls functions that PyTorch deprecates
        import spconv.pytorch
    return spconv.pytorch


def version() -> str:
    return metadata.version("spconv")


def convolution(layer: wherry.nn.Layer, key: str) -> torch.nn.Module:
    """A copy of a layer without a bias. Those of one `key` share a search for neighbours."""
    weight = torch.from_numpy(layer.weight.numpy())
    *kernel, inputs, outputs = weight.shape
    kind = type(layer).__name__[:-2]
    name = {"Conv": "SparseConv", "SubmConv": "SubMConv", "InverseConv": "SparseInverseConv"}[kind]
    window = {"stride": layer._stride, "padding": layer._padding} if kind == "Conv" else {}
    if kind != "InverseConv":
        window["dilation"] = layer._dilation
    copy = getattr(package(), f"{name}{len(kernel)}d")(
        inputs, outputs, kernel, bias=False, indice_key=key, **window
    )
    copy.weight.data = weight.movedim(-1, 0).contiguous()
    return copy


def network(layers: list[wherry.nn.Layer]) -> torch.nn.Module:
    """A copy of a chain of new layers, with a key for each set of sites."""
    copies, level = [], 0
    for layer in layers:
        if isinstance(layer, nn.BatchNorm):
            copies.append(torch.nn.BatchNorm1d(layer.weight.shape[0]))
        elif isinstance(layer, nn.ReLU):
            copies.append(torch.nn.ReLU(inplace=True))
        elif isinstance(layer, nn.MaxPool3D):
            copies.append(package().SparseMaxPool3d(layer.ksize, layer.stride, layer.padding))
        elif isinstance(layer, nn.InverseConv2D | nn.InverseConv3D):
            level -= 1
            undone = type(layer).__name__.removeprefix("Inverse")
            copies.append(convolution(layer, f"{undone} {level}"))
        else:
            copies.append(convolution(layer, f"{type(layer).__name__} {level}"))
        level += isinstance(layer, nn.Conv2D | nn.Conv3D | nn.MaxPool3D)
    return package().SparseSequential(*copies).eval()


def cloud(indices: torch.Tensor, values: torch.Tensor, shape: list[int]):
    """`indices` are int32 [sites, axes], and `shape` is [batch, spatial..., channels]."""
    return package().SparseConvTensor(values, indices, shape[1:-1], shape[0])


def on_one_thread(run: Callable) -> tuple[np.ndarray, np.ndarray]:
    """The indices and the values of the result, as a coalesced COO tensor has them."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        x = run()
    finally:
        torch.set_num_threads(threads)
    indices = x.indices.numpy().T
    order = np.lexsort(indices[::-1])
    return indices[:, order], x.features.detach().numpy()[order]
