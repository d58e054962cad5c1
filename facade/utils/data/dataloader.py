"""The loader, and its iterators with and without workers."""

from __future__ import annotations

import multiprocessing
import sys
from collections.abc import Callable, Iterable, Iterator
from itertools import islice, repeat
from multiprocessing.context import BaseContext
from typing import Any, Generic, TypeVar

from facade.functions.generators import Generator
from facade.runtime.recording import aside
from facade.utils.data._utils.channels import Message
from facade.utils.data._utils.collate import default_collate, default_convert
from facade.utils.data._utils.fetch import Fetcher
from facade.utils.data._utils.pool import Pool
from facade.utils.data._utils.seeds import draw_seed
from facade.utils.data._utils.worker import get_worker_info
from facade.utils.data.dataset import Dataset, IterableDataset
from facade.utils.data.sampler import BatchSampler, RandomSampler, Sampler, SequentialSampler, batch_count

__all__ = ["DataLoader", "default_collate", "default_convert", "get_worker_info"]

T_co = TypeVar("T_co", covariant=True)

_FIXED = ("batch_sampler", "batch_size", "dataset", "drop_last", "persistent_workers", "sampler")
_START_METHOD = "fork" if sys.platform == "linux" else "spawn"


class _InfiniteConstantSampler(Sampler[None]):
    """An iterable dataset has no keys, and itself decides when a pass ends."""

    def __iter__(self) -> Iterator[None]:
        return repeat(None)


def _refuse(condition: object, message: str) -> None:
    if condition:
        raise ValueError(f"DataLoader: {message}")


class DataLoader(Generic[T_co]):
    """Yields a dataset's samples in batches.

    With `num_workers`, that many processes each keep `prefetch_factor` batches ready.
    `pin_memory` and `pin_memory_device` are only hints.
    """

    _ready = False

    def __init__(
        self,
        dataset: Dataset[T_co],
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[Any] | None = None,
        batch_sampler: Iterable[list[Any]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], None] | None = None,
        multiprocessing_context: str | BaseContext | None = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        streams = isinstance(dataset, IterableDataset)
        ordered = shuffle or sampler is not None
        _refuse(num_workers < 0 or timeout < 0, "num_workers and timeout must not be negative")
        _refuse(prefetch_factor is not None and prefetch_factor < 1, "prefetch_factor must be at least 1")
        _refuse(
            not num_workers and (prefetch_factor is not None or persistent_workers or multiprocessing_context),
            "prefetch_factor, persistent_workers and multiprocessing_context need num_workers > 0",
        )
        _refuse(
            streams and (ordered or batch_sampler is not None),
            "an IterableDataset has its own order, so it takes no shuffle, sampler or batch_sampler",
        )
        _refuse(shuffle and sampler is not None, "sampler is mutually exclusive with shuffle")
        _refuse(
            batch_sampler is not None and (ordered or batch_size != 1 or drop_last),
            "batch_sampler is mutually exclusive with batch_size, shuffle, sampler and drop_last",
        )
        _refuse(batch_size is None and drop_last, "drop_last needs a batch_size")
        if isinstance(multiprocessing_context, str):
            multiprocessing_context = multiprocessing.get_context(multiprocessing_context)
        if not isinstance(multiprocessing_context, BaseContext | None):
            raise TypeError(f"multiprocessing_context must be a context or its name, not {multiprocessing_context!r}")

        if sampler is None:
            source: Any = dataset
            if streams:
                sampler = _InfiniteConstantSampler()
            else:
                sampler = RandomSampler(source, generator=generator) if shuffle else SequentialSampler(source)
        if batch_sampler is not None:
            batch_size = None
        elif batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)

        self.dataset = dataset
        self.batch_size = batch_size
        self.sampler = sampler
        self.batch_sampler = batch_sampler
        self.drop_last = drop_last
        self.collate_fn = collate_fn or (default_convert if batch_sampler is None else default_collate)
        self.generator = generator
        self.num_workers = num_workers
        self.prefetch_factor = prefetch_factor or (2 if num_workers else None)
        self.persistent_workers = persistent_workers
        self.timeout = timeout
        self.worker_init_fn = worker_init_fn
        self.multiprocessing_context = multiprocessing_context
        self.in_order = in_order
        self.pin_memory = pin_memory
        self.pin_memory_device = pin_memory_device
        self._iterator: _MultiProcessingDataLoaderIter | None = None
        self._ready = True

    def __setattr__(self, name: str, value: Any) -> None:
        _refuse(self._ready and name in _FIXED, f"{name} cannot be changed; make a new loader")
        super().__setattr__(name, value)

    @property
    def _index_sampler(self) -> Any:
        return self.sampler if self.batch_sampler is None else self.batch_sampler

    def __len__(self) -> int:
        if isinstance(self.dataset, IterableDataset):
            return batch_count(len(self.dataset), self.batch_size or 1, self.drop_last)  # type: ignore[arg-type]
        return len(self._index_sampler)

    def __iter__(self) -> _BaseDataLoaderIter:
        # Always drawn, so that the program's later random numbers do not depend on its workers.
        seed = draw_seed(self.generator)
        if not self.num_workers:
            return _SingleProcessDataLoaderIter(self)
        if self._iterator is not None and self._iterator.has_workers():
            self._iterator.start_epoch()
            return self._iterator
        iterator = _MultiProcessingDataLoaderIter(self, seed)
        self._iterator = iterator if self.persistent_workers else None
        return iterator


