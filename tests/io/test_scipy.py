"""To and from SciPy's sparse arrays."""

import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal

import wherry
from wherry import sparse

pytestmark = pytest.mark.numpy

DENSE = np.array([[1, 0, 2, 0], [0, 0, 0, 0], [0, 3, 4, 0], [5, 0, 0, 6], [0] * 4, [0, 7, 0, 0]])


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("format", ["coo", "csr", "csc", "bsr", "dia", "lil", "dok"])
@pytest.mark.parametrize("dense", [DENSE * 0.5, DENSE * 0.0, DENSE[:0] * 1.0])
def test_every_format(kind, format, dense):
    x = sparse.from_scipy(getattr(sp, f"{format}_{kind}")(dense))
    assert x.is_sparse_csr() == (format == "csr") and x.stop_gradient
    assert_array_equal(x.to_dense().numpy(), dense, strict=True)
    back = x.to_scipy()
    assert type(back) is (sp.csr_array if format == "csr" else sp.coo_array)
    assert_array_equal(back.toarray(), dense, strict=True)


@pytest.mark.parametrize(
    ("given", "back"),
    [
        *((name, name) for name in ("bool", "int8", "uint8", "int64", "float32", "complex128")),
        ("uint16", "int32"),
        ("uint32", "int64"),
    ],
)
def test_dtypes(given, back):
    x = sparse.from_scipy(sp.csr_array(DENSE.astype(given)))
    assert_array_equal(x.to_scipy().toarray(), DENSE.astype(given).astype(back), strict=True)


@pytest.mark.parametrize("dtype", ["float16", "bfloat16"])
def test_sixteen_bit_floats_become_float32(dtype):
    x = sparse.from_scipy(sp.coo_array(DENSE), dtype, stop_gradient=False)
    assert x.dtype == getattr(wherry, dtype) and not x.stop_gradient
    assert_array_equal(x.to_scipy().toarray(), DENSE.astype("float32"), strict=True)


@pytest.mark.parametrize("shape", [(24,), (2, 3, 4), (2, 3, 2, 2)])
def test_any_number_of_axes(shape):
    dense = DENSE.reshape(shape)
    x = sparse.from_scipy(sp.coo_array(dense))
    assert_array_equal(x.to_dense().numpy(), dense)
    for y in (x, x.to_sparse_coo(1), x.to_sparse_csr() if len(shape) == 3 else x):
        assert_array_equal(y.to_scipy().toarray(), dense)


def test_dense_axes_of_a_matrix_and_a_huge_shape():
    assert_array_equal(wherry.to_tensor(DENSE).to_sparse_coo(1).to_scipy().toarray(), DENSE)
    a = sparse.from_scipy(sp.coo_array(([1.0], ([2**39], [3])), (2**40, 2**40))).to_scipy()
    assert (a.shape, a.row.tolist(), a.col.tolist()) == ((2**40, 2**40), [2**39], [3])


def test_order_and_duplicates_are_kept_and_nothing_is_shared():
    a = sp.csr_array(([1.0, 2.0, 3.0], [2, 0, 2], [0, 3, 3]), (2, 3))
    x = sparse.from_scipy(a)
    back = x.to_scipy()
    assert back.indices.tolist() == [2, 0, 2] and back.toarray().tolist()[0] == [2, 0, 4]
    for other in (a, back):
        other.data[:], other.indices[:], other.indptr[:] = 9, 10**6, 10**6
    assert x.to_dense().tolist() == [[2, 0, 4], [0, 0, 0]]


@pytest.mark.parametrize(
    ("format", "part"), [("csr", "indices"), ("csc", "indptr"), ("bsr", "indices"), ("coo", "col")]
)
def test_a_damaged_matrix_is_refused(format, part):
    a = sp.coo_array(DENSE).asformat(format)
    getattr(a, part)[1] = 10**6
    with pytest.raises(ValueError, match="from_scipy: .*1000000"):
        sparse.from_scipy(a)


def test_dense_operands_are_refused():
    with pytest.raises(TypeError, match="from_scipy: .*not ndarray"):
        sparse.from_scipy(DENSE)
    with pytest.raises(TypeError, match="to_scipy: .*not dense"):
        wherry.ones([2, 2]).to_scipy()


def test_scipy_is_optional():
    program = """
import sys, wherry
assert "scipy" not in sys.modules
sys.modules["scipy"] = None
wherry.sparse.eye(2).to_scipy()
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "ImportError: to_scipy: it needs SciPy" in done.stderr


@pytest.mark.parametrize("order", [("ours", "theirs"), ("theirs", "ours")])
def test_scipys_own_openblas_keeps_its_threads(order):
    """Its wheel's OpenBLAS has the same symbols as the one that Wherry sets to one thread."""
    program = f"""
import ctypes, numpy as np

def ours():
    import wherry
    x = wherry.ones([300, 300])
    assert (x @ x).mean() == 300

def theirs():
    import scipy.linalg
    assert scipy.linalg.blas.sgemm(1, *np.ones((2, 300, 300))).mean() == 300
    blas = ctypes.CDLL(scipy.linalg._fblas.__file__)
    if hasattr(blas, "scipy_openblas_get_num_threads"):
        print(blas.scipy_openblas_get_num_threads())

{order[0]}(), {order[1]}(), {order[0]}()
"""
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, "-c", program], capture_output=True, text=True, env=environment
    )
    assert done.returncode == 0, done.stderr
    if not done.stdout:
        pytest.skip("this SciPy has another BLAS")
    assert set(done.stdout.split()) == {str(min(2, len(os.sched_getaffinity(0))))}


def test_on_a_device(device):
    x = sparse.from_scipy(sp.csr_array(DENSE), "float32", device)
    assert x.place == device
    assert_array_equal(x.to_scipy().toarray(), DENSE)
