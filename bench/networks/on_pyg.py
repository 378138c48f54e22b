"""The networks in PyG, on graphs whose loops and normalisation are made once.

GCNConv and SAGEConv multiply through an EdgeIndex, which keeps the transpose for the backward pass.
"""

import numpy as np
import torch
import torch_geometric
from torch import set_num_threads as set_num_threads
from torch_geometric import EdgeIndex

from . import Job, on_torch


class GCNConv(torch_geometric.nn.GCNConv):
    def forward(self, x: torch.Tensor, graph: tuple[EdgeIndex, torch.Tensor]) -> torch.Tensor:
        edges, weights = graph
        return edges.matmul(self.lin(x), weights, transpose=True) + self.bias


class SAGEConv(torch_geometric.nn.SAGEConv):
    def forward(self, x: torch.Tensor, graph: tuple[EdgeIndex, torch.Tensor]) -> torch.Tensor:
        edges, weights = graph
        return self.lin_l(edges.matmul(x, weights, transpose=True)) + self.lin_r(x)


def convolution(job: Job, shape: tuple, state: dict, dropout: float) -> torch.nn.Module:
    if "GAT" in job.conv:
        conv = getattr(torch_geometric.nn, job.conv)(*shape, dropout=dropout, add_self_loops=False)
    else:
        conv = {"GCNConv": GCNConv, "SAGEConv": SAGEConv}[job.conv](*shape[:2])
    conv.load_state_dict(state)
    return conv


def make_graph(job: Job):
    pairs = torch.from_numpy(job.edges if job.conv == "SAGEConv" else job.looped_edges())
    if "GAT" in job.conv:
        return pairs.long()
    means = 1 / pairs[1].bincount(minlength=job.nodes)
    weights = means[pairs[1]] if job.conv == "SAGEConv" else means[pairs].prod(0).sqrt()
    edges = EdgeIndex(pairs, sparse_size=(job.nodes, job.nodes), sort_order="col")
    return edges.fill_cache_(), weights


class Epoch(on_torch.Epoch):
    def __init__(self, job: Job) -> None:
        super().__init__(job, convolution, make_graph(job))


class Layer:
    def __init__(self, job: Job) -> None:
        (self.conv,), self.graph = on_torch.Network(job, convolution, 0.0).convs, make_graph(job)
        self.x = torch.from_numpy(job.features()).requires_grad_()
        self.seed = torch.from_numpy(job.features(1))

    def step(self) -> tuple[torch.Tensor, ...]:
        out = self.conv(self.x, self.graph)
        return out, torch.autograd.grad(out, [self.x, *self.conv.parameters()], self.seed)[0]

    def answer(self) -> list[np.ndarray]:
        return [x.detach().numpy() for x in self.step()]
