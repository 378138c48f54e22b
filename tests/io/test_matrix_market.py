"""Reading Matrix Market files, against SciPy and Python's own conversion of numbers."""

import bz2
import csv
import gzip
import io
import locale
import lzma
import math
import os
import subprocess
import tarfile
import threading
from decimal import Decimal, localcontext

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from hypothesis import given, seed
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from wherry.io import read_matrix_market

REAL = "%%MatrixMarket matrix coordinate real general\n"
CLEAN = REAL + "% a note\n3 4 4\n1 1 1.125\n2 3 -10.5\n3 4 1.5e-20\n3 1 7\n"
CLEAN_DENSE = [[1.125, 0, 0, 0], [0, 0, -10.5, 0], [7, 0, 0, 1.5e-20]]


def matrix(kind, *lines):
    return f"%%MatrixMarket matrix {kind}\n" + "".join(f"{line}\n" for line in lines)


def column(values, field="real"):
    """A file with one entry for each of `values`, which start on line 3."""
    entries = (f"{row} 1 {value}" for row, value in enumerate(values, 1))
    return matrix(f"coordinate {field} general", f"{len(values)} 1 {len(values)}", *entries)


def to_scipy(x):
    return scipy.sparse.coo_array((x.values().numpy(), tuple(x.indices().numpy())), tuple(x.shape))


def dense(x):
    return to_scipy(x).toarray()


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    """Reads text or bytes from a file named m.mtx."""
    path = tmp_path_factory.mktemp("matrix_market") / "m.mtx"

    def read_content(content, dtype=None):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_matrix_market(path, dtype)

    return read_content


@pytest.mark.parametrize(("folder", "count"), [("matrix-market", 40), ("matrices", 8)])
def test_public_files_give_their_expected_results(shared, subtests, folder, count):
    with open(shared / "data" / folder / "expected.tsv") as table:
        cases = list(csv.DictReader(table, delimiter="\t"))
    assert len(cases) == count

    for case in cases:
        with subtests.test(case["file"]):
            check_public_file(shared / "data" / folder / case["file"], case)


def check_public_file(path, case):
    if case["valid"] == "no":
        with pytest.raises(ValueError, match=rf"{path.name}', line \d+: "):
            read_matrix_market(path)
        return
    a = to_scipy(read_matrix_market(path))
    a.sum_duplicates()

    assert a.shape == (int(case["rows"]), int(case["cols"]))
    assert a.count_nonzero() == int(case["nonzeros"])
    scale = float(case["sum_abs"])
    assert np.abs(a.data).sum() == pytest.approx(scale, rel=1e-12)
    if math.isfinite(scale):
        weights = (a.row + 1.0) * (a.col + 2.0)
        assert abs(a.data.real.sum() - float(case["sum_real"])) <= 1e-12 * scale
        error = (a.data.real * weights).sum() - float(case["checksum"])
        assert abs(error) <= 1e-12 * (np.abs(a.data) * weights).sum()
    if case["scipy_agrees"] == "yes":
        expected = scipy.sparse.csr_array(scipy.io.mmread(path, spmatrix=False))
        assert a.dtype == expected.dtype
        assert (a.tocsr() != expected).nnz == 0


FINITE = st.floats(allow_nan=False, allow_infinity=False)
VALUES = {
    "real": (np.float64, st.floats(allow_nan=False)),
    "integer": (np.int64, st.integers(-(2**63) + 1, 2**63 - 1)),
    "complex": (np.complex128, st.builds(complex, FINITE, FINITE)),
    "pattern": (np.float64, st.just(1.0)),
}
KINDS = [
    (layout, field, symmetry)
    for layout in ["coordinate", "array"]
    for field in VALUES
    for symmetry in ["general", "symmetric", "skew-symmetric", "hermitian"]
    if symmetry != "hermitian" or field == "complex"
    if field != "pattern" or (layout == "coordinate" and symmetry != "skew-symmetric")
]


