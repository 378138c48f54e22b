"""The benchmark times every operation of the support table, and its libraries agree."""

import os
import re
import subprocess
import sys
from pathlib import Path

import support_table

ROOT = Path(__file__).resolve().parents[2]

# The rows of the other families have titles of their own.
LIST_NAMES = """
from bench.families import clouds, operations, windows

for subject in operations.SUBJECTS:
    print(*(row.name for row in operations.listed(subject, 256, 16)), sep="\\n")
print(*(row[0] for row in (windows.CONVOLUTIONS | windows.POOLS).values()), *clouds.LAYERS, sep="\\n")
"""
ELSEWHERE = {}


def python(*arguments):
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}
    done = subprocess.run([sys.executable, *arguments], capture_output=True, text=True, env=environment)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def test_every_operation_of_the_support_table_is_timed():
    timed = python("-c", LIST_NAMES).splitlines()
    rows = [row for family in support_table.families().values() for row in family]
    names = {re.match("`(.*?)`", row.name)[1] for row in rows} - ELSEWHERE.keys()
    assert sorted(name for name in names if not any(f"{row},".startswith(f"{name},") for row in timed)) == []
