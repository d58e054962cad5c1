"""Multi-head attention: projections around `scaled_dot_product_attention`."""

from __future__ import annotations

import math
from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import LOWER
from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Shape
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.functions.attention import scaled_dot_product_attention
from facade.functions.dropout import dropout
from facade.functions.factories import zeros_like
from facade.functions.joining import cat
from facade.functions.padding import constant_pad_nd
from facade.functions.products import linear
from facade.runtime import dtypes


def _expect(holds: bool, problem: str) -> None:
    if not holds:
        raise AssertionError(f"multi_head_attention_forward: {problem}")


def _additive(mask: Tensor, like: Tensor) -> Tensor:
    """A mask as numbers to add to the scores. In a bool one, true marks what must not be attended to."""
    _expect(mask.dtype is dtypes.bool or mask.is_floating_point(), f"a mask must be bool or float, not {mask.dtype}")
    return mask if mask.is_floating_point() else zeros_like(mask, dtype=like.dtype).masked_fill(mask, -math.inf)


def _merged_mask(attn_mask: Tensor | None, padding: Tensor | None, q: Tensor, sources: int) -> Tensor | None:
    """One mask that broadcasts to (batch, heads, targets, sources)."""
    batch, heads, targets, _ = q.shape
    mask = None
    if attn_mask is not None:
        _expect(attn_mask.ndim in (2, 3), f"attn_mask must have 2 or 3 dimensions, not {attn_mask.ndim}")
        if attn_mask.shape != (wanted := (batch * heads, targets, sources)[-attn_mask.ndim :]):
            raise RuntimeError(f"attn_mask must have size {list(wanted)}, but it has {list(attn_mask.shape)}")
        mask = _additive(attn_mask if attn_mask.ndim == 2 else attn_mask.reshape(batch, heads, targets, sources), q)
    if padding is not None:
        _expect(padding.shape == (batch, sources), f"key_padding_mask must have size {[batch, sources]}")
        padding = _additive(padding, q).reshape(batch, 1, 1, sources)
        mask = padding if mask is None else mask + padding
    return mask


def _projected(inputs: Sequence[Tensor], weights: Sequence[Tensor | None], bias: Tensor | None) -> Sequence[Tensor]:
    """Project the query, key and value: by one stacked weight, or by three."""
    stacked = weights[0] if len(weights) == 1 else None
    if stacked is not None and inputs[0] is inputs[1] is inputs[2]:
        return linear(inputs[0], stacked, bias).chunk(3, -1)
    biases = [None] * 3 if bias is None else bias.chunk(3)
    return list(map(linear, inputs, weights if stacked is None else stacked.chunk(3), biases))


@op(linear=True, node="PermuteBackward0")
def _split_heads(input: Array, batch: int, heads: int, width: int) -> Array:
    """From (length, batch, features) to (batch, heads, length, width)."""
    return input.reshape(input.shape[0], batch, heads, width).transpose(1, 2, 0, 3)


@op(linear=True, node="ViewBackward0")
def _joined_heads(input: Array, shape: Shape) -> Array:
    return input.transpose(2, 0, 1, 3).reshape(shape)


@op(promote=MATCHING, autocast=LOWER, node="BmmBackward0")
def _scores(q: Array, k: Array) -> Array:
    wide = q.astype(jnp.promote_types(q.dtype, jnp.float32))
    return lax.batch_matmul((wide * q.shape[-1] ** -0.5).astype(q.dtype), k.mT)


def _with_column(mask: Tensor | None) -> Tensor | None:
    """The mask for one more source, which everything may attend to."""
    return None if mask is None else constant_pad_nd(mask, (0, 1))


