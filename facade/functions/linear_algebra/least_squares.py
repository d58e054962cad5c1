"""Ranks, pseudo-inverses and least squares: what follows from cutting off small singular values."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32, suspended
from facade.core.declare import LINALG, composite, named_results
from facade.core.kernels import Array, Raw
from facade.core.tensor import Tensor
from facade.functions.linear_algebra.eigenvalues import eigvalsh
from facade.functions.linear_algebra.matrices import adjoint, check_matrices, finite_only, holds_vectors, matrix_op
from facade.functions.linear_algebra.singular_values import svdvals
from facade.functions.tangents import only_where

Tolerance = float | Tensor | None

_LSTSQ = named_results("linalg_lstsq", "solution residuals rank singular_values")
_DRIVERS = ("gels", "gelsy", "gelsd", "gelss")


def _tolerances(A: Tensor, atol: Tolerance, rtol: Tolerance) -> tuple[Tensor, Tensor]:
    """Both tolerances as real tensors. By default `rtol` is the rounding error, unless `atol` is positive."""
    real = A.dtype.to_real()
    if not real.is_floating_point:
        raise NotImplementedError(f"expected floating-point or complex matrices, but got {A.dtype}")

    def as_tensor(given: float | Tensor) -> Tensor:
        if isinstance(given, Tensor) and given.dtype.is_complex:
            raise RuntimeError(f"a tolerance must be real, but got {given.dtype}")
        return given.detach().to(real) if isinstance(given, Tensor) else A.new_full((), given, dtype=real)

    absolute = as_tensor(0.0 if atol is None else atol)
    if rtol is None:
        applies = (absolute <= 0).to(real) if isinstance(atol, Tensor) else atol is None or atol <= 0
        rtol = applies * (float(jnp.finfo(real._numpy).eps) * max(A.shape[-2:], default=0))
    return absolute, as_tensor(rtol)


def _significant(values: Array, atol: Array, rtol: Array) -> Array:
    sizes = jnp.abs(values)
    return sizes > jnp.maximum(atol, rtol * sizes.max(-1, initial=0))[..., None]


@matrix_op(differentiable=False)
def _rank(values: Array, atol: Raw, rtol: Raw) -> Array:
    return _significant(values, atol, rtol).sum(-1, jnp.int64)


@composite(at=LINALG, out=True)
def matrix_rank(
    input: Tensor, tol: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """How many singular values exceed both `atol` and `rtol` times the largest. `tol` is an `atol` with no `rtol`."""
    if tol is not None:
        if atol is not None or rtol is not None:
            raise TypeError("matrix_rank: give either tol, or atol and rtol")
        atol, rtol = tol, 0.0
    return _rank((eigvalsh if hermitian else svdvals)(input.detach()), *_tolerances(input, atol, rtol))


@partial(jax.custom_jvp, nondiff_argnums=(3,))
def _pseudo_inverse(A: Array, atol: Array, rtol: Array, hermitian: bool) -> Array:
    if hermitian:
        U, values = lax.linalg.eigh(A, symmetrize_input=False)
        V = U
    else:
        U, values, Vh = lax.linalg.svd(A, full_matrices=False)
        V = adjoint(Vh)
    return (V * only_where(_significant(values, atol, rtol), 1 / values)[..., None, :]) @ adjoint(U)


@_pseudo_inverse.defjvp
def _pseudo_inverse_jvp(
    hermitian: bool, primals: tuple[Array, ...], tangents: tuple[Array, ...]
) -> tuple[Array, Array]:
    # Golub and Pereyra's formula holds at any constant rank, even where the SVD has no derivative.
    # The products are grouped so that no matrix is larger than A.
    (A, atol, rtol), dA = primals, tangents[0]
    X = _pseudo_inverse(A, atol, rtol, hermitian)
    wide = A.shape[-2] < A.shape[-1]
    A, dA, P = (adjoint(M) if wide else M for M in (A, dA, X))
    from_range, from_kernel = (P @ adjoint(P)) @ adjoint(dA), (adjoint(dA) @ adjoint(P)) @ P
    dP = from_range - (from_range @ A + P @ dA) @ P + from_kernel - (P @ A) @ from_kernel
    return X, adjoint(dP) if wide else dP


@matrix_op(node="LinalgPinvBackward0")
def _pinv(A: Array, atol: Raw, rtol: Raw, hermitian: bool) -> Array:
    check_matrices(A, square=hermitian)
    return _pseudo_inverse(finite_only(A), atol, rtol, hermitian)


@composite(at=LINALG, out=True)
def pinv(
    input: Tensor, rcond: Tolerance = None, hermitian: bool = False, *, atol: Tolerance = None, rtol: Tolerance = None
) -> Tensor:
    """The Moore-Penrose inverse, from the singular values that `matrix_rank` counts. `rcond` is the same as `rtol`."""
    if rcond is not None and (atol is not None or rtol is not None):
        raise TypeError("pinv: give either rcond, or atol and rtol")
    return _pinv(input, *_tolerances(input, atol, rtol if rcond is None else rcond), hermitian)


@composite(at=LINALG, out=True)
def lstsq(input: Tensor, b: Tensor, rcond: float | None = None, *, driver: str | None = None) -> Any:
    """The shortest `X` that minimises the error in `input @ X = b`.

    Every driver solves by SVD. As in LAPACK, "gels" assumes full rank, "gelsy" (the default) gives no residuals,
    and only "gelsd" and "gelss" give singular values.
    """
    driver = (driver or "gelsy").lower()
    if driver not in _DRIVERS:
        raise RuntimeError(f"lstsq: driver must be one of {_DRIVERS}, not {driver!r}")
    input, b = FLOAT32.cast(input, b)
    with suspended():
        return _least_squares(input, b, rcond, driver)


def _least_squares(input: Tensor, b: Tensor, rcond: float | None, driver: str) -> Any:
    vectors = holds_vectors(b.shape, input.shape)
    B = b.unsqueeze(-1) if vectors else b
    if input.ndim < 2 or input.ndim - b.ndim not in (0, 1) or B.shape[-2] != input.shape[-2]:
        raise RuntimeError(f"lstsq: shapes {list(input.shape)} and {list(b.shape)} do not suit the equation AX = B")
    if rcond is not None and rcond < 0:
        rcond = float(jnp.finfo(input.dtype._numpy).eps)
    tolerances = _tolerances(input, None, 0.0 if driver == "gels" else rcond)
    X = _pinv(input, *tolerances, False) @ B

    rows, columns = input.shape[-2:]
    values = svdvals(input.detach()).expand(*X.shape[:-2], -1)
    rank = _rank(values, *tolerances)
    # Whether there are residuals depends on the rank, so for two of the drivers it has to be read.
    determined = rows > columns and driver != "gelsy" and (driver == "gels" or bool((rank == columns).all()))
    return _LSTSQ(
        X.squeeze(-1) if vectors else X,
        (input @ X - B).abs().square().sum(-2) if determined else X.flatten()[:0].abs(),
        rank.new_zeros(0) if driver == "gels" else rank,
        values.contiguous() if driver in ("gelsd", "gelss") else values.new_zeros(0),
    )
