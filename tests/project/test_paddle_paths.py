"""Paddle's other module paths, and what a program learns of a name that Wherry lacks."""

import importlib

import pytest

import wherry
from wherry import nn
from wherry._paddle import paths


@pytest.mark.parametrize(("path", "home"), paths._HOME.items())
def test_each_path_has_the_names_of_its_package(path, home):
    module, package = importlib.import_module(path), importlib.import_module(home)
    names = [name for name in package.__all__ if callable(getattr(package, name))]
    assert names
    assert all(getattr(module, name) is getattr(package, name) for name in names)


def test_a_path_is_an_attribute_too():
    assert wherry.nn.loss.CrossEntropyLoss is nn.layer.CrossEntropyLoss is nn.CrossEntropyLoss
    assert wherry.framework.ParamAttr is wherry.ParamAttr
    assert not wherry.tensor([1.0], requires_grad=True).stop_gradient


@pytest.mark.parametrize("path", ["", ".nn", ".nn.functional", ".sparse.nn", ".static", ".utils"])
def test_a_missing_name_says_that_wherry_lacks_it(path):
    module = importlib.import_module(f"wherry{path}")
    with pytest.raises(AttributeError, match=f"Wherry has no paddle{path}.abacus; "):
        _ = module.abacus


def test_a_missing_graph_layer_is_not_called_paddles():
    with pytest.raises(AttributeError, match=r"no wherry\.graph\.nn\.Abacus; docs/graph\.md"):
        _ = wherry.graph.nn.Abacus


def test_a_private_module_imports_and_refuses_each_use():
    from wherry.distributed.fleet.base import role_maker

    from wherry import _C_ops

    class Mine(role_maker.RoleMaker):
        pass

    with pytest.raises(NotImplementedError, match=r"Wherry has no paddle\._C_ops\.add"):
        _C_ops.add(1, 2)
    with pytest.raises(NotImplementedError, match="RoleMaker"):
        Mine()


def test_auto_cast_says_that_it_casts_nothing():
    with pytest.warns(UserWarning, match="casts nothing"), wherry.amp.auto_cast():
        assert (wherry.ones([1, 1]) @ wherry.ones([1, 1])).dtype == wherry.float32


def test_a_missing_method_says_that_wherry_lacks_it():
    with pytest.raises(AttributeError, match=r"Wherry has no paddle\.Tensor\.inverse; "):
        wherry.ones([1, 1]).inverse()


def test_flags_are_remembered_and_a_check_is_refused():
    wherry.set_flags({"FLAGS_cudnn_deterministic": True})
    assert wherry.get_flags("FLAGS_cudnn_deterministic") == {"FLAGS_cudnn_deterministic": True}
    with pytest.raises(NotImplementedError, match="FLAGS_check_nan_inf"):
        wherry.set_flags({"FLAGS_check_nan_inf": 1})


def test_the_decorators_keep_their_function():
    assert wherry.jit.not_to_static(abs) is wherry.jit.not_to_static()(abs) is abs
    with pytest.warns(UserWarning, match="abs is deprecated; use fabs"):
        assert wherry.utils.deprecated("fabs", level=1)(abs)(-1) == 1
    with pytest.raises(ImportError, match="install abacus"):
        wherry.utils.try_import("abacus")


def test_habits_from_pytorch_get_the_spelling_that_works(tmp_path):
    with pytest.raises(AttributeError, match="its name here is wherry.nn.LayerList$"):
        wherry.nn.ModuleList([])
    layer = wherry.graph.nn.GCNConv(1, 1)
    with pytest.raises(AttributeError, match="Adam: .* the first argument is the learning rate"):
        wherry.optimizer.Adam(layer.parameters(), 0.1)
    x, graph = wherry.ones([2, 1]), wherry.graph.Graph([[0], [1]])
    wherry.jit.save(layer, tmp_path / "gcn", [x, graph.edge_index])
    with pytest.raises(TypeError, match="for a Graph, pass its edge_index"):
        wherry.jit.load(tmp_path / "gcn")(x, graph)
