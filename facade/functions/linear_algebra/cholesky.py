"""The Cholesky factorisation of positive-definite matrices, and solving with it."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core import loops
from facade.core.declare import METHOD, TOP, named_results
from facade.core.kernels import Array, require
from facade.functions.linear_algebra.matrices import (
    LinAlgError,
    adjoint,
    check_matrices,
    check_system,
    first_zero_on_diagonal,
    identity_like,
    matrix_op,
    require_nonsingular,
    substitute,
    with_common_batch,
)

_CHOLESKY_EX = named_results("linalg_cholesky_ex", "L info")


def _flipped(A: Array, upper: bool) -> Array:
    """Turns a problem about upper triangles into one about lower triangles, and its answer back."""
    return adjoint(A) if upper else A


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _lower_factor(A: Array, upper: bool) -> Array:
    return lax.linalg.cholesky(_flipped(A, upper), symmetrize_input=False)


@_lower_factor.defjvp
def _lower_factor_jvp(upper: bool, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    # Only one triangle is read, but the gradient is shared between both.
    L = _lower_factor(primals[0], upper)
    mirrored = substitute(L, adjoint(substitute(L, tangents[0], lower=True)), lower=True)
    return L, L @ (jnp.tril(adjoint(mirrored)) + jnp.tril(mirrored, -1)) / 2


def _failed(factor: Array) -> Array:
    return jnp.isnan(factor).any((-2, -1))


def _first_bad_minor(A: Array, upper: bool, failed: Array) -> Array:
    """The order of the first leading minor that is not positive-definite, or 0.

    JAX only says that a factorisation failed, so this bisects. When none has failed, it takes no steps.
    """
    size = A.shape[-1]
    orders = jnp.arange(1, size + 1, dtype=jnp.int32)
    first_minor_with = jnp.maximum(orders[:, None], orders)

    def halve(bounds: tuple[Array, Array]) -> tuple[Array, Array]:
        good, bad = bounds
        middle = (good + bad) // 2
        minor = jnp.where(first_minor_with <= middle[..., None, None], A, identity_like(A))
        fails = _failed(_lower_factor(minor, upper))
        return jnp.where(fails, good, middle), jnp.where(fails, middle, bad)

    start = (jnp.zeros(failed.shape, jnp.int32), failed.astype(jnp.int32) * size)
    return loops.while_loop(lambda bounds: (bounds[1] - bounds[0] > 1).any(), halve, start)[1]


@matrix_op(node="LinalgCholeskyExBackward0")
def cholesky(input: Array, *, upper: bool = False) -> Array:
    """The lower-triangular `L` with `L @ L.mH == input`, or its adjoint. Only that triangle of `input` is read."""
    check_matrices(input, square=True)
    factor = _lower_factor(input, upper)
    require(~_failed(factor), LinAlgError, "the input is not positive-definite; cholesky_ex tells which minor is not")
    return _flipped(factor, upper)


@matrix_op(node="LinalgCholeskyExBackward0")
def cholesky_ex(input: Array, *, upper: bool = False, check_errors: bool = False) -> Any:
    """`cholesky`, with the order of the first minor that is not positive-definite (or 0) in place of an error."""
    check_matrices(input, square=True)
    factor = _lower_factor(input, upper)
    info = _first_bad_minor(lax.stop_gradient(input), upper, _failed(factor))
    if check_errors:
        require(info == 0, LinAlgError, "the leading minor of order {} is not positive-definite", info.max(initial=0))
    return _CHOLESKY_EX(_flipped(factor, upper), info)


def _solve(L: Array, B: Array) -> Array:
    """Solve `L @ L.mH @ X = B`. The gradient is that of this equation, so it covers both triangles of `L`."""
    L, B = with_common_batch(L, B)

    def solve(_: Any, side: Array) -> Array:
        return substitute(adjoint(L), substitute(L, side, lower=True), lower=False)

    solution: Array = lax.custom_linear_solve(
        lambda X: L @ (adjoint(L) @ X), B, solve, lambda _, side: jnp.conj(solve(_, jnp.conj(side)))
    )
    return solution


@matrix_op(at=TOP | METHOD)
def cholesky_solve(input: Array, input2: Array, upper: bool = False) -> Array:
    """Solve `A @ X = input`, where `input2` is the Cholesky factor of `A`."""
    check_system(input2, input)
    return _solve(_flipped(input2, upper), input)


@matrix_op(at=TOP | METHOD)
def cholesky_inverse(input: Array, upper: bool = False) -> Array:
    """The inverse of the matrix whose Cholesky factor is `input`."""
    check_matrices(input, square=True)
    require_nonsingular(first_zero_on_diagonal(input))
    return _solve(_flipped(input, upper), identity_like(input))
