"""The examples in the graph package's docstrings give what they show."""

import doctest

import pytest

import wherry
from wherry import graph

NAMES = {"wherry": wherry} | {
    name: getattr(module, name)
    for module in (graph.nn, graph)
    for name in module.__all__
    if name != "nn"
}
TESTS = [
    test
    for name, item in NAMES.items()
    if callable(item)
    for test in doctest.DocTestFinder().find(item, name, False, NAMES)
    if test.examples
]


@pytest.mark.parametrize("test", TESTS, ids=lambda test: test.name)
def test_the_example_gives_what_it_shows(test):
    assert doctest.DocTestRunner().run(test).failed == 0


def test_the_examples_are_found():
    assert {"Graph", "aggregate", "batch"} <= {test.name for test in TESTS}
