"""Message passing."""

import numpy as np

from wherry import geometric

from . import NO_ORDER, Row, dense, given

SRC, DST, IDS = [0, 1, 2, 0, 2], [1, 3, 1, 0, 0], [0, 0, 2, 2, 2]
EDGES = [given(SRC), given(DST)]
MESSAGES = {"add": np.add, "sub": np.subtract, "mul": np.multiply, "div": np.divide}
STEPS = {"integer backward": "Integers divide towards zero, which is a step function."}


def reduced(messages, targets, how, rows):
    """Reduce `messages` by their targets, with zeros for a row that gets none."""
    out = np.zeros((rows, *messages.shape[1:]), messages.dtype)
    for row in np.unique(targets):
        out[row] = getattr(np, how)(messages[np.equal(targets, row)], axis=0)
    return out


def combined(op, x, y):
    return MESSAGES[op](x, y).astype(x.dtype)


def row(name, operands, call, reference, *words):
    gaps = NO_ORDER if {"max", "min"} & {*words} else STEPS if {"mean", "div"} & {*words} else {}
    return Row(name, operands, call, reference, ["dense"], gaps)


def by_reduction(how):
    return [
        row(
            f"`send_u_recv`, {how}",
            [dense(3, 2), *EDGES],
            lambda x, src, dst: geometric.send_u_recv(x, src, dst, how, out_size=4),
            lambda x, src, dst: reduced(x[src], dst, how, 4),
            how,
        ),
        row(
            f"`segment_{how}`",
            [dense(5, 2), given(IDS)],
            getattr(geometric, f"segment_{how}"),
            lambda x, ids: reduced(x, ids, how, 3),
            how,
        ),
    ]


def by_message(op, how):
    return [
        row(
            f"`send_ue_recv`, {op} and {how}",
            [dense(4, 2), dense(5, 1, between=(0.5, 2)), *EDGES],
            lambda x, y, src, dst: geometric.send_ue_recv(x, y, src, dst, op, how),
            lambda x, y, src, dst: reduced(combined(op, x[src], y), dst, how, 4),
            op,
            how,
        ),
        row(
            f"`send_uv`, {op}",
            [dense(3, 1), dense(4, 2, between=(0.5, 2)), *EDGES],
            lambda x, y, src, dst: geometric.send_uv(x, y, src, dst, op),
            lambda x, y, src, dst: combined(op, x[src], y[dst]),
            op,
        ),
    ]


ROWS = [
    *(row for how in ("sum", "mean", "max", "min") for row in by_reduction(how)),
    *by_message("add", "max"),
    *by_message("sub", "mean"),
    *by_message("mul", "min"),
    *by_message("div", "sum"),
]
