"""Datasets, and the ways to combine and split them."""

from __future__ import annotations

import math
from bisect import bisect_right
from collections.abc import Iterable, Iterator, Sequence
from itertools import accumulate, chain
from typing import Any, Generic, TypeVar

from .._core import modes
from .._core.errors import FailedCheck
from .._ops.random import randperm

Sample = TypeVar("Sample")


class Dataset(Generic[Sample]):
    """Samples by index. A subclass defines `__getitem__` and `__len__`.

    A sample is a number, an array, a tensor, a text or a graph, or a tuple or a dict of those.

    Examples:
        >>> class Squares(wherry.io.Dataset):
        ...     def __len__(self):
        ...         return 3
        ...
        ...     def __getitem__(self, i):
        ...         return i * i
        >>> [batch.tolist() for batch in wherry.io.DataLoader(Squares(), batch_size=2)]
        [[0, 1], [4]]
    """

    def __getitem__(self, idx: int) -> Sample:
        raise NotImplementedError(f"{type(self).__name__} does not define __getitem__")


class IterableDataset(Dataset[Sample]):
    """A stream of samples. A subclass defines `__iter__`.

    Each worker of a `DataLoader` reads the whole stream, unless it takes a share by
    `get_worker_info`.

    Examples:
        >>> class Countdown(wherry.io.IterableDataset):
        ...     def __iter__(self):
        ...         yield from (3, 2, 1)
        >>> [batch.tolist() for batch in wherry.io.DataLoader(Countdown(), batch_size=2)]
        [[3, 2], [1]]
    """

    def __iter__(self) -> Iterator[Sample]:
        raise NotImplementedError(f"{type(self).__name__} does not define __iter__")


def _indexed(operation: str, datasets: Iterable[Any]) -> list[Any]:
    found = list(datasets)
    if not found:
        raise FailedCheck(f"{operation}: datasets is empty")
    for each in found:
        if isinstance(each, IterableDataset):
            raise FailedCheck(f"{operation}: datasets holds {each!r}, which has no indices")
    return found


def _check_equal_lengths(what: str, items: Sequence[Any]) -> None:
    lengths = [len(each) for each in items]
    if len(set(lengths)) != 1:
        raise FailedCheck(f"{what} must have one length, but have {lengths}")


class TensorDataset(Dataset[tuple[Any, ...]]):
    """A dataset whose sample `i` is the tuple of each tensor's row `i`.

    Args:
        tensors: Tensors or arrays, each [samples, ...].

    Examples:
        >>> features, labels = wherry.to_tensor([[1.0, 2.0], [3.0, 4.0]]), wherry.to_tensor([7, 8])
        >>> [field.tolist() for field in wherry.io.TensorDataset([features, labels])[1]]
        [[3.0, 4.0], 8]
    """

    def __init__(self, tensors: Sequence[Any]) -> None:
        _check_equal_lengths("TensorDataset: tensors", tensors)
        self.tensors = tensors

    def __getitem__(self, index: int) -> tuple[Any, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])


class ComposeDataset(Dataset[tuple[Any, ...]]):
    """Datasets side by side. Sample `i` is one tuple of the fields of each one's sample `i`.

    Args:
        datasets: Indexed datasets of one length. A sample that is no list or tuple is one field.

    Examples:
        >>> wherry.io.ComposeDataset([[(1, 2), (3, 4)], ["a", "b"]])[1]
        (3, 4, 'b')
    """

    def __init__(self, datasets: Iterable[Dataset[Any]]) -> None:
        self.datasets = _indexed("ComposeDataset", datasets)
        _check_equal_lengths("ComposeDataset: datasets", self.datasets)

    def __getitem__(self, idx: int) -> tuple[Any, ...]:
        samples = (dataset[idx] for dataset in self.datasets)
        return tuple(chain(*(s if isinstance(s, list | tuple) else [s] for s in samples)))

    def __len__(self) -> int:
        return len(self.datasets[0])


