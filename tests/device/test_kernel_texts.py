"""Every variant of every kernel compiles: with NVRTC, and as OpenCL C without double precision."""

import os
import re
from concurrent.futures import ThreadPoolExecutor

import pytest
from doubles import C_OPTIONS, HERE, attempt, run, toolkit
from paths import ROOT

pytestmark = pytest.mark.driver

SOURCES = [
    "accel/drivers/cuda_toolkit",
    "accel/drivers/cuda_nvrtc",
    "accel/devices",
    "accel/sources",
]
SOURCES += ["base/alloc", "tensor/dtype", "base/error", "base/free_list", "base/thread"]
SOURCES += ["base/admission", "base/system_limits", "base/lock"]
KERNELS = ROOT / "src/accel/kernels"


@pytest.fixture(scope="session")
def texts(tool, built, tmp_path_factory):
    """The program of doubles/texts.c. The library hides what it calls, so it has its own copy."""
    folder = tmp_path_factory.mktemp("texts")
    files = {file.stem: file for file in [*ROOT.glob("src/tensor/*.h"), *KERNELS.rglob("*.*")]}
    embed = [f"-DOUTPUT={folder}/embedded.c", "-DFILES=" + ",".join(map(str, files.values()))]
    run(tool("cmake"), *embed, "-P", ROOT / "cmake/embed.cmake")
    sources = [HERE / "texts.c", folder / "embedded.c", *(ROOT / f"src/{s}.c" for s in SOURCES)]
    only_what_is_used = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
    options = [*C_OPTIONS, f"-I{built('generated/fused_kernels.h').parent}", *only_what_is_used]
    run(tool("gcc"), *options, *sources, "-o", folder / "texts", "-ldl")
    return folder / "texts"


def written(texts, folder, dialect, has_double):
    run(texts, dialect, int(has_double), cwd=folder)
    return sorted(folder.iterdir())


def shared_out(function, files):
    count = min(len(os.sched_getaffinity(0)), len(files))
    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(function, [files[first::count] for first in range(count)]))


@pytest.fixture
def nvrtc(texts):
    env = {"CUDA_HOME": toolkit(), "CUDA_CACHE_DISABLE": 1}
    return lambda architecture, files: attempt(texts, architecture, *files, env=env)


@pytest.fixture
def clang(tool):
    options = ["-xcl", "-cl-std=CL1.2", "--target=spir64", "-w", "-fsyntax-only"]
    options += ["-Xclang", "-cl-ext=-cl_khr_fp64"]
    return lambda files: attempt(tool("clang"), *options, *files)


def test_every_file_with_a_kernel_has_variants(texts, tmp_path):
    listed = {file.name.split("-")[0] for file in written(texts, tmp_path, "cuda", True)}
    files = [
        f for f in KERNELS.rglob("*.cl") if re.search(r"^KERNEL\(", f.read_text(), re.MULTILINE)
    ]
    assert listed == {f"wherry_{file.stem}" for file in files}


@pytest.mark.parametrize("architecture", [pytest.param(80, marks=pytest.mark.slow), 90])
def test_nvrtc_compiles_every_variant(texts, nvrtc, tmp_path, architecture):
    files = written(texts, tmp_path, "cuda", True)

    for done in shared_out(lambda some: nvrtc(architecture, some), files):
        assert done.returncode == 0, done.stderr

    for file in files:
        cubin = file.with_suffix(".cubin").read_bytes()
        assert cubin.startswith(b"\x7fELF") and f"sm_{architecture}".encode() in cubin
        assert f".text.{file.name.split('-')[0]}\0".encode() in cubin


def test_nvrtc_refuses_a_broken_text(texts, nvrtc, tmp_path):
    file = written(texts, tmp_path, "cuda", True)[0]
    file.write_text(file.read_text().replace("threadIdx.x", "get_local_id(0)"))
    done = nvrtc(90, [file])
    assert done.returncode == 1
    assert re.search("cannot compile a kernel for sm_90.*get_local_id", done.stderr, re.DOTALL)


def test_no_text_for_a_device_without_double_needs_it(texts, clang, tmp_path):
    for done in shared_out(clang, written(texts, tmp_path, "opencl", False)):
        assert done.returncode == 0, done.stderr


def test_a_text_that_needs_double_is_found(texts, clang, tmp_path):
    file = written(texts, tmp_path, "opencl", False)[0]
    file.write_text(file.read_text().replace("typedef float wh_wide", "typedef double wh_wide"))
    done = clang([file])
    assert done.returncode == 1 and "cl_khr_fp64" in done.stderr
