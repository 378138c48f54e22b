"""Fuzzes Paddle's pickles."""

import pickle
import re
from collections import OrderedDict
from pathlib import Path

import numpy as np
from _harness import fuzz, load, samples, saved


def seeds():
    x = np.arange(4, dtype="int16")
    slices = {"w": {"OriginShape": (2, 4), "slices": ["w@@.0", "w@@.1"]}}
    paddles = (Path(__file__).parents[1] / "fixtures/paddle-random-state.pdparams").read_bytes()
    yield re.sub(rb"(K[0-9 ]){9,}", b"K1", paddles).replace(b"\x95" + paddles[3:11], b"", 1)
    for protocol in range(2, 6):
        yield from (saved(obj, "x", protocol=protocol) for obj in samples())
        for obj in (
            OrderedDict({"w": x, "StructuredToParameterName@@": {"w": "linear_0.w_0"}}),
            {"w@@.0": x, "w@@.1": x + 1, "UnpackBigParamInfor@@": slices},
            [("name", x.reshape(2, 2).T), np.float32(1), {(1, "a"): {2**70}}, b"", 0.5],
            np.ones((1, 2, 2, 2), ">f2").transpose(0, 2, 1, 3),
            np.random.default_rng(0),
        ):
            yield pickle.dumps(obj, protocol)


fuzz(load, seeds())
