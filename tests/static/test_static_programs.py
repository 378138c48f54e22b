"""Programs, modes, feeds and fetches, and what is refused."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import assert_equal, sample
from programs import building, run

import wherry
from wherry import base, static
from wherry.nn import functional

pytestmark = pytest.mark.numpy

X = sample((4, 3), "float32")


@pytest.fixture
def doubling():
    with building() as program:
        return program, static.data("x", [-1, 3]) * 2


def test_the_guards_restore_the_mode_and_the_programs():
    outer, inner = static.default_main_program(), base.Program()
    wherry.enable_static()
    with pytest.raises(KeyError), base.program_guard(inner):
        assert base.default_main_program() is inner
        with base.dygraph.guard():
            assert not base.framework.in_pir_mode()
            assert wherry.ones([2]).sum().item() == 2
        assert base.framework.in_pir_mode()
        raise KeyError
    assert static.default_main_program() is outer
    assert "sum" not in str(inner)


def test_another_thread_stays_eager():
    seen = []
    with building():
        thread = threading.Thread(target=lambda: seen.append(wherry.ones([3]).sum().item()))
        thread.start()
        thread.join()
    assert seen == [3]


def test_a_program_prints_its_operations(doubling):
    assert str(doubling[0]).splitlines() == [
        "program {",
        '  %0: float32[-1, 3] = input "x"',
        "  %2: float32[-1, 3] = multiply(%0, 2)",
        "}",
    ]


def test_an_empty_program_runs():
    assert static.Executor("cpu").run(static.Program()) == []


@pytest.mark.parametrize("rows", [0, 1, 4])
@pytest.mark.parametrize("form", [np.asarray, wherry.to_tensor, np.asfortranarray])
def test_an_unknown_size_follows_the_feed(doubling, rows, form):
    program, y = doubling
    (out,) = static.Executor().run(program, {"x": form(X[:rows])}, [y])
    assert out.dtype == np.float32
    assert_array_equal(out, X[:rows] * 2)


def test_a_list_takes_the_dtype_of_its_input(doubling):
    assert_equal(run(doubling[0], {"x": [[1, 2, 3]]}, doubling[1])[0], [[2, 4, 6]], "float32")


def test_variables_are_fetched_by_name(doubling):
    program, y = doubling
    assert_array_equal(static.Executor().run(program, {"x": X}, [y.name, "x"]), [X * 2, X])


def test_a_variable_is_fetched_by_a_name_that_it_was_given():
    programs = []
    for factor in (2, 3):
        with building() as program:
            y = static.data("x", [-1, 3]) * factor
            y.name = "scores"
            programs.append((program, factor, y))
    for program, factor, _ in programs:
        assert_equal(run(program, {"x": X}, ["scores"])[0], X * factor)


@pytest.mark.parametrize("optimize", [False, True])
def test_results_share_memory_with_nothing(optimize):
    held, fed = wherry.to_tensor(X), wherry.to_tensor(X)
    with building() as program:
        x = static.data("x", [4, 3])
        y = x + 0
        fetched = [x, x[:], held, y, y, x + 0, wherry.to_tensor(X), wherry.ones([4, 3])]
    for _ in range(2):
        results = run(program, {"x": fed}, fetched, optimize)
        for result, expected in zip(results, [X] * 7 + [np.ones((4, 3))], strict=True):
            assert_equal(result, expected)
            result[0] = 99


def test_a_tensor_from_outside_is_read_at_each_run():
    held = wherry.to_tensor([1.0, 2.0])
    with building() as program:
        y = held * 2 + 1
    assert_equal(run(program, {}, y)[0], [3, 5])
    held[0] = 10
    assert_equal(run(program, {}, y)[0], [21, 5])


def test_assignment_to_a_variable_leaves_the_feed_alone():
    fed = wherry.to_tensor([1.0, 2.0])
    with building() as program:
        x = static.data("x", [2])
        before = x * 1
        x[0] = 7
    assert_array_equal(static.Executor().run(program, {"x": fed}, [before, x]), [[1, 2], [7, 2]])
    assert_equal(fed, [1, 2])


def test_a_clone_and_its_original_grow_apart(doubling):
    program, y = doubling
    twin = program.clone()
    wherry.enable_static()
    with static.program_guard(twin):
        more = y + 1
    with static.program_guard(program):
        less = y - 1
    wherry.disable_static()
    assert_equal(run(twin, {"x": X}, more)[0], X * 2 + 1)
    assert_equal(run(program, {"x": X}, less)[0], X * 2 - 1)
    with pytest.raises(ValueError, match="another program"):
        run(program, {"x": X}, more)


def test_dropout_draws_anew_at_each_run_and_not_in_a_clone_for_test():
    feed = {"x": np.ones(200, np.float32)}
    with building() as program:
        y = functional.dropout(static.data("x", [-1]), 0.5)
    first, second = (run(program, feed, y)[0].numpy() for _ in range(2))
    assert set(first) == {0, 2}
    assert (first != second).any()
    assert_equal(run(program.clone(for_test=True), feed, y)[0], feed["x"])


def test_gradients_are_weighted_repeated_and_absent():
    with building() as program:
        x, unused = static.data("x", [-1, 3]), static.data("unused", [1])
        x.stop_gradient = unused.stop_gradient = False
        first, none = static.gradients(x**3, [x, unused], wherry.full_like(x, 2))
        (second,) = static.gradients(first, x)
    assert none is None
    found = static.Executor().run(program, {"x": X}, [first, second])
    assert_allclose(found, [6 * X**2, 12 * X], rtol=1e-5)


def test_threads_run_one_program_at_once(doubling):
    program, y = doubling
    with ThreadPoolExecutor(4) as pool:
        found = pool.map(
            lambda i: run(program, {"x": np.full((30000, 3), i, np.float32)}, y)[0], range(16)
        )
    assert [set(np.unique(x.numpy())) for x in found] == [{2 * i} for i in range(16)]


def test_the_helpers_of_paddles_static_programs():
    with building() as program, static.name_scope("block"):
        x = static.data("x", [-1, 3])
        y = x + 1
    assert isinstance(x, static.Variable)
    assert_array_equal(static.Executor(static.cpu_places()[0]).run(program, {"x": X}, y)[0], X + 1)


@pytest.mark.parametrize(
    ("feed", "error", "message"),
    [
        ({}, ValueError, r"'x' \(float32, shape \[-1, 3\]\) is needed"),
        ({"x": X.T}, ValueError, r"'x'.*\[-1, 3\].*\[3, 4\]"),
        ({"x": X[0]}, ValueError, r"'x'.*\[-1, 3\].*\[3\]"),
        ({"x": X.astype("float64")}, TypeError, r"'x'.*float32.*\[-1, 3\].*float64.*\[4, 3\]"),
        ({"x": wherry.to_tensor(X).to_sparse_csr()}, TypeError, r"'x' is dense.*CSR"),
        ({"x": [[1, 2, 3], [4]]}, ValueError, r"'x' of shape \[-1, 3\]"),
        ({"x": None}, (TypeError, ValueError), r"'x' of shape \[-1, 3\]"),
        ({"x": "text"}, (TypeError, ValueError), r"'x' of shape \[-1, 3\]"),
        ([X], TypeError, "feed a dict"),
    ],
)
def test_a_bad_feed_is_named(doubling, feed, error, message):
    program, y = doubling
    with pytest.raises(error, match=message):
        run(program, feed, y)
    assert_equal(run(program, {"x": X}, y)[0], X * 2)


def test_a_feed_for_no_input_is_a_warning(doubling):
    with pytest.warns(UserWarning, match="no input 'z'"):
        run(doubling[0], {"x": X, "z": X}, doubling[1])


@pytest.mark.parametrize(("fetch", "error"), [("nothing", ValueError), (None, TypeError)])
def test_a_bad_fetch_is_named(doubling, fetch, error):
    with pytest.raises(error, match=f"{fetch!r}, which is not a variable"):
        run(doubling[0], {"x": X}, [fetch])


def test_a_variable_is_refused_outside_its_program(doubling):
    program, y = doubling
    with building(), pytest.raises(ValueError, match="another program"):
        static.data("x", [-1, 3]) + y
    with pytest.raises(RuntimeError, match="no program is being built"):
        y + 1
    with pytest.raises((RuntimeError, TypeError), match="variable"):
        run(program, {"x": y}, y)
    with pytest.raises((RuntimeError, TypeError), match="variable"):
        y.numpy()


def test_shapes_and_dtypes_are_checked_when_the_program_is_built():
    with building() as program:
        x = static.data("x", [-1, 3])
        with pytest.raises(ValueError, match=r"\[-1, 3\]"):
            x @ wherry.ones([2, 5])
        with pytest.raises((TypeError, ValueError), match="float32"):
            x.index_select(x[0])
        with pytest.raises(ValueError, match="below -1"):
            static.data("y", [-2])
    assert 'input "y"' not in str(program)


def test_unknown_sizes_are_checked_when_the_program_runs():
    with building() as program:
        y = wherry.sin(static.data("a", [-1]) + static.data("b", [-1]))
    with pytest.raises(ValueError, match=r"\[3\].*\[4\]"):
        run(program, {"a": X[0], "b": X[:, 0]}, y)


def test_data_needs_static_mode():
    with pytest.raises(AssertionError, match="enable_static"):
        static.data("x", [1])
