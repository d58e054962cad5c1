"""Losses for regression, and the reductions that all losses share."""

from __future__ import annotations

import math
import warnings

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, BadValue, Operand, Scalar, require
from facade.core.promotion import COMMON, FLOATING, INT_TO_FLOAT
from facade.core.tensor import Tensor
from facade.functions.operands import is_inexact


def reduction_name(size_average: bool | None, reduce: bool | None, reduction: str) -> str:
    """The reduction that is meant, given the two older arguments that override it."""
    if size_average is None and reduce is None:
        return reduction
    averaged, reduces = (flag is None or flag for flag in (size_average, reduce))
    reduction = "none" if not reduces else "mean" if averaged else "sum"
    warnings.warn(f"size_average and reduce are deprecated; use reduction='{reduction}'", stacklevel=3)
    return reduction


def check_reduction(reduction: str) -> None:
    if reduction not in ("none", "mean", "sum"):
        raise BadValue(f"{reduction} is not a valid value for reduction")


def reduced(losses: Array, reduction: str) -> Array:
    check_reduction(reduction)
    return losses if reduction == "none" else losses.sum() if reduction == "sum" else losses.mean()


def _warn_if_broadcast(input: Tensor, target: Tensor) -> None:
    if input._spec.shape != target._spec.shape:
        message = f"the target's size {target.shape} differs from the input's {input.shape}, so they are broadcast"
        warnings.warn(message + ", which is usually a mistake", stacklevel=3)


def _weighted(losses: Array, weight: Array | None, reduction: str, mean_by_weight: bool = True) -> Array:
    if weight is None:
        return reduced(losses, reduction)
    if weight.shape != losses.shape:
        raise BadValue(f"the weight must have the size of the input, {list(losses.shape)}")
    if reduction == "mean" and mean_by_weight:
        return (losses * weight).sum() / weight.sum()
    return reduced(losses * weight, reduction)


def _magnitude(x: Array) -> Array:
    """`abs`, with no gradient at zero."""
    return jnp.where(x == 0, 0, jnp.abs(x))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _mse_loss(input: Array, target: Array, reduction: str, weight: Array | None) -> Array:
    return _weighted(jnp.square(input - target), weight, reduction)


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
    _warn_if_broadcast(input, target)
    return _mse_loss(input, target, reduction_name(size_average, reduce, reduction), weight)


@op(promote=COMMON, refuse="bool", autocast=FLOAT32, node="MeanBackward0")
def _l1_loss(input: Array, target: Array, reduction: str, weight: Array | None) -> Array:
    if reduction == "mean" and not is_inexact(input):
        raise NotImplementedError("the mean of integers is not defined; convert them to floating point")
    return _weighted(_magnitude(input - target), weight, reduction)


@composite(at=FUNCTIONAL)
def l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    weight: Tensor | None = None,
) -> Tensor:
    """The absolute differences between `input` and `target`."""
    _warn_if_broadcast(input, target)
    return _l1_loss(input, target, reduction_name(size_average, reduce, reduction), weight)


def _huber(difference: Array, delta: Array) -> Array:
    near = jnp.abs(difference) < delta
    return jnp.where(near, 0.5 * jnp.square(jnp.where(near, difference, 0)), delta * (jnp.abs(difference) - delta / 2))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _smooth_l1_loss(input: Array, target: Array, reduction: str, beta: Scalar) -> Array:
    return reduced(_huber(input - target, beta) / beta, reduction)


@composite(at=FUNCTIONAL)
def smooth_l1_loss(
    input: Tensor,
    target: Tensor,
    size_average: bool | None = None,
    reduce: bool | None = None,
    reduction: str = "mean",
    beta: float = 1.0,
) -> Tensor:
    """`l1_loss`, rounded into a parabola where the difference is below `beta`."""
    _warn_if_broadcast(input, target)
    reduction = reduction_name(size_average, reduce, reduction)
    if beta < 0:
        raise RuntimeError(f"smooth_l1_loss: beta must not be negative, but got {beta}")
    return _smooth_l1_loss(input, target, reduction, beta) if beta else _l1_loss(input, target, reduction, None)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32)
def _huber_loss(input: Array, target: Array, reduction: str, delta: Scalar, weight: Array | None) -> Array:
    return _weighted(_huber(input - target, delta), weight, reduction, mean_by_weight=False)


@composite(at=FUNCTIONAL)
def huber_loss(
    input: Tensor, target: Tensor, reduction: str = "mean", delta: float = 1.0, weight: Tensor | None = None
) -> Tensor:
    """Half the squared difference up to `delta`, and a straight line beyond."""
    _warn_if_broadcast(input, target)
    if delta <= 0:
        raise RuntimeError(f"huber_loss: delta must be positive, but got {delta}")
    return _huber_loss(input, target, reduction, delta, weight)


@op(promote=INT_TO_FLOAT, refuse="complex", autocast=FLOAT32, node="MeanBackward0")
def _poisson_nll_loss(input: Array, target: Array, log_input: bool, full: bool, eps: Scalar, reduction: str) -> Array:
    losses = jnp.exp(input) - target * input if log_input else input - target * jnp.log(input + eps)
    if full:
        count = jnp.where(target <= 1, 1, target)
        losses += jnp.where(target <= 1, 0, count * jnp.log(count) - count + 0.5 * jnp.log(2 * math.pi * count))
    return reduced(losses, reduction)


@composite(at=FUNCTIONAL)
def poisson_nll_loss(
    input: Tensor,
    target: Tensor,
    log_input: bool = True,
    full: bool = False,
    size_average: bool | None = None,
    eps: float = 1e-8,
    reduce: bool | None = None,
    reduction: str = "mean",
) -> Tensor:
    """Minus the log-likelihood of counts under a Poisson rate. `full` adds Stirling's estimate of the factorial."""
    return _poisson_nll_loss(input, target, log_input, full, eps, reduction_name(size_average, reduce, reduction))


@op(promote=FLOATING, refuse="complex", at=FUNCTIONAL, out=False, node="MeanBackward0")
def gaussian_nll_loss(
    input: Array, target: Array, var: Operand, full: bool = False, eps: Scalar = 1e-6, reduction: str = "mean"
) -> Array:
    """Minus the log-likelihood of `target` under normal distributions. `full` adds the constant term."""
    if var.ndim and var.shape == input.shape[:-1]:
        var = var[..., None]
    elif var.ndim:
        differing = [size for size, other in zip(var.shape, input.shape, strict=False) if size != other]
        if var.ndim != input.ndim or differing not in ([], [1]):
            raise BadValue(f"a var of size {list(var.shape)} does not fit an input of size {list(input.shape)}")
    require(~(var < 0), ValueError, "var has negative entries")
    # As in PyTorch, the gradient does not see that a small variance was raised to eps.
    var += lax.stop_gradient(jnp.maximum(eps - var, 0))
    losses = 0.5 * (jnp.log(var) + jnp.square(input - target) / var)
    return reduced(losses + 0.5 * math.log(2 * math.pi) if full else losses, reduction)
