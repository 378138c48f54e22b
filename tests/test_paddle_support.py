"""The `OpTest` that Paddle's tests import passes a right operation, and fails a wrong one."""

import importlib
from pathlib import Path

import numpy as np
import pytest

import wherry


@pytest.fixture
def case(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parent / "paddle_support")
    made = importlib.import_module("op_test").OpTest()
    x, index = np.arange(6.0).reshape(2, 3), np.array([2, 0, 2])
    made.python_api = wherry.index_select
    made.inputs, made.attrs = {"X": x, "Index": index}, {"dim": 1}
    made.outputs = {"Out": x[:, index]}
    return made


def test_a_right_operation_passes(case):
    case.check_output(check_pir=True)
    case.check_grad(["X"], "Out", check_pir=True)
    case.check_grad(["X"], "Out", user_defined_grads=[np.array([[1, 0, 2]] * 2) / 6])


def test_a_wrong_result_fails(case):
    case.python_api = lambda x, index, axis: x
    with pytest.raises(AssertionError):
        case.check_output()


def test_a_wrong_gradient_fails(case):
    case.python_api = lambda x, index, axis: (2 * x - x.detach()).index_select(index, axis)
    case.check_output()
    with pytest.raises(AssertionError):
        case.check_grad(["X"], "Out")
