"""Paddle's own unit tests, run unchanged. Each file gets a process, as they switch modes."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

SUPPORT = Path(__file__).resolve().parent / "paddle_support"


def run_paddle_script(script: Path, folder: Path) -> subprocess.CompletedProcess[str]:
    path = os.pathsep.join(filter(None, [str(SUPPORT), os.environ.get("PYTHONPATH")]))
    return subprocess.run(
        [sys.executable, "-m", "wherry", "run", script],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": path, "NO_COLOR": "1"},
        capture_output=True,
        text=True,
        timeout=240,
        check=False,
    )


@pytest.mark.parametrize(
    ("name", "count", "verdict"),
    [
        ("test_sparse_mask_as_op.py", 10, "OK"),
        ("test_sparse_unary_op.py", 46, "OK"),
        ("test_index_fill.py", 65, "OK"),
        # Its bfloat16 class asks for an accelerator.
        ("test_diagonal_scatter.py", 37, "OK (skipped=2)"),
    ],
)
def test_paddle_file_passes_whole(shared, tmp_path, name, count, verdict):
    result = run_paddle_script(shared / "paddle-tests" / name, tmp_path)

    assert result.returncode == 0, result.stderr
    summary = re.findall(r"^Ran (\d+) tests in .*\n\n(.*)$", result.stderr, re.MULTILINE)
    assert summary == [(str(count), verdict)]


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
