"""Wherry as users install it: from a wheel, from a git URL, and as a C library.

Each route compiles the library from scratch, so `make packaging` runs these and `make test`
does not. The git route installs the last commit, not the working tree.
"""

import os
import shlex
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from paths import ROOT

pytestmark = pytest.mark.packaging


PYTHON_USER = """
import numpy as np
import wherry

a = wherry.sparse.sparse_csr_tensor([0, 1, 2], [1, 0], [2.0, 3.0], [2, 2])
x = wherry.to_tensor([[1.0], [10.0]], stop_gradient=False)
y = wherry.sparse.matmul(a, x)
y.sum().backward()
print(y.numpy().tolist(), x.grad.numpy().tolist())

square = wherry.to_tensor(np.ones((600, 600), "float32"))
print(np.unique(wherry.matmul(square, square).numpy()).tolist())
print(wherry.__file__)
print(open("/proc/self/maps").read())
"""

TYPED_USER = """
import wherry

x = wherry.to_tensor([1.0])
reveal_type(wherry.sparse.mask_as(x, x))
wherry.sparse.mask_as(x, "a mask")
"""

C_USER = r"""
#include <stdio.h>
#include <wherry/wherry.h>

int main(void)
{
    wh_scope scope = wh_scope_begin();
    wh_tensor *indices = wh_from_data((int64_t[]){2, 0, 2}, WH_INT64, 2, (int64_t[]){1, 3});
    wh_tensor *values = wh_from_data((float[]){1, 2, 4}, WH_FLOAT32, 1, (int64_t[]){3});
    float dense[3];
    if (wh_to_data(wh_to_dense(wh_sparse_coo(indices, values, 0, NULL)), dense, sizeof dense)) {
        fputs(wh_error_message(), stderr);
        return 1;
    }
    printf("%g %g %g\n", dense[0], dense[1], dense[2]);
    wh_scope_end(scope, NULL);
    return 0;
}
"""

# The wheel is built as users build it. The other two routes save the compiler's minutes.
QUICK_BUILD = "-DCMAKE_C_FLAGS_RELEASE=-O0", "-DWHERRY_BASELINE_ONLY=ON"

CMAKE_USER = """
cmake_minimum_required(VERSION 3.20)
project(user C)
find_package(wherry CONFIG REQUIRED)
add_executable(user user.c)
target_link_libraries(user PRIVATE wherry::wherry)
"""


def run(*command: str | Path, cwd: Path, status: int = 0, **variables: str) -> str:
    """The output of a command that cannot see the checkout through PYTHONPATH."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **variables}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=540)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def check_python_install(requirement: str | Path, folder: Path) -> None:
    """Installs into an empty environment, and uses the result as a program and mypy would."""
    python = folder / "env/bin/python"
    pip = (sys.executable, "-m", "pip", "--python", python)
    run(sys.executable, "-m", "venv", "--without-pip", "env", cwd=folder)
    run(*pip, "install", "--no-compile", requirement, cwd=folder)
    installed = run(*pip, "freeze", cwd=folder).splitlines()
    assert [line.split("==")[0].split()[0] for line in installed] == ["numpy", "wherry"]

    sparse, dense, location, mapped = run(python, "-c", PYTHON_USER, cwd=folder).split("\n", 3)
    assert sparse == "[[20.0], [3.0]] [[3.0], [2.0]]"
    assert dense == "[600.0]"
    assert Path(location).is_relative_to(folder)
    assert f"{Path(location).parent}/_blas/libscipy_openblas" in mapped

    mypy = (sys.executable, "-m", "mypy", "--strict", "--python-executable", python)
    revealed, mistake, summary = run(*mypy, "-c", TYPED_USER, cwd=folder, status=1).splitlines()
    assert revealed.endswith('.Tensor"')
    assert mistake.endswith("[arg-type]")
    assert summary.startswith("Found 1 error")


def test_wheel_built_from_the_sdist_works_outside_the_checkout(tmp_path):
    run(sys.executable, "-m", "build", "--outdir", tmp_path, ROOT, cwd=tmp_path)

    [wheel] = tmp_path.glob("wherry-*-cp311-abi3-*.whl")
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"wherry/py.typed", "wherry/_C.abi3.so", "wherry/_blas/LICENSE.txt"} <= set(names)
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
    assert all(name.startswith("wherry") for name in names)
    check_python_install(wheel, tmp_path)


def test_git_url_works_outside_the_checkout(tool, tmp_path, monkeypatch):
    tool("git")
    monkeypatch.setenv("CMAKE_ARGS", " ".join(QUICK_BUILD))
    check_python_install(f"git+{ROOT.as_uri()}", tmp_path)


def test_c_library_installs_without_python_for_cmake_and_pkg_config(tool, tmp_path):
    cmake, pkg_config, cc = tool("cmake"), tool("pkg-config"), tool("cc")
    run(
        cmake,
        "-S",
        ROOT,
        "-B",
        "build",
        "-DCMAKE_DISABLE_FIND_PACKAGE_Python=ON",
        *QUICK_BUILD,
        cwd=tmp_path,
    )
    run(cmake, "--build", "build", cwd=tmp_path)
    run(cmake, "--install", "build", "--prefix", tmp_path / "staged", cwd=tmp_path)
    prefix = (tmp_path / "staged").rename(tmp_path / "prefix")
    (tmp_path / "build").rename(tmp_path / "gone")
    (tmp_path / "user.c").write_text(C_USER)
    (tmp_path / "CMakeLists.txt").write_text(CMAKE_USER)

    run(cmake, "-S", ".", "-B", "by-cmake", f"-DCMAKE_PREFIX_PATH={prefix}", cwd=tmp_path)
    run(cmake, "--build", "by-cmake", cwd=tmp_path)
    assert run(tmp_path / "by-cmake/user", cwd=tmp_path) == "2 0 5\n"

    [description] = prefix.rglob("wherry.pc")
    search, libraries = str(description.parent), str(description.parents[1])
    flags = run(pkg_config, "--cflags", "--libs", "wherry", cwd=tmp_path, PKG_CONFIG_PATH=search)
    strict = ("-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror")
    run(cc, *strict, "user.c", "-o", "by-pkg-config", *shlex.split(flags), cwd=tmp_path)
    assert run(tmp_path / "by-pkg-config", cwd=tmp_path, LD_LIBRARY_PATH=libraries) == "2 0 5\n"
