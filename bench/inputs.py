"""The operands, made by PyTorch on its device, and each library's copy of them."""

import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache, cached_property
from itertools import product
from pathlib import Path

import numpy as np
import torch

import wherry

from .case import Setup

SHARED = os.environ.get("WHERRY_SHARED") or Path(__file__).resolve().parents[2] / "shared"
DATA = Path(SHARED, "data")

DEGREE, SKEW = 12, 2.3  # at 2 million entries the longest row has about 10,000
DISTINCT_ROWS = 4099

warnings.filterwarnings("ignore", "Sparse (CSR tensor support|invariant checks)")


def to_wherry(x: torch.Tensor) -> wherry.Tensor:
    return wherry.to_tensor(x.cpu().numpy())


def trainable(x):
    """A new leaf on the same memory, in PyTorch or behind Paddle's API."""
    x = x.detach()
    if isinstance(x, torch.Tensor):
        return x.requires_grad_()
    x.stop_gradient = False
    return x


@contextmanager
def wherry_on_cpu() -> Iterator[None]:
    device = wherry.get_device()
    wherry.set_device("cpu")
    try:
        yield
    finally:
        wherry.set_device(device)


def generator(device: str, seed: int = 0) -> dict:
    return {"device": device, "generator": torch.Generator(device).manual_seed(seed)}


