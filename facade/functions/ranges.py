"""Evenly spaced numbers, and the positions of a triangle.

NumPy computes these, so that they are rounded from float64 without putting that type in the program.
"""

from __future__ import annotations

import math
import operator
import warnings
from typing import Any

import numpy as np

from facade.core.kernels import Number
from facade.core.tensor import Tensor
from facade.functions.creation import Device, dtype_or_default, factory, from_computed, new_shape
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype
from facade.runtime.values import HostArray


def _plain(number: Any) -> Any:
    return number.item() if isinstance(number, (Tensor, np.generic, np.ndarray)) else number


def _bounds(name: str, *given: Any) -> list[Any]:
    start, end, step = bounds = list(map(_plain, given))
    if not all(isinstance(bound, (int, float)) for bound in bounds):
        raise TypeError(f"{name}: start, end and step must be real numbers, but got {bounds}")
    if step == 0 or not all(map(math.isfinite, bounds)) or (end - start) * step < 0:
        raise RuntimeError(f"{name}: cannot go from {start} to {end} in steps of {step}")
    return bounds


def _progression(name: str, start: float, step: float, count: int, dtype: dtype, device: Device) -> Tensor:
    if dtype is dtypes.bool or dtype.is_complex:
        raise NotImplementedError(f"{name}: not implemented for {dtype}")
    if count >= 2**62:
        raise RuntimeError(f"{name}: {count} elements overflow the size of a tensor")
    if not dtype.is_floating_point:
        start, step = int(start), int(step)
    return from_computed(start + step * np.arange(count), dtype, device)


@factory()
def arange(start: Any = None, end: Any = None, step: Any = 1, *, dtype: dtype | None, device: Device) -> Tensor:
    """Numbers from `start` up to but not including `end`, `step` apart. A single argument is `end`."""
    if start is None or end is None:
        start, end = 0, start if end is None else end
    start, end, step = bounds = _bounds("arange", start, end, step)
    if dtype is dtypes.int64:  # For this type alone, PyTorch truncates the bounds before it counts the elements.
        start, end, step = bounds = [int(bound) for bound in bounds]
        if step == 0:
            raise ValueError(f"arange: the step of a range of {dtype} must be at least 1 in size")
    whole = all(isinstance(bound, int) for bound in bounds)
    count = -((start - end) // step) if whole else math.ceil(min((end - start) / step, 2**62))
    return _progression("arange", start, step, count, dtype or dtypes.of_python(int if whole else float), device)


@factory(name="range")
def _range(start: Any, end: Any, step: Any = 1, *, dtype: dtype | None, device: Device) -> Tensor:
    """Numbers from `start` up to and including `end`, `step` apart. Prefer `arange`."""
    warnings.warn("range is deprecated because it includes its end; use arange", UserWarning, stacklevel=3)
    start, end, step = _bounds("range", start, end, step)
    return _progression("range", start, step, int((end - start) / step) + 1, dtype_or_default(dtype), device)


def _ends(name: str, start: Any, end: Any, steps: int, dtype: dtype | None) -> tuple[Any, Any, dtype]:
    if any(isinstance(bound, Tensor) and bound.ndim for bound in (start, end)):
        raise RuntimeError(f"{name}: start and end must be numbers or 0-dim tensors")
    if operator.index(steps) < 0:
        raise RuntimeError(f"{name}: the number of steps must not be negative, but got {steps}")
    start, end = _plain(start), _plain(end)
    is_complex = isinstance(start, complex) or isinstance(end, complex)
    dtype = dtype or dtypes.of_python(complex if is_complex else float)
    if is_complex and not dtype.is_complex:
        raise RuntimeError(f"{name}: a complex start or end needs a complex dtype, not {dtype}")
    if dtype is dtypes.bool and steps > 1:
        raise NotImplementedError(f"{name}: not implemented for {dtype}")
    return (start, end, dtype) if dtypes.is_inexact(dtype) else (int(start), int(end), dtype)


def _spaced(start: Any, end: Any, steps: int) -> HostArray:
    """Each half counts from its own end, which keeps both ends exact and the whole symmetric."""
    index = np.arange(steps := operator.index(steps))
    step = (end - start) / max(steps - 1, 1)
    return np.where(index < max(steps // 2, 1), start + step * index, end - step * index[::-1])


@factory()
def linspace(
    start: Tensor | Number, end: Tensor | Number, steps: int, *, dtype: dtype | None, device: Device
) -> Tensor:
    """`steps` evenly spaced numbers from `start` to `end`, both included."""
    first, last, dtype = _ends("linspace", start, end, steps, dtype)
    return from_computed(_spaced(first, last, steps), dtype, device)


@factory()
def logspace(
    start: Tensor | Number, end: Tensor | Number, steps: int, base: float = 10.0, *, dtype: dtype | None, device: Device
) -> Tensor:
    """`base` raised to `steps` evenly spaced powers from `start` to `end`."""
    first, last, dtype = _ends("logspace", start, end, steps, dtype)
    with np.errstate(all="ignore"):
        return from_computed(np.power(float(base), _spaced(first, last, steps)), dtype, device)


def _triangle(indices: Any, row: int, col: int, offset: int, dtype: dtype | None, device: Device) -> Tensor:
    row, col = new_shape((row, col))
    return from_computed(np.stack(indices(row, operator.index(offset), col)), dtype or dtypes.int64, device)


@factory()
def tril_indices(row: int, col: int, offset: int = 0, *, dtype: dtype | None, device: Device) -> Tensor:
    """The rows, then the columns, of the elements on and below a matrix's diagonal number `offset`."""
    return _triangle(np.tril_indices, row, col, offset, dtype, device)


@factory()
def triu_indices(row: int, col: int, offset: int = 0, *, dtype: dtype | None, device: Device) -> Tensor:
    """The rows, then the columns, of the elements on and above a matrix's diagonal number `offset`."""
    return _triangle(np.triu_indices, row, col, offset, dtype, device)
