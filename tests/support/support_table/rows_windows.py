"""Dense convolution and pooling."""

from functools import partial

import numpy as np
import window_oracle

from wherry.nn import functional as F

from . import Row, dense

GAPS = dict.fromkeys(["integer", "complex"], "It is defined for floating-point numbers.")


def row(name, reference, shapes, note="", **options):
    call, operands = partial(getattr(F, name), **options), [dense(*shape) for shape in shapes]
    return Row(f"`{name}`{note}", operands, call, partial(reference, **options), ["dense"], GAPS)


def rows(axes, sizes, kernel):
    x, weight = (2, 2, *sizes), (2, 2, *kernel)
    yield row(f"conv{axes}d", window_oracle.conv, [x, weight], stride=2, padding=1)
    yield row(f"conv{axes}d_transpose", window_oracle.conv_transpose, [x, weight], stride=2)
    for kind, reduce in ("max", np.max), ("avg", np.mean):
        pool = partial(window_oracle.pool, reduce)
        yield row(f"{kind}_pool{axes}d", pool, [x], kernel_size=2, stride=2, padding=1)
        pool = partial(window_oracle.adaptive_pool, reduce)
        yield row(f"adaptive_{kind}_pool{axes}d", pool, [x], output_size=2)


ROWS = [
    *rows(1, [5], [3]),
    *rows(2, [2, 3], [2, 2]),
    *rows(3, [1, 2, 3], [1, 2, 2]),
    row("conv1d", window_oracle.conv, [(2, 2, 5), (4, 1, 2)], ", depthwise", dilation=2, groups=2),
    Row(
        "`conv1d` with a bias",
        [dense(2, 2, 3), dense(2, 2, 2), dense(2)],
        partial(F.conv1d, padding="SAME"),
        lambda x, weight, bias: window_oracle.conv(x, weight, padding=[0, 1]) + bias[:, None],
        ["dense"],
        GAPS,
    ),
]
