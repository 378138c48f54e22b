"""What must hold in each cell. It needs only NumPy: `python -m support_table.checks DEVICE`."""

import sys
from unittest import TestCase

import numpy as np
from oracle import INTEGERS, NUMBERS, TOLERANCE, array, dtype_of, layout_of, positions

import wherry

from . import families
from .cells import case_of, layout_in, run_eager, run_static

ROWS = [row for rows in families().values() for row in rows]
MODES = {"eager": run_eager, "static": run_static}


def assert_near(found, expected, tolerance, what, floor=0):
    """Compare to within `tolerance` times the largest finite element, as sums cancel."""
    finite = np.isfinite(expected)
    bound = floor + tolerance * max(1, np.abs(expected[finite]).max(initial=0))
    with np.errstate(invalid="ignore"):
        near = np.where(finite, np.abs(found - expected) <= bound, ~np.isfinite(found))
    assert near.all(), f"{what} is\n{found}\nand not\n{expected}"


def check_result(row, case, out, layout, dtype):
    assert out.shape == list(case.expected.shape)
    assert layout_of(out) == (row.result if isinstance(row.result, str) else row.result(layout))
    assert dtype_of(out) == (row.dtype if isinstance(row.dtype, str) else row.dtype(dtype))
    found = array(out)
    if dtype_of(out) in TOLERANCE:
        assert_near(found, case.expected, row.slack * TOLERANCE[dtype_of(out)], "the result")
    else:
        assert np.array_equal(found, case.expected.astype(found.dtype)), (found, case.expected)


def check_gradients(row, case, out, grads, layout, dtype):
    leaves = [pair for pair in zip(row.operands, case.arrays, strict=True) if pair[0].grad]
    for (operand, values), grad, slopes in zip(leaves, grads, case.slopes, strict=True):
        assert grad is not None
        assert (layout_of(grad), dtype_of(grad)) == (layout_in(operand, layout), dtype)
        assert grad.shape == list(values.shape)
        if grad.is_sparse():
            stored = values.any(tuple(range(len(positions(grad)), values.ndim)))
            assert np.array_equal(positions(grad), np.nonzero(stored))
        smooth, found = np.isfinite(slopes), array(grad)
        if dtype not in INTEGERS:
            assert 2 * smooth.sum() > smooth.size, "the operand lies on the function's kinks"
            precision = max(TOLERANCE[dtype], TOLERANCE.get(dtype_of(out), 0), 1e-6)
            assert_near(found[smooth], slopes[smooth], 2 * row.slack * precision, "a gradient")
        elif dtype_of(out) in INTEGERS:
            expected = np.rint(slopes[smooth]).astype(np.int64).astype(dtype)
            assert np.array_equal(found[smooth], expected), (found, slopes)
        else:
            # A fractional gradient is cut to a whole number, which means nothing out of range.
            smooth &= (np.iinfo(dtype).min <= slopes) & (slopes <= np.iinfo(dtype).max)
            assert_near(found[smooth], slopes[smooth], 1e-4, "a gradient", floor=1)


def check_cell(row, layout, dtype, mode, place):
    case, run = case_of(row, layout, dtype), MODES[mode]
    if row.gap(layout, dtype, mode):
        refusals = (TypeError, ValueError, NotImplementedError)
        with TestCase().assertRaisesRegex(refusals, r"^[\w.]+: \S+ \S"):
            run(case, layout, dtype, place, backward=False)
        return
    out, *grads = run(case, layout, dtype, place, backward=True)
    places = [x.place for x in (out, *grads) if x is not None]
    assert set(places) == {place}, f"the result and the gradients are on {places}"
    check_result(row, case, out, layout, dtype)
    if row.gap(layout, dtype, mode, "backward"):
        assert all(grad is None or not array(grad).any() for grad in grads)
    else:
        check_gradients(row, case, out, grads, layout, dtype)


def check_row(row, layout, place, dtypes=NUMBERS):
    """Check each dtype and mode, with the operands on `place` and new tensors on the CPU."""
    for dtype in reversed(dtypes):
        for mode in MODES:
            try:
                check_cell(row, layout, dtype, mode, place)
            except Exception as error:
                error.add_note(f"in the cell {row.name}, {layout}, {dtype}, {mode}, on {place}")
                raise


def main(device):
    place = wherry.zeros([], device=device).place
    for row in ROWS:
        for layout in row.layouts:
            check_row(row, layout, place)
    print(f"all {len(ROWS)} rows of the support table hold on {place}")


if __name__ == "__main__":
    main(*sys.argv[1:])
