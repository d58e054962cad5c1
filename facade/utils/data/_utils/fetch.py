"""Makes one batch, in the main process or in a worker."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from itertools import islice
from typing import Any

import numpy as np

from facade.core.strided import host_array
from facade.core.tensor import Tensor, wrap
from facade.runtime.values import from_host
from facade.utils.data._utils.collate import default_collate
from facade.utils.data.dataset import IterableDataset, Subset, TensorDataset, samples_at


class Fetcher:
    """`batched` says whether an index is a list of keys, or is one key."""

    def __init__(self, dataset: Any, collate_fn: Callable[[Any], Any], batched: bool, drop_last: bool) -> None:
        self.dataset = dataset
        self.collate_fn = collate_fn
        self.batched = batched
        self.drop_last = drop_last
        self._stream: Iterator[Any] = iter(())

    def start_epoch(self) -> None:
        if isinstance(self.dataset, IterableDataset):
            self._stream = iter(self.dataset)

    def fetch(self, index: Any) -> Any:
        """The batch. Raises StopIteration when an iterable dataset has run out."""
        if isinstance(self.dataset, IterableDataset):
            return self.collate_fn(self._take(len(index)) if self.batched else next(self._stream))
        if not self.batched:
            return self.collate_fn(self.dataset[index])
        rows = _rows_at_once(self.dataset, index) if self.collate_fn is default_collate else None
        return rows or self.collate_fn(samples_at(self.dataset, index))

    def _take(self, count: int) -> list[Any]:
        samples = list(islice(self._stream, count))
        if len(samples) < count:
            self._stream = iter(())  # Some iterators start again once they have ended.
            if self.drop_last or not samples:
                raise StopIteration
        return samples


def _behaves_as(dataset: Any, kind: type) -> bool:
    methods = ("__getitem__", "__getitems__")
    return all(getattr(type(dataset), name, None) is getattr(kind, name, None) for name in methods)


def _rows_at_once(dataset: Any, indices: Any) -> list[Tensor] | None:
    """A TensorDataset's batch, with one lookup for each tensor. None for any other dataset."""
    subsets = []
    while _behaves_as(dataset, Subset):
        subsets.append(dataset.indices)
        dataset = dataset.dataset
    if not _behaves_as(dataset, TensorDataset):
        return None
    if not all(isinstance(tensor, Tensor) and not tensor.requires_grad for tensor in dataset.tensors):
        return None
    for chosen in subsets:
        chosen = host_array(chosen) if isinstance(chosen, Tensor) else chosen
        indices = [chosen[index] for index in indices]
    rows = np.asarray(indices)
    if rows.ndim != 1 or rows.dtype.kind != "i":
        return None
    return [wrap(from_host(host_array(tensor)[rows], tensor._spec.device)) for tensor in dataset.tensors]
