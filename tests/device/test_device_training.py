"""Training on a device: the accuracy of the CPU, and no step that falls back to it."""

import re
import runpy

import pytest
from command_line import command
from numpy.testing import assert_allclose
from paths import ROOT
from programs import building

import wherry
from wherry import static
from wherry._cli.demo import gcn, graphs
from wherry.nn import functional

GAT = runpy.run_path(str(ROOT / "examples/gat.py"))["GAT"]


def test_the_demo_learns_cora_as_the_cpu_does(shared, device):
    outputs = [
        command("demo", shared / "data/graphs/cora", "--device", name).stdout
        for name in (device.name, "cpu")
    ]
    found, expected = (float(re.search(r"test accuracy: (.*)%", text)[1]) for text in outputs)
    assert f"device: {device.name} (" in outputs[0]
    assert found >= 80 and abs(found - expected) <= 0.5


def trainer(model_class, mode, place):
    """Return a function that takes a step and returns its loss."""
    wherry.set_device(place)
    graph = graphs.generate(0, nodes=280, words=70)
    train = graph.train_mask.nonzero().flatten()
    labels = graph.y[train]
    model = model_class(70, 7)
    clip = wherry.nn.ClipGradByGlobalNorm(0.1)
    optimizer = wherry.optimizer.Adam(0.01, parameters=model.parameters(), grad_clip=clip)
    forward = wherry.jit.to_static(model) if mode == "traced" else model
    wherry.set_device("cpu")

    def loss():
        return functional.cross_entropy(forward(graph.x, graph)[train], labels)

    def step():
        value = loss()
        value.backward()
        optimizer.step()
        optimizer.clear_grad()
        return value

    if mode != "static":
        return step
    with building() as program:
        value = loss()
        optimizer.minimize(value)
    executor = static.Executor(place)
    return lambda: executor.run(program, {}, [value], return_numpy=False)[0]


@pytest.mark.parametrize("mode", ["eager", "traced", "static"])
@pytest.mark.parametrize("model_class", [gcn.GCN, GAT])
def test_a_steady_step_stays_on_the_device(device, model_class, mode):
    step = trainer(model_class, mode, device)
    losses = [float(step()) for _ in range(3)]
    fallbacks = wherry.device.host_fallbacks()
    memory = wherry.device.memory_allocated(device)
    for _ in range(4):
        loss = step()
        assert loss.place == device
        losses.append(float(loss))
    del loss

    assert wherry.device.host_fallbacks() == fallbacks
    assert wherry.device.memory_allocated(device) <= memory
    on_the_cpu = trainer(model_class, mode, wherry.CPUPlace())
    assert_allclose(losses, [float(on_the_cpu()) for _ in losses], rtol=1e-4)


def test_a_step_on_the_host_is_counted(device):
    x = wherry.eye(20, device=device) * 2
    before = wherry.device.host_fallbacks()
    assert x.cpu().tolist() == x.tolist()
    assert wherry.device.host_fallbacks() == before
    assert x.to_sparse_csr().values().tolist() == [2] * 20
    assert wherry.device.host_fallbacks() > before
