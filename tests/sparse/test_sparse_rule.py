"""Outside `wherry.sparse`, a sparse tensor gives what its dense form gives, or is refused.

Every row of the support table is run on both. So is every public function, method and operator,
with arguments that are drawn by the names of its parameters. One that neither way can call fails
the test, so a new operation needs a row, or a place in `OUTSIDE`.
"""

import inspect
import re
import sys
import zlib
from dataclasses import dataclass
from functools import cache

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from oracle import array, tensor
from support_table import cells
from support_table.checks import ROWS

import wherry
from wherry import Tensor, geometric, incubate, linalg, sparse
from wherry.nn import functional as F

FORMS = ("coo", "hybrid", "csr")
REMEDY = re.compile(r"to_dense\(\)|sparse\.\w+|clone\(\)|expand\(\)|mask_as")


@dataclass
class Given:
    """An operand: its dense form and, if it is sparse, its entries."""

    dense: np.ndarray
    form: str = "dense"
    where: np.ndarray | None = None
    values: np.ndarray | None = None

    @property
    def stores(self):
        found = np.full(self.dense.shape, self.form == "dense")
        if self.form != "dense":
            found[tuple(self.where)] = True
        return found

    def make(self, as_dense):
        shape = self.dense.shape
        if as_dense or self.form == "dense":
            return tensor(self.dense)
        if self.form != "csr":
            return sparse.sparse_coo_tensor(self.where, self.values, shape)
        lines = np.ravel_multi_index(self.where[:-1], [max(size, 1) for size in shape[:-1]])
        counts = np.bincount(lines, minlength=np.prod(shape[:-1])).reshape(shape[:-1])
        crows = np.insert(counts.cumsum(-1), 0, 0, axis=-1).ravel()
        order = np.argsort(lines, kind="stable")
        return sparse.sparse_csr_tensor(crows, self.where[-1][order], self.values[order], shape)


def scattered(rng, dense, form):
    """Return `dense` as entries in any order, with stored zeros, and some split in two."""
    if form == "dense" or dense.ndim == 0:
        return Given(dense)
    form = "coo" if form == "csr" and dense.ndim not in (2, 3) else form
    rank = rng.integers(1, dense.ndim + 1) if form == "hybrid" else dense.ndim
    blocks = dense.any(tuple(range(rank, dense.ndim)))
    where = np.array(np.nonzero(blocks | (rng.random(blocks.shape) < 0.25)))
    values = dense[tuple(where)]
    twice = rng.random(len(values)) < rng.choice([0, 0.4])
    split = np.ones_like(values[twice]) if dense.dtype != bool else values[twice]
    if dense.dtype != bool:
        values[twice] -= split
    where, values = np.hstack([where, where[:, twice]]), np.concatenate([values, split])
    order = rng.permutation(len(values)) if rng.random() < 0.8 else np.arange(len(values))
    return Given(dense, form, where[:, order], values[order])


def numbers(rng, shape, dtype="float64", wild=False):
    """Return few distinct numbers, so that they tie with each other and with the zeros."""
    pool = [[-2, -1, 1, 2], [-2, -1], [1, 2]][rng.choice(3, p=[0.6, 0.2, 0.2])]
    pool = np.array(pool + [np.nan, np.inf, -np.inf] * wild) * (1 if "int" in dtype else 0.5)
    keep = rng.random(shape) < rng.choice([0, 0.3, 0.6, 1], p=[0.05, 0.35, 0.4, 0.2])
    return np.where(keep, rng.choice(pool, shape), 0).astype(dtype)


def outcome(call, operands, as_dense, backward):
    """Return the tensors that `call` gives, the gradients, and the operands afterwards."""
    inputs = [each.make(as_dense) for each in operands]
    leaves = [x for x in inputs if backward and x.is_floating_point()]
    for x in leaves:
        x.stop_gradient = False
    wherry.seed(0)
    out = call(*inputs)
    outs = list(out) if isinstance(out, list | tuple) else [out]
    grads = [None] * len(leaves)
    if leaves and outs and isinstance(outs[0], Tensor) and not outs[0].stop_gradient:
        weights = np.random.default_rng(0).integers(1, 4, outs[0].shape)
        seed = tensor(weights).astype(outs[0].dtype)
        grads = wherry.grad(outs[0].to_dense(), leaves, seed, allow_unused=True)
    return outs, grads, inputs


