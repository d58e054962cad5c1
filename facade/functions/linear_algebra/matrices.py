"""What the kernels on batches of matrices share: their declaration, their checks and small helpers."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32
from facade.core.declare import LINALG, Place, composite, op, publish
from facade.core.kernels import Array, Shape, broadcast_shapes, require
from facade.core.promotion import Promotion
from facade.core.tensor import Tensor
from facade.functions.tangents import only_where
from facade.runtime import choices


class LinAlgError(RuntimeError):
    """A matrix lacks what an operation needs: it is singular, say, or not positive-definite."""


publish(LinAlgError, "LinAlgError", LINALG)

_PROMOTION = Promotion(integers="refuse", must_match=True, widen_half=False)


def matrix_op(
    at: Place = LINALG, unique: bool = True, **options: Any
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """`op`, for a kernel on floating-point or complex matrices.

    Its result is not `unique` if it shows the signs, the order or the pivots that LAPACK chose.
    """
    declare = op(promote=_PROMOTION, autocast=FLOAT32, at=at, **options)
    return lambda kernel: declare(choices.cancelling(kernel) if unique else kernel)


def check_matrices(*operands: Array, square: bool = False) -> None:
    """Each operand must be a matrix or a batch of them, in single or double precision."""
    for operand in operands:
        if operand.ndim < 2:
            raise RuntimeError(f"the input must have at least 2 dimensions, but its shape is {list(operand.shape)}")
        if square and operand.shape[-2] != operand.shape[-1]:
            raise RuntimeError("expected square matrices, but they are {} by {}".format(*operand.shape[-2:]))
        if operand.dtype.itemsize < 4:
            raise NotImplementedError(f"not implemented for {operand.dtype}; convert the input to float32")


def check_system(A: Array, B: Array, left: bool = True) -> None:
    """The shapes must suit `A @ X = B`, or `X @ A = B`."""
    check_matrices(A, square=True)
    check_matrices(B)
    if A.shape[-1] != B.shape[-2 if left else -1]:
        equation = "AX = B" if left else "XA = B"
        raise RuntimeError(f"shapes {list(A.shape)} and {list(B.shape)} do not suit the equation {equation}")


def holds_vectors(B: Shape, A: Shape) -> bool:
    """Whether the right-hand side of a system is read as vectors, one for each matrix or one for all."""
    return len(B) == 1 or tuple(B) == tuple(A)[:-1]


def with_common_batch(A: Array, B: Array) -> tuple[Array, Array]:
    batch = broadcast_shapes(A.shape[:-2], B.shape[:-2])
    return jnp.broadcast_to(A, batch + A.shape[-2:]), jnp.broadcast_to(B, batch + B.shape[-2:])


def adjoint(A: Array) -> Array:
    return jnp.conj(A.mT)


def diagonal(A: Array) -> Array:
    """The main diagonals, as a strided slice: `jnp.diagonal` is several times slower to trace."""
    *batch, rows, columns = A.shape
    flat = A.reshape(*batch, rows * columns)
    return lax.slice_in_dim(flat, 0, min(rows, columns) * columns, columns + 1, -1)


@composite(at=LINALG, name="diagonal")
def linalg_diagonal(A: Tensor, *, offset: int = 0, dim1: int = -2, dim2: int = -1) -> Tensor:
    """A view of the diagonals, by default of the last two dimensions."""
    return A.diagonal(offset, dim1, dim2)


def rows_and_columns(A: Array) -> list[Array]:
    """The number of each element's row, and of its column."""
    return [lax.broadcasted_iota(jnp.int32, A.shape, axis) for axis in (A.ndim - 2, A.ndim - 1)]


def identity_like(A: Array) -> Array:
    return lax.eq(*rows_and_columns(A)).astype(A.dtype)


def substitute(A: Array, B: Array, *, lower: bool, unit: bool = False) -> Array:
    """Solve `A @ X = B`, reading one triangle of `A`. With `unit`, its diagonal is taken to be ones."""
    return lax.linalg.triangular_solve(*with_common_batch(A, B), left_side=True, lower=lower, unit_diagonal=unit)


def first_zero_on_diagonal(A: Array) -> Array:
    """LAPACK's `info` for a triangular factor: the place of the first zero counted from 1, or 0 if there is none."""
    if A.size == 0:
        return jnp.zeros(A.shape[:-2], jnp.int32)
    zeros, last = diagonal(A) == 0, A.ndim - 2
    return (lax.argmax(zeros, last, jnp.int32) + 1) * lax.reduce_or(zeros, [last]).astype(jnp.int32)


def require_nonsingular(info: Array, error: type[Exception] = LinAlgError) -> None:
    if info.size:
        place = lax.reduce_max(info, range(info.ndim))
        require(place == 0, error, "the matrix is singular: diagonal element {} of its factor is zero", place)


def finite_only(A: Array, error: type[Exception] = LinAlgError) -> Array:
    """Require finite elements, and keep any others from LAPACK, whose iterations might never end on them."""
    finite = jnp.isfinite(A)
    require(finite, error, "the input matrix contains non-finite values")
    return only_where(finite, A)


@jax.custom_jvp
def hermitian_from_lower(A: Array) -> Array:
    """The Hermitian matrix that has the lower triangle of `A`. Its gradient is shared between both triangles."""
    below = jnp.tril(A, -1)
    return below + adjoint(below) + jnp.where(jnp.eye(A.shape[-1], dtype=bool), A.real, 0)


hermitian_from_lower.defjvps(lambda change, result, A: (change + adjoint(change)) / 2)
