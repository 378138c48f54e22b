"""Names, assignments and master weights beside a real Paddle. One script runs under each."""

import json
import subprocess
import sys

import pytest
from numpy.testing import assert_allclose

SCRIPT = """
import copy
import json
import sys

import numpy as np
import paddle
from paddle import ParamAttr, nn, optimizer, sparse, static
from paddle.regularizer import L2Decay

own, other = sys.argv[1:]
found = {}

# First, while the counts in the names are still those of the other library's file.
half = nn.Linear(2, 2)
half.to(dtype="float16")
for p in half.parameters():
    p.set_value(np.full(p.shape, 0.5, "float16"))
rule = optimizer.Adam(0.1, parameters=half.parameters(), multi_precision=True)
if own == "paddle":  # whose CPU has no 16-bit step, so this only makes the state, or takes it up
    rule.set_state_dict(paddle.load("wherry.pdopt"))
    rule.helper = paddle.base.layer_helper.LayerHelper("adam")
    rule._create_accumulators(static.default_main_program().global_block(), half.parameters())
elif other == "paddle":
    rule.set_state_dict(paddle.load("paddle.pdopt"))
else:
    for p in half.parameters():
        p.grad = paddle.ones(p.shape, "float16")
    rule.step()
paddle.save(rule.state_dict(), f"{own}.pdopt")
state = rule.state_dict()
moment = next(x for key, x in state.items() if "moment1" in key)
found["masters"] = [rule._master_weights[half.weight.name].tolist(), moment.tolist()]

layers = [
    nn.Linear(1, 1, name="unused"), nn.Linear(1, 1, "w"), nn.Embedding(1, 1), nn.BatchNorm1D(1),
    nn.BatchNorm1D(1, weight_attr=False, name="bn"), nn.BatchNorm2D(1), nn.BatchNorm3D(1),
    sparse.nn.Conv2D(1, 1, 1), sparse.nn.Conv3D(1, 1, 1), sparse.nn.SubmConv2D(1, 1, 1),
    sparse.nn.SubmConv3D(1, 1, 1), sparse.nn.BatchNorm(1), sparse.nn.SyncBatchNorm(1),
    copy.deepcopy(nn.Linear(1, 1)),
]
names = [x.name for layer in layers for x in layer.state_dict().values()]
for options in ({}, {"is_bias": True}, {"name": "q"}, {"name": "r", "attr": ParamAttr()}):
    names.append(paddle.create_parameter([1], "float32", **options).name)

CHANGES = [
    "w.requires_grad = False",
    "w.trainable = False",
    "w.data = paddle.ones([2, 2])",
    "w.regularizer = L2Decay(0.5)",
    "w.need_clip = False",
    "w.optimize_attr['learning_rate'] = 0.25",
    "rule.regularization = L2Decay(0.5)",
    "rule._grad_clip = None",
    "rule._grad_clip.clip_norm = 0.1",
    "rule._param_groups.pop()",
    "rule._epsilon = 0.5",
    "loss.reduction = 'sum'",
]
found["steps"] = {}
for kind in ("SGD", "Adam", "AdamW"):
    for change in CHANGES:
        layer = nn.Linear(2, 2, nn.initializer.Assign([[0.5, -0.25], [1.0, 0.125]]))
        loss = nn.CrossEntropyLoss()
        w, clip = layer.weight, nn.ClipGradByGlobalNorm(0.5)
        rule = getattr(optimizer, kind)(
            0.1, parameters=layer.parameters(), weight_decay=0.2, grad_clip=clip
        )
        for step in range(3):
            exec(change if step == 1 else "")
            x = paddle.to_tensor([[1.0, -2.0], [0.5, 3.0 - step]])
            loss(layer(x), paddle.to_tensor([0, 1])).backward()
            rule.step()
            layer.clear_gradients()
        found["steps"][f"{kind}: {change}"] = np.append(w.numpy(), layer.bias.numpy()).tolist()
found["names"] = names
print(json.dumps(found))
"""


@pytest.fixture(scope="module")
def results(paddle_python, tmp_path_factory):
    folder = tmp_path_factory.mktemp("settings")
    (folder / "script.py").write_text(SCRIPT)
    in_wherry = [sys.executable, "-m", "wherry", "run", "script.py", "wherry"]
    outputs = []
    for command in (
        [*in_wherry, "none"],
        [paddle_python, "script.py", "paddle", "wherry"],
        [*in_wherry, "paddle"],
    ):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        outputs.append(json.loads(done.stdout.splitlines()[-1]))
    return outputs


def test_parameters_have_paddles_names(results):
    assert results[0]["names"] == results[1]["names"]


def test_an_assignment_between_steps_has_paddles_effect(results):
    for change, expected in results[1]["steps"].items():
        assert_allclose(results[0]["steps"][change], expected, atol=1e-5, err_msg=change)


def test_master_weights_go_to_paddle_and_back(results):
    first, in_paddle, back = (result["masters"] for result in results)
    assert first == in_paddle == back
    assert_allclose(first, [[[0.4] * 2] * 2, [[0.1] * 2] * 2], atol=1e-6)
