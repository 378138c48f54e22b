"""The orders in which samples are read.

Each random order comes from the generator that Paddle takes it from, most often NumPy's, so a
program that seeds NumPy meets the same batches in both.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from .._core import modes
from .._core.errors import FailedCheck
from .._ops.random import randperm
from ._datasets import IterableDataset

Item = TypeVar("Item")


def check_count(operation: str, name: str, value: Any, least: int = 1) -> None:
    if not isinstance(value, int | np.integer) or value < least:
        raise FailedCheck(f"{operation}: {name} must be an integer from {least}, not {value!r}")


def in_batches(items: Iterable[Item], size: int, drop_last: bool) -> Iterator[list[Item]]:
    stream = iter(items)
    while len(batch := list(islice(stream, size))) == size:
        yield batch
    if batch and not drop_last:
        yield batch


def _batch_count(samples: int, size: int, drop_last: bool) -> int:
    return (samples + (0 if drop_last else size - 1)) // size


class Sampler(Generic[Item]):
    """An order of indices. A subclass defines `__iter__`, and `__len__` if it can.

    A `BatchSampler` cuts the order into batches for a `DataLoader`.

    Args:
        data_source: The dataset, which is kept under this name.

    Examples:
        >>> class Backwards(wherry.io.Sampler):
        ...     def __iter__(self):
        ...         return reversed(range(len(self.data_source)))
        >>> list(wherry.io.BatchSampler(sampler=Backwards(["a", "b", "c"]), batch_size=2))
        [[2, 1], [0]]
    """

    def __init__(self, data_source: Any = None) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[Item]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


class SequenceSampler(Sampler[int]):
    """The indices of a dataset, from 0 up.

    Args:
        data_source: Anything with a length.

    Examples:
        >>> list(wherry.io.SequenceSampler(["a", "b", "c"]))
        [0, 1, 2]
    """

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """The indices of a dataset in a random order, drawn by NumPy's global generator.

    Args:
        data_source: Anything with a length.
        replacement: Whether an index can be drawn more than once.
        num_samples: The number of indices in a pass; by default as many as there are. More than
            that needs `replacement`.
        generator: An iterator of indices. If given, nothing is drawn, and a pass takes its next
            ones.

    Examples:
        >>> sorted(wherry.io.RandomSampler(["a", "b", "c"]))
        [0, 1, 2]
        >>> list(wherry.io.RandomSampler(["a"], replacement=True, num_samples=3))
        [0, 0, 0]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Iterator[int] | None = None,
    ) -> None:
        self.data_source, self.replacement = data_source, replacement
        self._num_samples, self.generator = num_samples, generator
        if num_samples is not None:
            check_count("RandomSampler", "num_samples", num_samples)
            if not replacement and num_samples > len(data_source):
                raise ValueError(
                    f"RandomSampler: num_samples is {num_samples}, but without replacement there "
                    f"are only {len(data_source)}"
                )

    @property
    def num_samples(self) -> int:
        """The number of indices in one pass."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        if self.generator is not None:
            return islice(self.generator, len(self))
        drawn = np.random.choice(len(self.data_source), len(self), self.replacement)
        return map(int, drawn)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """Given indices in a new random order for each pass, repeatably after `wherry.seed`.

    Args:
        indices: At least one.

    Examples:
        >>> sorted(wherry.io.SubsetRandomSampler([7, 2, 5]))
        [2, 5, 7]
    """

    def __init__(self, indices: Sequence[int]) -> None:
        if len(indices) == 0:
            raise ValueError("SubsetRandomSampler: indices is empty")
        self.indices = indices

    def __iter__(self) -> Iterator[int]:
        with modes.eager():
            order: Any = randperm(len(self)).tolist()
        return (self.indices[position] for position in order)

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Indices drawn in proportion to their weights, by NumPy's global generator.

    Args:
        weights: [samples], finite and not negative. They need not sum to 1, and each pass reads
            them anew.
        num_samples: The number of indices in a pass.
        replacement: Whether an index can be drawn more than once. If not, at least `num_samples`
            weights must be positive.

    Examples:
        >>> sorted(wherry.io.WeightedRandomSampler([3.0, 0.0, 1.0], 2, replacement=False))
        [0, 2]
    """

    def __init__(self, weights: Any, num_samples: int, replacement: bool = True) -> None:
        check_count("WeightedRandomSampler", "num_samples", num_samples)
        self.weights, self.num_samples, self.replacement = weights, num_samples, replacement

    def __iter__(self) -> Iterator[int]:
        weights = np.asarray(self.weights).astype(np.float64)
        needed = 1 if self.replacement else self.num_samples
        valid = weights.ndim == 1 and np.isfinite(weights).all() and (weights >= 0).all()
        if not valid or np.count_nonzero(weights) < needed:
            raise FailedCheck(
                "WeightedRandomSampler: weights must be a vector of finite numbers from 0, of "
                f"which at least {needed} are positive, not {weights}"
            )
        drawn = np.random.choice(len(weights), len(self), self.replacement, weights / weights.sum())
        return map(int, drawn)

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Lists of `batch_size` indices, for a `DataLoader`'s `batch_sampler`.

    Args:
        dataset: An indexed dataset. Give either this or `sampler`.
        sampler: The indices, in their order.
        shuffle: Whether the order of `dataset` is random, as with `RandomSampler`. It must be False
            with a `sampler`.
        batch_size: The length of a list.
        drop_last: Whether to leave out a last list that is short.

    Examples:
        >>> list(wherry.io.BatchSampler(range(5), batch_size=2))
        [[0, 1], [2, 3], [4]]
    """

    def __init__(
        self,
        dataset: Sized | None = None,
        sampler: Iterable[int] | None = None,
        shuffle: bool = False,
        batch_size: int = 1,
        drop_last: bool = False,
    ) -> None:
        check_count("BatchSampler", "batch_size", batch_size)
        if (dataset is None) == (sampler is None):
            raise FailedCheck("BatchSampler: give dataset or sampler, but not both")
        if isinstance(dataset, IterableDataset):
            raise FailedCheck(f"BatchSampler: dataset is {dataset!r}, which has no indices")
        if dataset is not None:
            sampler = RandomSampler(dataset) if shuffle else SequenceSampler(dataset)
        elif shuffle:
            raise FailedCheck("BatchSampler: shuffle must be False, since sampler gives the order")
        self.sampler: Any = sampler
        self.batch_size, self.shuffle, self.drop_last = batch_size, shuffle, drop_last

    def __iter__(self) -> Iterator[list[int]]:
        return in_batches(self.sampler, self.batch_size, self.drop_last)

    def __len__(self) -> int:
        return _batch_count(len(self.sampler), self.batch_size, self.drop_last)


class DistributedBatchSampler(BatchSampler):
    """One rank's batches. The ranks take batches in turn, and share the last round equally.

    The first samples repeat at the end, so that every rank has as many.

    Args:
        dataset: Anything with a length.
        batch_size: The length of a batch on each rank.
        num_replicas, rank: The number of ranks, and this one's; by default those of
            `wherry.distributed`.
        shuffle: Whether the order is random. It depends only on the epoch, which each pass
            advances, so all ranks agree on it.
        drop_last: Whether to leave out a last batch that is short.

    Examples:
        >>> for rank in 0, 1:
        ...     sampler = wherry.io.DistributedBatchSampler(range(5), 2, num_replicas=2, rank=rank)
        ...     print(list(sampler))
        [[0, 1], [4]]
        [[2, 3], [0]]
    """

    def __init__(
        self,
        dataset: Sized,
        batch_size: int,
        num_replicas: int | None = None,
        rank: int | None = None,
        shuffle: bool = False,
        drop_last: bool = False,
    ) -> None:
        if num_replicas is None or rank is None:
            from .. import distributed  # loads on first use

            num_replicas = distributed.get_world_size() if num_replicas is None else num_replicas
            rank = distributed.get_rank() if rank is None else rank
        check_count("DistributedBatchSampler", "batch_size", batch_size)
        check_count("DistributedBatchSampler", "num_replicas", num_replicas)
        if rank not in range(num_replicas):
            raise FailedCheck(
                f"DistributedBatchSampler: rank must be from 0 to {num_replicas - 1}, not {rank!r}"
            )
        self.dataset, self.batch_size, self.epoch = dataset, batch_size, 0
        self.nranks, self.local_rank = num_replicas, rank
        self.shuffle, self.drop_last = shuffle, drop_last
        self.num_samples = _batch_count(len(dataset), num_replicas, False)
        self.total_size = self.num_samples * num_replicas

    def set_epoch(self, epoch: int) -> None:
        """Give the next pass the order of that epoch."""
        self.epoch = epoch

    def __iter__(self) -> Iterator[list[int]]:
        order = np.resize(np.arange(len(self.dataset)), self.total_size)
        if self.shuffle:
            np.random.RandomState(self.epoch).shuffle(order)
            self.epoch += 1
        for start in range(0, self.total_size, self.batch_size * self.nranks):
            shares = order[start : start + self.batch_size * self.nranks].reshape(self.nranks, -1)
            if shares.shape[1] == self.batch_size or not self.drop_last:
                yield shares[self.local_rank].tolist()

    def __len__(self) -> int:
        return _batch_count(self.num_samples, self.batch_size, self.drop_last)
