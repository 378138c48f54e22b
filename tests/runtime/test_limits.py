"""Each limit in docs/limits.md can be reached, and what lies beyond it is refused."""

import functools

import pytest
from switches import threads

import wherry
from wherry import jit, sparse
from wherry.sparse import sparse_coo_tensor as coo


def nested(depth, leaf):
    return functools.reduce(lambda inner, _: [inner], range(depth), leaf)


def hybrid(rank):
    return coo([[0]] * 6, wherry.ones([1] * (rank - 5)), [1] * rank)


@pytest.mark.parametrize(
    "make",
    [
        lambda rank: wherry.zeros([1] * rank),
        lambda rank: wherry.to_tensor(nested(rank, 1.0)),
        lambda rank: wherry.ones([1]).reshape([1] * rank),
        lambda rank: wherry.ones([1]).expand([1] * rank),
        lambda rank: wherry.ones([1] * (rank - 1)).unsqueeze(0),
        lambda rank: wherry.ones([])[(None,) * rank],
        lambda rank: wherry.stack([wherry.ones([1] * (rank - 1))]),
        lambda rank: wherry.ones([1] * 7)[wherry.zeros([1] * (rank - 6), "int64")],
        lambda rank: coo([[0]] * rank, [1.0]),
        lambda rank: sparse.reshape(coo([[0]], [1.0]), [1] * rank),
        hybrid,
    ],
)
def test_twelve_axes(make):
    assert (make(12) * 2).shape == [1] * 12
    with pytest.raises(ValueError, match="12"):
        make(13)


def test_the_size_of_an_axis():
    x = coo([[2**63 - 2, 0, 2**63 - 2]], [1.0, 2.0, 4.0], [2**63 - 1]).coalesce()
    assert (x.indices().tolist(), x.values().tolist()) == ([[0, 2**63 - 2]], [2, 5])
    with pytest.raises(ValueError, match="shape must fit 64 bits"):
        coo([[0]], [1.0], [2**63])


def test_the_elements_of_a_dense_tensor():
    with pytest.raises(MemoryError):
        wherry.zeros([2**59 - 1])
    with pytest.raises(ValueError, match=r"too large.*2\^59"):
        wherry.zeros([2**59])


def test_nested_arguments_and_results(tmp_path):
    x = wherry.ones([1])
    same = jit.to_static(lambda tree: tree)
    result = same(nested(100, x))
    assert functools.reduce(lambda tree, _: tree[0], range(100), result).tolist() == [1]

    cycle = []
    cycle.append(cycle)
    deeper = functools.partial(jit.save, lambda x: nested(101, x), tmp_path / "deep", [x])
    for call in (lambda: same(nested(101, x)), lambda: same(cycle), deeper):
        with pytest.raises(ValueError, match="to_static: .* 100 deep"):
            call()


def test_data_that_holds_itself_or_is_very_deep():
    cycle = []
    cycle.append(cycle)
    for data in (cycle, nested(5000, 1.0)):
        with pytest.raises(ValueError, match="to_tensor"):
            wherry.to_tensor(data)


def test_threads():
    with threads(256):
        assert wherry.get_num_threads() == 256
        with pytest.raises(ValueError, match="256, not 257"):
            wherry.set_num_threads(257)