class ConcatDataset(Dataset[Sample]):
    """The samples of several indexed datasets, end to end.

    Args:
        datasets: At least one. For streams there is `ChainDataset`.

    Examples:
        >>> both = wherry.io.ConcatDataset([["a", "b"], ["c"]])
        >>> len(both), both[2]
        (3, 'c')
    """

    def __init__(self, datasets: Iterable[Dataset[Sample]]) -> None:
        self.datasets = _indexed("ConcatDataset", datasets)
        self.cumulative_sizes = list(accumulate(map(len, self.datasets)))

    def __getitem__(self, idx: int) -> Any:
        if not -len(self) <= idx < len(self):
            raise IndexError(f"ConcatDataset: index {idx} is outside its {len(self)} samples")
        idx %= len(self)
        part = bisect_right(self.cumulative_sizes, idx)
        return self.datasets[part][idx - (self.cumulative_sizes[part - 1] if part else 0)]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1]


class ChainDataset(IterableDataset[Any]):
    """The samples of several streams, one after another.

    Args:
        datasets: At least one, each an `IterableDataset`.

    Examples:
        >>> class Countdown(wherry.io.IterableDataset):
        ...     def __iter__(self):
        ...         yield from (2, 1)
        >>> list(wherry.io.ChainDataset([Countdown(), Countdown()]))
        [2, 1, 2, 1]
    """

    def __init__(self, datasets: Iterable[IterableDataset[Any]]) -> None:
        self.datasets = list(datasets)
        if not self.datasets or not all(isinstance(d, IterableDataset) for d in self.datasets):
            raise FailedCheck(f"ChainDataset: datasets must be IterableDatasets, not {datasets!r}")

    def __iter__(self) -> Iterator[Any]:
        return chain(*self.datasets)


class Subset(Dataset[Sample]):
    """A dataset whose sample `i` is `dataset[indices[i]]`.

    Args:
        dataset: An indexed dataset, which is not copied.
        indices: Positions in it, in any order. They may repeat.

    Examples:
        >>> list(wherry.io.Subset(["a", "b", "c"], [2, 0]))
        ['c', 'a']
    """

    def __init__(self, dataset: Dataset[Sample], indices: Sequence[int]) -> None:
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, idx: int) -> Sample:
        return self.dataset[self.indices[idx]]

    def __len__(self) -> int:
        return len(self.indices)


def random_split(
    dataset: Any, lengths: Sequence[float], generator: None = None
) -> list[Subset[Any]]:
    """Deal the samples at random into subsets, repeatably after `wherry.seed`.

    Args:
        dataset: An indexed dataset.
        lengths: Counts that sum to its length, or fractions that sum to 1. What rounding the
            fractions down leaves over goes to the first subsets, one each.
        generator: Must be None.

    Returns:
        A `Subset` for each length.

    Examples:
        >>> train, test = wherry.io.random_split(range(5), [0.7, 0.3])
        >>> len(train), len(test), sorted([*train, *test])
        (4, 1, [0, 1, 2, 3, 4])
    """
    if generator is not None:
        raise ValueError(f"random_split: generator must be None, not {generator!r}; use seed()")
    total, counts = len(dataset), [int(length) for length in lengths]
    if math.isclose(sum(lengths), 1) and min(lengths) >= 0:
        counts = [math.floor(total * fraction) for fraction in lengths]
        for extra in range(total - sum(counts)):
            counts[extra % len(counts)] += 1
    elif counts != list(lengths) or sum(counts) != total or min(counts, default=0) < 0:
        raise ValueError(
            f"random_split: lengths must be counts that sum to {total}, or fractions that sum "
            f"to 1, not {lengths}"
        )
    with modes.eager():
        order: Any = randperm(total).tolist()
    ends = accumulate(counts)
    return [Subset(dataset, order[end - n : end]) for n, end in zip(counts, ends, strict=True)]