@pytest.mark.parametrize(("layout", "field", "symmetry"), KINDS)
@seed(0)
@given(data=st.data())
def test_what_scipy_writes_comes_back_exactly(read, layout, field, symmetry, data):
    dtype, values = VALUES[field]
    rows = data.draw(st.integers(1, 6))
    cols = data.draw(st.integers(1, 6)) if symmetry == "general" else rows
    places = st.tuples(st.integers(0, rows - 1), st.integers(0, cols - 1))
    a = np.zeros((rows, cols), dtype)
    for (i, j), value in data.draw(st.dictionaries(places, values, min_size=1)).items():
        a[i, j] = value
        if symmetry == "symmetric":
            a[j, i] = value
        elif symmetry == "skew-symmetric":
            a[j, i] = 0 if i == j else -value
        elif symmetry == "hermitian":
            a[j, i] = value.real if i == j else value.conjugate()
    file = io.BytesIO()
    written = a if layout == "array" else scipy.sparse.coo_array(a)
    scipy.io.mmwrite(file, written, field=field, symmetry=symmetry)

    assert_array_equal(dense(read(file.getvalue())), a, strict=bool(a.any()))


def test_entries_keep_their_order_duplicates_and_zeros(read):
    x = read(matrix("coordinate integer symmetric", "3 3 4", "3 1 5", "2 2 0", "3 1 6", "1 2 7"))

    assert_array_equal(x.indices().numpy(), [[2, 1, 2, 0, 0, 0, 1], [0, 1, 0, 1, 2, 2, 0]])
    assert_array_equal(x.values().numpy(), [5, 0, 6, 7, 5, 6, 7])


def test_an_array_stores_no_zeros(read):
    x = read(matrix("array real general", "2 2", 0, 3, 4, "-0.0"))

    assert_array_equal(x.indices().numpy(), [[1, 0], [0, 1]])
    assert_array_equal(x.values().numpy(), [3, 4])


@pytest.mark.parametrize(
    ("layout", "sizes", "shape"),
    [
        ("coordinate", "0 0 0", [0, 0]),
        ("coordinate", f"{2**40} {2**40} 0", [2**40, 2**40]),
        ("array", f"0 {2**62}", [0, 2**62]),
    ],
)
def test_a_matrix_may_have_no_entries(read, layout, sizes, shape):
    x = read(matrix(f"{layout} real general", sizes))

    assert (list(x.shape), x.nnz()) == (shape, 0)


def test_indices_have_64_bits(read):
    x = read(matrix("coordinate pattern general", f"{2**62} 2 1", f"{2**62} 2"))

    assert_array_equal(x.indices().numpy(), [[2**62 - 1], [1]])


def cells(separator, spell=str):
    rows = ([spell(field) for field in line.split()] for line in CLEAN.splitlines())
    return "".join(separator.join(row) + "\n" for row in rows)


