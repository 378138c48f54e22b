"""Runs the same code in Wherry and in Paddle, and compares the results and the gradients.

A case is Python source whose last line is an expression. It sees `paddle`, `nn`, `F`, `np` and the
functions of `Inputs`. Its value is a tensor, a number, a text, or a container of such. The
gradients compared are those of a seeded weighting of that value, in each `x()` and each parameter
of a `seeded()` layer.

    test_shapes = same_as_paddle("paddle.tile(x(2, 3), [2, 1])", "seeded(nn.Linear(2, 3))(x(4, 2))")
"""

import ast
import importlib
import pickle
import subprocess
import sys
import textwrap
import traceback

import numpy as np


class Inputs:
    def __init__(self, paddle):
        self.paddle, self.random, self.leaves = paddle, np.random.default_rng(0), []

    def data(self, *shape, low=-2.0, high=2.0, dtype="float32"):
        """Uniform numbers that take no gradient."""
        return self.paddle.to_tensor(np.asarray(self.random.uniform(low, high, shape), dtype))

    def x(self, *shape, **options):
        """The same, with a gradient."""
        return self.leaf(self.data(*shape, **options))

    def leaf(self, values):
        """Given numbers, with a gradient."""
        made = self.paddle.to_tensor(values)
        made.stop_gradient = False
        self.leaves.append(made)
        return made

    def ints(self, end, *shape, dtype="int64"):
        return self.paddle.to_tensor(np.asarray(self.random.integers(0, end, shape), dtype))

    def seeded(self, layer):
        """The layer, with the same trainable parameters in both libraries."""
        for _, parameter in sorted(layer.named_parameters(), key=lambda pair: pair[0]):
            if not parameter.stop_gradient:
                values = self.random.uniform(-0.5, 0.5, list(parameter.shape))
                parameter.set_value(np.asarray(values, parameter.numpy().dtype))
                self.leaves.append(parameter)
        return layer


def flattened(value):
    if isinstance(value, dict):
        value = sorted(value.items())
    if isinstance(value, list | tuple):
        return [f"{len(value)} items", *(leaf for item in value for leaf in flattened(item))]
    return [value]


def as_array(tensor):
    return (tensor.to_dense() if tensor.is_sparse() else tensor).numpy()


def evaluate(library, source):
    """Return the flattened value, then the gradients, with arrays for tensors."""
    paddle = importlib.import_module(library)
    inputs = Inputs(paddle)
    names = {name: getattr(inputs, name) for name in vars(Inputs) if name[0] != "_"}
    names |= {"paddle": paddle, "nn": paddle.nn, "F": paddle.nn.functional, "np": np}
    tree = ast.parse(textwrap.dedent(source))
    last = ast.Expression(tree.body.pop().value)
    exec(compile(tree, "case", "exec"), names)
    items = flattened(eval(compile(last, "case", "eval"), names))
    results = [as_array(item) if isinstance(item, paddle.Tensor) else item for item in items]
    terms = [
        (item * inputs.data(*item.shape, dtype=result.dtype)).sum().astype("float64")
        for item, result in zip(items, results, strict=True)
        if isinstance(item, paddle.Tensor)
        and result.dtype.kind == "f"
        and not (item.stop_gradient or item.is_sparse())
    ]
    if terms:
        sum(terms).backward()
    for leaf in inputs.leaves:
        results.append(np.zeros_like(leaf.numpy()) if leaf.grad is None else as_array(leaf.grad))
    return results


def assert_agree(found, expected, tolerance):
    assert len(found) == len(expected), (found, expected)
    for number, (mine, theirs) in enumerate(zip(found, expected, strict=True)):
        if isinstance(theirs, np.ndarray):
            assert (mine.dtype, mine.shape) == (theirs.dtype, theirs.shape), f"item {number}"
        if isinstance(theirs, np.ndarray | np.floating | float):
            np.testing.assert_allclose(mine, theirs, tolerance, tolerance, err_msg=f"item {number}")
        else:
            assert mine == theirs, f"item {number}"


def same_as_paddle(*cases, tolerance=2e-5):
    """Return a test of the cases. One process of Paddle answers them all."""
    import pytest

    answers = {}

    @pytest.mark.parametrize("source", cases, ids=lambda source: " ".join(source.split())[:90])
    def test(source, paddle_python, tmp_path, request):
        if not answers:
            chosen = [item for item in request.session.items if item.function is test]
            sources = [item.callspec.params["source"] for item in chosen]
            command = [paddle_python, __file__, tmp_path / "answers"]
            subprocess.run(command, input=pickle.dumps(sources), cwd=tmp_path, check=True)
            answers.update(pickle.loads((tmp_path / "answers").read_bytes()))
        assert isinstance(answers[source], list), f"Paddle fails: {answers[source]}"
        assert_agree(evaluate("wherry", source), answers[source], tolerance)

    return test


def answer(source):
    try:
        return evaluate("paddle", source)
    except Exception:
        return traceback.format_exc()


if __name__ == "__main__":
    with open(sys.argv[1], "wb") as file:
        pickle.dump({source: answer(source) for source in pickle.load(sys.stdin.buffer)}, file)
