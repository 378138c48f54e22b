"""A sum of one sign is right to 1e-4 at any length, and 16-bit floats are rounded once."""

import itertools

import numpy as np
import pytest
from fault_injection import attempt
from long_sum_checks import (
    GROUP_COUNT,
    TERMS,
    check,
    check_deep_products,
    check_groups,
    check_infinities,
    check_totals,
    skewed_ids,
    tenths,
)
from long_sums import GROUPS, MEANS, TOTALS, by_heads, dense, ones, stored
from numpy.testing import assert_array_equal
from oracle import array, on_each_thread_count, tensor

import wherry
from wherry import geometric, sparse
from wherry.nn import functional

pytestmark = pytest.mark.kernel


@pytest.mark.parametrize("name", GROUPS)
def test_a_hub_among_short_groups(name):
    for dtype, width, order in [
        ("float32", 1, "shuffled"),
        ("float32", 3, "sorted"),
        ("float32", 3, "shuffled"),
        ("complex64", 2, "shuffled"),
    ]:
        check_groups([name], dtype, width, skewed_ids(TERMS, order), on_each_thread_count)


@pytest.mark.parametrize("name", TOTALS)
def test_the_total_of_a_long_axis(name):
    for dtype in ("float32", "complex64"):
        check_totals([name], dtype, 4 * TERMS, 2, on_each_thread_count)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sixteen_bit_floats_are_summed_in_float32(dtype):
    check_groups(GROUPS, dtype, 2, skewed_ids(10_000))
    check_totals(TOTALS, dtype, 10_000, 2)


@pytest.mark.parametrize("name", MEANS)
@pytest.mark.parametrize(("dtype", "term"), [("float32", 0.1), ("float16", 3.0), ("bfloat16", 3.0)])
def test_a_mean_of_equal_terms_is_the_term(name, dtype, term):
    """The hub's sum is beyond float16, and its count beyond what either 16-bit float holds."""
    x = wherry.full([TERMS, 2], term, dtype)
    check(MEANS[name](x, wherry.to_tensor(skewed_ids(TERMS)), GROUP_COUNT), term, dtype)