SAVED = {
    "CRLF": CLEAN.replace("\n", "\r\n"),
    "CR": CLEAN.replace("\n", "\r"),
    "CRCRLF": CLEAN.replace("\n", "\r\r\n"),
    "UTF-8 mark": CLEAN.encode("utf-8-sig"),
    "UTF-16LE": ("\ufeff" + CLEAN).encode("utf-16-le"),
    "UTF-16BE": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "Latin-1 comment": CLEAN.replace("note", "caf\xe9").encode("latin-1"),
    "upper case": CLEAN.upper(),
    "lower case": CLEAN.lower(),
    "tabs": cells("\t"),
    "no-break spaces": cells("\xa0"),
    "commas": cells(","),
    "commas and spaces": cells(", "),
    "commas in the body alone": CLEAN[: CLEAN.index("1 1")] + cells(",").split("\n", 3)[3],
    "padded rows": cells(",").replace("\n", ",,\n,,,,\n"),
    "quotes": cells(",", '"{}"'.format),
    "semicolons": cells(";"),
    "semicolons, decimal commas": cells(";").replace(".", ","),
    "tabs, decimal commas": cells("\t").replace(".", ","),
    "quoted decimal commas": cells(",", lambda field: '"' + field.replace(".", ",") + '"'),
    "blank rows": CLEAN.replace("\n", "\n\n \t\n"),
    "indented": CLEAN.replace("\n", " \n  "),
    "title": "Stiffness, run 3\n\n" + CLEAN,
    "comments": CLEAN.replace("3 4 4\n", "3 4 4 % sizes\n# one\n") + "% the end\n",
    "a final space, no newline": CLEAN[:-1] + " ",
    "no final newline": CLEAN[:-1],
    "Fortran exponent": CLEAN.replace("e-20", "D-20"),
    "typographic minus": CLEAN.replace("-10.5", "\u221210.5"),
    "indices as floats": CLEAN.replace("2 3 ", "2.000000e+00 3.0 "),
    "gzip": gzip.compress(CLEAN.encode()),
    "gzip members": b"".join(gzip.compress(bytes([byte])) for byte in CLEAN.encode()) + bytes(9),
    "gzip that inflates far": gzip.compress(CLEAN.encode() + b"\n" * 1_000_000),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert_array_equal(dense(read(SAVED[form])), CLEAN_DENSE)


@pytest.mark.parametrize(
    ("text", "value"),
    [
        ("1.5D+02", 150),
        ("1,5", 1.5),
        ("0,125", 0.125),
        ("1.5-300", 1.5e-300),
        ("+.5", 0.5),
        ("5.", 5),
        ("-Infinity", -math.inf),
        ("NaN", math.nan),
        ("1e-" + "9" * 30, 0),
        ("0e" + "9" * 30, 0),
    ],
)
def test_spellings_of_a_value(read, text, value):
    assert_array_equal(read(column([text])).values().numpy(), [value])


def test_semicolons_settle_a_comma_before_three_digits(read):
    assert_array_equal(dense(read(REAL + "1;1;1\n1;1;1,234\n")), [[1.234]])


def test_a_complex_array_may_have_decimal_commas(read):
    assert_array_equal(dense(read(matrix("array complex general", "1 1", "1,5 2"))), [[1.5 + 2j]])


def around_ties(dtype, bits):
    """Decimals on, just under and just over the middle of two neighbouring floats."""
    top = np.array(np.finfo(dtype).max, dtype).view(bits)
    lows = np.random.default_rng(0).integers(0, top, 1000, dtype=bits)
    lows[:3] = [0, 1, int(top) - 1]
    with localcontext(prec=1200):
        for code in lows:
            low, high = np.array([int(code), int(code) + 1], bits).view(dtype)
            tie = (Decimal(float(low)) + Decimal(float(high))) / 2
            yield f"{tie:e}", high if code % 2 else low
            for digits in [17, 19, 25, 900]:
                yield f"{tie - tie.scaleb(-digits):.{digits + 1}e}", low
                yield f"{tie + tie.scaleb(-digits):.{digits + 1}e}", high


@pytest.mark.parametrize(("dtype", "bits"), [("float64", np.uint64), ("float32", np.uint32)])
def test_numbers_next_to_a_tie_round_correctly(read, dtype, bits):
    texts, expected = zip(*around_ties(dtype, bits), strict=True)

    assert_array_equal(read(column(texts), dtype).values().numpy(), expected, strict=True)


def test_every_power_of_ten_agrees_with_python(read):
    rng = np.random.default_rng(1)
    texts = [
        f"-{rng.integers(1, 10**digits, dtype=np.uint64)}e{power}"
        for power in range(-350, 308)
        for digits in range(1, min(19, 308 - power) + 1)
    ]

    values = read(column(texts)).values().numpy()

    assert values.tobytes() == np.array([float(text) for text in texts]).tobytes()


def test_the_locale_does_not_change_a_number(read, monkeypatch, tmp_path, tool):
    (tmp_path / "chars").write_text("<code_set_name> COMMA\nCHARMAP\n<U002C> \\x2c\nEND CHARMAP\n")
    (tmp_path / "source").write_text(
        'LC_NUMERIC\ndecimal_point "<U002C>"\nthousands_sep ""\ngrouping -1\nEND LC_NUMERIC\n'
    )
    command = [tool("localedef"), "-c", "-f", "./chars", "-i", "./source", "./comma"]
    subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)  # warns of the rest
    monkeypatch.setenv("LOCPATH", str(tmp_path))
    before = locale.setlocale(locale.LC_NUMERIC)
    locale.setlocale(locale.LC_NUMERIC, "comma")
    try:
        assert locale.localeconv()["decimal_point"] == ","
        values = read(column(["1.5", "2.5e-320"])).values().numpy()
    finally:
        locale.setlocale(locale.LC_NUMERIC, before)

    assert_array_equal(values, [1.5, 2.5e-320])


@pytest.mark.parametrize(
    ("field", "texts", "dtype", "expected"),
    [
        ("pattern", [""], "bool", [True]),
        ("integer", [-(2**63), 2**63 - 1], "int64", [-(2**63), 2**63 - 1]),
        ("integer", [-128, 127, "1.0", "1e2"], "int8", [-128, 127, 1, 100]),
        ("integer", [10**30], "float64", [1e30]),
        ("real", ["9007199254740993.0"], "int64", [2**53 + 1]),
        ("real", ["0.1", "65519", "inf"], "float16", [0.1, 65504, math.inf]),
        ("real", ["0.1"], "complex128", [0.1]),
        ("complex", ["0.1 -2"], "complex64", [0.1 - 2j]),
    ],
)
def test_a_dtype_that_holds_the_values(read, field, texts, dtype, expected):
    values = read(column(texts, field), dtype).values().numpy()

    assert_array_equal(values, np.array(expected, dtype), strict=True)


