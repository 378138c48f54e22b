"""A dense product sampled at a sparse pattern. Of the peers, only PyTorch has it."""

from collections.abc import Iterator

import scipy.sparse
import torch

import wherry

from . import inputs
from .harness import Case, Contender

WIDTHS = (16, 64)


def contenders(mask: scipy.sparse.csr_array, width: int) -> dict[str, Contender]:
    """Both libraries get the right operand as a transposed view, as `q @ k.T` gives it."""
    q, k = inputs.dense(mask.shape[0], width), inputs.dense(mask.shape[1], width, seed=1)
    wherry_operands = (
        wherry.to_tensor(q),
        wherry.transpose(wherry.to_tensor(k), [1, 0]),
        inputs.wherry_csr(mask),
    )
    torch_operands = inputs.torch_csr(mask), torch.from_numpy(q), torch.from_numpy(k).T

    def ours() -> wherry.Tensor:
        return wherry.sparse.masked_matmul(*wherry_operands)

    def theirs() -> torch.Tensor:
        return torch.sparse.sampled_addmm(*torch_operands, beta=0.0)

    return {
        "Wherry": Contender(ours, lambda: ours().values().numpy()),
        "PyTorch": Contender(theirs, lambda: theirs().values().numpy()),
    }


def cases() -> Iterator[Case]:
    for width in WIDTHS:
        for name, mask in inputs.matrices().items():
            yield Case(f"SDDMM, float32 CSR, width {width}", name, contenders(mask, width))
