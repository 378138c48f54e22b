"""The `OpTest` that Paddle's tests import passes a right operation, and fails a wrong one."""

import importlib

import numpy as np
import pytest
from paths import TESTS

import wherry


@pytest.fixture
def case(monkeypatch):
    monkeypatch.syspath_prepend(TESTS / "paddle_support")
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


@pytest.fixture(params=["float32", "int32", "bfloat16"])
def xpu_case(request, monkeypatch, device):
    """As Paddle's file makes it: an integer input is all zeros."""
    monkeypatch.syspath_prepend(TESTS / "paddle_support")
    monkeypatch.delenv("WHERRY_TEST_DEVICE", raising=False)
    made = importlib.import_module("op_test_xpu").XPUOpTest()
    made.setUpClass()
    x = np.random.random((4, 5)).astype(request.param.replace("bfloat16", "uint16"))
    index = np.random.randint(0, 5, (4, 3))
    made.op_type, made.inputs = "index_sample", {"X": x, "Index": index}
    made.outputs = {"Out": np.take_along_axis(x, index, 1)}
    return made


def replace_kernel(monkeypatch, wrong, everywhere=False):
    right = wherry.index_sample

    def index_sample(x, index):
        faulty = everywhere or not x.place.is_cpu_place()
        return wrong(right, x, index) if faulty else right(x, index)

    monkeypatch.setattr(wherry, "index_sample", index_sample)


def test_a_right_kernel_passes(xpu_case, device):
    xpu_case.check_output_with_place(device)
    xpu_case.check_grad_with_place(device, ["X"], "Out")


def test_a_kernel_that_reads_the_next_column_fails(xpu_case, device, monkeypatch):
    replace_kernel(monkeypatch, lambda right, x, index: right(x, (index + 1) % 5))
    with pytest.raises(AssertionError, match="Not equal"):
        xpu_case.check_output_with_place(device)
    with pytest.raises(AssertionError, match="Not equal"):
        xpu_case.check_grad_with_place(device, ["X"], "Out")


def test_a_kernel_that_runs_on_the_cpu_fails(xpu_case, device, monkeypatch):
    replace_kernel(monkeypatch, lambda right, x, index: right(x.cpu(), index.cpu()))
    with pytest.raises(AssertionError, match=r"Place\(cpu\)"):
        xpu_case.check_output_with_place(device)


@pytest.mark.parametrize("everywhere", [False, True])
def test_a_wrong_gradient_kernel_fails(xpu_case, device, monkeypatch, everywhere):
    """Where the CPU has the same fault, only the differences can tell."""
    replace_kernel(monkeypatch, lambda right, x, i: right(2 * x - x.detach(), i), everywhere)
    xpu_case.check_output_with_place(device)
    with pytest.raises(AssertionError, match="Not equal"):
        xpu_case.check_grad_with_place(device, ["X"], "Out")
