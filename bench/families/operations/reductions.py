"""Reductions and running reductions of dense tensors."""

from collections.abc import Iterator

import torch

import wherry

from .table import Operation, mask, operation, real, tensor

FLAT = {"backward": False}


def operations(n: int, d: int) -> Iterator[Operation]:
    def over(name: str, remarks: str, ours=None, *theirs, draw=real, rows=n, **options):
        """`ours` and `theirs` take a tensor and an axis. By default they are the method `name`."""
        layouts = {
            "all": ((rows * d,), 0),
            "rows": ((rows, d), 1),
            "columns": ((rows, d), 0),
            "middle": ((rows // 16, 16, d), 1),
            "narrow-rows": ((rows * d // 8, 4), 1),
            "narrow-columns": ((rows * d // 8, 4), 0),
        }
        calls = [ours or (lambda x, axis: getattr(x, name)(axis)), *theirs]
        for remark in remarks.split() or layouts:
            shape, axis = layouts[remark]
            bound = [lambda x, call=call, axis=axis: call(x, axis) for call in calls]
            title = f"{name}, {remark.replace('-', ' ')}"
            yield operation(title, [draw(*shape)], *bound, **options)

    def near_one(*shape: int):
        return real(*shape, low=0.999, high=1.001)

    def positive(*shape: int):
        return real(*shape, low=0)

    def with_nans(*shape: int):
        return tensor(lambda random: (torch.rand(shape, **random) - 0.1).sqrt())

    def norm(p: float):
        return (
            lambda x, axis: wherry.linalg.norm(x, p, axis),
            lambda x, axis: torch.linalg.vector_norm(x, p, axis),
        )

    both, few = "rows columns", n // 4
    yield from over("sum", "")
    yield from over("mean", "all rows columns middle")
    yield from over("max", "", None, torch.amax)
    yield from over("min", both, None, torch.amin)
    yield from over("argmax", "", None, torch.argmax, lambda x, axis: x.max(axis)[1], **FLAT)
    yield from over("all", "all rows columns", draw=lambda *s: mask(*s, density=2), **FLAT)
    yield from over("prod", "rows columns narrow-rows", draw=near_one, rows=few)
    yield from over("var", "all rows columns narrow-rows")
    yield from over("std", both)
    yield from over("logsumexp", "all rows columns")
    yield from over("nansum", both, draw=with_nans)
    yield from over("nanmean", both, draw=with_nans, rows=few)
    yield from over("linalg.norm", "all rows columns narrow-rows", *norm(2))
    yield operation("linalg.norm, p = 1", [real(n, d)], lambda x: x.norm(1, 1))
    yield from over("cumsum", "all rows columns middle narrow-rows", draw=positive, rows=few)
    yield from over("cumprod", both, draw=near_one, rows=few)
    yield from over("cummax", both, rows=few)
    yield from over("logcumsumexp", both, rows=n // 16, tolerance=2e-3)
    yield from over(
        "trapezoid",
        both,
        lambda x, axis: wherry.trapezoid(x, axis=axis),
        lambda x, axis: torch.trapezoid(x, dim=axis),
        rows=few,
    )
