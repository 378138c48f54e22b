"""Dealing a loader's inputs into batches, and among ranks."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

import wherry

from .._core.errors import WrongType
from .._core.tensor import Tensor
from .._core.transfer import device_guard
from ._checks import whole_number

# These tune PyG's worker processes and its sort, of which there are none here.
_WITHOUT_EFFECT = frozenset(
    [
        "num_workers",
        "persistent_workers",
        "prefetch_factor",
        "pin_memory",
        "filter_per_worker",
        "is_sorted",
    ]
)


class Dealer:
    """Gives this rank the positions of its batches among some inputs."""

    def __init__(
        self,
        operation: str,
        batch_size: int,
        shuffle: bool,
        drop_last: bool,
        distributed: bool,
        others: dict[str, Any],
    ) -> None:
        if unknown := others.keys() - _WITHOUT_EFFECT:
            raise WrongType(f"{operation}: there is no argument {min(unknown)}")
        self.batch_size = whole_number(operation, "batch_size", batch_size, 1)
        self.shuffle, self.drop_last = shuffle, drop_last
        self.rank = wherry.distributed.get_rank() if distributed else 0
        self.ranks = wherry.distributed.get_world_size() if distributed else 1

    def batches(self, inputs: int) -> int:
        step = self.batch_size * self.ranks
        return inputs // step if self.drop_last else -(-inputs // step)

    def deal(self, inputs: int, like: Tensor) -> Iterator[Tensor]:
        """Shares differ by at most one input. No batch is empty, since its loss would be NaN."""
        with device_guard(like):
            order = wherry.randperm(inputs) if self.shuffle else wherry.arange(inputs)
        if self.shuffle and self.ranks > 1:
            wherry.distributed.broadcast(order, 0)
        share, size, count = order[self.rank :: self.ranks], self.batch_size, self.batches(inputs)
        bounds = [min(i * size, share.shape[0]) for i in range(count + 1)]
        if count > 1 and size > 1 and bounds[-2] == bounds[-1]:
            bounds[-2] -= 1
        for i in range(count):
            part = share[bounds[i] : bounds[i + 1]]
            yield (part if part.shape[0] else order[self.rank % inputs][None]).clone()
