"""Variances and covariances."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, composite, op
from facade.core.kernels import Array, Dims, Raw, Scalar, require, wrap_dims
from facade.core.promotion import FLOATING, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.arithmetic import exact_divide
from facade.functions.operands import Operands, checked, dtype_of, no_bools
from facade.functions.reductions import average, count_of, mean
from facade.functions.tangents import only_where, with_tangents


@with_tangents(lambda t, y, x: only_where(y != 0, t) / (2 * jnp.where(y == 0, 1, y)))
def root_of_squares(squares: Array) -> Array:
    """The square root of a sum of squares. Its gradient at zero is zero."""
    return jnp.sqrt(squares)


def squared_magnitude(input: Array) -> Array:
    return input.real * input.real + input.imag * input.imag if jnp.iscomplexobj(input) else input * input


def _variance(input: Array, dim: Dims, keepdim: bool, correction: Array) -> Array:
    axes = wrap_dims(dim, input.ndim)
    # Measured from one of the elements, equal elements have a variance of exactly zero.
    first = [min(size, 1) if axis in axes else size for axis, size in enumerate(input.shape)]
    shifted = input - lax.stop_gradient(lax.slice(input, [0] * input.ndim, first))
    squares = jnp.sum(squared_magnitude(shifted - average(shifted, axes, True)), axes, keepdims=keepdim)
    return exact_divide(squares, jnp.maximum(count_of(input, axes) - correction, 0))


@op(promote=FLOATING)
def _var(input: Array, dim: Dims, keepdim: bool, correction: Scalar) -> Array:
    return _variance(input, dim, keepdim, correction)


@op(promote=FLOATING)
def _std(input: Array, dim: Dims, keepdim: bool, correction: Scalar) -> Array:
    return root_of_squares(_variance(input, dim, keepdim, correction))


def _spread(name: str, measure: Callable[..., Tensor], with_mean: bool, doc: str) -> Callable[..., Any]:
    """Declare one of the four functions that share this signature."""

    def function(
        input: Tensor,
        dim: Dims = None,
        unbiased: bool | None = None,
        keepdim: bool = False,
        *,
        correction: float | None = None,
    ) -> Any:
        if isinstance(dim, bool):
            dim, unbiased = None, dim
        if correction is None:
            correction = 1 if unbiased is None else int(unbiased)
        elif unbiased is not None:
            raise TypeError(f"{name}: give either unbiased or correction, not both")
        result = measure(input, dim, keepdim, correction)
        if result.numel() and input.numel() <= correction * result.numel():
            warnings.warn(f"{name}: degrees of freedom is <= 0; correction should be less than the count", stacklevel=3)
        return (result, mean(input, dim, keepdim)) if with_mean else result

    function.__doc__ = doc
    function.__annotations__["return"] = "tuple[Tensor, Tensor]" if with_mean else "Tensor"
    return composite(name=name, at=TOP if with_mean else TOP | METHOD, out=not with_mean)(function)


var = _spread("var", _var, False, "The variance along `dim`. It divides by the count less `correction`, by default 1.")
std = _spread("std", _std, False, "The standard deviation: the square root of `var`.")
var_mean = _spread("var_mean", _var, True, "`var` and `mean` together.")
std_mean = _spread("std_mean", _std, True, "`std` and `mean` together.")


def _checked_weights(name: str, weights: Array | None, rows: Array) -> Array:
    if weights is None:
        return jnp.ones(rows.shape[1], rows.dtype)
    if weights.ndim > 1 or weights.size != rows.shape[1]:
        raise RuntimeError(f"{name} must be a vector of {rows.shape[1]} weights, not of shape {list(weights.shape)}")
    require(weights.real >= 0, RuntimeError, f"{name} cannot be negative")
    return weights.ravel().astype(rows.dtype)


def _covariance(input: Array, correction: Any, fweights: Array | None, aweights: Array | None) -> Array:
    if input.ndim > 2:
        raise RuntimeError(f"expected a tensor of at most 2 dimensions, but it has {input.ndim}")
    if fweights is not None and not jnp.issubdtype(fweights.dtype, jnp.integer):
        raise RuntimeError(f"fweights must be integers, not {fweights.dtype}")
    rows = jnp.atleast_2d(input)
    importance = _checked_weights("aweights", aweights, rows)
    weights = _checked_weights("fweights", fweights, rows) * importance
    total = weights.sum().real
    if fweights is not None or aweights is not None:
        require(total != 0, RuntimeError, "the weights add up to zero")
    deviations = rows - (rows * weights).sum(1, keepdims=True) / total
    freedom = total - correction * (1 if aweights is None else (weights * importance).sum().real / total)
    products = deviations @ jnp.conj(deviations * weights).T
    return exact_divide(products, jnp.maximum(freedom, 0).astype(products.dtype)).squeeze()


def _numbers_and_float_weights(operands: Operands) -> None:
    no_bools(operands)
    for weights in map(dtype_of, operands[1:]):
        if not weights.is_floating_point:
            raise RuntimeError(f"aweights must be floating point, not {weights}")


@op(promote=checked(INT_TO_FLOAT, _numbers_and_float_weights), out=False)
def cov(input: Array, *, correction: Scalar = 1, fweights: Raw | None = None, aweights: Array | None = None) -> Array:
    """The covariance matrix of the rows. `fweights` count each column, and `aweights` weigh it."""
    return _covariance(input, correction, fweights, aweights)


@op(promote=checked(INT_TO_FLOAT, no_bools), out=False)
def corrcoef(input: Array) -> Array:
    """The matrix of correlation coefficients of the rows."""
    covariance = _covariance(input, 1, None, None)
    if covariance.ndim == 0:
        return exact_divide(covariance, covariance)
    spreads = jnp.sqrt(jnp.diagonal(covariance).real)
    ratios = covariance / spreads[:, None] / spreads

    def limited(part: Array) -> Array:
        return jnp.where(jnp.abs(part) > 1, jnp.sign(part), part)

    return lax.complex(limited(ratios.real), limited(ratios.imag)) if jnp.iscomplexobj(ratios) else limited(ratios)
