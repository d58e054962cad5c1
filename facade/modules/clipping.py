"""Gradient clipping. It reads nothing on the host, so it fuses into the training step."""

from __future__ import annotations

import math
import warnings
from collections.abc import Iterable, Iterator, Sequence
from functools import reduce

import jax.numpy as jnp

from facade.core.declare import op
from facade.core.kernels import Array, DType, Raw, Scalar
from facade.core.modes import no_grad
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.core.writes import write
from facade.functions.factories import zeros
from facade.functions.vector_norms import split_order
from facade.runtime import dtypes

Tensors = Tensor | Iterable[Tensor]


def _norm(magnitudes: Array, special: float | None, order: Scalar) -> Array:
    if special is None:
        return (magnitudes**order).sum() ** (1 / order)
    if special == 0:
        return (magnitudes != 0).sum(dtype=magnitudes.dtype)
    if math.isinf(special):
        return magnitudes.max(initial=0) if special > 0 else magnitudes.min(initial=jnp.inf)
    return jnp.sqrt(jnp.square(magnitudes).sum()) if special == 2 else magnitudes.sum()


@op(differentiable=False)
def _total_norm(tensors: Sequence[Raw], special: float | None, order: Scalar | None, dtype: DType) -> Array:
    magnitudes = (jnp.abs(tensor.astype(jnp.promote_types(tensor.dtype, dtype))) for tensor in tensors)
    return _norm(jnp.stack([_norm(each, special, order) for each in magnitudes]), special, order)


@op(promote=FLOATING)
def _clip_scale(total_norm: Array, max_norm: Scalar) -> Array:
    return jnp.minimum(max_norm / (total_norm + 1e-6), 1)


@op(promote=FLOATING)
def _rescale(grad: Array, scale: Scalar) -> Array:
    return grad * scale


def _grads(parameters: Tensors) -> list[Tensor]:
    listed = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not listed and isinstance(parameters, Iterator):
        warnings.warn("`parameters` is an empty generator, so no gradient is clipped", stacklevel=3)
    return [parameter._grad for parameter in listed if parameter._grad is not None]


def _wide_norm(tensors: list[Tensor], norm_type: float | str, error_if_nonfinite: bool) -> tuple[Tensor, dtypes.dtype]:
    """The norm in at least float32, and the dtype that callers get it in."""
    if not tensors:
        return zeros(()), dtypes.get_default_dtype()
    dtype = reduce(dtypes.promote_types, {tensor.dtype for tensor in tensors}).to_real()
    if not dtype.is_floating_point:
        raise RuntimeError(f"a norm needs floating-point or complex tensors, not {dtype}")
    norm = _total_norm(tensors, *split_order("get_total_norm", float(norm_type)), dtypes.widen_half(dtype))
    if error_if_nonfinite and not math.isfinite(norm.item()):
        raise RuntimeError(
            f"The total norm of order {float(norm_type)} for gradients from `parameters` is non-finite, "
            "so it cannot be clipped. Pass error_if_nonfinite=False to scale by it anyway."
        )
    return norm, dtype


@no_grad()
def _scale_down(grads: list[Tensor], max_norm: float, total_norm: Tensor) -> None:
    scale = _clip_scale(total_norm.to(dtypes.widen_half(total_norm.dtype)), max_norm)
    for grad in grads:
        write(grad, _rescale(grad, scale))


def get_total_norm(
    tensors: Tensors, norm_type: float = 2.0, error_if_nonfinite: bool = False, foreach: bool | None = None
) -> Tensor:
    """The norm of the tensors' norms, accumulated in at least float32. `foreach` is only a speed hint."""
    norm, dtype = _wide_norm([tensors] if isinstance(tensors, Tensor) else list(tensors), norm_type, error_if_nonfinite)
    return norm.to(dtype)


def clip_grads_with_norm_(
    parameters: Tensors, max_norm: float, total_norm: Tensor, foreach: bool | None = None
) -> None:
    """Scale the gradients down, if their `total_norm` exceeds `max_norm`. `foreach` is only a speed hint."""
    _scale_down(_grads(parameters), max_norm, total_norm)


def clip_grad_norm_(
    parameters: Tensors,
    max_norm: float,
    norm_type: float = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Scale the gradients so that their total norm is at most `max_norm`, and return the norm that they had.

    `foreach` is only a speed hint.
    """
    grads = _grads(parameters)
    norm, dtype = _wide_norm(grads, norm_type, error_if_nonfinite)
    _scale_down(grads, max_norm, norm)
    return norm.to(dtype)


def clip_grad_value_(parameters: Tensors, clip_value: float, foreach: bool | None = None) -> None:
    """Clamp every element of the gradients to `±clip_value`. `foreach` is only a speed hint."""
    with no_grad():
        for grad in _grads(parameters):
            grad.clamp_(-float(clip_value), float(clip_value))
