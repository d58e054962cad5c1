"""Reductions and normalisations over the elements where a mask is true.

Each replaces the other elements with a value that changes nothing, and then calls the ordinary operator.
Unless `dtype` is given, a result has the dtype of the input, as in PyTorch. That includes indices.
"""

from __future__ import annotations

import math as _math
from collections.abc import Callable as _Callable

import jax.numpy as _jnp

import facade as _facade
from facade.core.kernels import Dims as _Dims
from facade.core.tensor import Tensor
from facade.runtime import dtypes as _dtypes
from facade.runtime.dtypes import dtype as _dtype

__all__ = (
    "amax amin argmax argmin cumprod cumsum log_softmax logaddexp logsumexp mean median norm normalize prod "
    "softmax softmin std sum var"
).split()


def _selection(input: Tensor, mask: Tensor | None) -> Tensor:
    if mask is None:
        return _facade.ones_like(input, dtype=_dtypes.bool)
    if mask.ndim > input.ndim:
        raise IndexError(f"a mask of shape {list(mask.shape)} cannot be broadcast to {list(input.shape)}")
    return mask.bool().expand(input.shape)


def _filled(input: Tensor, mask: Tensor | None, fill: float) -> Tensor:
    """`input` with `fill` where the mask is false. For integers, an infinity stands for the end of their range."""
    if mask is None:
        return input
    if _math.isinf(fill) and input.dtype._kind == _dtypes.INTEGER:
        limits = _jnp.iinfo(input.dtype._numpy)
        fill = limits.max if fill > 0 else limits.min
    return input.masked_fill(~_selection(input, mask), fill)


def _reduction(reduce: _Callable[..., Tensor], fill: float, accumulates: bool = False) -> _Callable[..., Tensor]:
    def masked(
        input: Tensor,
        dim: _Dims = None,
        *,
        keepdim: bool = False,
        dtype: _dtype | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        if accumulates:
            return reduce(_filled(input, mask, fill), dim, bool(keepdim), dtype=dtype)
        return reduce(_filled(input, mask, fill), dim, bool(keepdim)).to(dtype or input.dtype)

    return _named(masked, reduce)


def _along(transform: _Callable[..., Tensor], fill: float) -> _Callable[..., Tensor]:
    def masked(input: Tensor, dim: int, *, dtype: _dtype | None = None, mask: Tensor | None = None) -> Tensor:
        return transform(_filled(input, mask, fill), dim, dtype=dtype or input.dtype)

    return _named(masked, transform)


def _named(masked: _Callable[..., Tensor], plain: _Callable[..., Tensor]) -> _Callable[..., Tensor]:
    masked.__name__ = masked.__qualname__ = plain.__name__.lstrip("_")
    masked.__doc__ = f"`{masked.__name__}` of the elements where `mask` is true."
    return masked


def _logsumexp(input: Tensor, dim: _Dims, keepdim: bool) -> Tensor:
    return input.logsumexp(() if dim is None else dim, keepdim)


def _softmin(input: Tensor, dim: int, dtype: _dtype) -> Tensor:
    return (-input).softmax(dim, dtype=dtype)


sum = _reduction(_facade.sum, 0, accumulates=True)
prod = _reduction(_facade.prod, 1, accumulates=True)
amax = _reduction(_facade.amax, -_math.inf)
amin = _reduction(_facade.amin, _math.inf)
argmax = _reduction(_facade.argmax, -_math.inf)
argmin = _reduction(_facade.argmin, _math.inf)
logsumexp = _reduction(_logsumexp, -_math.inf)
cumsum = _along(_facade.cumsum, 0)
cumprod = _along(_facade.cumprod, 1)
softmax = _along(_facade.softmax, -_math.inf)
log_softmax = _along(_facade.log_softmax, -_math.inf)
softmin = _along(_softmin, _math.inf)


def mean(
    input: Tensor, dim: _Dims = None, *, keepdim: bool = False, dtype: _dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """The mean of the elements where `mask` is true."""
    if not _dtypes.is_inexact(dtype or input.dtype):
        raise ValueError(f"mean: {dtype or input.dtype} cannot hold a mean; pass a floating-point dtype")
    return sum(input, dim, keepdim=keepdim, dtype=dtype, mask=mask) / _selection(input, mask).sum(dim, bool(keepdim))


def median(
    input: Tensor, dim: int = -1, *, keepdim: bool = False, dtype: _dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """The lower median of the elements where `mask` is true."""
    if input.dtype.is_floating_point:
        return _filled(input, mask, _math.nan).nanmedian(dim, keepdim).values.to(dtype or input.dtype)
    result = median(input.double(), dim, keepdim=keepdim, mask=mask)
    if result.isnan().any():
        raise ValueError(f"median: {input.dtype} has no NaN for a row that is wholly masked; convert it to a float")
    return result.to(dtype or input.dtype)


def logaddexp(
    input: Tensor,
    other: Tensor,
    *,
    dtype: _dtype | None = None,
    input_mask: Tensor | None = None,
    other_mask: Tensor | None = None,
) -> Tensor:
    """`logaddexp` of the elements where their masks are true."""
    return (
        _filled(input, input_mask, -_math.inf)
        .logaddexp(_filled(other, other_mask, -_math.inf))
        .to(dtype or input.dtype)
    )


def norm(
    input: Tensor,
    ord: float = 2.0,
    dim: _Dims = None,
    *,
    keepdim: bool = False,
    dtype: _dtype | None = None,
    mask: Tensor | None = None,
) -> Tensor:
    """The vector norm of the elements where `mask` is true. For a finite `ord`, the others count as zeros."""
    filled = _filled(input, mask, _math.inf if ord == -_math.inf else 0)
    return _facade.linalg.vector_norm(filled, ord, dim, bool(keepdim), dtype=dtype)


def normalize(
    input: Tensor, ord: float, dim: int, *, eps: float = 1e-12, dtype: _dtype | None = None, mask: Tensor | None = None
) -> Tensor:
    """Divide the elements where `mask` is true by their norm, or by `eps` if that is larger. The others become zero."""
    size = norm(input, ord, dim, keepdim=True, dtype=dtype, mask=mask)
    return _filled(input, mask, 0) / size.clamp(min=eps)


def _spread(root: bool, name: str) -> _Callable[..., Tensor]:
    def masked(
        input: Tensor,
        dim: _Dims = None,
        unbiased: bool | None = None,
        *,
        correction: float | None = None,
        keepdim: bool = False,
        dtype: _dtype | None = None,
        mask: Tensor | None = None,
    ) -> Tensor:
        if unbiased is not None and correction is not None:
            raise TypeError(f"{name}: give either unbiased or correction, not both")
        if correction is None:
            correction = int(unbiased is not False)
        dtype = dtype or (input.dtype if _dtypes.is_inexact(input.dtype) else _dtypes.float32)
        values = input.to(_dtypes.widen_half(dtype) if _dtypes.is_inexact(dtype) else _dtypes.float32)
        deviations = _filled(values - mean(values, dim, keepdim=True, mask=mask), mask, 0)
        freedom = (_selection(input, mask).sum(dim, bool(keepdim)).to(values.real.dtype) - correction).clamp(min=0)
        variance = (deviations * deviations.conj()).real.sum(dim, bool(keepdim)) / freedom
        return (variance.sqrt() if root else variance).to(dtype)

    return _named(masked, getattr(_facade, name))


var = _spread(False, "var")
std = _spread(True, "std")
