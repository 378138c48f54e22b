"""Wherry timed beside its peers: `python -m bench` on the CPU, `python -m bench.gpu` on a GPU.

`families` lists the cases, `harness` checks and times one, and `publish` turns saved results into
a table and a chart.
"""

import os

# This is read when the peers load, so it is set before any import of them.
# OpenMP workers keep spinning across the gaps in their own turn, and sleep soon after it.
os.environ.setdefault("KMP_BLOCKTIME", "5")
