"""Recurrences and dense attention."""

import numpy as np

import wherry
from wherry import nn
from wherry.nn import functional as F

from . import Row, dense, given

DENSE = ["dense"]
FLOATS = dict.fromkeys(("integer", "complex"), "It is defined for real floats.")
NAMES = "weight_ih", "weight_hh", "bias_ih", "bias_hh", "weight_ho"


def sigmoid(x):
    return 1 / (1 + np.exp(-x))


def simple_step(x, h, w_ih, w_hh, b_ih, b_hh):
    return np.tanh(x @ w_ih.T + b_ih + h @ w_hh.T + b_hh)


def gru_step(x, h, w_ih, w_hh, b_ih, b_hh):
    a, b = np.split(x @ w_ih.T + b_ih, 3, 1), np.split(h @ w_hh.T + b_hh, 3, 1)
    r, z = sigmoid(a[0] + b[0]), sigmoid(a[1] + b[1])
    return z * h + (1 - z) * np.tanh(a[2] + r * b[2])


def projected_lstm(x, w_ih, w_hh, b_ih, b_hh, w_ho):
    """The outputs for time-major `x`, from zero states."""
    h, c, outputs = np.zeros((x.shape[1], w_ho.shape[1])), 0, []
    for step in x:
        i, f, g, o = np.split(step @ w_ih.T + b_ih + h @ w_hh.T + b_hh, 4, 1)
        c = sigmoid(f) * c + sigmoid(i) * np.tanh(g)
        h = sigmoid(o) * np.tanh(c) @ w_ho
        outputs.append(h)
    return np.stack(outputs)


def reversed_gru(x, h, lengths, *weights):
    """Each step's output, and then the last state."""
    outputs = []
    for t in reversed(range(x.shape[1])):
        outputs.insert(0, gru_step(x[:, t], h, *weights))
        h = np.where((t < lengths)[:, None], outputs[0], h)
    return np.stack([*outputs, h], 1)


def attended(query, key, value, mask):
    scores = np.einsum("bqhd,bkhd->bhqk", query, key) / np.sqrt(query.shape[-1]) + mask
    weights = np.exp(scores) / np.exp(scores).sum(-1, keepdims=True)
    return np.einsum("bhqk,bkhd->bqhd", weights, value)


def holding(cell, weights):
    """The cell, with these tensors in the place of its parameters."""
    vars(cell).update(zip(NAMES, weights, strict=False))
    return cell


def run_gru(x, h, lengths, *weights):
    y, h = nn.RNN(holding(GRU, weights), is_reverse=True)(x, h, lengths)
    return wherry.concat([y, h.unsqueeze(1)], 1)


def weights(rows, width):
    small = {"between": (-1, 1)}
    matrices = dense(rows, 1, **small), dense(rows, width, known=(0, 1), **small)
    return [*matrices, dense(rows, **small), dense(rows, **small)]


SIMPLE, GRU, LSTM = nn.SimpleRNNCell(1, 2), nn.GRUCell(1, 2), nn.LSTMCell(1, 2, proj_size=1)

ROWS = [
    Row(
        "`SimpleRNNCell`",
        [dense(2, 1), dense(2, 2), *weights(2, 2)],
        lambda x, h, *weights: holding(SIMPLE, weights)(x, h)[0],
        simple_step,
        DENSE,
        FLOATS,
    ),
    Row(
        "`RNN` of a `GRUCell`",
        [dense(2, 2, 1, known=(1,)), dense(2, 2), given([2, 1]), *weights(6, 2)],
        run_gru,
        reversed_gru,
        DENSE,
        FLOATS,
    ),
    Row(
        "`RNN` of an `LSTMCell`",
        [dense(2, 2, 1, known=(0,)), *weights(8, 1), dense(2, 1)],
        lambda x, *weights: nn.RNN(holding(LSTM, weights), time_major=True)(x)[0],
        projected_lstm,
        DENSE,
        FLOATS,
    ),
    Row(
        "`scaled_dot_product_attention`",
        [dense(1, 2, 2, 2), dense(1, 3, 2, 2), dense(1, 3, 2, 1), dense(2, 3)],
        F.scaled_dot_product_attention,
        attended,
        DENSE,
        FLOATS,
    ),
]