class _BaseDataLoaderIter:
    # It holds no reference to the loader: with persistent workers that would be a cycle, and delay their end.
    def __init__(self, loader: DataLoader[Any]) -> None:
        self._index_sampler = loader._index_sampler
        self._fetcher = Fetcher(loader.dataset, loader.collate_fn, loader.batch_sampler is not None, loader.drop_last)

    def __iter__(self) -> _BaseDataLoaderIter:
        return self

    def __next__(self) -> Any:
        raise NotImplementedError

    def __len__(self) -> int:
        return len(self._index_sampler)


class _SingleProcessDataLoaderIter(_BaseDataLoaderIter):
    def __init__(self, loader: DataLoader[Any]) -> None:
        super().__init__(loader)
        with aside():
            self._indices = iter(self._index_sampler)
            self._fetcher.start_epoch()

    def __next__(self) -> Any:
        with aside():
            return self._fetcher.fetch(next(self._indices))


class _MultiProcessingDataLoaderIter(_BaseDataLoaderIter):
    """A worker gets its next task when one of its batches is handed out. In order, the workers so take turns."""

    def __init__(self, loader: DataLoader[Any], seed: int) -> None:
        super().__init__(loader)
        method = multiprocessing.get_start_method(allow_none=True) or _START_METHOD
        context = loader.multiprocessing_context or multiprocessing.get_context(method)
        self._pool = Pool(context, loader.num_workers, self._fetcher, loader.worker_init_fn, seed)
        self._first_turns = [*range(loader.num_workers)] * (loader.prefetch_factor or 2)
        self._timeout, self._in_order, self._persistent = loader.timeout, loader.in_order, loader.persistent_workers
        self._epoch = 0
        self.start_epoch()

    def has_workers(self) -> bool:
        return self._pool.stop.alive

    def start_epoch(self) -> None:
        self._epoch += 1
        self._awaited: dict[int, int] = {}
        """The worker of each task that has not been handed out, oldest first."""
        self._arrived: dict[int, Message] = {}
        with aside():
            self._indices = iter(self._index_sampler)
        for worker_id in self._first_turns:
            self._assign(worker_id)

    def _assign(self, worker_id: int) -> None:
        with aside():
            for index in islice(self._indices, 1):
                self._awaited[self._pool.submit(worker_id, self._epoch, index)] = worker_id

    def _next_reply(self) -> Message:
        while True:
            for number in islice(self._awaited if self._in_order else self._arrived, 1):
                if number in self._arrived:
                    return self._arrived.pop(number)
            reply = self._pool.next_reply(self._timeout)
            if reply.number in self._awaited:  # Any other is left over from an unfinished epoch.
                self._arrived[reply.number] = reply

    def __next__(self) -> Any:
        while self._awaited:
            reply = self._next_reply()
            worker_id = self._awaited.pop(reply.number)
            try:
                batch = reply.open()
            except StopIteration:  # This worker's stream has ended, but the others' may not have.
                if isinstance(self._fetcher.dataset, IterableDataset):
                    continue
                raise
            except Exception:
                self._assign(worker_id)
                raise
            self._assign(worker_id)
            return batch
        if not self._persistent:
            self._pool.stop()
        raise StopIteration
