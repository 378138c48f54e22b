"""Every cell of the support table: operation, layout, dtype, direction, mode and place."""

import pytest
from oracle import NUMBERS
from support_table import page
from support_table.checks import ROWS, check_row

import wherry

each_row = pytest.mark.parametrize(
    ("row", "layout"),
    [
        pytest.param(row, layout, id=f"{row.name.replace('`', '')}-{layout}")
        for row in ROWS
        for layout in row.layouts
    ],
)


@each_row
def test_each_cell_is_right_or_is_refused_for_its_reason(row, layout):
    check_row(row, layout, wherry.CPUPlace())


@each_row
def test_each_float32_cell_is_the_same_on_a_device(device, row, layout):
    check_row(row, layout, device, ["float32"])


@pytest.mark.slow  # A device compiles its kernels again for each dtype.
@each_row
def test_each_other_cell_is_the_same_on_a_device(device, row, layout):
    check_row(row, layout, device, [dtype for dtype in NUMBERS if dtype != "float32"])


def test_the_manual_shows_the_current_table():
    assert page.PATH.read_text() == page.text(), "run `make generate`"
