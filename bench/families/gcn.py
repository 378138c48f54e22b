"""One training epoch of Kipf and Welling's GCN: dropout, forward, backward and Adam.

The libraries draw different random numbers. So what is compared is a second trainer's scores after
a few epochs from the same weights, without dropout.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import torch
from torch.nn import functional

import wherry
from wherry._cli.demo import graphs

from .. import inputs
from ..case import Case, Contender, Setup
from ..inputs import Dense, Matrix, to_wherry
from ..peers import fbgemm

DROPOUT, RATE, DECAY, CHECKED_EPOCHS = 0.5, 0.01, 5e-4, 2
TOLERANCE = 2e-2  # Adam takes a whole step on a gradient that is only rounding error


@dataclass
class Task:
    adjacency: Matrix
    features: Matrix | Dense
    train: torch.Tensor
    labels: torch.Tensor  # of the training nodes
    hidden: int
    classes: int

    def weights(self, *shapes: tuple[int, int]) -> list[torch.Tensor]:
        """Glorot's initial values, the same at each call."""
        like = self.adjacency.values
        random = inputs.generator(like.device.type)
        return [
            (torch.rand(shape, dtype=like.dtype, **random) - 0.5) * (24 / sum(shape)) ** 0.5
            for shape in shapes
        ]

    def layers(self) -> list[torch.Tensor]:
        return self.weights((self.features.shape[1], self.hidden), (self.hidden, self.classes))


def citation_name(name: str) -> str:
    return name if (inputs.DATA / "graphs" / name).is_dir() else "generated"


def citation_task(setup: Setup, name: str) -> tuple[Task]:
    """A public graph with sparse features; if there is none, a generated one of Cora's size."""
    device, dtype, folder = setup.torch_device, getattr(torch, setup.dtype), inputs.DATA / "graphs"
    with inputs.wherry_on_cpu():
        graph = graphs.load(folder / name) if name != "generated" else graphs.generate(0)
        looped = graph.add_remaining_self_loops()
        scales = looped.in_degree().astype("float32").rsqrt()[looped.edge_index]
        adjacency = looped.adjacency(scales[0] * scales[1]).to_sparse_csr()
        matrices = [Matrix.from_wherry(a, device) for a in (adjacency, graph.x)]
        train, labels = (
            torch.tensor(x.numpy(), device=device) for x in (graph.train_mask.nonzero(), graph.y)
        )
        train = train.flatten()
        matrices = [replace(a, values=a.values.to(dtype)) for a in matrices]
        return (Task(*matrices, train, labels[train], 16, int(labels.max()) + 1),)


def large_task(setup: Setup) -> tuple[Task]:
    """A power-law graph with 128 dense features and 40 classes; half the nodes are trained on."""
    a = inputs.power_law(setup.nodes * inputs.DEGREE, setup.torch_device, setup.nodes)
    means = (1 / a.crows.diff().to(getattr(torch, setup.dtype))).index_select(0, a.rows)
    train = torch.arange(0, setup.nodes, 2, device=setup.torch_device)
    labels = torch.randint(40, train.shape, **inputs.generator(setup.torch_device))
    return (Task(replace(a, values=means), Dense(setup, setup.nodes, 128), train, labels, 128, 40),)


class GCN(wherry.nn.Layer):
    """Like the peers' models, it multiplies by a matrix that is normalised beforehand."""

    def __init__(self, task: Task, dropout: float) -> None:
        super().__init__()
        self.first = wherry.nn.Linear(task.features.shape[1], task.hidden, bias_attr=False)
        self.second = wherry.nn.Linear(task.hidden, task.classes, bias_attr=False)
        self.dropout = wherry.nn.Dropout(dropout)

    def forward(self, adjacency: wherry.Tensor, x: wherry.Tensor) -> wherry.Tensor:
        hidden = wherry.nn.functional.relu(adjacency @ self.first(self.dropout(x)))
        return adjacency @ self.second(self.dropout(hidden))


class WherryTrainer:
    def __init__(self, task: Task, dropout: float) -> None:
        x = task.features
        self.graph = task.adjacency.wherry_csr, x.wherry_csr if isinstance(x, Matrix) else x.wherry
        self.train, self.labels = to_wherry(task.train), to_wherry(task.labels)
        wherry.set_default_dtype(self.graph[0].dtype)
        self.model, self.optimizer = self.build(task, dropout)
        wherry.set_default_dtype("float32")

    def build(self, task: Task, dropout: float) -> tuple:
        model = GCN(task, dropout)
        first, second = model.parameters()
        for parameter, value in zip((first, second), task.layers(), strict=True):
            parameter.set_value(to_wherry(value))
        groups = [{"params": [first], "weight_decay": DECAY}, {"params": [second]}]
        return model, wherry.optimizer.Adam(RATE, parameters=groups)

    def scores(self) -> wherry.Tensor:
        return self.model(*self.graph)

    def step(self) -> None:
        scores = self.scores().index_select(self.train)
        wherry.nn.functional.cross_entropy(scores, self.labels).backward()
        self.optimizer.step()
        self.optimizer.clear_grad()


