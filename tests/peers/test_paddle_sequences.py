"""Recurrent layers, attention and transformers, beside Paddle's."""

from comparison import same_as_paddle

LENGTHS = "paddle.to_tensor([4, 0, 2])"
KEYS = "[(key, list(value.shape), value.stop_gradient) for key, value in {}.state_dict().items()]"
OWN_CELL = """
class Cell(nn.RNNCellBase):
    state_shape = ((2,), (2,))
    input_size = 2
    def forward(self, inputs, states, gain=1.0):
        total = paddle.tanh(states[0] + inputs * gain)
        return total * states[1], (total, states[1] + inputs)
"""

test_cells = same_as_paddle(
    "seeded(nn.SimpleRNNCell(2, 3))(x(4, 2))",
    "seeded(nn.SimpleRNNCell(2, 3, 'relu'))(x(4, 2), x(4, 3))",
    "seeded(nn.GRUCell(2, 3))(x(4, 2))",
    "seeded(nn.GRUCell(2, 3))(x(4, 2), x(1, 3))",
    "seeded(nn.GRUCell(2, 3, weight_hh_attr=False, bias_ih_attr=False))(x(4, 2), x(4, 3))",
    "seeded(nn.LSTMCell(2, 3))(x(4, 2))",
    "seeded(nn.LSTMCell(2, 3))(x(4, 2), (x(4, 3), x(4, 3)))",
    "seeded(nn.LSTMCell(2, 3, proj_size=2))(x(4, 2), [x(4, 2), x(4, 3)])",
    "nn.LSTMCell(2, 3).get_initial_states(data(5, 4), init_value=2.0, batch_dim_idx=1)",
    "nn.GRUCell(2, 3).get_initial_states(data(5, 4), [-1, 2], 'float64')",
)

test_recurrences = same_as_paddle(
    *(
        f"seeded(nn.{kind}(2, 3, {options}))({arguments})"
        for kind in ("SimpleRNN", "GRU", "LSTM")
        for options, arguments in [
            ("1", "x(3, 4, 2)"),
            ("2, 'bidirect'", f"x(3, 4, 2), None, {LENGTHS}"),
            ("2, time_major=True", f"x(4, 3, 2), sequence_length={LENGTHS}.astype('int32')"),
        ]
    ),
    "seeded(nn.SimpleRNN(2, 3, activation='relu'))(x(3, 4, 2), x(1, 3, 3))",
    f"seeded(nn.GRU(2, 3, 2))(x(3, 4, 2), x(2, 3, 3), {LENGTHS})",
    # In these two Paddle's gradients disagree with its finite differences, so only values count.
    f"""
    layer = seeded(nn.GRU(2, 3, 2, 'bidirectional'))
    [part.detach() for part in layer(x(3, 4, 2), x(4, 3, 3), {LENGTHS})]
    """,
    f"""
    layer = seeded(nn.LSTM(2, 3, 1, 'bidirect'))
    y, (h, c) = layer(x(3, 4, 2), (x(2, 3, 3), x(2, 3, 3)), {LENGTHS})
    y.detach(), h.detach(), c.detach()
    """,
    "seeded(nn.LSTM(2, 40))(x(40, 2, 2))",
    "seeded(nn.LSTM(2, 3, 2, 'bidirect'))(x(3, 4, 2), (x(4, 3, 3), x(4, 3, 3)))",
    f"seeded(nn.LSTM(2, 3, 2, 'bidirect', proj_size=2))(x(3, 4, 2), None, {LENGTHS})",
    "layer = seeded(nn.LSTM(2, 3, 2, dropout=0.5)); layer.eval(); layer(data(3, 4, 2))[0].detach()",
    f"seeded(nn.RNN(nn.GRUCell(2, 3), True))(x(3, 4, 2), x(3, 3), {LENGTHS})",
    f"seeded(nn.RNN(nn.LSTMCell(2, 3), time_major=True))(x(4, 3, 2), None, {LENGTHS})",
    f"seeded(nn.BiRNN(nn.GRUCell(2, 3), nn.GRUCell(2, 3)))(x(3, 4, 2), None, {LENGTHS})",
    OWN_CELL + f"nn.RNN(Cell(), True)(x(3, 4, 2), None, {LENGTHS}, gain=0.5)",
    OWN_CELL + "nn.BiRNN(Cell(), Cell(), True)(x(3, 4, 2))",
    *(
        KEYS.format(layer)
        for layer in [
            "nn.GRU(2, 3, 2, 'bidirect')",
            "nn.LSTM(2, 3, 2, proj_size=1)",
            "nn.SimpleRNN(2, 3, 2, bias_ih_attr=False)",
            "nn.Transformer(4, 2, 2, 2, 6)",
            "nn.Transformer(4, 2, 1, 1, 6, bias_attr=[False, None])",
            "nn.Transformer(4, 2, 1, 1, 6, bias_attr=[None, False, None])",
        ]
    ),
    "[name for name, _ in nn.LSTM(2, 3, 2, 'bidirect').named_parameters()]",
    "[p.name.split('.')[1] for p in nn.LSTM(2, 3, proj_size=2).parameters()]",
)

