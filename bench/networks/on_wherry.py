"""The networks as a user of Wherry writes them."""

import numpy as np

import wherry
import wherry.nn.functional as F
from wherry import graph, nn
from wherry import set_num_threads as set_num_threads

from . import ALL_NEIGHBOURS, BATCH_SIZE, CHECKED_SEEDS, DROPOUT, FAN_OUTS, RATE, WIDTH, Job


def convolutions(job: Job, dropout: float) -> list[nn.Layer]:
    layers = []
    for (size, width, heads), state in zip(job.shapes(), job.states(), strict=True):
        options = {"heads": heads, "dropout": dropout} if "GAT" in job.conv else {}
        layers.append(getattr(graph.nn, job.conv)(size, width, **options))
        graph.nn.load_pyg_state(layers[-1], state)
    return layers


class Network(nn.Layer):
    def __init__(self, job: Job, dropout: float) -> None:
        super().__init__()
        self.convs = nn.LayerList(convolutions(job, dropout))
        self.norms = nn.LayerList([nn.BatchNorm1D(WIDTH) for _ in self.convs[1:] if job.batch_norm])
        self.activation, self.dropout = F.elu if "GAT" in job.conv else F.relu, dropout

    def forward(self, x: wherry.Tensor, graphs: list[graph.Graph]) -> wherry.Tensor:
        for depth, (conv, edges) in enumerate(zip(self.convs, graphs, strict=True)):
            x = conv(x, edges)
            if depth < len(self.convs) - 1:
                if self.norms:
                    x = self.norms[depth](x)
                x = F.dropout(self.activation(x), self.dropout)
        return x


class Trainer:
    def __init__(self, job: Job, dropout: float) -> None:
        self.model = Network(job, dropout)
        self.optimizer = wherry.optimizer.Adam(RATE, parameters=self.model.parameters())

    def learn(self, scores: wherry.Tensor, labels: wherry.Tensor) -> None:
        F.cross_entropy(scores, labels).backward()
        self.optimizer.step()
        self.optimizer.clear_grad()

    def before_and_after(self, scores, labels: wherry.Tensor) -> list[np.ndarray]:
        self.learn(before := scores(self.model), labels)
        with wherry.no_grad():
            return [before.numpy(), scores(self.model).numpy()]


class Epoch:
    def __init__(self, job: Job) -> None:
        self.job, self.trainer = job, Trainer(job, DROPOUT)
        self.graph, self.x = graph.Graph(job.edges, job.nodes), wherry.to_tensor(job.features())
        self.train = wherry.to_tensor(job.train())
        self.labels = wherry.to_tensor(job.labels())[self.train]

    def scores(self, model: Network) -> wherry.Tensor:
        return model(self.x, [self.graph] * len(model.convs))[self.train]

    def step(self) -> None:
        self.trainer.learn(self.scores(self.trainer.model), self.labels)

    def answer(self) -> list[np.ndarray]:
        return Trainer(self.job, 0.0).before_and_after(self.scores, self.labels)


class Layer:
    def __init__(self, job: Job) -> None:
        (self.conv,), self.graph = convolutions(job, 0.0), graph.Graph(job.edges, job.nodes)
        self.x = wherry.to_tensor(job.features(), stop_gradient=False)
        self.seed = wherry.to_tensor(job.features(1))

    def step(self) -> tuple[wherry.Tensor, ...]:
        out = self.conv(self.x, self.graph)
        return out, wherry.grad(out, [self.x, *self.conv.parameters()], self.seed)[0]

    def answer(self) -> list[np.ndarray]:
        return [x.numpy() for x in self.step()]


class Sampling:
    def __init__(self, job: Job, **data: np.ndarray) -> None:
        self.job, self.graph = job, graph.Graph(job.edges, job.nodes, **data)
        self.loader = graph.NeighborLoader(
            self.graph, FAN_OUTS, input_nodes=job.seeds(), batch_size=BATCH_SIZE, shuffle=True
        )

    def batch(self, fan_outs: list[int], size: int) -> graph.Graph:
        seeds = self.job.seeds()[:size]
        (batch,) = graph.NeighborLoader(self.graph, fan_outs, input_nodes=seeds, batch_size=size)
        return batch

    def step(self) -> None:
        for batch in self.loader:
            list(batch.blocks)

    def edges(self) -> float:
        return np.mean([batch.num_edges for batch in self.loader])

    def answer(self) -> list[np.ndarray]:
        reached = self.batch(ALL_NEIGHBOURS, CHECKED_SEEDS).n_id.numpy()
        return [np.sort(reached), self.batch(FAN_OUTS, BATCH_SIZE).blocks[-1].in_degree().numpy()]


class SampledEpoch(Sampling):
    def __init__(self, job: Job) -> None:
        super().__init__(job, x=job.features(), y=job.labels())
        self.trainer = Trainer(job, DROPOUT)

    def step(self) -> None:
        for batch in self.loader:
            scores = self.trainer.model(batch.x, batch.blocks)
            self.trainer.learn(scores, batch.y[: batch.batch_size])

    def answer(self) -> list[np.ndarray]:
        batch = self.batch(ALL_NEIGHBOURS, CHECKED_SEEDS)
        return Trainer(self.job, 0.0).before_and_after(
            lambda model: model(batch.x, batch.blocks), batch.y[: batch.batch_size]
        )
