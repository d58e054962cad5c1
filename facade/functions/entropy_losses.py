"""Losses that compare probability distributions."""

from __future__ import annotations

import warnings
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.autocasting import FLOAT32, suspended
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, BadValue, Raw, Scalar, require, require_in_range
from facade.core.modes import mode
from facade.core.promotion import FLOATING, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.activations import log1p_exp
from facade.functions.losses import reduced, reduction_name
from facade.functions.products import linear
from facade.functions.softmax import log_probabilities
from facade.functions.tangents import with_tangents


def _classes_last(input: Array, weight: Array | None) -> Array:
    if input.ndim == 0:
        raise BadValue("the input needs at least 1 dimension")
    scores = jnp.moveaxis(input, 1, -1) if input.ndim > 2 else input
    if weight is not None and weight.shape != scores.shape[-1:]:
        raise RuntimeError(f"the weight must have one element for each of the {scores.shape[-1]} classes")
    return scores


def _require_same_dtype(input: Tensor, weight: Tensor | None) -> None:
    if isinstance(weight, Tensor) and weight.dtype is not input.dtype and not mode.autocast:
        raise RuntimeError(
            f"the class weights must have the input's dtype, {input.dtype}, but they have {weight.dtype}"
        )


def _only(mask: Array, x: Array) -> Array:
    """`x`, with zero elsewhere. A loss is traced at each new batch size, and `lax` traces faster than `jax.numpy`."""
    return lax.select(mask, x, lax.full_like(x, 0))


def _label_loss(
    log_probs: Array, target: Array, weight: Array | None, ignore_index: int, reduction: str, smoothing: Array | None
) -> Array:
    classes = log_probs.shape[-1]
    if log_probs.ndim == 1 and target.ndim == 1:
        if len(target) != 1:
            raise BadValue(f"a 1-D input takes one target, but got {len(target)}")
        target = target[0]
    if log_probs.ndim > 1 and target.shape[:1] != log_probs.shape[:1]:
        raise BadValue(
            f"Expected input batch_size ({len(log_probs)}) to match target batch_size ({(*target.shape, 0)[0]})"
        )
    if target.shape != log_probs.shape[:-1]:
        raise RuntimeError(f"expected a target of size {list(log_probs.shape[:-1])}, but got {list(target.shape)}")
    if target.dtype not in (jnp.int64, jnp.uint8):
        raise RuntimeError(f"class labels must be int64, not {target.dtype}")
    labels = lax.convert_element_type(target, jnp.int64)
    counted = lax.ne(labels, np.int64(ignore_index))
    labels = _only(counted, labels)
    require_in_range(labels, 0, classes, "Target {} is out of bounds.")

    # A select, unlike a gather, has a gradient that fuses. Unlike a product, it is safe for logits of -inf.
    places = lax.convert_element_type(lax.select(counted, labels, lax.full_like(labels, -1)), jnp.int32)
    chosen = lax.eq(lax.expand_dims(places, [-1]), lax.broadcasted_iota(jnp.int32, log_probs.shape, target.ndim))
    weighted = log_probs if weight is None else log_probs * weight
    losses = lax.reduce_sum(_only(chosen, lax.neg(weighted)), [target.ndim])
    if smoothing is not None:
        losses = (1 - smoothing) * losses + smoothing * jnp.where(counted, -weighted.mean(-1), 0)
    if reduction != "mean":
        return reduced(losses, reduction)
    shares = lax.convert_element_type(counted, losses.dtype) if weight is None else jnp.where(chosen, weight, 0)
    return lax.div(*(lax.reduce_sum(x, range(x.ndim)) for x in (losses, shares)))


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32)
def _nll_loss(input: Array, target: Raw, weight: Array | None, ignore_index: int, reduction: str) -> Array:
    return _label_loss(_classes_last(input, weight), target, weight, ignore_index, reduction, None)