@composite(at=FUNCTIONAL)
def multi_head_attention_forward(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    embed_dim_to_check: int,
    num_heads: int,
    in_proj_weight: Tensor | None,
    in_proj_bias: Tensor | None,
    bias_k: Tensor | None,
    bias_v: Tensor | None,
    add_zero_attn: bool,
    dropout_p: float,
    out_proj_weight: Tensor,
    out_proj_bias: Tensor | None,
    training: bool = True,
    key_padding_mask: Tensor | None = None,
    need_weights: bool = True,
    attn_mask: Tensor | None = None,
    use_separate_proj_weight: bool = False,
    q_proj_weight: Tensor | None = None,
    k_proj_weight: Tensor | None = None,
    v_proj_weight: Tensor | None = None,
    static_k: Tensor | None = None,
    static_v: Tensor | None = None,
    average_attn_weights: bool = True,
    is_causal: bool = False,
) -> tuple[Tensor, Tensor | None]:
    """What `nn.MultiheadAttention` computes, for inputs of size (length, batch, features) or (length, features).

    `is_causal` promises that `attn_mask` is the causal mask.
    """
    ranks = [tensor.ndim for tensor in (query, key, value)]
    _expect(ranks in ([2] * 3, [3] * 3), f"query, key and value must all have 2 or all have 3 dimensions, not {ranks}")
    _expect(query.shape[-1] == embed_dim_to_check, f"expected {embed_dim_to_check} features, got {query.shape[-1]}")
    _expect(embed_dim_to_check % num_heads == 0, f"{embed_dim_to_check} features cannot form {num_heads} heads")
    _expect(key.shape[:-1] == value.shape[:-1], f"the key's {key.shape} does not match the value's {value.shape}")
    _expect((bias_k is None) == (bias_v is None), "give both bias_k and bias_v, or neither")
    _expect(bias_k is None or (static_k is None and static_v is None), "a bias cannot be added to static_k or static_v")
    if is_causal and attn_mask is None:
        raise RuntimeError("is_causal is a hint about attn_mask, so give that too: see generate_square_subsequent_mask")
    if query.shape[1:-1] != key.shape[1:-1]:
        raise RuntimeError(f"the query's {query.shape} and the key's {key.shape} have different batch sizes")
    batched = query.ndim == 3
    batch, width = query.shape[1] if batched else 1, embed_dim_to_check // num_heads

    def split_heads(tensor: Tensor) -> Tensor:
        return _split_heads(tensor, batch, num_heads, width)

    weights = [q_proj_weight, k_proj_weight, v_proj_weight] if use_separate_proj_weight else [in_proj_weight]
    _expect(all(weight is not None for weight in weights), "a projection's weight is missing")
    q, k, v = map(split_heads, _projected((query, key, value), weights, in_proj_bias))
    k = k if static_k is None else static_k.reshape(batch, num_heads, static_k.shape[1], width)
    v = v if static_v is None else static_v.reshape(batch, num_heads, static_v.shape[1], width)
    padding = key_padding_mask if batched or key_padding_mask is None else key_padding_mask.unsqueeze(0)
    is_causal = is_causal and padding is None and not need_weights
    mask = None if is_causal else _merged_mask(attn_mask, padding, q, k.shape[2])
    if bias_k is not None and bias_v is not None:
        extra_k, extra_v = (split_heads(bias.expand(1, batch, -1)) for bias in (bias_k, bias_v))
        k, v, mask = cat([k, extra_k], 2), cat([v, extra_v], 2), _with_column(mask)
    if add_zero_attn:
        k, v, mask = constant_pad_nd(k, (0, 0, 0, 1)), constant_pad_nd(v, (0, 0, 0, 1)), _with_column(mask)

    attention = None
    if need_weights:
        scores = _scores(q, k)
        attention = dropout(
            (scores if mask is None else scores + mask.to(scores.dtype)).softmax(-1), dropout_p, training
        )
        heads = attention @ v
        attention = attention.mean(1) if average_attn_weights else attention
        attention = attention if batched else attention.squeeze(0)
    else:
        heads = scaled_dot_product_attention(q, k, v, mask, dropout_p if training else 0.0, is_causal)
    return linear(_joined_heads(heads, query.shape), out_proj_weight, out_proj_bias), attention
