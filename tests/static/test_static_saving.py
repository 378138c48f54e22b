"""Programs in files: both APIs, the documented format, and files that are not what they claim."""

import contextlib
import resource
import signal
import struct
import zlib

import numpy as np
import pytest
from oracle import (
    LAYOUTS,
    array,
    assert_close,
    assert_equal,
    layout_of,
    sample,
    sparse_tensor,
    tensor,
    thinned,
)
from paths import FIXTURES
from programs import building, fed_sparse, run, sparse_feed

import wherry
from wherry import jit, nn, sparse, static
from wherry.nn import functional

# `Sample` as release 0.1.0 saved it. Never write it again: every later release must open it.
VERSION_1 = FIXTURES / "version-1.wherry"

WEIGHT = np.arange(6, dtype=np.float32).reshape(3, 2) / 4 - 0.5
A = np.array([[0, 1, 0], [0.5, 0, -2], [0, 0, 3]], np.float32)
X = np.arange(9, dtype=np.float32).reshape(3, 3) / 8


class Sample(nn.Layer):
    """Has every kind of record, input and output."""

    def __init__(self):
        super().__init__()
        self.linear = nn.Linear(3, 2, bias_attr=False)
        self.linear.weight.set_value(WEIGHT)
        self.mask = sparse_tensor(np.eye(2, dtype=np.float32), "coo")

    def forward(self, a, x):
        hidden = functional.relu(
            sparse.tanh(a) @ self.linear(functional.dropout(x, 0.5, training=self.training))
        )
        picked = hidden.index_select(wherry.to_tensor([2, 0]))
        return {
            "scores": wherry.concat([functional.softmax(hidden)[1:], picked.T * 2]).sum(1),
            "diagonal": sparse.mask_as(picked + 1, self.mask),
        }


def check_sample(layer):
    out = layer(sparse_tensor(A, "csr"), tensor(X))
    picked = np.maximum(np.tanh(A) @ X @ WEIGHT, 0)[[2, 0]]
    assert_close(out["scores"], [1, 1, *(2 * picked.sum(0))])
    assert_close(out["diagonal"], np.eye(2) * (picked + 1))
    assert layout_of(out["diagonal"]) == "coo"


def save_sample(path):
    jit.save(Sample(), path, [sparse_tensor(A, "csr"), static.InputSpec([None, 3])])


def sealed(body):
    return body + struct.pack("<q", zlib.crc32(body))


@pytest.fixture
def load(tmp_path):
    def load_bytes(content):
        (tmp_path / "altered.wherry").write_bytes(content)
        return jit.load(tmp_path / "altered")

    return load_bytes


def test_a_layer_comes_back_with_its_names_and_its_nesting(tmp_path):
    save_sample(tmp_path / "new/folder/model")
    layer = jit.load(tmp_path / "new/folder/model")
    check_sample(layer)
    assert list(layer.state_dict()) == ["linear.weight"]


def test_a_version_1_file_still_opens():
    check_sample(jit.load(VERSION_1))


def test_a_loaded_layer_has_the_originals_gradients_and_saves_again(tmp_path):
    original, loaded = Sample().eval(), jit.load(VERSION_1)
    examples = [sparse_tensor(A, "csr"), tensor(X)]
    for layer in (original, loaded):
        layer(*examples)["scores"].backward()
    assert_close(loaded.parameters()[0].grad, array(original.linear.weight.grad))
    jit.save(loaded, tmp_path / "again", examples)
    check_sample(jit.load(tmp_path / "again"))


def test_saving_leaves_out_dropout_and_restores_the_mode(tmp_path):
    layer = jit.to_static(nn.Dropout())
    layer(tensor(X))
    jit.save(layer, tmp_path / "model")
    assert layer.training
    assert_equal(jit.load(tmp_path / "model")(X), X)
    with pytest.raises(ValueError, match="input_spec"):
        jit.save(nn.Dropout(), tmp_path / "model")


