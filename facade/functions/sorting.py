"""Sorting and selecting by rank."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp

from facade.core.declare import named_results, op
from facade.core.kernels import Array, wrap_dim

_TOPK = named_results("topk", "values indices")


@op(refuse="bool complex")
def topk(input: Array, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Any:
    """The `k` largest or smallest elements along `dim`, with their indices. They are always sorted."""
    axis, rows = wrap_dim(dim, input.ndim), jnp.atleast_1d(input)
    if not 0 <= k <= rows.shape[axis]:
        raise RuntimeError(f"selected index k out of range: k is {k} and the size is {rows.shape[axis]}")
    indices = jnp.take(jnp.argsort(rows, axis, descending=largest), jnp.arange(k), axis).astype(jnp.int64)
    values = jnp.take_along_axis(rows, indices, axis)
    return _TOPK(values, indices) if input.ndim or not k else _TOPK(values[0], indices[0])
