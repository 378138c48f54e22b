"""Elementwise arithmetic."""

import numpy as np

import wherry
from wherry import sparse

from . import NO_GRADIENT, NO_ORDER, Row, dense, fractional, varied

ROWS = [
    Row("`sin`", [varied(3, 4)], sparse.sin, np.sin, dtype=fractional),
    Row("`isnan`", [varied(3, 4)], sparse.isnan, np.isnan, dtype="bool", gaps=NO_GRADIENT),
    Row("`add`", [varied(3, 4), varied(3, 4)], sparse.add, np.add),
    Row("`maximum`", [varied(3, 4), varied(3, 4)], wherry.maximum, np.maximum, gaps=NO_ORDER),
    Row("`matmul`", [varied(3, 4), dense(4, 2)], sparse.matmul, np.matmul, result="dense"),
]
