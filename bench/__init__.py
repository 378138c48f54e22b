"""Wherry timed beside its peers: `python -m bench` on the CPU, `python -m bench.gpu` on a GPU.

`families` lists the cases, `harness` checks and times one, and `publish` turns saved results into
a table and a chart.
"""

import os
import sys

# This is read when the peers load, so it is set before any import of them.
# OpenMP workers keep spinning across the gaps in their own turn, and sleep soon after it.
os.environ.setdefault("KMP_BLOCKTIME", "5")
os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")

# Wherry asks for huge pages itself. The peers get them from glibc, which reads its settings only
# when a process starts, so `python -m bench` starts again.
if sys.argv[0] == "-m" and "GLIBC_TUNABLES" not in os.environ:
    os.environ["GLIBC_TUNABLES"] = "glibc.malloc.hugetlb=1"
    os.execv(sys.executable, sys.orig_argv)
