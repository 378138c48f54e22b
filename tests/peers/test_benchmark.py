"""The benchmark times every operation of the support table, so a new one cannot be slow unseen."""

import json
import os
import re
import shutil
import subprocess
import sys
from itertools import chain
from pathlib import Path

import support_table

ROOT = Path(__file__).resolve().parents[2]
ENVIRONMENT = os.environ | {"PYTHONPATH": f"{ROOT}:{os.environ.get('PYTHONPATH', '')}"}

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
    listed = subprocess.check_output([sys.executable, "-c", LIST_NAMES], env=ENVIRONMENT, text=True)
    timed = [f"{name}," for name in chain(listed.splitlines(), *ELSEWHERE.values())]
    rows = chain(*support_table.families().values())
    names = {re.match("`(.*?)`", row.name)[1] + "," for row in rows}
    assert sorted(name for name in names if not any(row.startswith(name) for row in timed)) == []


def test_graph_networks_agree_with_their_peers_and_have_targets(tmp_path):
    """Only `make bench` installs DGL, so without it its rows hold Wherry's figure alone."""
    saved = tmp_path / "bench.json"
    command = [sys.executable, "-m", "bench", "networks", "--small", "--rounds=1", "--save", saved]
    subprocess.run(command, env=ENVIRONMENT, check=True)  # it fails if answers differ
    report = json.loads(saved.read_text())

    has_dgl = Path(sys.prefix, "dgl/bin/python").exists()
    assert ("DGL ABSENT" in report["machine"]) != has_dgl
    peers = {mean["work"]: {"Wherry"} for mean in report["means"] if mean["target"]}
    assert len(peers) == 10
    for mean in report["means"]:
        if has_dgl or mean["against"] != "DGL":
            peers[mean["work"]].add(mean["against"])
    assert {row["work"]: set(row["figures"]) for row in report["results"]} == peers
    assert all(figure > 0 for row in report["results"] for figure in row["figures"].values())


def test_without_micromamba_dgl_is_left_out(tmp_path):
    (tmp_path / "realpath").symlink_to(shutil.which("realpath"))
    command = [shutil.which("sh"), ROOT / "bench/install-dgl.sh", tmp_path / "dgl"]
    done = subprocess.run(command, env={"PATH": str(tmp_path)}, capture_output=True, check=True)

    assert b"the benchmark will run without it" in done.stderr
    assert not (tmp_path / "dgl").exists()
