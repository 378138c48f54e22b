"""Files that cross between Wherry and a real Paddle. One script runs under each."""

import subprocess
import sys

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import wherry

RULES = ["Adam", "SGD", "AdamW", "Adam_amsgrad", "SGD_scheduled", "Momentum_scheduled", "Adagrad"]
RULES += ["RMSProp", "RMSProp_centered", "Adadelta", "Adamax", "Lamb"]
SCRIPT = """
import sys
from pathlib import Path

import numpy as np
import paddle
from paddle import nn


class MyGCN2Net(nn.Layer):
    def __init__(self, name):
        super().__init__()
        self.table = nn.Embedding(6, 3)
        self.gain = self.create_parameter([3])
        self.frozen = nn.Linear(3, 3, paddle.ParamAttr(trainable=False), False)
        self.unused = nn.Linear(3, 3)
        self.norm = nn.BatchNorm1D(3)
        self.free = paddle.create_parameter([3], "float32", is_bias=True)
        self.rest = nn.Sequential(nn.Linear(3, 3, f"for_{name}"), nn.ReLU(), nn.Linear(3, 3))

    def forward(self, ids):
        return self.rest(self.norm(self.frozen(self.table(ids))) * self.gain) + self.free


def train(model, rule):
    for _ in range(3):
        (model(paddle.to_tensor([0, 1, 2, 4])) - 1).square().sum().backward()
        rule.step()
        rule.clear_grad()
        if not isinstance(rule._learning_rate, float):
            rule._learning_rate.step()


def pair(name):
    model = MyGCN2Net(name)
    kind, _, variant = name.partition("_")
    options = {
        "amsgrad": {"amsgrad": True, "beta2": 0.5, "epsilon": 1e-3},
        "centered": {"centered": True, "momentum": 0.5, "epsilon": 1e-3},
    }.get(variant, {})
    rate, lr = {"Adadelta": 1.0, "Lamb": 0.1}.get(kind, 0.01), paddle.optimizer.lr
    if variant == "scheduled":
        rate = lr.LinearWarmup(lr.ExponentialDecay(0.01, 0.7), 2, 0.001, 0.01)
    return model, getattr(paddle.optimizer, kind)(rate, parameters=model.parameters(), **options)


def start(folder):
    for name, (model, rule) in made.items():
        train(model, rule)
        paddle.save(model.state_dict(), f"{folder}/{name}.pdparams")
        paddle.save(rule.state_dict(), f"{folder}/{name}.pdopt")
        whole = {"model": model.state_dict(), "rule": rule.state_dict(), "epoch": 3}
        paddle.save(whole, f"{folder}/{name}-whole.pdparams")
        train(model, rule)
        paddle.save(model.state_dict(), f"{folder}/{name}-unbroken.pdparams")


def resume(folder):
    for name, (model, rule) in made.items():
        whole = paddle.load(f"{folder}/{name}-whole.pdparams")
        apart = [paddle.load(f"{folder}/{name}.{suffix}") for suffix in ("pdparams", "pdopt")]
        for form, states in (("whole", (whole["model"], whole["rule"])), ("apart", apart)):
            assert model.set_state_dict(states[0]) == ([], [])
            rule.set_state_dict(states[1])
            train(model, rule)
            paddle.save(model.state_dict(), f"{folder}/{name}-{form}-resumed.pdparams")


def copy(folder):
    for path in list(Path(folder).glob("*.pdparams")):
        paddle.save(paddle.load(str(path)), f"{path}.copy", protocol=int(path.stem[-1]) % 3 + 2)


def slices(folder):
    # Arrays of a GiB are cut up. Paddle learns their size from np.prod, which here overstates it.
    state = {"w": paddle.ones([2, 3])}
    prod, np.prod = np.prod, lambda shape: 2**29
    paddle.save(state, f"{folder}/sliced.pdparams", protocol=2)
    np.prod = prod


paddle.seed(1)
made = {name: pair(name) for name in RULES}
for job in sys.argv[1:]:
    name, folder = job.split("=")
    globals()[name](folder)
"""
DTYPES = ["bool", "uint8", "int8", "int16", "int32", "int64", "float16", "bfloat16", "float32"]
DTYPES += ["float64", "complex64", "complex128"]
PROTOCOLS = [2, 3, 4, 5]


def objects():
    x = wherry.to_tensor([[0.0, 1.0, 200.0], [3.5, 4.0, 5.0]])
    return {
        "single": x,
        "flat": {dtype: x.astype(dtype) for dtype in DTYPES},
        "nested": {"a": [x.astype("bfloat16"), ("text", x.T)], 1: {"b": x.sum()}, "c": None},
    }


@pytest.fixture(scope="module")
def folder(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    (folder / "script.py").write_text(f"RULES = {RULES}{SCRIPT}")
    for name, obj in objects().items():
        for protocol in PROTOCOLS:
            wherry.save(obj, folder / f"objects/{name}-{protocol}.pdparams", protocol)
    in_wherry = [sys.executable, "-m", "wherry", "run", "script.py"]
    jobs = ["resume=wherry", "start=paddle", "copy=objects", "slices=paddle"]
    for command in (
        [*in_wherry, "start=wherry"],
        [paddle_python, "script.py", *jobs],
        [*in_wherry, "resume=paddle"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
    return folder


@pytest.mark.parametrize("origin", ["wherry", "paddle"])
@pytest.mark.parametrize("rule", RULES)
@pytest.mark.parametrize("form", ["whole", "apart"])
def test_a_run_goes_on_in_the_other_library(origin, rule, form, folder):
    unbroken, resumed, first = (
        wherry.load(folder / origin / f"{rule}{stage}.pdparams", return_numpy=True)
        for stage in ("-unbroken", f"-{form}-resumed", "")
    )
    assert resumed.keys() == unbroken.keys()
    for name in resumed:
        assert_allclose(resumed[name], unbroken[name], atol=1e-5, err_msg=name)
    assert np.abs(resumed["free"] - first["free"]).max() > 1e-3


def check_same(found, expected):
    assert type(found) is type(expected)
    if isinstance(expected, wherry.Tensor):
        assert_array_equal(found.numpy(), expected.numpy(), strict=True)
    elif isinstance(expected, dict | list | tuple):
        assert len(found) == len(expected)
        for key in expected if isinstance(expected, dict) else range(len(expected)):
            check_same(found[key], expected[key])
    else:
        assert found == expected


@pytest.mark.parametrize("protocol", PROTOCOLS)
def test_objects_come_back_through_paddle(protocol, folder):
    for name, obj in objects().items():
        path = folder / f"objects/{name}-{protocol}.pdparams.copy"
        assert b"wherry" not in path.read_bytes()
        check_same(wherry.load(path), obj)


def test_paddles_slices_are_joined(folder):
    assert b"w@@.1" in (folder / "paddle/sliced.pdparams").read_bytes()
    check_same(wherry.load(folder / "paddle/sliced.pdparams"), {"w": wherry.ones([2, 3])})
