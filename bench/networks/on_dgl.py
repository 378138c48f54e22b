"""The networks in DGL, on graphs with 32-bit indices whose edges are sorted by target."""

import os

import dgl
import numpy as np
import torch
from dgl.dataloading import NeighborSampler
from torch import nn

from . import ALL_NEIGHBOURS, BATCH_SIZE, CHECKED_SEEDS, DROPOUT, FAN_OUTS, Job, on_torch


def set_num_threads(count: int) -> None:
    torch.set_num_threads(count)
    dgl.utils.set_num_threads(count)


def make_graph(job: Job, edges: np.ndarray, formats: list[str]) -> dgl.DGLGraph:
    graph = dgl.graph(tuple(torch.tensor(edges)), num_nodes=job.nodes).formats(formats)
    graph.create_formats_()
    return graph


class GCNConv(nn.Module):
    """Scales nodes by factors that are computed once. Weights on edges would forgo LIBXSMM."""

    def __init__(self, shape: tuple, state: dict, dropout: float) -> None:
        super().__init__()
        self.conv = dgl.nn.GraphConv(*shape[:2], "none", bias=False, allow_zero_in_degree=True)
        self.conv.load_state_dict({"weight": state["lin.weight"].T})
        self.bias = nn.Parameter(state["bias"])

    def forward(self, x: torch.Tensor, graph: dgl.DGLGraph) -> torch.Tensor:
        scale = graph.ndata["scale"]
        return torch.addcmul(self.bias, self.conv(graph, x * scale), scale)


class SAGEConv(dgl.nn.SAGEConv):
    def __init__(self, shape: tuple, state: dict, dropout: float) -> None:
        super().__init__(*shape[:2], "mean")
        names = {"fc_neigh.weight": "lin_l.weight", "fc_self.weight": "lin_r.weight"}
        names["fc_self.bias"] = "lin_l.bias"
        self.load_state_dict({ours: state[theirs] for ours, theirs in names.items()})

    def forward(self, x: torch.Tensor, graph: dgl.DGLGraph) -> torch.Tensor:
        return super().forward(graph, x)


class GATConv(dgl.nn.GATConv):
    def __init__(self, shape: tuple, state: dict, dropout: float) -> None:
        super().__init__(*shape, attn_drop=dropout, allow_zero_in_degree=True)
        names = {
            "fc.weight": "lin.weight",
            "attn_l": "att_src",
            "attn_r": "att_dst",
            "bias": "bias",
        }
        self.load_state_dict({ours: state[theirs] for ours, theirs in names.items()})

    def forward(self, x: torch.Tensor, graph: dgl.DGLGraph) -> torch.Tensor:
        return super().forward(graph, x).flatten(1)


def convolution(job: Job, *arguments) -> nn.Module:
    return {"GCNConv": GCNConv, "SAGEConv": SAGEConv, "GATConv": GATConv}[job.conv](*arguments)


class Epoch(on_torch.Epoch):
    def __init__(self, job: Job) -> None:
        edges = job.edges if job.conv == "SAGEConv" else job.looped_edges()
        graph = make_graph(job, edges, ["csr", "csc", *["coo"] * (job.conv == "GATConv")])
        if job.conv == "GCNConv":
            graph.ndata["scale"] = graph.in_degrees().float().rsqrt()[:, None]
        super().__init__(job, convolution, graph)


def fused_sampler(graph: dgl.DGLGraph) -> NeighborSampler:
    """The map of nodes that it would make has 64 bits, and loses nodes on a 32-bit graph."""
    sampler, unseen = NeighborSampler([], fused=True), torch.full([graph.num_nodes()], -1)
    sampler.g, sampler.mapping = graph, {f"__mapping{os.getpid()}": [unseen.to(graph.idtype)]}
    return sampler


class Sampling:
    """Calls the sampler itself, which spares it the costs of DGL's DataLoader."""

    def __init__(self, job: Job) -> None:
        self.job, self.graph = job, make_graph(job, job.edges, ["csc"])
        self.sampler = fused_sampler(self.graph)
        self.seeds = torch.from_numpy(job.seeds()).to(self.graph.idtype)

    def batch(self, fan_outs: list[int], seeds: torch.Tensor) -> tuple:
        """The nodes reached, the seeds, and the blocks."""
        self.sampler.fanouts = fan_outs[::-1]  # DGL lists them from the input layer
        return self.sampler.sample_blocks(self.graph, seeds)

    def batches(self):
        for seeds in self.seeds[torch.randperm(len(self.seeds))].split(BATCH_SIZE):
            yield self.batch(FAN_OUTS, seeds)

    def step(self) -> None:
        for _ in self.batches():
            pass

    def edges(self) -> float:
        return np.mean([sum(b.num_edges() for b in blocks) for *_, blocks in self.batches()])

    def answer(self) -> list[np.ndarray]:
        _, _, blocks = self.batch(FAN_OUTS, self.seeds[:BATCH_SIZE])
        reached, _, _ = self.batch(ALL_NEIGHBOURS, self.seeds[:CHECKED_SEEDS])
        return [np.sort(reached.numpy()), blocks[-1].in_degrees().numpy()]


class SampledEpoch(Sampling):
    def __init__(self, job: Job) -> None:
        super().__init__(job)
        self.x, self.y = torch.tensor(job.features()), torch.from_numpy(job.labels())
        self.trainer = on_torch.Trainer(job, convolution, DROPOUT)

    def step(self) -> None:
        for reached, seeds, blocks in self.batches():
            scores = self.trainer.model(self.x.index_select(0, reached), blocks)
            self.trainer.learn(scores, self.y.index_select(0, seeds))

    def answer(self) -> list[np.ndarray]:
        reached, seeds, blocks = self.batch(ALL_NEIGHBOURS, self.seeds[:CHECKED_SEEDS])
        return on_torch.Trainer(self.job, convolution, 0.0).before_and_after(
            lambda model: model(self.x[reached], blocks), self.y[seeds]
        )
