"""Immutable values: what tensors hold and operations consume."""

from __future__ import annotations

import itertools
import math
import operator
from collections.abc import Iterable
from functools import lru_cache
from typing import Any
from weakref import WeakValueDictionary

import jax
import numpy as np

from facade.runtime import dtypes
from facade.runtime.devices import device

Shape = tuple[int, ...]
HostArray = np.ndarray[Any, Any]


class Size(tuple[int, ...]):
    """A tensor's shape."""

    __slots__ = ()

    def __new__(cls, sizes: Iterable[int] = ()) -> Size:
        return super().__new__(cls, map(operator.index, sizes))

    def numel(self) -> int:
        return math.prod(self)

    def __getitem__(self, index: Any) -> Any:
        item = tuple.__getitem__(self, index)
        return Size(item) if type(index) is slice else item

    def __add__(self, other: Any) -> Size:
        return Size(tuple.__add__(self, other))

    def __mul__(self, times: Any) -> Size:
        return Size(tuple.__mul__(self, times))

    __rmul__ = __mul__

    def __repr__(self) -> str:
        return f"torch.Size({list(self)})"


class Spec:
    """Shape, dtype and device. Equal specs are one object, so cache keys hash and compare them by identity."""

    __slots__ = ("__weakref__", "device", "differentiable", "dtype", "numel", "shape", "size")

    def __init__(self, shape: Shape, dtype: dtypes.dtype, device: device | None) -> None:
        self.size = Size(shape)
        self.shape = tuple(self.size)
        self.numel = math.prod(shape)
        self.dtype = dtype
        self.device = device
        self.differentiable = dtypes.is_inexact(dtype)

    def abstract(self) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(self.shape, self.dtype._numpy)

    def __repr__(self) -> str:
        return f"{self.dtype._name}{list(self.shape)}"


_specs: WeakValueDictionary[tuple[Any, ...], Spec] = WeakValueDictionary()


def spec_of(shape: Shape, dtype: dtypes.dtype, device: device | None = None) -> Spec:
    key = (shape, dtype, device)
    return _specs.get(key) or _specs.setdefault(key, Spec(shape, dtype, device))


class Value:
    """An array that never changes. It is either pending in a recorder, or has a buffer.

    A buffer is a JAX array, a NumPy array that nobody else can write to, a `Bundle`, or a `Failure`.
    No two values share a JAX array, which is what makes it safe to donate a dead value's.
    """

    __slots__ = ("__weakref__", "batch", "buffer", "number", "picks", "recorder", "sent", "serial", "slot", "spec")
    spec: Spec
    buffer: Any
    recorder: Any
    batch: object
    """The batch of pending work that it last took part in, as a result or as an input. `slot` is its place there."""
    slot: int
    serial: int
    """Only on values made from data: it increases with time, so a trace can tell its own constants."""
    number: int
    """Only on values that were worked out at once from single elements: their contents."""
    picks: int
    """Only on values whose elements have served as indices before they were at hand: how often."""
    sent: bool
    """Only on values whose NumPy buffer has been passed to a program."""


next_serial = itertools.count().__next__


def concrete(buffer: Any, spec: Spec) -> Value:
    value = Value()
    value.spec = spec
    value.buffer = buffer
    value.recorder = value.batch = None
    value.serial = next_serial()
    return value


def from_host(array: HostArray, device: device | None = None) -> Value:
    """Take over a NumPy array. JAX reads it late, so the caller must not keep a way to change it."""
    return concrete(array, _host_spec(array.shape, array.dtype, device))


@lru_cache(maxsize=256)
def _host_spec(shape: Shape, dtype: np.dtype[Any], device: device | None) -> Spec:
    return spec_of(shape, dtypes.from_numpy(dtype), device)
