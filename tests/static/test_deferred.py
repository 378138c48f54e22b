"""The kernels that wait under `to_static`: no program can tell, but for its time and memory."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from oracle import array, assert_close, assert_equal, dtype_of, sample, tensor
from support_table.cells import case_of, run_eager
from support_table.checks import ROWS

import wherry
from wherry import _C, jit, nn, sparse
from wherry.nn import functional as F

SIZE = 1 << 18
BYTES = 4 * SIZE


def check_row_deferred(row, place):
    for layout in row.layouts:
        for dtype in ("float32", "bfloat16", "int64"):
            if row.gap(layout, dtype, "eager"):
                continue
            arguments = case_of(row, layout, dtype), layout, dtype, place
            results = []
            for run in (run_eager, jit.to_static(run_eager)):
                wherry.seed(0)
                results.append(run(*arguments, backward=True))
            for eager, deferred in zip(*results, strict=True):
                assert (eager is None) == (deferred is None)
                if eager is not None and place == wherry.CPUPlace():
                    np.testing.assert_array_equal(array(deferred), array(eager))
                elif eager is not None:
                    assert_close(deferred, array(eager), dtype_of(eager))


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row.name.replace("`", ""))
def test_every_operation_and_its_gradient_keep_their_bits(row, deferring_all):
    check_row_deferred(row, wherry.CPUPlace())


def test_operations_wait_on_a_device_too(device, deferring_all):
    for row in ROWS[::7]:
        check_row_deferred(row, device)


def peak_of(function, resting_bytes, *arguments):
    resting = resting_bytes()
    result = function(*arguments)
    return (_C.take_peak_bytes() - resting) / BYTES, result


def test_a_chain_takes_one_buffer_whatever_python_names(resting_bytes):
    def chain(x):
        steps = [x]
        for _ in range(10):
            steps.append((steps[-1] * 0.5 + x).tanh())
        return steps[-1]

    x = wherry.randn([SIZE])
    peak, result = peak_of(jit.to_static(chain), resting_bytes, x)
    assert peak < 1.5
    assert_equal(result, chain(x).numpy())


def test_products_and_gathers_are_freed_after_their_last_use(resting_bytes):
    w, index = wherry.randn([64, 64]) / 8, wherry.randperm(SIZE // 64)

    def layers(x):
        hidden = [x]
        for _ in range(6):
            hidden.append(F.relu(hidden[-1] @ w).index_select(index))
        return hidden[-1]

    x = wherry.randn([SIZE // 64, 64])
    peak, result = peak_of(jit.to_static(layers), resting_bytes, x)
    assert peak < 2.5
    assert_equal(result, layers(x).numpy())


def test_operands_do_not_pile_up_behind_waiting_kernels(resting_bytes):
    @jit.to_static
    def total():
        x = wherry.zeros([SIZE])
        for _ in range(50):
            x = x + wherry.rand([SIZE])
        return x

    peak, result = peak_of(total, resting_bytes)
    assert peak < 7
    assert abs(result.mean().item() - 25) < 0.1


def test_a_training_step_keeps_no_result_of_relu_in_either_mode(resting_bytes):
    x, label = wherry.randn([SIZE // 64, 8]), wherry.randint(0, 4, [SIZE // 64])
    peaks, weights = [], []
    for wrap in (lambda function: function, jit.to_static):
        wherry.seed(0)
        model = nn.Sequential(nn.Linear(8, 64), nn.ReLU(), nn.Dropout(), nn.Linear(64, 4))
        rule = wherry.optimizer.SGD(0.1, parameters=model.parameters())

        def step(model=model, rule=rule):
            F.cross_entropy(model(x), label).backward()
            rule.step()

        peaks.append(peak_of(wrap(step), resting_bytes)[0])
        weights.append(model[0].weight.numpy())
    assert max(peaks) < 2.4
    np.testing.assert_array_equal(*weights)


def test_equal_indices_keep_their_pattern_from_call_to_call():
    build = jit.to_static(lambda edges, n: sparse.sparse_coo_tensor(edges, [1.0, 2.0], [n, n]))
    edges = tensor([[0, 1], [1, 0]])
    first = build(edges, 2)
    assert _C.pattern_address(build(edges.clone(), 2)) == _C.pattern_address(first)
    assert build(edges, 3).shape == [3, 3]
    edges[0, 0] = 2
    assert_equal(build(edges, 3), [[0, 0, 0], [2, 0, 0], [0, 1, 0]])


@pytest.mark.parametrize(
    ("fault", "error"),
    [
        (lambda x: (x * 2).index_select(wherry.to_tensor([3])), IndexError),
        (lambda x: (x * 2).index_add(wherry.to_tensor([3]), 0, x[:1]), IndexError),
        (lambda x: (x * 2)[x.astype("int64") + 9], IndexError),
        (lambda x: (x * 2).astype("int64") // 0, ValueError),
    ],
)
def test_an_error_comes_from_the_call_at_fault(fault, error, deferring_all):
    @jit.to_static
    def function(x):
        y = x + 1
        with pytest.raises(error):
            fault(x)
        return y

    assert_equal(function(wherry.ones([3])), [2, 2, 2])


def test_tensors_that_escape_before_an_exception_have_their_values(deferring_all):
    kept = []
    with pytest.raises(KeyError):
        jit.to_static(lambda x: (kept.append(x + 1), {}[0]))(wherry.ones([2]))
    assert_equal(kept[0], [2, 2])


def test_a_result_that_found_no_memory_refuses_to_be_read():
    kept = []
    with pytest.raises(MemoryError, match="to_static: not enough memory"):
        jit.to_static(lambda: kept.append(wherry.ones([2**50])))()
    with pytest.raises(RuntimeError, match="before it was computed"):
        kept[0][:2].numpy()


@pytest.mark.dlpack_1
def test_shared_memory_is_read_and_shown_when_eager_mode_would(deferring_all):
    outside = np.ones(3, "float32")
    imported, exported = wherry.from_dlpack(outside), wherry.ones([3])

    @jit.to_static
    def function():
        early = imported * 2, exported * 2
        outside[:] = np.from_dlpack(exported)[:] = 7
        return *early, np.from_dlpack(imported + exported)

    for found, expected in zip(function(), (2, 2, 14), strict=True):
        assert found.tolist() == [expected] * 3


def test_other_threads_read_and_write_what_waits():
    x = wherry.ones([SIZE])

    @jit.to_static
    def function(pool):
        doubled = x * 2
        pool.submit(x.add_, 1).result()
        tripled = x * 3
        parts = pool.map(jit.to_static(lambda y: (y + tripled).mean()), [doubled] * 4)
        return [part.item() for part in parts]

    with ThreadPoolExecutor(4) as pool:
        assert function(pool) == [8] * 4


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_child_computes_what_waits(deferring_all):
    @jit.to_static
    def function(x):
        y = x * 2
        if (child := os.fork()) == 0:
            os._exit(int(y.sum().item()))
        return os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])

    assert function(tensor(sample((3,))) * 0 + 1) == 6
