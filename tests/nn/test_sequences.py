"""Recurrent layers, attention and transformers. Their formulas have rows in the support table."""

import copy
import pickle

import numpy as np
import pytest
from fault_injection import check_in_turn
from numpy.testing import assert_allclose, assert_array_equal
from programs import building, run

import wherry
from wherry import nn, static
from wherry.nn import functional as F

each_stack = pytest.mark.parametrize("kind", [nn.SimpleRNN, nn.GRU, nn.LSTM])


def leaves(tree):
    return [tree] if isinstance(tree, wherry.Tensor) else [x for part in tree for x in leaves(part)]


def assert_all_close(found, expected):
    for mine, theirs in zip(leaves(found), leaves(expected), strict=True):
        assert_allclose(mine.numpy(), theirs.numpy(), 1e-4, 1e-5)


def with_gradients(outputs, layer, gradients=wherry.grad):
    loss = sum((x * x).sum() for x in leaves(outputs))
    return [outputs, gradients(loss, layer.parameters())]


@each_stack
def test_padding_changes_neither_results_nor_gradients(kind):
    layer, x = kind(2, 3, 2, "bidirect"), wherry.randn([1, 3, 2])
    padded = wherry.concat([x, wherry.full([1, 2, 2], np.nan)], 1)

    y, states = layer(padded, sequence_length=wherry.to_tensor([3]))

    assert_array_equal(y[:, 3:].numpy(), np.zeros([1, 2, 6]))
    assert_all_close(with_gradients([y[:, :3], states], layer), with_gradients(layer(x), layer))


@each_stack
def test_the_gradient_of_initial_states_passes_the_padding(kind):
    layer, lengths = kind(2, 3, direction="bidirect").to(dtype="float64"), wherry.arange(3)
    x, h, step = (wherry.randn(shape, "float64") for shape in ([3, 4, 2], [2, 3, 3], [2, 3, 3]))
    h.stop_gradient = False

    def loss(h):
        return sum(y.sum() for y in leaves(layer(x, (h, 2 * h) if kind is nn.LSTM else h, lengths)))

    slope = (loss(h + 1e-6 * step) - loss(h - 1e-6 * step)) / 2e-6
    assert_allclose((wherry.grad(loss(h), h)[0] * step).sum().item(), slope.item(), 1e-6, 1e-7)


@pytest.mark.parametrize("kind", [nn.SimpleRNNCell, nn.GRUCell, nn.LSTMCell])
@pytest.mark.parametrize("batch", [2, 4100])  # the larger has separate gates and fused chains
def test_a_hooked_cell_is_called_at_each_step_and_gives_the_same(kind, batch):
    layer, calls = nn.RNN(kind(2, 8), is_reverse=True), []
    x, lengths = wherry.randn([batch, 3, 2]), wherry.arange(batch) % 4
    expected = with_gradients(layer(x, None, lengths), layer)

    layer.cell.register_forward_pre_hook(lambda *_: calls.append(1))
    found = with_gradients(layer(x, None, lengths), layer)

    assert len(calls) == 3
    assert_all_close(found[0], expected[0])
    assert_all_close([g / batch for g in found[1]], [g / batch for g in expected[1]])


def test_an_lstm_gives_a_sample_the_same_in_a_small_batch_and_a_large_one():
    layer, x = nn.LSTM(2, 8), wherry.randn([4100, 3, 2])
    assert_all_close(with_gradients(layer(x)[0][:2], layer), with_gradients(layer(x[:2])[0], layer))


@each_stack
@pytest.mark.parametrize("shape", [[0, 4, 2], [5, 0, 2]])
def test_no_samples_or_no_steps_give_empty_outputs(kind, shape):
    y, states = kind(2, 3)(wherry.ones(shape))

    assert y.shape == [*shape[:2], 3]
    for state in leaves(states):
        assert_array_equal(state.numpy(), np.zeros([1, shape[0], 3]))


def test_dropout_is_between_layers_and_only_in_training():
    x, one, two = wherry.randn([2, 3, 2]), nn.GRU(2, 3, dropout=1.0), nn.GRU(2, 3, 2, dropout=1.0)

    assert_all_close(one(x)[0], one[0](x)[0])
    assert_all_close(two(x)[0], two[1](wherry.zeros([2, 3, 3]))[0])
    assert_all_close(two.eval()(x)[0], two[1](two[0](x)[0])[0])


def test_weights_are_uniform_within_the_root_of_the_width():
    for parameter in nn.LSTM(9, 100, proj_size=9).parameters():
        assert 0.09 < parameter.abs().max().item() <= 0.1 + 1e-7


@pytest.mark.parametrize(
    "copied",
    [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x)), lambda x: x.to(dtype="float64")],
)
def test_both_names_of_a_weight_stay_one_parameter(copied):
    layer = copied(nn.GRU(2, 3, direction="bidirect"))

    assert layer.weight_hh_l0_reverse is layer[0].cell_bw.weight_hh
    assert (len(layer.parameters()), len(layer.state_dict())) == (8, 16)


class Doubling(nn.RNNCellBase):
    state_shape = (2,)

    def forward(self, inputs, states):
        return inputs, 2 * states + inputs


MODELS = {
    "GRU": lambda: nn.GRU(4, 3, 2, "bidirect"),
    "LSTM": lambda: nn.LSTM(4, 3),
    "own cell": lambda: nn.Sequential(nn.Linear(4, 2), nn.RNN(Doubling())),
    "encoder": lambda: nn.TransformerEncoder(nn.TransformerEncoderLayer(4, 2, 6, 0.0), 2),
}


