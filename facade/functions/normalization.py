"""Normalising activations."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA, suspended
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, BadType, BadValue, Raw, Scalar, Shape
from facade.core.promotion import FLOATING, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.padding import constant_pad_nd
from facade.functions.pooling import avg_pool
from facade.functions.reductions import count_of
from facade.functions.tangents import with_tangents
from facade.functions.windows import along, split_axis


def _mean(x: Array, axes: Shape) -> Array:
    axes = tuple(axis % x.ndim for axis in axes)
    count = count_of(x, axes)
    divisor = x.dtype.type(count) if isinstance(count, int) else jnp.asarray(count, x.dtype)  # The first traces faster.
    return lax.div(lax.expand_dims(lax.reduce_sum(x, axes), axes), divisor)


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _moments(input: Array, axes: Shape) -> tuple[Array, Array]:
    mean = _mean(input, axes)
    return mean, _mean(lax.square(lax.sub(input, mean)), axes)


@_moments.defjvp
def _moments_jvp(axes: Shape, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    """The variance does not change with the mean. JAX would spend a pass over the input on finding that."""
    (input,), (tangent,) = primals, tangents
    mean, variance = _moments(input, axes)
    return (mean, variance), (_mean(tangent, axes), 2 * _mean(tangent * (input - mean), axes))


# The mean's term is scaled while it is small. Its gradient then needs the same sum as a bias's, and shares it.
@with_tangents(
    lambda t, y, input, mean, scale: t * scale,
    lambda t, y, input, mean, scale: -t * scale,
    lambda t, y, input, mean, scale: (input - mean) * t,
)
def _rescaled(input: Array, mean: Array, scale: Array) -> Array:
    return lax.mul(lax.sub(input, lax.broadcast_to_rank(mean, input.ndim)), lax.broadcast_to_rank(scale, input.ndim))


def _standardized(input: Array, mean: Array, variance: Array, eps: Array, weight: Array | None = None) -> Array:
    """A `weight` must not vary among the elements that share a mean."""
    scale = lax.rsqrt(variance + eps)
    return _rescaled(input, mean, scale if weight is None else scale * weight)


def _affine(input: Array, weight: Array | None, bias: Array | None) -> Array:
    input = input if weight is None else input * weight
    return input if bias is None else input + bias


def _trailing_axes(input: Array, normalized_shape: Sequence[int], *parameters: Array | None) -> Shape:
    if not isinstance(normalized_shape, tuple):
        raise BadType(f"normalized_shape must be a tuple of ints, not {normalized_shape!r}")
    shape = normalized_shape
    if not shape or input.shape[-len(shape) :] != shape:
        raise RuntimeError(f"with normalized_shape={list(shape)}, the input cannot have size {list(input.shape)}")
    if any(given is not None and given.shape != shape for given in parameters):
        raise RuntimeError(f"the weight and bias must have the size of normalized_shape, {list(shape)}")
    return tuple(range(-len(shape), 0))


@op(
    promote=MATCHING_FLOAT,
    refuse="complex",
    autocast=FLOAT32_ON_CUDA,
    at=FUNCTIONAL,
    out=False,
    node="NativeLayerNormBackward0",
)
def layer_norm(
    input: Array,
    normalized_shape: Sequence[int],
    weight: Array | None = None,
    bias: Array | None = None,
    eps: Scalar = 1e-5,
) -> Array:
    """Give the trailing dimensions a mean of 0 and a variance of 1, then scale and shift."""
    moments = _moments(input, _trailing_axes(input, normalized_shape, weight, bias))
    return _affine(_standardized(input, *moments, eps), weight, bias)


@op(promote=FLOATING, autocast=FLOAT32_ON_CUDA, at=TOP | FUNCTIONAL, out=False, node="MulBackward0")
def rms_norm(
    input: Array, normalized_shape: Sequence[int], weight: Raw | None = None, eps: Scalar | None = None
) -> Array:
    """Divide the trailing dimensions by their root mean square, then scale."""
    squares = jnp.mean(jnp.square(input), _trailing_axes(input, normalized_shape, weight), keepdims=True)
    scaled = input * lax.rsqrt(squares + (jnp.finfo(input.dtype).eps if eps is None else eps))
    return _affine(scaled, weight, None).astype(input.dtype)


def _per_channel(input: Array, *vectors: Array | None) -> list[Array | None]:
    """Line up vectors with the channels of an input of (batch, channels, ...)."""
    if input.ndim < 2:
        raise RuntimeError(f"the input needs at least 2 dimensions, but has size {list(input.shape)}")
    for vector in vectors:
        if vector is not None and vector.size != input.shape[1]:
            raise RuntimeError(f"expected one element for each of {input.shape[1]} channels, but got {vector.size}")
    return [None if vector is None else along(vector.ravel(), 1 - input.ndim) for vector in vectors]


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32_ON_CUDA, node="NativeGroupNormBackward0")
def _group_norm(input: Array, num_groups: int, weight: Array | None, bias: Array | None, eps: Scalar) -> Array:
    weight, bias = _per_channel(input, weight, bias)
    if num_groups < 1 or input.shape[1] % num_groups:
        raise RuntimeError(f"the {input.shape[1]} channels cannot be split into {num_groups} groups")
    if input.size == 0:
        return _affine(input, weight, bias)
    # The groups' moments come from the channels', so that the passes over the input suit any order in memory.
    means, variances = (split_axis(x, 1, num_groups, -1) for x in _moments(input, tuple(range(2, input.ndim))))
    mean, between = _moments(means, (2,))
    variance = between + _mean(variances, (2,))
    mean, variance = (lax.collapse(jnp.broadcast_to(x, means.shape), 1, 3) for x in (mean, variance))
    return _affine(_standardized(input, mean, variance, eps, weight), None, bias)


@composite(at=FUNCTIONAL)
def group_norm(
    input: Tensor, num_groups: int, weight: Tensor | None = None, bias: Tensor | None = None, eps: float = 1e-5
) -> Tensor:
    """Normalise each sample's channels in `num_groups` groups, then scale and shift each channel."""
    if input._spec.numel == num_groups and input.ndim > 1:
        raise ValueError(f"Expected more than 1 value per channel when training, got input size {list(input.shape)}")
    return _group_norm(input, num_groups, weight, bias, eps)


