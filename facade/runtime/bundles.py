"""Many small arrays as one, because JAX takes microseconds to hand each array to a program and back."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import accumulate, pairwise
from typing import Any

import jax
import numpy as np
from jax import Array, lax

from facade.runtime.values import HostArray, Spec, Value

_WORD = np.dtype(np.float32)
_DTYPES = frozenset(map(np.dtype, (np.float32, np.float64, np.int32, np.int64)))


def can_hold(spec: Spec) -> bool:
    return spec.numel > 0 and np.dtype(spec.dtype._numpy) in _DTYPES


class Layout:
    """How arrays of these specs lie end to end in a vector of 32-bit words."""

    def __init__(self, specs: Sequence[Spec]) -> None:
        self.specs = specs
        self._dtypes = [np.dtype(spec.dtype._numpy) for spec in specs]
        sizes = (spec.numel * spec.dtype.itemsize // _WORD.itemsize for spec in specs)
        self._starts = [0, *accumulate(sizes)]
        self.abstract = jax.ShapeDtypeStruct((self._starts[-1],), _WORD)

    def pack(self, buffers: Iterable[Any]) -> HostArray:
        arrays: Iterable[Any] = map(np.ascontiguousarray, buffers, self._dtypes)
        return np.frombuffer(b"".join(arrays), _WORD)

    def pick(self, words: HostArray, place: int) -> HostArray:
        """A copy of one of the arrays."""
        part = words[self._starts[place] : self._starts[place + 1]].copy()
        return np.ndarray(self.specs[place].shape, self._dtypes[place], part)

    @staticmethod
    def join(arrays: Sequence[Array]) -> Array:
        """`pack`, inside a program."""
        return lax.concatenate([lax.bitcast_convert_type(array, _WORD).ravel() for array in arrays], 0)

    def split(self, words: Array) -> list[Array]:
        """All the arrays, inside a program."""
        arrays = []
        for spec, dtype, (start, stop) in zip(self.specs, self._dtypes, pairwise(self._starts), strict=True):
            halves = (2,) if dtype.itemsize > _WORD.itemsize else ()
            arrays.append(lax.bitcast_convert_type(words[start:stop].reshape(spec.shape + halves), dtype))
        return arrays


class Bundle:
    """A finished program's result, which serves as the buffer of several values. Each one's `slot` is its place."""

    __slots__ = ("layout", "words")

    def __init__(self, layout: Layout, words: Any) -> None:
        self.layout, self.words = layout, words

    def values(self) -> list[Value]:
        values = []
        for place, spec in enumerate(self.layout.specs):
            value = Value()
            value.spec, value.buffer, value.slot = spec, self, place
            value.recorder = value.batch = None
            values.append(value)
        return values


def own_buffer(value: Value) -> Any:
    """The buffer of a value that is not pending. If it lies in a bundle, it moves out."""
    if type(bundle := value.buffer) is Bundle:
        value.buffer = bundle.layout.pick(np.asarray(bundle.words), value.slot)
    return value.buffer
