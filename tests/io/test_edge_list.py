"""Reading edge lists, against Python's csv module and NumPy."""

import csv
import gzip
import io

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from test_matrix_market import dense

import wherry
from wherry.io import read_edge_list

pytestmark = pytest.mark.numpy

CLEAN = "0 1 1.125\n2 0 -10.5\n3 3 1.5e-20\n0 2 7\n"
EDGES = [(0, 1, 1.125), (2, 0, -10.5), (3, 3, 1.5e-20), (0, 2, 7)]
CSV = CLEAN.replace(" ", ",")
TSV = CLEAN.replace(" ", "\t")


@pytest.fixture
def read(tmp_path):
    def read_content(content, *arguments, **options):
        (tmp_path / "g.txt").write_bytes(content.encode() if isinstance(content, str) else content)
        return read_edge_list(tmp_path / "g.txt", *arguments, **options)

    return read_content


def edges(x, ids=None):
    ids = range(x.shape[0]) if ids is None else ids
    assert x.shape == [len(ids)] * 2
    parts = zip(*x.indices().tolist(), x.values().tolist(), strict=True)
    return [(ids[source], ids[target], weight) for source, target, weight in parts]


SAVED = {
    "clean": CLEAN,
    "CRs among LFs": "# edges\n# of a graph\r" + CLEAN.replace("\n", "\r", 2),
    "SNAP": "# Directed graph\n# Nodes: 4 Edges: 4\n# FromNodeId\tToNodeId\n" + TSV,
    "KONECT": "% asym weighted\n" + CLEAN.replace("\n", " \n"),
    "double colons": CLEAN.replace(" ", "::"),
    "CSV from Windows": ("Source,Target,Weight\n" + CSV).replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": CLEAN.replace("\n", "\r"),
    "UTF-16": TSV.encode("utf-16"),
    "gzip": gzip.compress(CLEAN.encode()),
    "any header": "citing,cited,strength\n" + CSV,
    "a header of several words": "from node  to node  strength\n" + CLEAN,
    "a title": "Citations, run 3\n\nsource,target,weight\n" + CSV,
    "a title as wide as the table": "Citations, 2020, run 3\nsource,target,weight\n" + CSV,
    "a title that starts with a number": "3 citation runs\nfrom to weight\n" + CLEAN,
    "a rule under the header": "from to weight\n---- -- ------\n" + CLEAN,
    "a title without a header": "Run 3 of the survey\n" + CLEAN,
    "padded rows": ("Citations\nu,v,w\n" + CSV).replace("\n", ",,\n,,,,\n"),
    "commas and spaces": CLEAN.replace(" ", ", "),
    "quotes": '"' + CLEAN.replace(" ", '","').replace("\n", '"\n"')[:-1],
    "semicolons, decimal commas": CLEAN.replace(" ", ";").replace(".", ","),
    "tabs, decimal commas": TSV.replace(".", ","),
    "blanks, decimal commas": CLEAN.replace(".", ","),
    "tabs and spaces": TSV.replace("2\t0\t", "2 0\t\t"),
    "indented": "  " + CLEAN.replace("\n", "\n\n\t"),
    "comments": CLEAN.replace("-10.5\n", "-10.5 # doubtful\n% more\n")[:-1],
    "Fortran exponent": CLEAN.replace("e-20", "D-20"),
    "ids as floats": CLEAN.replace("2 0 ", "2.000000e+00 0.0 "),
    "named columns": "Id,Weight,Target,Source,Label\n"
    + "".join(f"{k},{w},{v},{u},{'a b' * (k % 2)}\n" for k, (u, v, w) in enumerate(EDGES)),
    "pandas' index": "\tsource\ttarget\tweight\n"
    + "".join(f"{k}\t{line}\n" for k, line in enumerate(TSV.splitlines())),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_file_as_people_save_it_reads_as_the_clean_one(read, form):
    assert edges(read(SAVED[form])) == EDGES
    assert edges(*read(SAVED[form], renumber=True)) == EDGES


def test_edges_without_weights_are_ones_and_keep_their_duplicates(read):
    x = read("1 2\n1 2\n3 1\n", first_id=1, num_nodes=5)

    assert (x.shape, x.dtype) == ([5, 5], wherry.float64)
    assert edges(x) == [(0, 1, 1), (0, 1, 1), (2, 0, 1)]


def test_a_dtype_holds_the_weights_exactly(read):
    assert read(f"0 1 {2**63 - 1}\n", "int64").values().tolist() == [2**63 - 1]
    assert read("0 1\n", "bool").values().tolist() == [True]


def test_undirected_adds_only_the_reverses_that_are_missing(read):
    x = read("0 1 2\n1 1 3\n2 1 4\n1 2 4\n3 0 5\n3 0 1\n", undirected=True)

    assert_array_equal(dense(x), [[0, 2, 0, 6], [2, 3, 4, 0], [0, 4, 0, 0], [6, 0, 0, 0]])


def test_columns_leave_out_the_rest(read):
    assert edges(read("0 1 1082040961\n", columns=(0, 1))) == [(0, 1, 1)]
    assert edges(read("0 1 {'weight': 3}\n1 0 {}\n", columns=(0, 1))) == [(0, 1, 1), (1, 0, 1)]
    assert edges(read("9,1,0,1.5,2.5\n", columns=(2, 1, 4))) == [(0, 1, 2.5)]


def test_a_header_of_numbers_must_be_declared(read):
    assert edges(read("0,1\n2,0\n", header=True)) == [(2, 0, 1)]


@pytest.mark.parametrize(
    ("content", "options", "nodes"),
    [("source,target\n", {}, 0), ("0 1 2", {"header": True}, 0), ("# none", {"num_nodes": 3}, 3)],
)
def test_a_graph_may_have_no_edges(read, content, options, nodes):
    x = read(content, **options)

    assert (x.shape, x.nnz()) == ([nodes, nodes], 0)


@pytest.mark.parametrize(
    ("content", "options", "ids"),
    [
        (f"{2**63 - 1} 5\n{-(2**63)} 5.0\n", {}, [-(2**63), 5, 2**63 - 1]),
        ("7 8\n007 7\n", {}, ["7", "8", "007"]),
        (f"{10**21} 1\n", {}, [str(10**21), "1"]),
        ("From,To\nb,a\n", {}, ["b", "a"]),
        ("Friends\nx,y\nb,a\n", {"header": True}, ["b", "a"]),
        ("Friends, by age\nfrom,to\nb,a\n", {"header": True}, ["b", "a"]),
        ("My friends\nfrom to\nb a\n", {}, ["b", "a"]),
        ("of the 9\nfrom to 5\n", {}, ["of", "the", "from", "to"]),
        ('from,to\nb,"flat # 5" # a note\n', {}, ["b", "flat # 5"]),
        ("x,y\nb,a\n", {"header": False}, ["x", "y", "b", "a"]),
        ("b a 0,5\na c 1,5\n", {}, ["b", "a", "c"]),
        ("Doe, J\tNew York\t2\n", {}, ["Doe, J", "New York"]),
        ("a;b,c;d,1\n", {"separator": ","}, ["a;b", "c;d"]),
        ("flat #5,#tag,1 # a note\n", {}, ["flat #5", "#tag"]),
        ("a b\nc d\n1 2\n3 4\n5 6\n", {"header": False}, [*"abcd123456"]),
        (b"caf\xe9 caf\xc3\xa9 1\n", {}, ["caf\udce9", "caf\xe9"]),
    ],
)
def test_renumbering_gives_the_ids_back(read, content, options, ids):
    assert read(content, renumber=True, **options)[1] == ids


@pytest.mark.parametrize("delimiter", ",;\t")
def test_names_come_back_from_the_csv_module(read, delimiter):
    rng = np.random.default_rng(0)
    names = ["n" + "".join(rng.choice([*'ab \xe9,;"\t.1'], 4)) + "z" for _ in range(300)]
    rows = [(*(names[i] for i in rng.integers(0, 300, 2)), rng.normal()) for _ in range(1000)]
    file = io.StringIO()
    csv.writer(file, delimiter=delimiter).writerows([("source", "target", "weight"), *rows])

    assert edges(*read(file.getvalue(), renumber=True, separator=delimiter)) == rows


def test_a_large_file_agrees_with_numpy(read):
    pairs = np.random.default_rng(1).integers(0, 500, (30_000, 2)) ** 6
    text = "".join(f"{u}\t{v}\n" for u, v in pairs.tolist())
    distinct, numbers = np.unique(pairs, return_inverse=True)

    x, ids = read(text, renumber=True)

    assert_array_equal(read(text).indices().numpy(), pairs.T)
    assert_array_equal(x.indices().numpy(), numbers.reshape(pairs.shape).T)
    assert ids == distinct.tolist()
    assert read(text + "1\tlast\n", renumber=True)[1][-1] == "last"


NAMES = {"renumber": True}
WRONG = [
    ("", 1, "holds no edges", {}),
    ("hello\n", 1, "expected 2 fields, but found 1", {}),
    ("%%MatrixMarket matrix coordinate real general\n1 1 0\n", 1, "use read_matrix_market", {}),
    ("a b\nc d\n", 1, "'a' is not an integer; for names, pass renumber=True", {}),
    ("u v\na b\n", 2, "'a' is not an integer", {"header": True}),
    ("from to\na b\n1 2\n", 2, "'a' is not an integer", {}),
    ("a b\nc d\ne f\n1 2\n", 3, "put # before each line that is no edge", {}),
    ("l 2\n3 4\n", 1, "'l 2' may be a header or an edge", {}),
    ("1\n3 4\n", 1, "a count of the edges", {}),
    ("1 2\n3,4\n5,6\n", 1, "found 1", {}),
    ("1 2\n3 4\n5", 3, "found 1", {}),
    ("1 2 3\n1 2 3\n1 2\n", 3, "expected 3 fields, but found 2", {}),
    ("1,2,3\n1,,3\n1,2,3\n", 2, "the target is missing", {}),
    ("1\t2\t3\n1\t2\t3\n1\t\t3\n", 3, "the target is missing", {"columns": (0, 1)}),
    ("1\t2\t3\n1\t2\t3\n\t2\t3\n", 3, "the source is missing", {"columns": (0, 1)}),
    ("src\tdst\tweight\ttime\n1\t2\t3\t4\n1\t2\t\t4\n", 3, "'' is not a number", {}),
    ("src dst weight time\n1 2 3 4\n1 2 3 4\n1 2  4\n", 4, "expected 4 fields", {}),
    ("id,u,v\n0,1,2\n", 1, "does not say which columns", {}),
    ("from,to\na,flat # 5\n", 2, "a comment or in the rest of a name", NAMES),
    ("from\tto\na\t50 % off\n", 2, "a comment or in the rest of a name", NAMES),
    ("from to 5\nof the 9\n", 1, "may be a header or an edge", NAMES),
    ("\ufefffrom,to\n1,2\n\ufefffrom,to\n3,4\n5,6\n", 3, "two files were joined", NAMES),
    ("1 2\n1.5 2\n", 2, "'1.5' is not an integer", {}),
    ("1;2\n1.000;2\n", 2, "'1.000' is ambiguous", {}),
    ("1 2\n0 1\n", 2, "id 0 is outside the range 1 to", {"first_id": 1}),
    ("1 2\n0 3\n", 2, "id 3 is outside the range 0 to 2", {"num_nodes": 3}),
    (f"1 {2**63 - 1}\n", 1, "is outside", {}),
    ("1 2 1,234\n", 1, "'1,234' is ambiguous", {}),
    ("1 2 1.5e-\n", 1, "is not a number", {}),
    ("1 2 0.5\n", 1, "does not fit int32", {"dtype": "int32"}),
    ("source,target,weight\n1,2,\n", 2, "expected 3 fields, but found 2", {}),
    ("1 2 3 4\n", 1, "there are 4 columns", {}),
    ("u,timestamp,v\n1,2,3\n", 1, "column 1 is called 'timestamp'", {}),
    ("1 2\n3 4\nTotal 2\n", 3, "put # before a last line", {}),
    ("% bip unweighted\n1 1\n1 4\n", 3, "id 4 is outside the range 1 to 3", {"num_nodes": 3}),
    ("1::2::5::880000000\n", 1, "pass bipartite=True", {}),
    ("1 2 1500000000\n", 1, "looks like timestamps", {}),
    ("a r b\nb r c\n", 1, "looks like a triple", NAMES),
    ("a|b\nc|d\n", 1, "found 1", {"num_nodes": 3}),
    ("weight,u,v\n1,2,3\n", 1, "column 0 is called 'weight'", {}),
    (",u,v\n0,1,2\n", 1, "may number the rows", {}),
    ('"u" "v"\n"1" 1 2\n', 1, "may number the rows", {}),
    ("1 2 3\n\n2 1 4\n", 3, "also listed the other way", {"undirected": True}),
    ("u,v\nann,bob\n", 1, "may be a header or an edge", NAMES),
    ("a b\nc d\n1 2\n3 4\n5 6\n", 2, "may be a header or an edge", NAMES),
    ("a,b,NA\nc,d,1\n", 1, "may be a header or an edge", NAMES),
    ('a,b,1\nc,d,1\n"e\nf",g,1\n', 3, "quote is not closed", NAMES),
    ("a,b,1\n#c,d,1\n", 2, "may be a comment or an edge", NAMES),
    ("a,b,1\nc\0,d,1\n", 2, "zero byte", NAMES),
    ("from,to\n1,2\n3,4\nfrom,to\n5,6\n", 4, "the header comes again", NAMES),
]


@pytest.mark.parametrize(("content", "line", "cause", "options"), WRONG)
def test_an_error_names_the_file_the_line_and_the_cause(read, content, line, cause, options):
    with pytest.raises(ValueError, match=rf"^read_edge_list: .*g\.txt', line {line}: .*{cause}"):
        read(content, **options)


@pytest.mark.parametrize(
    "options",
    [
        {"num_nodes": 0},
        {"num_nodes": -1},
        {"first_id": 1, "renumber": True},
        {"header": 0},
        {"bipartite": 1},
        {"bipartite": True, "undirected": True},
        {"num_nodes": (4, 5)},
        {"num_nodes": (4, 0), "bipartite": True},
        {"separator": ":"},
        {"separator": "|"},
        {"separator": ", "},
        {"columns": (0,)},
        {"columns": (0, 1, 0)},
        {"columns": (0, 64)},
    ],
)
def test_a_wrong_option_is_named(read, options):
    with pytest.raises((TypeError, ValueError), match=f"^read_edge_list: .*{next(iter(options))}"):
        read(CLEAN, **options)


def test_a_file_object_is_refused_by_the_arguments_name():
    with pytest.raises(TypeError, match=r"^read_edge_list: path must be a path, not <_io"):
        read_edge_list(io.StringIO(CLEAN))