@composite(at=FUNCTIONAL)
def nll_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-probability of each target class."""
    _require_same_dtype(input, weight)
    return _nll_loss(input, target, weight, ignore_index, reduction_name(size_average, reduce, reduction))


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32, node="NllLossBackward0")
def _cross_entropy(
    input: Array, target: Raw, weight: Array | None, ignore_index: int, reduction: str, label_smoothing: Scalar | None
) -> Array:
    log_probs = log_probabilities(_classes_last(input, weight), -1)
    return _label_loss(log_probs, target, weight, ignore_index, reduction, label_smoothing)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32, node="DivBackward1")
def _soft_cross_entropy(
    input: Array, target: Array, weight: Array | None, reduction: str, label_smoothing: Scalar | None
) -> Array:
    log_probs, probs = log_probabilities(_classes_last(input, weight), -1), _classes_last(target, weight)
    if label_smoothing is not None:
        probs = probs * (1 - label_smoothing) + label_smoothing / probs.shape[-1]
    return reduced(-(log_probs * (probs if weight is None else probs * weight)).sum(-1), reduction)


@composite(at=FUNCTIONAL)
def cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    ignore_index: int = -100,
    reduce: bool | None = None,
    reduction: str = "mean",
    label_smoothing: float = 0.0,
) -> Tensor:
    """The cross entropy between logits and either class labels or class probabilities."""
    if label_smoothing > 1:
        raise RuntimeError(f"label_smoothing must be between 0.0 and 1.0, but got {label_smoothing}")
    reduction = reduction_name(size_average, reduce, reduction)
    smoothing = label_smoothing if label_smoothing > 0 else None
    if input._spec.shape != target._spec.shape:
        _require_same_dtype(input, weight)
        return _cross_entropy(input, target, weight, ignore_index, reduction, smoothing)
    if not target.is_floating_point() or ignore_index >= 0:
        raise RuntimeError(
            "cross_entropy: a target of the input's size must hold floating-point probabilities, with no ignore_index"
        )
    return _soft_cross_entropy(input, target, weight, reduction, smoothing)


@composite(at=FUNCTIONAL)
def linear_cross_entropy(
    input: Tensor,
    linear_weight: Tensor,
    target: Tensor,
    *,
    linear_bias: Tensor | None = None,
    weight: Tensor | None = None,
    reduction: str = "mean",
    ignore_index: int | None = None,
    label_smoothing: float = 0.0,
    options: object = None,
) -> Tensor:
    """`cross_entropy` of a linear layer's logits. With `options`, half precision is computed in float32."""
    if options is not None:
        input, linear_weight = FLOAT32.cast(input, linear_weight)
        linear_bias = None if linear_bias is None else FLOAT32.cast(linear_bias)[0]
    dtype = input.dtype
    if options is not None and dtype.itemsize == 2:
        input, linear_weight, target = (x.float() if x.dtype is dtype else x for x in (input, linear_weight, target))
        linear_bias, weight = (x.float() if x is not None and x.dtype is dtype else x for x in (linear_bias, weight))
    classes = linear_weight.shape[:-1]
    if input.ndim not in (1, 2) or not classes or (input.ndim == 1 and len(classes) > 1):
        raise RuntimeError(
            f"linear_cross_entropy: a weight of size {list(linear_weight.shape)} "
            f"does not fit an input of size {list(input.shape)}"
        )
    if linear_bias is not None and linear_bias.shape != classes:
        raise RuntimeError(f"linear_cross_entropy: linear_bias must have size {list(classes)}")
    if ignore_index is not None and target.is_floating_point():
        raise RuntimeError("linear_cross_entropy: a target of probabilities cannot have an ignore_index")
    bias = None if linear_bias is None else linear_bias.flatten()
    with nullcontext() if options is None else suspended():
        logits = linear(input, linear_weight.flatten(0, -2), bias).reshape(*input.shape[:-1], *classes)
    ignore_index = -100 if ignore_index is None else ignore_index
    loss = cross_entropy(logits, target, weight, None, ignore_index, None, reduction, label_smoothing)
    return loss if input.dtype is dtype else loss.to(dtype)


def _require_same_size(input: Array, target: Array) -> None:
    if input.shape != target.shape:
        raise BadValue(f"the target's size {list(target.shape)} must be the same as the input's {list(input.shape)}")


