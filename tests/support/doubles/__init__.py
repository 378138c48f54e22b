"""Builds the stand-ins for drivers, and runs tests in processes that load them."""

import inspect
import os
import subprocess
import sys
from functools import wraps
from pathlib import Path

from paths import ROOT, SUPPORT

HERE = Path(__file__).resolve().parent
C_OPTIONS = ["-std=c11", "-D_GNU_SOURCE", f"-I{ROOT}/src", f"-I{ROOT}/include"]


def attempt(*command, env=None, **options):
    """Run `command` with `env` added to the environment."""
    env = os.environ | {name: str(value) for name, value in (env or {}).items()}
    command = [str(word) for word in command]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=500, **options)


def run(*command, **options):
    """Return the output of a command that must succeed."""
    done = attempt(*command, **options)
    assert done.returncode == 0, f"status {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stdout


def in_front(variable, *folders):
    return {variable: os.pathsep.join(filter(None, [*map(str, folders), os.environ.get(variable)]))}


def unavailable(reason):
    import conftest  # Slow to import, and of no use to the child processes.

    conftest.unavailable(reason)


def toolkit():
    """Return the folder of CUDA's toolkit, or else that of NVIDIA's wheels."""
    folders = [os.environ.get("CUDA_HOME")]
    folders += [Path(f, "nvcc").resolve().parents[1] for f in os.get_exec_path() if f.strip("/")]
    folders += ["/usr/local/cuda", *(Path(f, "nvidia/cu13") for f in sys.path)]
    for folder in map(Path, filter(None, folders)):
        if (folder / "include/nvrtc.h").is_file():
            return folder
    unavailable("neither CUDA's toolkit nor the dependency group 'cuda' is installed")


def library(tool, path, *arguments):
    options = ["-O1", "-Wall", "-Werror", "-shared", "-fPIC", f"-Wl,-z,defs,-soname,{path.name}"]
    path.parent.mkdir(parents=True, exist_ok=True)
    run(tool("gcc"), *C_OPTIONS, *options, "-o", path, *arguments)
    return path


def built_once(build):
    """Turn `build(tool, folder)` into a function of the fixtures `tool` and `tmp_path_factory`."""
    results = []

    @wraps(build)
    def get(tool, tmp_path_factory):
        if not results:
            results.append(build(tool, tmp_path_factory.mktemp(build.__name__)))
        return results[0]

    return get


def nvrtc(tool, folder, driver, version=(13, 0), architectures=(75, 80, 90)):
    """Put a double of NVRTC, for the double `driver`, into `folder`, and return its path."""
    major, minor = version
    names = [f'-DCOMPILER="{tool("g++")}"', f'-DDIALECT="{HERE}/dialect.hpp"', f"-DMAJOR={major}"]
    names += [f"-DMINOR={minor}", "-DARCHITECTURES=" + ",".join(map(str, architectures))]
    library(tool, folder / f"libnvrtc-builtins.so.{major}.{minor}", "-xc", os.devnull)
    return library(tool, folder / f"libnvrtc.so.{major}", HERE / "nvrtc.c", *names, driver)


def cublas(tool, folder, driver, version=(13, 0)):
    """Put a double of cuBLAS into `folder`. It needs a libcublasLt, and has no path to it."""
    major, minor = version
    light = library(tool, folder / f"libcublasLt.so.{major}", "-xc", os.devnull)
    options = [f"-DMAJOR={major}", f"-DMINOR={minor}", driver, "-lm", "-Wl,--no-as-needed", light]
    return library(tool, folder / f"libcublas.so.{major}", HERE / "cublas.c", *options)


@built_once
def cuda(tool, folder):
    """Return the environment of a machine with two GPUs, which has a cache of its own."""
    lib = folder / "lib"
    driver = library(tool, lib / "libcuda.so.1", HERE / "driver.c", HERE / "threads.c")
    nvrtc(tool, lib, driver)
    (lib / "libnvrtc-builtins.so.13.1").symlink_to("libnvrtc-builtins.so.13.0")
    cublas(tool, lib, driver)
    return in_front("LD_LIBRARY_PATH", lib) | {
        "CUDA_HOME": folder,
        "WHERRY_CACHE_DIR": folder / "cache",
        "TMPDIR": folder,
    }


@built_once
def opencl_without_double(tool, folder):
    """Return the environment of a machine whose OpenCL devices have no double precision."""
    real = run(tool("gcc"), "-print-file-name=libOpenCL.so.1").strip()
    if not os.path.isabs(real):
        unavailable("no OpenCL loader is installed")
    # Both have one name, so the shim depends on the real loader through a link with another.
    link = library(tool, folder / "libloader.so", "-xc", os.devnull)
    library(tool, folder / "libOpenCL.so.1", HERE / "no_double.c", "-Wl,--no-as-needed", link)
    link.unlink()
    link.symlink_to(real)
    return in_front("LD_LIBRARY_PATH", folder)


@built_once
def hider(tool, folder):
    return library(tool, folder / "hider.so", HERE / "hider.c")


def isolated(machine=None, without=(), **variables):
    """Make a test run in a new process, on `machine`, less the libraries named in `without`."""

    def decorate(body):
        def test(request, tool, tmp_path_factory):
            file = Path(inspect.getfile(body))
            env = in_front("PYTHONPATH", file.parent, SUPPORT) | variables
            env["WHERRY_DEVICE"] = "cpu"
            if machine is opencl_without_double:
                request.getfixturevalue("device")
            if machine:
                env |= machine(tool, tmp_path_factory)
            if without:
                env |= {"LD_AUDIT": hider(tool, tmp_path_factory), "HIDDEN": " ".join(without)}
            code = f"import {file.stem}; {file.stem}.{body.__name__}.body()"
            run(sys.executable, "-X", "faulthandler", "-c", code, env=env)

        test.body = body
        return test

    return decorate
