"""Products over named axes. Each is rearranged into `matmul`, or into `multiply` and `sum`."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from itertools import combinations
from typing import TYPE_CHECKING, Any, NamedTuple

from .. import _C
from .._core.arguments import int_list, wrap_axis
from .._core.errors import WrongType, composite
from .._core.sizes import product
from .._paddle.aliases import aliased

if TYPE_CHECKING:
    from .._core.tensor import Tensor

NOT_EXPORTED = ("multi_dot",)

_USUAL_SIZE = 64  # stands for an unknown size when the order of products is chosen


class _Term(NamedTuple):
    tensor: Tensor
    labels: str  # a character for each axis


def _arranged(term: _Term, labels: str) -> Tensor:
    """Return the tensor with its axes in that order, and size 1 for the labels that it lacks."""
    perm = [term.labels.index(label) for label in labels if label in term.labels]
    x = term.tensor if perm == sorted(perm) else _C.transpose(term.tensor, perm)
    for axis, label in enumerate(labels):
        x = x if label in term.labels else _C.unsqueeze(x, axis)
    return x


def _summed(term: _Term, kept: str) -> _Term:
    x, labels = term
    if not (axes := [axis for axis, label in enumerate(labels) if label not in kept]):
        return term
    total = _C.sum(x, axes, False).astype(x.dtype)
    return _Term(total, "".join(label for label in labels if label in kept))


def _without_repeats(term: _Term) -> _Term:
    x, labels = term
    while label := next((label for label in labels if labels.count(label) > 1), ""):
        first = labels.index(label)
        x = _C.diagonal(x, 0, first, labels.index(label, first + 1))
        labels = labels.replace(label, "", 2) + label
    return _Term(x, labels)


def _pair(a: _Term, b: _Term, kept: str) -> _Term:
    """Multiply two terms, and sum over the labels that they share and that are not `kept`."""
    shared = [label for label in a.labels if label in b.labels]
    batch = "".join(label for label in shared if label in kept)
    inner = "".join(label for label in shared if label not in kept)
    rows, columns = ("".join(c for c in term.labels if c not in shared) for term in (a, b))
    labels = batch + rows + columns
    if not inner or not rows + columns:
        x, y = (_arranged(term, labels + inner) for term in (a, b))
        return _summed(_Term(_C.multiply(x, y), labels + inner), labels)
    x, y, lead = (
        _arranged(a, batch + rows + inner),
        _arranged(b, batch + inner + columns),
        len(batch),
    )
    sizes = [*x.shape[lead : lead + len(rows)], *y.shape[lead + len(inner) :]]
    result = _C.matmul(_as_matrices(x, lead, len(rows)), _as_matrices(y, lead, len(inner)))
    return _Term(_C.reshape(result, [*result.shape[:lead], *sizes]), labels)


def _as_matrices(x: Tensor, lead: int, rows: int) -> Tensor:
    shape, cut = list(x.shape), lead + rows
    return _C.reshape(x, [*shape[:lead], product(shape[lead:cut]), product(shape[cut:])])


def _label_sizes(operation: str, terms: Sequence[_Term]) -> dict[str, int]:
    sizes: dict[str, int] = {}
    for x, labels in terms:
        if x.dtype != terms[0].tensor.dtype:
            raise WrongType(
                f"{operation}: the operands are {terms[0].tensor.dtype} and {x.dtype}; cast one"
            )
        for label, size in zip(labels, _C.shape(x), strict=True):
            old = sizes.get(label, 1)
            if len({old, size} - {1, -1}) > 1:
                raise ValueError(
                    f"{operation}: the sizes {old} and {size} of matching axes differ, in the "
                    f"shapes {[term.tensor.shape for term in terms]}"
                )
            sizes[label] = size if old in (1, -1) and size != 1 else old
    return sizes


def _contract(operation: str, terms: Sequence[_Term], output: str) -> Tensor:
    """Sum the product of the terms over all labels but `output`, the cheapest pair first."""
    sizes, left = _label_sizes(operation, terms), []
    for term in map(_without_repeats, terms):
        own = zip(term.labels, _C.shape(term.tensor), strict=True)
        left.append(_summed(term, "".join(c for c, size in own if size != 1 or sizes[c] == 1)))

    def needed_beside(*chosen: int) -> str:
        return output + "".join(term.labels for i, term in enumerate(left) if i not in chosen)

    def cost(pair: tuple[int, int]) -> int:
        labels = {label for i in pair for label in left[i].labels}
        return math.prod(_USUAL_SIZE if sizes[label] < 0 else sizes[label] for label in labels)

    left = [_summed(term, needed_beside(i)) for i, term in enumerate(left)]
    while len(left) > 1:
        i, j = min(combinations(range(len(left)), 2), key=cost)
        left[i] = _pair(left[i], left[j], needed_beside(i, j))
        del left[j]
    return _arranged(left[0], output)


def _numbered(count: int) -> str:
    """Return labels that no equation can hold."""
    return "".join(chr(256 + i) for i in range(count))


def einsum(equation: str, *operands: Tensor) -> Tensor:
    """Return the sum of products that `equation` spells in Einstein's notation, as "bij,jk->bik".

    A letter names an axis, and twice in one operand a diagonal. "..." stands for the other axes,
    which broadcast. Without "->" the result has those, then in order the letters that occur once.
    """
    inputs, arrow, output = equation.replace(" ", "").partition("->")
    words = inputs.split(",")
    if len(words) != len(operands) or not all(
        re.fullmatch(r"[a-zA-Z]*(\.\.\.)?[a-zA-Z]*", word) for word in (*words, output)
    ):
        raise ValueError(f"einsum: {equation!r} is no equation for {len(operands)} operands")
    spare = [_C.rank(x) - len(w.replace("...", "")) for x, w in zip(operands, words, strict=True)]
    if any(count < 0 or (count and "." not in w) for count, w in zip(spare, words, strict=True)):
        raise ValueError(
            f"einsum: {equation!r} does not fit the shapes {[x.shape for x in operands]}"
        )
    others = _numbered(max(spare))
    terms = [
        _Term(x, word.replace("...", others[len(others) - count :]))
        for x, word, count in zip(operands, words, spare, strict=True)
    ]
    if not arrow:
        output = "..." + "".join(sorted(c for c in inputs if c.isalpha() and inputs.count(c) == 1))
    output = output.replace("...", others)
    if len({*output}) < len(output) or {*output} - {*inputs, *others}:
        raise ValueError(
            f"einsum: the result's labels in {equation!r} must be distinct, and in an operand"
        )
    result = _contract("einsum", terms, output)
    return _C.clone(result) if len(terms) == 1 else result


def _paired_axes(x: Tensor, y: Tensor, axes: Any) -> list[list[int]]:
    axes = axes.tolist() if hasattr(axes, "tolist") else axes
    if isinstance(axes, int):
        if not 0 <= axes <= min(x.ndim, y.ndim):
            raise ValueError(f"tensordot: axes cannot be {axes} for shapes {x.shape} and {y.shape}")
        return [list(range(x.ndim - axes, x.ndim)), list(range(axes))]
    flat = not axes or isinstance(axes[0], int)
    a, b = map(int_list, (axes, axes) if flat else (axes[0], axes[min(1, len(axes) - 1)]))
    a, b = a + b[len(a) :], b + a[len(b) :]
    pairs = [[wrap_axis("tensordot", d, t.ndim) for d in own] for t, own in ((x, a), (y, b))]
    if any(len({*own}) < len(own) for own in pairs):
        raise ValueError(f"tensordot: axes must be distinct, not {axes}")
    return pairs


@aliased
def tensordot(x: Tensor, y: Tensor, axes: Any = 2, name: str | None = None) -> Tensor:
    """Sum the products over pairs of axes.

    `axes` counts the last ones of `x` and the first of `y`, lists those of both, or is a list for
    each, of which the longer also continues the shorter.
    """
    labels = _numbered(_C.rank(x) + _C.rank(y))
    first, second = labels[: x.ndim], list(labels[x.ndim :])
    for a, b in zip(*_paired_axes(x, y, axes), strict=True):
        second[b] = first[a]
    both = first + "".join(second)
    output = "".join(label for label in both if both.count(label) == 1)
    return _contract("tensordot", [_Term(x, first), _Term(y, both[x.ndim :])], output)


@aliased
def inner(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Sum the products over the last axis of each; with a 0-D tensor, multiply."""
    if _C.rank(x) == 0 or _C.rank(y) == 0:
        return _C.multiply(x, y)
    if len({_C.shape(x)[-1], _C.shape(y)[-1]} - {-1}) > 1:
        raise ValueError(f"inner: the last sizes of the shapes {x.shape} and {y.shape} differ")
    return tensordot(x, y, [-1])


