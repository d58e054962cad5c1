"""Discrete Fourier transforms. Every one of them is a case of `_transform`."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any, Literal

import jax.numpy as jnp

from facade.core.autocasting import FLOAT32
from facade.core.declare import FFT, op
from facade.core.kernels import Array, Dims, DType, Scalar, wrap_dim, wrap_dims
from facade.core.promotion import Promotion
from facade.core.tensor import Tensor
from facade.functions.creation import Device, dtype_or_default, factory
from facade.runtime.dtypes import dtype

Sizes = int | Sequence[int] | None
Kind = Literal["complex", "from real", "to real"]

_XLA_MAX_AXES = 3
# The power of the signal's length that divides a forward transform. The inverse is divided by the rest.
_FORWARD_POWER = {None: 0.0, "backward": 0.0, "ortho": 0.5, "forward": 1.0}

_fourier_op = partial(op, promote=Promotion(integers="float", widen_half=False), autocast=FLOAT32, at=FFT, linear=True)
_complex_op = partial(_fourier_op, node="FftC2CBackward0")
_from_real_op = partial(_fourier_op, node="FftR2CBackward0", refuse="complex")
_to_real_op = partial(_fourier_op, node="FftC2RBackward0")


def _as_tuple(given: Sizes) -> tuple[int, ...] | None:
    return None if given is None else tuple(given) if isinstance(given, Sequence) else (given,)


def _axes_and_lengths(input: Array, s: Sizes, dim: Dims, kind: Kind) -> tuple[list[int], list[int]]:
    """The axes to transform, and the length of the whole signal along each."""
    sizes, dims = _as_tuple(s), _as_tuple(dim)
    if dims is None:
        if sizes is not None and len(sizes) > input.ndim:
            raise RuntimeError(f"got {len(sizes)} sizes for an input with {input.ndim} dimensions")
        dims = tuple(range(-(input.ndim if sizes is None else len(sizes)), 0))
    if dims and input.ndim == 0:
        raise IndexError(f"dim is {dim}, but the tensor has no dimensions")
    axes = [wrap_dim(each, input.ndim) for each in dims]
    if len(set(axes)) < len(axes) or (sizes is not None and len(sizes) != len(axes)):
        raise RuntimeError(f"the dims must be unique, with one size for each, but got dims {dims} and sizes {sizes}")
    if not axes and kind != "complex":
        raise RuntimeError("it must transform at least one dimension")
    natural = [input.shape[axis] for axis in axes]
    if kind == "to real":
        natural[-1] = 2 * (natural[-1] - 1)
    lengths = [own if given == -1 else given for own, given in zip(natural, sizes or natural, strict=True)]
    if any(length < 1 for length in lengths):
        raise RuntimeError(f"Invalid number of data points ({min(lengths)}) specified")
    return axes, lengths


def _transform(input: Array, s: Sizes, dim: Dims, norm: str | None, kind: Kind, inverse: bool) -> Array:
    if input.dtype.itemsize < 4:
        raise NotImplementedError(f"not implemented for {input.dtype}; convert the input to float32")
    if norm not in _FORWARD_POWER:
        raise RuntimeError(f"norm must be 'backward', 'ortho' or 'forward', not {norm!r}")
    axes, lengths = _axes_and_lengths(input, s, dim, kind)
    if not axes:
        return input.astype(jnp.promote_types(input.dtype, jnp.complex64))

    # XLA's real transforms go one way only. Conjugating the complex side turns them round.
    backwards = inverse if kind == "complex" else kind == "to real"
    turned = backwards != inverse
    along_all: Any = jnp.fft.ifftn if backwards else jnp.fft.fftn
    along_last: Any = {"complex": along_all, "from real": jnp.fft.rfftn, "to real": jnp.fft.irfftn}[kind]
    groups = [slice(max(end - _XLA_MAX_AXES, 0), end) for end in range(len(axes), 0, -_XLA_MAX_AXES)]
    steps = [(along_last, groups[0]), *((along_all, group) for group in groups[1:])]

    result = jnp.conj(input) if turned else input
    for function, group in reversed(steps) if backwards else steps:
        result = function(result, lengths[group], axes[group])
    result = jnp.conj(result) if turned else result
    power = (1 - _FORWARD_POWER[norm] if inverse else _FORWARD_POWER[norm]) - backwards
    return result * math.prod(lengths) ** -power if power else result


def _one_size(n: int | None) -> int | None:
    if n is not None and n < 1:
        raise RuntimeError(f"Invalid number of data points ({n}) specified")
    return n


@_complex_op()
def fft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """The discrete Fourier transform along `dim`, of the signal cut or padded to `n` points."""
    return _transform(input, _one_size(n), dim, norm, "complex", inverse=False)


@_complex_op()
def fft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`fft` in two dimensions."""
    return _transform(input, s, dim, norm, "complex", inverse=False)


