"""Reading some rows of a Matrix Market file, a block of its text at a time.

tests/fuzz/matrix_market.c compares this with the whole reader on blocks of a few bytes.
"""

import gzip
import io
import os
import subprocess
import sys

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from numpy.testing import assert_array_equal
from test_matrix_market import CLEAN_DENSE, SAVED, WRONG, column, dense, matrix

from wherry import _C

BLOCK = 1 << 20
LONG_COMMENT = ("%" + "." * 98 + "\n") * (BLOCK // 90)


@pytest.fixture
def saved(tmp_path):
    def save(content):
        (tmp_path / "m.mtx").write_bytes(content.encode() if isinstance(content, str) else content)
        return tmp_path / "m.mtx"

    return save


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric", "hermitian"])
def test_rows_and_counts_are_those_of_the_matrix(saved, layout, symmetry):
    rng = np.random.default_rng(0)
    parts = rng.normal(size=(2, 400, 400)) * (rng.random((400, 400)) < 0.4)
    a = np.tril(parts[0] + 1j * parts[1])
    a += {"general": 2 * a, "symmetric": a, "skew-symmetric": -a, "hermitian": a.conj()}[symmetry].T
    file = io.BytesIO()
    scipy.io.mmwrite(file, a if layout == "array" else scipy.sparse.coo_array(a), symmetry=symmetry)
    assert file.tell() > BLOCK
    packed = symmetry == "symmetric"
    path = saved(gzip.compress(file.getvalue(), 1) if packed else file.getvalue())

    shape, counts = _C.count_matrix_market_rows(path)

    assert shape == [400, 400]
    assert_array_equal(counts.numpy(), np.count_nonzero(a, axis=1), strict=True)
    for begin, end in [(0, 400), (150, 390), (7, 7)]:
        assert_array_equal(dense(_C.read_matrix_market_rows(path, None, begin, end)), a[begin:end])


def test_a_file_as_people_save_it_reads_as_the_clean_one(saved, subtests):
    for form, content in SAVED.items():
        with subtests.test(form):
            rows = _C.read_matrix_market_rows(saved(content), "float64", 1, 3)
            assert_array_equal(dense(rows), CLEAN_DENSE[1:])


def test_errors_are_those_of_the_whole_reader(saved, subtests):
    for content, line, cause in WRONG:
        rows = 3 if "also listed" in cause else 0
        with subtests.test(cause), pytest.raises(ValueError, match=f"line {line}: .*{cause}"):
            _C.read_matrix_market_rows(saved(content), None, 0, rows)


@pytest.mark.parametrize("end", ["\n", "\r\n", "\r"])
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_lines_are_numbered_across_blocks(saved, end, encoding):
    text = matrix(
        "coordinate real symmetric", LONG_COMMENT, "2 2 2", "2 1 5", LONG_COMMENT, "1 2 5"
    )
    path = saved(text.replace("\n", end).encode(encoding))

    with pytest.raises(ValueError, match=f"line {len(text.splitlines())}: .*also listed"):
        _C.read_matrix_market_rows(path, None, 0, 1)


def test_a_block_may_end_among_bare_returns(saved):
    path = saved(column(["1" + "\n" * BLOCK, "x"]).replace("\n", "\r"))

    with pytest.raises(ValueError, match=f"line {BLOCK + 4}: the value 'x'"):
        _C.count_matrix_market_rows(path)


def test_a_later_block_settles_the_decimal_mark(saved):
    path = saved(column([f"1,234\n{LONG_COMMENT}", "0,5"]))

    assert_array_equal(dense(_C.read_matrix_market_rows(path, None, 0, 1)), [[1.234]])


@pytest.mark.parametrize(("begin", "end"), [(-1, 1), (2, 1), (0, 3)])
def test_the_rows_must_be_in_the_file(saved, begin, end):
    with pytest.raises(ValueError, match=f"has 2 rows, and cannot give those from {begin} up to"):
        _C.read_matrix_market_rows(saved(column([1, 2])), None, begin, end)


def test_a_pipe_is_refused(tmp_path):
    os.mkfifo(tmp_path / "pipe")

    with pytest.raises(ValueError, match="must be a regular file"):
        _C.count_matrix_market_rows(tmp_path / "pipe")


MEASURE = """
import re, sys
from wherry import _C
peak = lambda: int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) << 10
before = peak()
print(*_C.count_matrix_market_rows(sys.argv[1])[1].tolist())
print(_C.read_matrix_market_rows(sys.argv[1], None, 0, 1).nnz(), peak() - before)
"""


@pytest.mark.skipif("asan" in os.environ.get("LD_PRELOAD", ""), reason="ASan holds freed memory")
def test_memory_does_not_grow_with_the_other_rows(saved):
    lines, repeats = 100_000, 50  # 40 MB of text, and 120 MB of entries
    start = matrix("coordinate real general", f"2 2 {lines * repeats + 1}", "1 1 1")
    path = saved(gzip.compress(start.encode()) + gzip.compress(b"2 1 0.5\n" * lines) * repeats)

    printed = subprocess.check_output([sys.executable, "-c", MEASURE, path])

    *found, grown = map(int, printed.split())
    assert found == [1, lines * repeats, 1]
    assert grown < 24 << 20