@aliased
def outer(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the matrix of each element of `x` times each element of `y`."""
    return _C.multiply(_C.flatten(x, 0, -1)[:, None], _C.flatten(y, 0, -1)[None])


@aliased
def kron(x: Tensor, y: Tensor, name: str | None = None) -> Tensor:
    """Return the Kronecker product: a block `x[i] * y` for each element of `x`."""
    rank = max(_C.rank(x), _C.rank(y))
    x, y = (t[(None,) * (rank - t.ndim)] for t in (x, y))
    blocks = _C.multiply(x[(slice(None), None) * rank], y[(None, slice(None)) * rank])
    for axis in range(rank):
        blocks = _C.flatten(blocks, axis, axis + 1)
    return blocks


@composite
@aliased
def vecdot(x: Tensor, y: Tensor, axis: int = -1, name: str | None = None) -> Tensor:
    """Return the sum of `conj(x) * y` along `axis`."""
    return _C.sum(_C.multiply(_C.conj(x) if x.is_complex() else x, y), axis, False)


def multi_dot(x: Sequence[Tensor], name: str | None = None) -> Tensor:
    """Multiply a chain of matrices in the cheapest order. The first and last may be vectors."""
    chain, last = list(x), len(x) - 1
    if last < 1 or any(
        m.ndim not in ((2,) if 0 < i < last else (1, 2)) for i, m in enumerate(chain)
    ):
        raise ValueError(
            f"multi_dot: the shapes {[m.shape for m in chain]} are no chain of matrices"
        )
    sizes = [1 if chain[0].ndim == 1 else _C.shape(chain[0])[0]]
    sizes += [_C.shape(m)[0] for m in chain[1:]] + [math.prod(_C.shape(chain[-1])[1:])]
    sizes = [_USUAL_SIZE if size < 0 else size for size in sizes]
    best = {(i, i): (0, i) for i in range(last + 1)}  # a span's cost, and where it is cut
    for span in range(1, last + 1):
        for i in range(last + 1 - span):
            j = i + span
            best[i, j] = min(
                (best[i, k][0] + best[k + 1, j][0] + sizes[i] * sizes[k + 1] * sizes[j + 1], k)
                for k in range(i, j)
            )

    def multiplied(i: int, j: int) -> Tensor:
        cut = best[i, j][1]
        return chain[i] if i == j else _C.matmul(multiplied(i, cut), multiplied(cut + 1, j))

    return multiplied(0, last)
