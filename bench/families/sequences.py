"""Recurrent layers and attention at recommenders' sizes, forward and with all the gradients."""

from collections.abc import Callable, Iterator
from functools import partial

import torch

import wherry

from ..case import Case, Contender, Setup
from ..inputs import to_wherry, trainable

SIZES = (32, 20, 32), (32, 100, 32), (256, 50, 64), (64, 100, 128), (128, 20, 256)  # of the input
HEADS = 4


def recurrence(kind: str, width: int) -> tuple:
    """PyTorch's layer, Wherry's, and the former's weights by the latter's names."""
    theirs = getattr(torch.nn, kind)(width, width, batch_first=True)
    return theirs, getattr(wherry.nn, kind)(width, width), theirs.state_dict()


def attention(width: int) -> tuple:
    theirs = torch.nn.MultiheadAttention(width, HEADS, batch_first=True)
    weights = [*theirs.in_proj_weight.chunk(3), theirs.out_proj.weight]
    biases = [*theirs.in_proj_bias.chunk(3), theirs.out_proj.bias]
    state = {}
    for name, weight, bias in zip(("q", "k", "v", "out"), weights, biases, strict=True):
        state |= {f"{name}_proj.weight": weight.T, f"{name}_proj.bias": bias}
    return theirs, wherry.nn.MultiHeadAttention(width, HEADS), state


def operands(setup: Setup, layers: Callable[[int], tuple], size: tuple[int, ...]) -> tuple:
    """The two layers with equal weights, an input, and a gradient for the output."""
    torch.manual_seed(0)
    dtype = getattr(torch, setup.dtype)
    theirs, ours, state = layers(size[-1])
    ours.to(dtype=setup.dtype)
    ours.set_state_dict({name: to_wherry(x.detach().to(dtype)) for name, x in state.items()})
    return ours, theirs.to(dtype), *torch.randn(2, *size, dtype=dtype)


def contender(library, call: Callable, parameters, x, seed, backward: bool) -> Contender:
    grad = wherry.grad if library is wherry else torch.autograd.grad
    leaves = [trainable(x), *parameters]

    def run() -> object:
        with library.set_grad_enabled(backward):
            out = call(leaves[0])
            out = out[0] if isinstance(out, tuple) else out
            return grad(out, leaves, seed)[0] if backward else out

    return Contender(run)


def in_wherry(backward: bool, layer, _, x: torch.Tensor, seed: torch.Tensor) -> Contender:
    return contender(wherry, layer, layer.parameters(), to_wherry(x), to_wherry(seed), backward)


def in_torch(backward: bool, _, layer, x: torch.Tensor, seed: torch.Tensor) -> Contender:
    """Out of training, PyTorch's attention takes its fused path."""
    attends = isinstance(layer.train(backward), torch.nn.MultiheadAttention)
    call = (lambda x: layer(x, x, x, need_weights=False)) if attends else layer
    return contender(torch, call, layer.parameters(), x, seed, backward)


def cases(setup: Setup) -> Iterator[Case]:
    kinds = {kind: partial(recurrence, kind) for kind in ("GRU", "LSTM")}
    for kind, layers in (kinds | {"multi-head attention": attention}).items():
        for backward in False, True:
            makers = {
                "Wherry": partial(in_wherry, backward),
                "PyTorch": partial(in_torch, backward),
            }
            work = kind + ", with backward" * backward
            for size in SIZES[:1] if setup.side < 1024 else SIZES:
                name = f"{size[0]} of {size[1]} steps"
                yield Case(
                    work, name, setup, partial(operands, setup, layers, size), makers, size[2]
                )
