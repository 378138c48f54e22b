"""The support table: what each operation takes, and what NumPy says that it gives.

Each module `rows_*.py` here is a family. The first line of its docstring is the family's title,
and `ROWS` lists its rows. test_support_table.py walks every cell of every row, and
`make generate` writes docs/support.md from them.
"""

import importlib
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from oracle import COMPLEXES, INTEGERS

LAYOUTS = ("dense", "coo", "csr")
SPARSE = ("coo", "csr")

NO_ORDER = {"complex": "Complex numbers have no order."}
NO_GRADIENT = {"backward": "The result is a truth value or a position, which has no gradient."}
NO_PATTERN = {"dense": "It works on a pattern, and a dense tensor has none."}
CSR_RANK = {"csr": "CSR has two or three axes, all sparse."}


@dataclass(frozen=True)
class Operand:
    """Seeded numbers in the cell's dtype. A sparse operand stores exactly its nonzeros."""

    shape: Sequence[int]
    layout: str = "cell"  # or "other": the sparse layout that the cell's is not; or a layout
    between: tuple[float, float] = (-2, 2)  # of floats, and of both parts of complex numbers
    whole: tuple[int, int] = (1, 4)  # the least and the greatest integer
    density: float = 0.5
    zeros: bool = False  # whether it has zeros when it is dense, too
    sparse_dim: int | None = None  # in COO; all the axes by default
    known: Sequence[int] = ()  # the axes whose sizes a static program is told
    grad: bool = True
    data: object = None  # these elements, in their own dtype, in every cell


def varied(*shape, **options):
    """Return an operand in the cell's layout."""
    return Operand(shape, **options)


def dense(*shape, **options):
    """Return an operand that is dense in every cell."""
    return Operand(shape, "dense", **options)


def given(data, layout="dense", **options):
    """Return an index or a mask, which keeps its dtype and takes no gradient."""
    return Operand((), layout, grad=False, data=data, **options)


def kind_of(dtype):
    return "integer" if dtype in INTEGERS else "complex" if dtype in COMPLEXES else "float"


def same(dtype):
    return dtype


def fractional(dtype):
    return "float32" if dtype in INTEGERS else dtype


def summed(dtype):
    return "int64" if dtype in INTEGERS else dtype


def real_part(dtype):
    return {"complex64": "float32", "complex128": "float64"}.get(dtype, dtype)


@dataclass(frozen=True, eq=False)
class Row:
    """One way to call an operation.

    `reference` is `call` on dense int64, float64 or complex128 arrays. A key of `gaps` names empty
    cells by words that must all hold: a layout, a dtype, "integer", "complex", "backward" or
    "static", as in "csr complex". Its value is the reason.

    `meaning` is what a sparse operand stands for, and test_sparse_rule.py holds the row to it: its
    "dense" form; that form in a "product", where an unstored zero stays zero; or its "stored"
    entries.
    """

    name: str
    operands: Sequence[Operand]
    call: Callable
    reference: Callable
    layouts: Sequence[str] = LAYOUTS  # ("dense",) where no operand is varied
    gaps: Mapping[str, str] = field(default_factory=dict)
    result: str | Callable[[str], str] = same  # its layout, or a function of the cell's
    dtype: str | Callable[[str], str] = same  # likewise
    meaning: str = "dense"
    slack: float = 1  # multiplies the dtype's tolerance

    def gap(self, layout, dtype, *others):
        """Return why a cell is empty, or None."""
        words = {layout, dtype, kind_of(dtype), *others}
        return next((why for key, why in self.gaps.items() if words >= set(key.split())), None)


def dense_row(name, operands, call, reference, **options):
    return Row(f"`{name}`", operands, call, reference, ("dense",), **options)


def families():
    """Return the rows of each family, by its title."""
    paths = sorted(Path(__file__).parent.glob("rows_*.py"))
    modules = [importlib.import_module(f"{__name__}.{path.stem}") for path in paths]
    return {module.__doc__.splitlines()[0].rstrip("."): module.ROWS for module in modules}
