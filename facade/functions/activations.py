"""Activation functions."""

from __future__ import annotations

import jax
import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, METHOD, SPECIAL, TOP, composite, op, publish
from facade.core.kernels import Array, DType, Scalar, wrap_dim
from facade.core.promotion import COMMON, FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.elementwise import sigmoid, tanh


def maybe_in_place(input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    """Honour the `inplace` argument of a function in `nn.functional`."""
    return update(input, result, "inplace") if inplace else result


@op(promote=COMMON, refuse="bool complex", name="relu", inplace=True, out=False)
def _relu(input: Array) -> Array:
    """Replace negative elements with zero."""
    return jnp.where(input <= 0, 0, input)


@composite(at=FUNCTIONAL)
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements with zero."""
    return maybe_in_place(input, _relu(input), inplace)


@op(promote=FLOATING, refuse="complex")
def _leaky_relu(input: Array, negative_slope: Scalar) -> Array:
    return jnp.where(input > 0, input, input * negative_slope)


@composite(at=FUNCTIONAL)
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply negative elements by `negative_slope`."""
    return maybe_in_place(input, _leaky_relu(input, negative_slope), inplace)


@op(promote=FLOATING, refuse="complex", at=FUNCTIONAL, out=False)
def gelu(input: Array, approximate: str = "none") -> Array:
    """Each element times the normal distribution function at it. `approximate` is "none" or "tanh"."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    if approximate == "tanh":
        return jax.nn.gelu(input, approximate=True)
    return 0.5 * input * (1 + jax.lax.erf(input * 0.5**0.5))


@op(promote=FLOATING)
def _silu(input: Array) -> Array:
    return input * jax.lax.logistic(input)


@composite(at=FUNCTIONAL)
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Each element times its sigmoid."""
    return maybe_in_place(input, _silu(input), inplace)


@op(promote=FLOATING, refuse="complex", name="softmax", at=TOP | METHOD | SPECIAL)
def _softmax(input: Array, dim: int, dtype: DType | None = None) -> Array:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
    return jax.nn.softmax(jnp.atleast_1d(input), wrap_dim(dim, input.ndim)).reshape(input.shape)


@op(promote=FLOATING, refuse="complex", name="log_softmax", at=TOP | METHOD | SPECIAL)
def _log_softmax(input: Array, dim: int, dtype: DType | None = None) -> Array:
    """The logarithm of `softmax`, computed without overflow."""
    return jax.nn.log_softmax(jnp.atleast_1d(input), wrap_dim(dim, input.ndim)).reshape(input.shape)


def implicit_dim(input: Tensor, dim: int | None) -> int:
    """The dimension that old programs get when they name none."""
    return int(input.ndim not in (0, 1, 3)) if dim is None else dim


@composite(at=FUNCTIONAL)
def softmax(input: Tensor, dim: int | None = None, *, dtype: object = None) -> Tensor:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
    return _softmax(input, implicit_dim(input, dim), dtype)


@composite(at=FUNCTIONAL)
def log_softmax(input: Tensor, dim: int | None = None, *, dtype: object = None) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
    return _log_softmax(input, implicit_dim(input, dim), dtype)


publish(sigmoid, "sigmoid", FUNCTIONAL)
publish(tanh, "tanh", FUNCTIONAL)
