"""Attention by cuDNN's fused kernel, which never stores the matrix of scores."""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import jax
import jax.numpy as jnp

from facade.core.autocasting import LOWER
from facade.core.declare import op
from facade.core.kernels import Array, Raw, Scalar
from facade.core.modes import mode
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.runtime import devices, dtypes, xla
from facade.runtime.pending import current

enabled = True
_HALVES = (dtypes.float16, dtypes.bfloat16)


def _even(array: Array, *axes: int) -> Array:
    """Pad with a zero, or a false, to an even size along these axes."""
    return jnp.pad(array, [(0, size % 2 if axis in axes else 0) for axis, size in enumerate(array.shape)])


def _kernel(query: Array, key: Array, value: Array, mask: Array | None, is_causal: bool, trained: bool) -> Array:
    """JAX puts the sequence before the heads, and PyTorch after them. For a gradient, JAX takes only even lengths."""
    length, key_length, real_keys = query.shape[2], key.shape[2], None
    if (trained or mask is not None) and (length % 2 or key_length % 2):
        query, key, value = (_even(array, 2) for array in (query, key, value))
        if mask is not None:
            mask = _even(mask, 2, 3)
        elif key_length % 2 and not is_causal:
            real_keys = jnp.full(len(key), key_length, jnp.int32)
    attention: Any = jax.nn.dot_product_attention
    # With a residual, this is the very call that the backward pass repeats, so XLA makes it only once.
    options = {"mask": mask, "is_causal": is_causal, "key_value_seq_lengths": real_keys, "return_residual": trained}
    found = attention(*(array.swapaxes(1, 2) for array in (query, key, value)), implementation="cudnn", **options)
    result: Array = found[0] if trained else found
    return result.swapaxes(1, 2)[:, :, :length]


@op(promote=MATCHING, autocast=LOWER, node="ScaledDotProductCudnnAttentionBackward0")
def _fused_attention(
    query: Array, key: Array, value: Array, attn_mask: Raw | None, is_causal: bool, scale: Scalar | None, trained: bool
) -> Array:
    if scale is not None:  # The kernel's own scale is compiled in, so it stays the default one.
        query = (query * (scale * math.sqrt(query.shape[-1]))).astype(query.dtype)
    if attn_mask is None:
        return _kernel(query, key, value, None, is_causal, trained)
    mask = jnp.broadcast_to(attn_mask, jnp.broadcast_shapes(attn_mask.shape, (1, 1, query.shape[2], key.shape[2])))
    return jnp.where(mask.any(-1, keepdims=True), _kernel(query, key, value, mask, is_causal, trained), 0)


@cache
def _has_kernel(place: devices.device, dtype: dtypes.dtype, width: int, masked: bool) -> bool:
    """Whether this GPU and its cuDNN take heads of this width, which is found by compiling a small case."""

    def gradient(array: Array, mask: Array) -> list[Array]:
        result, pull_back = jax.vjp(lambda x: _kernel(x, x, x, mask if masked else None, not masked, True), array)
        return [*pull_back(result)]

    shapes = [jax.ShapeDtypeStruct((1, 1, 64, width), dtype._numpy), jax.ShapeDtypeStruct((1, 1, 64, 64), bool)]
    try:
        xla.compile_for(place, gradient, shapes)
    except (RuntimeError, ValueError):
        return False
    return True


def _shapes_suit(query: Tensor, key: Tensor, value: Tensor, mask: Tensor | None, is_causal: bool, gqa: bool) -> bool:
    if not (query.ndim == key.ndim == 4 and key.shape == value.shape and query._spec.numel and key._spec.numel):
        return False
    (batch, heads, length, width), (_, key_heads, key_length, _) = query.shape, key.shape
    if key.shape[::3] != (batch, width) or (heads % key_heads if gqa else heads != key_heads):
        return False
    if mask is None:
        return length == key_length or not is_causal
    sizes = zip(reversed(mask.shape), (key_length, length, heads, batch), strict=False)
    fits = mask.ndim <= 4 and all(size in (1, whole) for size, whole in sizes)
    return fits and mask.dtype is dtypes.bool and not is_causal


def attend(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    scale: float | None,
    enable_gqa: bool,
) -> Tensor | None:
    """Attention without dropout, or None if the fused kernel does not take these arguments on their device."""
    tensors = (query, key, value) if attn_mask is None else (query, key, value, attn_mask)
    if not (enabled and devices.best_device().type == "cuda" and all(isinstance(x, Tensor) for x in tensors)):
        return None
    # `vmap`, `as_jax` and `export` need a kernel that JAX can transform freely, and lower for any device.
    if query.device.type != "cuda" or (current.recorder.symbolic and not current.recorder.replayed):
        return None
    dtype, *others = set(LOWER.converted([query.dtype, key.dtype, value.dtype]))
    if others or dtype not in _HALVES or not _shapes_suit(query, key, value, attn_mask, is_causal, enable_gqa):
        return None
    if not _has_kernel(devices.device(query.device), dtype, query.shape[-1], attn_mask is not None):
        return None
    trained = mode.taping and any(x.requires_grad for x in tensors)
    result: Tensor = _fused_attention(query, key, value, attn_mask, is_causal, scale, trained)
    return result