def _channel_moments(input: Array, per_sample: bool) -> tuple[Array, Array, int]:
    """The mean and variance of each channel, and the number of values behind them."""
    axes = (*([] if per_sample else [0]), *range(2, input.ndim))
    count = count_of(input, axes)
    if count == 1:
        what = "spatial element" if per_sample else "value per channel"
        raise BadValue(f"Expected more than 1 {what} when training, got input size {list(input.shape)}")
    return (*_moments(input, axes), count)


@op(promote=MATCHING_FLOAT, refuse="complex", node="NativeBatchNormBackward0")
def _batch_norm(
    input: Array,
    weight: Array | None,
    bias: Array | None,
    running_mean: Array | None,
    running_var: Array | None,
    eps: Scalar,
    per_sample: bool,
) -> Array:
    if input.shape == (0,):
        return input
    mean, variance, weight, bias = _per_channel(input, running_mean, running_var, weight, bias)
    if mean is None or variance is None:
        mean, variance, _ = _channel_moments(input, per_sample)
    return _affine(_standardized(input, mean, variance, eps, weight), None, bias)


@op(promote=MATCHING_FLOAT, differentiable=False)
def _running_moments(
    running_mean: Array, running_var: Array, input: Array, momentum: Scalar, per_sample: bool
) -> tuple[Array, Array]:
    _per_channel(input, running_mean, running_var)
    mean, variance, count = _channel_moments(input, per_sample)
    mean, unbiased = mean.mean(0).reshape(running_mean.shape), variance.mean(0).reshape(running_var.shape)
    unbiased *= count / (count - 1)
    return (1 - momentum) * running_mean + momentum * mean, (1 - momentum) * running_var + momentum * unbiased


def _channel_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None,
    bias: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
    per_sample: bool,
) -> Tensor:
    name = "instance_norm" if per_sample else "batch_norm"
    if not training:
        if running_mean is None or running_var is None:
            raise RuntimeError(f"{name}: running_mean and running_var are needed in evaluation mode")
        return _batch_norm(input, weight, bias, running_mean, running_var, eps, per_sample)
    if (running_mean is None) != (running_var is None):
        raise ValueError(f"{name}: give both running_mean and running_var, or neither")
    result: Tensor = _batch_norm(input, weight, bias, None, None, eps, per_sample)
    if running_mean is not None and running_var is not None and input._spec.numel:
        mean, variance = _running_moments(running_mean, running_var, input, momentum, per_sample)
        update(running_mean, mean, name)
        update(running_var, variance, name)
    return result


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
    if eps < 0 or (eps == 0 and training):
        raise ValueError(f"batch_norm: eps must be {'positive' if training else 'non-negative'}, but got {eps}")
    return _channel_norm(input, running_mean, running_var, weight, bias, training, momentum, eps, False)


