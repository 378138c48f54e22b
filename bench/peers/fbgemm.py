"""FBGEMM's SpMM, which PyTorch reaches through a bag of embeddings with a weight for each."""

import torch
from torch.nn import functional

from ..inputs import Matrix


def product(a: Matrix, x: torch.Tensor, values: torch.Tensor | None = None) -> torch.Tensor:
    return functional.embedding_bag(
        a.cols,
        x,
        a.crows,
        mode="sum",
        per_sample_weights=a.values if values is None else values,
        include_last_offset=True,
    )
