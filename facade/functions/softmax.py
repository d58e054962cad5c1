"""Turning scores into probabilities."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from functools import partial

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA
from facade.core.declare import FUNCTIONAL, METHOD, SPECIAL, TOP, composite, op
from facade.core.kernels import Array, DType, Key, Operand, wrap_dim
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.generators import next_key
from facade.runtime.dtypes import dtype


def across(reduction: Callable[..., Array], x: Array, axis: int) -> Array:
    """Reduce an axis and keep it. This traces several times faster than `jax.numpy` does."""
    axes = [axis % x.ndim]
    return lax.expand_dims(reduction(x, axes), axes)


def _shifted(scores: Array, axis: int) -> Array:
    if scores.size == 0:
        return scores
    return lax.sub(scores, across(lax.reduce_max, lax.stop_gradient(scores), axis))


def probabilities(scores: Array, axis: int) -> Array:
    weights = lax.exp(_shifted(scores, axis))
    return lax.div(weights, across(lax.reduce_sum, weights, axis))


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def log_probabilities(scores: Array, axis: int) -> Array:
    shifted = _shifted(scores, axis)
    return lax.sub(shifted, lax.log(across(lax.reduce_sum, lax.exp(shifted), axis)))


@log_probabilities.defjvp
def _log_probabilities_jvp(axis: int, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """In this form, the gradient needs nothing as large as the scores to be kept beside them."""
    result, (tangent,) = log_probabilities(*primals, axis), tangents
    return result, tangent - across(lax.reduce_sum, lax.exp(result) * tangent, axis)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CUDA, name="softmax", at=TOP | METHOD | SPECIAL)
def _softmax(input: Array, dim: int, dtype: DType | None = None) -> Array:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
    return probabilities(jnp.atleast_1d(input), wrap_dim(dim, input.ndim)).reshape(input.shape)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CUDA, name="log_softmax", at=TOP | METHOD | SPECIAL)
def _log_softmax(input: Array, dim: int, dtype: DType | None = None) -> Array:
    """The logarithm of `softmax`, computed without overflow."""
    return log_probabilities(jnp.atleast_1d(input), wrap_dim(dim, input.ndim)).reshape(input.shape)


def _chosen_dim(input: Tensor, dim: int | None, stacklevel: int) -> int:
    """`dim`, or the dimension that old programs get when they name none."""
    if dim is None:
        dim = int(input.ndim not in (0, 1, 3))
        warnings.warn(f"Implicit dimension choice is deprecated; pass dim={dim}", stacklevel=stacklevel + 1)
    return dim


@composite(at=FUNCTIONAL)
def softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """Exponentiate, and scale so that the elements along `dim` add up to 1."""
    return _softmax(input, _chosen_dim(input, dim, _stacklevel), dtype)


@composite(at=FUNCTIONAL)
def softmin(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """The `softmax` of the negated input."""
    return _softmax(-input, _chosen_dim(input, dim, _stacklevel), dtype)


@composite(at=FUNCTIONAL)
def log_softmax(input: Tensor, dim: int | None = None, _stacklevel: int = 3, dtype: dtype | None = None) -> Tensor:
    """The logarithm of `softmax`, computed without overflow."""
    return _log_softmax(input, _chosen_dim(input, dim, _stacklevel), dtype)


@op(promote=FLOATING, refuse="complex", node="SoftmaxBackward0")
def _gumbel_softmax(logits: Array, key: Key, tau: Operand, hard: bool, dim: int) -> Array:
    scores, axis = jnp.atleast_1d(logits), wrap_dim(dim, logits.ndim)
    uniform = jnp.maximum(key.uniform(scores.shape, scores.dtype), jnp.finfo(scores.dtype).tiny)
    sample = probabilities((scores - jnp.log(-jnp.log(uniform))) / tau, axis)
    if hard:
        winner = lax.broadcasted_iota(jnp.int64, sample.shape, axis) == sample.argmax(axis, keepdims=True)
        sample = winner.astype(sample.dtype) + (sample - lax.stop_gradient(sample))
    return sample.reshape(logits.shape)


@composite(at=FUNCTIONAL)
def gumbel_softmax(logits: Tensor, tau: float = 1, hard: bool = False, eps: float = 1e-10, dim: int = -1) -> Tensor:
    """A differentiable draw from the categories. With `hard` it is one-hot, but keeps the soft draw's gradient."""
    if eps != 1e-10:
        warnings.warn("gumbel_softmax: eps is deprecated and has no effect", stacklevel=3)
    return _gumbel_softmax(logits, next_key(), tau, hard, dim)
