"""How a subject describes an operation and its operands."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import torch

import wherry

from ...case import Setup
from ...inputs import Matrix, generator, to_wherry


@dataclass
class Given:
    """An operand. `make` gives it to a library, by the library's name."""

    make: Callable[[str], object]
    grad: bool = False
    anew: bool = False  # Wherry gets a new one for each call, since it would remember the step


Operand = Callable[[Setup, int], Given]  # of the setup, and a seed


@dataclass
class Operation:
    """`name` is the support table's, then any remark after a comma.

    A peer is named "library" or "library: variant", and its fastest right variant counts. With
    `backward`, the first result is also differentiated in every operand that has `grad`.
    """

    name: str
    operands: Sequence[Operand]
    ours: Callable
    peers: dict[str, Callable]
    backward: bool = True
    tolerance: float | None = 2e-4  # None for random results
    answer: Callable[[object], object] = lambda result: result
    work: str = "ordinary operations"


def operation(name: str, operands: Sequence[Operand], ours: Callable, *theirs: Callable, **options):
    """`theirs` are PyTorch's spellings. Without any, it is spelt as `ours` is."""
    theirs = theirs or (ours,)
    names = [f"PyTorch: {i + 1}" for i in range(len(theirs))] if theirs[1:] else ["PyTorch"]
    return Operation(name, operands, ours, dict(zip(names, theirs, strict=True)), **options)


def alike(name: str, operands: Sequence[Operand], *arguments, **options) -> Operation:
    """A function that both libraries have under this name, at the top or in `nn.functional`."""

    def spelt(library) -> Callable:
        key = name.partition(",")[0]
        function = getattr(library.nn.functional, key, None) or getattr(library, key)
        return lambda *tensors: function(*tensors, *arguments)

    return operation(name, operands, spelt(wherry), spelt(torch), **options)


def tensor(build: Callable[[dict], torch.Tensor], grad: bool = True) -> Operand:
    """`build` gets the keywords of a seeded draw. Floats take the setup's dtype and a gradient."""
    return partial(_tensor, build, grad)


@lru_cache(8)
def _tensor(build: Callable, grad: bool, setup: Setup, seed: int) -> Given:
    x = build(generator("cpu", seed))
    x = x.to(getattr(torch, setup.dtype)) if x.is_floating_point() else x
    copies = {"Wherry": to_wherry(x), "PyTorch": x, "SciPy": x.numpy(), "NumPy": x.numpy()}
    return Given(copies.__getitem__, grad and x.is_floating_point())


def real(*shape: int, low: float = -2, high: float = 2, grad: bool = True) -> Operand:
    return tensor(lambda random: torch.rand(shape, **random) * (high - low) + low, grad)


def whole(*shape: int, below: int) -> Operand:
    return tensor(lambda random: torch.randint(below, shape, **random))


def mask(*shape: int, density: float = 0.5) -> Operand:
    return tensor(lambda random: torch.rand(shape, **random) < density)


def sparse(
    load: Callable[[Setup], Matrix], layout: str = "csr", grad: bool = True, anew: bool = False
) -> Operand:
    """Wherry and PyTorch get the matrix in that layout, and "PyTorch on values" its values."""

    def operand(setup: Setup, seed: int) -> Given:
        a = load(setup)
        makers = {
            "Wherry": getattr(a, f"new_wherry_{layout}"),
            "PyTorch": getattr(a, f"torch_{layout}"),
            "PyTorch on values": lambda: a.values,
            "SciPy": a.scipy,
        }
        return Given(lambda library: makers[library](), grad, anew)

    return operand
