"""What release 0.1.0 saved gives that release's results: every primitive, layer and optimizer.

tests/fixtures/write_release.py wrote the archives.
"""

import io
import json
import math
import pickle
import struct
import tarfile

import numpy as np
import pytest
import released
from numpy.testing import assert_allclose, assert_array_equal
from paths import FIXTURES
from released import FORMATS, MODELS, describe, elements, results_of, tensor_from

import wherry
from wherry import jit, nn, optimizer, sparse

pytestmark = pytest.mark.numpy

# No file can hold these.
UNSAVED = {
    "adam": "it writes in place",
    "adam_rows": "it writes in place",
    "fused": "the compiler makes it after loading",
    "match": "it is a step inside `project`, when that runs",
    "transfer": "a program has one place",
    "store": "it writes in place",
    "store_rows": "it writes in place",
}

# Sums may change their order and their width, and 16-bit weights may have float32 masters.
TOLERANCE = {
    "float16": 4e-3,
    "bfloat16": 2e-2,
    "float32": 2e-5,
    "complex64": 2e-5,
    "float64": 1e-11,
    "complex128": 1e-11,
}
ITEM_SIZES = (1, 1, 1, 2, 4, 8, 2, 2, 4, 8, 8, 16)


def unpacked(title):
    with tarfile.open(FIXTURES / f"release-0.1.0-{title}.tar.xz") as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


@pytest.fixture(scope="module")
def programs():
    return unpacked("programs")


@pytest.fixture(scope="module")
def models():
    return unpacked("models")


def load_program(content, folder):
    (folder / "program.wherry").write_bytes(content)
    return jit.load(folder / "program")


def assert_same(found, expected, what):
    assert (found.keys(), found["shape"]) == (expected.keys(), expected["shape"]), what
    if "parts" in expected:
        for part, wanted in zip(found["parts"], expected["parts"], strict=True):
            assert_same(part, wanted, what)
        return
    assert found["dtype"] == expected["dtype"], what
    if tolerance := TOLERANCE.get(expected["dtype"]):
        wanted = elements(expected)
        scale = max(1.0, float(np.abs(wanted[np.isfinite(wanted)]).max(initial=0)))
        assert_allclose(elements(found), wanted, 0, tolerance * scale, err_msg=what)
    else:
        assert_array_equal(elements(found), elements(expected), what)


def assert_results(found, expected):
    for key, wanted in expected.items():
        assert_same(found[key], wanted, key)


def operations_in(content):
    """Return the names of a file's operations, read as docs/program-format.md lays it out."""
    file, names = io.BytesIO(content[24:]), set()

    def words(count):
        return struct.unpack(f"<{count}q", file.read(8 * count))

    def listed():
        return words(*words(1))

    def padded(size):
        return file.read(-(-size // 8) * 8)[:size]

    def text():
        return padded(*words(1))[:-1].decode()

    text()
    for _ in range(*words(1)):
        text(), words(4), listed()
    while kind := words(1)[0]:
        if kind == 1:
            padded(ITEM_SIZES[words(2)[1]] * math.prod(listed()))
        elif kind == 2:
            words(len(listed()) * words(1)[0])
        else:
            names.add(text())
            words(1), listed(), listed()
    return names


def test_the_programs_hold_every_primitive_that_a_file_can(programs):
    registered = json.loads(programs["primitives.json"])
    files = [content for name, content in programs.items() if name.endswith(".wherry")]
    held = set().union(*map(operations_in, files))
    assert held == registered.keys() - UNSAVED.keys()
    assert {name for name, writes in registered.items() if writes} <= UNSAVED.keys()


def test_each_program_gives_the_releases_results(programs, tmp_path):
    names = [name.removesuffix(".wherry") for name in programs if name.endswith(".wherry")]
    faults = {}
    for name in names:
        case = json.loads(programs[f"{name}.json"])
        try:
            program = load_program(programs[f"{name}.wherry"], tmp_path)
            inputs = [tensor_from(x) for x in case["inputs"]]
            wherry.seed(0)
            outputs = program(*inputs)
            outputs = [outputs] if isinstance(outputs, wherry.Tensor) else outputs
            for i, (out, expected) in enumerate(zip(outputs, case["outputs"], strict=True)):
                assert_same(describe(out), expected, f"output {i}")
        except Exception as error:
            faults[name] = error
    assert len(names) > 500
    assert not faults, f"{list(faults)} fail; the first with {next(iter(faults.values()))!r}"


def test_the_pickles_hold_every_layer_and_optimizer(models):
    held = set()
    for name in MODELS:
        layer, rule = pickle.loads(models[f"{name}.pickle"])
        held |= {type(item) for item in (rule, *layer.sublayers(True))}
    dense = """BatchNorm1D BatchNorm2D BatchNorm3D CrossEntropyLoss Dropout Embedding LayerList
        LeakyReLU Linear ReLU ReLU6 Sequential Softmax"""
    of_sites = "BatchNorm Conv2D Conv3D MaxPool3D SubmConv2D SubmConv3D SyncBatchNorm"
    for module, names in ((nn, dense), (sparse.nn, of_sites), (optimizer, "SGD Adam AdamW")):
        assert {getattr(module, name) for name in names.split()} <= held


@pytest.mark.parametrize("name", MODELS)
def test_a_pickled_model_resumes(models, name):
    layer, rule = pickle.loads(models[f"{name}.pickle"])
    expected = json.loads(models[f"{name}.json"])["layer"]
    assert_results(results_of(layer, rule, MODELS[name][1]()), expected)


def upgraded_adamw(layer):
    """The changelog's step for an AdamW whose decay of one weight was that weight's regularizer."""
    weight, *others = layer.parameters()
    weight.regularizer = None
    groups = [{"params": [weight], "weight_decay": 0.3}, {"params": others}]
    return optimizer.AdamW(
        0.1, 0.8, 0.9, 1e-3, groups, 0.2, apply_decay_param_fun=released.is_decayed
    )


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("name", MODELS)
def test_a_checkpoint_resumes_in_either_order(models, name, format):
    make_layer, make_input, make_rule = MODELS[name]
    expected = json.loads(models[f"{name}.json"])["layer"]
    for order in (1, -1):
        layer = make_layer()
        rule = (upgraded_adamw if name == "adamw-by-name" else make_rule)(layer)
        for owner, suffix in list(zip((layer, rule), FORMATS[format], strict=True))[::order]:
            owner.set_state_dict(wherry.load(io.BytesIO(models[name + suffix])))
        assert_results(results_of(layer, rule, make_input()), expected)


@pytest.mark.parametrize("name", MODELS)
def test_a_saved_layer_runs_and_trains_further(models, name, tmp_path):
    program = load_program(models[f"{name}.wherry"], tmp_path)
    expected = json.loads(models[f"{name}.json"])["program"]
    assert_results(results_of(program, released.sgd(program), MODELS[name][1]()), expected)
