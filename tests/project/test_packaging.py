"""Wherry as users install it: from a wheel, from a git URL, and as a C library.

Each route compiles the library from scratch, so `make packaging` runs these and `make test`
does not. It runs `make wheel` first. The git route installs the last commit, not the working tree.
"""

import os
import re
import shlex
import subprocess
import sys
import tomllib
import zipfile
from pathlib import Path

import pytest
from paths import ROOT

import wherry

pytestmark = pytest.mark.packaging

CLASSIFIERS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["classifiers"]
PYTHONS = re.findall(r"Python :: (3\.\d+)", " ".join(CLASSIFIERS))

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
add_executable(alone user.c)
target_link_libraries(alone PRIVATE wherry::static)
"""


def run(*command: str | Path, cwd: Path, status: int = 0, **variables: str) -> str:
    """The output of a command that cannot see the checkout through PYTHONPATH."""
    env = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    env |= {"CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count()), **variables}
    result = subprocess.run(command, cwd=cwd, env=env, capture_output=True, text=True, timeout=540)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def check_python_install(base: str | Path, requirement: str | Path, folder: Path, **variables):
    """Installs into an empty environment, and uses the result as a program and mypy would."""
    python = folder / "env/bin/python"
    pip = (python, "-m", "pip")
    run(base, "-m", "venv", "env", cwd=folder)
    run(*pip, "install", "--no-compile", requirement, cwd=folder, **variables)
    installed = run(*pip, "freeze", cwd=folder).splitlines()
    assert [line.split("==")[0].split()[0] for line in installed] == ["numpy", "wherry"]

    demo = run(python, "-W", "error", "-m", "wherry", "demo", cwd=folder, **variables)
    assert float(re.search(r"test accuracy: (.*)%", demo)[1]) > 60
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


@pytest.fixture
def wheel():
    """`make wheel` built it from the source archive."""
    [path] = ROOT.glob("dist/wherry-*-cp311-abi3-manylinux_*.whl")
    return path


def test_the_wheel_holds_the_package_and_its_licences(wheel):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
    assert {"wherry/py.typed", "wherry/_C.abi3.so", "wherry/_blas/LICENSE.txt"} <= set(names)
    assert any(name.endswith(".dist-info/licenses/LICENSE") for name in names)
    assert all(name.startswith(("wherry/", "wherry-")) for name in names)
    assert len(list(ROOT.glob("dist/wherry-*.tar.gz"))) == 1


@pytest.mark.parametrize("version", [PYTHONS[0], PYTHONS[-1]])
def test_the_wheel_needs_no_compiler(wheel, version, tool, tmp_path):
    python = sys.executable
    if version != "{}.{}".format(*sys.version_info):
        create = "create", "--yes", "--override-channels", "--channel", "conda-forge"
        run(tool("micromamba"), *create, "--prefix", "./base", f"python={version}", cwd=tmp_path)
        python = tmp_path / "base/bin/python"
    check_python_install(python, wheel, tmp_path, PATH=str(tmp_path / "env/bin"))


def test_git_url_works_outside_the_checkout(tool, tmp_path, monkeypatch):
    tool("git")
    monkeypatch.setenv("CMAKE_ARGS", " ".join(QUICK_BUILD))
    check_python_install(sys.executable, f"git+{ROOT.as_uri()}", tmp_path)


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

    [description] = prefix.rglob("wherry.pc")

    def link(package, source, program):
        search = {"PKG_CONFIG_PATH": str(description.parent)}
        flags = run(pkg_config, "--cflags", "--libs", package, cwd=tmp_path, **search)
        strict = ("-std=c11", "-pedantic", "-Wall", "-Wextra", "-Werror")
        run(cc, *strict, source, "-o", program, *shlex.split(flags), cwd=tmp_path)

    link("wherry", "user.c", "by-pkg-config")
    link("wherry-static", ROOT / "examples/score_gcn.c", "score")
    for program in "by-cmake/user", "by-pkg-config":
        assert run(tmp_path / program, cwd=tmp_path) == "2 0 5\n"
    [archive] = prefix.rglob("libwherry.a")
    exported = run(tool("nm"), "--extern-only", "--defined-only", "-j", archive, cwd=tmp_path)
    headers = "".join(path.read_text() for path in prefix.rglob("*.h"))
    assert "wh_matmul" in exported and set(exported.split()) <= set(re.findall(r"\w+", headers))

    # The static programs need no library, and have the primitives that only a file names.
    prefix.rename(tmp_path / "removed")
    assert run(tmp_path / "by-cmake/alone", cwd=tmp_path) == "2 0 5\n"
    specs = [wherry.static.InputSpec([None, None], layout="coo")] * 2
    wherry.jit.save(lambda a, x: (a @ x.to_dense()).cumsum(1), tmp_path / "score", specs)
    wherry.io.write_matrix_market(tmp_path / "a.mtx", wherry.sparse.diags([2.0, 3.0]))
    assert run(tmp_path / "score", "score", "a.mtx", "a.mtx", cwd=tmp_path) == "4 4\n0 9\n"
