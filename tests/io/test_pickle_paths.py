"""The paths in pickles: a release's go on resolving, and new ones name nothing that may move."""

import doctest
import inspect
import io
import pickle
import subprocess
import sys
import traceback

import pytest
from paths import FIXTURES
from released import MODELS, train

import wherry
from wherry import jit, nn, sparse, static

# Each line has a private module of 0.1.0, and the names in it that a user's pickle could hold.
RELEASED_PATHS = FIXTURES / "release-0.1.0-paths.txt"
STABLE = {"wherry._pickling", "wherry._errors"}


def exports(module=wherry):
    """Yield the module, the name and the value of everything that is exported."""
    for name in module.__all__:
        item = getattr(module, name)
        yield module, name, item
        if inspect.ismodule(item):
            yield from exports(item)


def methods_of(cls):
    names = [name for name in dir(cls) if not name.startswith("_")]
    own = [name for name in names if not any(hasattr(base, name) for base in cls.__bases__)]
    return [getattr(cls, name) for name in (names if cls is wherry.Tensor else own)]


def exported_callables():
    found = [item for _, _, item in exports() if callable(item)]
    methods = [method for cls in found if inspect.isclass(cls) for method in methods_of(cls)]
    return found + [method for method in methods if inspect.isfunction(method)]


def private_modules_in(item):
    """Pickle `item`, and return Wherry's modules that loading it names and that may move."""
    named = set()

    class Recorder(pickle.Unpickler):
        def find_class(self, module, name):
            named.add(module)
            return super().find_class(module, name)

    Recorder(io.BytesIO(pickle.dumps(item))).load()
    own = {module for module in named if module.partition(".")[0] == "wherry"}
    assert own, f"the pickle of {item!r} names nothing of Wherry's"
    public = {f"{module.__name__}.{name}" for module, name, _ in exports()}
    return own - public - {"wherry"} - STABLE


def test_every_path_of_the_release_resolves_in_a_fresh_process():
    program = """
import pickle, sys
for line in open(sys.argv[1]):
    module, *names = line.split()
    for name in names:
        item = pickle.loads(f"\\x80\\x04c{module}\\n{name}\\n.".encode("latin-1"))
        assert item.__name__ == name.rpartition(".")[2], (module, name, item)
        print(name)
"""
    done = subprocess.run(
        [sys.executable, "-c", program, RELEASED_PATHS], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert len(done.stdout.split()) == 270


def test_a_released_name_that_two_modules_had_keeps_its_meaning():
    def at(module, name):
        return pickle.loads(f"cwherry.{module}\n{name}\n.".encode())

    assert at("_checkpoint", "load") is wherry.load and at("jit._saving", "load") is jit.load
    assert at("_reduction", "sum") is wherry.sum and at("_windows", "slice") is wherry.slice
    with pytest.raises(AttributeError, match="abacus"):
        at("_windows", "abacus")
    with pytest.raises(ModuleNotFoundError):
        at("_abacus", "slice")


def test_every_function_class_and_method_is_pickled_by_a_public_path():
    callables = exported_callables()
    assert len(callables) > 500
    assert [item for item in callables if private_modules_in(item)] == []


@pytest.mark.parametrize("name", MODELS)
def test_a_trained_model_and_its_optimizer_name_only_public_paths(name):
    make_layer, make_input, make_rule = MODELS[name]
    layer = make_layer()
    rule = make_rule(layer)
    train(layer, rule, make_input(), 0)
    assert private_modules_in((layer, rule)) == set()


def test_tensors_settings_and_results_name_only_public_paths():
    x = wherry.ones([2, 2])
    with pytest.raises(IndexError) as caught:
        x.sum(2)
    items = [
        *(
            x,
            x.to_sparse_coo(),
            x.to_sparse_csr(),
            nn.Parameter(x),
            x.topk(1),
            x.add_,
            caught.value,
        ),
        *(x.dtype, x.place, wherry.ParamAttr(initializer=nn.initializer.XavierNormal())),
        *(static.InputSpec([1]), static.BuildStrategy(), static.Executor()),
        *(jit.to_static(wherry.tanh), wherry.DataParallel(nn.ReLU())),
        *(wherry.distributed.SplitMatrix(sparse.eye(2)), wherry.distributed.ReduceOp.SUM),
    ]
    assert [item for item in items if private_modules_in(item)] == []


def test_a_traceback_does_not_blame_pickling():
    with pytest.raises(TypeError) as caught:
        wherry.erf(None)
    assert traceback.format_exception_only(caught.value)[0].startswith("wherry._errors.WrongType: ")
    assert type(pickle.loads(pickle.dumps(caught.value))) is caught.type


def test_a_function_has_its_shortest_path():
    assert (nn.functional.tanh.__module__, wherry.Tensor.abs.__qualname__) == ("wherry", "abs")
    assert nn.functional.batch_norm.__module__ == "wherry.nn.functional"


def test_functions_and_methods_keep_their_source():
    for function in filter(inspect.isfunction, exported_callables()):
        assert "def " in inspect.getsource(function), function


def test_doctest_finds_docstrings_through_the_public_module():
    found = {test.name for test in doctest.DocTestFinder().find(nn)}
    assert {"wherry.nn.Linear", "wherry.nn.Layer.state_dict"} <= found
    assert "wherry.zeros" in {test.name for test in doctest.DocTestFinder().find(wherry)}
