"""Safetensors and npz, against the safetensors package, SciPy and NumPy; and files that lie."""

import io
import json
import struct
import tracemalloc
import zipfile

import numpy as np
import pytest
import safetensors.numpy
import scipy.sparse
from numpy.testing import assert_array_equal

import wherry
from wherry import nn, sparse

pytestmark = pytest.mark.numpy

REAL = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64"]
WIDENED = {"uint16": "int32", "uint32": "int64", "uint64": "int64"}
MATRIX = np.array([[0, 1, 0, 0, 2, 0], [3, 0, 0, 0, 0, 0], [0] * 6, [0, 0, 0, 60000, 0, 5]])


def refused(content, cause):
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match=f"load: cannot read .*{cause}"):
            wherry.load(io.BytesIO(content))
        assert tracemalloc.get_traced_memory()[1] < 2**23
    finally:
        tracemalloc.stop()


def test_the_safetensors_package_opens_a_state_dict(tmp_path):
    state = {dtype: wherry.to_tensor(MATRIX[:2]).astype(dtype) for dtype in REAL}
    state |= nn.Sequential(nn.Linear(2, 3)).state_dict()
    extra = {"z": wherry.to_tensor([1 + 2j]), "a": sparse.eye(2), "none": wherry.zeros([0])}
    wherry.save(state | extra, tmp_path / "x.safetensors")
    found = safetensors.numpy.load_file(tmp_path / "x.safetensors")
    for name, x in state.items():
        assert_array_equal(found[name], x.numpy(), strict=True)
    assert found["z"].tolist() == [[1, 2]]
    assert found["a.indices"].tolist() == [[0, 1], [0, 1]]


def test_the_safetensors_package_sees_bfloat16(tmp_path):
    wherry.save({"x": wherry.ones([1], "bfloat16")}, tmp_path / "x.pdparams", safetensors=True)
    [(_, entry)] = safetensors.deserialize((tmp_path / "x.pdparams").read_bytes())
    assert (entry["dtype"], bytes(entry["data"])) == ("BF16", b"\x80\x3f")


def test_the_safetensors_packages_files_open():
    arrays = {dtype: (MATRIX % 60001).astype(dtype) for dtype in [*REAL, *WIDENED, "complex64"]}
    loaded = wherry.load(io.BytesIO(safetensors.numpy.save(arrays, {"format": "np"})))
    assert loaded.keys() == arrays.keys()
    for name, array in arrays.items():
        assert_array_equal(loaded[name].numpy(), array.astype(WIDENED.get(name, name)), strict=True)


def tensors_file(header, elements=bytes(8)):
    text = header if isinstance(header, bytes) else json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + elements


def entry(dtype="F32", shape=(2,), span=(0, 8)):
    return {"dtype": dtype, "shape": shape, "data_offsets": span}


def structured(structure):
    metadata = {"wherry": "1", "structure": json.dumps(structure)}
    return tensors_file({"__metadata__": metadata, "x": entry("I32")})


def test_any_byte_but_zero_is_true():
    loaded = wherry.load(io.BytesIO(tensors_file({"x": entry("BOOL", [3], [0, 3])}, b"\0\1\xfe")))
    assert loaded["x"].numpy().tobytes() == b"\0\1\1"


BAD_SAFETENSORS = {
    "not safetensors, npy, npz or a pickle": b"%%MatrixMarket",
    "4294967296 bytes should follow byte 8": (2**32).to_bytes(8, "little") + b"{}",
    "4398046511104 bytes should follow": tensors_file({"x": entry("F32", [2**40], [0, 2**42])}),
    "8 bytes, which is not float32 of shape": tensors_file({"x": entry(shape=[2**40])}),
    "a shape must be": tensors_file({"x": entry(shape=[-1, -2])}),
    "overlap": tensors_file({"x": entry(), "y": entry()}),
    "overlap at byte": tensors_file({"x": entry(span=[-8, 0])}),
    "'F8_E4M3', which Wherry lacks": tensors_file({"x": entry("F8_E4M3", [8])}),
    "does not fit int64": tensors_file({"x": entry("U64", [1])}, b"\xff" * 8),
    "is described by 3": tensors_file({"x": 3}),
    "header is not JSON": tensors_file(b"{x"),
    "nested too deeply": tensors_file(b'{"x":' + b"[" * 200_000),
    "where a new array belongs": structured({"list": [{"tensor": "x"}] * 2}),
    "lacks the array 'y'": structured({"tensor": "y"}),
    "pairs of floats": structured({"complex": "x"}),
    "cannot hold": structured({"dict": [[[], 1]]}),
}


@pytest.mark.parametrize("cause", BAD_SAFETENSORS)
def test_a_bad_safetensors_file_is_refused(cause):
    refused(BAD_SAFETENSORS[cause], cause)


def through_scipy(a, compressed=True):
    scipy.sparse.save_npz(file := io.BytesIO(), a, compressed)
    return wherry.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("format", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["bool", "uint16", "int64", "float32", "complex128"])
def test_scipys_files_open(format, dtype):
    for kind, dense, compressed in (
        (scipy.sparse.coo_array, MATRIX, True),
        (scipy.sparse.coo_matrix, MATRIX.T, False),
        (scipy.sparse.coo_array, MATRIX * 0, False),
    ):
        a = kind(dense.astype(dtype))
        a = a.tobsr((2, 2)) if format == "bsr" else a.asformat(format)
        x = through_scipy(a, compressed)
        assert x.is_sparse_csr() if format == "csr" else x.is_sparse_coo()
        assert x.nnz() == a.tocoo().nnz
        expected = a.toarray().astype(WIDENED.get(dtype, dtype))
        assert_array_equal(x.to_dense().numpy(), expected, strict=True)


