"""The LU factorisation with row pivoting, and determinants. Pivots are LAPACK's: row swaps, counted from 1."""

from __future__ import annotations

from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, named_results
from facade.core.kernels import Array, Raw, require_in_range
from facade.functions.linear_algebra.matrices import (
    check_matrices,
    check_system,
    diagonal,
    first_zero_on_diagonal,
    matrix_op,
    require_nonsingular,
    substitute,
    with_common_batch,
)
from facade.functions.sorting import elements_at

_LU = named_results("linalg_lu", "P L U")
_LU_FACTOR = named_results("linalg_lu_factor", "LU pivots")
_LU_FACTOR_EX = named_results("linalg_lu_factor_ex", "LU pivots info")
_LU_UNPACK = named_results("lu_unpack", "P L U")
_SLOGDET = named_results("linalg_slogdet", "sign logabsdet")


def _factor(A: Array, pivot: bool) -> tuple[Array, Array, Array]:
    check_matrices(A)
    if not pivot:
        raise NotImplementedError("LU without pivoting is not implemented")
    return lax.linalg.lu(A)


def _permutation(LU: Array, pivots: Array) -> Array:
    """The order in which the factorisation took the rows."""
    rows, expected = LU.shape[-2], (*LU.shape[:-2], min(LU.shape[-2:]))
    if pivots.dtype != jnp.int32 or pivots.shape != expected:
        raise RuntimeError(
            f"the pivots must be int32 of shape {list(expected)}, not {pivots.dtype}{list(pivots.shape)}"
        )
    require_in_range(pivots, 1, rows + 1, f"pivots must be from 1 to {rows}, but one is {{}}", RuntimeError)
    return lax.linalg.lu_pivots_to_permutation(pivots - 1, rows)


def _permutation_matrix(order: Array, like: Array) -> Array:
    return (jnp.arange(like.shape[-2], dtype=order.dtype)[:, None] == order[..., None, :]).astype(like.dtype)


def _triangles(LU: Array) -> tuple[Array, Array]:
    size = min(LU.shape[-2:])
    return jnp.tril(LU[..., :size], -1) + jnp.eye(LU.shape[-2], size, dtype=LU.dtype), jnp.triu(LU[..., :size, :])


def solve_factored(LU: Array, order: Array, B: Array, transposed: bool = False) -> Array:
    """Solve `A @ X = B`, or `A.mT @ X = B`, from the factors of `A` and its order of rows."""
    LU, B = with_common_batch(LU, B)

    def reordered(X: Array, rows: Array) -> Array:
        return elements_at(X, lax.expand_dims(jnp.broadcast_to(rows, X.shape[:-1]), [-1]), -2)

    if transposed:
        X = substitute(LU.mT, substitute(LU.mT, B, lower=True), lower=False, unit=True)
        return reordered(X, jnp.argsort(order))
    return substitute(LU, substitute(LU, reordered(B, order), lower=True, unit=True), lower=False)


@matrix_op(node="LinalgLuFactorExBackward0", unique=False)
def lu_factor(A: Array, *, pivot: bool = True) -> Any:
    """Both LU factors in one matrix, and the pivots, for `lu_solve`."""
    LU, pivots, _ = _factor(A, pivot)
    require_nonsingular(first_zero_on_diagonal(LU), RuntimeError)
    return _LU_FACTOR(LU, pivots + 1)


@matrix_op(node="LinalgLuFactorExBackward0", unique=False)
def lu_factor_ex(A: Array, *, pivot: bool = True, check_errors: bool = False) -> Any:
    """`lu_factor`, with the place of the first zero pivot (or 0) in place of an error."""
    LU, pivots, _ = _factor(A, pivot)
    info = first_zero_on_diagonal(LU)
    if check_errors:
        require_nonsingular(info, RuntimeError)
    return _LU_FACTOR_EX(LU, pivots + 1, info)


@matrix_op(node="LinalgLuBackward0", unique=False)
def lu(A: Array, *, pivot: bool = True) -> Any:
    """A permutation, a unit lower triangle and an upper triangle, with `P @ L @ U == A`."""
    LU, _, order = _factor(A, pivot)
    return _LU(_permutation_matrix(order, LU), *_triangles(LU))


@matrix_op(at=TOP)
def lu_unpack(LU_data: Array, LU_pivots: Raw, unpack_data: bool = True, unpack_pivots: bool = True) -> Any:
    """Turn the result of `linalg.lu_factor` into that of `linalg.lu`. Parts that are not asked for are empty."""
    check_matrices(LU_data)
    empty = jnp.zeros(0, LU_data.dtype)
    P = _permutation_matrix(_permutation(LU_data, LU_pivots), LU_data) if unpack_pivots else empty
    return _LU_UNPACK(P, *(_triangles(LU_data) if unpack_data else (empty, empty)))


@matrix_op(node="LinalgLuSolveBackward0")
def lu_solve(LU: Array, pivots: Raw, B: Array, *, left: bool = True, adjoint: bool = False) -> Array:
    """Solve `A @ X = B`, or `X @ A = B`, from `lu_factor(A)`. With `adjoint`, `A.mH` stands in for `A`."""
    check_system(LU, B, left)
    X = solve_factored(
        jnp.conj(LU) if adjoint else LU, _permutation(LU, pivots), B if left else B.mT, transposed=left == adjoint
    )
    return X if left else X.mT


@jax.custom_jvp
def _product_of_pivots(A: Array) -> Array:
    LU, pivots, _ = lax.linalg.lu(A)
    factors, swapped = diagonal(LU), pivots != lax.broadcasted_iota(pivots.dtype, pivots.shape, pivots.ndim - 1)
    return lax.select(swapped, -factors, factors).prod(-1)


# JAX's derivative holds for singular matrices too.
_product_of_pivots.defjvps(lambda change, result, A: jax.jvp(jnp.linalg.det, (A,), (change,))[1])


@matrix_op(node="LinalgDetBackward0")
def det(A: Array) -> Array:
    """The determinant."""
    check_matrices(A, square=True)
    if A.shape[-1] == 2:
        a, b, c, d = jnp.unstack(A.reshape(*A.shape[:-2], 4), axis=-1)
        return a * d - b * c
    if A.shape[-1] == 3:
        a, b, c, d, e, f, g, h, i = jnp.unstack(A.reshape(*A.shape[:-2], 9), axis=-1)
        return a * (e * i - f * h) - b * (d * i - f * g) + c * (d * h - e * g)
    return _product_of_pivots(A) if A.size else diagonal(A).prod(-1)


@matrix_op(node="LinalgSlogdetBackward0")
def slogdet(A: Array) -> Any:
    """The determinant's sign, and the logarithm of its magnitude."""
    check_matrices(A, square=True)
    return _SLOGDET(*jnp.linalg.slogdet(A))


@matrix_op(at=TOP | METHOD, out=False, node="WhereBackward0")
def logdet(input: Array) -> Array:
    """The logarithm of the determinant: NaN where a real one is negative."""
    check_matrices(input, square=True)
    sign, magnitude = jnp.linalg.slogdet(input)
    return jnp.log(sign) + magnitude if jnp.iscomplexobj(input) else jnp.where(sign < 0, jnp.nan, magnitude)