class Dense:
    """Numbers in [-0.5, 0.5). Each library draws the rows from one table, on its own device."""

    def __init__(self, setup: Setup, rows: int, *width: int, seed: int = 0) -> None:
        random, dtype = generator(setup.torch_device, seed), getattr(torch, setup.dtype)
        distinct = min(rows, DISTINCT_ROWS, (1 << 20) // max(width, default=1))
        self.shape = (rows, *width)
        self._table = torch.rand(distinct, *width, dtype=dtype, **random) - 0.5
        self._picks = torch.randperm(rows, dtype=torch.int32, **random) % distinct

    @cached_property
    def wherry(self) -> wherry.Tensor:
        return to_wherry(self._table).index_select(to_wherry(self._picks))

    @cached_property
    def torch(self) -> torch.Tensor:
        return self._table.index_select(0, self._picks)


@dataclass
class Matrix:
    """Sorted CSR without duplicates. Its indices have 32 bits, which every peer does best on."""

    shape: tuple[int, int]
    crows: torch.Tensor
    cols: torch.Tensor
    values: torch.Tensor

    @staticmethod
    def from_keys(shape: tuple[int, int], keys: torch.Tensor) -> "Matrix":
        """Random values at the rising positions `row * columns + column`."""
        starts = torch.arange(shape[0] + 1, device=keys.device) * shape[1]
        values = torch.rand(len(keys), **generator(keys.device.type, 1)) - 0.5
        return Matrix(
            shape, torch.searchsorted(keys, starts).int(), (keys % shape[1]).int(), values
        )

    @staticmethod
    def from_wherry(x: wherry.Tensor, device: str) -> "Matrix":
        parts = x.crows(), x.cols(), x.values()
        crows, cols, values = (torch.from_numpy(part.numpy()).to(device) for part in parts)
        return Matrix(tuple(x.shape), crows.int(), cols.int(), values)

    @property
    def entries(self) -> int:
        return len(self.cols)

    @property
    def nbytes(self) -> int:
        return self.crows.nbytes + self.cols.nbytes + self.values.nbytes

    @cached_property
    def rows(self) -> torch.Tensor:
        return torch.repeat_interleave(self.crows.diff()).int()

    def keys(self) -> torch.Tensor:
        return self.rows.long() * self.shape[1] + self.cols

    @cached_property
    def transposed(self) -> tuple["Matrix", torch.Tensor]:
        """The transpose, and where each of its entries is in this matrix."""
        keys, order = (self.cols.long() * self.shape[0] + self.rows).sort()
        pattern = Matrix.from_keys(self.shape[::-1], keys)
        return replace(pattern, values=self.values[order]), order.int()

    def torch_csr(self, values: torch.Tensor | None = None) -> torch.Tensor:
        parts = self.crows, self.cols, self.values if values is None else values, self.shape
        return torch.sparse_csr_tensor(*parts, device=self.cols.device, check_invariants=False)

    def torch_coo(self) -> torch.Tensor:
        parts = torch.stack([self.rows, self.cols]).long(), self.values, self.shape
        options = {"device": self.cols.device, "check_invariants": False, "is_coalesced": True}
        return torch.sparse_coo_tensor(*parts, **options)

    def scipy(self):
        from scipy.sparse import csr_array  # the GPU benchmark does without SciPy

        return csr_array((self.values.numpy(), self.cols.numpy(), self.crows.numpy()), self.shape)

    def scipy_coo(self):
        result = self.scipy().tocoo()
        result.has_canonical_format = True
        return result

    def new_wherry_csr(self) -> wherry.Tensor:
        crows, cols = self.crows.cpu().numpy(), self.cols.cpu().numpy()
        return wherry.sparse.sparse_csr_tensor(crows, cols, to_wherry(self.values), self.shape)

    def new_wherry_coo(self) -> wherry.Tensor:
        indices = torch.stack([self.rows, self.cols]).cpu().numpy()
        return wherry.sparse.sparse_coo_tensor(indices, to_wherry(self.values), self.shape)

    wherry_csr = cached_property(new_wherry_csr)
    wherry_coo = cached_property(new_wherry_coo)


def from_positions(nodes: int, keys: torch.Tensor) -> Matrix:
    """A square matrix from `row * nodes + column`, in any order and with repeats."""
    keys = torch.from_numpy(np.sort(keys.numpy())) if keys.is_cpu else keys.sort().values
    return Matrix.from_keys((nodes, nodes), keys.unique_consecutive())


def power_law(entries: int, device: str, nodes: int = 0) -> Matrix:
    """A directed graph with hubs, whose nodes are numbered at random."""
    nodes, random = nodes or entries // DEGREE, generator(device)
    ranks = (torch.rand(2, entries, **random) ** SKEW * nodes).long().clamp_(max=nodes - 1)
    rows, cols = torch.randperm(nodes, **random)[ranks]
    return from_positions(nodes, rows * nodes + cols)


def communities(entries: int, device: str) -> Matrix:
    """An undirected graph with hubs, in communities of 100 to 5,000 nodes that are numbered at
    random. A quarter of the edges end anywhere. With 2.3 million entries it has 170,000 nodes."""
    nodes, edges, random = entries * 17 // 230, entries * 52 // 100, generator(device)
    sizes = (100 * 50 ** torch.rand(nodes // 100 + 1, **random)).long()
    bounds = torch.cat([sizes.new_zeros(1), sizes.cumsum(0)]).clamp_(max=nodes)

    def member_beside(node: torch.Tensor) -> torch.Tensor:
        group = torch.searchsorted(bounds, node, right=True)
        first, size = bounds[group - 1], bounds[group] - bounds[group - 1]
        return first + (torch.rand(edges, dtype=torch.float64, **random) ** SKEW * size).long()

    here, anywhere = torch.randint(nodes, (2, edges), **random)
    there = here.where(torch.rand(edges, **random) >= 0.25, anywhere)
    ids = torch.randperm(nodes, **random)
    rows, cols = ids[member_beside(here)], ids[member_beside(there)]
    return from_positions(nodes, torch.cat([rows * nodes + cols, cols * nodes + rows]))


def mesh(entries: int, device: str) -> Matrix:
    """The 27-point stencil on a cube."""
    side = round((entries ** (1 / 3) + 2) / 3)
    steps = torch.tensor(list(product((-1, 0, 1), repeat=3)), device=device)
    reached = torch.arange(side, device=device)[:, None, None] + steps
    x, y, z = ((reached >= 0) & (reached < side)).unbind(2)
    inside = (x[:, None, None] & y[:, None] & z).flatten()
    offsets = (steps[:, 0] * side + steps[:, 1]) * side + steps[:, 2]
    keys = torch.arange(side**3, device=device)[:, None] * (side**3 + 1) + offsets
    return Matrix.from_keys((side**3, side**3), keys.flatten()[inside])


KINDS = {"power-law": power_law, "communities": communities, "mesh": mesh}
LARGE_GRAPH = "communities-2.3e6"


def generated(sizes: list[str]) -> tuple[str, ...]:
    return tuple(f"{kind}-{size}" for size in sizes for kind in ("power-law", "mesh"))


def public() -> tuple[str, ...]:
    return tuple(sorted(p.name.removesuffix(".mtx.gz") for p in DATA.glob("matrices/*.mtx.gz")))


def nominal_entries(name: str) -> int:
    """The entries that a generated matrix's name promises; 0 for a public one."""
    kind, _, size = name.rpartition("-")
    return int(float(size)) if kind in KINDS else 0


@cache
def _load(name: str, device: str, dtype: str) -> Matrix:
    if dtype != "float32":
        a = _load(name, device, "float32")
        return replace(a, values=a.values.to(getattr(torch, dtype)))
    if entries := nominal_entries(name):
        return KINDS[name.rpartition("-")[0]](entries, device)
    with wherry_on_cpu():
        a = wherry.io.read_matrix_market(DATA / "matrices" / f"{name}.mtx.gz", dtype)
        return Matrix.from_wherry(a.coalesce().to_sparse_csr(), device)


def matrix(setup: Setup, name: str) -> Matrix:
    return _load(name, setup.torch_device, setup.dtype)


@cache
def scattered(setup: Setup, side: int, density: float) -> Matrix:
    """A square matrix in which every position is as likely to be stored."""
    stored = torch.rand(side * side, **generator(setup.torch_device)) < density
    a = Matrix.from_keys((side, side), stored.nonzero().flatten())
    return replace(a, values=a.values.to(getattr(torch, setup.dtype)))
