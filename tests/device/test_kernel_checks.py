"""Every kernel runs clean under Oclgrind, which simulates a device and checks each access."""

import re
import sys
from pathlib import Path

import pytest
from doubles import attempt, unavailable
from paths import ROOT

pytestmark = [pytest.mark.driver, pytest.mark.slow]

WORKLOAD = Path(__file__).with_name("oclgrind_workload.py")
SOURCES = {
    file.stem
    for file in (ROOT / "src/accel/kernels").rglob("*.cl")
    if re.search(r"^KERNEL\(", file.read_text(), re.MULTILINE)
}


@pytest.fixture
def oclgrind(tool, tmp_path):
    """Runs steps of the workload, and returns what went wrong and the sources that were reached."""
    # The command `oclgrind` preloads its library, which dlopen passes by. So it is made a driver.
    driver = next(Path(tool("oclgrind")).parents[1].glob("lib*/**/liboclgrind-rt-icd.so"), None)
    (tmp_path / "oclgrind.icd").write_text(f"{driver or unavailable('Oclgrind has no ICD')}\n")
    env = {"OCL_ICD_VENDORS": tmp_path, "WHERRY_CACHE_DIR": tmp_path, "WHERRY_DEVICE": "cpu"}
    env |= {"OCLGRIND_CHECK_API": 1, "OCLGRIND_DATA_RACES": 1, "OCLGRIND_MAX_ERRORS": 5}

    def run(*steps, options=""):
        # Oclgrind cannot interpret all that its optimiser emits.
        build = {"OCLGRIND_BUILD_OPTIONS": f"-cl-opt-disable {options}"}
        done = attempt(sys.executable, WORKLOAD, *steps, env=env | build)
        log = re.sub(r"(?m)^\d+ warnings? generated\.\n", "", done.stderr)
        clean = done.returncode == 0 and re.fullmatch(r"(in \w+:\n)+", log)
        # A kernel is compiled, and so cached, at its first launch. One name may begin another.
        binaries = [file.read_bytes() for file in tmp_path.glob("*.kernel")]
        names = [[name for name in SOURCES if f"wherry_{name}".encode() in b] for b in binaries]
        return "" if clean else f"{log}status {done.returncode}", {max(n, key=len) for n in names}

    return run


def test_every_kernel_runs_clean(oclgrind):
    faults, reached = oclgrind()
    assert not faults, faults
    assert reached == SOURCES, f"{WORKLOAD.name} must reach {sorted(SOURCES - reached)}"


@pytest.mark.parametrize(
    ("damage", "report"),
    [
        ("-Dbarrier(flags)=", "data race"),
        ("-Dbarrier(flags)=if(get_local_id(0))barrier(flags)", "divergence"),
        ("-Dget_group_id(axis)=(get_group_id(axis)+4)", "Invalid (read|write)"),
        ("-Dwherry_gemm=wherry_gemm_renamed", "OpenCL runtime error"),
    ],
)
def test_a_damaged_kernel_is_reported(oclgrind, damage, report):
    faults, reached = oclgrind("dense_products", options=damage)
    assert re.search(report, faults), faults
    assert reached <= {"gemm"}
