"""The benchmark's matrices, and each library's copy of them."""

import warnings
from functools import cache
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse
import torch

import wherry

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"

warnings.filterwarnings("ignore", "Sparse CSR tensor support is in beta")


def csr(matrix: scipy.sparse.sparray) -> scipy.sparse.csr_array:
    """Sorted float32 CSR with 32-bit indices, which every peer does best on."""
    result = scipy.sparse.csr_array(matrix, dtype=np.float32)
    result.sum_duplicates()
    result.indptr, result.indices = result.indptr.astype(np.int32), result.indices.astype(np.int32)
    return result


@cache
def matrices() -> dict[str, scipy.sparse.csr_array]:
    paths = sorted((DATA / "matrices").glob("*.mtx.gz"))
    return {p.name.removesuffix(".mtx.gz"): csr(scipy.io.mmread(p, spmatrix=False)) for p in paths}


def dense(rows: int, columns: int, seed: int = 0) -> np.ndarray:
    """Random float32 numbers, in memory that PyTorch has aligned to a cache line."""
    generator = torch.Generator().manual_seed(seed)
    return torch.rand(rows, columns, generator=generator).sub_(0.5).numpy()


def wherry_csr(a: scipy.sparse.csr_array) -> wherry.Tensor:
    return wherry.sparse.sparse_csr_tensor(a.indptr, a.indices, a.data, list(a.shape))


def torch_csr(a: scipy.sparse.csr_array) -> torch.Tensor:
    parts = map(torch.from_numpy, (a.indptr, a.indices, a.data))
    return torch.sparse_csr_tensor(*parts, a.shape, check_invariants=False)
