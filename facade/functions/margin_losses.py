"""Losses that ask for a margin between right and wrong answers."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

import jax.numpy as jnp

from facade.core.autocasting import FLOAT32, FLOAT32_ON_CUDA
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, BadValue, Raw, Scalar, require_in_range
from facade.core.promotion import COMMON, FLOATING, INT_TO_FLOAT, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.activations import log1p_exp
from facade.functions.losses import check_reduction, reduced, reduction_name
from facade.functions.similarity import pairwise_distance


def _hinge(x: Array) -> Array:
    """The positive part. Unlike `relu`, it passes the gradient at zero."""
    return jnp.where(x < 0, 0, x)


@op(promote=COMMON, refuse="bool complex", autocast=FLOAT32, node="MeanBackward0")
def _hinge_loss(shortfall: Array, reduction: str) -> Array:
    return reduced(_hinge(shortfall), reduction)


@composite(at=FUNCTIONAL)
def margin_ranking_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far `input1` falls short of leading `input2` by `margin`, or of trailing it where `target` is -1."""
    if not input1.ndim == input2.ndim == target.ndim:
        raise RuntimeError("margin_ranking_loss: both inputs and the target must have the same number of dimensions")
    return _hinge_loss(float(margin) - target * (input1 - input2), reduction_name(size_average, reduce, reduction))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32, node="MeanBackward0")
def _hinge_embedding_loss(input: Array, target: Raw, margin: Scalar, reduction: str) -> Array:
    return reduced(jnp.where(target != 1, _hinge(margin - input), 0) + jnp.where(target != -1, input, 0), reduction)


@composite(at=FUNCTIONAL)
def hinge_embedding_loss(
    input: Tensor,
    target: Tensor,
    margin: float = 1.0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The distance `input` where `target` is 1, and its shortfall from `margin` where it is -1."""
    return _hinge_embedding_loss(input, target, margin, reduction_name(size_average, reduce, reduction))


@op(promote=INT_TO_FLOAT, refuse="complex", autocast=FLOAT32, node="MeanBackward0")
def _cosine_embedding_loss(input1: Array, input2: Array, target: Raw, margin: Scalar, reduction: str) -> Array:
    if target.ndim > 1 or not input1.ndim == input2.ndim == target.ndim + 1:
        raise RuntimeError("expected 2D inputs with a 1D target, or 1D inputs with a 0D target")
    lengths = jnp.sqrt((jnp.square(input1).sum(-1) + 1e-12) * (jnp.square(input2).sum(-1) + 1e-12))
    cosine = (input1 * input2).sum(-1) / lengths
    return reduced(jnp.where(target == 1, 1 - cosine, jnp.where(target == -1, _hinge(cosine - margin), 0)), reduction)


@composite(at=FUNCTIONAL)
def cosine_embedding_loss(
    input1: Tensor,
    input2: Tensor,
    target: Tensor,
    margin: float = 0,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """One minus the cosine where `target` is 1, and the cosine's excess over `margin` where it is -1."""
    return _cosine_embedding_loss(input1, input2, target, margin, reduction_name(size_average, reduce, reduction))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _soft_margin_loss(input: Array, target: Raw, reduction: str) -> Array:
    return reduced(log1p_exp(-input * jnp.broadcast_to(target.astype(input.dtype), input.shape)), reduction)


@composite(at=FUNCTIONAL)
def soft_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """The logistic loss for targets of 1 and -1."""
    return _soft_margin_loss(input, target, reduction_name(size_average, reduce, reduction))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CUDA, node="MeanBackward0")
def _multilabel_soft_margin_loss(input: Array, target: Array, weight: Array | None, reduction: str) -> Array:
    losses = target * log1p_exp(-input) + (1 - target) * log1p_exp(input)
    return reduced((losses if weight is None else losses * weight).mean(input.ndim - 1), reduction)


