"""Attention."""

from __future__ import annotations

import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Key, Raw, Scalar
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.functions import fused_attention
from facade.functions.dropout import kept
from facade.functions.generators import next_key


@op(promote=MATCHING, refuse="bool integer complex", autocast="lower", node="ScaledDotProductAttentionBackward0")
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

    wide = jnp.promote_types(query.dtype, jnp.float32)
    never = wide.type(-jnp.inf)  # A Python float would put a float64 in the program.
    scores = jnp.matmul(query, key.mT, preferred_element_type=wide)
    scores *= max(query.shape[-1], 1) ** -0.5 if scale is None else scale
    if is_causal:
        scores = jnp.where(jnp.tri(scores.shape[-2], scores.shape[-1], dtype=bool), scores, never)
    if attn_mask is not None:
        if attn_mask.dtype != bool and not jnp.issubdtype(attn_mask.dtype, jnp.floating):
            raise RuntimeError(f"attn_mask must be bool or floating point, not {attn_mask.dtype}")
        mask = jnp.broadcast_to(attn_mask, scores.shape)
        scores = jnp.where(mask, scores, never) if mask.dtype == bool else scores + mask.astype(wide)

    # A softmax in which a row with nothing to attend to gives zeros.
    peak = lax.stop_gradient(scores).max(-1, keepdims=True, initial=-jnp.inf)
    weights = jnp.exp(scores - jnp.where(peak == -jnp.inf, 0, peak))
    weights /= jnp.where(peak == -jnp.inf, 1, weights.sum(-1, keepdims=True))
    if dropout_p is not None:
        weights *= jnp.where(kept(noise, weights.shape, dropout_p), 1 / (1 - dropout_p), 0)
    return jnp.matmul(weights.astype(value.dtype), value)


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
