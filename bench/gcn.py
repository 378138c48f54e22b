"""One training epoch of Kipf and Welling's GCN: dropout, forward, backward and Adam.

Every library keeps both the adjacency and the features in CSR. The random draws differ, so the
answer that is compared is the mean loss over the last quarter of a training run. That varies
by about a tenth from seed to seed.
"""

from collections.abc import Callable, Iterator

import numpy as np
import scipy.sparse
import torch
from torch.nn import functional

from wherry._demo import gcn, graphs

from . import inputs
from .harness import Case, Contender

HIDDEN, DROPOUT, RATE, DECAY, EPOCHS = 16, 0.5, 0.01, 5e-4, 200


def to_scipy(x) -> scipy.sparse.csr_array:
    parts = x.values().numpy(), x.cols().numpy(), x.crows().numpy()
    return inputs.csr(scipy.sparse.csr_array(parts, tuple(x.shape)))


def with_values(a: torch.Tensor, values: torch.Tensor) -> torch.Tensor:
    pattern = a.crow_indices(), a.col_indices()
    return torch.sparse_csr_tensor(*pattern, values, a.shape, check_invariants=False)


class PlainTrainer:
    """PyTorch as its users write it."""

    fused = False

    def __init__(self, graph, seed: int) -> None:
        torch.manual_seed(seed)
        self.adjacency = inputs.torch_csr(to_scipy(graph.adjacency))
        self.features = inputs.torch_csr(to_scipy(graph.features))
        self.train = torch.tensor(np.asarray(graph.train), dtype=torch.int64)
        self.labels = torch.tensor(np.asarray(graph.labels), dtype=torch.int64)[self.train]
        self.first, self.second = (
            torch.nn.init.xavier_uniform_(torch.empty(shape, requires_grad=True))
            for shape in [(self.features.shape[1], HIDDEN), (HIDDEN, graph.classes)]
        )
        groups = [{"params": [self.first], "weight_decay": DECAY}, {"params": [self.second]}]
        self.optimizer = torch.optim.Adam(groups, lr=RATE, fused=self.fused)

    def scores(self) -> torch.Tensor:
        x = with_values(self.features, functional.dropout(self.features.values(), DROPOUT))
        hidden = functional.relu(self.adjacency @ (x @ self.first))
        return self.adjacency @ (functional.dropout(hidden, DROPOUT) @ self.second)

    def step(self) -> torch.Tensor:
        self.optimizer.zero_grad()
        loss = functional.cross_entropy(self.scores()[self.train], self.labels)
        loss.backward()
        self.optimizer.step()
        return loss.detach()


class ProductWithTranspose(torch.autograd.Function):
    """`a @ x`, whose backward pass is handed the transpose that PyTorch would build anew."""

    @staticmethod
    def forward(context, a, transpose, x):
        context.transpose = transpose
        return a @ x

    @staticmethod
    def backward(context, gradient):
        return None, None, context.transpose @ gradient


def quick_dropout(x: torch.Tensor) -> torch.Tensor:
    return x * torch.rand_like(x).ge_(DROPOUT).div_(1 - DROPOUT)


class TunedTrainer(PlainTrainer):
    """PyTorch with the transposes kept, a cheaper dropout and fused Adam."""

    fused = True

    def __init__(self, graph, seed: int) -> None:
        super().__init__(graph, seed)
        self.adjacency_t = inputs.torch_csr(inputs.csr(to_scipy(graph.adjacency).T))
        numbered = to_scipy(graph.features)
        numbered.data = np.arange(numbered.nnz, dtype=np.int32)
        numbered = numbered.T.tocsr()
        self.order = torch.from_numpy(numbered.data)
        self.features_t = inputs.torch_csr(inputs.csr(numbered))

    def scores(self) -> torch.Tensor:
        product = ProductWithTranspose.apply
        values = quick_dropout(self.features.values())
        x = with_values(self.features, values)
        x_t = with_values(self.features_t, values.index_select(0, self.order))
        hidden = product(self.adjacency, self.adjacency_t, product(x, x_t, self.first)).relu_()
        return product(self.adjacency, self.adjacency_t, quick_dropout(hidden) @ self.second)


def contender(trainer_class: Callable, graph) -> Contender:
    def late_loss() -> np.ndarray:
        trainer = trainer_class(graph, 0)
        losses = [float(trainer.step()) for _ in range(EPOCHS)]
        return np.mean(losses[-EPOCHS // 4 :], keepdims=True)

    return Contender(trainer_class(graph, 0).step, late_loss)


def cases() -> Iterator[Case]:
    graph = graphs.load(inputs.DATA / "graphs" / "cora")
    trainers = {"Wherry": gcn.Trainer, "PyTorch": PlainTrainer, "tuned PyTorch": TunedTrainer}
    contenders = {name: contender(trainer, graph) for name, trainer in trainers.items()}
    yield Case("GCN training epoch", "cora", contenders, tolerance=0.2, turn=0.1)
