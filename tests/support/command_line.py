"""Running `python -m wherry` in a process of its own."""

import os
import subprocess
import sys


def command(*arguments, status=0, **variables):
    result = subprocess.run(
        [sys.executable, "-m", "wherry", *arguments],
        env=os.environ | variables,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result
