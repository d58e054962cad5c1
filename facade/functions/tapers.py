"""Window functions for spectral analysis. `facade.signal.windows` has more, built from the same parts."""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from facade.core.tensor import Tensor
from facade.functions.creation import Device, dtype_or_default, factory, from_computed
from facade.runtime.dtypes import dtype
from facade.runtime.values import HostArray

Curve = Callable[[HostArray], HostArray]
"""A window's height at positions from -1 to 1."""


def cosine_sum(weights: Sequence[float], x: HostArray) -> HostArray:
    return np.cos(np.pi * np.outer(x, np.arange(len(weights)))) @ np.asarray(weights, float)


def triangle(x: HostArray) -> HostArray:
    return 1 - np.abs(x)


def kaiser_curve(beta: float, x: HostArray) -> HostArray:
    return np.i0(beta * np.sqrt(1 - x**2)) / np.i0(beta)


HANN = partial(cosine_sum, (0.5, 0.5))
BLACKMAN = partial(cosine_sum, (0.42, 0.5, 0.08))


def sampled(curve: Curve, length: int, periodic: bool) -> HostArray:
    """A periodic window is a symmetric one that is one point longer, without its last point."""
    return np.ones(length) if length <= 1 else curve(np.linspace(-1, 1, length, endpoint=not periodic))


def _window(curve: Curve, length: int, periodic: bool, dtype: dtype | None, device: Device) -> Tensor:
    length, dtype = operator.index(length), dtype_or_default(dtype)
    if length < 0 or not dtype.is_floating_point:
        raise RuntimeError(f"a window needs a length >= 0 and a floating-point dtype, but got {length} and {dtype}")
    return from_computed(sampled(curve, length, periodic), dtype, device)


@factory()
def hann_window(window_length: int, periodic: bool = True, *, dtype: dtype | None, device: Device) -> Tensor:
    """A raised cosine that starts from zero."""
    return _window(HANN, window_length, periodic, dtype, device)


@factory()
def hamming_window(
    window_length: int,
    periodic: bool = True,
    alpha: float = 0.54,
    beta: float = 0.46,
    *,
    dtype: dtype | None,
    device: Device,
) -> Tensor:
    """A cosine of amplitude `beta`, raised by `alpha`."""
    return _window(partial(cosine_sum, (alpha, beta)), window_length, periodic, dtype, device)


@factory()
def blackman_window(window_length: int, periodic: bool = True, *, dtype: dtype | None, device: Device) -> Tensor:
    """Blackman's sum of three cosines."""
    return _window(BLACKMAN, window_length, periodic, dtype, device)


@factory()
def bartlett_window(window_length: int, periodic: bool = True, *, dtype: dtype | None, device: Device) -> Tensor:
    """A triangle that starts from zero."""
    return _window(triangle, window_length, periodic, dtype, device)


@factory()
def kaiser_window(
    window_length: int, periodic: bool = True, beta: float = 12.0, *, dtype: dtype | None, device: Device
) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    return _window(partial(kaiser_curve, beta), window_length, periodic, dtype, device)