@pytest.mark.parametrize("layout", LAYOUTS)
def test_an_inference_model_has_the_trained_parameters_and_no_training(tmp_path, layout):
    with building() as main:
        linear = nn.Linear(3, 2)
        a = fed_sparse(layout, [4, 3], "float32")
        y = functional.dropout(a @ linear.weight + linear.bias)
        wherry.optimizer.SGD(0.1).minimize(y.sum())
        feed = sparse_feed(layout, np.ones((4, 3), np.float32))
        inputs = [wherry._C.program_input(main._handle, name) for name in feed]
        with pytest.raises(RuntimeError, match="startup"):
            static.save_inference_model(tmp_path / "model", inputs, y)
        executor = static.Executor()
        executor.run(static.default_startup_program())
        executor.run(feed=feed)
        with pytest.raises(ValueError, match="'values'.*is needed"):
            static.save_inference_model(tmp_path / "model", inputs[:-1], y)
        with pytest.raises(ValueError, match="not an input"):
            static.save_inference_model(tmp_path / "model", [y], y)
        static.save_inference_model(tmp_path / "model", inputs, [y, a], executor)
        program, names, fetched = static.load_inference_model(tmp_path / "model", executor)
    assert names == list(feed)
    dense = thinned(sample((4, 3), "float32"))
    feed = sparse_feed(layout, dense)
    for out, same in (run(program, feed, fetched), jit.load(tmp_path / "model")(**feed)):
        assert_close(out, dense @ linear.weight.numpy() + linear.bias.numpy())
        assert_equal(same, dense)
        assert layout_of(same) == layout


def test_a_file_written_from_the_manual_runs(load):
    def words(*numbers):
        return struct.pack(f"<{len(numbers)}q", *numbers)

    def text(letters):
        return words(len(letters) + 1) + letters + bytes(8 - len(letters) % 8)

    body = text(b"") + words(1) + text(b"x") + words(0, 5, 0, 8, 1, -1)
    body += words(1, 2, 9, 0) + struct.pack("<d", 2.5)
    body += words(3) + text(b"multiply") + words(1, 2, 0, 1, 0)
    body += words(0, 1, 0, 5, -1, 2)
    layer = load(sealed(b"\x89WHERRY\n" + words(1, len(body) + 32) + body))
    assert_equal(layer(tensor([2, 4], "float32")), [5, 10], "float32")


def test_every_truncation_is_refused(load):
    content = VERSION_1.read_bytes()
    for size in range(len(content)):
        with pytest.raises(ValueError, match="altered.wherry' is (truncated|not a Wherry program)"):
            load(content[:size])


def test_every_altered_byte_is_refused(load):
    content = VERSION_1.read_bytes()
    for at, byte in enumerate(content):
        with pytest.raises(ValueError, match="altered.wherry'.*(damaged|truncated|not a Wherry)"):
            load(content[:at] + bytes([byte ^ 1 << at % 7]) + content[at + 1 :])
    with pytest.raises(ValueError, match="damaged"):
        load(content + bytes(8))


def test_a_file_from_a_newer_release_says_so(load):
    body = VERSION_1.read_bytes()[:-8]
    with pytest.raises(ValueError, match="format version 2.*newer release"):
        load(sealed(body[:8] + struct.pack("<q", 2) + body[16:]))
    with pytest.raises(ValueError, match="operation 'tanz'.*newer"):
        load(sealed(body.replace(b"tanh", b"tanz")))


def test_a_wrong_word_under_a_right_checksum_is_an_error_or_a_program(load):
    words = np.frombuffer(VERSION_1.read_bytes()[:-8], "<i8")
    inputs = sparse_tensor(A, "csr"), tensor(X)
    ran = 0
    for at, word in enumerate(words.tolist()):
        for wrong in {-1, 0, 13, 2**62, -(2**63), word ^ 1, word ^ 2} - {word}:
            altered = words.copy()
            altered[at] = wrong
            try:
                layer = load(sealed(altered.tobytes()))
            except ValueError as error:
                assert "altered.wherry" in str(error)
                continue
            with contextlib.suppress(ValueError, TypeError, IndexError, MemoryError):
                layer(*inputs)
                ran += 1
    assert ran > 100


def test_a_save_that_fails_midway_leaves_the_old_file(tmp_path):
    save_sample(tmp_path / "model")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    handler = signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (100, limits[1]))
    try:
        with pytest.raises(OSError, match="model.wherry"):
            jit.save(nn.Linear(3, 2), tmp_path / "model", [tensor(X)])
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
        signal.signal(signal.SIGXFSZ, handler)
    assert [path.name for path in tmp_path.iterdir()] == ["model.wherry"]
    check_sample(jit.load(tmp_path / "model"))


def test_a_bad_path_is_named(tmp_path):
    with pytest.raises(OSError, match="absent.wherry"):
        static.load_inference_model(tmp_path / "absent")
    (tmp_path / "folder.wherry").mkdir()
    with pytest.raises(OSError, match="folder.wherry"):
        save_sample(tmp_path / "folder")
    with pytest.raises(ValueError, match="prefix"):
        save_sample(f"{tmp_path}/")
