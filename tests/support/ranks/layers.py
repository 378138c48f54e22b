import copy
import pickle

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal, assert_raises_regex

import wherry
from wherry import nn


class Model(nn.Layer):
    def __init__(self):
        super().__init__()
        self.table = nn.Embedding(1000, 4, sparse=True)
        self.head = nn.Linear(4, 2)
        self.rare = nn.Linear(2, 2)
        self.unused = nn.Linear(1, 1)

    def forward(self, rank):
        """Rank 1 reads no row of the table, and rank 0 alone uses one layer."""
        ids = wherry.to_tensor([7, 100 * rank, 7, 999])
        y = self.head(wherry.ones([1, 4]) if rank == 1 else self.table(ids))
        return ((self.rare(y) if rank == 0 else y) ** 2).sum()


def same_gradients(model, oracle):
    for p, q in zip(model.parameters(), oracle.parameters(), strict=True):
        assert (p.grad is None) == (q.grad is None)
        if p.grad is not None:
            assert_allclose(p.grad.to_dense().numpy(), q.grad.to_dense().numpy(), 1e-5, 1e-6)


def check_data_parallel_trains_as_one_process_does(rank, size):
    wherry.seed(0)
    oracle = Model()
    wherry.seed(rank)
    model = wherry.DataParallel(Model())
    assert list(model.state_dict()) == list(oracle.state_dict())
    optimizers = [wherry.optimizer.SGD(0.01, m.parameters()) for m in (model, oracle)]

    for _ in range(3):
        model(rank).backward()
        (sum(oracle(r) for r in range(size)) / size).backward()

        same_gradients(model, oracle)
        rows = model.parameters()[0].grad
        assert rows.is_sparse_coo() and rows.nnz() <= 2 + size
        for optimizer in optimizers:
            optimizer.step()
            optimizer.clear_grad(False)


def check_accumulation_and_unrelated_passes(rank, size):
    model = wherry.DataParallel(Model())
    oracle = copy.deepcopy(model._layers)

    with model.no_sync():
        for _ in range(rank):
            model(rank).backward()
    loss = model(rank)
    if rank == 0:
        wherry.to_tensor(1.0, stop_gradient=False).exp().backward()
    wherry.autograd.backward(loss)

    (sum((r + 1) * oracle(r) for r in range(size)) / size).backward()
    same_gradients(model, oracle)


def check_a_traced_layer_with_a_large_and_a_sparse_parameter(rank, size):
    class Pruned(nn.Layer):
        def __init__(self):
            super().__init__()
            self.scale = self.create_parameter([300, 300])
            pattern = wherry.eye(300).to_sparse_csr() * (rank + 1)
            self.weight = nn.Parameter(pattern)

        def forward(self, x):
            return (self.weight @ x).sum() + (self.scale * x).sum()

    model = wherry.jit.to_static(wherry.DataParallel(Pruned()))
    for _ in range(2):
        model.clear_gradients()
        model(wherry.full([300, 300], rank)).backward()
        scale, weight = model.parameters()
        assert_array_equal(weight.values().numpy(), 1)
        assert_allclose(scale.grad.numpy(), np.mean(range(size)), 1e-6)
        assert_allclose(weight.grad.values().numpy(), 300 * np.mean(range(size)), 1e-6)


def check_copies_and_second_wrappers_average_too(rank, size):
    def slope(model):
        model.clear_gradients()
        model(wherry.full([1, 1], rank)).backward()
        return model.parameters()[0].grad.item()

    model, mean = wherry.DataParallel(nn.Linear(1, 1)), np.mean(range(size))
    with model.no_sync():
        copies = copy.deepcopy(model), pickle.loads(pickle.dumps(model))
    assert [slope(other) for other in copies] == [mean] * 2
    second = wherry.DataParallel(model._layers)
    for wrapper in model, second:
        with wrapper.no_sync():
            assert slope(wrapper) == rank
    del second, wrapper
    assert slope(model) == mean


def check_layers_that_differ(rank, size):
    if size > 1:
        with assert_raises_regex(ValueError, r"weight, .* shape \[2, 2\].* shape \[2, 3\]"):
            wherry.DataParallel(nn.Linear(2, 2 + (rank == size - 1)))
        layer = nn.Layer()
        layer.weight = nn.Parameter(wherry.eye(size)[rank].to_sparse_coo())
        with assert_raises_regex(ValueError, "weight: .* must store the same positions"):
            wherry.DataParallel(layer)
    with assert_raises_regex(TypeError, "layers must be a Layer"):
        wherry.DataParallel(None)


def check_dense_sync_batch_norm_equals_batch_norm_of_all_the_samples(rank, size):
    samples, weights = np.random.default_rng(0).normal(2, 3, (2, size, 2, 3, 4)).astype("float32")
    own, whole = (wherry.to_tensor(x, stop_gradient=False) for x in (samples[rank], samples))
    layer, oracle = nn.SyncBatchNorm.convert_sync_batchnorm(nn.BatchNorm1D(3)), nn.BatchNorm1D(3)

    y, expected = layer(own), oracle(whole.flatten(0, 1)).reshape(whole.shape)
    (y * wherry.to_tensor(weights[rank])).sum().backward()
    (expected * wherry.to_tensor(weights)).sum().backward()

    assert_allclose(y.numpy(), expected.numpy()[rank], atol=1e-5)
    assert_allclose(own.grad.numpy(), whole.grad.numpy()[rank], atol=1e-5)
    assert_allclose(layer._variance.numpy(), oracle._variance.numpy(), atol=1e-5)


def check_sync_batch_norm_equals_batch_norm_of_all_the_sites(rank, size):
    rng = np.random.default_rng(0)
    dense = rng.normal(2, 3, (size, 5, 3)).astype("float32") * (rng.random((size, 5, 1)) < 0.7)
    dense[1:2] = 0  # a rank without sites
    weights = wherry.to_tensor(rng.normal(size=dense.shape), "float32")
    own, whole = (
        wherry.to_tensor(x).to_sparse_coo(2).requires_grad_()
        for x in (dense[rank : rank + 1], dense)
    )
    layer = wherry.DataParallel(wherry.sparse.nn.SyncBatchNorm(3, data_format="NLC"))
    oracle = wherry.sparse.nn.BatchNorm(3, data_format="NLC")

    y, expected = layer(own).to_dense(), oracle(whole).to_dense()
    (y * weights[rank]).sum().backward()
    (expected * weights).sum().backward()

    assert_allclose(y.numpy()[0], expected.numpy()[rank], atol=1e-5)
    assert_allclose(own.grad.to_dense().numpy()[0], whole.grad.to_dense().numpy()[rank], atol=1e-5)
    for name, x in oracle.state_dict().items():
        found = layer.state_dict()[name]
        assert_allclose(found.numpy(), x.numpy(), atol=1e-5)
        if x.grad is not None:
            assert_allclose(found.grad.numpy() * size, x.grad.numpy(), atol=1e-5)
