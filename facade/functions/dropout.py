"""Dropout."""

from __future__ import annotations

import warnings

import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, Key, Scalar, Shape
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.activations import SELU_FLOOR, maybe_in_place
from facade.functions.generators import next_key
from facade.functions.windows import each_rank


def kept(key: Key, shape: Shape, p: Array, lane: int = 0) -> Array:
    """A mask in which each element is false with chance `p`."""
    return key.uniform(shape, jnp.float32, lane) >= p


def _mask(input: Array, key: Key, p: Array, leading: int | None) -> Array:
    """One draw for each index into the `leading` dimensions, or for each element."""
    shape = input.shape[:leading]
    if leading is not None and input.ndim < leading:
        raise RuntimeError(f"dropping whole channels needs at least {leading} dimensions, but got {input.ndim}")
    return kept(key, shape + (1,) * (input.ndim - len(shape)), p)


@op(promote=FLOATING, linear=True, node="MulBackward0")
def _dropout(input: Array, key: Key, p: Scalar, scale: Scalar, leading: int | None) -> Array:
    return input * jnp.where(_mask(input, key, p, leading), scale, 0)


@op(promote=FLOATING, linear=True, node="AddBackward0")
def _alpha_dropout(input: Array, key: Key, p: Scalar, scale: Scalar, leading: int | None) -> Array:
    mask = _mask(input, key, p, leading)
    return scale * (input * mask + SELU_FLOOR * (jnp.where(mask, 0, 1).astype(p.dtype) - p))


def _drop(
    input: Tensor, p: float, training: bool, inplace: bool, leading: int | None = None, alpha: bool = False
) -> Tensor:
    if not 0 <= p <= 1:
        raise ValueError(f"dropout probability has to be between 0 and 1, but got {p}")
    if not training or p == 0:
        return input
    if p == 1 and not input.is_floating_point():
        result = input * False
    elif alpha:
        scale = ((1 - p) * (1 + p * SELU_FLOOR**2)) ** -0.5 if p < 1 else 0.0
        result = _alpha_dropout(input, next_key(), p, scale, leading)
    else:
        result = _dropout(input, next_key(), p, 1 / (1 - p) if p < 1 else 0.0, leading)
    return maybe_in_place(input, result, inplace)


@composite(at=FUNCTIONAL)
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """While training, zero each element with chance `p` and scale up the others."""
    return _drop(input, p, training, inplace)


@each_rank("dropout{}d")
def channel_dropout(rank: int, input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """`dropout` of whole {}D channels."""
    if input.ndim not in (rank + 1, rank + 2):
        message = f"dropout{rank}d: expected a {rank + 1}D or {rank + 2}D input, but got {input.ndim}D"
        if rank == 1:
            raise RuntimeError(message)
        warnings.warn(f"{message}; use dropout for single elements", stacklevel=3)
    elif rank == 2 and input.ndim == 3:
        warnings.warn("dropout2d takes a 3D input as a batch of 1D channels; use dropout1d for that", stacklevel=3)
    return _drop(input, p, training, inplace, leading=2 if rank == 2 or input.ndim == rank + 2 else 1)


@composite(at=FUNCTIONAL)
def alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """Dropout for `selu` networks, which keeps a mean of 0 and a variance of 1."""
    return _drop(input, p, training, inplace, alpha=True)


@composite(at=FUNCTIONAL)
def feature_alpha_dropout(input: Tensor, p: float = 0.5, training: bool = False, inplace: bool = False) -> Tensor:
    """`alpha_dropout` of whole channels."""
    return _drop(input, p, training, inplace, leading=2, alpha=True)


def _publish_at_top(name: str, leading: int | None, alpha: bool) -> None:
    @composite(name=name, at=TOP, inplace=True)
    def form(input: Tensor, p: float, train: bool) -> Tensor:
        """Dropout of the kind that the name says, with chance `p`, if `train` is true."""
        if not 0 <= p <= 1:
            raise RuntimeError(f"{name}: the probability has to be between 0 and 1, but got {p}")
        return _drop(input, p, train, False, leading, alpha)


_publish_at_top("dropout", None, alpha=False)
_publish_at_top("feature_dropout", 2, alpha=False)
_publish_at_top("alpha_dropout", None, alpha=True)
_publish_at_top("feature_alpha_dropout", 2, alpha=True)
