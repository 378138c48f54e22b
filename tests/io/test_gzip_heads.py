"""Every text reader checks the first lines of a gzipped file before it inflates the rest."""

import gzip

import pytest

from wherry import _C, io

LONG = 600_000  # bytes: over twice what is checked first
BANNER = b"%%MatrixMarket matrix coordinate real general\n"
READERS = {
    "matrix": (io.read_matrix_market, BANNER + b"9 9 100000\n", b"1 2 3\n"),
    "rows": (_C.count_matrix_market_rows, BANNER + b"9 9 100000\n", b"1 2 3\n"),
    "edges": (io.read_edge_list, b"", b"1 2 3\n"),
    "list": (lambda path: _C.read_index_list(path, 10), b"", b"1\n"),
    "libsvm": (io.read_libsvm, b"", b"1 2:3\n"),
}


@pytest.fixture
def packed(tmp_path):
    def pack(content, cut=False):
        """A reader that inflates all of a cut file finds it truncated."""
        (tmp_path / "x.gz").write_bytes(gzip.compress(content, 1)[: -4 if cut else None])
        return tmp_path / "x.gz"

    return pack


@pytest.mark.parametrize("reader", READERS)
def test_wrong_first_lines_are_refused_before_the_end_is_seen(packed, reader):
    read, header, line = READERS[reader]
    body = line * (LONG // len(line))
    for content in bytes(LONG), header + line * 3 + bytes(LONG), header + line + b"1 ? ?\n" + body:
        with pytest.raises(ValueError, match=r"x\.gz', line [1-6]: "):
            read(packed(content, cut=True))
    with pytest.raises(ValueError, match="truncated"):
        read(packed(header + body, cut=True))


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"%%MatrixMarket tensor\n" + b"\n" * LONG, "must be matrix"),
        (BANNER + b"9 9 1\n" + b"1 2 3\n" * LONG, "line 4: too many .* at least"),
    ],
    ids=["banner", "count"],
)
def test_a_wrong_header_is_refused_before_the_end_is_seen(packed, content, cause):
    with pytest.raises(ValueError, match=cause):
        io.read_matrix_market(packed(content, cut=True))


@pytest.mark.parametrize("reader", READERS)
@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_first_lines_that_are_all_comments_are_not_wrong(packed, reader, encoding):
    read, header, line = READERS[reader]
    text = (b"# a note\n" * (LONG // 9) + header + line * 100_000).decode()
    found = read(packed(text.encode(encoding)))
    total = found[1].sum() if isinstance(found, tuple | list) else found.sum()
    assert total.item() == (300_000 if reader in ("matrix", "edges") else 100_000)


def test_a_late_line_may_settle_the_decimal_mark(packed):
    body = b"1 1 1,500\n" * 59_999 + b"1 1 0,5\n"
    for read, header in (io.read_matrix_market, BANNER + b"1 1 60000\n"), (io.read_edge_list, b""):
        assert read(packed(header + body)).values().sum().item() == 59_999 * 1.5 + 0.5


def test_one_long_line_is_not_wrong(packed):
    line = b"1" + b"".join(b" %d:-1e+0" % i for i in range(1, 60_001))
    assert io.read_libsvm(packed(line))[0].values().sum().item() == -60_000
    assert _C.read_index_list(packed(b"7, " * 200_000), 10).tolist() == [7] * 200_000


def test_counting_rows_takes_an_integer_of_any_size(packed):
    text = BANNER.replace(b"real", b"integer") + b"1 1 60000\n" + b"1 1 1e30\n" * 60_000
    assert _C.count_matrix_market_rows(packed(text))[1].tolist() == [60_000]