ATTEND = "F.scaled_dot_product_attention"
QKV = "x(2, 3, 2, 4), x(2, 5, 2, 4), x(2, 5, 2, 4)"
HEADS = "seeded(nn.MultiHeadAttention(4, 2, need_weights=True))"

test_attention = same_as_paddle(
    f"{ATTEND}({QKV})",
    f"{ATTEND}({QKV}, x(2, 1, 3, 5), scale=0.3)",
    f"{ATTEND}({QKV}, data(2, 3, 5) > -1.5, 0.5, training=False)",
    f"{ATTEND}({QKV}, is_causal=True)",
    f"{ATTEND}({QKV}, data(3, 5), is_causal=True)",
    f"{ATTEND}(x(3, 2, 4), x(5, 2, 4), x(5, 2, 4))",
    f"{ATTEND}(x(2, 3, 4, 2), x(2, 5, 2, 2), x(2, 5, 2, 2))",
    "seeded(nn.MultiHeadAttention(4, 2))(x(2, 3, 4))",
    "seeded(nn.MultiHeadAttention(4, 2, kdim=3, vdim=1))(x(2, 3, 4), x(2, 5, 3), x(2, 5, 1))",
    f"{HEADS}(x(2, 3, 4), x(2, 3, 4))",
    f"{HEADS}(x(2, 3, 4), attn_mask=x(2, 2, 3, 3))",
    f"{HEADS}(x(2, 3, 4), attn_mask=data(3, 3, dtype='float64'))",
    *(
        f"{HEADS}(x(1, 2, 4), attn_mask=paddle.to_tensor([[1, 0], [0, 0]]).astype('{dtype}'))"
        for dtype in ("bool", "int32", "int64")
    ),
    f"m = {HEADS}; q = x(2, 1, 4); m(x(2, 2, 4), cache=m(q, cache=m.gen_cache(q))[2])",
    f"m = {HEADS}; m(x(2, 1, 4), cache=m.gen_cache(x(2, 3, 4), x(2, 3, 4), m.StaticCache))",
)

ENCODER = "nn.TransformerEncoderLayer(4, 2, 6, 0.0, {})"
DECODER = "nn.TransformerDecoderLayer(4, 2, 6, 0.0, {})"

test_transformers = same_as_paddle(
    f"seeded({ENCODER.format('')})(x(2, 3, 4), data(3, 3))",
    f"seeded({ENCODER.format('normalize_before=True, layer_norm_eps=1e-3')})(x(2, 3, 4))",
    f"seeded({DECODER.format(repr('elu'))})(x(2, 3, 4), x(2, 5, 4), data(3, 3), data(3, 5) > -1)",
    f"seeded({DECODER.format('normalize_before=True')})(x(2, 3, 4), x(2, 5, 4))",
    f"""
    encoder = seeded(nn.TransformerEncoder({ENCODER.format("")}, 2, nn.LayerNorm(4)))
    encoder(x(2, 3, 4), cache=encoder.gen_cache(data(2, 3, 4)))
    """,
    f"""
    decoder, memory = seeded(nn.TransformerDecoder({DECODER.format("")}, 2)), x(2, 5, 4)
    _, cache = decoder(x(2, 1, 4), memory, cache=decoder.gen_cache(memory))
    decoder(x(2, 1, 4), memory, cache=cache), decoder.gen_cache(memory, True)[1]
    """,
    """
    model = seeded(nn.Transformer(4, 2, 2, 2, 6))
    model.eval()
    model(x(2, 5, 4), x(2, 3, 4), data(5, 5), model.generate_square_subsequent_mask(3), data(3, 5))
    """,
    tolerance=1e-4,
)
