"""The demo's files of labels and of nodes."""

import gzip

import numpy as np
import pytest

from wherry import _C, io, sparse
from wherry.graph import Graph

CLEAN = "3\n0\n12\n7\n"
SAVED = {
    "clean": CLEAN,
    "CRLF and a mark": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": CLEAN.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "a title and a header": "Run 3, classes\n-----\n\nlabel\n" + CLEAN,
    "comments": "# classes\n3 # first\n0#\n% more\n12\n7",
    "padded rows": CLEAN.replace("\n", ";;\n;;\n"),
    "quotes": '"label"\n"3"\n"0"\n"12"\n"7"\n',
    "floats": "3.0\n0.000000000000000000e+00\n1.2D+01\n7\n",
    "one line": "3, 0, 12, 7",
    "one line of semicolons": "3;0;12;7",
    "blanks": "3\t0\n 12 7 ",
}
WRONG = [
    ("# none\n", 1, "the file is empty"),
    ("theory\nrules\n", 1, "'theory' is not an integer"),
    ("1O\n2\n", 1, "'1O' is not an integer"),
    ("nan\n2\n", 1, "'nan' is not an integer"),
    ("1\n\nNA\n", 3, "'NA' is not an integer"),
    ("1\n2.5\n", 2, "'2.5' is not an integer"),
    ("1\n-1\n", 2, "-1 is outside the range 0 to 1999"),
    ("1\n2000\n", 2, "2000 is outside"),
    ("1\n1.000\n", 2, "'1.000' is ambiguous"),
    ("1,234\n", 1, "'1,234' is ambiguous"),
    (",label\n0,3\n1,4\n", 2, "expected one column"),
    ("node\tlabel\n0\t3\n1\t4\n", 2, "expected one column"),
]


def read(folder, content):
    (folder / "labels.txt").write_bytes(content.encode() if isinstance(content, str) else content)
    return _C.read_index_list(folder / "labels.txt", 2000).tolist()


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(tmp_path, form):
    assert read(tmp_path, SAVED[form]) == [3, 0, 12, 7]


@pytest.mark.parametrize(("content", "line", "cause"), WRONG)
def test_an_error_names_the_file_the_line_and_the_cause(tmp_path, content, line, cause):
    with pytest.raises(ValueError, match=rf"labels\.txt', line {line}: .*{cause}"):
        read(tmp_path, content)


def test_the_demo_reads_a_folder_from_a_spreadsheet(tmp_path, shared):
    cora = shared / "data/graphs/cora"
    for path in cora.glob("*.mtx*"):
        (tmp_path / path.name).symlink_to(path)
    for path in cora.glob("*.txt"):
        (tmp_path / path.name).write_text("Cora\n" + path.read_text(), "utf-16", newline="\r\n")

    graph = Graph.from_folder(tmp_path)

    assert graph.y.tolist() == np.loadtxt(cora / "labels.txt", int).tolist()
    for name in ("train", "val", "test"):
        nodes = np.flatnonzero(getattr(graph, f"{name}_mask").numpy())
        assert nodes.tolist() == sorted(np.loadtxt(cora / f"{name}.txt", int))


def test_a_mask_is_not_taken_for_a_split(tmp_path):
    for name in ("labels", "train"):
        (tmp_path / f"{name}.txt").write_text("1\n0\n1\n")
    for name in ("adjacency", "features"):
        io.write_matrix_market(tmp_path / f"{name}.mtx", sparse.eye(3))

    with pytest.raises(ValueError, match=r"train\.txt: it has a 0 or a 1 for each node"):
        Graph.from_folder(tmp_path)