@pytest.mark.parametrize("width", [5, 16, 64, 250])
def test_wide_rows(width):
    """At these widths a block of messages has few edges, and products take other tiles."""
    names = ["index_add", "send_u_recv", "send_ue_recv", "spmm"]
    check_groups(names, "float32", width, skewed_ids(TERMS // 2), on_each_thread_count)


@pytest.mark.parametrize(("heads", "width"), [(16, 1), (16, 2), (4, 16), (3, 5)])
def test_long_rows_with_heads(heads, width):
    ids = skewed_ids(TERMS)
    x, term = tenths("float32", TERMS, heads)
    found = on_each_thread_count(lambda: by_heads(x, wherry.to_tensor(ids), GROUP_COUNT, width))
    check(found, np.bincount(ids)[:, None] * term, "float32")


def test_a_long_row_among_very_many_short_ones():
    """The vector product has a loop of its own for them, and a large result is streamed."""
    rows = np.r_[np.full(TERMS, 5), np.arange(400_000)]
    a = sparse.sparse_coo_tensor([rows, np.arange(len(rows)) % 9], np.full(len(rows), 0.1, "f"))
    for width in (1, 15, 16):
        found = on_each_thread_count(lambda width=width: a @ wherry.ones([9, width]))
        check(found, np.bincount(rows)[:, None] * 0.1, "float32")


def test_a_long_row_of_bfloat16_keeps_small_terms_after_a_large_one():
    values = np.r_[2.0**24, np.ones(4 * TERMS)]
    a = sparse.sparse_coo_tensor(np.zeros((2, len(values)), int), tensor(values, "bfloat16"))
    assert_array_equal(array(a @ wherry.ones([1, 40], "bfloat16")), [[values.sum()] * 40])


@pytest.mark.parametrize("period", [2, 3, 64, 128])
def test_no_period_in_the_index_hides_a_hub(period):
    """Each bin starts at 1, and gains terms that a plain sum would drop."""
    count = 2048 * period
    for size in (period, 1 << 20):
        ids = np.arange(count) % period * (size // period)
        terms = wherry.full([count], 2.0**-24)
        found = wherry.index_add(wherry.ones([size]), wherry.to_tensor(ids), 0, terms)
        check(found, 1 + np.bincount(ids, minlength=size) * 2.0**-24, "float32")


@pytest.mark.parametrize("seed", range(12))
def test_random_scatters_put_each_term_in_its_place(seed):
    """Whole numbers, so that a term lost or counted twice when a hub is spilled shows."""
    rng = np.random.default_rng(seed)
    outer, inner = rng.choice([1, 3]), rng.choice([1, 2, 19])
    size, count = rng.choice([1, 40, 30_000]), rng.choice([1025, 5000, 30_000])
    base = rng.integers(-9, 9, (outer, size, inner)).astype("f")
    terms = rng.integers(-9, 9, (outer, count, inner)).astype("f")
    ids = rng.permutation(size)[(size * rng.random(terms.shape) ** 20).astype(int)]
    line = np.sort(ids[0, :, 0]) if seed % 2 else ids[0, :, 0] - size * rng.integers(0, 2, count)
    x, source = tensor(base, "float32"), tensor(terms, "float32")

    expected = base.copy()
    np.add.at(expected, (slice(None), line), terms)
    for add in (wherry.index_add, wherry.index_add_):
        found = on_each_thread_count(
            lambda add=add: add(x.clone(), wherry.to_tensor(line), 1, source)
        )
        assert_array_equal(found.numpy(), expected)

    expected = base.copy()
    np.add.at(expected, (np.arange(outer)[:, None, None], ids, np.arange(inner)), terms)
    found = on_each_thread_count(
        lambda: wherry.put_along_axis(x, wherry.to_tensor(ids), source, 1, "add")
    )
    assert_array_equal(found.numpy(), expected)


def test_a_bad_index_among_hubs_leaves_the_target_as_it_was():
    ids = skewed_ids(TERMS)
    ids[TERMS // 2 :] = GROUP_COUNT
    x = wherry.ones([GROUP_COUNT])
    for add in (wherry.index_add, wherry.index_add_):
        with pytest.raises(IndexError, match=str(GROUP_COUNT)):
            add(x, wherry.to_tensor(ids), 0, wherry.ones([TERMS]))
    assert_array_equal(x.numpy(), 1)


def test_a_long_sum_keeps_infinity_and_nan():
    check_infinities(GROUPS)


def check_softmax(count):
    x = wherry.to_tensor(np.r_[0, np.full(count, -2.3)].astype("f"))
    powers = np.exp(x.numpy().astype("d"))
    expected = powers / powers.sum()
    check(functional.softmax(x), expected, "float32")
    check(functional.softmax(x[:, None].expand([count + 1, 2]), 0).T, expected, "float32")
    for axis, line in (1, x[None]), (0, x[:, None]):
        found = sparse.nn.functional.softmax(stored(wherry.ones_like(line)).with_values(x), axis)
        check(found.values(), expected, "float32")


def test_softmax_denominators():
    check_softmax(TERMS)


def test_deep_products_put_each_piece_in_its_place():
    check_deep_products([(9, 2, 70_001, 3)])
    check_deep_products([(1, 2, 1000, 300), (9, 2, 70_001, 1)], "complex64")


@pytest.mark.parametrize(
    "name", ["index_add_", "send_ue_recv", "spmm", "spgemm", "spgemm's right gradient"]
)
def test_each_allocation_of_a_long_sum_may_fail(name):
    ids = skewed_ids(3000)
    ids[:1500] = 7
    x, term = tenths("float32", len(ids), 32)
    index, target = wherry.to_tensor(ids), wherry.zeros([GROUP_COUNT, 32])

    def work():
        if name == "index_add_":
            return wherry.index_add_(target, index, 0, x)
        return GROUPS[name](x, index, GROUP_COUNT)

    for granted in itertools.count():
        refused, found = attempt(work, granted, 1)
        if found is not MemoryError:
            check(found, np.bincount(ids, minlength=GROUP_COUNT)[:, None] * term, "float32")
            target.zero_()
        assert_array_equal(target.numpy(), 0)
        if not refused:
            break
    assert granted > 3


@pytest.mark.slow
def test_a_hundred_million_terms():
    count = 10**8
    x = wherry.full([count, 1], 0.1)
    for name in ("sum", "cumsum", "matmul", "matmul of a batch"):
        check(TOTALS[name](x), count * 0.1, "float32", name)
    ids = wherry.zeros([count], "int32")
    check(geometric.segment_mean(x, ids), 0.1, "float32")
    check(geometric.send_ue_recv(ones(x, 1, 1), x, ids, ids, "mul"), count * 0.1, "float32")
    row = sparse.sparse_csr_tensor(wherry.to_tensor([0, count], "int32"), ids, x[:, 0], [1, 1])
    for width in (1, 4):
        check(row @ ones(x, 1, width), count * 0.1, "float32")
    del row
    ids[::1000] = 1
    check(wherry.bincount(ids, x[:, 0]), [0.0999 * count, 0.0001 * count], "float32")


@pytest.mark.slow
def test_the_identity_of_twenty_million_rows_sums_to_its_size():
    assert dense(sparse.eye(20_000_000).sum()).item() == 20_000_000


@pytest.mark.slow
def test_a_deep_product_that_the_blas_takes():
    x, term = tenths("complex64", 4_000_000, 16)
    check(ones(x, 16, x.shape[0]) @ x, x.shape[0] * term, "complex64")
