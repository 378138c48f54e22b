"""Fixtures and settings that every test shares."""

import gc
import os
import shutil
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NoReturn

import numpy as np
import pytest
from hypothesis import HealthCheck, settings
from numpy.lib import NumpyVersion
from paths import ROOT

SHARED = Path(os.environ.get("WHERRY_SHARED") or ROOT.parent / "shared").resolve()

# Tests of many threads get them, however few the cores.
os.environ.setdefault("WHERRY_OVERSUBSCRIBE", "1")

# The same examples on every run, however slow the machine or the sanitizers.
settings.register_profile(
    "wherry",
    derandomize=True,
    database=None,
    deadline=None,
    print_blob=True,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("wherry")


def pytest_collection_finish() -> None:
    """Tests that count memory collect garbage often, and need not walk the tests each time."""
    gc.freeze()


def unavailable(reason: str) -> NoReturn:
    """Skip the test, except in CI, where a skip would hide a gap."""
    if os.environ.get("CI") == "true":
        pytest.fail(f"{reason}, and CI runs every test", pytrace=False)
    pytest.skip(reason)


@pytest.fixture(scope="session")
def shared() -> Path:
    """Paddle's tests and the public data: WHERRY_SHARED, or `shared` beside the checkout."""
    if not SHARED.is_dir():
        unavailable(f"{SHARED} is absent")
    return SHARED


@pytest.fixture(scope="session")
def tool() -> Callable[[str], str]:
    """Finds a program that the test needs, in this environment or on the PATH."""
    path = os.pathsep.join([str(Path(sys.executable).parent), *os.get_exec_path()])
    return lambda name: shutil.which(name, path=path) or unavailable(f"{name} is not installed")


@pytest.fixture(scope="session")
def built() -> Callable[[str], Path]:
    """Finds a file in the CMake build folder that WHERRY_BUILD names, or else in `make`'s."""
    folder = Path(os.environ.get("WHERRY_BUILD") or ROOT / "build/release").resolve()

    def find(name: str) -> Path:
        return folder / name if (folder / name).is_file() else unavailable(f"{name} is not built")

    return find


@pytest.fixture(scope="session")
def paddle_python() -> Path:
    """The interpreter that has Paddle, in the benchmark's environment."""
    python = Path(sys.prefix, "paddle/bin/python")
    if not any(Path(sys.prefix).glob("paddle/lib/*/site-packages/paddle")):
        unavailable(f"{python} has no Paddle")
    return python


@pytest.fixture(scope="session")
def device():
    """The place of the first OpenCL device, or of the one that WHERRY_TEST_DEVICE names."""
    import wherry

    name = os.environ.get("WHERRY_TEST_DEVICE", "xpu")
    kind, _, index = name.partition(":")
    try:
        return {"gpu": wherry.CUDAPlace, "xpu": wherry.XPUPlace}[kind](int(index or 0))
    except ValueError as error:
        reason = f"the device {name!r} is missing ({error})"
    unavailable(reason)


@pytest.fixture
def resting_bytes():
    """Starts a measurement of the peak, and gives the bytes that are held now."""
    from wherry import _C

    def start():
        gc.collect()
        _C.take_peak_bytes()
        return _C.take_peak_bytes()

    if "libasan" in os.environ.get("LD_PRELOAD", ""):
        pytest.skip("under ASan the allocator that counts bytes is bypassed")
    return start


@pytest.fixture(params=[1, 3], ids="{} threads".format)
def thread_count(request):
    """Runs the test on one thread, and again on several."""
    from switches import threads

    with threads(request.param):
        yield request.param


@pytest.fixture
def deferring_all(monkeypatch):
    """Has `to_static` treat the smallest tensors as it does large ones."""
    monkeypatch.setattr("wherry.jit._tracing.LEAST_FUSED", 0)


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    for item in items:
        if "device" in getattr(item, "fixturenames", ()):
            item.add_marker(pytest.mark.device)
        if item.get_closest_marker("dlpack_1") and NumpyVersion(np.__version__) < "2.2.5":
            item.add_marker(pytest.mark.skip("this NumPy's DLPack is older"))
        if item.path.parent.name == "peers":
            item.add_marker(pytest.mark.peers)


@pytest.fixture(autouse=True)
def _restore_eager_mode_and_the_cpu() -> Iterator[None]:
    yield
    if wherry := sys.modules.get("wherry"):
        wherry.disable_static(wherry.CPUPlace())
