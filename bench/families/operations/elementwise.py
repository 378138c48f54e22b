"""Arithmetic, special functions, activations and dropout, on dense tensors."""

import operator
from collections.abc import Iterator

import torch
from torch.nn import functional as G

import wherry
from wherry.nn import functional as F

from .table import Operation, alike, mask, operation, real

ANYWHERE = """sin atan sinh tanh asinh expm1 erf exp deg2rad rad2deg square neg abs frac
    nan_to_num relu relu6 leaky_relu elu celu selu silu mish softplus softsign softshrink hardshrink
    tanhshrink hardtanh hardsigmoid hardswish sigmoid gelu glu"""
INSIDE_ONE = "tan asin acos atanh erfinv logit sinc"  # near 0, PyTorch's slope of sinc cancels
ABOVE_ONE = "sqrt log log1p log2 log10 acosh lgamma digamma"
PAIRS = "add subtract multiply maximum minimum atan2 hypot logaddexp fmax fmin"


class Cube(wherry.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensor()
        return grad * x * x * 3


class TorchCube(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return x * x * x

    @staticmethod
    def backward(ctx, grad):
        (x,) = ctx.saved_tensors
        return grad * x * x * 3


def operations(n: int, d: int) -> Iterator[Operation]:
    x, share, large = real(n, d), real(n, d, low=0.05, high=0.95), real(n, d, low=1.1, high=4)
    row, column = real(d, low=1, high=2), real(n, 1, low=1, high=2)
    flat, random = {"backward": False}, {"tolerance": None}

    for names, operands in (ANYWHERE, [x]), (INSIDE_ONE, [share]), (ABOVE_ONE, [large]):
        yield from (alike(name, operands) for name in names.split())
    yield from (alike(name, [x, x]) for name in PAIRS.split())
    yield alike("divide", [x, large])
    yield alike("copysign", [x, real(n, d, grad=False)])
    yield alike("lerp", [x, x, share])
    yield alike("pow, cube", [x], 3)
    yield alike("pow, 1.7", [large], 1.7)
    yield alike("pow, -0.5", [large], -0.5)
    yield alike("pow, of tensors", [large, x])
    yield alike("clip", [x], -0.3, 0.3)
    yield alike("prelu", [x, row])
    yield alike("where", [mask(n, d), x, x])
    yield from (alike(name, [x], **flat) for name in ("isnan", "round", "angle"))
    yield from (alike(name, [x, x], **flat) for name in ("heaviside", "isclose", "complex"))
    yield alike("polar", [large, x], **flat)
    yield operation(
        "allclose", [x], lambda x: x.allclose(x), **flat, answer=lambda y: torch.tensor(int(y))
    )

    yield operation("x + y, in a chain", [x, x], lambda x, y: (x + y) * x - y)
    yield operation("x - y, outer", [column, row], operator.sub)
    yield operation(
        "x * y, broadcasting the middle axis",
        [real(n // 8, 8, d), real(n // 8, 1, d)],
        operator.mul,
    )
    yield operation(
        "x / y, by the last axis of three",
        [real(n, 4, d // 4), real(n, 4, 1, low=1)],
        operator.truediv,
    )
    yield operation("x + vector", [x, row], operator.add)
    yield operation("d * x", [row, x], operator.mul)
    yield operation("x * d[:, None]", [x, column], operator.mul)
    yield operation("x / d[:, None]", [x, column], operator.truediv)
    yield operation("x * number", [x], lambda x: x * 3)
    yield operation("x / number", [x], lambda x: x / 3)
    yield operation("x > 1", [x], lambda x: x > 1, **flat)
    yield operation("x <= 1", [x], lambda x: x <= 1, **flat)
    yield operation("x > d[:, None]", [x, column], operator.gt, **flat)
    yield operation("x != y", [x, x], operator.ne, **flat)
    yield operation(
        'divide(rounding_mode="trunc")',
        [x, large],
        lambda x, y: x.divide(y, rounding_mode="trunc"),
        **flat,
    )
    yield operation("cast, to bfloat16", [x], lambda x: x.astype("bfloat16"), torch.Tensor.bfloat16)
    yield operation("cast, to int64", [x], lambda x: x.astype("int64"), torch.Tensor.long, **flat)
    yield operation(
        "conj",
        [x, x],
        lambda *x: wherry.complex(*x).conj(),
        lambda *x: torch.complex(*x).conj_physical(),
        **flat,
    )
    yield operation(
        "real",
        [x, x],
        lambda *x: wherry.complex(*x).real(),
        lambda *x: torch.complex(*x).real.contiguous(),
        **flat,
    )
    yield operation(
        "as_real",
        [x, x],
        lambda *x: wherry.as_real(wherry.complex(*x)),
        lambda *x: torch.view_as_real(torch.complex(*x)).clone(),
        **flat,
    )

    yield operation("log_sigmoid", [x], F.log_sigmoid, G.logsigmoid)
    yield operation(
        "gelu, with tanh", [x], lambda x: F.gelu(x, True), lambda x: G.gelu(x, approximate="tanh")
    )
    yield operation(
        "gelu, by hand", [x], lambda x: 0.5 * x * (1 + (0.7978845 * (x + 0.044715 * x**3)).tanh())
    )
    yield operation("stanh", [x], wherry.stanh, lambda x: (0.67 * x).tanh() * 1.7159)
    yield operation("thresholded_relu", [x], F.thresholded_relu, lambda x: G.threshold(x, 1, 0))
    yield operation(
        "swiglu", [x], F.swiglu, lambda x: G.silu((halves := x.chunk(2, 1))[0]) * halves[1]
    )
    yield operation(
        "maxout",
        [x],
        lambda x: F.maxout(x, 2),
        lambda x: x.view(n, -1, 2).amax(2),
        lambda x: torch.maximum(x[:, ::2], x[:, 1::2]),
    )
    yield operation("PyLayer", [x], Cube.apply, TorchCube.apply)

    yield operation("rrelu", [x], F.rrelu, lambda x: G.rrelu(x, training=True), **random)
    yield alike("dropout", [x], 0.3, **random)
    yield alike("alpha_dropout", [x], 0.3, True, **random)
    yield alike("dropout2d", [real(n // 64, d, 8, 8)], 0.3, **random)
    yield alike("dropout3d", [real(n // 64, d, 4, 4, 4)], 0.3, **random)
    yield alike("bernoulli", [share], **flat, **random)
    yield operation(
        "randn", [], lambda: wherry.randn([n, d]), lambda: torch.randn(n, d), **flat, **random
    )
    yield operation(
        "linspace",
        [],
        lambda: wherry.linspace(0, 1, n * d),
        lambda: torch.linspace(0, 1, n * d),
        **flat,
    )
    yield operation(
        "logspace",
        [],
        lambda: wherry.logspace(0, 1, n * d),
        lambda: torch.logspace(0, 1, n * d),
        **flat,
    )
