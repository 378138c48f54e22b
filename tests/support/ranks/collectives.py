from unittest import mock

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex

import wherry
from wherry import distributed, sparse
from wherry.distributed import ReduceOp, _exchange

ORACLES = {ReduceOp.SUM: np.sum, ReduceOp.MAX: np.max, ReduceOp.MIN: np.min, ReduceOp.PROD: np.prod}


def drawn(size, *shape):
    return np.random.default_rng(len(shape)).integers(-3, 4, (size, *shape))


def check_all_reduce(rank, size):
    for shape in (), (0, 3), (3, 5), (70_001,):
        everyone = drawn(size, *shape)
        for dtype in "int32", "int64", "float16", "bfloat16", "float32", "float64":
            for op, oracle in ORACLES.items():
                x = wherry.to_tensor(everyone[rank]).astype(dtype)
                assert distributed.all_reduce(x, op).wait()
                assert str(x.dtype) == f"wherry.{dtype}"
                assert_array_equal(x.astype("float64").numpy(), oracle(everyone, axis=0))
        x = wherry.to_tensor(everyone[rank] * (1 + 2j))
        distributed.all_reduce(x, ReduceOp.AVG)
        assert_allclose(x.numpy(), everyone.mean(0) * (1 + 2j), 1e-6)


def check_all_reduce_of_views_truths_and_nans(rank, size):
    everyone = drawn(size, 4, 6).astype("float32")
    x = wherry.to_tensor(everyone[rank])
    distributed.all_reduce(x.T[::2])
    assert_array_equal(x.numpy()[:, ::2], everyone.sum(0)[:, ::2])
    assert_array_equal(x.numpy()[:, 1::2], everyone[rank][:, 1::2])
    truths = wherry.to_tensor(everyone[rank] > 0)
    distributed.all_reduce(truths, ReduceOp.MAX)
    assert_array_equal(truths.numpy(), (everyone > 0).any(0))
    x = wherry.to_tensor(np.where(np.arange(size) == rank, np.nan, 1))
    distributed.all_reduce(x, ReduceOp.MAX)
    assert np.isnan(x.numpy()).all()


def check_all_gather_and_broadcast(rank, size):
    for shape in (), (0,), (3, 5):
        everyone = drawn(size, *shape)
        gathered = []
        distributed.all_gather(gathered, wherry.to_tensor(everyone[rank]))
        assert_array_equal([x.numpy() for x in gathered], everyone)
        for source in range(size):
            x = wherry.to_tensor(everyone[rank])
            distributed.broadcast(x, source)
            assert_array_equal(x.numpy(), everyone[source])


def check_sparse_collectives(rank, size):
    everyone = np.maximum(drawn(size, 5, 4), 0).astype("float32")
    everyone[1:2] = 0
    for convert in lambda x: x.to_sparse_coo(1), wherry.Tensor.to_sparse_csr:
        total, copy, own = (convert(wherry.to_tensor(everyone[rank])) for _ in range(3))
        gathered = []
        distributed.all_reduce(total, ReduceOp.AVG)
        distributed.broadcast(copy, size - 1)
        distributed.all_gather(gathered, own)
        results = [total, copy, *gathered]
        assert {x.is_sparse_csr() for x in results} == {own.is_sparse_csr()}
        expected = [everyone.mean(0), everyone[-1], *everyone]
        assert_allclose([x.to_dense().numpy() for x in results], expected, 1e-6)


def check_all_gather_fills_the_tensors_that_it_is_given(rank, size):
    table = wherry.zeros([size, 2], "int64")
    distributed.all_gather(list(table), wherry.to_tensor([rank, 7]))
    assert table.tolist() == [[r, 7] for r in range(size)]
    for unfit in wherry.zeros([2], "int64"), wherry.zeros([3]), None:
        gathered = [unfit] * size
        distributed.all_gather(gathered, wherry.to_tensor([rank, 7]))
        assert [x.tolist() for x in gathered] == table.tolist()