@pytest.mark.parametrize(
    ("field", "text", "dtype"),
    [
        ("real", "1.5", "int64"),
        ("real", "1.00000000000000000000001", "int64"),
        ("real", "nan", "int32"),
        ("integer", 2**63, None),
        ("integer", 2**64 + 1, None),
        ("integer", 128, "int8"),
        ("integer", -1, "uint8"),
        ("integer", 2, "bool"),
        ("real", "1e309", None),
        ("real", "1e39", "float32"),
        ("real", "3.4e38", "bfloat16"),
        ("real", "65520", "float16"),
    ],
)
def test_a_dtype_that_would_lose_a_value_is_refused(read, field, text, dtype):
    with pytest.raises(ValueError, match=f"line 4: the value {text} does not fit"):
        read(column([1, text], field), dtype)


def test_a_real_dtype_is_refused_for_a_complex_file(read):
    with pytest.raises(ValueError, match="float64 would lose the imaginary parts"):
        read(column(["1 2"], "complex"), "float64")


@pytest.mark.parametrize(("value", "dtype"), [(1, "uint8"), (-128, "int8"), (-(2**63), None)])
def test_the_image_of_a_skew_entry_must_fit_too(read, value, dtype):
    with pytest.raises(ValueError, match=f"line 3: the negative of {value}"):
        read(matrix("coordinate integer skew-symmetric", "2 2 1", f"2 1 {value}"), dtype)


WRONG = [
    ("", 1, "the file is empty"),
    ("1 1 1\n1 1 1\n", 1, "expected a banner"),
    (b"\x89\x00\xff", 1, r"found '\\x89\\x00\\xff'"),
    ("title\n%%MatrixMarket vector array real general\n", 2, "object must be matrix"),
    (matrix("coordinate real"), 1, "lacks the symmetry"),
    (matrix("coordinate real general symmetric"), 1, "'symmetric' after the symmetry"),
    (matrix("array pattern general", "1 1"), 1, "cannot have the field pattern"),
    (REAL + "% note\n", 2, "ends before its size line"),
    (REAL + "2 2\n", 2, "rows, columns and entries"),
    (REAL + "2 2.5 0\n", 2, "column count '2.5' is not an integer"),
    (matrix("array real symmetric", "2 3"), 2, "must be square"),
    (REAL + f"9 9 {10**12}\n1 1 1\n", 3, f"too few .* promises {10**12}, but the file holds 1"),
    (matrix("array real general", f"{10**9} {10**9}", 1), 3, "too few entries"),
    (matrix("array real general", f"{2**32} {2**32}"), 2, "more entries than a file can hold"),
    (CLEAN[: CLEAN.index("3 1 7")], 6, "too few entries"),
    (CLEAN[: CLEAN.index("20")], 6, "'1.5e-' is not a number"),
    (CLEAN + "1 2 3\n\n", 8, "too many entries"),
    (CLEAN.replace("4 4\n", "4 4\nrow col value\n"), 4, "row index 'row' is not an integer"),
    (CLEAN.replace("2 3 ", "2 5 ").replace("\n", "\r\n"), 5, "index 5 is outside the range 1 to 4"),
    (CLEAN.replace("2 3 ", "0 3 ").replace("\n", "\r"), 5, "row index 0 is outside"),
    (CLEAN.replace("2 3 ", f"{2**64 + 1} 3 "), 5, "is outside"),
    (CLEAN.replace("2 3 ", "2 3"), 5, "found 2 fields"),
    (REAL + "2,2,1\n1,1,1,5\n", 3, "found 4 fields"),
    (REAL + "2,2,1\n1,,5\n", 3, "column index '' is not an integer"),
    (REAL + "2000;1;1\n1.000;1;2,5\n", 3, "'1.000' is ambiguous"),
    (column(["1,234"]), 3, "'1,234' is ambiguous"),
    (column(["1,5", "1.234"]), 4, "'1.234' is ambiguous"),
    (column(["1.5", "1,5"]), 4, "'1,5' has the decimal mark ','"),
    (column(["1.000"], "integer"), 3, "'1.000' is ambiguous"),
    (column(["1.5"], "integer"), 3, "'1.5' is not an integer"),
    (column(["50 %"]), 3, "found 4 fields"),
    (column(["#N/A"]), 3, "found 2 fields"),
    *[
        (column([text]), 3, "is not a number")
        for text in ["50%", "1,234.5", "0x10", "1.5-2", "--1", ".", "e5", "infinite", "1\0"]
    ],
    (matrix("coordinate real skew-symmetric", "2 2 1", "2 2 1"), 3, "diagonal .* must be zero"),
    (matrix("array complex hermitian", "2 2", "1 0", "2 3", "4 5"), 5, "diagonal .* must be real"),
    (matrix("coordinate pattern symmetric", "3 3 3", "2 1", "3 1", "1 2"), 5, "also listed"),
]


