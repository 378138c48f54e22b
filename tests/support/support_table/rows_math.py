"""Activations, special functions and statistics."""

import math
from statistics import NormalDist

import numpy as np

import wherry
from wherry.nn import functional as F

from . import NO_ORDER, Row, dense, fractional, real_part, same, summed, varied

X = dense(2, 3)
POSITIVE = dense(2, 3, between=(1.2, 3), whole=(2, 4))
REAL = {"complex": "It is defined for real numbers."}
lgamma = np.vectorize(math.lgamma)


def complex_of(dtype):
    return "complex128" if dtype in ("float64", "complex128") else "complex64"


def digamma(x):
    z = x + 1000
    steps = (1 / (x[..., None] + np.arange(1000))).sum(-1)
    return np.log(z) - 1 / (2 * z) - 1 / (12 * z**2) + 1 / (120 * z**4) - steps


@np.vectorize
def erfinv(x):
    return NormalDist().inv_cdf((x + 1) / 2) / math.sqrt(2)


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def elu(x, alpha):
    return np.where(x > 0, x, alpha * np.expm1(x))


def row(name, operands, call, reference, dtype=fractional, gaps=REAL, **options):
    return Row(f"`{name}`", operands, call, reference, ("dense",), gaps, dtype=dtype, **options)


def plain(name, reference, *operands, module=wherry, **options):
    return row(name, operands or [X], getattr(module, name), reference, **options)


def activation(name, reference, *arguments, operand=X):
    return row(name, [operand], lambda x: getattr(F, name)(x, *arguments), reference)


def of_rows(name, reference, **options):
    call = getattr(wherry, name)
    return row(name, [X], lambda x: call(x, 1), lambda x: reference(x, axis=1), **options)


ROWS = [
    Row(
        "`gelu`",
        [varied(2, 3)],
        F.gelu,
        np.vectorize(lambda x: x * math.erfc(-x / math.sqrt(2)) / 2),
        gaps=REAL,
        dtype=fractional,
    ),
    activation("celu", lambda x: 2 * elu(x / 2, 1), 2),
    activation("selu", lambda x: 1.5 * elu(x, 2), 1.5, 2),
    activation("silu", lambda x: x * sigmoid(x)),
    activation("mish", lambda x: x * np.tanh(np.logaddexp(0, x))),
    activation("softplus", lambda x: np.logaddexp(0, 2 * x) / 2, 2),
    activation("softsign", lambda x: x / (1 + abs(x))),
    activation("softshrink", lambda x: x - x.clip(-0.55, 0.55), 0.55),
    activation("hardshrink", lambda x: x * (abs(x) > 0.55), 0.55),
    activation("tanhshrink", lambda x: x - np.tanh(x)),
    activation("hardtanh", lambda x: x.clip(-1.1, 1.6), -1.1, 1.6),
    activation("hardsigmoid", lambda x: (0.4 * x + 0.5).clip(0, 1), 0.4),
    activation("hardswish", lambda x: x * (x + 3).clip(0, 6) / 6),
    activation("thresholded_relu", lambda x: np.where(x > 0.55, x, 3), 0.55, 3),
    activation("rrelu", lambda x: np.maximum(x, x / 4), 0, 0.5, False),
    row("prelu", [X, dense(3)], F.prelu, lambda x, w: np.where(x > 0, x, x * w), same),
    row(
        "maxout",
        [dense(2, 4, known=[1])],
        lambda x: F.maxout(x, 2),
        lambda x: x.reshape(2, 2, 2).max(2),
        same,
    ),
    row("glu", [dense(2, 4, known=[1])], F.glu, lambda x: x[:, :2] * sigmoid(x[:, 2:]), gaps={}),
    activation(
        "swiglu", lambda x: x[:, :2] * sigmoid(x[:, :2]) * x[:, 2:], operand=dense(2, 4, known=[1])
    ),
    plain("log2", np.log2, POSITIVE),
    plain("log10", np.log10, POSITIVE),
    row("acos", [X], lambda x: wherry.acos(x / 8), lambda x: np.arccos(x / 8)),
    plain("acosh", np.arccosh, POSITIVE),
    plain("lgamma", lgamma, POSITIVE),
    row("digamma", [POSITIVE], wherry.digamma, digamma),
    row("erfinv", [X], lambda x: wherry.erfinv(x / 8), lambda x: erfinv(x / 8)),
    row("frac", [X], wherry.frac, lambda x: x - np.trunc(x), same),
    row("round", [X], lambda x: wherry.round(x, 1), lambda x: np.round(x, 1), same),
    plain("atan2", np.arctan2, X, dense(3), dtype=lambda d: d if d == fractional(d) else "float64"),
    plain("heaviside", np.heaviside, X, dense(3), dtype=same),
    plain("angle", np.angle, dtype=lambda dtype: real_part(fractional(dtype)), gaps={}),
    plain("complex", lambda x, y: x + 1j * y, X, dense(3), dtype=complex_of),
    plain("polar", lambda x, y: x * np.exp(1j * y), X, dense(3), dtype=complex_of),
    row(
        "as_real`, `view_as_real",
        [X],
        lambda x: wherry.view_as_real(x * 1j),
        lambda x: np.stack([-x.imag, x.real], -1),
        lambda dtype: real_part(complex_of(dtype)),
        {},
    ),
    plain("sinc", np.sinc),
    plain("stanh", lambda x: 1.7159 * np.tanh(0.67 * x)),
    row("logit", [POSITIVE], lambda x: wherry.logit(x / 8), lambda x: np.log(x / (8 - x))),
    plain("nan_to_num", np.nan_to_num, dtype=same),
    plain("hypot", np.hypot, X, dense(3)),
    plain("logaddexp", np.logaddexp, X, dense(3)),
    plain("copysign", np.copysign, X, dense(3, grad=False), dtype=same),
    plain("fmax", np.fmax, X, dense(3), dtype=same),
    plain("fmin", np.fmin, X, dense(3), dtype=same),
    plain("lerp", lambda x, y, w: x + w * (y - x), X, X, dense(3), gaps={}),
    of_rows("prod", np.prod, dtype=same, gaps={}),
    of_rows("cumprod", np.cumprod, dtype=same, gaps={}),
    of_rows("logsumexp", lambda x, axis: np.log(np.exp(x).sum(axis))),
    of_rows("logcumsumexp", lambda x, axis: np.log(np.exp(x).cumsum(axis))),
    of_rows("nansum", np.nansum, dtype=summed, gaps={}),
    of_rows("nanmean", np.nanmean, gaps={}),
    of_rows("median", np.median, gaps=NO_ORDER),
    *(
        of_rows(
            name,
            lambda x, axis, name=name: getattr(np, name)(x, axis, ddof=1),
            dtype=lambda dtype: real_part(fractional(dtype)),
            gaps={},
        )
        for name in ("var", "std")
    ),
    row(
        "quantile`, `nanquantile",
        [X],
        lambda x: wherry.stack([wherry.quantile(x, 0.25, 1), wherry.nanquantile(x, 1, 1)]),
        lambda x: np.quantile(x, [0.25, 1], 1),
        gaps=NO_ORDER,
    ),
    row(
        "cummax",
        [X],
        lambda x: wherry.cummax(x, 1)[0],
        lambda x: np.maximum.accumulate(x, 1),
        same,
        NO_ORDER,
    ),
    plain("trapezoid", lambda y: (y[:, 1:] + y[:, :-1]).sum(1) / 2, gaps={}),
]
