"""The loader, which joins a dataset, a sampler and worker processes."""

from __future__ import annotations

from collections.abc import Callable, Generator, Iterator, Sequence
from itertools import repeat
from typing import TYPE_CHECKING, Any

from .._core import modes
from .._core.errors import FailedCheck, WrongType
from .._core.places import HOST, PlaceLike, resolve_device
from .._core.tensor import Tensor
from .._core.transfer import DeviceGuard
from .._ops.random import randint
from ._collate import as_tensors
from ._datasets import IterableDataset
from ._samplers import BatchSampler, check_count
from ._worker import Exhausted, Reader

if TYPE_CHECKING:
    from ._pool import Pool


class _Epoch:
    """One pass over a loader. Dropping it ends its workers."""

    def __init__(self, loader: DataLoader) -> None:
        self._loader = loader
        self._batches = loader._from_workers() if loader.num_workers else loader._from_here()
        next(self._batches)

    def __iter__(self) -> _Epoch:
        return self

    def __len__(self) -> int:
        return len(self._loader)

    def __next__(self) -> Any:
        try:
            with modes.eager():
                batch = as_tensors(next(self._batches), self._loader._device)
            return batch if modes.in_dynamic_mode() else self._loader._as_feed(batch)
        except BaseException:
            self._batches.close()
            raise


class DataLoader:
    """The batches of a dataset as tensors, in the sampler's order. Iterate over it, or call it.

    A batch has the structure of a sample, with lists for tuples and a new first axis on each field.

    Args:
        dataset: A `Dataset`, anything else with indices and a length, or an `IterableDataset`.
        feed_list: In static mode with `return_list=False`, the variables that the fields feed.
        places: The one device of the batches; by default the current one.
        return_list: If False in static mode, a batch is a list of one dict, by the names in
            `feed_list`. Eager mode ignores it.
        batch_sampler: Gives each batch's indices, in place of the next three arguments.
        batch_size: The number of samples in a batch. None yields the samples one by one, without a
            new axis.
        shuffle: Whether each pass has a new order, drawn by NumPy's global generator. A stream
            takes neither this nor a `batch_sampler`.
        drop_last: Whether to leave out a last batch that is short.
        collate_fn: Makes a batch of a list of samples; by default `default_collate_fn`.
        num_workers: Processes that read ahead. With 0, a batch is read when it is asked for.
        use_buffer_reader, reader_buffer_size, use_shared_memory: They change nothing.
        prefetch_factor: How many batches each worker reads ahead.
        timeout: Seconds to wait for a worker's batch before a `RuntimeError`; 0 has no limit.
        worker_init_fn: Called in each worker with its number, after it is seeded.
        persistent_workers: Keep the workers between epochs, for as long as the loader lives.

    Examples:
        >>> samples = [(0.5, 0), (1.5, 1), (2.5, 0)]
        >>> for features, labels in wherry.io.DataLoader(samples, batch_size=2):
        ...     print(features.tolist(), labels.tolist())
        [0.5, 1.5] [0, 1]
        [2.5] [0]
    """

    def __init__(
        self,
        dataset: Any,
        feed_list: Sequence[Tensor] | None = None,
        places: PlaceLike | Sequence[PlaceLike] | None = None,
        return_list: bool = True,
        batch_sampler: Any = None,
        batch_size: int | None = 1,
        shuffle: bool = False,
        drop_last: bool = False,
        collate_fn: Callable[[Any], Any] | None = None,
        num_workers: int = 0,
        use_buffer_reader: bool = True,
        reader_buffer_size: int = 2,
        prefetch_factor: int = 2,
        use_shared_memory: bool = True,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        persistent_workers: bool = False,
    ) -> None:
        check_count("DataLoader", "num_workers", num_workers, 0)
        check_count("DataLoader", "prefetch_factor", prefetch_factor)
        if batch_size is not None:
            check_count("DataLoader", "batch_size", batch_size)
        if not timeout >= 0:
            raise FailedCheck(f"DataLoader: timeout must not be negative, but is {timeout}")
        if not (return_list or feed_list or modes.in_dynamic_mode()):
            raise FailedCheck("DataLoader: return_list=False needs a feed_list in static mode")
        self.places: list[Any] = list(places) if isinstance(places, list | tuple) else [places]
        if len(self.places) != 1:
            raise ValueError(f"DataLoader: places must be one device, not {places!r}")
        self._device = resolve_device(self.places[0], "DataLoader")

        if isinstance(dataset, IterableDataset):
            if shuffle or batch_sampler is not None:
                raise ValueError("DataLoader: an IterableDataset takes no shuffle or batch_sampler")
        elif batch_sampler is not None:
            if batch_size != 1 or shuffle or drop_last:
                raise FailedCheck(
                    "DataLoader: give batch_sampler, or batch_size, shuffle and drop_last"
                )
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(dataset, None, shuffle, batch_size, drop_last)

        self.dataset, self.feed_list, self.return_list = dataset, feed_list, return_list
        self.batch_sampler, self.batch_size, self.drop_last = batch_sampler, batch_size, drop_last
        self.collate_fn, self.worker_init_fn = collate_fn, worker_init_fn
        self.num_workers, self.prefetch_factor, self.timeout = num_workers, prefetch_factor, timeout
        self.use_buffer_reader, self.reader_buffer_size = use_buffer_reader, reader_buffer_size
        self.use_shared_memory = use_shared_memory
        self._shuffle, self._persistent_workers = shuffle, persistent_workers
        self._idle_pool: Pool | None = None

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            raise WrongType("DataLoader: a loader of an IterableDataset has no length")
        return len(self.dataset if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self)

    def __call__(self) -> Iterator[Any]:
        return iter(self)

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_idle_pool": None}

    def _tasks(self) -> Iterator[Any]:
        if isinstance(self.dataset, IterableDataset):
            return repeat(None)
        if self.batch_sampler is None:
            return (index for (index,) in BatchSampler(self.dataset, shuffle=self._shuffle))
        batches: Iterator[Any] = iter(self.batch_sampler)
        return batches

    def _reader(self) -> Reader:
        size = self.batch_size if self.batch_sampler is None else 1
        return Reader(self.dataset, self.collate_fn, size, self.drop_last)

    def _from_here(self) -> Generator[Any, None, None]:
        reader, tasks = self._reader(), self._tasks()
        yield None
        for indices in tasks:
            if (batch := reader.fetch(indices)) is Exhausted:
                return
            yield batch

    def _from_workers(self) -> Generator[Any, None, None]:
        from ._pool import Pool  # multiprocessing is costly to import

        with modes.eager(), DeviceGuard(HOST):
            seed = int(randint(0, 2**62))
        tasks = self._tasks()
        pool = self._idle_pool or Pool(self._reader(), self.num_workers, self.worker_init_fn)
        self._idle_pool, keep = None, False
        try:
            yield from pool.epoch(tasks, seed, self.prefetch_factor, self.timeout)
            keep = self._persistent_workers
        except GeneratorExit:
            keep = self._persistent_workers
            raise
        finally:
            if keep:
                self._idle_pool = pool
            else:
                pool.close()

    def _as_feed(self, batch: Any) -> Any:
        if self.return_list or not self.feed_list:
            return batch
        fields = batch.values() if isinstance(batch, dict) else batch
        fields = [batch] if isinstance(batch, Tensor) else list(fields)
        if len(fields) != len(self.feed_list):
            raise ValueError(
                f"DataLoader: feed_list has {len(self.feed_list)} variables, but a batch has "
                f"{len(fields)} fields"
            )
        return [{each.name: field for each, field in zip(self.feed_list, fields, strict=True)}]
