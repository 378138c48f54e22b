"""LIBSVM and SVMlight files."""

import gzip

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wherry
from wherry.io import read_libsvm

CLEAN = "+1 1:0.5 3:2\n-1 2:1.5\n"
SAVED = {
    "clean": CLEAN,
    "no last line end": CLEAN.rstrip(),
    "blanks": " +1\t1:0.5   3:2 \n\n-1 2:1.5\t\n",
    "from 0": "1 0:0.5 2:2\n-1 1:1.5\n",
    "queries": "1 qid:7 1:0.5 3:2\n-1 qid:8 2:1.5\n",
    "comments": "# a: b\n1 1:0.5 3:2 # 4:1 docid: 9\n% more\n-1 2:1.5#5:1\n",
    "numbers": "1.0 +1:.5 003:2e0\n-1e0 2:+15E-1\n",
    "CRLF and a mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
}
WRONG = [
    ("# none\n", 1, "the file is empty", {}),
    ("1 1:1\nspam 1:1\n", 2, "the label 'spam' is not a number$", {}),
    ("1,2 1:1\n", 1, "pass multilabel=True", {}),
    ("1 1:1\n 2:1\n", 2, "has no label", {}),
    ("1 2:1 1:1\n", 1, "must ascend, but 1 follows 2", {}),
    ("1 2:1 2:1\n", 1, "must ascend, but 2 follows 2", {}),
    ("1 2 3\n", 1, "expected a feature such as '3:0.5', but found '2'", {}),
    ("1 2: 3\n", 1, "but found '2:'", {}),
    ("1 -1:3\n", 1, "feature id -1 is outside", {}),
    ("1 9223372036854775807:3\n", 1, "feature id 9223372036854775807 is outside", {}),
    ("1 cost:2 1:1\n", 1, "'cost' is not an integer", {}),
    ("1 1:2:3\n", 1, "the value '2:3' is not a number", {}),
    ("1 1:0,5\n", 1, "the value '0,5' is not a number", {}),
    ("1 qid:a 1:1\n", 1, "the qid 'a' is not an integer", {}),
    ("1 qid:1 1:1\n1 1:1\n", 2, "has no qid", {"query_id": True}),
    ("1 1:1\n1 0:1\n", 2, "id is 0, but first_id is 1", {"first_id": 1}),
    ("1 3:1\n\n1 4:1\n", 3, "id 4 is too large, since num_features is 3", {"num_features": 3}),
    ("1 3:1\n1 0:1\n", 1, "id 3 is too large.*start at 0", {"num_features": 3}),
    ("1 1:0.5\n", 1, "0.5 does not fit int32", {"dtype": "int32"}),
    ("1 1:1e39\n", 1, "1e39 does not fit float32", {"dtype": "float32"}),
    ("1,3,1 1:1\n", 1, "class 1 is listed twice", {"multilabel": True}),
    ("1,,2 1:1\n", 1, "class '' is not an integer", {"multilabel": True}),
    ("-1 1:1\n", 1, "class -1 is outside", {"multilabel": True}),
]


@pytest.fixture
def read(tmp_path):
    def read(content, **options):
        (tmp_path / "x.svm").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_libsvm(tmp_path / "x.svm", **options)

    return read


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    x, y = read(SAVED[form])
    assert x.is_sparse_csr() and x.dtype == y.dtype == wherry.float64
    assert x.to_dense().tolist() == [[0.5, 0, 2], [0, 1.5, 0]]
    assert y.tolist() == [1, -1]


@pytest.mark.parametrize(("content", "line", "cause", "options"), WRONG)
def test_an_error_names_the_file_the_line_and_the_cause(read, content, line, cause, options):
    with pytest.raises(ValueError, match=rf"read_libsvm: .*x\.svm', line {line}: .*{cause}"):
        read(content, **options)


@pytest.mark.parametrize("options", [{"first_id": 2}, {"num_features": 0}, {"num_features": -1}])
def test_a_wrong_option_is_named(read, options):
    with pytest.raises(ValueError, match=f"read_libsvm: {next(iter(options))} must be"):
        read(CLEAN, **options)


def test_what_the_file_says_of_its_ids_holds_unless_first_id_is_given(read):
    says = "# Column indices are zero-based\n1 2:5\n"
    assert read(says)[0].to_dense().tolist() == [[0, 0, 5]]
    assert read(says, first_id=1)[0].to_dense().tolist() == [[0, 5]]
    assert read("1 2:5\n", first_id=0)[0].to_dense().tolist() == [[0, 0, 5]]


def test_samples_without_features_are_rows(read):
    x, y = read("3\n4 # none\n")
    assert x.shape == [2, 0] and y.tolist() == [3, 4]


@pytest.mark.parametrize("dtype", ["bool", "int8", "bfloat16", "float32", "complex64"])
def test_dtype_is_that_of_the_features(read, dtype):
    x, y = read("0.1 2:1\n", dtype=dtype, num_features=3)
    assert x.dtype == getattr(wherry, dtype) and x.to_dense().tolist() == [[0, 1, 0]]
    assert y.tolist() == [0.1]


@pytest.mark.parametrize("multilabel", [False, True])
def test_a_long_random_file_gives_what_was_written(read, multilabel):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 30)) * (rng.random((3000, 30)) < 0.2)
    y = rng.random((3000, 4)) < 0.4 if multilabel else rng.normal(size=3000)
    queries = rng.integers(2**62, size=3000)
    lines = []
    for row, label, query in zip(x.tolist(), y, queries, strict=True):
        head = ",".join(map(str, np.flatnonzero(label)[::-1])) if multilabel else label
        pairs = " ".join(f"{i + 1}:{value!r}" for i, value in enumerate(row) if value)
        lines.append(f"{head} qid:{query} {pairs}\n")
    content = "".join(lines).encode()
    for saved in content, gzip.compress(content, 1):
        features, labels, found = read(saved, multilabel=multilabel, query_id=True)
        assert_array_equal(features.to_dense().numpy(), x)
        assert_array_equal((labels.to_dense() if multilabel else labels).numpy(), y)
        assert_array_equal(found.numpy(), queries)
