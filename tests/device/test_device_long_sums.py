"""The device kernels that add, on the long sums of tests/ops/test_long_sums.py."""

import pytest
from long_sum_checks import (
    TERMS,
    check,
    check_deep_products,
    check_groups,
    check_infinities,
    check_totals,
    skewed_ids,
)

import wherry


@pytest.fixture(autouse=True)
def _on_the_device(device):
    wherry.set_device(device)


def test_long_axes():
    names = ["sum", "cumsum", "matmul", "sddmm", "spgemm's left gradient"]
    check_totals(names, "float32", 8 * TERMS, 1)


def test_hubs():
    names = ["index_add", "put_along_axis", "spmm", "spgemm", "spgemm's right gradient"]
    check_groups(names, "float32", 1, skewed_ids(TERMS))


def test_both_parts_of_a_complex_sum():
    check_totals(["spgemm's left gradient"], "complex64", TERMS, 1)


def test_a_long_sum_keeps_infinity_and_nan():
    check_infinities(["index_add", "spgemm"])


def test_deep_products_put_each_piece_in_its_place():
    check_deep_products([(1, 3, 2049, 2), (1, 1, 2048, 1), (2, 3, 3073, 2)])


@pytest.mark.parametrize(("count", "term", "size"), [(2**14, 2**-24, 1), (2**20, 2**-31, 2**20)])
def test_small_terms_after_a_large_one(count, term, size):
    """In the kernel that takes turns along an axis, and in the one that sorts."""
    ids, terms = wherry.zeros([1, count], "int64"), wherry.full([1, count], term)
    found = wherry.put_along_axis(wherry.ones([1, size]), ids, terms, 1, "add")
    check(found[0, 0], 1 + count * term, "float32")
