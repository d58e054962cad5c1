"""Loss functions."""

from __future__ import annotations

import warnings

import jax
import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, BadValue, Raw, Scalar, require, require_in_range
from facade.core.promotion import FLOATING, MATCHING_FLOAT
from facade.core.tensor import Tensor


def reduction_name(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction that is meant, given the two older arguments that override it."""
    if size_average is not None or reduce is not None:
        reduction = "none" if reduce is False else "sum" if size_average is False else "mean"
        warnings.warn(f"size_average and reduce are deprecated; use reduction='{reduction}'", stacklevel=3)
    return reduction


def reduced(losses: Array, reduction: str) -> Array:
    if reduction not in ("none", "mean", "sum"):
        raise BadValue(f"{reduction} is not a valid value for reduction")
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def warn_if_broadcast(input: Tensor, target: Tensor) -> None:
    if input._spec.shape != target._spec.shape:
        message = f"the target's size {target.shape} differs from the input's {input.shape}, so they are broadcast"
        warnings.warn(message + ", which is usually a mistake", stacklevel=3)


@op(promote=FLOATING, refuse="complex", autocast="float32")
def _mse_loss(input: Array, target: Array, reduction: str, weight: Array | None) -> Array:
    squares = jnp.square(input - target)
    if weight is None:
        return reduced(squares, reduction)
    if weight.shape != input.shape:
        raise BadValue("the weight must have the size of the input")
    return (squares * weight).sum() / weight.sum() if reduction == "mean" else reduced(squares * weight, reduction)


@composite(at=FUNCTIONAL)
def mse_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The squared differences between `input` and `target`."""
    warn_if_broadcast(input, target)
    return _mse_loss(input, target, reduction_name(size_average, reduce, reduction), weight)


def _classes_last(input: Array, weight: Array | None) -> Array:
    if input.ndim == 0:
        raise BadValue("the input needs at least 1 dimension")
    scores = jnp.moveaxis(input, 1, -1) if input.ndim > 1 else input
    if weight is not None and weight.shape != scores.shape[-1:]:
        raise RuntimeError(f"the weight must have one element for each of the {scores.shape[-1]} classes")
    return scores


def _label_loss(
    log_probs: Array, target: Array, weight: Array | None, ignore_index: int, reduction: str, smoothing: Array | None
) -> Array:
    classes = log_probs.shape[-1]
    if log_probs.ndim == 1 and target.shape == (1,):
        target = target[0]
    if log_probs.ndim > 1 and target.shape[:1] != log_probs.shape[:1] and target.ndim <= log_probs.ndim - 1:
        raise BadValue(
            f"Expected input batch_size ({len(log_probs)}) to match target batch_size ({(*target.shape, 0)[0]})"
        )
    if target.shape != log_probs.shape[:-1]:
        raise RuntimeError(f"expected a target of size {list(log_probs.shape[:-1])}, but got {list(target.shape)}")
    if target.dtype not in (jnp.int64, jnp.uint8):
        raise RuntimeError(f"class labels must be int64, not {target.dtype}")
    counted = target.astype(jnp.int64) != ignore_index
    labels = jnp.where(counted, target, 0)
    require_in_range(labels, 0, classes, "Target {} is out of bounds.")

    # A select, unlike a gather, has a gradient that fuses. Unlike a product, it is safe for logits of -inf.
    chosen = (labels.astype(jnp.int32)[..., None] == jnp.arange(classes, dtype=jnp.int32)) & counted[..., None]
    weighted = log_probs if weight is None else log_probs * weight
    losses = jnp.where(chosen, -weighted, 0).sum(-1)
    if smoothing is not None:
        losses = (1 - smoothing) * losses + smoothing * jnp.where(counted, -weighted.mean(-1), 0)
    if reduction != "mean":
        return reduced(losses, reduction)
    return losses.sum() / (counted.sum(dtype=losses.dtype) if weight is None else jnp.where(chosen, weight, 0).sum())


@op(promote=MATCHING_FLOAT, refuse="complex", autocast="float32")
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
    return _nll_loss(input, target, weight, ignore_index, reduction_name(size_average, reduce, reduction))


@op(promote=MATCHING_FLOAT, refuse="complex", autocast="float32", node="NllLossBackward0")
def _cross_entropy(
    input: Array, target: Raw, weight: Array | None, ignore_index: int, reduction: str, label_smoothing: Scalar | None
) -> Array:
    log_probs = jax.nn.log_softmax(_classes_last(input, weight))
    if target.shape != input.shape or (input.shape == (1,) and target.dtype == jnp.int64):
        return _label_loss(log_probs, target, weight, ignore_index, reduction, label_smoothing)
    if not jnp.issubdtype(target.dtype, jnp.floating) or ignore_index >= 0:
        raise RuntimeError("a target of the input's size must hold floating-point probabilities, with no ignore_index")
    probs = _classes_last(target, weight).astype(input.dtype)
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
    return _cross_entropy(
        input, target, weight, ignore_index, reduction, label_smoothing if label_smoothing > 0 else None
    )


def _require_same_size(input: Array, target: Array) -> None:
    if input.shape != target.shape:
        raise BadValue(f"the target's size {list(target.shape)} must be the same as the input's {list(input.shape)}")


@jax.custom_jvp
def _binary_entropy(p: Array, target: Array) -> Array:
    return (target - 1) * jnp.maximum(jnp.log1p(-p), -100) - target * jnp.maximum(jnp.log(p), -100)


_binary_entropy.defjvps(
    lambda dp, _, p, target: dp * ((p - target) / jnp.maximum(p * (1 - p), 1e-12)),
    lambda d_target, _, p, target: d_target * (jnp.maximum(jnp.log1p(-p), -100) - jnp.maximum(jnp.log(p), -100)),
)


@op(promote=MATCHING_FLOAT, refuse="complex", autocast="float32")
def _binary_cross_entropy(input: Array, target: Array, weight: Array | None, reduction: str) -> Array:
    _require_same_size(input, target)
    require((input >= 0) & (input <= 1), RuntimeError, "all elements of input should be between 0 and 1")
    require((target >= 0) & (target <= 1), RuntimeError, "all elements of target should be between 0 and 1")
    losses = _binary_entropy(input, target)
    return reduced(losses if weight is None else losses * weight, reduction)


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


@op(promote=FLOATING, refuse="complex", autocast="float32")
def _binary_cross_entropy_with_logits(
    input: Array, target: Array, weight: Array | None, pos_weight: Array | None, reduction: str
) -> Array:
    _require_same_size(input, target)
    log_sigmoid = jax.nn.log_sigmoid(input)
    losses = (1 - target) * input - (
        log_sigmoid if pos_weight is None else ((pos_weight - 1) * target + 1) * log_sigmoid
    )
    return reduced(losses if weight is None else losses * weight, reduction)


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
    return _binary_cross_entropy_with_logits(input, target, weight, pos_weight, reduction)
