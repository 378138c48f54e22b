"""Tensors as text and as pictures."""

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from pictures import decoded

import wherry
from wherry import sparse

pytestmark = pytest.mark.numpy


def as_numpy_prints(array, label=""):
    prefix = " " * 7 + label
    return prefix + np.array2string(array, separator=", ", prefix=prefix)


@pytest.mark.parametrize("shape", [(), (0, 3), (1000,), (1001,), (7, 500), (40, 6, 8), (2, 600)])
def test_dense_elements_print_as_in_numpy(shape):
    a = np.random.default_rng(0).normal(size=shape)
    assert repr(wherry.to_tensor(a)) == (
        f"Tensor(shape={list(shape)}, dtype=float64, place=Place(cpu), stop_gradient=True,\n"
        f"{as_numpy_prints(a)})"
    )
    with np.printoptions(threshold=5, edgeitems=2, precision=2):
        assert as_numpy_prints(a) in repr(wherry.to_tensor(a))


@pytest.mark.dlpack_1
def test_a_huge_tensor_is_neither_copied_nor_printed_whole():
    huge = wherry.from_dlpack(np.broadcast_to(np.arange(10.0), (10**7, 10**7, 10))[:3, :, :])
    assert "[0., 1., 2., ..., 7., 8., 9.]" in repr(huge)
    a = sparse.from_scipy(sp.eye_array(10**6, format="csr"))
    wherry._C.take_peak_bytes()
    before = wherry._C.take_peak_bytes()
    assert "999999" in repr(a) and "999999" in repr(a.to_sparse_coo())
    assert wherry._C.take_peak_bytes() <= before
    assert repr(wherry.zeros([5] * 7)).count("0.") == 2**7


@pytest.mark.parametrize("shape", [(3, 4), (2000, 9), (1, 5000), (5, 300, 8), (90, 90)])
def test_sparse_parts_print_as_in_numpy(shape):
    rng = np.random.default_rng(0)
    dense = rng.integers(-99, 3, shape).clip(-30) + 30
    for x, names in (
        (wherry.to_tensor(dense).to_sparse_coo(), ["indices", "values"]),
        (wherry.to_tensor(dense).to_sparse_csr(), ["crows", "cols", "values"]),
    ):
        with np.printoptions(threshold=0 if x.nnz() > 1000 else 1000):
            lines = [as_numpy_prints(getattr(x, name)().numpy(), f"{name}=") for name in names]
        head, _, rest = repr(x).partition(",\n")
        assert f"nnz={np.count_nonzero(dense)}," in head and rest == ",\n".join(lines) + ")"


def test_a_parameter_says_so_and_a_spoiled_view_still_prints():
    assert repr(wherry.nn.Linear(1, 1).bias).startswith("Parameter containing:\nTensor(")
    x = wherry.to_tensor(np.ones(2000), stop_gradient=False) * 1
    view = x[:]
    x[0] = 5
    assert "[5., 1., 1., ..." in repr(view)


def test_a_small_matrix_is_magnified():
    dense = np.random.default_rng(0).random((10, 20)) < 0.3
    for x in (wherry.to_tensor(dense).to_sparse_coo(), wherry.to_tensor(dense).to_sparse_csr()):
        assert_array_equal(decoded(x._repr_png_()) < 255, np.kron(dense, np.ones((20, 20))))
        assert "data:image/png;base64," in x._repr_html_() and "shape=[10, 20]" in x._repr_html_()


def test_a_fuller_cell_is_darker_and_one_entry_shows():
    n = 2**40
    points = [[0] * 1000 + [n // 2] * 10 + [n - 1], [*range(1000), *range(10), n - 1]]
    pixels = decoded(sparse.sparse_coo_tensor(points, [1.0] * 1011, [n, n])._repr_png_())
    assert np.argwhere(pixels < 255).tolist() == [[0, 0], [199, 0], [399, 399]]
    assert pixels[0, 0] < pixels[199, 0] < pixels[399, 399] < 200


@pytest.mark.parametrize("shape", [(1, 10**6), (2**62, 3), (0, 0), (0, 7), (401, 401), (1, 1)])
def test_any_shape_gives_a_picture_that_can_be_seen(shape):
    points = [[size - 1] * all(shape) for size in shape]
    pixels = decoded(sparse.sparse_coo_tensor(points, [1.0] * all(shape), shape)._repr_png_())
    assert min(pixels.shape) >= 25 and max(pixels.shape) <= 600
    assert (pixels[-1, -1] < 255) == all(shape) and (pixels[0, 0] < 255) == (shape == (1, 1))


def test_only_a_sparse_matrix_has_a_picture():
    for x in (wherry.ones([2, 2]), wherry.ones([2, 2, 2]).to_sparse_csr()):
        assert x._repr_png_() is None and x._repr_html_() is None


def test_printing_on_a_device(device):
    x = wherry.eye(40)
    assert repr(x.to(device)).partition("\n")[2] == repr(x).partition("\n")[2]
    assert x.to(device).to_sparse_csr()._repr_png_() == x.to_sparse_csr()._repr_png_()
