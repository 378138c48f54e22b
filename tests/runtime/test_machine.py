"""Sharing the machine: its cores, and a BLAS that other libraries use too."""

import os
import subprocess
import sys

import pytest
from paths import SUPPORT

pytestmark = pytest.mark.process


def output_of(script, **variables):
    environment = {name: value for name, value in os.environ.items() if "THREADS" not in name}
    return subprocess.run(
        [sys.executable, "-c", script],
        env=environment | variables,
        capture_output=True,
        text=True,
        check=True,
    ).stdout.split()


WORKERS = """
import os
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:1])
import wherry

before = len(os.listdir("/proc/self/task"))
default = wherry.get_num_threads()
wherry.set_num_threads(8)
assert wherry.ones([1 << 20]).sum() == 1 << 20
print(default, wherry.get_num_threads(), len(os.listdir("/proc/self/task")) - before)
"""


@pytest.mark.parametrize(("oversubscribe", "workers"), [("", "0"), ("1", "7")])
def test_no_more_threads_run_than_there_are_cores(oversubscribe, workers):
    assert output_of(WORKERS, WHERRY_OVERSUBSCRIBE=oversubscribe) == ["1", "8", workers]


CALLERS = """
import ctypes, os
import wherry

wherry.set_num_threads(8)
wherry.ones([8192, 200]) @ wherry.ones([200, 200])
blas = ctypes.CDLL(os.environ["WHERRY_BLAS"])
counts = "threads", "most_threads", "most_callers"
print(*(ctypes.c_int.in_dll(blas, name).value for name in counts))
"""


def test_a_shared_blas_gets_its_threads_back_and_no_more_callers_than_it_takes(tool, tmp_path):
    source, library = SUPPORT / "doubles/openblas.c", tmp_path / "libopenblas.so"
    subprocess.run([tool("cc"), "-shared", "-fPIC", source, "-o", library], check=True)
    assert output_of(CALLERS, WHERRY_BLAS=str(library)) == ["5", "1", "3"]


SHARED = """
import ctypes, os, re
import scipy.linalg

paths = re.findall(r"/\\S*scipy.libs/libscipy_openblas\\S*", open("/proc/self/maps").read())
if paths:
    os.environ["WHERRY_BLAS"] = paths[0]
    import wherry

    blas = ctypes.CDLL(paths[0])
    blas.scipy_openblas_set_num_threads(2)
    x = wherry.ones([300, 300])
    print((x @ x).mean().item(), wherry._C.blas().split()[0], blas.scipy_openblas_get_num_threads())
"""


def test_a_real_shared_openblas_keeps_its_threads():
    if not (printed := output_of(SHARED)):
        pytest.skip("this SciPy has another BLAS")
    assert printed == ["300.0", "OpenBLAS", "2"]
