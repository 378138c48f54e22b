"""A function's other spellings combine, and leave its signature alone."""

import inspect
import pickle

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import wherry


def test_stacked_spellings_work_alone_and_together():
    out = wherry.ones([2, 3], "int32")
    made = [
        wherry.zeros([2, 3], "int32"),
        wherry.zeros(shape=[2, 3], dtype="int32"),
        wherry.zeros(2, 3, dtype="int32"),
        wherry.zeros(size=[2, 3], dtype="int32", device="cpu"),
        wherry.zeros(2, 3, dtype="int32", out=out, pin_memory=True),
    ]
    assert made[-1] is out
    for x in made:
        assert_array_equal(x.numpy(), np.zeros((2, 3), "int32"), strict=True)
    assert not wherry.zeros(2, 3, requires_grad=True).stop_gradient


def test_the_axis_may_come_first_with_any_keywords():
    x, index = wherry.to_tensor([[1, 2], [3, 4]]), wherry.to_tensor([1])
    for y in (
        x.index_select(index, 1),
        x.index_select(1, index),
        x.index_select(1, index=index),
        wherry.index_select(input=x, dim=1, index=index),
    ):
        assert y.tolist() == [[2], [4]]


def test_a_wrapped_function_looks_like_a_plain_one():
    assert list(inspect.signature(wherry.zeros).parameters) == ["shape", "dtype", "name"]
    assert wherry.zeros.__doc__ == "Return a tensor of zeros."
    assert pickle.loads(pickle.dumps(wherry.zeros)) is wherry.zeros
    with pytest.raises(TypeError, match="zeros.*colour"):
        wherry.zeros([2], colour="red")


@pytest.mark.parametrize("count", [1, 16, 17, 100])
def test_lists_of_any_length_reach_the_library(count):
    parts = [wherry.full([1], i) for i in range(count)]
    assert wherry.concat(parts).tolist() == list(range(count))
