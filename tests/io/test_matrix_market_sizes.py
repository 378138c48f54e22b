"""Matrix Market files whose sizes stand in a comment, through each reader."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

from wherry import _C
from wherry.io import read_matrix_market

PATTERN = "%MatrixMarket matrix coordinate pattern symmetric\n"
REAL = "%%MatrixMarket matrix coordinate real general\n"
ARRAY = "%%MatrixMarket matrix array real general\n"
FITTING = [
    (PATTERN + "% 3 3 2\n2 1\n3 1\n", [[0, 1, 1], [1, 0, 0], [1, 0, 0]]),
    (PATTERN + "% by us\n%2 2 1\n% 9 9 9\n2 1\n", [[0, 1], [1, 0]]),
    (REAL + "% 2 2 2\n2 1 0.5\n1 2 4\n", [[0, 4], [0.5, 0]]),
    (REAL + "% 1 2 0\n", [[0, 0]]),
    (ARRAY + "% 2 1\n3\n4\n", [[3], [4]]),
    # The first entry could be a size line, but has the wrong count, or is too small.
    (REAL + "% 2 2 2\n2 1 5\n1 1 4\n", [[4, 0], [5, 0]]),
    (REAL + "% 2 2 2\n2 1 1\n1 2 1\n", [[0, 1], [1, 0]]),
    # A size line that fits wins.
    (REAL + "% 2024 12 2\n1 2 1\n1 2 7\n", [[0, 7]]),
    (REAL + "% 1 2 1\n1 2 1\n1 2 7\n", [[0, 7]]),
]
UNFIT = [
    (PATTERN + "% 3 3 3\n2 1\n3 1\n", "too few entries"),
    (PATTERN + "% 3 3 1\n2 1\n3 1\n", "too many entries"),
    (PATTERN + "% 2 2 2\n2 1\n3 1\n", "row index 3 is outside"),
    (PATTERN + "% 2 3 3\n2 1\n3 1\n", "expected the numbers of rows"),
    (REAL + "% 3 3 2\n3 3 2\n1 1 5\n", "too few entries"),
]


def check(path, expected):
    expected = np.array(expected)
    assert_array_equal(read_matrix_market(path).to_dense().numpy(), expected, strict=False)
    assert _C.matrix_market_shape(path) == list(expected.shape)
    assert _C.count_matrix_market_rows(path)[1].tolist() == (expected != 0).sum(1).tolist()
    rows = _C.read_matrix_market_rows(path, None, 1, len(expected))
    assert_array_equal(rows.to_dense().numpy(), expected[1:])


@pytest.mark.parametrize(("text", "expected"), FITTING)
def test_sizes_in_a_comment_are_taken_if_they_fit(tmp_path, text, expected):
    (tmp_path / "a").write_text(text)
    check(tmp_path / "a", expected)


@pytest.mark.parametrize(("text", "cause"), UNFIT)
def test_sizes_that_do_not_fit_are_refused(tmp_path, text, cause):
    (tmp_path / "a").write_text(text)
    for read in read_matrix_market, _C.count_matrix_market_rows:
        with pytest.raises(ValueError, match=cause):
            read(tmp_path / "a")


@pytest.mark.parametrize("pack", [bytes, lambda data: gzip.compress(data, 1)])
def test_the_entries_of_later_blocks_decide(tmp_path, pack):
    a = np.random.default_rng(0).integers(1, 9, (400, 400))
    lines = "".join(f"{i // 400 + 1} {i % 400 + 1} {v}\n" for i, v in enumerate(a.ravel().tolist()))
    assert len(lines) > 1 << 20
    (tmp_path / "a").write_bytes(pack(f"{REAL}% 400 400 {a.size}\n{lines}".encode()))
    check(tmp_path / "a", a)
