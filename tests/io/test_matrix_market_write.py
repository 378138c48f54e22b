"""Writing Matrix Market files, which SciPy and Wherry must both read back."""

import gzip
import resource
import signal

import numpy as np
import pytest
import scipy.io
from numpy.testing import assert_array_equal
from oracle import NUMBERS, array, sparse_tensor, tensor
from test_matrix_market import KINDS, dense

import wherry
from wherry import sparse
from wherry.io import read_matrix_market, write_matrix_market


@pytest.fixture
def path(tmp_path):
    return tmp_path / "m.mtx"


def by_scipy(path):
    found = scipy.io.mmread(path, spmatrix=False)
    return found if isinstance(found, np.ndarray) else found.toarray()


@pytest.mark.parametrize(("format", "field", "symmetry"), KINDS)
def test_every_kind_of_file_comes_back_exactly(path, format, field, symmetry):
    rng = np.random.default_rng(0)
    real, imaginary = rng.normal(size=(2, 6, 6)) * (rng.random((6, 6)) < 0.4)
    a = {"complex": real + 1j * imaginary, "integer": (real * 2**58).astype(int)}.get(field, real)
    a = (
        a
        + {"general": 0 * a, "symmetric": a, "skew-symmetric": -a, "hermitian": a.conj()}[
            symmetry
        ].T
    )
    expected = a != 0 if field == "pattern" else a

    for x in tensor(a), sparse_tensor(a, "coo"), sparse_tensor(a, "csr"):
        write_matrix_market(path, x, format=format, field=field, symmetry=symmetry)

        assert scipy.io.mminfo(path)[3:] == (format, field, symmetry)
        assert_array_equal(by_scipy(path), expected)
        assert_array_equal(dense(read_matrix_market(path)), expected)


@pytest.mark.parametrize("dtype", ["bool", *NUMBERS])
def test_every_dtype_comes_back_exactly(path, dtype):
    x = tensor(np.array([[0, 1.1, 100 / 3], [2.7, 0, 0]])).astype(dtype).T

    write_matrix_market(path, x)

    assert_array_equal(by_scipy(path), array(x))
    assert_array_equal(array(read_matrix_market(path, dtype)), array(x))


def test_a_tensor_may_be_on_any_device(path, device):
    a = np.array([[0, 0.1], [2, 0]], np.float32)

    for x in tensor(a), sparse_tensor(a, "csr"):
        write_matrix_market(path, x.to(device))
        assert_array_equal(by_scipy(path), a)


@pytest.mark.parametrize("name", ["m.mtx", "m.mtx.gz"])
def test_any_double_keeps_its_bits(tmp_path, name):
    anything = np.random.default_rng(1).integers(0, 2**64, 140_000, np.uint64).view(float)
    edges = np.array([2.0**k for k in range(-1074, 1024)] + [10.0**k for k in range(-323, 309)])
    near = [np.nextafter(edges, 0), edges, np.nextafter(edges, np.inf), [-0.0, np.inf, np.nan]]
    values = np.concatenate([anything[np.isfinite(anything)], *near])
    x = sparse.sparse_coo_tensor(np.zeros((2, len(values)), int), values, [1, 1])

    write_matrix_market(tmp_path / name, x)

    assert read_matrix_market(tmp_path / name).values().numpy().tobytes() == values.tobytes()
    assert scipy.io.mmread(tmp_path / name, spmatrix=False).data.tobytes() == values.tobytes()


def test_the_text_keeps_order_duplicates_and_zeros(path):
    values = tensor(np.array([0.1, 0, -1500, 2.5e-7, 0.003]))
    values.stop_gradient = False
    x = sparse.sparse_coo_tensor([[2, 0, 2, 1, 1], [1, 0, 1, 1, 0]], values, [3, 2**40])

    write_matrix_market(path, x, comment="one\r\ntwo")

    assert path.read_text() == (
        f"%%MatrixMarket matrix coordinate real general\n% one\n% two\n3 {2**40} 5\n"
        "3 2 0.1\n1 1 0\n3 2 -1500\n2 2 2.5e-7\n2 1 0.003\n"
    )


def test_rows_of_values_and_empty_matrices(tmp_path):
    path = tmp_path / "m.mtx.gz"
    write_matrix_market(path, sparse.sparse_coo_tensor([[1]], [[3, 4]], [2, 2]))
    assert_array_equal(by_scipy(path), [[0, 0], [3, 4]])

    write_matrix_market(path, wherry.zeros([0, 3]))
    assert gzip.decompress(path.read_bytes()).endswith(b"array real general\n0 3\n")


@pytest.mark.parametrize(
    ("rows", "options", "cause"),
    [
        ([[0, 1], [0, 0]], {"symmetry": "symmetric"}, r"not symmetric, as x\[., .\]"),
        ([[0, 1], [0, 0]], {"symmetry": "symmetric", "field": "pattern"}, "not symmetric"),
        ([[0, 1], [1, 0]], {"symmetry": "skew-symmetric"}, "not skew"),
        ([[np.nan]], {"symmetry": "skew-symmetric"}, "not skew"),
        ([[0, -(2**63)], [-(2**63), 0]], {"symmetry": "skew-symmetric"}, "not skew"),
        ([[1j]], {"symmetry": "hermitian"}, "not hermitian"),
        ([[0, 1j], [1j, 0]], {"symmetry": "hermitian"}, "not hermitian"),
        ([[1.0]], {"symmetry": "hermitian"}, "cannot have the field real"),
        ([[1, 2]], {"symmetry": "symmetric"}, "not square"),
        ([[1.5]], {"field": "integer"}, r"cannot hold x\[0, 0\], which is 1.5"),
        ([[1j]], {"field": "real"}, "would lose the imaginary parts"),
        ([[1]], {"field": "pattern", "format": "array"}, "cannot have the field pattern"),
        ([[1]], {"format": "csr"}, "format must be coordinate or array, not 'csr'"),
        ([1], {}, r"must be a matrix, but has shape \[1\]"),
    ],
)
def test_a_refusal_leaves_the_old_file(path, rows, options, cause):
    path.write_text("old")

    for x in tensor(np.array(rows)), sparse_tensor(np.array(rows), "coo"):
        with pytest.raises(ValueError, match=f"^write_matrix_market: .*{cause}"):
            write_matrix_market(path, x, **options)

    assert path.read_text() == "old"


def test_a_write_that_fails_midway_leaves_the_old_file(path):
    path.write_text("old")
    x = wherry.ones([2000, 1000], "int8")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cannot write .*m\.mtx"):
            write_matrix_market(path, x)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)

    assert [file.read_text() for file in path.parent.iterdir()] == ["old"]
