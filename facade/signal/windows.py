"""Window functions of `M` points. They are symmetric, for filter design, unless `sym=False` makes them periodic."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

import numpy as np

from facade.core.tensor import Tensor
from facade.functions import tapers
from facade.functions.creation import Device, dtype_or_default, factory, from_computed
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype
from facade.runtime.values import HostArray

__all__ = [
    "bartlett",
    "blackman",
    "cosine",
    "exponential",
    "gaussian",
    "general_cosine",
    "general_hamming",
    "hamming",
    "hann",
    "kaiser",
    "nuttall",
]


def _require(holds: bool, message: str) -> None:
    if not holds:
        raise ValueError(message)


def _length(M: int) -> int:
    _require(M >= 0, f"a window's length must not be negative, but got {M}")
    return M


def _rounded(heights: HostArray, dtype: dtype | None, device: Device) -> Tensor:
    dtype = dtype_or_default(dtype)
    _require(dtype in (dtypes.float32, dtypes.float64), f"a window must be float32 or float64, not {dtype}")
    return from_computed(heights, dtype, device)


def _window(curve: tapers.Curve, M: int, sym: bool, dtype: dtype | None, device: Device) -> Tensor:
    return _rounded(tapers.sampled(curve, _length(M), not sym), dtype, device)


def _span(M: int, sym: bool) -> int:
    """The distance between the window's two ends, in points."""
    return M - 1 if sym or M <= 1 else M


def _from_middle(M: int, sym: bool) -> HostArray:
    return np.arange(_length(M)) - _span(M, sym) / 2


@factory(None)
def bartlett(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """A triangle that starts from zero."""
    return _window(tapers.triangle, M, sym, dtype, device)


@factory(None)
def blackman(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """Blackman's sum of three cosines."""
    return _window(tapers.BLACKMAN, M, sym, dtype, device)


@factory(None)
def cosine(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """Half a period of a cosine."""
    return _rounded(np.cos(np.pi * _from_middle(M, sym) / (_span(M, sym) + 1)), dtype, device)


@factory(None)
def exponential(
    M: int, *, center: float | None = None, tau: float = 1.0, sym: bool = True, dtype: dtype | None, device: Device
) -> Tensor:
    """A peak at `center` that falls by a factor of e every `tau` points."""
    _require(tau > 0, f"exponential: tau must be positive, but got {tau}")
    _require(center is None or not sym, "exponential: a symmetric window takes no center; pass sym=False")
    distance = _from_middle(M, sym) if center is None else np.arange(_length(M)) - center
    return _rounded(np.exp(-np.abs(distance) / tau), dtype, device)


@factory(None)
def gaussian(M: int, *, std: float = 1.0, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """A bell curve with a standard deviation of `std` points."""
    _require(std > 0, f"gaussian: std must be positive, but got {std}")
    return _rounded(np.exp(-((_from_middle(M, sym) / std) ** 2) / 2), dtype, device)


@factory(None)
def general_cosine(M: int, *, a: Sequence[float], sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """A sum of cosines of rising frequency, with the weights `a`."""
    if not isinstance(a, Sequence):
        raise TypeError(f"general_cosine: a must be a list or tuple, not {type(a).__name__}")
    _require(len(a) > 0, "general_cosine: a must not be empty")
    return _window(partial(tapers.cosine_sum, a), M, sym, dtype, device)


@factory(None)
def general_hamming(M: int, *, alpha: float = 0.54, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """A cosine raised by `alpha`, with a peak of one."""
    return _window(partial(tapers.cosine_sum, (alpha, 1 - alpha)), M, sym, dtype, device)


@factory(None)
def hamming(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """`general_hamming`, with an `alpha` of 0.54."""
    return general_hamming(M, sym=sym, dtype=dtype, device=device)


@factory(None)
def hann(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """A raised cosine that starts from zero."""
    return _window(tapers.HANN, M, sym, dtype, device)


@factory(None)
def kaiser(M: int, *, beta: float = 12.0, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """Kaiser's window, which narrows as `beta` grows."""
    _require(beta >= 0, f"kaiser: beta must not be negative, but got {beta}")
    return _window(partial(tapers.kaiser_curve, beta), M, sym, dtype, device)


@factory(None)
def nuttall(M: int, *, sym: bool = True, dtype: dtype | None, device: Device) -> Tensor:
    """Nuttall's sum of four cosines."""
    return general_cosine(M, a=(0.3635819, 0.4891775, 0.1365995, 0.0106411), sym=sym, dtype=dtype, device=device)
