"""One training epoch of the graph attention network in examples/gat.py."""

from collections.abc import Iterator
from functools import partial

import torch
from examples.gat import GAT
from torch.nn import functional

import wherry

from .. import inputs
from ..case import Case, Setup
from . import gcn
from .gcn import Task

DROPOUT, RATE, DECAY, HEADS, WIDTH = 0.6, 0.005, 5e-4, 8, 8


def initial_values(task: Task) -> list[torch.Tensor]:
    """For each layer: its weights, the two halves of its attention, and its bias."""
    values = []
    for size, heads, width in (
        (task.features.shape[1], HEADS, WIDTH),
        (HEADS * WIDTH, 1, task.classes),
    ):
        weight, attention = task.weights((size, heads * width), (2 * heads, width))
        values += [weight, *attention.chunk(2), weight.new_zeros(heads * width)]
    return [value.clone() for value in values]


class WherryTrainer(gcn.WherryTrainer):
    def build(self, task: Task, dropout: float) -> tuple:
        self.graph = self.graph[1], wherry.graph.Graph.from_sparse(task.adjacency.wherry_coo)
        model = GAT(task.features.shape[1], task.classes)
        parameters = [
            parameter
            for layer in (model.first, model.second)
            for parameter in (layer.lin.weight, layer.att_dst, layer.att_src, layer.bias)
        ]
        for parameter, value in zip(parameters, initial_values(task), strict=True):
            parameter.set_value(inputs.to_wherry(value).reshape(parameter.shape))
        optimizer = wherry.optimizer.Adam(RATE, parameters=model.parameters(), weight_decay=DECAY)
        return model.train() if dropout else model.eval(), optimizer


class TorchTrainer(gcn.PlainTrainer):
    """Gathers and scatters along the edges, as graph libraries on PyTorch do."""

    def __init__(self, task: Task, dropout: float) -> None:
        self.task, self.dropout = task, dropout
        self.rows, self.cols = task.adjacency.rows.long(), task.adjacency.cols.long()
        self.parameters = [value.requires_grad_() for value in initial_values(task)]
        self.optimizer = torch.optim.Adam(self.parameters, lr=RATE, weight_decay=DECAY)

    def attend(self, h: torch.Tensor, own, other, bias) -> torch.Tensor:
        rows, cols, h = self.rows, self.cols, h.view(-1, *own.shape)
        own, other = (h * own).sum(-1), (h * other).sum(-1)
        scores = functional.leaky_relu(own.index_select(0, rows) + other.index_select(0, cols), 0.2)
        places, zeros = rows[:, None].expand_as(scores), torch.zeros_like(own)
        largest = zeros.scatter_reduce(0, places, scores.detach(), "amax", include_self=False)
        weights = (scores - largest.index_select(0, rows)).exp()
        weights = weights / zeros.index_add(0, rows, weights).index_select(0, rows)
        messages = self.drop(weights)[..., None] * h.index_select(0, cols)
        return torch.zeros_like(h).index_add_(0, rows, messages).flatten(1) + bias

    def scores(self) -> torch.Tensor:
        first, second = self.parameters[:4], self.parameters[4:]
        hidden = functional.elu(self.attend(self.project(self.task.features, first[0]), *first[1:]))
        return self.attend(self.drop(hidden) @ second[0], *second[1:])


def cases(setup: Setup) -> Iterator[Case]:
    trainers = {"Wherry": WherryTrainer, "PyTorch": TorchTrainer}
    makers = {name: partial(gcn.training, trainer, DROPOUT) for name, trainer in trainers.items()}
    name = gcn.citation_name("pubmed")
    task = partial(gcn.citation_task, setup, name)
    yield Case("GAT epoch", name, setup, task, makers, tolerance=gcn.TOLERANCE)
