"""Eigenvalues and eigenvectors."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import named_results
from facade.core.kernels import Array
from facade.functions.linear_algebra.matrices import (
    adjoint,
    check_matrices,
    diagonal,
    finite_only,
    hermitian_from_lower,
    matrix_op,
)

_EIG = named_results("linalg_eig", "eigenvalues eigenvectors")
_EIGH = named_results("linalg_eigh", "eigenvalues eigenvectors")


def _hermitian_eigenpairs(A: Array, triangle: str) -> tuple[Array, Array]:
    check_matrices(A, square=True)
    if triangle.upper() not in ("L", "U"):
        raise RuntimeError(f"UPLO must be 'L' or 'U', not {triangle!r}")
    whole = hermitian_from_lower(A if triangle.upper() == "L" else adjoint(A))
    vectors, values = lax.linalg.eigh(finite_only(whole), symmetrize_input=False)
    return values, vectors


@matrix_op(node="LinalgEighBackward0", unique=False)
def eigh(input: Array, UPLO: str = "L") -> Any:
    """The ascending eigenvalues of a Hermitian matrix, and its eigenvectors as columns. One triangle is read."""
    return _EIGH(*_hermitian_eigenpairs(input, UPLO))


@matrix_op(node="LinalgEighBackward0")
def eigvalsh(input: Array, UPLO: str = "L") -> Array:
    """The ascending eigenvalues of a Hermitian matrix. One triangle is read."""
    return _hermitian_eigenpairs(input, UPLO)[0]


def _general(A: Array, vectors: bool) -> list[Array]:
    check_matrices(A, square=True)
    if A.size == 0:  # JAX's derivative fails on empty matrices.
        A = A.astype(jnp.promote_types(A.dtype, jnp.complex64))
        return [diagonal(A), A]
    return lax.linalg.eig(
        finite_only(A, RuntimeError),
        compute_left_eigenvectors=False,
        compute_right_eigenvectors=vectors,
        enable_eigvec_derivs=True,
    )


@matrix_op(node="LinalgEigBackward0", unique=False)
def eig(input: Array) -> Any:
    """The complex eigenvalues of a square matrix, in no set order, and its unit eigenvectors as columns."""
    return _EIG(*_general(input, vectors=True))


@matrix_op(node="LinalgEigBackward0", unique=False)
def eigvals(input: Array) -> Array:
    """The complex eigenvalues of a square matrix, in no set order."""
    return _general(input, vectors=False)[0]
