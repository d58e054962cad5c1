"""The singular value decomposition."""

from __future__ import annotations

from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import named_results
from facade.core.kernels import Array
from facade.functions.linear_algebra.matrices import adjoint, check_matrices, diagonal, finite_only, matrix_op

_SVD = named_results("linalg_svd", "U S Vh")
_DRIVERS = (None, "gesvd", "gesvdj", "gesvda")


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _decompose(A: Array, full: bool) -> tuple[Array, Array, Array]:
    U, S, Vh = lax.linalg.svd(A, full_matrices=full)
    return U, S, Vh


@_decompose.defjvp
def _decompose_jvp(full: bool, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Any, Any]:
    # JAX has no rule for full matrices. Their extra vectors are arbitrary, so here they count as constants.
    (A,), (dA,) = primals, tangents
    whole_U, S, whole_Vh = _decompose(A, full)
    count = S.shape[-1]
    U, V = whole_U[..., :count], adjoint(whole_Vh[..., :count, :])
    on_diagonal, of_column, of_row = jnp.eye(count, dtype=bool), S[..., None, :], S[..., :, None]
    gaps = jnp.where(on_diagonal, 1, (of_column - of_row) * (of_column + of_row))

    def change_of(own: Array, pushed: Array, whole_count: int) -> Array:
        """How the vectors of one side move, given the change of the matrix times the vectors of the other."""
        inside = adjoint(own) @ pushed
        scaled = inside * of_column
        phase = (inside - jnp.conj(inside)) / (4 * of_column) if jnp.iscomplexobj(A) else 0
        change = own @ jnp.where(on_diagonal, phase, (scaled + adjoint(scaled)) / gaps)
        if own.shape[-2] > count:
            change += (pushed - own @ inside) / of_column
        return jnp.pad(change, [(0, 0)] * (A.ndim - 1) + [(0, whole_count - count)])

    dU, dV = change_of(U, dA @ V, whole_U.shape[-1]), change_of(V, adjoint(dA) @ U, whole_Vh.shape[-2])
    return (whole_U, S, whole_Vh), (dU, diagonal(adjoint(U) @ (dA @ V)).real, adjoint(dV))


def _checked(A: Array, driver: str | None) -> Array:
    check_matrices(A)
    if driver not in _DRIVERS:
        raise RuntimeError(f"driver must be one of {_DRIVERS}, not {driver!r}")
    return finite_only(A)


@matrix_op(node="LinalgSvdBackward0", unique=False)
def svd(A: Array, full_matrices: bool = True, *, driver: str | None = None) -> Any:
    """`U`, descending `S` and `Vh` with `U @ diag(S) @ Vh == A`. `driver` is only a hint: XLA picks the method."""
    return _SVD(*_decompose(_checked(A, driver), full_matrices))


@matrix_op(node="LinalgSvdBackward0")
def svdvals(A: Array, *, driver: str | None = None) -> Array:
    """The singular values, descending. `driver` is only a hint: XLA picks the method."""
    return lax.linalg.svd(_checked(A, driver), full_matrices=False, compute_uv=False)