def assert_same(found, expected, product):
    """An unstored zero times infinity, or over zero, is 0 where the dense form has NaN."""
    if not isinstance(expected, Tensor):
        return assert_array_equal(found, expected)
    assert (found.shape, found.dtype) == (expected.shape, expected.dtype)
    with np.errstate(invalid="ignore"):
        found, expected = array(found), array(expected)
    kept = ~np.isnan(expected) if product else ...
    return assert_allclose(found[kept], expected[kept], 1e-5, 1e-6)


def compare(call, operands, product=False, backward=True):
    """Return "equal", "refused", or "invalid" if the dense forms are refused too."""
    try:
        expected, slopes, after = outcome(call, operands, True, backward)
    except (ValueError, TypeError, RuntimeError, AttributeError, OverflowError):
        return "invalid"
    refusal = None
    try:
        found, grads, inputs = outcome(call, operands, False, backward)
    except (ValueError, TypeError) as error:
        refusal = str(error)
    if refusal is not None:
        assert REMEDY.search(refusal), refusal
        return "refused"
    for pair in zip([*found, *inputs], [*expected, *after], strict=True):
        assert_same(*pair, product)
    leaves = [each for each in operands if backward and each.dense.dtype.kind == "f"]
    for each, grad, slope in zip(leaves, grads, slopes, strict=True):
        assert (grad is None) == (slope is None)
        if grad is not None:
            assert grad.is_sparse() == (each.form != "dense")
            smooth = np.isfinite(array(slope))
            wanted = np.where(each.stores, array(slope), 0)
            assert_allclose(array(grad)[smooth], wanted[smooth], 1e-5, 1e-6)
    return "equal"


def generator(name):
    return np.random.default_rng(zlib.crc32(name.encode()))


CONVERTS = re.compile("to_sparse")  # whose gradient is on the pattern that they choose
DENSE_ROWS = [row for row in ROWS if row.meaning != "stored"]


def row_operands(rng, row, form, others):
    """The row's varied operands take `form`, and so may the `others`."""
    for operand, values in zip(row.operands, cells.case_of(row, "coo", "float64").arrays):  # noqa: B905
        if operand.data is None:
            values = numbers(rng, values.shape)
            values = np.abs(values) if operand.between[0] >= 0 else values
        varies = operand.layout != "dense" or (others and rng.random() < 0.5)
        yield scattered(rng, values, form if varies else "dense")


@pytest.mark.parametrize("row", DENSE_ROWS, ids=lambda row: row.name.replace("`", ""))
def test_each_row_of_the_support_table_means_the_dense_form(row):
    rng, backward = generator(row.name), not CONVERTS.search(row.name)
    for form in FORMS:
        operands = list(row_operands(rng, row, form, others=False))
        result = compare(row.call, operands, row.meaning == "product", backward)
        layout = "csr" if form == "csr" else "coo"
        if layout in row.layouts and not row.gap(layout, "float64", "eager"):
            assert result != "refused"
        compare(row.call, list(row_operands(rng, row, form, others=True)), True, backward)


# What takes no tensor's elements: settings, creation, files, and questions about storage.
OUTSIDE = set(
    """
    arange backward clear_grad clear_gradient coalesce cols create_parameter crows cuda dense_dim
    disable_static empty enable_grad enable_static eye from_dlpack full get_default_dtype
    get_device get_num_threads get_rng_state grad in_dynamic_mode indices is_coalesced
    is_compiled_with_cuda is_compiled_with_rocm is_compiled_with_xpu is_dense is_grad_enabled
    is_sparse is_sparse_coo is_sparse_csr load nnz no_grad normal ones rand randint randn randperm
    retain_grads save seed set_default_dtype set_device set_grad_enabled set_num_threads
    set_rng_state sparse_dim sparse_mask to_dlpack to_scipy uniform values with_values zeros
    """.split()  # noqa: SIM905
)
OUTSIDE |= {"batch", "get_flags", "set_flags"}
OUTSIDE |= {"register_hook", *(name for name in wherry.__all__ if "is_compiled" in name)}
OUTSIDE |= {"broadcast_shape", "from_numpy", "randint_like", "new_full"}  # these read only shapes
# These take lists of edges, and must refuse a sparse one as the rows of `send_u_recv` show.
OUTSIDE |= {
    name for name in (*geometric.__all__, *incubate.__all__) if re.search("neigh|reindex", name)
}
MASKING = {"softmax", "softmax_"}
RANDOM = {"dropout"}
PRODUCTS = re.compile(
    r"mul|div|mm_?$|dot$|^(mv|ger|inner|outer|kron|linear|normalize|scale_?|swiglu)$"
)
OPERATORS = re.compile(
    r"__(r?(add|sub|mul|truediv|floordiv|mod|pow|matmul|and|or|xor)|lt|le|gt|ge|eq|ne|neg|abs"
    r"|invert|bool|int|float|len|getitem|setitem)__"
)