def check_unsorted_entries_travel_as_they_are(rank, size):
    def tensors(rank):
        cols, values = np.array([1, 0, 1], "int32"), [rank, 2.0, 4.0]
        return (
            sparse.sparse_coo_tensor(np.stack([0 * cols, cols]), values, [1, 2]),
            sparse.sparse_csr_tensor(np.array([0, 3], "int32"), cols, values, [1, 2]),
        )

    for layout, x in enumerate(tensors(rank)):
        gathered = []
        distributed.all_gather(gathered, x)
        assert list(map(repr, gathered)) == [repr(tensors(r)[layout]) for r in range(size)]
        x.stop_gradient = False
        distributed.broadcast(x, size - 1)
        assert x.values().tolist() == [size - 1, 2, 4]
        distributed.all_reduce(total := gathered[0])
        assert total.values().tolist() == [2 * size, 4 * size]
        assert total.to_sparse_coo().indices().dtype == wherry.int32


def check_a_result_that_one_rank_cannot_store(rank, size):
    array = np.ones(3)
    array.flags.writeable = rank != size - 1
    x = wherry.from_dlpack(array)
    with assert_raises_regex(ValueError, "all_reduce: .*tensor is read-only"):
        distributed.all_reduce(x)
    distributed.broadcast(x, size - 1)
    if size > 1:
        with assert_raises_regex(ValueError, "broadcast: .*tensor is read-only"):
            distributed.broadcast(x, 0)
        trained = wherry.nn.Parameter(wherry.eye(size)[rank].to_sparse_coo())
        with assert_raises_regex(ValueError, "must store the same positions"):
            distributed.broadcast(trained, 0)


def check_work_that_fails_while_the_ranks_disagree(rank, size):
    x, spans, work = wherry.ones([1]), [(0, 1)] * size, lambda: 1 / rank
    if size > 1:
        with assert_raises_regex(ValueError, "the ranks disagree"):
            _exchange.exchange("check", str(rank), x, spans, [1] * size, work)
    distributed.barrier()


def check_a_message_in_pieces(rank, size):
    everyone = drawn(size, 1001)
    gathered = []
    with mock.patch.object(_exchange, "PIECE_BYTES", 333):
        distributed.all_gather(gathered, wherry.to_tensor(everyone[rank]))
    assert_array_equal([x.numpy() for x in gathered], everyone)


def check_disagreement_is_an_error_on_every_rank(rank, size):
    odd = rank == size - 1
    x = wherry.ones([2, 3])
    with assert_raises_regex(TypeError, "tensor must be a Tensor, not list"):
        distributed.all_reduce([1] if odd else x)
    with assert_raises_regex(ValueError, f"src must be a rank from 0 to {size - 1}, not 9"):
        distributed.broadcast(x, 9)
    if size > 1:
        with assert_raises_regex(ValueError, rf"\[2, 3\], but rank {size - 1} .* shape \[3, 2\]"):
            distributed.all_reduce(x.T if odd else x)
        with assert_raises_regex(ValueError, "float32 .* float64"):
            distributed.all_gather([], x.astype("float64") if odd else x)
        with assert_raises_regex(ValueError, "from rank 0, .* from rank 1"):
            distributed.broadcast(x, int(odd))
        with assert_raises_regex(ValueError, "is in all_reduce .* is in barrier"):
            distributed.barrier() if odd else distributed.all_reduce(x)
    assert_array_equal(x.numpy(), 1)
    distributed.all_reduce(x)
    assert_array_equal(x.numpy(), size)


def check_a_program_refuses_collectives(rank, size):
    x = wherry.ones([2])
    with (
        wherry.static.program_guard(wherry.static.Program()),
        assert_raises_regex(RuntimeError, "all_reduce: a program cannot hold it"),
    ):
        wherry.enable_static()
        try:
            distributed.all_reduce(x)
        finally:
            wherry.disable_static()
