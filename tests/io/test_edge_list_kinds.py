"""Edge lists in the forms of the public collections, and the advice of the reader's errors."""

import ast
import re

import numpy as np
import pytest
import scipy.sparse as sp
from numpy.testing import assert_array_equal
from test_matrix_market import dense

from wherry.io import read_edge_list

NAMES = {"renumber": True}
PATH = [[0, 1, 0], [0, 0, 1], [0, 0, 0]]
BOTH_WAYS = [[0, 1, 0], [1, 0, 1], [0, 1, 0]]
WEIGHED = [[0, 5, 0], [0, 0, 3], [0, 0, 0]]


@pytest.fixture
def read(tmp_path):
    def read_lines(lines, **options):
        (tmp_path / "g").write_text(lines.replace(" / ", "\n") + "\n")
        return read_edge_list(tmp_path / "g", **options)

    return read_lines


def table(*columns, separator=" "):
    return "\n".join(separator.join(map(str, row)) for row in zip(*columns, strict=True))


def edges(result):
    x, ids = result if isinstance(result, tuple) else (result, range(max(result.shape)))
    rows, columns = ids if isinstance(ids, tuple) else (ids, ids)
    parts = zip(*x.indices().tolist(), x.values().tolist(), strict=True)
    return [(rows[i], columns[j], weight) for i, j, weight in parts]


@pytest.mark.parametrize(
    ("lines", "options", "expected"),
    [
        ("% sym unweighted / 1 2 / 2 3", {}, BOTH_WAYS),
        ("%sym unweighted / 1 2 / 2 1 / 2 3", {}, BOTH_WAYS),
        ('"% sym unweighted", / "% 1 2 2", / "1","2"', {}, [[0, 1], [1, 0]]),
        ("# Directed graph / # Undirected graphs are elsewhere / 0 1 / 1 2", {}, PATH),
        ("% undirected / 1,2 / 2,3", {}, BOTH_WAYS),
        ("% directed / 1 2 / 2 3", {}, PATH),
        ("% directed unweighted / 1,2,7 / 2,3,9", {}, PATH),
        ("% asym unweighted / 1 2 1 1500000000 / 2 3", {}, PATH),
        ("% asym unweighted / 0 1 / 1 2", {}, PATH),
        ("% asym unweighted / % 1 3 3 / 1 2", {}, [[0, 1, 0], [0, 0, 0], [0, 0, 0]]),
        ("% asym positive / 1\t2 5 1500000000 / 2\t3  3 1500000060", {}, WEIGHED),
        ("% asym signed / 1\t2\t5 1500000000 / 2\t3\t3 1500000060", {}, WEIGHED),
        ("% asym posweighted / 1 2 2000", {}, [[0, 2000], [0, 0]]),
        ("% sym positive / 1 2 1 10 / 2 1 1 20 / 1 2 1 30", {}, [[0, 3], [3, 0]]),
        ("% bip unweighted / % 3 2 3 / 1 1 / 1 3 / 2 2", {}, [[1, 0, 1], [0, 1, 0]]),
        ("% bip unweighted / % 1 1 3 / 1 2", {}, [[0, 1, 0]]),
        ("% directed by a friend / 1 2", {}, [[0, 0, 0], [0, 0, 1], [0, 0, 0]]),
        ("# Undirected graph: a.txt / # Nodes: 3 Edges: 2 / 0\t1 / 1\t2", {}, BOTH_WAYS),
        ("# Directed graph (each unordered pair is saved once) / 0\t1 / 1\t2", {}, PATH),
        ("# FromNodeId\tToNodeId\tSign / 0\t1\t5 / 1\t2\t3", {}, WEIGHED),
        ("# src dst time / 0 1 5 / 1 2 3", {}, PATH),
        ("# source, target, time /  / 0 1 5 / 1 2 3", {}, PATH),
        ("# src dst edge_id / 0\t1\t5 / 1\t2\t3", {}, PATH),
        ("# u v weight / 0 1 5 / 1 2 3", {}, WEIGHED),
        ("My friends /  / % sym unweighted / 1 2 / 2 3", {}, BOTH_WAYS),
        ("My friends / # Undirected graph / 0 1 / 1 2", {}, BOTH_WAYS),
        # An option wins.
        ("user,item,rating / 0,1,5 / 1,2,3", {"bipartite": False}, WEIGHED),
        ("# sorted by time / 0 1 5 / 1 2 3", {"columns": (0, 1, 2)}, WEIGHED),
        ("% sym unweighted / 1 2 / 2 3", {"undirected": False}, PATH),
        ("# Undirected graph / 0 1 / 1 2", {"undirected": False}, PATH),
        ("% asym unweighted / 1 2 / 2 3", {"undirected": True}, BOTH_WAYS),
        ("% asym unweighted / 1 1", {"first_id": 0}, [[0, 0], [0, 1]]),
        ("% asym unweighted / % 2 9 9 / 1 2 / 2 3", {"num_nodes": 3}, PATH),
        ("% asym unweighted / 1 2 5 / 2 3 3", {"columns": (0, 1, 2)}, WEIGHED),
        ("% bip unweighted / 1 2 / 2 3", {"bipartite": False}, PATH),
        ("% sym unweighted / 1 2", {"bipartite": True}, [[0, 1]]),
        ("0 1", {"bipartite": True, "num_nodes": (1, 3)}, [[0, 1, 0]]),
        # Columns go by their names.
        ("source,target,type / 0,1,0 / 1,2,3", {}, PATH),
        ("u,v,timestamp / 0,1,5 / 1,2,3", {}, PATH),
        ("source,target,time,rating / 0,1,7,5 / 1,2,8,3", {}, WEIGHED),
        ("source,target,Weight (kg) / 0,1,5 / 1,2,3", {}, WEIGHED),
        ("source,target,edge weight / 0,1,5 / 1,2,3", {}, WEIGHED),
        ("value,to,from / 5,1,0 / 3,2,1", {}, WEIGHED),
        ("a,b,year,Edge_Weight / 0,1,7,5 / 1,2,8,3", {}, WEIGHED),
        ("Source,Target,Type,Id,Label / 0,1,Directed,0, / 1,2,Directed,1,", {}, PATH),
        ("Source,Target,Id,Label,Weight / 0,1,0,,5.0 / 1,2,1,,3.0", {}, WEIGHED),
    ],
)
def test_what_a_file_or_an_option_says_is_honoured(read, lines, options, expected):
    assert dense(read(lines, **options)).tolist() == expected


