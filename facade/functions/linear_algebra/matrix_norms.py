"""Norms and condition numbers of matrices."""

from __future__ import annotations

import math
from collections.abc import Sequence

from facade.core.declare import LINALG, composite
from facade.core.kernels import Dims, wrap_dims
from facade.core.tensor import Tensor
from facade.functions.linear_algebra.singular_values import svdvals
from facade.functions.linear_algebra.solving import inv_ex
from facade.functions.vector_norms import vector_norm, widened_dtype
from facade.runtime import dtypes
from facade.runtime.dtypes import dtype

_ORDERS = ("fro", "nuc", 1, -1, 2, -2, math.inf, -math.inf)


def _check(name: str, A: Tensor, order: float | str) -> None:
    if A.ndim < 2 or not dtypes.is_inexact(A.dtype):
        raise RuntimeError(f"{name}: expected floating-point or complex matrices, but got {A._spec}")
    if order not in _ORDERS:
        raise RuntimeError(f"{name}: the order of a matrix norm must be one of {_ORDERS}, not {order!r}")


def _norm_of_last_two(A: Tensor, order: float | str, dtype: dtype | None) -> Tensor:
    if isinstance(order, str) and order == "fro":
        return vector_norm(A, 2, (-2, -1), dtype=dtype)
    if isinstance(order, str) or abs(order) == 2:
        sizes = svdvals(A if dtype is None else A.to(dtype))
    else:
        sizes = vector_norm(A, 1, -2 if abs(order) == 1 else -1, dtype=dtype)
    if isinstance(order, str) or (order > 0 and sizes.shape[-1] == 0):
        return sizes.sum(-1)
    return sizes.amax(-1) if order > 0 else sizes.amin(-1)


@composite(at=LINALG, out=True)
def matrix_norm(
    input: Tensor,
    ord: float | str = "fro",
    dim: Sequence[int] = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
) -> Tensor:
    """The Frobenius ("fro") or nuclear ("nuc") norm, or the norm of order ±1, ±2 or ±inf."""
    _check("matrix_norm", input, ord)
    axes = wrap_dims(dim, input.ndim)
    if len(axes) != 2:
        raise RuntimeError(f"matrix_norm: dim must name 2 dimensions, but got {dim}")
    result = _norm_of_last_two(input.movedim(axes, (-2, -1)), ord, widened_dtype("matrix_norm", input, dtype))
    return result.reshape([1 if i in axes else size for i, size in enumerate(input.shape)]) if keepdim else result


@composite(at=LINALG, out=True)
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: Dims = None,
    keepdim: bool = False,
    *,
    dtype: dtype | None = None,
) -> Tensor:
    """`vector_norm` over one dimension or `matrix_norm` over two. With no `ord` and no `dim`, the 2-norm of it all."""
    count = input.ndim if dim is None else len(dim) if isinstance(dim, Sequence) else 1
    if count not in (1, 2) and not (dim is None and ord is None):
        raise RuntimeError(f"norm: it needs 1 or 2 dimensions to reduce, but got {count}")
    if isinstance(ord, str) or (ord is not None and count == 2):
        if count != 2:
            raise RuntimeError(f"norm: order {ord!r} is for matrices, so it needs 2 dimensions to reduce")
        return matrix_norm(input, ord, dim if isinstance(dim, Sequence) else (0, 1), keepdim, dtype=dtype)
    return vector_norm(input, 2 if ord is None else ord, dim, keepdim, dtype=dtype)


@composite(at=LINALG, out=True)
def cond(input: Tensor, p: float | str | None = None) -> Tensor:
    """The condition number in the matrix norm of order `p`, which is 2 by default. It is inf for a singular matrix."""
    order = 2 if p is None else p
    _check("cond", input, order)
    if input.numel() == 0:
        return input.new_zeros(input.shape[:-2], dtype=input.dtype.to_real())
    if order in (2, -2):
        values = svdvals(input)
        return values[..., 0] / values[..., -1] if order == 2 else values[..., -1] / values[..., 0]
    inverse, info = inv_ex(input)
    singular = info > 0
    product = matrix_norm(input, order) * matrix_norm(inverse.masked_fill(singular[..., None, None], 0), order)
    return product.masked_fill(singular, math.inf)
