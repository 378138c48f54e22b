"""Training across processes, on MPI. Without `mpiexec` there is one rank, and MPI is not needed."""

from .. import _pickling
from ._collectives import ReduceOp, all_gather, all_reduce, barrier, broadcast
from ._launch import get_local_rank, get_rank, get_world_size, init_parallel_env, is_initialized
from ._matrix import SplitMatrix
from ._parallel import DataParallel
from ._shares import balanced_rows, read_rows

__all__ = [
    "DataParallel",
    "ReduceOp",
    "SplitMatrix",
    "all_gather",
    "all_reduce",
    "balanced_rows",
    "barrier",
    "broadcast",
    "get_local_rank",
    "get_rank",
    "get_world_size",
    "init_parallel_env",
    "is_initialized",
    "read_rows",
]

_pickling.publish(__name__)