@_complex_op()
def fftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`fft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "complex", inverse=False)


@_complex_op()
def ifft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """The inverse of `fft`."""
    return _transform(input, _one_size(n), dim, norm, "complex", inverse=True)


@_complex_op()
def ifft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`ifft` in two dimensions."""
    return _transform(input, s, dim, norm, "complex", inverse=True)


@_complex_op()
def ifftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`ifft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "complex", inverse=True)


@_from_real_op()
def rfft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """`fft` of a real signal, without the negative frequencies."""
    return _transform(input, _one_size(n), dim, norm, "from real", inverse=False)


@_from_real_op()
def rfft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`rfft` in two dimensions."""
    return _transform(input, s, dim, norm, "from real", inverse=False)


@_from_real_op()
def rfftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`rfft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "from real", inverse=False)


@_to_real_op()
def irfft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """The inverse of `rfft`. Give `n` to get a signal of odd length."""
    return _transform(input, _one_size(n), dim, norm, "to real", inverse=True)


@_to_real_op()
def irfft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`irfft` in two dimensions."""
    return _transform(input, s, dim, norm, "to real", inverse=True)


@_to_real_op()
def irfftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`irfft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "to real", inverse=True)


@_to_real_op()
def hfft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """The real `fft` of a Hermitian signal, from its first half."""
    return _transform(input, _one_size(n), dim, norm, "to real", inverse=False)


@_to_real_op()
def hfft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`hfft` in two dimensions."""
    return _transform(input, s, dim, norm, "to real", inverse=False)


@_to_real_op()
def hfftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`hfft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "to real", inverse=False)


@_from_real_op()
def ihfft(input: Array, n: int | None = None, dim: int = -1, norm: str | None = None) -> Array:
    """The inverse of `hfft`."""
    return _transform(input, _one_size(n), dim, norm, "from real", inverse=True)


@_from_real_op()
def ihfft2(input: Array, s: Sizes = None, dim: Dims = (-2, -1), norm: str | None = None) -> Array:
    """`ihfft` in two dimensions."""
    return _transform(input, s, dim, norm, "from real", inverse=True)


@_from_real_op()
def ihfftn(input: Array, s: Sizes = None, dim: Dims = None, norm: str | None = None) -> Array:
    """`ihfft` in several dimensions: by default all, or the last `len(s)`."""
    return _transform(input, s, dim, norm, "from real", inverse=True)


@op(linear=True, at=FFT, out=False, node="RollBackward0")
def fftshift(input: Array, dim: Dims = None) -> Array:
    """Move the zero frequency to the middle of each of the dimensions."""
    return jnp.fft.fftshift(input, wrap_dims(dim, input.ndim)) if input.ndim else input


@op(linear=True, at=FFT, out=False, node="RollBackward0")
def ifftshift(input: Array, dim: Dims = None) -> Array:
    """The inverse of `fftshift`."""
    return jnp.fft.ifftshift(input, wrap_dims(dim, input.ndim)) if input.ndim else input


@op(refuse="bool integer")
def _frequencies(n: int, d: Scalar, onesided: bool, dtype: DType, device: Device) -> Array:
    if n < 0:
        raise RuntimeError(f"n must not be negative, but got {n}")
    cycles = jnp.arange(n // 2 + 1 if onesided else n)
    cycles = cycles if onesided else jnp.where(cycles < (n + 1) // 2, cycles, cycles - n)
    return (cycles.astype(d.dtype) * (1 / (n * d))).astype(dtype)


@factory(FFT)
def fftfreq(n: int, d: float = 1.0, *, dtype: dtype | None, device: Device) -> Tensor:
    """The frequency of each result of `fft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, False, dtype_or_default(dtype), device)


@factory(FFT)
def rfftfreq(n: int, d: float = 1.0, *, dtype: dtype | None, device: Device) -> Tensor:
    """The frequency of each result of `rfft`, for `n` samples that are `d` apart."""
    return _frequencies(n, d, True, dtype_or_default(dtype), device)
