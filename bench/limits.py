"""The machine's bandwidth and peak arithmetic."""

from collections.abc import Callable
from dataclasses import dataclass

import torch

import wherry

from .case import Contender, Setup


@dataclass
class Limits:
    copy: float  # bytes a second, read plus written
    read: float
    flops: float

    def least_time(self, operations: float, traffic: float) -> float:
        return max(operations / self.flops, traffic / max(self.copy, self.read))

    def __str__(self) -> str:
        copy, read, flops = (f"{rate / 1e9:.0f}" for rate in (self.copy, self.read, self.flops))
        return f"copies {copy} GB/s (read plus written), reads {read} GB/s, {flops} GFLOP/s"


def measure(setup: Setup, time: Callable[[list[Contender]], list[float]]) -> Limits:
    """A large copy, a large sum, and a large dense product."""
    options = {"device": setup.torch_device, "dtype": getattr(torch, setup.dtype)}
    side = setup.side // 4 if setup.torch_device == "cpu" else setup.side // 2
    source = torch.rand(setup.side, **options).repeat(2 * setup.side)
    target, x = torch.empty_like(source), torch.rand(side, side, **options)
    runs = [lambda: target.copy_(source), source.sum, lambda: x @ x]
    if setup.threads:  # on a processor, either library's BLAS may be the faster
        ours = wherry.to_tensor(x.numpy())
        runs.append(lambda: ours @ ours)
    copy, read, *products = time([Contender(run) for run in runs])
    return Limits(2 * source.nbytes / copy, source.nbytes / read, 2 * side**3 / min(products))