def test_scipys_arrays_of_other_ranks_open():
    for a in (
        scipy.sparse.coo_array(MATRIX[0]),
        scipy.sparse.csr_array(MATRIX[0]),
        scipy.sparse.coo_array(MATRIX.reshape(2, 3, 4)),
    ):
        assert_array_equal(through_scipy(a).to_dense().numpy(), a.toarray(), strict=True)


def test_the_padding_of_diagonals_is_not_read():
    a = scipy.sparse.dia_array((np.arange(1.0, 22).reshape(3, 7), [-2, 3, 9]), (4, 5))
    assert_array_equal(through_scipy(a).to_dense().numpy(), a.toarray())


@pytest.mark.parametrize("dtype", ["bool", "int8", "float32", "complex64"])
def test_scipy_opens_a_sparse_tensor(dtype, tmp_path):
    dense = wherry.to_tensor(MATRIX % 7).astype(dtype)
    for x, format in (
        (dense.to_sparse_csr(), "csr"),
        (dense.to_sparse_coo(), "coo"),
        (dense[0].to_sparse_coo(), "coo"),
        (dense.reshape([2, 3, 4]).to_sparse_coo(), "coo"),
    ):
        wherry.save(x, tmp_path / "x.npz")
        a = scipy.sparse.load_npz(tmp_path / "x.npz")
        assert a.format == format
        assert_array_equal(a.toarray(), x.to_dense().numpy(), strict=True)


def test_numpy_opens_anything_else_by_dotted_path(tmp_path):
    wherry.save({"a": [wherry.to_tensor([1j])], "b": sparse.eye(1), "c": 3}, tmp_path / "x.npz")
    with np.load(tmp_path / "x.npz") as found:
        assert found["a.0"].tolist() == [1j]
        assert found["b.indices"].tolist() == [[0], [0]]


def savez(**arrays):
    np.savez(file := io.BytesIO(), **arrays)
    return file.getvalue()


def test_numpys_archives_open_as_dicts():
    large = np.arange(600_000).astype(">u2").reshape(200, 3, 1000)
    arrays = {"f": np.asfortranarray(large), "c": large, "one": np.float32(2), "format": MATRIX}
    loaded = wherry.load(io.BytesIO(savez(**arrays)))
    assert list(loaded) == list(arrays)
    for name, array in arrays.items():
        assert_array_equal(loaded[name].numpy(), array)
    assert wherry.load(io.BytesIO(savez())) == {}


def zipped(members, method=zipfile.ZIP_STORED):
    with zipfile.ZipFile(file := io.BytesIO(), "w", method) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def npy(shape):
    header = {"descr": "|u1", "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(file := io.BytesIO(), header)
    return file.getvalue()


def claiming(size, method, compressed=None):
    """An archive whose directory and array agree on a size that is not there."""
    content = bytearray(zipped({"x.npy": (header := npy((size,)))}, method))
    sizes = content.rindex(b"PK\1\2") + 20
    struct.pack_into("<I", content, sizes + 4, len(header) + size)
    if compressed:
        struct.pack_into("<I", content, sizes, len(header) + size)
    return bytes(content)


def csr(**changes):
    parts = {"format": "csr", "shape": [1, 2], "data": [1.0], "indices": [1], "indptr": [0, 1]}
    return savez(**parts | changes)


BAD_NPZ = [
    ("claims more than the file can hold", claiming(2**31, zipfile.ZIP_STORED)),
    ("claims more than the file can hold", claiming(2**31, zipfile.ZIP_STORED, compressed=True)),
    ("claims more than the file can hold", claiming(2**31, zipfile.ZIP_DEFLATED)),
    ("'x.npy': it is cut short", claiming(100, zipfile.ZIP_DEFLATED)),
    ("0 bytes, which is not uint8 of shape", zipped({"x.npy": npy((2**40,))})),
    ("claims a header of 4294967295", zipped({"x.npy": b"\x93NUMPY\2\0\xff\xff\xff\xff"})),
    ("not deflated", zipped({"x.npy": npy((0,))}, zipfile.ZIP_BZIP2)),
    ("'data.pkl': it is not a NumPy array", zipped({"data.pkl": b"\x80\2N."})),
    ("format version 2", zipped({"__wherry__.json": '{"wherry": "2"}'})),
    ("Bad CRC", savez(x=np.frombuffer(b"abcd", "u1")).replace(b"abcd", b"abcD")),
    ("must hold numbers of at most 64 bits, not '.O'", savez(x=np.array([None]))),
    ("does not describe an array of numbers", savez(x=np.zeros(1, "i4,i4"))),
    ("index 2 is out of range", csr(indices=[2])),
    ("indices must hold integers", csr(indices=[1.0])),
    ("indptr must have 1099511627777 elements", csr(shape=[2**40, 2])),
    ("indptr ends at 5", csr(indptr=[0, 5])),
    ("cannot have shape", csr(shape=[1, 2, 3])),
    ("do not tile", csr(format="bsr", data=np.ones((1, 1, 3)))),
    ("lacks the array 'offsets'", savez(format="dia", shape=[1, 2], data=[[1.0]])),
]


@pytest.mark.parametrize(("cause", "content"), BAD_NPZ, ids=[cause for cause, _ in BAD_NPZ])
def test_a_bad_npz_file_is_refused(cause, content):
    refused(content, cause)


def test_an_empty_array_of_a_huge_shape_costs_nothing():
    shape, none = [2**40, 2**40], np.int32([])
    for content in (
        savez(format="dia", data=np.ones((0, 2**40)), offsets=none, shape=shape),
        savez(format="bsr", data=np.ones((0, 2**40, 1)), indices=none, indptr=[0, 0], shape=shape),
    ):
        assert wherry.load(io.BytesIO(content)).nnz() == 0
