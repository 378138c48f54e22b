"""Dense convolution and pooling, at the sizes of recommenders and text models."""

import re
from collections.abc import Iterator
from functools import partial

import torch

import wherry

from ..case import Case, Contender, Setup
from ..inputs import to_wherry
from .specified import contender, named

# By label: the function, its operands' shapes, and options that both libraries spell alike.
CONVOLUTIONS = {
    "text": ("conv1d", [(256, 128, 50), (128, 128, 3), (128,)], {}),
    "xDeepFM's 1x1": ("conv2d", [(128, 1521, 1, 9), (128, 1521, 1, 1)], {}),
    "whole embeddings": ("conv2d", [(64, 1, 100, 64), (128, 1, 3, 64), (128,)], {}),
    "3x3": ("conv2d", [(32, 32, 32, 32), (32, 32, 3, 3), (32,)], {"padding": 1}),
    "depthwise": ("conv2d", [(32, 32, 32, 32), (32, 1, 3, 3), (32,)], {"padding": 1, "groups": 32}),
    "depthwise text": ("conv1d", [(256, 128, 50), (128, 1, 5)], {"padding": 2, "groups": 128}),
    "3x3x3": ("conv3d", [(4, 16, 16, 16, 16), (16, 16, 3, 3, 3), (16,)], {"padding": 1}),
    "transposed": ("conv2d_transpose", [(32, 32, 16, 16), (32, 32, 4, 4), (32,)], {"stride": 2}),
    "transposed text": ("conv1d_transpose", [(256, 128, 25), (128, 128, 4), (128,)], {"stride": 2}),
    "transposed 3-D": ("conv3d_transpose", [(4, 16, 8, 8, 8), (16, 16, 4, 4, 4)], {"stride": 2}),
}
POOLS = {
    "text, maximum of 3": ("max_pool1d", [(256, 128, 48)], {"kernel_size": 3}),
    "text, maximum of all": ("max_pool1d", [(256, 128, 48)], {"kernel_size": 48}),
    "text, adaptive maximum": ("adaptive_max_pool1d", [(256, 128, 48)], {"output_size": 1}),
    "text, mean of 3": ("avg_pool1d", [(256, 128, 48)], {"kernel_size": 3}),
    "text, adaptive mean": ("adaptive_avg_pool1d", [(256, 128, 48)], {"output_size": 1}),
    "maximum of 2x2": ("max_pool2d", [(32, 32, 32, 32)], {"kernel_size": 2}),
    "mean of 3x3": ("avg_pool2d", [(32, 32, 32, 32)], {"kernel_size": 3, "stride": 1}),
    "adaptive mean": ("adaptive_avg_pool2d", [(32, 32, 32, 32)], {"output_size": 5}),
    "mean of all": ("adaptive_avg_pool2d", [(32, 32, 32, 32)], {"output_size": 1}),
    "maximum of 2x2x2": ("max_pool3d", [(4, 16, 16, 16, 16)], {"kernel_size": 2}),
    "adaptive maximum": ("adaptive_max_pool2d", [(32, 32, 32, 32)], {"output_size": 5}),
    "mean of 2x2x2": ("avg_pool3d", [(4, 16, 16, 16, 16)], {"kernel_size": 2}),
    "adaptive mean, 3-D": ("adaptive_avg_pool3d", [(4, 16, 16, 16, 16)], {"output_size": 5}),
    "adaptive maximum, 3-D": ("adaptive_max_pool3d", [(4, 16, 16, 16, 16)], {"output_size": 5}),
}


def operands(setup: Setup, shapes: list[tuple[int, ...]]) -> tuple[torch.Tensor, ...]:
    random, dtype = torch.Generator().manual_seed(0), getattr(torch, setup.dtype)
    return tuple(torch.rand(shape, dtype=dtype, generator=random) - 0.5 for shape in shapes)


def ours(name: str, options: dict, backward: bool, *tensors: torch.Tensor) -> Contender:
    function = partial(getattr(wherry.nn.functional, name), **options)
    given = [to_wherry(x) for x in tensors]
    return contender(function, given, function(*given) if backward else None)


def theirs(name: str, options: dict, backward: bool, *tensors: torch.Tensor) -> Contender:
    name = re.sub(r"(\dd)_transpose", r"_transpose\1", name)
    function = partial(getattr(torch.nn.functional, name), **options)
    return contender(function, list(tensors), function(*tensors) if backward else None)


def cases(setup: Setup) -> Iterator[Case]:
    for work, table in ("convolution", CONVOLUTIONS), ("pooling", POOLS):
        for backward in False, True:
            for label, (name, shapes, options) in table.items():
                makers = {
                    "Wherry": partial(ours, name, options, backward),
                    "PyTorch": partial(theirs, name, options, backward),
                }
                yield Case(
                    named(work, backward), label, setup, partial(operands, setup, shapes), makers
                )
