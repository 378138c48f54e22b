"""DataParallel under `to_static` and in programs, and backward passes that fail on one rank."""

import copy
import gc
import itertools
import sys
from contextlib import nullcontext
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex
from programs import building

import wherry
from wherry import _C, distributed, jit, nn, static

from .layers import Model


def same_weights(model, oracle):
    for p, q in zip(model.parameters(), oracle.parameters(), strict=True):
        assert_allclose(p.numpy(), q.numpy(), 1e-4, 1e-6)
        distributed.all_gather(copies := [], p.detach())
        assert all(np.array_equal(x.numpy(), p.numpy()) for x in copies)


def adam(model):
    """Its decay would move a parameter that nobody used, or a row that nobody read."""
    clip = nn.ClipGradByGlobalNorm(0.5)
    return wherry.optimizer.AdamW(
        0.01, parameters=model.parameters(), weight_decay=0.5, grad_clip=clip, lazy_mode=True
    )


def train_alone(oracle, size, steps):
    optimizer = adam(oracle)
    for _ in range(steps):
        (sum(oracle(r) for r in range(size)) / size).backward()
        optimizer.step()
        optimizer.clear_grad(False)


def check_minimize_averages_under_to_static(rank, size):
    model = wherry.DataParallel(Model())
    oracle, optimizer = copy.deepcopy(model._layers), adam(model)
    step = jit.to_static(lambda: optimizer.minimize(model(rank))[1])
    for _ in range(3):
        assert step()[0][1].is_sparse_coo()
    train_alone(oracle, size, 3)
    same_weights(model, oracle)


def check_a_program_averages_at_each_run(rank, size):
    for optimize in True, False:
        wherry.seed(rank)
        main, startup, executor = static.Program(), static.Program(), static.Executor()
        with building(main, startup):
            model = wherry.DataParallel(Model())
            _, pairs = adam(model).minimize(model(rank))
        executor.run(startup)
        oracle = Model()
        oracle.set_state_dict(model.state_dict())
        program = static.CompiledProgram(main, static.BuildStrategy(optimize=optimize))
        for _ in range(3):
            fetched = executor.run(program, {}, [pairs[0][1]][rank:], return_numpy=False)
            assert all(rows.is_sparse_coo() and rows.nnz() <= 2 + size for rows in fetched)
        train_alone(oracle, size, 3)
        same_weights(model, oracle)


def check_a_program_keeps_the_wrapper(rank, size):
    for is_wrapped_before in True, False:
        layer = nn.Linear(1, 1)
        wrappers = [wherry.DataParallel(layer)] if is_wrapped_before else []
        with building() as main:
            x = static.data("x", [1, 1], "float32")
            y = (wrappers.pop() if is_wrapped_before else wherry.DataParallel(layer))(x)
            gc.collect()
            [(_, slope)] = static.append_backward(y.sum(), [layer.weight])
        assert static.Executor().run(main, {"x": [[rank]]}, [slope])[0] == np.mean(range(size))


def slope_program(model, paused=False):
    """The gradient of `model`'s weight is the mean of what is fed."""
    with building() as main, model.no_sync() if paused else nullcontext():
        x = static.data("x", [-1, 1], "float32")
        y = model(x)
        [(_, slope)] = static.append_backward(y.mean(), model.parameters()[:1])
    return main, x, y, slope


def check_what_stays_local(rank, size):
    model, x = wherry.DataParallel(nn.Linear(1, 1)), np.full([1, 1], rank, "float32")
    weight, run = model.parameters()[0], static.Executor().run
    for _ in range(rank + 1):
        assert wherry.grad(model(wherry.to_tensor(x)), weight)[0].item() == rank
        with model.no_sync():
            pairs = jit.to_static(lambda x: static.append_backward(model(x), [weight]))(x)
        assert pairs[0][1].item() == rank
    main, _, _, slope = slope_program(model, paused=True)
    assert run(main, {"x": x}, [slope])[0] == rank
    main, _, _, slope = slope_program(model)
    with model.no_sync():
        assert run(main, {"x": x}, [slope])[0] == rank
    assert run(main, {"x": x}, [slope])[0] == np.mean(range(size))


def check_a_step_is_kept_but_not_saved(rank, size):
    model, run = wherry.DataParallel(nn.Linear(1, 1)), static.Executor().run
    main, x, y, slope = slope_program(model)
    feed = {"x": np.full([2, 1], rank, "float32")}
    assert run(main, feed, [slope][rank:]) == [np.mean(range(size))][rank:]
    if rank == 0:
        [expected] = run(main.clone(for_test=True), feed, [y])
        prefix = Path(sys.argv[1], "averaged")
        static.save_inference_model(prefix, [x], [y], program=main)
        assert_array_equal(jit.load(prefix)(wherry.to_tensor(feed["x"])).numpy(), expected)
    if rank == 0 and size > 1:
        with assert_raises_regex(ValueError, "needs the other ranks"):
            static.save_inference_model(prefix, [x], [slope], program=main)


def check_a_sparse_parameter_in_a_program(rank, size):
    layer = nn.Layer()
    layer.weight = nn.Parameter(wherry.eye(2).to_sparse_csr())
    model = wherry.DataParallel(layer)
    with building() as main:
        loss = (layer.weight @ static.data("x", [2, 1], "float32")).sum()
        wherry.optimizer.SGD(1.0, model.parameters()).minimize(loss)
    static.Executor().run(main, {"x": [[rank], [2 * rank]]})
    assert_allclose(layer.weight.values().numpy(), 1 - np.mean(range(size)) * np.array([1, 2]))


