"""Which NVRTC and cuBLAS are found, on machines that are made of doubles."""

import os
import re
import shutil
import sys
import tomllib

import doubles
import pytest
from doubles import attempt, in_front, run, toolkit
from paths import ROOT

pytestmark = pytest.mark.driver

RELEASES = {
    (12, 4): (70, 75, 80, 86, 87, 89, 90),
    (12, 8): (70, 75, 80, 86, 87, 89, 90, 100, 101, 120),
    (13, 0): (75, 80, 86, 87, 89, 90, 100, 103, 110, 120, 121),
}
WORK = """
import wherry
x = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]], place="gpu:0")
assert (x @ x @ x).cumsum(0).tolist() == [[37, 54], [118, 172]]
"""


@pytest.fixture(scope="session")
def stock(tool, tmp_path_factory):
    """A folder with the driver, and one with the libraries of each release."""
    folder = tmp_path_factory.mktemp("stock")
    driver = doubles.cuda(tool, tmp_path_factory)["CUDA_HOME"] / "lib/libcuda.so.1"
    (folder / driver.name).symlink_to(driver)
    for version, architectures in RELEASES.items():
        doubles.nvrtc(tool, folder / str(version), driver, version, architectures)
        doubles.cublas(tool, folder / str(version), driver, version)
    return folder


class Machine:
    """One GPU and its driver. The only NVRTC and cuBLAS are those that a test installs."""

    def __init__(self, root, stock, env):
        self.root, self.stock = root, stock
        self.env = env | in_front("PYTHONPATH", root / "first", root / "second")
        self.env |= in_front("LD_LIBRARY_PATH", stock, root / "loader")
        self.env |= {"CUDA_HOME": root / "home", "CONDA_PREFIX": root / "conda", "SHOWN": root}
        self.env |= {"HIDDEN": "libnvrtc libcublas", "DOUBLE_GPUS": 1, "WHERRY_DEVICE": "cpu"}
        self.env |= {"OCL_ICD_VENDORS": root / "none"}

    def install(self, version, folder, files="*"):
        (self.root / folder).mkdir(parents=True, exist_ok=True)
        for file in (self.stock / str(version)).glob(files):
            shutil.copy(file, self.root / folder)
        return self.root / folder

    def python(self, *arguments, **variables):
        done = attempt(sys.executable, *arguments, env=self.env | variables)
        assert done.returncode == 0, done.stderr
        return done

    def info(self, **variables):
        done = self.python("-m", "wherry", "info", **variables)
        assert not done.stderr
        lines = done.stdout.replace(f"{self.root}/", "").splitlines()
        return dict(line.split(": ", 1) for line in lines)

    def libraries(self, **variables):
        info = self.info(**variables)
        return info["NVRTC of gpu:0"], info["cuBLAS of gpu:0"]


@pytest.fixture
def machine(tool, tmp_path_factory, tmp_path, stock):
    env = {"LD_AUDIT": doubles.hider(tool, tmp_path_factory), "TMPDIR": tmp_path}
    return Machine(tmp_path, stock, env | {"WHERRY_CACHE_DIR": stock / "cache"})


@pytest.mark.slow
def test_the_places_are_searched_in_order(machine):
    places = ["home/lib64", "home/lib", "first/nvidia/cu13/lib", "second/nvidia/cu13/lib"]
    places += ["conda/lib", "loader"]
    for place in places:
        machine.install((13, 0), place)
    for place in places:
        assert machine.libraries() == (
            f"13.0 for sm_90 ({place}/libnvrtc.so.13)",
            f"13.0 ({place}/libcublas.so.13)",
        )
        shutil.rmtree(machine.root / place)


def test_the_extras_wheels_serve(machine):
    """The wheel nvidia-cuda-nvrtc-cu12 fills nvidia/cuda_nvrtc/lib, and so on."""
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for site, wheel in zip(
        ["first", "second"], project["optional-dependencies"]["cuda"], strict=True
    ):
        name = re.match(r"nvidia-(.+)-cu12\b", wheel)[1].replace("-", "_")
        machine.install((12, 4), f"{site}/nvidia/{name}/lib", f"lib{name.split('_')[-1]}*")
    served = WORK + "print(wherry._C.cublas_products())"
    done = machine.python("-c", served)
    assert (done.stdout, done.stderr) == ("2\n", "")


def test_an_older_release_in_cuda_home_comes_before_a_newer_one_elsewhere(machine):
    machine.install((12, 4), "home/lib64")
    machine.install((13, 0), "loader")
    assert all(text.startswith("12.4") for text in machine.libraries())


def test_a_broken_candidate_does_not_end_the_search(machine, tool):
    machine.install((13, 0), "home/lib64")
    for name in ("libnvrtc.so.13", "libcublas.so.13"):
        (machine.root / "home/lib64" / name).write_text("no library")
        doubles.library(tool, machine.root / "home/lib" / name, "-xc", os.devnull)
    machine.install((12, 4), "first/nvidia/cuda_nvrtc/lib", "libnvrtc.*")  # without its builtins
    machine.install((12, 4), "first/nvidia/cublas/lib", "libcublas.*")  # without libcublasLt
    machine.install((13, 0), "loader")
    assert all("(loader/" in text for text in machine.libraries())


