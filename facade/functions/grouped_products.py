"""Many matrix products of different sizes in one call, as a mixture of experts needs."""

from __future__ import annotations

import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Raw, require
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.runtime.dtypes import dtype


def _membership(ends: Array, size: int) -> Array:
    """For each group, which of `size` positions belong to it."""
    if ends.ndim != 1 or ends.dtype != jnp.int32:
        raise RuntimeError(f"offs must be a vector of int32, not {ends.dtype}{list(ends.shape)}")
    starts = jnp.pad(ends, (1, 0))[:-1]
    require((starts <= ends) & (ends <= size), RuntimeError, f"offs must not fall, and must be from 0 to {size}")
    positions = jnp.arange(size, dtype=jnp.int32)
    return (starts[:, None] <= positions) & (positions < ends[:, None])


@op(promote=MATCHING, refuse="bool integer complex", node="GroupedMmBackward0")
def _grouped_mm(a: Array, b: Array, offs: Raw | None) -> Array:
    if not {a.ndim, b.ndim} <= {2, 3} or a.shape[-1] != b.shape[-2]:
        raise RuntimeError(f"{list(a.shape)} and {list(b.shape)} are not matrices, or batches of them, that multiply")
    if (offs is None) != (a.ndim == b.ndim == 3):
        raise RuntimeError("offs is needed when an operand has 2 dimensions, and only then")
    counts = {len(operand) for operand in (a, b) if operand.ndim == 3} | (set() if offs is None else {offs.size})
    if len(counts) > 1:
        raise RuntimeError(f"the operands and offs must have the same number of groups, but have {sorted(counts)}")
    if offs is None:
        return a @ b
    # Every group sees the whole operand, with zeros for what is not its own, so no shape depends on `offs`.
    if a.ndim == b.ndim:
        shared = _membership(offs, len(b))
        return jnp.where(shared[:, None], a, 0) @ jnp.where(shared[..., None], b, 0)
    if a.ndim == 2:
        rows = _membership(offs, len(a))[..., None]
        return jnp.where(rows, jnp.where(rows, a, 0) @ b, 0).sum(0)
    columns = _membership(offs, b.shape[1])[:, None]
    return jnp.where(columns, a @ jnp.where(columns, b, 0), 0).sum(0)


@composite(at=FUNCTIONAL)
def grouped_mm(
    mat_a: Tensor,
    mat_b: Tensor,
    *,
    offs: Tensor | None = None,
    bias: Tensor | None = None,
    out_dtype: dtype | None = None,
) -> Tensor:
    """One matrix product for each group. Each costs as much as a product with the whole of a 2-D operand.

    `offs` says where each group ends among the rows of a 2-D `mat_a`, the columns of a 2-D `mat_b`, or, if both are
    2-D, along the dimension that they share.
    """
    if bias is not None or out_dtype not in (None, mat_a.dtype):
        raise NotImplementedError("grouped_mm: as in PyTorch, there can be no bias, and out_dtype must be mat_a's")
    return _grouped_mm(mat_a, mat_b, offs)
