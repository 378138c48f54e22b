"""The benchmark times every operation of the support table, so a new one cannot be slow unseen."""

import os
import re
import subprocess
import sys
from itertools import chain
from pathlib import Path

import support_table

ROOT = Path(__file__).resolve().parents[2]

# The benchmark changes the environment, so it is imported in another process.
LIST_NAMES = """
from bench.families import clouds, operations, windows

names = [row.name for name in operations.SUBJECTS for row in operations.listed(name, 256, 16)]
names += [row[0] for row in (*windows.CONVOLUTIONS.values(), *windows.POOLS.values())]
print(*names, *clouds.LAYERS, sep="\\n")
"""
# The families that time these under titles of their own.
ELSEWHERE = {
    "patterns": ["coalesce", "sparse.add", "to_sparse_coo", "to_sparse_csr"],
    "sequences": ["RNN", "SimpleRNNCell", "scaled_dot_product_attention"],
}


def test_every_operation_of_the_support_table_is_timed():
    environment = os.environ | {"PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}
    listed = subprocess.check_output([sys.executable, "-c", LIST_NAMES], env=environment, text=True)
    timed = [f"{name}," for name in chain(listed.splitlines(), *ELSEWHERE.values())]
    rows = chain(*support_table.families().values())
    names = {re.match("`(.*?)`", row.name)[1] + "," for row in rows}
    assert sorted(name for name in names if not any(row.startswith(name) for row in timed)) == []
