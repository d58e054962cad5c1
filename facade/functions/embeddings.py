"""Looking up rows of a table."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Raw, Scalar, require_in_range
from facade.core.tensor import Tensor


def _checked_rows(input: Array, weight: Array) -> Array:
    if input.dtype not in (jnp.int32, jnp.int64):
        raise RuntimeError(f"the indices must be int64 or int32, not {input.dtype}")
    if weight.ndim != 2:
        raise RuntimeError(f"the weight must have 2 dimensions, not {weight.ndim}")
    require_in_range(input, 0, len(weight), f"index {{}} is out of range for a table of {len(weight)} rows")
    return input


@op(linear=True)
def _embedding(weight: Array, input: Raw, padding_idx: int | None, scale_grad_by_freq: bool) -> Array:
    rows = jnp.take(weight, _checked_rows(input, weight), axis=0, mode="clip")
    frozen = lax.stop_gradient(rows)
    if scale_grad_by_freq:
        counts = jnp.zeros(len(weight), weight.dtype).at[input].add(1)
        rows = frozen + (rows - frozen) / counts[input][..., None]
    return rows if padding_idx is None else jnp.where((input == padding_idx)[..., None], frozen, rows)


@op(differentiable=False)
def _renormalized(weight: Array, input: Raw, max_norm: Scalar, norm_type: float) -> Array:
    used = jnp.zeros(len(weight), bool).at[_checked_rows(input, weight)].set(True)
    norms = jnp.linalg.norm(weight, norm_type, axis=1)
    return weight * jnp.where(used & (norms > max_norm), max_norm / (norms + 1e-7), 1)[:, None].astype(weight.dtype)


@composite(at=FUNCTIONAL)
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """The rows of `weight` at the indices in `input`. With `max_norm`, longer rows are first shortened in place."""
    if sparse:
        raise NotImplementedError("embedding: facade has no sparse tensors, so sparse must be False")
    if padding_idx is not None:
        if not -len(weight) <= padding_idx < len(weight):
            raise AssertionError(f"padding_idx {padding_idx} is outside a table of {len(weight)} rows")
        padding_idx %= len(weight)
    if max_norm is not None:
        weight.detach().copy_(_renormalized(weight, input, max_norm, norm_type))
    return _embedding(weight, input, padding_idx, scale_grad_by_freq)
