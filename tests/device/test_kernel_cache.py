"""Compiled kernels on the disk. Compilations are counted by the double of NVRTC."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from doubles import cuda, run

pytestmark = pytest.mark.driver

# It needs one kernel.
PROGRAM = """
import ctypes, wherry
driver = ctypes.CDLL("libcuda.so.1")
x = wherry.to_tensor([1.0, 2.0, 4.0], place={place!r})
{before}
for _ in range(2):
    assert x.cumsum(0).tolist() == [1, 3, 7]
print(driver.calls_of(b"nvrtcCompileProgram"))
"""


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "not/yet/made"


@pytest.fixture
def compilations(tool, tmp_path_factory, folder):
    """Runs the program in a new process, and counts."""
    env = cuda(tool, tmp_path_factory) | {"WHERRY_CACHE_DIR": folder, "WHERRY_DEVICE": "cpu"}

    def count(place="gpu:0", before="", **variables):
        program = PROGRAM.format(place=place, before=before)
        return int(run(sys.executable, "-c", program, env=env | variables))

    return count


def test_a_second_process_compiles_nothing(compilations):
    assert [compilations(), compilations()] == [1, 0]


def test_each_architecture_and_compiler_has_its_own_file(compilations, folder):
    assert [compilations(), compilations("gpu:1"), compilations(DOUBLE_NVRTC_MINOR=1)] == [1, 1, 1]
    assert len(os.listdir(folder)) == 3
    assert compilations() == 0


def test_processes_may_fill_an_empty_cache_together(compilations, folder, tmp_path):
    meet = f"""
import os, time
os.mkdir(f"{tmp_path}/here-{{os.getpid()}}")
deadline = time.monotonic() + 60
while str(os.listdir("{tmp_path}")).count("here-") < 4 and time.monotonic() < deadline:
    time.sleep(0.002)
"""
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda _: compilations(before=meet), range(4)))
    assert max(counts) == 1
    assert [file.suffix for file in folder.iterdir()] == [".kernel"]
    assert compilations() == 0


def test_a_damaged_file_is_compiled_again_and_replaced(compilations, folder):
    compilations()
    (file,) = folder.iterdir()
    whole = file.read_bytes()
    middle = len(whole) // 2
    flipped = whole[:middle] + bytes([whole[middle] ^ 1]) + whole[middle + 1 :]
    for damaged in (b"", whole[:16], whole[:middle], flipped, whole + b"\0"):
        file.write_bytes(damaged)
        assert compilations() == 1
        assert file.read_bytes() != damaged
    assert compilations() == 0


def test_a_file_that_the_driver_refuses_is_compiled_again(compilations):
    compilations()
    assert compilations(before='driver.fail_next(b"cuModuleLoadData", 200)') == 1


def test_a_failed_compilation_is_reported_and_not_kept(compilations):
    fail = """
driver.fail_next(b"nvrtcCompileProgram", 6)
try:
    x.cumsum(0)
except RuntimeError as error:
    assert "NVRTC cannot compile a kernel for sm_90: the double was told to fail" in str(error)
"""
    assert compilations(before=fail) == 2


def test_a_folder_that_cannot_be_written_costs_only_time(compilations, tmp_path):
    """Permissions do not bind root, so these fail for other reasons."""
    (tmp_path / "file").touch()
    for unwritable in ("/proc/self", tmp_path / "file/cache", tmp_path / ("x" * 5000)):
        assert compilations(WHERRY_CACHE_DIR=unwritable) == 1


def test_the_folder_is_the_users_by_default(compilations, tmp_path):
    compilations(WHERRY_CACHE_DIR="", XDG_CACHE_HOME=tmp_path / "xdg", HOME=tmp_path)
    compilations(WHERRY_CACHE_DIR="", XDG_CACHE_HOME="", HOME=tmp_path)
    folders = sorted(file.parent for file in tmp_path.rglob("*.kernel"))
    assert folders == [tmp_path / ".cache/wherry", tmp_path / "xdg/wherry"]