class PlainTrainer:
    """PyTorch as its users write it."""

    fused = None

    def __init__(self, task: Task, dropout: float) -> None:
        self.task, self.dropout, self.adjacency = task, dropout, task.adjacency.torch_csr()
        self.first, self.second = (weight.requires_grad_() for weight in task.layers())
        groups = [{"params": [self.first], "weight_decay": DECAY}, {"params": [self.second]}]
        self.optimizer = torch.optim.Adam(groups, lr=RATE, fused=self.fused)

    def drop(self, x: torch.Tensor) -> torch.Tensor:
        return functional.dropout(x, self.dropout)

    def propagate(self, x: torch.Tensor) -> torch.Tensor:
        return self.adjacency @ x

    def project(self, features: Matrix, weight: torch.Tensor) -> torch.Tensor:
        return features.torch_csr(self.drop(features.values)) @ weight

    def scores(self) -> torch.Tensor:
        x, first = self.task.features, self.first
        hidden = self.project(x, first) if isinstance(x, Matrix) else self.drop(x.torch) @ first
        return self.propagate(self.drop(self.propagate(hidden).relu_()) @ self.second)

    def step(self) -> None:
        self.optimizer.zero_grad()
        scores = self.scores().index_select(0, self.task.train)
        functional.cross_entropy(scores, self.task.labels).backward()
        self.optimizer.step()


class ProductWithTranspose(torch.autograd.Function):
    """`a @ x`, whose backward pass is handed the transpose that PyTorch would build anew."""

    @staticmethod
    def forward(context, a, transpose, x):
        context.transpose = transpose
        return a @ x

    @staticmethod
    def backward(context, gradient):
        return None, None, context.transpose @ gradient


class TunedTrainer(PlainTrainer):
    """PyTorch with the transposes kept, fused Adam, and on the CPU a cheaper dropout."""

    fused = True

    def __init__(self, task: Task, dropout: float) -> None:
        super().__init__(task, dropout)
        self.transpose = task.adjacency.transposed[0].torch_csr()

    def drop(self, x: torch.Tensor) -> torch.Tensor:
        if x.is_cuda or not self.dropout:
            return super().drop(x)
        return x * torch.rand_like(x).ge_(self.dropout).div_(1 - self.dropout)

    def propagate(self, x: torch.Tensor) -> torch.Tensor:
        return ProductWithTranspose.apply(self.adjacency, self.transpose, x)

    def project(self, features: Matrix, weight: torch.Tensor) -> torch.Tensor:
        values, (transpose, order) = self.drop(features.values), features.transposed
        pair = features.torch_csr(values), transpose.torch_csr(values.index_select(0, order))
        return ProductWithTranspose.apply(*pair, weight)


class BagsWithTranspose(torch.autograd.Function):
    """`ProductWithTranspose` on FBGEMM."""

    @staticmethod
    def forward(context, a, transpose, x):
        context.transpose = transpose
        return fbgemm.product(a, x.detach())

    @staticmethod
    def backward(context, gradient):
        return None, None, fbgemm.product(context.transpose, gradient.contiguous())


class BagTrainer(TunedTrainer):
    """The tuned trainer, with its sparse products on FBGEMM."""

    def propagate(self, x: torch.Tensor) -> torch.Tensor:
        return BagsWithTranspose.apply(self.task.adjacency, self.task.adjacency.transposed[0], x)

    def project(self, features: Matrix, weight: torch.Tensor) -> torch.Tensor:
        values, (transpose, order) = self.drop(features.values), features.transposed
        moved = replace(transpose, values=values.index_select(0, order))
        return BagsWithTranspose.apply(replace(features, values=values), moved, weight)


TRAINERS = {
    "Wherry": WherryTrainer,
    "PyTorch": PlainTrainer,
    "tuned PyTorch: products": TunedTrainer,
    "tuned PyTorch: bags": BagTrainer,
}


def training(trainer_class: type, dropout: float, task: Task) -> Contender:
    def trained_scores(_: None):
        trainer = trainer_class(task, 0.0)
        for _ in range(CHECKED_EPOCHS):
            trainer.step()
        return trainer.scores()

    return Contender(trainer_class(task, dropout).step, answer=trained_scores)


def cases(setup: Setup) -> Iterator[Case]:
    makers = {name: partial(training, trainer, DROPOUT) for name, trainer in TRAINERS.items()}
    small = citation_name("cora")
    for size, name, task in (
        ("small", small, partial(citation_task, setup, small)),
        ("large", f"{setup.nodes} nodes", partial(large_task, setup)),
    ):
        yield Case(f"GCN epoch, {size} graph", name, setup, task, makers, tolerance=TOLERANCE)
