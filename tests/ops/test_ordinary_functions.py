"""Shapes, contractions, searches, random choices and the forms in place, against NumPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from programs import building

import wherry
from wherry import static

RNG = np.random.default_rng(0)

# Each takes [rows, 4], where a program does not know the rows.
CASES = {
    "tile": (lambda x: x.tile([2, 2, 3]), lambda x: np.tile(x, [2, 2, 3])),
    "tile by a size": (lambda x: x[0].tile([x.shape[0], 1]), lambda x: np.tile(x[0], [len(x), 1])),
    "flip": (lambda x: x.flip([0, 1]), np.flip),
    "roll": (lambda x: x.roll([7, -1], [0, 1]), lambda x: np.roll(x, [7, -1], [0, 1])),
    "flat roll": (lambda x: x.roll(3), lambda x: np.roll(x, 3)),
    "rot90": (lambda x: x.rot90(3), lambda x: np.rot90(x, 3)),
    "unflatten": (lambda x: x.unflatten(1, [-1, 2]), lambda x: x.reshape(-1, 2, 2)),
    "view": (lambda x: x.view(-1, 2), lambda x: x.reshape(-1, 2)),
    "narrow": (lambda x: x.narrow(0, -2, 2), lambda x: x[-2:]),
    "crop": (lambda x: wherry.crop(x, [-1, 2], [1, 1]), lambda x: x[1:, 1:3]),
    "unfold": (lambda x: x.unfold(0, 2, 1), lambda x: np.stack([x[:-1], x[1:]], -1)),
    "expand_as": (lambda x: x[0].expand_as(x), lambda x: np.broadcast_to(x[0], x.shape)),
    "meshgrid": (
        lambda x: wherry.stack(wherry.meshgrid(x[:, 0], x[0], indexing="xy")),
        lambda x: np.stack(np.meshgrid(x[:, 0], x[0])),
    ),
    "repeat_interleave": (lambda x: x.repeat_interleave(2, 0), lambda x: x.repeat(2, 0)),
    "chunk": (lambda x: x.chunk(np.array(2), 1)[1], lambda x: x[:, 2:]),
    "unbind": (lambda x: wherry.add_n(x.unbind(1)), lambda x: x.sum(1)),
    "tensor_split": (lambda x: x.tensor_split(3)[1], lambda x: np.array_split(x, 3)[1]),
    "column_stack": (lambda x: wherry.column_stack([x, x[:, 0]]), lambda x: np.c_[x, x[:, 0]]),
    "block_diag": (lambda x: wherry.block_diag([x, x]), lambda x: np.kron(np.eye(2), x)),
    "kron": (lambda x: x.kron(x[0]), lambda x: np.kron(x, x[0])),
    "einsum": (
        lambda x: wherry.einsum("bi,bj,cj->cib", x, x, x),
        lambda x: np.einsum("bi,bj,cj->cib", x, x, x),
    ),
    "einsum over the rows": (lambda x: wherry.einsum("...i,...j->ij", x, x), lambda x: x.T @ x),
    "tensordot": (lambda x: x.tensordot(x, [0]), lambda x: x.T @ x),
    "multi_dot": (lambda x: wherry.linalg.multi_dot([x, x.T, x]), lambda x: x @ x.T @ x),
    "take": (
        lambda x: x.take(wherry.to_tensor([-1, 50]), "wrap"),
        lambda x: x.take([-1, 50], mode="wrap"),
    ),
    "kthvalue": (lambda x: x.kthvalue(2, 0)[0], lambda x: np.sort(x, 0)[1]),
    "masked_scatter": (lambda x: x.masked_scatter(x > 0, x[x > 0] * 2), lambda x: x + x * (x > 0)),
    "pdist": (
        wherry.pdist,
        lambda x: np.linalg.norm(x[:, None] - x, axis=-1)[np.triu_indices(len(x), 1)],
    ),
    "cdist": (
        lambda x: wherry.cdist(x, x + 1, compute_mode="use_mm_for_euclid_dist"),
        lambda x: np.linalg.norm(x[:, None] - x - 1, axis=-1),
    ),
    "linspace": (lambda x: wherry.linspace(0, 1, x.shape[0]), lambda x: np.linspace(0, 1, len(x))),
    "equal_all": (
        lambda x: wherry.stack([x.equal_all(x), x.equal_all(x[1:])]),
        lambda x: [True, False],
    ),
    "new_ones": (lambda x: x.new_ones(x.shape[0], 2), lambda x: np.ones((len(x), 2))),
    "rand_like": (lambda x: wherry.rand_like(x).floor(), np.zeros_like),
    "in place": (lambda x: (x * 1).unsqueeze_(1).abs_(), lambda x: abs(x)[:, None]),
}


@pytest.mark.parametrize("name", CASES)
def test_eager_calls_and_programs_of_unknown_rows_agree_with_numpy(name):
    call, reference = CASES[name]
    with building() as program:
        result = call(static.data("x", [None, 4], "float64"))
    for rows in (2, 5):
        x = RNG.normal(size=(rows, 4))
        (found,) = static.Executor().run(program, {"x": x}, [result])
        assert_allclose(found, reference(x), 1e-6, 1e-12)
        assert_allclose(call(wherry.to_tensor(x)).numpy(), reference(x), 1e-6, 1e-12)


@pytest.mark.parametrize("seed", range(40))
def test_einsum_of_a_random_equation_agrees_with_numpy(seed):
    rng = np.random.default_rng(seed)
    sizes = dict(zip("abcD", rng.choice(4, 4, p=[0.05, 0.15, 0.4, 0.4]), strict=True))
    words = ["".join(rng.choice([*sizes], rng.integers(4))) for _ in range(rng.integers(1, 5))]
    arrays = [rng.integers(-3, 4, [sizes[c] for c in word]) for word in words]
    used = rng.permutation(sorted({*"".join(words)}))
    equation = ",".join(words) + ("->" + "".join(used[: rng.integers(4)])) * (seed % 4 > 0)
    found = wherry.einsum(equation, *map(wherry.to_tensor, arrays))
    assert_array_equal(found.numpy(), np.einsum(equation, *arrays), strict=True)


@pytest.mark.parametrize("right", [False, True])
def test_searchsorted_at_every_length_with_ties_and_infinities(right):
    values = np.array([-np.inf, *range(-1, 6), np.inf])
    for length in range(20):
        row = np.sort(RNG.choice([*values[::2], np.nan], length))
        found = wherry.searchsorted(wherry.to_tensor(row), wherry.to_tensor(values), right=right)
        assert_array_equal(found.numpy(), row.searchsorted(values, "right" if right else "left"))


def test_the_distance_of_a_row_to_itself_has_a_zero_gradient():
    for mode in ("use_mm_for_euclid_dist", "donot_use_mm_for_euclid_dist"):
        x = wherry.to_tensor([[0.0, 0.0], [3.0, 4.0]], stop_gradient=False)
        wherry.cdist(x, x, compute_mode=mode).sum().backward()
        assert_allclose(x.grad.numpy(), [[-1.2, -1.6], [1.2, 1.6]], 1e-6)


def test_random_choices_follow_their_probabilities():
    wherry.seed(0)
    weights, count = wherry.to_tensor([1.0, 0.0, 3.0, 4.0, 0.0]), 20000
    shares = weights.numpy() / 8
    rows = weights.tile([count, 1])
    pairs = rows.multinomial(2).numpy()
    for draws in (weights.multinomial(count, True).numpy(), pairs[:, 0]):
        assert_allclose(np.bincount(draws, minlength=5) / count, shares, atol=0.015)
    assert (pairs[:, 0] != pairs[:, 1]).all()
    assert shares[pairs].all()
    assert_allclose(np.mean(pairs[pairs[:, 0] == 3, 1] == 2), 0.75, atol=0.02)
    assert_allclose(wherry.bernoulli(rows / 8).mean(0).numpy(), shares, atol=0.015)
    normal = wherry.normal(rows, weights).numpy()
    assert_allclose([normal.mean(0), normal.std(0)], [weights.numpy()] * 2, atol=0.1)


def test_a_seed_for_one_call_leaves_the_random_sequence_alone():
    wherry.seed(1)
    expected = wherry.rand([3]).tolist()
    wherry.seed(1)
    assert wherry.uniform([3], seed=7).tolist() == wherry.empty([3]).uniform_(seed=7).tolist()
    assert wherry.rand([3]).tolist() == expected


def test_a_change_of_shape_in_place_keeps_the_memory_and_the_history():
    leaf = wherry.to_tensor([1.0, 2.0], stop_gradient=False)
    x = leaf * 3
    before, earlier = x.square(), x.detach()
    assert x.unsqueeze_(0) is x
    (before.sum() + x.sum()).backward()
    assert (x.shape, leaf.grad.tolist()) == ([1, 2], [21, 39])
    earlier.zero_()
    assert x.tolist() == [[0, 0]]


def test_a_parameter_changes_shape_only_under_no_grad():
    weight = wherry.nn.Parameter([1.0, 2.0])
    with pytest.raises(ValueError, match="unsqueeze_: x is a leaf"):
        weight.unsqueeze_(0)
    with wherry.no_grad():
        weight.unsqueeze_(0)
    weight.sum().backward()
    assert weight.grad.tolist() == [[1, 1]]


def test_a_saved_function_cannot_reshape_its_argument_in_place(tmp_path):
    spec = [static.InputSpec([None], "float32")]
    with pytest.raises(ValueError, match="changed in place"):
        wherry.jit.save(lambda x: x.unsqueeze_(1) * 2, str(tmp_path / "f"), spec)


def test_a_fed_variable_keeps_its_shape_after_a_reshape_in_place():
    with building() as program:
        x = static.data("x", [None], "float32").unsqueeze_(0)
    assert static.Executor().run(program, {"x": np.ones(2, "float32")}, [x])[0].shape == (1, 2)


def test_a_program_checks_its_data_when_it_runs():
    with building() as program:
        draws = wherry.bernoulli(static.data("p", [None], "float32"))
    with pytest.raises(IndexError):
        static.Executor().run(program, {"p": np.array([0.5, 1.5], "float32")}, [draws])


REFUSED = {
    "view: the strides": lambda x: x.T.view([6]),
    "view: the bits": lambda x: x.view("int32"),
    "narrow: start 2 and length 2": lambda x: x.narrow(1, 2, 2),
    "tile: repeat_times": lambda x: x.tile([-1, 1]),
    "flip: the axes": lambda x: x.flip([0, -2]),
    "add_n: inputs": lambda x: wherry.add_n([x, x[0]]),
    "einsum: the sizes 2 and 3": lambda x: wherry.einsum("ij,ij", x, x.T),
    "einsum: 'i' does not fit": lambda x: wherry.einsum("i", x),
    "einsum: the result's": lambda x: wherry.einsum("ij->k", x),
    "repeat_interleave: repeats must not": lambda x: x.repeat_interleave(wherry.arange(-1, 1), 0),
    "multinomial: each row": lambda x: x.multinomial(3),
    "multinomial: the weights": lambda x: (x - 1).multinomial(),
    "bernoulli: a probability": wherry.bernoulli,
    "shard_index: the elements": lambda x: x.long().shard_index(5, 2, 0),
    "histogram: the elements": lambda x: x.log().histogram(),
    "kthvalue: k": lambda x: x.kthvalue(4),
    "searchsorted: side": lambda x: wherry.searchsorted(x, x, right=True, side="left"),
    "masked_scatter: mask has 5": lambda x: x.masked_scatter(x > 0, x[0]),
    "linspace: num": lambda x: wherry.linspace(0, 1, -1),
    "divide: rounding_mode": lambda x: x.divide(x, rounding_mode="up"),
    "finfo: dtype": lambda x: wherry.finfo("int8"),
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_bad_argument_is_refused_by_name(message):
    with pytest.raises((ValueError, TypeError), match=message):
        REFUSED[message](wherry.arange(6.0).reshape([2, 3]))
