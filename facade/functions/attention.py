"""Attention."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import LOWER
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Key, Raw, Scalar, broadcast_shapes
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.functions import fused_attention
from facade.functions.dropout import kept
from facade.functions.generators import next_key
from facade.functions.softmax import across
from facade.runtime import devices

# From this many scores on, the queries are taken in blocks.
_LARGE_SCORES, _BLOCK_ROWS, _MAX_BLOCKS = 1 << 20, 128, 4


def _part(x: Array, first: int, last: int) -> Array:
    return x if last - first == x.shape[-2] else lax.slice_in_dim(x, first, last, axis=-2)


def _only(allowed: Array, scores: Array) -> Array:
    never = lax.full_like(scores, scores.dtype.type(-jnp.inf))  # A Python float would bring float64 in.
    return lax.select(jnp.broadcast_to(allowed, scores.shape), scores, never)


def _scores(query: Array, key: Array, scale: Array, position: int | None) -> Array:
    """If the first query has a `position`, each query sees only the keys up to its own."""
    scores = jnp.matmul(query, key.mT, preferred_element_type=jnp.promote_types(query.dtype, jnp.float32)) * scale
    if position is None:
        return scores
    return _only(jnp.tri(scores.shape[-2], scores.shape[-1], position, dtype=bool), scores)


def _weighted_mean(scores: Array, value: Array, keep: Array | None, dropout_p: Scalar) -> Array:
    """Weigh the values by the softmax of the scores. A row with nothing to attend to gives zeros."""
    if scores.shape[-1] == 0:
        return jnp.matmul(scores.astype(value.dtype), value)
    peak = across(lax.reduce_max, lax.stop_gradient(scores), -1)
    empty = lax.eq(peak, scores.dtype.type(-jnp.inf))
    weights = lax.exp(lax.sub(scores, lax.select(empty, lax.full_like(peak, 0), peak)))
    total = lax.select(empty, lax.full_like(peak, 1), across(lax.reduce_sum, weights, -1))
    if keep is not None:
        weights *= jnp.where(keep, 1 / (1 - dropout_p), 0)
    if value.dtype != weights.dtype and devices.best_device().type != "cpu":  # There half products are far faster.
        return jnp.matmul((weights / total).astype(value.dtype), value)
    # Dividing last saves passes over the scores.
    return (jnp.matmul(weights, value.astype(weights.dtype)) / total).astype(value.dtype)


@op(promote=MATCHING, refuse="bool integer complex", autocast=LOWER, node="ScaledDotProductAttentionBackward0")
def _scaled_dot_product_attention(
    query: Array,
    key: Array,
    value: Array,
    attn_mask: Raw | None,
    noise: Key,
    dropout_p: Scalar | None,
    is_causal: bool,
    scale: Scalar | None,
    enable_gqa: bool,
) -> Array:
    if min(query.ndim, key.ndim, value.ndim) < 2:
        raise RuntimeError("query, key and value need at least 2 dimensions")
    if enable_gqa:
        if min(query.ndim, key.ndim, value.ndim) < 3:
            raise IndexError("enable_gqa needs a dimension of heads, the third from last")
        if query.shape[-3] % key.shape[-3] or query.shape[-3] % value.shape[-3]:
            raise RuntimeError("the number of key and value heads must divide the number of query heads")
        key, value = (jnp.repeat(x, query.shape[-3] // x.shape[-3], -3) for x in (key, value))

    length, key_length = query.shape[-2], key.shape[-2]
    lead = broadcast_shapes(query.shape[:-2], key.shape[:-2])
    if value.shape[-2] != key_length:
        raise RuntimeError(f"there are {key_length} keys, but {value.shape[-2]} values")
    if attn_mask is not None:
        if attn_mask.dtype != bool and not jnp.issubdtype(attn_mask.dtype, jnp.floating):
            raise RuntimeError(f"attn_mask must be bool or floating point, not {attn_mask.dtype}")
        if broadcast_shapes(attn_mask.shape, (*lead, length, key_length)) != (*lead, length, key_length):
            raise RuntimeError(f"an attn_mask of size {list(attn_mask.shape)} is larger than the scores")
    scale = max(query.shape[-1], 1) ** -0.5 if scale is None else scale

    def block(number: int, first: int, last: int, wrap: Callable[..., Any] = lambda function: function) -> Array:
        """The results of the queries from `first` up to `last`."""
        reach = min(last, key_length) if is_causal else key_length
        keep = None if dropout_p is None else kept(noise, (*lead, last - first, reach), dropout_p, number)

        def attend(query: Array, key: Array, value: Array, mask: Array | None) -> Array:
            scores = _scores(_part(query, first, last), _part(key, 0, reach), scale, first if is_causal else None)
            if mask is not None:
                mask = _part(jnp.broadcast_to(mask, (*mask.shape[:-2], length, key_length)), first, last)[..., :reach]
                scores = _only(mask, scores) if mask.dtype == bool else scores + mask.astype(scores.dtype)
            return _weighted_mean(scores, _part(value, 0, reach), keep, dropout_p)

        return wrap(attend)(query, key, value, attn_mask)

    count = min(length // _BLOCK_ROWS, _MAX_BLOCKS)
    if count < 2 or math.prod(lead) * length * key_length < _LARGE_SCORES:
        return block(0, 0, length)
    # Each block skips the keys in its future, and the backward pass computes its scores again instead of keeping them.
    edges = [length * number // count for number in range(count + 1)]
    return jnp.concatenate([block(i, edges[i], edges[i + 1], jax.checkpoint) for i in range(count)], -2)


@composite(at=FUNCTIONAL)
def scaled_dot_product_attention(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None = None,
    dropout_p: float = 0.0,
    is_causal: bool = False,
    scale: float | None = None,
    enable_gqa: bool = False,
) -> Tensor:
    """`softmax(query @ key.mT * scale + mask) @ value`. In a bool mask, true marks what may be attended to."""
    if not 0 <= dropout_p <= 1:
        raise RuntimeError(f"dropout_p must be between 0 and 1, but got {dropout_p}")
    fused = None if dropout_p else fused_attention.attend(query, key, value, attn_mask, is_causal, scale, enable_gqa)
    if fused is not None:
        return fused
    noise = next_key() if dropout_p else (0, 0)
    return _scaled_dot_product_attention(
        query, key, value, attn_mask, noise, dropout_p or None, is_causal, scale, enable_gqa
    )
