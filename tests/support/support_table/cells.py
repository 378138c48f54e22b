"""The operands of a cell, what NumPy expects of them, and the two ways to run a row on them."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from oracle import COMPLEXES, INTEGERS, from_bfloat16, sparse_tensor, tensor
from programs import building, run

import wherry
from wherry import sparse, static

from . import Row

STEP = 1e-6

# Numbers that every floating dtype holds, so that all share one reference. None is a multiple of
# 1/8, where functions have their kinks.
_POSITIVE = from_bfloat16(np.arange(0x3E00, 0x4100, dtype=np.uint16)).astype(float)
_EXACT = np.concatenate([-_POSITIVE, _POSITIVE])[np.tile(_POSITIVE * 8 % 1 != 0, 2)]


def wide(dtype):
    return "int64" if dtype in INTEGERS else "complex128" if dtype in COMPLEXES else "float64"


def layout_in(operand, cell):
    other = {"dense": "dense", "coo": "csr", "csr": "coo"}[cell]
    return {"cell": cell, "other": other}.get(operand.layout, operand.layout)


def _draw(operand, is_sparse, dtype, rng):
    if operand.data is not None:
        return np.asarray(operand.data)
    shape = tuple(operand.shape)
    if dtype == "int64":
        values = rng.integers(*operand.whole, shape, endpoint=True)
    else:
        pool = _EXACT[(operand.between[0] < _EXACT) & (operand.between[1] > _EXACT)]
        real, imaginary = rng.choice(pool, (2, *shape), replace=2 * np.prod(shape) > pool.size)
        values = real + 1j * imaginary if dtype == "complex128" else real
    if is_sparse or operand.zeros:
        blocks = shape[: operand.sparse_dim]
        keep = rng.permutation(np.prod(blocks, dtype=int)) < operand.density * np.prod(blocks)
        values = np.where(keep.reshape(blocks + (1,) * (len(shape) - len(blocks))), values, 0)
    return np.asarray(values)


@dataclass
class Case:
    """A row's operands as NumPy holds them. Cells that differ only in precision share one."""

    row: Row
    arrays: list
    are_sparse: list

    def reference(self, arrays):
        with np.errstate(all="ignore"):
            return np.asarray(self.row.reference(*(x.copy() for x in arrays)))

    @cached_property
    def expected(self):
        return self.reference(self.arrays)

    @cached_property
    def weights(self):
        """The gradient of the result: small whole numbers, which every dtype holds."""
        real, imaginary = np.random.default_rng(99).integers(1, 4, (2, *self.expected.shape))
        return np.asarray(real + 1j * imaginary if np.iscomplexobj(self.expected) else real)

    @cached_property
    def slopes(self):
        """Central differences in each operand that takes a gradient; NaN at a kink or a pole."""
        operands, finite = self.row.operands, np.isfinite(self.expected)
        arrays = [
            x.astype(np.result_type(x, float)) if operand.grad else x
            for operand, x in zip(operands, self.arrays, strict=True)
        ]

        def loss():
            out = self.reference(arrays)
            if not np.array_equal(np.isfinite(out), finite):
                return np.nan
            return np.vdot(self.weights, np.where(finite, out, 0)).real

        def slope(x, at, direction):
            kept, sides = x[at], []
            for step in (STEP, -STEP):
                x[at] = kept + step * direction
                sides.append((loss() - middle) / step)
            x[at] = kept
            mean = (sides[0] + sides[1]) / 2
            return direction * mean if abs(sides[0] - mean) < 1e-3 * (1 + abs(mean)) else np.nan

        middle, slopes = loss(), []
        for operand, x, is_sparse in zip(operands, arrays, self.are_sparse, strict=True):
            if operand.grad:
                slopes.append(np.zeros_like(x))
                directions = (1, 1j) if np.iscomplexobj(x) else (1,)
                for at in np.ndindex(x.shape):
                    if not is_sparse or x[at] != 0:
                        slopes[-1][at] = sum(slope(x, at, direction) for direction in directions)
        return slopes


@cache
def _case(row, are_sparse, dtype):
    rng = np.random.default_rng(0)
    pairs = zip(row.operands, are_sparse, strict=True)
    return Case(row, [_draw(*pair, dtype, rng) for pair in pairs], are_sparse)


def case_of(row, layout, dtype):
    are_sparse = tuple(layout_in(operand, layout) != "dense" for operand in row.operands)
    return _case(row, are_sparse, wide(dtype))


def _leaf(operand, values, layout, dtype):
    if layout == "dense":
        return tensor(values, dtype)
    if layout == "csr" and values.ndim not in (2, 3):
        return tensor(values, dtype).to_sparse_csr()
    if layout == "csr" or operand.sparse_dim is None:
        return sparse_tensor(values, layout, dtype)
    where = np.nonzero(values.any(tuple(range(operand.sparse_dim, values.ndim))))
    return sparse.sparse_coo_tensor(np.stack(where), tensor(values[where], dtype), values.shape)


def _variable(operand, name, fed, layout):
    sizes = [size if axis in operand.known else -1 for axis, size in enumerate(fed.shape)]
    return _in_layout(operand, static.data(name, sizes, fed.dtype), layout)


def _in_layout(operand, x, layout):
    if layout == "coo":
        return x.to_sparse_coo(operand.sparse_dim or x.ndim)
    return x.to_sparse_csr() if layout == "csr" else x


def _parts(case, layout, dtype):
    for operand, values in zip(case.row.operands, case.arrays, strict=True):
        yield operand, values, layout_in(operand, layout), dtype if operand.data is None else None


def _call(row, inputs, backward):
    leaves = [x for operand, x in zip(row.operands, inputs, strict=True) if operand.grad]
    for x in leaves:
        x.stop_gradient = not backward
    return row.call(*inputs), leaves


def _weights(case, out):
    return tensor(case.weights, out.dtype.name.lower())


def run_eager(case, layout, dtype, place, backward):
    """Return the result and, if `backward`, the gradients."""
    inputs = [_leaf(*part).to(place) for part in _parts(case, layout, dtype)]
    wherry.seed(0)
    out, leaves = _call(case.row, inputs, backward)
    if not backward or out.stop_gradient:
        return [out]
    weights = _weights(case, out).to(place)
    return [out, *wherry.grad(out.to_dense(), leaves, weights, allow_unused=True)]


def run_static(case, layout, dtype, place, backward):
    """The same from a program, which is told no size but those that an operand lists."""
    parts = {f"x{i}": part for i, part in enumerate(_parts(case, layout, dtype))}
    feed = {name: tensor(values, own) for name, (_, values, _, own) in parts.items()}
    with building() as program:
        inputs = [_variable(part[0], name, feed[name], part[2]) for name, part in parts.items()]
        out, leaves = _call(case.row, inputs, backward)
        fetched = [out]
        if backward and not out.stop_gradient:
            weights = static.data("weights", [-1] * out.ndim, out.dtype)
            fetched += static.gradients(out.to_dense(), leaves, weights)
    if len(fetched) > 1:
        feed["weights"] = _weights(case, out)
    wherry.seed(0)
    results = iter(run(program, feed, [x for x in fetched if x is not None], place=place))
    return [x if x is None else next(results) for x in fetched]


def trace(case, layout, dtype):
    """Append the row to the current program, with known sizes; return its inputs and result."""
    fed, inputs = [], []
    for operand, values, own_layout, own_dtype in _parts(case, layout, dtype):
        fed.append(static.data(f"x{len(fed)}", values.shape, tensor(values, own_dtype).dtype))
        inputs.append(_in_layout(operand, fed[-1], own_layout))
    return fed, case.row.call(*inputs)
