"""Wherry timed beside its peers. Run it with `make bench [ONLY="spmm gcn"]`.

A family of rows is a module with a `cases()` generator, named in `__main__.FAMILIES`.
"""

import ctypes
import os

# These are read when the peers load, so they are set before any import of them.
# OpenMP workers keep spinning across the gaps in their own turn, and sleep soon after it.
os.environ.setdefault("KMP_BLOCKTIME", "10")

# glibc keeps freed memory, which spares the peers a page fault for each page of each result.
M_TRIM_THRESHOLD, M_MMAP_MAX = -1, -4
ctypes.CDLL(None).mallopt(M_MMAP_MAX, 0)
ctypes.CDLL(None).mallopt(M_TRIM_THRESHOLD, -1)
