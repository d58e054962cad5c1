"""The order in which a loader visits samples."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence, Sized
from itertools import islice
from typing import Any, Generic, TypeVar

import numpy as np

from facade.functions.factories import as_tensor
from facade.functions.generators import Generator
from facade.runtime import dtypes
from facade.utils.data._utils.seeds import numpy_generator

__all__ = [
    "BatchSampler",
    "RandomSampler",
    "Sampler",
    "SequentialSampler",
    "SubsetRandomSampler",
    "WeightedRandomSampler",
]

T_co = TypeVar("T_co", covariant=True)


def _check_count(name: str, count: object) -> None:
    if not isinstance(count, int) or isinstance(count, bool) or count <= 0:
        raise ValueError(f"{name} should be a positive integer value, but got {name}={count!r}")


def _check_flag(name: str, flag: object, error: type[Exception] = ValueError) -> None:
    if not isinstance(flag, bool):
        raise error(f"{name} should be True or False, but got {name}={flag!r}")


class Sampler(Generic[T_co]):
    """Yields the keys of samples. Define `__iter__`, and `__len__` if the loader needs a length."""

    def __init__(self, data_source: Sized | None = None) -> None:
        """Older subclasses pass `data_source`, which was never used."""

    def __iter__(self) -> Iterator[T_co]:
        raise NotImplementedError(f"{type(self).__name__} must define __iter__")


class SequentialSampler(Sampler[int]):
    """Every index, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self.data_source)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """Indices in a new random order at each pass. Without `replacement`, none repeats until all have been used."""

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source = data_source
        self.replacement = replacement
        self._num_samples = num_samples
        self.generator = generator
        _check_flag("replacement", replacement, TypeError)
        _check_count("num_samples", self.num_samples)

    @property
    def num_samples(self) -> int:
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        random, size, left = numpy_generator(self.generator), len(self.data_source), self.num_samples
        if left and not size:
            raise ValueError(f"cannot draw {left} samples from an empty dataset")
        # Scripts ask for billions of samples to get an endless stream, so these are drawn a block at a time.
        while left > 0:
            block = random.integers(size, size=1024) if self.replacement else random.permutation(size)
            yield from block[:left].tolist()
            left -= len(block)

    def __len__(self) -> int:
        return self.num_samples


class SubsetRandomSampler(Sampler[int]):
    """The given indices, in a new random order at each pass."""

    def __init__(self, indices: Sequence[int], generator: Generator | None = None) -> None:
        self.indices = indices
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        for position in numpy_generator(self.generator).permutation(len(self.indices)).tolist():
            yield self.indices[position]

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler(Sampler[int]):
    """Draws `num_samples` indices, with chances in proportion to `weights`."""

    def __init__(
        self, weights: Any, num_samples: int, replacement: bool = True, generator: Generator | None = None
    ) -> None:
        _check_count("num_samples", num_samples)
        _check_flag("replacement", replacement)
        self.weights = as_tensor(weights, dtype=dtypes.float64)
        if self.weights.ndim != 1:
            raise ValueError(f"weights should have one dimension, but has the shape {tuple(self.weights.shape)}")
        self.num_samples = num_samples
        self.replacement = replacement
        self.generator = generator

    def __iter__(self) -> Iterator[int]:
        weights = self.weights.numpy(force=True)
        if not (np.isfinite(weights).all() and (weights >= 0).all() and weights.any()):
            raise RuntimeError("WeightedRandomSampler: the weights must be finite, not negative and not all zero")
        random = numpy_generator(self.generator)
        if self.replacement:
            drawn = random.choice(len(weights), self.num_samples, p=weights / weights.sum())
        elif self.num_samples > len(weights):
            raise RuntimeError(f"cannot draw {self.num_samples} of {len(weights)} samples without replacement")
        else:
            with np.errstate(divide="ignore"):  # A race in which each index finishes at a rate equal to its weight.
                drawn = np.argsort(random.exponential(size=len(weights)) / weights)[: self.num_samples]
        yield from drawn.tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Groups another sampler's indices into lists of `batch_size`."""

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        _check_count("batch_size", batch_size)
        _check_flag("drop_last", drop_last)
        self.sampler = sampler
        self.batch_size = batch_size
        self.drop_last = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        indices = iter(self.sampler)
        while len(batch := list(islice(indices, self.batch_size))) >= (self.batch_size if self.drop_last else 1):
            yield batch

    def __len__(self) -> int:
        return batch_count(len(self.sampler), self.batch_size, self.drop_last)  # type: ignore[arg-type]


def batch_count(samples: int, batch_size: int, drop_last: bool) -> int:
    return samples // batch_size if drop_last else -(-samples // batch_size)
