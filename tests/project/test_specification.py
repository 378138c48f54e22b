"""Paddle's own unit tests, run unchanged. Each file gets a process, as they switch modes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from paths import TESTS

import wherry

pytestmark = pytest.mark.numpy

PADDLE_SUPPORT = TESTS / "paddle_support"


def run_paddle_script(
    script: Path, folder: Path, device: str = "cpu"
) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join(filter(None, [str(PADDLE_SUPPORT), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, "-m", "wherry", "run", script],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, "NO_COLOR": "1", "WHERRY_DEVICE": device},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )


COUNTS = {
    "test_sparse_mask_as_op.py": 10,
    "test_sparse_unary_op.py": 46,
    "test_index_fill.py": 65,
    "test_diagonal_scatter.py": 37,
    "test_index_sample_op_xpu.py": 2 + 14 * 10,  # fourteen for each dtype
}


def check_passes_whole(script: Path, folder: Path, device: str) -> None:
    result = run_paddle_script(script, folder, device)

    assert result.returncode == 0, result.stderr
    # That file's bfloat16 class asks for a GPU.
    skips = script.name == "test_diagonal_scatter.py" and not wherry.is_compiled_with_cuda()
    summary = re.findall(r"^Ran (\d+) tests in .*\n\n(.*)$", result.stderr, re.MULTILINE)
    assert summary == [(str(COUNTS[script.name]), "OK (skipped=2)" if skips else "OK")]


@pytest.mark.parametrize("name", [name for name in COUNTS if "xpu" not in name])
def test_paddle_file_passes_whole(shared, tmp_path, name):
    check_passes_whole(shared / "paddle-tests" / name, tmp_path, "cpu")


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=() if "xpu" in name else pytest.mark.slow) for name in COUNTS]
)
def test_paddle_file_passes_whole_with_new_tensors_on_a_device(shared, device, tmp_path, name):
    """As in a Paddle that was built for the device. Much of each file names no place."""
    check_passes_whole(shared / "paddle-tests" / name, tmp_path, device.name)


def test_helper_modules_switch_modes_and_truncate_to_bfloat16(tmp_path):
    script = tmp_path / "script.py"
    script.write_text(
        "import op_test, paddle, utils\n"
        "with utils.static_guard():\n"
        "    with utils.dygraph_guard():\n"
        "        print(paddle.in_dynamic_mode())\n"
        "    print(paddle.in_dynamic_mode())\n"
        "print(paddle.in_dynamic_mode())\n"
        "print(*map(hex, op_test.convert_float_to_uint16([-2.0, 1.999])))\n"
    )

    result = run_paddle_script(script, tmp_path)

    assert result.stdout.split() == ["True", "False", "True", "0xc000", "0x3fff"], result.stderr
