"""Square linear systems and inverses."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, named_results
from facade.core.kernels import Array, wrap_dims
from facade.functions.linear_algebra.lu import solve_factored
from facade.functions.linear_algebra.matrices import (
    check_matrices,
    check_system,
    first_zero_on_diagonal,
    holds_vectors,
    identity_like,
    matrix_op,
    require_nonsingular,
    substitute,
    with_common_batch,
)

_SOLVE_EX = named_results("linalg_solve_ex", "result info")
_INV_EX = named_results("linalg_inv_ex", "inverse info")
_TRIANGULAR_SOLVE = named_results("triangular_solve", "solution cloned_coefficient")


@partial(jax.custom_jvp, nondiff_argnums=(4,))
def _solution(A: Array, B: Array, LU: Array, order: Array, transposed: bool) -> Array:
    """Solve `A @ X = B`, given the factors of `A` or of its transpose."""
    return solve_factored(LU, order, B, transposed)


@_solution.defjvp
def _solution_jvp(transposed: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    # `custom_linear_solve` is slow to trace, so the forward call does without it.
    (A, B, LU, order), (dA, dB, _, _) = primals, tangents
    X = _solution(A, B, LU, order, transposed)
    return X, lax.custom_linear_solve(
        lambda dX: A @ dX,
        dB - dA @ X,
        lambda _, side: solve_factored(LU, order, side, transposed),
        lambda _, side: solve_factored(LU, order, side, not transposed),
    )


def _solve(A: Array, B: Array, left: bool = True, checked: bool = True) -> tuple[Array, Array]:
    """The solution for a matrix `B`, and LAPACK's `info`. The gradient reuses the factors."""
    check_system(A, B, left)
    LU, _, order = lax.linalg.lu(lax.stop_gradient(A))
    info = first_zero_on_diagonal(LU)
    if checked:
        require_nonsingular(info)
    A, B = (A, B) if left else (A.mT, B.mT)
    X = _solution(A, B, LU, order, not left)
    return X if left else X.mT, info


def _solve_matrices_or_vectors(A: Array, B: Array, left: bool, checked: bool) -> tuple[Array, Array]:
    if not holds_vectors(B.shape, A.shape):
        return _solve(A, B, left, checked)
    if not left:
        raise RuntimeError("with left=False, B must hold matrices: pass B.unsqueeze(-2)")
    X, info = _solve(A, B[..., None], left, checked)
    return X[..., 0], info


def invert(A: Array, checked: bool = True) -> tuple[Array, Array]:
    """The inverse, and LAPACK's `info`."""
    check_matrices(A, square=True)
    return _solve(A, identity_like(A), checked=checked)


@matrix_op(node="LinalgSolveExBackward0")
def solve(A: Array, B: Array, *, left: bool = True) -> Array:
    """Solve `A @ X = B`, or with `left=False`, `X @ A = B`."""
    return _solve_matrices_or_vectors(A, B, left, checked=True)[0]


@matrix_op(node="LinalgSolveExBackward0")
def solve_ex(A: Array, B: Array, *, left: bool = True, check_errors: bool = False) -> Any:
    """`solve`, with the place of the first zero pivot (or 0) in place of an error."""
    return _SOLVE_EX(*_solve_matrices_or_vectors(A, B, left, check_errors))


@matrix_op(node="LinalgInvExBackward0")
def inv(A: Array) -> Array:
    """The inverse of a square matrix."""
    return invert(A)[0]


@matrix_op(node="LinalgInvExBackward0")
def inv_ex(A: Array, *, check_errors: bool = False) -> Any:
    """`inv`, with the place of the first zero pivot (or 0) in place of an error."""
    return _INV_EX(*invert(A, check_errors))


@matrix_op(node="LinalgSolveTriangularBackward0")
def solve_triangular(input: Array, B: Array, *, upper: bool, left: bool = True, unitriangular: bool = False) -> Array:
    """`solve`, reading only one triangle of `input`. With `unitriangular`, its diagonal is taken to be ones."""
    check_system(input, B, left)
    if left:
        return substitute(input, B, lower=not upper, unit=unitriangular)
    return substitute(input.mT, B.mT, lower=upper, unit=unitriangular).mT


@matrix_op(at=TOP | METHOD)
def triangular_solve(
    input: Array, A: Array, upper: bool = True, transpose: bool = False, unitriangular: bool = False
) -> Any:
    """Solve `A @ X = input` and copy `A`: the older form of `linalg.solve_triangular`."""
    check_system(A, input)
    A, input = with_common_batch(A, input)
    return _TRIANGULAR_SOLVE(
        substitute(A.mT if transpose else A, input, lower=upper == transpose, unit=unitriangular), A
    )


def _as_square(tensor: Array, split: int) -> Array:
    rows, columns = math.prod(tensor.shape[:split]), math.prod(tensor.shape[split:])
    if rows != columns:
        raise RuntimeError(f"the first {split} sizes of {list(tensor.shape)} must have the same product as the rest")
    return tensor.reshape(rows, columns)


@matrix_op(node="ViewBackward0")
def tensorinv(input: Array, ind: int = 2) -> Array:
    """The inverse with respect to `tensordot(result, input, ind)`."""
    if ind <= 0:
        raise RuntimeError(f"ind must be positive, but got {ind}")
    return invert(_as_square(input, ind))[0].reshape(input.shape[ind:] + input.shape[:ind])


@matrix_op(node="ViewBackward0")
def tensorsolve(input: Array, other: Array, dims: Sequence[int] | None = None) -> Array:
    """The `X` with `tensordot(input, X, X.ndim) == other`, once the `dims` of `input` are moved to its end."""
    if dims:
        input = jnp.moveaxis(input, wrap_dims(dims, input.ndim), range(-len(dims), 0))
    return _solve(_as_square(input, other.ndim), other.reshape(other.size, 1))[0].reshape(input.shape[other.ndim :])