@composite(at=FUNCTIONAL)
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalise each channel of each sample, by its own statistics or else by the running ones."""
    return _channel_norm(input, running_mean, running_var, weight, bias, use_input_stats, momentum, eps, True)


@composite(at=FUNCTIONAL)
def local_response_norm(input: Tensor, size: int, alpha: float = 1e-4, beta: float = 0.75, k: float = 1.0) -> Tensor:
    """Divide by `(k + alpha * m) ** beta`, where m is the mean square over `size` neighbouring channels."""
    if input.ndim < 3:
        raise ValueError(f"local_response_norm: the input needs at least 3 dimensions, but has {input.ndim}")
    if input._spec.numel == 0:
        return input
    squares = constant_pad_nd((input * input).flatten(2), (0, 0, size // 2, (size - 1) // 2))
    means = avg_pool(2, squares, (size, 1), stride=1).reshape(input.shape)
    return input / (means * alpha + k) ** beta


# The top-level spellings order their arguments differently. Their cuDNN flags are speed hints, with no effect.


@composite(name="layer_norm", at=TOP)
def top_layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enable: bool = True,
) -> Tensor:
    """`nn.functional.layer_norm`."""
    return layer_norm(input, normalized_shape, weight, bias, eps)


@composite(name="group_norm", at=TOP)
def top_group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
    cudnn_enabled: bool = True,
) -> Tensor:
    """`nn.functional.group_norm`."""
    return _group_norm(input, num_groups, weight, bias, eps)


def _publish_at_top(name: str, per_sample: bool) -> None:
    @composite(name=name, at=TOP)
    def form(
        input: Tensor,
        weight: Tensor | None,
        bias: Tensor | None,
        running_mean: Tensor | None,
        running_var: Tensor | None,
        training: bool,
        momentum: float,
        eps: float,
        cudnn_enabled: bool,
    ) -> Tensor:
        """The function of this name in `nn.functional`, with the weight and bias first."""
        return _channel_norm(input, running_mean, running_var, weight, bias, training, momentum, eps, per_sample)


_publish_at_top("batch_norm", per_sample=False)
_publish_at_top("instance_norm", per_sample=True)


@op(promote=FLOATING)
def _statistics(input: Array, axes: Shape, eps: Scalar) -> tuple[Array, Array]:
    mean, variance = _moments(input, axes)
    return jnp.where(input.size > 0, mean, 0), lax.rsqrt(variance + eps)


@composite(at=TOP)
def native_layer_norm(
    input: Tensor, normalized_shape: Sequence[int], weight: Tensor | None, bias: Tensor | None, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`layer_norm`, with the mean and the reciprocal standard deviation that it used."""
    (input,) = FLOAT32_ON_CUDA.cast(input)
    result = layer_norm(input, normalized_shape, weight, bias, eps)
    return (result, *_statistics(input.detach(), range(-len(normalized_shape), 0), eps))


@composite(at=TOP)
def native_group_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, N: int, C: int, HxW: int, group: int, eps: float
) -> tuple[Tensor, Tensor, Tensor]:
    """`group_norm` of N samples of C channels, with each group's mean and reciprocal standard deviation."""
    with suspended():
        result = _group_norm(input.reshape(N, C, HxW), group, weight, bias, eps).reshape(input.shape)
    mean, scale = _statistics(input.reshape(N, group, C // group * HxW), (2,), eps)
    return result, mean.reshape(N, group), scale.reshape(N, group)


@composite(at=TOP, out=True)
def native_batch_norm(
    input: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    training: bool,
    momentum: float,
    eps: float,
) -> tuple[Tensor, Tensor, Tensor]:
    """`batch_norm`, with the batch's mean and reciprocal standard deviation. Unless training, those are empty."""
    result = _channel_norm(input, running_mean, running_var, weight, bias, training, momentum, eps, False)
    if not training:
        return result, input.new_empty(0), input.new_empty(0)
    mean, scale = _statistics(input.detach(), (0, *range(2, input.ndim)), eps)
    return result, mean.reshape(-1), scale.reshape(-1)