@pytest.mark.parametrize(("content", "line", "cause"), WRONG, ids=[case[2] for case in WRONG])
def test_an_error_names_the_file_the_line_and_the_cause(read, content, line, cause):
    with pytest.raises(ValueError, match=rf"m\.mtx', line {line}: .*{cause}"):
        read(content)


def test_a_long_path_leaves_room_for_the_cause(tmp_path):
    path = tmp_path.joinpath(*["\xe9" * 100] * 6, "m.mtx")
    path.parent.mkdir(parents=True)
    path.write_text(column(["x"]))

    with pytest.raises(ValueError, match=r"m\.mtx', line 3: the value 'x' is not a number"):
        read_matrix_market(path)


def test_gzip_that_is_cut_anywhere_is_refused(read):
    packed = gzip.compress(CLEAN.encode())

    for size in range(2, len(packed)):
        with pytest.raises(ValueError, match=r"m\.mtx': the gzip data is truncated"):
            read(packed[:size])


def test_corrupt_gzip_is_refused(read):
    stored = gzip.compress(CLEAN.encode(), compresslevel=0)

    for content in [stored.replace(b"10.5", b"11.5"), stored + b"more"]:
        with pytest.raises(ValueError, match=r"m\.mtx': the gzip data is corrupt"):
            read(content)


def tar_gz(content):
    member = tarfile.TarInfo("m.mtx")
    member.size = len(content)
    return gzip.compress(member.tobuf() + content)


@pytest.mark.parametrize(
    ("pack", "kind"), [(bz2.compress, "bzip2"), (lzma.compress, "xz"), (tar_gz, "tar")]
)
def test_other_archives_are_named(read, pack, kind):
    with pytest.raises(ValueError, match=f"{kind} archive; unpack it"):
        read(pack(CLEAN.encode()))


def test_the_system_s_refusals_are_os_errors(tmp_path):
    with pytest.raises(FileNotFoundError, match=r"absent\.mtx"):
        read_matrix_market(tmp_path / "absent.mtx")
    with pytest.raises(IsADirectoryError):
        read_matrix_market(tmp_path)


def test_a_pipe_is_read_to_its_end(tmp_path):
    pipe = tmp_path / "pipe"
    os.mkfifo(pipe)
    threading.Thread(target=pipe.write_text, args=[column(range(30_000))], daemon=True).start()

    assert_array_equal(read_matrix_market(pipe).values().numpy(), np.arange(30_000))


@pytest.mark.usefixtures("thread_count")
@pytest.mark.parametrize("layout", ["coordinate", "array"])
def test_a_large_file_is_the_same_at_any_thread_count(read, layout):
    rng = np.random.default_rng(2)
    lower = np.tril(rng.normal(size=(700, 700)) * (rng.random((700, 700)) < 0.5), -1)
    file = io.BytesIO()
    a = lower - lower.T
    written = a if layout == "array" else scipy.sparse.coo_array(a)
    scipy.io.mmwrite(file, written, symmetry="skew-symmetric")
    rows, cols = lower.T.nonzero()[::-1] if layout == "array" else lower.nonzero()

    x = read(file.getvalue().replace(b"77\n", b"77\n\n% a note\n"))

    assert_array_equal(x.indices().numpy(), np.block([[rows, cols], [cols, rows]]))
    assert_array_equal(x.values().numpy(), np.concatenate([a[rows, cols], a[cols, rows]]))


@pytest.mark.usefixtures("thread_count")
def test_the_first_error_is_the_same_at_any_thread_count(read):
    with pytest.raises(ValueError, match="line 40003: the value 'first'"):
        read(column([1] * 40_000 + ["first"] + ["later"] * 60_000))
