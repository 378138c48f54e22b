"""Recurrent layers and attention at recommenders' sizes, forward and with all the gradients."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import cycle

import torch

import wherry

from ..case import Case, Contender, Setup
from ..inputs import to_wherry, trainable
from . import specified

SIZES = (32, 20, 32), (32, 100, 32), (256, 50, 64), (64, 100, 128), (128, 20, 256)  # of the input
HEADS = 4


def recurrence(kind: str, width: int) -> tuple:
    """PyTorch's layer, Wherry's, and the former's weights by the latter's names."""
    theirs = getattr(torch.nn, kind.removeprefix("Simple"))(width, width, batch_first=True)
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


def one_step(setup: Setup, size: tuple[int, ...]) -> tuple:
    """The two cells with equal weights, an input, a state, and a gradient for the output."""
    torch.manual_seed(0)
    dtype, (batch, _, width) = getattr(torch, setup.dtype), size
    theirs, ours = torch.nn.RNNCell(width, width).to(dtype), wherry.nn.SimpleRNNCell(width, width)
    ours.to(dtype=setup.dtype)
    ours.set_state_dict({name: to_wherry(x) for name, x in theirs.state_dict().items()})
    return ours, theirs, *torch.randn(3, batch, width, dtype=dtype)


def cell(library, backward: bool, ours, theirs, *tensors: torch.Tensor) -> Contender:
    layer = ours if library is wherry else theirs
    x, state, seed = map(to_wherry, tensors) if library is wherry else tensors
    return contender(library, lambda x: layer(x, state), layer.parameters(), x, seed, backward)


def heads(setup: Setup, size: tuple[int, ...]) -> tuple:
    """Query, key, value and a gradient, each [batch, length, heads, width]."""
    torch.manual_seed(0)
    shape = 4, *size[:2], HEADS, size[2] // HEADS
    return tuple(torch.randn(shape, dtype=getattr(torch, setup.dtype)))


def attend_in_wherry(causal: bool, backward: bool, *tensors: torch.Tensor) -> Contender:
    *inputs, seed = map(to_wherry, tensors)
    attend = partial(wherry.nn.functional.scaled_dot_product_attention, is_causal=causal)
    return specified.contender(attend, inputs, seed if backward else None)


def attend_in_torch(causal: bool, backward: bool, *tensors: torch.Tensor) -> Contender:
    """PyTorch gets the heads before the length, as it wants them."""

    def answer(result) -> list:
        return [x.transpose(1, 2) for x in ([result[0], *result[1]] if backward else [result])]

    *inputs, seed = (x.transpose(1, 2).contiguous() for x in tensors)
    attend = partial(torch.nn.functional.scaled_dot_product_attention, is_causal=causal)
    return replace(specified.contender(attend, inputs, seed if backward else None), answer=answer)


def parts(setup: Setup, sizes: tuple, backward: bool) -> Iterator[Case]:
    """One step of a cell, and attention without its projections."""
    makers = {"Wherry": partial(cell, wherry, backward), "PyTorch": partial(cell, torch, backward)}
    work = specified.named("SimpleRNNCell", backward)
    for size in sizes[::2]:
        yield Case(work, f"{size[0]} rows", setup, partial(one_step, setup, size), makers, size[2])
    work = specified.named("scaled_dot_product_attention", backward)
    for size, causal in zip(sizes, cycle([False, True])):
        makers = {
            "Wherry": partial(attend_in_wherry, causal, backward),
            "PyTorch": partial(attend_in_torch, causal, backward),
        }
        name = f"{size[0]} of {size[1]} steps" + ", causal" * causal
        yield Case(work, name, setup, partial(heads, setup, size), makers, size[2])


def cases(setup: Setup) -> Iterator[Case]:
    sizes = SIZES[:1] if setup.side < 1024 else SIZES
    kinds = {kind: partial(recurrence, kind) for kind in ("SimpleRNN", "GRU", "LSTM")}
    for kind, layers in (kinds | {"multi-head attention": attention}).items():
        for backward in False, True:
            makers = {
                "Wherry": partial(in_wherry, backward),
                "PyTorch": partial(in_torch, backward),
            }
            work = kind + ", with backward" * backward
            for size in sizes:
                name = f"{size[0]} of {size[1]} steps"
                yield Case(
                    work, name, setup, partial(operands, setup, layers, size), makers, size[2]
                )
    for backward in False, True:
        yield from parts(setup, sizes, backward)