def public_operations():
    found = {}
    for module in (wherry, F, linalg, geometric, incubate):
        found |= {name: getattr(module, name) for name in module.__all__ if name != "DataParallel"}
    for name, member in inspect.getmembers(Tensor):
        if not name.startswith("_") or OPERATORS.fullmatch(name):
            found.setdefault(name, member)
    return {
        name: function
        for name, function in sorted(found.items())
        if inspect.isfunction(function) and name not in OUTSIDE | MASKING | RANDOM
    }


class Arguments:
    """Draws the arguments of one call. A `Given` among them stands for a tensor."""

    def __init__(self, rng, form):
        self.rng, self.form = rng, form
        rank = self.pick(1, 2, 2, 2, 3)
        sizes = rng.choice(4, rank, p=[0.04, 0.16, 0.4, 0.4])
        self.shape = tuple((sizes[[0] * rank] if rng.random() < 0.4 else sizes).tolist())
        self.dtype = self.pick("float64", "float64", "float64", "float32", "int64", "int8", "bool")
        self.wild = "float" in self.dtype and rng.random() < 0.25

    def pick(self, *choices):
        return choices[self.rng.integers(len(choices))]

    def tensor(self, shape, form=None, dtype=None):
        values = numbers(self.rng, shape, dtype or self.dtype, self.wild and not dtype)
        return scattered(self.rng, values, form or self.pick("dense", *FORMS))

    def first(self):
        return self.tensor(self.shape, self.form)

    def beside(self, dtype=None):
        narrow = tuple(self.pick(1, size) for size in self.shape)
        shape = self.pick(self.shape, self.shape, narrow, self.shape[1:], (2, *narrow))
        return self.tensor(shape, dtype=dtype)

    def number(self):
        return self.pick(0, 0, 1, -1, 2, 0.5)

    def operand(self):
        return self.number() if self.rng.random() < 0.3 else self.beside()

    def axis(self):
        return int(self.rng.integers(-len(self.shape), len(self.shape)))

    def axes(self):
        some = self.rng.permutation(len(self.shape))[: self.pick(1, 2)].tolist()
        return self.pick(self.axis(), self.axis(), some, None)

    def index(self, shape=None):
        shape = shape or self.pick(self.shape[:1], self.shape[:1], self.shape, (self.shape[0], 1))
        return Given(np.sort(self.rng.integers(0, max(min(self.shape), 1), shape), 0))

    def key(self):
        column, row = (self.index(shape).dense for shape in [(3, 1), (2,)])
        return self.pick(0, np.s_[1:], np.s_[..., ::-1], row, (column, row), (row, column))

    def draw(self, name):
        """Return the argument for a parameter of this name, or `...` if there is no way to."""
        channels = self.shape[1:2]
        ways = {
            "y other label value values updates vec weight bias": self.operand,
            "min max fill_value scale": lambda: self.pick(self.number(), self.beside()),
            "x input": self.beside,
            "condition mask": lambda: self.beside("bool"),
            "axis": self.axes,
            "index indices src_index dst_index segment_ids": self.index,
            "key": self.key,
            "keepdim descending largest": lambda: self.pick(False, True),
            "diagonal offset": lambda: self.pick(-1, 0, 1),
            "k num_or_sections": lambda: self.pick(1, 2),
            "chunks num_or_indices repeats shifts length size step": lambda: self.pick(1, 2),
            "dim axis0 axis1 start": self.axis,
            "mat2 src": self.beside,
            "dims": lambda: self.rng.permutation(len(self.shape)).tolist(),
            "repeat_times split_sizes": lambda: self.pick([2], [1, 2]),
            "shape_or_dtype": lambda: [-1],
            "sorted_sequence": lambda: Given(np.arange(2.0)),
            "reduce": lambda: "add",
            "p": lambda: self.pick(2, 1, 0, 3, -1, np.inf, -np.inf),
            "reduction": lambda: self.pick("mean", "sum", "none"),
            "dtype": lambda: self.pick("float32", "int32", "bool"),
            "perm": lambda: self.rng.permutation(len(self.shape)).tolist(),
            "shape": lambda: self.pick([-1], [2, *self.shape], [max(s, 2) for s in self.shape]),
            "running_mean running_var": lambda: Given(np.ones(channels)),
            "axes starts": lambda: [0],
            "ends strides": lambda: [2],
        }
        return next((way() for names, way in ways.items() if name in names.split()), ...)

    def of(self, name, function):
        listed = inspect.signature(function).parameters.values()
        listed = [p for p in listed if p.kind == p.POSITIONAL_OR_KEYWORD]
        first = next((p for p in listed if p.name not in ("condition", "index")), None)
        drawn = {}
        for p in listed:
            if p is first:
                drawn[p.name] = self.first()
            elif p.default is p.empty or self.rng.random() < 0.7:
                drawn[p.name] = self.draw(p.name)
        if name in ("concat", "stack"):
            drawn["x"] = [drawn["x"], self.tensor(self.shape)]
        if name.startswith("index_put"):
            drawn["indices"] = [self.index()]
        return {key: value for key, value in drawn.items() if value is not ...}


