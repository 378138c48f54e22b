"""Hooks on gradients and around layers."""

import copy
import gc
import pickle
import weakref

import pytest
from oracle import assert_equal, tensor

import wherry
from wherry import nn, sparse


def test_a_hook_gets_the_sum_of_one_pass_and_may_replace_it():
    x, seen = tensor([1.0, 2.0], grad=True), []
    x.register_hook(lambda g: seen.append(g.tolist()))
    handle = x.register_hook(lambda g: g * 10)
    (x * 3 + x).sum().backward()
    assert handle.remove()
    x.sum().backward()
    assert seen == [[4, 4], [1, 1]]
    assert_equal(x.grad, [41, 41])


def test_a_hook_outlives_its_intermediate_tensor():
    x = tensor([1.0, 2.0], grad=True)
    y = x * 2
    y.register_hook(lambda g: -g)
    loss = (y * y).sum()
    del y
    assert_equal(wherry.grad(loss, x)[0], [-8, -16])


def test_sparse_gradients_stay_sparse():
    a = sparse.sparse_coo_tensor([[0, 2]], [1.0, 2.0], [3], stop_gradient=False)
    table = nn.Embedding(3, 1, sparse=True)
    for x in a, table.weight:
        x.register_hook(lambda g: g * 2 if g.is_sparse() else None)
    (a.sum() + table(tensor([1])).sum()).backward()
    assert_equal(a.grad, [2, 0, 2])
    assert_equal(table.weight.grad, [[0], [2], [0]])


def test_a_bad_hook_changes_no_gradient():
    x = tensor([1.0, 2.0], grad=True)
    x.register_hook(lambda g: g[:1])
    with pytest.raises(TypeError, match=r"register_hook: .* shape \[2\]"):
        x.sum().backward()
    assert x.grad is None
    with pytest.raises(RuntimeError, match="stop_gradient"):
        tensor([1.0]).register_hook(print)


@pytest.mark.parametrize("leaf", [True, False])
def test_a_hook_that_refers_to_its_tensor_does_not_keep_it(leaf):
    x = tensor([1.0], grad=True)
    x = x if leaf else x * 2
    x.register_hook(lambda g, x=x: None)
    x.backward()
    assert_equal(pickle.loads(pickle.dumps(x)), x.tolist())
    alive = weakref.ref(x)
    del x
    gc.collect()
    assert alive() is None


def test_a_layers_hooks_run_in_order_and_a_copy_has_its_own():
    layer = nn.ReLU()
    layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] + 1)
    layer.register_forward_pre_hook(lambda layer, inputs: inputs[0] * 2, prepend=True)
    handle = layer.register_forward_post_hook(lambda layer, inputs, out: -out)
    other = copy.deepcopy(layer)
    handle.remove()
    assert (layer(tensor(3.0)).item(), other(tensor(3.0)).item()) == (7, -7)


def test_a_dict_of_layers_takes_any_method_as_a_key():
    layers = nn.LayerDict({"items": nn.Linear(1, 1), "train": nn.ReLU()})
    assert [key for key, _ in layers.items()] == ["items", "train"]
    assert layers.eval().train()["train"].training
    layers._sub_layers["items"] = nn.ReLU()
    assert layers.parameters() == []