@composite(at=FUNCTIONAL)
def multilabel_soft_margin_loss(
    input: Tensor,
    target: Tensor,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """The binary cross entropy of logits, averaged over the classes."""
    return _multilabel_soft_margin_loss(input, target, weight, reduction_name(size_average, reduce, reduction))


def _score_rows(input: Array, target: Array) -> Array:
    if input.ndim > 2 or input.shape[-1:] == (0,):
        raise RuntimeError(f"expected a vector or a matrix of scores for some classes, but got {list(input.shape)}")
    if target.dtype != jnp.int64:
        raise RuntimeError(f"class labels must be int64, not {target.dtype}")
    return jnp.atleast_2d(input)


@op(promote=MATCHING_FLOAT, refuse="complex", autocast=FLOAT32)
def _multi_margin_loss(
    input: Array, target: Raw, p: int, margin: Scalar, weight: Array | None, reduction: str
) -> Array:
    if p not in (1, 2):
        raise BadValue(f"p must be 1 or 2, not {p}")
    if weight is not None and weight.ndim != 1:
        raise BadValue("the weight must have one dimension")
    check_reduction(reduction)
    scores = _score_rows(input, target)
    count, classes = scores.shape
    if target.ndim > 1 or target.size != count or (weight is not None and weight.size != classes):
        raise RuntimeError(f"expected a target for each of {count} samples, and a weight for each of {classes} classes")
    require_in_range(target, 0, classes, "Target {} is out of bounds.", RuntimeError)
    chosen = target.reshape(count, 1) == jnp.arange(classes)
    gaps = margin - jnp.where(chosen, scores, 0).sum(1, keepdims=True) + scores
    losses = (jnp.where(~chosen & (gaps > 0), gaps, 0) ** int(p)).mean(1)
    if weight is not None:
        losses *= jnp.where(chosen, weight, 0).sum(1)
    return reduced(losses.reshape(target.shape if input.ndim == 2 and target.ndim else ()), reduction)


@composite(at=FUNCTIONAL)
def multi_margin_loss(
    input: Tensor,
    target: Tensor,
    p: int = 1,
    margin: float = 1.0,
    weight: Tensor | None = None,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """How far the target's score falls short of leading each other class by `margin`."""
    return _multi_margin_loss(input, target, p, margin, weight, reduction_name(size_average, reduce, reduction))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _multilabel_margin_loss(input: Array, target: Raw, reduction: str) -> Array:
    check_reduction(reduction)
    scores, labels = _score_rows(input, target), jnp.atleast_2d(target)
    if labels.shape != scores.shape or (input.ndim == 2) != (target.ndim == 2):
        raise RuntimeError(f"expected a target of size {list(input.shape)}, but got {list(target.shape)}")
    classes = scores.shape[1]
    require_in_range(labels, -1, classes, "Target {} is out of bounds.", RuntimeError)
    listed = (jnp.cumsum(labels < 0, 1) == 0)[..., None]
    others = ~(listed & (labels[..., None] == jnp.arange(classes))).any(1, keepdims=True)
    gaps = 1 - jnp.take_along_axis(scores, labels, 1, mode="clip")[..., None] + scores[:, None]
    losses = jnp.where(listed & others & (gaps > 0), gaps, 0).sum((1, 2)) / classes
    return reduced(losses.reshape(input.shape[:-1]), reduction)


@composite(at=FUNCTIONAL)
def multilabel_margin_loss(
    input: Tensor, target: Tensor, size_average: bool | None = None, reduce: bool | None = None, reduction: str = "mean"
) -> Tensor:
    """`multi_margin_loss` for several right classes. Each row of `target` lists them, and -1 ends the list."""
    return _multilabel_margin_loss(input, target, reduction_name(size_average, reduce, reduction))


@composite(at=FUNCTIONAL)
def triplet_margin_with_distance_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    *,
    distance_function: Callable[[Tensor, Tensor], Tensor] | None = None,
    margin: float = 1.0,
    swap: bool = False,
    reduction: str = "mean",
) -> Tensor:
    """How far `positive` falls short of being `margin` nearer to `anchor` than `negative` is.

    With `swap`, the negative's distance is to the nearer of the anchor and the positive.
    """
    if margin <= 0:
        raise ValueError(f"a triplet loss needs a margin greater than 0, but got {margin}")
    if not anchor.ndim == positive.ndim == negative.ndim:
        raise RuntimeError("the anchor, the positive and the negative must have the same number of dimensions")
    distance = distance_function or pairwise_distance
    near, far = distance(anchor, positive), distance(anchor, negative)
    if swap:
        far = far.minimum(distance(positive, negative))
    return _hinge_loss(margin + near - far, reduction)


@composite(at=FUNCTIONAL)
def triplet_margin_loss(
    anchor: Tensor,
    positive: Tensor,
    negative: Tensor,
    margin: float = 1.0,
    p: float = 2,
    eps: float = 1e-6,
    swap: bool = False,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """`triplet_margin_with_distance_loss`, with the p-norm as the distance."""
    distance, reduction = partial(pairwise_distance, p=p, eps=eps), reduction_name(size_average, reduce, reduction)
    return triplet_margin_with_distance_loss(
        anchor, positive, negative, distance_function=distance, margin=margin, swap=swap, reduction=reduction
    )
