"""PyTorch and SciPy in the same process as Wherry, in either order, disturb nothing."""

import json
import os
import subprocess
import sys
from pathlib import Path

import pytest


def observations(*libraries):
    threads = {"WHERRY_NUM_THREADS": "3", "OMP_NUM_THREADS": "2", "MKL_NUM_THREADS": "2"}
    done = subprocess.run(
        [sys.executable, Path(__file__).with_name("neighbours.py"), *libraries],
        capture_output=True,
        text=True,
        env=os.environ | threads,
    )
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


@pytest.fixture(scope="module")
def apart():
    return observations("torch", "scipy") | observations("wherry")


@pytest.mark.parametrize("order", [("wherry", "torch", "scipy"), ("torch", "scipy", "wherry")])
def test_each_library_behaves_as_it_does_apart(apart, order):
    together = observations(*order)

    assert apart["wherry"][0][0] == 3 and "openblas" in apart["wherry"][0][1].lower()
    assert apart["modes"][0][2] > 0
    for name, expected in apart.items():
        assert together[name] == [expected[0]] * max(len(together[name]), 1), name