def bound(function, arguments):
    """Return the call as a function of its tensors, and those."""
    nested = [value if isinstance(value, list) else [value] for value in arguments.values()]
    operands = [each for values in nested for each in values if isinstance(each, Given)]

    def call(*tensors):
        made = dict(zip(map(id, operands), tensors, strict=True))

        def real(value):
            return [*map(real, value)] if isinstance(value, list) else made.get(id(value), value)

        return function(**{key: real(value) for key, value in arguments.items()})

    return call, operands


@cache
def called_by_rows():
    """Return the names of the Python functions that the table's rows go through."""
    names = set()
    sys.setprofile(lambda frame, event, _: event == "call" and names.add(frame.f_code.co_name))
    try:
        for row in DENSE_ROWS:
            layout = next(each for each in row.layouts if not row.gap(each, "float64", "eager"))
            case = cells.case_of(row, layout, "float64")
            cells.run_eager(case, layout, "float64", wherry.CPUPlace(), False)
    finally:
        sys.setprofile(None)
    return names


MUST_WORK = {
    *("sum", "mean", "max", "min", "any", "all", "argmax", "argmin", "norm", "allclose"),
    *("triu", "tril", "linear", "mse_loss", "normalize", "multiply", "expand", "__getitem__"),
}
VALID_CALLS, DRAWS = 18, 120


@pytest.mark.parametrize("name", public_operations())
def test_each_public_operation_means_the_dense_form(name):
    function, rng, results = public_operations()[name], generator(name), []
    writes = name in ("__setitem__", "set_value") or re.search("[^_]_$", name)
    for draw in range(DRAWS):
        drawn = Arguments(rng, FORMS[draw % len(FORMS)])
        arguments = drawn.of(name, function)
        backward = not (writes or drawn.wild or CONVERTS.search(name))
        try:
            call, operands = bound(function, arguments)
            result = compare(call, operands, PRODUCTS.search(name), backward)
            assert result != "refused" or name not in MUST_WORK
        except Exception as error:
            error.add_note(f"in draw {draw}, with {arguments}")
            raise
        results += [result] * (result != "invalid")
        if len(results) == VALID_CALLS:
            break
    assert results or name in called_by_rows(), "give it a row in the support table"


@pytest.mark.parametrize("seed", range(12))
def test_softmax_takes_unstored_places_as_masked(seed):
    drawn = Arguments(np.random.default_rng(seed), FORMS[seed % len(FORMS)])
    x, axis = drawn.tensor(drawn.shape, drawn.form, "float64"), drawn.axis()
    powers = np.exp(x.dense) * x.stores
    expected = powers / np.maximum(powers.sum(axis, keepdims=True), 1e-300)
    assert_allclose(array(F.softmax(x.make(False), axis)), expected, 1e-12)


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("inplace", [False, True])
def test_dropout_keeps_or_drops_a_position_whole(form, inplace):
    rng = np.random.default_rng(1)
    given = scattered(rng, rng.integers(0, 3, (40, 50)) * 2.0, form)
    wherry.seed(0)
    found = array(F.dropout(given.make(False), 0.5, inplace=inplace))
    assert ((found == 0) | (found == 2 * given.dense)).all()
    assert 0.45 < np.count_nonzero(found) / np.count_nonzero(given.dense) < 0.55
