"""Input that is valid but awkward, given to every operation of the support table."""

import numpy as np
import pytest
from oracle import array, tensor
from support_table import cells
from support_table.checks import ROWS, check_cell

import wherry
from wherry import sparse

SPARSE_CELLS = [
    (row, layout)
    for row in ROWS
    for layout in row.layouts
    if layout != "dense" and not row.gap(layout, "float64", "eager")
]


def in_each_sparse_cell(check):
    for row, layout in SPARSE_CELLS:
        try:
            check(row, layout)
        except Exception as error:
            error.add_note(f"in the cell {row.name}, {layout}")
            raise


def untidy(x):
    """Return `x` with each entry stored twice, as parts of unlike sign, and in falling order."""
    if not x.is_sparse() or not x.is_floating_point():
        return x
    values = x.values().numpy()
    parts = np.concatenate([3 * values, -2 * values])
    if x.is_sparse_coo():
        indices = np.tile(x.indices().numpy(), 2)
        return sparse.sparse_coo_tensor(indices[:, ::-1].copy(), parts[::-1].copy(), x.shape)
    crows = x.crows().numpy()
    lengths = np.diff(crows.reshape(-1, x.shape[-2] + 1)).ravel()
    rows, cols = np.tile(np.repeat(np.arange(len(lengths)), lengths), 2), np.tile(x.cols(), 2)
    order = np.lexsort((-cols, rows))
    return sparse.sparse_csr_tensor(2 * crows, cols[order], parts[order], x.shape)


def test_entries_out_of_order_and_stored_twice_mean_their_sum(monkeypatch):
    def check(row, layout):
        if row.name != "`values`":  # which shows the entries as they are stored
            check_cell(row, layout, "float64", "eager", wherry.CPUPlace())

    tidy = cells._leaf
    monkeypatch.setattr(cells, "_leaf", lambda *part: untidy(tidy(*part)))
    in_each_sparse_cell(check)


def change_each_operand(row, layout):
    def gradients(change):
        case = cells.case_of(row, layout, "float64")
        inputs = [cells._leaf(*part) for part in cells._parts(case, layout, "float64")]
        wherry.seed(0)
        out, leaves = cells._call(row, inputs, True)
        if out.stop_gradient:
            return []
        out = out.to_dense()
        for x in inputs[change : change + 1]:
            data = (x.values() if x.is_sparse() else x).detach()
            data.set_value(wherry.zeros_like(data))
        grads = wherry.grad(out, leaves, cells._weights(case, out), allow_unused=True)
        return [None if grad is None else array(grad).tobytes() for grad in grads]

    expected = gradients(len(row.operands))
    for change in range(len(row.operands)):
        try:
            found = gradients(change)
        except RuntimeError as error:
            found = expected if "changed in place" in str(error) else error
        assert found == expected


def test_operands_changed_before_backward_give_an_error_or_the_old_gradient():
    in_each_sparse_cell(change_each_operand)


def test_indices_changed_after_construction_change_nothing():
    indices, crows, cols = tensor([[0, 1], [1, 0]]), tensor([0, 1, 2]), tensor([1, 0])
    coo = sparse.sparse_coo_tensor(indices, [1.0, 2.0], [2, 2])
    csr = sparse.sparse_csr_tensor(crows, cols, [1.0, 2.0], [2, 2])
    for index in (indices, crows, cols, coo.indices(), csr.crows(), csr.cols()):
        index[...] = 2**40
    assert coo.to_dense().tolist() == csr.to_dense().tolist() == [[0, 1], [2, 0]]


@pytest.mark.parametrize("dtype", ["int32", "int64"])
@pytest.mark.parametrize("entries", [1, 70_000])
@pytest.mark.parametrize("bad", [-1, 5, -(2**31), 2**31 - 1, 2**32 + 1, -(2**63)])
def test_the_last_index_is_checked_in_every_way_of_building(dtype, entries, bad):
    dtype = dtype if np.iinfo(dtype).min <= bad <= np.iinfo(dtype).max else "int64"
    good, values = np.zeros(entries, dtype), wherry.ones([entries])
    wrong = np.append(good[1:], bad).astype(dtype)
    for build in (
        lambda: sparse.sparse_coo_tensor(np.stack([good, wrong]), values, [5, 5]),
        lambda: sparse.sparse_coo_tensor(np.stack([wrong, good]), values, [5, 5]),
        lambda: sparse.sparse_coo_tensor(np.stack([good, wrong, good]), values, [5, 5, 5]),
        lambda: sparse.sparse_csr_tensor(np.array([0, entries], dtype), wrong, values, [1, 5]),
        lambda: sparse.sparse_csr_tensor(np.array([0, entries], dtype), wrong, values, [1, 1, 5]),
    ):
        with pytest.raises(ValueError, match=f"index {bad} "):
            build()