def test_a_column_of_remarks_is_left_out(read):
    assert edges(read("source target remarks / ann bo new", **NAMES)) == [("ann", "bo", 1)]


@pytest.mark.parametrize(
    ("header", "separator"),
    [
        ("", "\t"),
        ("", "::"),
        ("userId,movieId,rating,timestamp\n", ","),
        ("user_id:token\titem_id:token\trating:float\ttimestamp:float\n", "\t"),
    ],
)
def test_ratings_agree_with_scipy(read, header, separator):
    rng = np.random.default_rng(0)
    users, items = rng.integers(1, 60, 9000), rng.integers(1, 300, 9000) * 3
    ratings, times = rng.integers(1, 11, 9000) / 2, rng.integers(8e8, 9e8, 9000)
    text = header + table(users, items, ratings, times, separator=separator)
    expected = sp.coo_array((ratings, (users, items))).toarray()

    x, (user_ids, item_ids) = read(text, bipartite=True, renumber=True)

    assert_array_equal(dense(read(text, bipartite=True)), expected)
    assert (user_ids, item_ids) == (sorted(set(users)), sorted(set(items)))
    assert_array_equal(dense(x), expected[np.ix_(user_ids, item_ids)])


def test_each_side_has_its_own_names(read):
    x, ids = read("item,user / b,a / a,a / c,b", bipartite=True, **NAMES)

    assert (ids, dense(x).tolist()) == ((["a", "b"], ["b", "a", "c"]), [[1, 1, 0], [0, 0, 1]])
    assert read("% bip unweighted / 7 7 / 7 9", **NAMES)[1] == ([7], [7, 9])


def test_double_colons_in_names_stay(read):
    assert read("Gene::1\tGene::2\t1 / Gene::2\tDrug::1\t1", **NAMES)[1][2] == "Drug::1"
    assert read("ann::bo::1", separator="::", **NAMES)[1] == ["ann", "bo"]


