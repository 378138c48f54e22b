"""The library declares the drivers' functions itself. They must be as the makers' headers say."""

import os

import pytest
from doubles import HERE, attempt, toolkit, unavailable
from paths import ROOT

pytestmark = pytest.mark.driver

# The text to replace, its replacement, and what the compiler must then say.
MISTAKES = {
    "cuda": [
        ("cuInit, (unsigned)", "cuInit, (unsigned, int)", "cuInit is declared wrongly"),
        ("cuMemFree_v2, (wh_address)", "cuMemFree_v2, (unsigned)", "cuMemFree_v2 is declared"),
        ("cuMemAlloc_v2, (wh_address *", "cuMemAlloc_v2, (size_t", "cuMemAlloc_v2 is declared"),
        ("cuDeviceTotalMem_v2, (size_t", "cuDeviceTotalMem_v2, (int", "TotalMem_v2 is declared"),
        ("cuMemcpyDtoH_v2", "cuMemcpyDtoH", "cuMemcpyDtoH is an old version"),
        ("X(int, nvrtcVersion", "X(void *, nvrtcVersion", "nvrtcVersion is declared wrongly"),
        ("long long, int, \\", "int, int, \\", "cublasGemmStridedBatchedEx is declared wrongly"),
        ("X(CUBLAS_OP_T, 1)", "X(CUBLAS_OP_T, 2)", "CUBLAS_OP_T has another value"),
    ],
    "opencl": [
        ("clFinish, (void *)", "clFinish, (void *, int)", "clFinish is declared wrongly"),
        ("clGetDeviceIDs, (void *, uint64_t", "clGetDeviceIDs, (void *, int", "IDs is declared"),
        ("X(CL_DEVICE_NAME, 0x102b)", "X(CL_DEVICE_NAME, 1)", "CL_DEVICE_NAME has another value"),
    ],
}


@pytest.fixture(params=MISTAKES)
def driver(request):
    return request.param


@pytest.fixture
def check(driver, tool):
    """Compiles the check, with the library's header taken from a folder."""
    compiler = [tool("g++"), "-std=c++17", "-w", "-fsyntax-only"]
    if driver == "cuda":
        compiler += ["-DCHECK_CUDA", "-isystem", toolkit() / "include"]
    elif attempt(*compiler, "-include", "CL/cl.h", "-xc", os.devnull).returncode:
        unavailable("opencl-c-headers is not installed")
    return lambda folder: attempt(*compiler, "-iquote", folder, HERE / "declarations.cpp")


def test_the_declarations_agree_with_the_headers(check):
    done = check(ROOT / "src/accel/drivers")
    assert done.returncode == 0, done.stderr


def test_each_kind_of_mistake_is_found(driver, check, tmp_path):
    text = (ROOT / f"src/accel/drivers/{driver}_api.h").read_text()
    for right, wrong, _ in MISTAKES[driver]:
        assert right in text
        text = text.replace(right, wrong)
    (tmp_path / f"{driver}_api.h").write_text(text)

    complaints = [line for line in check(tmp_path).stderr.splitlines() if "error:" in line]

    assert len(complaints) == len(MISTAKES[driver]), complaints
    for *_, expected in MISTAKES[driver]:
        assert any(expected in line for line in complaints), expected
