"""Looking up rows of a table, and encoding labels."""

from __future__ import annotations

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, BadValue, Raw, Scalar, require, require_in_range
from facade.core.modes import mode as grad_mode
from facade.core.promotion import MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.functions.gathering import take_rows
from facade.functions.vector_norms import norm_along, split_order


def _checked_rows(input: Array, weight: Array, error: type[Exception] = IndexError) -> Array:
    if input.dtype not in (jnp.int32, jnp.int64):
        raise RuntimeError(f"the indices must be int64 or int32, not {input.dtype}")
    if weight.ndim != 2:
        raise RuntimeError(f"the weight must have 2 dimensions, not {weight.ndim}")
    rows = weight.shape[0]
    require_in_range(input, 0, rows, f"index {{}} is out of range for a table of {rows} rows", error)
    return input


def _rows(weight: Array, input: Array, scale_grad_by_freq: bool) -> Array:
    rows = take_rows(weight, input)
    if not scale_grad_by_freq:
        return rows
    counts = jnp.zeros(weight.shape[0], jnp.int32).at[input].add(1)
    return _with_gradient_times(rows, 1 / counts[input][..., None].astype(rows.dtype))


@jax.custom_jvp
def _with_gradient_times(x: Array, factor: Array) -> Array:
    """`x` itself, whose gradient is multiplied by `factor`."""
    return x


_with_gradient_times.defjvps(lambda dx, _, x, factor: dx * factor, None)


@op(linear=True)
def _embedding(weight: Array, input: Raw, padding_idx: int | None, scale_grad_by_freq: bool) -> Array:
    rows = _rows(weight, _checked_rows(input, weight), scale_grad_by_freq)
    return rows if padding_idx is None else jnp.where((input == padding_idx)[..., None], lax.stop_gradient(rows), rows)


@op(differentiable=False)
def _renormalized(weight: Array, input: Raw, max_norm: Scalar, special: float | None, order: Scalar | None) -> Array:
    used = jnp.zeros(weight.shape[0], bool).at[_checked_rows(input, weight)].set(True)
    norms = norm_along(weight, special if order is None else order, (1,))[:, 0]
    return weight * jnp.where(used & (norms > max_norm), max_norm / (norms + 1e-7), 1)[:, None].astype(weight.dtype)


def _prepare_table(
    input: Tensor, weight: Tensor, padding_idx: int | None, max_norm: float | None, norm_type: float, sparse: bool
) -> int | None:
    """Shorten the rows that exceed `max_norm`, and return `padding_idx` counted from the front."""
    if sparse and weight.requires_grad and grad_mode.taping:
        raise NotImplementedError("embedding: facade has no sparse tensors to hold the gradient; use sparse=False")
    if padding_idx is not None:
        if not -len(weight) <= padding_idx < len(weight):
            raise AssertionError(f"padding_idx {padding_idx} is outside a table of {len(weight)} rows")
        padding_idx %= len(weight)
    if max_norm is not None:
        weight.detach().copy_(_renormalized(weight, input, max_norm, *split_order("embedding", norm_type)))
    return padding_idx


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
    padding_idx = _prepare_table(input, weight, padding_idx, max_norm, norm_type, sparse)
    return _embedding(weight, input, padding_idx, scale_grad_by_freq)


@composite(name="embedding", at=TOP)
def top_embedding(
    weight: Tensor, indices: Tensor, padding_idx: int = -1, scale_grad_by_freq: bool = False, sparse: bool = False
) -> Tensor:
    """`nn.functional.embedding`, with the table first. A negative `padding_idx` means none."""
    return embedding(indices, weight, None if padding_idx < 0 else padding_idx, None, 2.0, scale_grad_by_freq, sparse)


def _bags(input: Array, offsets: Array | None, include_last_offset: bool) -> tuple[Array, int]:
    """The bag of each index in the flattened input, and the number of bags."""
    if input.ndim == 2 and offsets is None:
        return lax.broadcasted_iota(jnp.int32, input.shape, 0).ravel(), input.shape[0]
    if input.ndim != 1 or offsets is None or offsets.ndim != 1:
        raise BadValue("the input must be 2D with no offsets, or 1D with 1D offsets")
    if offsets.dtype not in (jnp.int32, jnp.int64) or offsets.shape[0] < include_last_offset:
        raise RuntimeError("the offsets must be int64 or int32, and include_last_offset needs at least one")
    rising = jnp.all(offsets[:1] == 0) & jnp.all(offsets[1:] >= offsets[:-1]) & jnp.all(offsets <= input.shape[0])
    require(rising, RuntimeError, f"the offsets must rise from 0 to at most the number of indices, {input.shape[0]}")
    starts = jnp.zeros(input.shape[0] + 1, jnp.int32).at[offsets].add(1)
    return lax.slice_in_dim(jnp.cumsum(starts), 0, -1) - 1, offsets.shape[0] - include_last_offset