RNG = np.random.default_rng(1)
U, V = RNG.integers(0, 500, (2, 2000)).tolist()
SMALL = RNG.integers(0, 9, 2000).tolist()
RISING = np.cumsum(RNG.integers(0, 40, 2000)).tolist()
PAIRS = [(u, v, 1) for u, v in zip(U, V, strict=True)]
HEADS, TAILS = ([f"/m/{node}" for node in nodes] for nodes in (U, V))
NAMED_PAIRS = [(u, v, 1) for u, v in zip(HEADS, TAILS, strict=True)]
RELATIONS = [f"/r/{relation}" for relation in SMALL]
TWO = [(1, 2, 1), (2, 3, 1)]
DOUBTFUL = {
    "seconds": ("1 2 1500000000 / 2 3 1500000060", {}, TWO),
    "milliseconds": ("1,2,1500000000000 / 2,3,1400000000000", {"dtype": "int8"}, TWO),
    "years": ("1 2 1999 / 2 3 1987", {}, TWO),
    "dates": ("1 2 20240131 / 2 3 19991231", {}, TWO),
    "ISO dates": ("1,2,2024-01-31 / 2,3,1999-12-31", {}, TWO),
    "times under a declaration": ("% directed / 2 3 1500000000 / 3 4 1500000060", {}, TWO),
    "times from zero": (table(U, V, RISING), {}, PAIRS),
    "times first": (table(RISING, U, V), {}, PAIRS),
    "times first, among few nodes": (
        table([1500000000 + time for time in RISING], SMALL, SMALL[::-1]),
        {},
        [(u, v, 1) for u, v in zip(SMALL, SMALL[::-1], strict=True)],
    ),
    "times, some unknown": (table(U, V, [1500000000 + u if u % 50 else -1 for u in U]), {}, PAIRS),
    "times under a comment": ("# u v timestamp / 1 2 5 / 2 3 3", {}, TWO),
    "edges' ids": (table(U, V, range(2000)), {}, PAIRS),
    "rows' numbers": (table(range(2000), U, V), {}, PAIRS),
    "labels": ("1 2 friend / 2 3 foe", {}, TWO),
    "WordNet": (
        "0101 _part_of 0202 / 0202 _see 0303",
        NAMES,
        [("0101", "0202", 1), ("0202", "0303", 1)],
    ),
    "triples of names": (table(HEADS, RELATIONS, TAILS, separator="\t"), {}, NAMED_PAIRS),
    "the relation last": (table(HEADS, TAILS, RELATIONS, separator="\t"), {}, NAMED_PAIRS),
    "triples of integers": (table(U, SMALL, V), {}, PAIRS),
    "triples with a header": ("head,relation,tail / 1,0,2 / 2,1,3", {}, TWO),
    "a count of triples": ("2 / 5 7 0 / 6 8 1", {}, [(5, 7, 1), (6, 8, 1)]),
    "the count as a header": ("2 / 1 2 0 / 2 3 1", {"header": True}, TWO),
    "a count of edges": ("2 / 1 2 0.5 / 2 3 1", {}, [(1, 2, 0.5), (2, 3, 1)]),
    "sizes": ("500 2000\n" + table(U, V), {}, PAIRS),
    "sizes above weights": ("3 2 / 1 2 5 / 2 3 3", {}, [(1, 2, 5), (2, 3, 3)]),
    "three sizes": ("3 3 2 / 1 2 / 2 3", {}, TWO),
    "a title": ("Friends 2024 / 1 2 / 2 3", {}, TWO),
    "a title, renumbered": ("Friends 2024 / 1 2 / 2 3", NAMES, TWO),
    "a title that starts with a year": ("2024 friends / 1 2 / 2 3", NAMES, TWO),
    "a title above names": ("Friends 2024 / a b / b c", {}, [("a", "b", 1), ("b", "c", 1)]),
    "ratings": ("1::2::5::880000000", {}, [(1, 2, 5)]),
    "ratings with a header": ("movieId,userId,rating / 1,2,5", NAMES, [(2, 1, 5)]),
    "two ways": ("% sym weighted / 1 2 3 / 2 1 4", {}, [(0, 1, 3), (1, 0, 4)]),
}


@pytest.mark.parametrize("kind", DOUBTFUL)
def test_following_the_advice_gives_the_right_edges(read, kind):
    lines, options, expected = DOUBTFUL[kind]
    with pytest.raises(ValueError, match=r"pass \w+="):
        read(lines, **options)
    for _ in range(3):
        try:
            result = read(lines, **options)
            break
        except ValueError as error:
            name, value = re.search(r"pass (\w+)=(True|False|\(.*?\))", str(error)).groups()
            options = {**options, name: ast.literal_eval(value)}

    assert edges(result) == expected


@pytest.mark.parametrize("highest", [2, 6, 100, 500, 3000, 10**6, 10**10])
def test_ordinary_integer_weights_raise_no_doubt(read, highest):
    weights = np.random.default_rng(highest).integers(0, highest, 2000).tolist()

    assert read(table(sorted(U), V, weights)).values().tolist() == weights
