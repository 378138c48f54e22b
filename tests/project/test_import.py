"""What `import wherry` loads, and what it leaves until it is used."""

import subprocess
import sys

import pytest

pytestmark = pytest.mark.process

DEFERRED = ["base", "distributed", "framework", "jit", "static", "utils"]


def run(program):
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_eager_work_loads_nothing_for_programs():
    run(f"""
import sys, wherry
layer = wherry.nn.Linear(2, 2)
layer(wherry.ones([2])).backward()
wherry.optimizer.Adam(parameters=layer.parameters()).step()
assert not [name for name in {DEFERRED} if "wherry." + name in sys.modules]
assert set({DEFERRED}) <= set(dir(wherry)) and not hasattr(wherry, "abacus")
""")


@pytest.mark.parametrize("name", DEFERRED)
def test_a_deferred_package_is_an_attribute_in_static_mode_too(name):
    run(f"""
import sys, wherry
wherry.enable_static()
assert wherry.{name} is sys.modules["wherry.{name}"]
""")


@pytest.mark.parametrize("first", ["nn", "sparse.nn", "optimizer.lr", "io", "metric", "framework"])
def test_the_training_packages_load_on_first_use_in_any_order(first):
    run(f"""
import pickle, sys, wherry
assert not {{"wherry.nn", "wherry.optimizer", "wherry.io"}} & sys.modules.keys()
assert b"wherry.nn" in pickle.dumps(wherry.create_parameter([1], "float32"))
wherry.{first}
classes = wherry.nn.ReLU, wherry.nn.Parameter, wherry.sparse.nn.Conv3D, wherry.optimizer.SGD
paths = [cls.__module__.removeprefix("wherry.") for cls in classes]
assert paths == ["nn", "nn", "sparse.nn", "optimizer"], paths
""")