@pytest.mark.parametrize("name", MODELS)
def test_a_program_takes_any_batch_size(name):
    layer = MODELS[name]()
    with building() as program:
        x = static.data("x", [-1, -1 if name == "encoder" else 7, 4])
        fetched = leaves(with_gradients(layer(x), layer, static.gradients))

    for batch in 1, 3:
        x = wherry.randn([batch, 7, 4])
        assert_all_close(run(program, {"x": x}, fetched), with_gradients(layer(x), layer))


@pytest.mark.parametrize("name", MODELS)
def test_a_deferred_and_a_saved_model_give_the_same(name, tmp_path):
    layer, x, path = MODELS[name]().eval(), wherry.randn([3, 5, 4]), str(tmp_path / "model")
    expected = with_gradients(layer(x), layer)

    wherry.jit.save(layer, path, [static.InputSpec([None, 5, 4])])

    assert_all_close(wherry.jit.load(path)(x), expected[0])
    assert_all_close(with_gradients(wherry.jit.to_static(layer)(x), layer), expected)


@pytest.mark.parametrize("name", ["GRU", "own cell"])
def test_a_program_must_know_the_number_of_steps(name):
    layer = MODELS[name]()
    with building(), pytest.raises(ValueError, match="pad to a fixed length"):
        layer(static.data("x", [2, -1, 4]))


def test_decoding_with_a_cache_equals_the_masked_whole():
    model = nn.Transformer(4, 2, 1, 2, 6).eval()
    memory, target = wherry.randn([2, 5, 4]), wherry.randn([2, 3, 4])
    cache, steps = model.decoder.gen_cache(memory), []

    for t in range(3):
        step, cache = model.decoder(target[:, t : t + 1], memory, cache=cache)
        steps.append(step)

    whole = model.decoder(target, memory, model.generate_square_subsequent_mask(3))
    assert_all_close(wherry.concat(steps, 1), whole)


def test_attention_drops_weights_only_in_training():
    layer, x = nn.MultiHeadAttention(4, 2, 0.5, need_weights=True), wherry.randn([4, 9, 4])

    dropped, whole = layer(x)[1].numpy(), layer.eval()(x)[1].numpy()

    assert 0.3 < (dropped == 0).mean() < 0.7
    assert_allclose(dropped, 2 * whole * (dropped != 0), 1e-6)


def test_half_precision_scores_do_not_overflow():
    x = wherry.full([1, 2, 1, 4], 300, "float16")
    assert_array_equal(F.scaled_dot_product_attention(x, x, x).numpy(), x.numpy())


def ones(*shape):
    return wherry.ones(shape)


@pytest.mark.binding
def test_each_allocation_can_fail():
    x, lengths, heads = ones(2, 2, 1), wherry.to_tensor([2, 1]), ones(1, 2, 4, 1)
    gru, lstm = nn.RNN(nn.GRUCell(1, 2)), nn.LSTM(1, 2, proj_size=1)

    def work():
        attended = F.scaled_dot_product_attention(heads, *[heads[:, :, :2]] * 2, is_causal=True)
        return gru(x, None, lengths), lstm(x, None, lengths), attended

    assert check_in_turn(work) > 100


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: nn.GRU(2, 3)(ones(4, 5, 3)), r"weight_ih must have shape \[9, 3\]"),
        (lambda: nn.GRU(2, 3)(ones(5, 2)), "inputs must have 3 axes"),
        (lambda: nn.GRU(2, 3)(ones(4, 5, 2).to_sparse_coo(3)), "to_dense"),
        (lambda: nn.GRU(2, 3)(ones(4, 5, 2), ones(2, 4, 3)), "initial_states"),
        (lambda: nn.LSTM(2, 3)(ones(4, 5, 2), ones(1, 4, 3)), "initial_states"),
        (lambda: nn.GRU(2, 3)(ones(4, 5, 2), None, wherry.arange(3)), "sequence_length"),
        (lambda: nn.GRUCell(2, 3)(ones(4, 2), ones(4, 2)), r"h must have shape \[4, 3\]"),
        (lambda: nn.GRU(2, 3, direction="backward"), "direction"),
        (lambda: nn.LSTMCell(2, 3, proj_size=3), "proj_size"),
        (lambda: nn.MultiHeadAttention(4, 3), "num_heads"),
        (lambda: nn.MultiHeadAttention(4, 2)(ones(1, 3, 4), attn_mask=ones(2, 3)), "attn_mask"),
        (lambda: nn.MultiHeadAttention(4, 2)(ones(1, 3, 4), ones(1, 2, 4)), "as long as value"),
        (lambda: nn.TransformerEncoderLayer(4, 2, 6, activation="rleu"), "activation"),
        (lambda: F.scaled_dot_product_attention(ones(1, 3, 1), *[ones(1, 2, 1)] * 2), "divide"),
    ],
)
def test_what_does_not_fit_is_refused(call, message):
    with pytest.raises((ValueError, TypeError), match=message):
        call()


def test_a_cache_is_pickled_by_its_public_path():
    data = pickle.dumps(nn.MultiHeadAttention(4, 2).gen_cache(ones(1, 2, 4)))

    assert b"nn.layer" not in data
    assert isinstance(pickle.loads(data), nn.MultiHeadAttention.Cache)
