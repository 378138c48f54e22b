"""What the networks of DGL and PyG share."""

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from . import DROPOUT, RATE, WIDTH, Job

OLD = torch.__version__ < "2.4"  # as DGL's is; it has no fused Adam for the CPU


def drop(x: torch.Tensor, rate: float) -> torch.Tensor:
    """The cheapest spelling in each version. The first keeps a mask of bytes, not of floats."""
    if not rate:
        return x
    if OLD:
        return torch.native_dropout(x, rate, True)[0]
    return x * torch.rand_like(x).ge_(rate).div_(1 - rate)


class Network(nn.Module):
    def __init__(self, job: Job, convolution, dropout: float) -> None:
        """`convolution(job, shape, state, dropout)` makes a layer, called as `layer(x, graph)`."""
        super().__init__()
        states = [{name: torch.tensor(x) for name, x in state.items()} for state in job.states()]
        layers = zip(job.shapes(), states, strict=True)
        self.convs = nn.ModuleList(convolution(job, *layer, dropout) for layer in layers)
        self.norms = nn.ModuleList(nn.BatchNorm1d(WIDTH) for _ in self.convs[1:] if job.batch_norm)
        self.activation = functional.elu_ if "GAT" in job.conv else functional.relu_
        self.dropout = dropout

    def forward(self, x: torch.Tensor, graphs: list) -> torch.Tensor:
        for depth, (conv, edges) in enumerate(zip(self.convs, graphs, strict=True)):
            x = conv(x, edges)
            if depth < len(self.convs) - 1:
                if self.norms:
                    x = self.norms[depth](x)
                x = drop(self.activation(x), self.dropout)
        return x


class Trainer:
    def __init__(self, job: Job, convolution, dropout: float) -> None:
        self.model = Network(job, convolution, dropout)
        self.optimizer = torch.optim.Adam(self.model.parameters(), RATE, fused=not OLD, foreach=OLD)

    def learn(self, scores: torch.Tensor, labels: torch.Tensor) -> None:
        functional.cross_entropy(scores, labels).backward()
        self.optimizer.step()
        self.optimizer.zero_grad()

    def before_and_after(self, scores, labels: torch.Tensor) -> list[np.ndarray]:
        self.learn(before := scores(self.model), labels)
        with torch.no_grad():
            return [before.detach().numpy(), scores(self.model).numpy()]


class Epoch:
    def __init__(self, job: Job, convolution, graph) -> None:
        self.job, self.convolution, self.graph = job, convolution, graph
        self.trainer = Trainer(job, convolution, DROPOUT)
        self.x, self.train = torch.from_numpy(job.features()), torch.from_numpy(job.train())
        self.labels = torch.from_numpy(job.labels())[self.train]

    def scores(self, model: Network) -> torch.Tensor:
        return model(self.x, [self.graph] * len(model.convs)).index_select(0, self.train)

    def step(self) -> None:
        self.trainer.learn(self.scores(self.trainer.model), self.labels)

    def answer(self) -> list[np.ndarray]:
        return Trainer(self.job, self.convolution, 0.0).before_and_after(self.scores, self.labels)
