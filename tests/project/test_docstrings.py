"""Public docstrings name their arguments, and their examples run after `import wherry` alone."""

import doctest
import inspect
import operator
import re

import pytest
from public_names import public_names

import wherry

NAMES = {name: item for name, item in public_names().items() if callable(item)}
TAUGHT_MODULES = "sparse|graph|geometric|io|nn|optimizer"
SPECIFIED = ["diagonal_scatter", "index_fill", "index_sample"]

EXAMPLES = [
    example
    for name, item in NAMES.items()
    for example in doctest.DocTestFinder().find(item, name, False, {"wherry": wherry})
    if example.examples
]


def arguments(item):
    """Paddle's trailing `name` does nothing, so it is not described."""
    try:
        return [name for name in inspect.signature(item).parameters if name not in ("self", "name")]
    except ValueError:
        return []


def described(item):
    """Return the names in the docstring's `Args`, where one entry may describe several."""
    section = re.search(r"(?m)^Args:\n((?:    .*\n?)+)", inspect.getdoc(item) or "")
    entries = re.findall(r"(?m)^    ([\w*, ]+):", section[1]) if section else []
    return [name.strip(" *") for entry in entries for name in entry.split(",") if entry[0] != " "]


def teaches(item):
    """A function of one tensor, and a layer without options, may keep to one line."""
    if arguments(item) in ([], ["x"]):
        return bool(item.__doc__)
    return set(arguments(item)) <= set(described(item)) and ">>> " in (item.__doc__ or "")


def is_another_name(item):
    return bool(re.fullmatch(r"`[\w.]+` (in place|under another name)\.", item.__doc__ or ""))


@pytest.mark.parametrize("example", EXAMPLES, ids=operator.attrgetter("name"))
def test_the_example_gives_what_it_shows(example, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert doctest.DocTestRunner().run(example).failed == 0


def test_every_name_says_what_it_means():
    assert [name for name, item in NAMES.items() if not inspect.getdoc(item)] == []


def test_the_main_modules_describe_each_argument_and_give_an_example():
    specified = [getattr(wherry, name) for name in SPECIFIED]
    taught = {
        name: item
        for name, item in NAMES.items()
        if re.match(rf"wherry\.({TAUGHT_MODULES})\.", name) or item in specified
    }
    assert {"wherry.index_fill", "wherry.sparse.mask_as", "wherry.nn.Linear"} <= taught.keys()
    lacking = [
        name for name, item in taught.items() if not (teaches(item) or is_another_name(item))
    ]
    assert lacking == []


def test_no_docstring_describes_an_argument_that_is_not_there():
    stale = {
        name: extra
        for name, item in NAMES.items()
        if "kwargs" not in arguments(item)
        and (extra := set(described(item)) - {*arguments(item), "name"})
    }
    assert stale == {}
