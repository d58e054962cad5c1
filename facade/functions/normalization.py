"""Normalising activations."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, BadValue, Scalar
from facade.core.promotion import MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.core.writes import update


def _moments(input: Array, axes: tuple[int, ...]) -> tuple[Array, Array]:
    mean = jnp.mean(input, axes, keepdims=True)
    return mean, jnp.mean(jnp.square(input - mean), axes, keepdims=True)


def _normalized(
    input: Array, mean: Array, variance: Array, eps: Array, weight: Array | None, bias: Array | None
) -> Array:
    result = (input - mean) * lax.rsqrt(variance + eps)
    result = result if weight is None else result * weight
    return result if bias is None else result + bias


@op(promote=MATCHING_FLOAT, refuse="complex", at=FUNCTIONAL, out=False, node="NativeLayerNormBackward0")
def layer_norm(
    input: Array,
    normalized_shape: Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: Scalar = 1e-5,
) -> Array:
    """Give the trailing dimensions a mean of 0 and a variance of 1, then scale and shift."""
    shape = tuple(normalized_shape)
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(f"with normalized_shape={list(shape)}, the input cannot have size {list(input.shape)}")
    if any(given is not None and given.shape != shape for given in (weight, bias)):
        raise RuntimeError(f"the weight and bias must have the size of normalized_shape, {list(shape)}")
    return _normalized(input, *_moments(input, tuple(range(-len(shape), 0))), eps, weight, bias)


def _per_channel(vector: Array | None, input: Array) -> Array | None:
    if vector is None:
        return None
    if input.ndim < 2 or vector.size != input.shape[1]:
        raise RuntimeError(f"{vector.size} elements do not match the channels of an input of size {list(input.shape)}")
    return vector.reshape(-1, *[1] * (input.ndim - 2))


def _batch_moments(input: Array) -> tuple[Array, Array, int]:
    count = math.prod(input.shape[:1] + input.shape[2:])
    if input.ndim < 2 or count == 1:
        raise BadValue(f"Expected more than 1 value per channel when training, got input size {list(input.shape)}")
    return (*_moments(input, (0, *range(2, input.ndim))), count)


@op(promote=MATCHING_FLOAT, refuse="complex", node="NativeBatchNormBackward0")
def _batch_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    eps: Scalar,
) -> Array:
    mean, variance = _per_channel(running_mean, input), _per_channel(running_var, input)
    if mean is None or variance is None:
        mean, variance, _ = _batch_moments(input)
    return _normalized(input, mean, variance, eps, _per_channel(weight, input), _per_channel(bias, input))


@op(promote=MATCHING_FLOAT, differentiable=False)
def _running_moments(running_mean: Array, running_var: Array, input: Array, momentum: Scalar) -> tuple[Array, Array]:
    _per_channel(running_mean, input)
    mean, variance, count = _batch_moments(input)
    unbiased = variance.ravel() * (count / (count - 1))
    return (1 - momentum) * running_mean + momentum * mean.ravel(), (1 - momentum) * running_var + momentum * unbiased


@composite(at=FUNCTIONAL)
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel: while training by the batch's statistics, which also update the running ones."""
    if (running_mean is None) != (running_var is None):
        raise ValueError("batch_norm: give both running_mean and running_var, or neither")
    if not training:
        if running_mean is None:
            raise RuntimeError("batch_norm: running_mean and running_var are needed in evaluation mode")
        return _batch_norm(input, weight, bias, running_mean, running_var, eps)
    result: Tensor = _batch_norm(input, weight, bias, None, None, eps)
    if running_mean is not None and running_var is not None and input._spec.numel:
        mean, variance = _running_moments(running_mean, running_var, input, momentum)
        update(running_mean, mean, "batch_norm")
        update(running_var, variance, "batch_norm")
    return result