@pytest.mark.slow
def test_a_release_that_knows_the_gpu_comes_before_one_that_does_not(machine):
    machine.install((12, 4), "home/lib64")
    machine.install((12, 8), "loader")
    assert machine.libraries(DOUBLE_ARCHITECTURE=120) == (
        "12.8 for sm_120 (loader/libnvrtc.so.12)",
        "12.8 (loader/libcublas.so.12)",
    )


@pytest.mark.parametrize(
    ("release", "architecture", "target"),
    [((12, 8), 103, "sm_100"), ((12, 8), 110, "compute_100"), ((12, 4), 120, "compute_90")],
)
@pytest.mark.slow
def test_a_newer_gpu_gets_an_older_cubin_or_ptx(machine, release, architecture, target):
    machine.install(release, "home/lib64")
    assert f" for {target} " in machine.libraries(DOUBLE_ARCHITECTURE=architecture)[0]
    machine.python("-c", WORK, DOUBLE_ARCHITECTURE=architecture)


@pytest.mark.slow
def test_a_cubin_comes_before_ptx(machine):
    machine.install((12, 4), "home/lib64")
    machine.install((12, 8), "conda/lib")
    assert machine.libraries(DOUBLE_ARCHITECTURE=121)[0].startswith("12.8 for sm_120")


@pytest.mark.slow
def test_nothing_is_taken_that_the_driver_cannot_run(machine):
    machine.install((13, 0), "home/lib64")
    machine.install((12, 8), "home/lib")
    assert machine.libraries(DOUBLE_DRIVER=12040)[0].startswith("12.8 for sm_90")
    info = machine.info(DOUBLE_DRIVER=12040, DOUBLE_ARCHITECTURE=110)
    assert re.search(r"libnvrtc.so.12 .* too new for the driver.*wherry\[cuda\]", info["CUDA"])


@pytest.mark.slow
def test_each_gpu_gets_the_release_that_suits_it(machine):
    volta_and_ampere = {"DOUBLE_ARCHITECTURE": 70, "DOUBLE_GPUS": 2}
    machine.install((13, 0), "home/lib64")
    info = machine.info(**volta_and_ampere)
    assert info["devices"] == "cpu, gpu:1 (Double 80)"
    assert re.search("gpu:0 .* 7.0 .*libnvrtc.so.13 has dropped the GPU", info["CUDA"])

    machine.install((12, 8), "loader")
    info = machine.info(**volta_and_ampere)
    found = [info[f"{name} of gpu:{i}"][:4] for i in (0, 1) for name in ("NVRTC", "cuBLAS")]
    assert found == ["12.8", "12.8", "13.0", "13.0"]
    machine.python("-c", WORK + WORK.replace("gpu:0", "gpu:1"), **volta_and_ampere)


def test_cublas_is_not_mixed_with_a_release_that_another_library_has_loaded(machine):
    machine.install((12, 4), "home/lib64")
    theirs = machine.install((12, 8), "first/nvidia/cublas/lib", "libcublas*")
    program = f"import ctypes; ctypes.CDLL('{theirs}/libcublasLt.so.12')\n"
    program += "import wherry; print(wherry._C.cuda_libraries(0)[1])"
    assert machine.python("-c", program).stdout.startswith("12.8")


def test_the_user_is_told_once_that_there_is_no_cublas(machine):
    machine.install((13, 0), "home/lib64", "libnvrtc*")
    remedy = r"no cuBLAS was found .* much slower; pip install .*'wherry\[cuda\]'.*"
    assert re.fullmatch(remedy, machine.libraries()[1])
    assert re.fullmatch(f"wherry: warning: gpu:0: {remedy}\n", machine.python("-c", WORK).stderr)


@pytest.mark.slow
def test_the_demo_says_why_it_does_not_use_the_gpu(machine):
    demo = ["-m", "wherry", "demo", "--epochs", 1]
    assert re.search(r"device: cpu \(.*no NVRTC.*wherry\[cuda\]", machine.python(*demo).stdout)
    machine.install((13, 0), "home/lib64")
    assert "device: cpu (--device gpu trains on the GPU)" in machine.python(*demo).stdout


@pytest.mark.slow
def test_the_real_libraries_are_found(machine):
    env = machine.env | {"CUDA_HOME": toolkit(), "SHOWN": toolkit(), "DOUBLE_DRIVER": 20000}
    info = run(sys.executable, "-m", "wherry", "info", env=env)
    assert re.search(rf"NVRTC of gpu:0: 1\d\.\d+ for sm_90 \({toolkit()}/lib", info)
    assert re.search(rf"cuBLAS of gpu:0: 1\d\.\d+ \({toolkit()}/lib", info)