class Brittle(wherry.autograd.PyLayer):
    @staticmethod
    def forward(ctx, x, error):
        ctx.error = error
        return x.clone()

    @staticmethod
    def backward(ctx, grad):
        if ctx.error:
            raise ctx.error("my own words")
        return grad


def check_a_pass_that_fails_on_one_rank_fails_on_all(rank, size):
    model, last = wherry.DataParallel(nn.Linear(1, 1)), rank == size - 1
    weight = model.parameters()[0]

    def loss(step, error=None):
        return Brittle.apply(model(wherry.full([1, 1], 10 * step + rank)), last and error)

    def spent():
        y = loss(1)
        square = y * y
        if last:
            wherry.grad(square, y)
        square.backward()

    sgd = wherry.optimizer.SGD(1.0, model.parameters())
    faults = [
        (lambda: loss(1, KeyError).backward(), "my own words"),
        (lambda: loss(1, KeyboardInterrupt).backward(), "my own words"),
        (lambda: loss(1).backward(wherry.ones([3]) if last else None), "backward: .*shape"),
        (lambda: loss(1).backward("one" if last else None), "grad_tensors must be"),
        (spent, "retain_graph"),
        (jit.to_static(lambda: sgd.minimize(loss(1, KeyError))), "my own words"),
    ]
    for step, (fault, message) in enumerate(faults):
        before = weight.item()
        with assert_raises_regex(BaseException, message):
            fault()
        assert weight.grad is None and weight.item() == before
        loss(step).backward()
        assert weight.grad.item() == 10 * step + np.mean(range(size))
        sgd.clear_grad(False)


def check_a_pass_that_fails_in_no_sync_stops_the_averaging(rank, size):
    model, x = wherry.DataParallel(nn.Linear(1, 1)), wherry.full([1, 1], rank)
    if rank == 0:
        with model.no_sync(), assert_raises_regex(KeyError, "my own words"):
            Brittle.apply(model(x), KeyError).backward()
    for _ in range(2 * (size > 1)):
        with assert_raises_regex(RuntimeError, "different steps.*my own words"):
            model(x).backward()
    model = wherry.DataParallel(model._layers)
    if rank == 0:
        unrelated = wherry.ones([1]).requires_grad_()
        with assert_raises_regex(KeyError, "my own words"):
            Brittle.apply(unrelated, KeyError).backward()
    model(x).backward()
    assert model.parameters()[0].grad.item() == np.mean(range(size))


def check_a_loss_without_a_gradient_on_one_rank_stops_the_averaging(rank, size):
    model, x = wherry.DataParallel(nn.Linear(1, 1)), wherry.full([1, 1], rank)
    weight, constant = model.parameters()[0], wherry.zeros([])
    constant.backward()
    if rank == 0:
        with model.no_sync():
            constant.backward()
    model(x).backward()
    if rank == 0:
        constant.backward()
    for _ in range(2 * (size > 1)):
        with assert_raises_regex(ValueError, "loss that needs no gradient"):
            model(x + 10).backward()
    model = wherry.DataParallel(model._layers)
    model(x).backward()
    assert weight.grad.item() == 2 * np.mean(range(size))


def check_each_refused_allocation_fails_the_pass_on_all(rank, size):
    layer = nn.Sequential(nn.Embedding(size, 2, sparse=True), nn.Linear(2, 1))
    for granted in itertools.count(0, 7):
        model = wherry.DataParallel(layer)
        loss = model(wherry.to_tensor([rank])).sum() * rank
        _C.begin_fault_injection(granted, int(rank == 0))
        try:
            loss.backward()
            break
        except MemoryError:
            assert all(p.grad is None for p in layer.parameters())
        finally:
            _C.end_fault_injection()
    assert granted > 0 and layer.parameters()[2].grad.item() == np.mean(range(size))


def check_a_pass_through_a_split_matrix_fails_on_all(rank, size):
    matrix = distributed.SplitMatrix(wherry.ones([1, size]).to_sparse_csr())
    x, error = wherry.ones([1, 1]).requires_grad_(), rank == 0 and KeyError
    for early, late in (error, None), (None, error):
        for take in wherry.Tensor.backward, lambda y: wherry.grad(y, x):
            with assert_raises_regex(Exception, "my own words"):
                take(Brittle.apply(matrix @ Brittle.apply(x, late), early))
    (matrix @ x).backward()
    assert x.grad.item() == size


def check_a_run_that_fails_on_one_rank_updates_none(rank, size):
    model, run = wherry.DataParallel(nn.Embedding(size, 1)), static.Executor().run
    with building() as main:
        wherry.optimizer.SGD(size, model.parameters()).minimize(
            model(static.data("ids", [-1], "int64")).sum()
        )
        late = wherry.ones([2]).gather(static.data("late", [1], "int64"))
    good, before = {"ids": [rank], "late": [0]}, model.parameters()[0].numpy().copy()
    for bad in good | {"ids": [99]}, good | {"late": [99]}, good | {"ids": [[0]]}, {"late": [0]}:
        with assert_raises_regex((IndexError, ValueError), "99|'ids'"):
            run(main, bad if rank == 0 else good, [late])
    run(main, good, [late])
    assert_allclose(model.parameters()[0].numpy(), before - 1, 1e-6)


def check_the_local_rank(rank, size):
    assert distributed.get_local_rank() == distributed.init_parallel_env().local_rank == rank