def _scaled(losses: Array, weight: Array | None) -> Array:
    """The weight may broadcast to the losses, but not the other way."""
    return losses if weight is None else losses * jnp.broadcast_to(weight, losses.shape)


@jax.custom_jvp
def _binary_entropy(p: Array, target: Array) -> Array:
    return (target - 1) * jnp.maximum(jnp.log1p(-p), -100) - target * jnp.maximum(jnp.log(p), -100)


_binary_entropy.defjvps(
    lambda dp, _, p, target: dp * ((p - target) / jnp.maximum(p * (1 - p), 1e-12)),
    lambda d_target, _, p, target: d_target * (jnp.maximum(jnp.log1p(-p), -100) - jnp.maximum(jnp.log(p), -100)),
)


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32)
def _binary_cross_entropy(input: Array, target: Array, weight: Array | None, reduction: str) -> Array:
    _require_same_size(input, target)
    require((input >= 0) & (input <= 1), RuntimeError, "all elements of input should be between 0 and 1")
    require((target >= 0) & (target <= 1), RuntimeError, "all elements of target should be between 0 and 1")
    losses = _binary_entropy(input, target)
    return reduced(_scaled(losses, weight), reduction)


@composite(at=FUNCTIONAL)
def binary_cross_entropy(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The cross entropy between probabilities and targets between 0 and 1."""
    return _binary_cross_entropy(input, target, weight, reduction_name(size_average, reduce, reduction))


# Left to JAX, a confident negative's gradient would be the difference of two numbers near 1, and so lose its digits.
@with_tangents(
    lambda dx, _, x, target, boost: dx * (((boost - 1) * target + 1) * lax.logistic(x) - boost * target),
    lambda d_target, _, x, target, boost: d_target * ((boost - 1) * log1p_exp(-x) - x),
    lambda d_boost, _, x, target, boost: d_boost * (target * log1p_exp(-x)),
)
def _entropy_of_logits(x: Array, target: Array, boost: Array) -> Array:
    return (1 - target) * x + ((boost - 1) * target + 1) * log1p_exp(-x)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _binary_cross_entropy_with_logits(
    input: Array, target: Array, weight: Array | None, pos_weight: Array | None, reduction: str
) -> Array:
    _require_same_size(input, target)
    boost = jnp.ones((), input.dtype) if pos_weight is None else jnp.broadcast_to(pos_weight, input.shape)
    return reduced(_scaled(_entropy_of_logits(input, target, boost), weight), reduction)


@composite(at=FUNCTIONAL)
def binary_cross_entropy_with_logits(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    pos_weight: Tensor | None = None,
) -> Tensor:
    """`binary_cross_entropy` of the sigmoid of `input`, computed without overflow."""
    reduction = reduction_name(size_average, reduce, reduction)
    if not target.is_floating_point():
        raise RuntimeError(f"binary_cross_entropy_with_logits: the target must be floating point, not {target.dtype}")
    losses: Tensor = _binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)
    # The result has the target's dtype, except that autocast widens a half-precision one.
    return losses if losses.dtype is target.dtype or mode.autocast else losses.to(target.dtype)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32, node="SumBackward0")
def _kl_div(input: Array, target: Array, reduction: str, log_target: bool) -> Array:
    if log_target:
        losses = jnp.exp(target) * (target - input)
    else:
        losses = jnp.where(target == 0, 0, target * jnp.log(target)) - target * input
    if reduction == "batchmean":
        return losses.sum() / (input.shape[0] if input.ndim else 1)
    return reduced(losses, reduction)


@composite(at=FUNCTIONAL)
def kl_div(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    log_target: bool = False,
) -> Tensor:
    """The Kullback-Leibler divergence of log-probabilities `input` from `target`. "batchmean" gives it per sample."""
    if not (input.is_floating_point() and target.is_floating_point()):
        raise RuntimeError(f"kl_div: expected floating-point tensors, but got {input.dtype} and {target.dtype}")
    if reduction == "mean" and size_average is None and reduce is None:
        warnings.warn("kl_div: 'mean' also divides by the number of classes; 'batchmean' does not", stacklevel=2)
    return _kl_div(input, target, reduction_name(size_average, reduce, reduction), log_target)