def _bag_maxima(rows: Array, bags: Array, count: int) -> Array:
    """The first of equals gets the gradient. An empty bag gives zeros."""
    frozen = lax.stop_gradient(rows)
    wins = (frozen == jax.ops.segment_max(frozen, bags, count + 1)[bags]) | jnp.isnan(frozen)
    numbers = jnp.where(wins, jnp.arange(rows.shape[0], dtype=jnp.int32)[:, None], rows.shape[0])
    first = jnp.minimum(jax.ops.segment_min(numbers, bags, count), rows.shape[0])
    return jnp.take_along_axis(jnp.pad(rows, [(0, 1), (0, 0)]), first, 0)


@op(promote=MATCHING_FLOAT, refuse="complex")
def _embedding_bag(
    weight: Array,
    input: Raw,
    offsets: Raw | None,
    per_sample_weights: Array | None,
    mode: str,
    include_last_offset: bool,
    padding_idx: int | None,
    scale_grad_by_freq: bool,
) -> Array:
    if mode not in ("sum", "mean", "max") or (mode == "max" and scale_grad_by_freq):
        raise BadValue("mode must be 'sum', 'mean' or 'max', and 'max' cannot scale the gradient by frequency")
    if weight.ndim != 2:
        raise BadValue(f"the weight must have 2 dimensions, not {weight.ndim}")
    bags, count = _bags(input, offsets, include_last_offset)
    rows = _rows(weight, _checked_rows(input, weight, RuntimeError).ravel(), scale_grad_by_freq)
    if per_sample_weights is not None:
        if per_sample_weights.shape != input.shape:
            raise BadValue(f"per_sample_weights must have the size of the input, {list(input.shape)}")
        if mode != "sum":
            raise NotImplementedError("per_sample_weights needs mode='sum'")
        rows *= per_sample_weights.reshape(input.size, 1)
    if padding_idx is not None:
        bags = jnp.where(input.ravel() == padding_idx, count, bags)  # A bag past the end is dropped.
    if mode == "max":
        return _bag_maxima(rows, bags, count)
    sums = jax.ops.segment_sum(rows, bags, count)
    if mode == "sum":
        return sums
    return sums / jnp.maximum(jax.ops.segment_sum(jnp.ones(rows.shape[0], rows.dtype), bags, count), 1)[:, None]


@composite(at=FUNCTIONAL)
def embedding_bag(
    input: Tensor,
    weight: Tensor,
    offsets: Tensor | None = None,
    max_norm: float | None = None,
    norm_type: float = 2,
    scale_grad_by_freq: bool = False,
    mode: str = "mean",
    sparse: bool = False,
    per_sample_weights: Tensor | None = None,
    include_last_offset: bool = False,
    padding_idx: int | None = None,
) -> Tensor:
    """The sum, mean or maximum of each bag of embeddings. A bag is a row of `input`, or starts at an offset."""
    if padding_idx is not None and not -len(weight) <= padding_idx < len(weight):
        raise RuntimeError(f"embedding_bag: padding_idx {padding_idx} is outside a table of {len(weight)} rows")
    padding_idx = _prepare_table(input, weight, padding_idx, max_norm, norm_type, sparse)
    return _embedding_bag(
        weight, input, offsets, per_sample_weights, mode, include_last_offset, padding_idx, scale_grad_by_freq
    )


@op(differentiable=False)
def _one_hot(tensor: Raw, num_classes: int) -> Array:
    if tensor.dtype != jnp.int64:
        raise RuntimeError(f"class labels must be int64, not {tensor.dtype}")
    if num_classes < 1:
        raise RuntimeError(f"there must be at least one class, but got {num_classes}")
    require_in_range(tensor, 0, num_classes, f"class {{}} is not one of {num_classes} classes", RuntimeError)
    return (tensor[..., None] == jnp.arange(num_classes, dtype=jnp.int64)).astype(jnp.int64)


@composite(at=FUNCTIONAL)
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A row of zeros for each label, with a 1 at the label. Without `num_classes`, it reads the largest label."""
    if num_classes == -1 and tensor.numel():
        num_classes = int(tensor.max()) + 1
    return _one_hot(tensor, num_classes)
