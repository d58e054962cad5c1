"""The QR factorisation, and the Householder reflectors that it is made of."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import lax

from facade.core.declare import METHOD, TOP, named_results
from facade.core.kernels import Array
from facade.functions.linear_algebra.matrices import adjoint, check_matrices, identity_like, matrix_op, substitute

_QR = named_results("linalg_qr", "Q R")
_GEQRF = named_results("geqrf", "a tau")


@matrix_op(node="LinalgQrBackward0", unique=False)
def qr(A: Array, mode: str = "reduced") -> Any:
    """Orthonormal columns `Q` and an upper triangle `R` with `Q @ R == A`. Mode "r" leaves `Q` empty."""
    check_matrices(A)
    if mode not in ("reduced", "complete", "r"):
        raise RuntimeError(f"mode must be 'reduced', 'complete' or 'r', not {mode!r}")
    Q, R = lax.linalg.qr(A, full_matrices=mode == "complete" and A.shape[-2] > A.shape[-1])
    return _QR(jnp.zeros(0, A.dtype) if mode == "r" else Q, R)


@matrix_op(at=TOP | METHOD, unique=False)
def geqrf(input: Array) -> Any:
    """QR in LAPACK's form: `R` above the reflectors in one matrix, and the reflectors' scales."""
    check_matrices(input)
    transposed, tau = jnp.linalg.qr(input, mode="raw")
    return _GEQRF(transposed.mT, tau)


def _reflect(reflectors: Array, tau: Array, target: Array, inverse: bool = False) -> Array:
    """`Q @ target` or `Q.mH @ target`, where `Q` is the product of the reflectors.

    That product is `I - V @ T @ V.mH` for a triangular `T`, a form with no loop that JAX can differentiate.
    """
    if tau.shape[:-1] != reflectors.shape[:-2] or tau.ndim == 0 or tau.shape[-1] > min(reflectors.shape[-2:]):
        raise RuntimeError(f"tau of shape {list(tau.shape)} does not suit reflectors of shape {list(reflectors.shape)}")
    stored = reflectors[..., : tau.shape[-1]]
    V = jnp.tril(stored, -1) + identity_like(stored)
    scales = (jnp.conj(tau) if inverse else tau)[..., None]
    return target - V @ substitute(scales * (adjoint(V) @ V), scales * (adjoint(V) @ target), lower=inverse, unit=True)


@matrix_op(node="LinalgHouseholderProductBackward0")
def householder_product(input: Array, tau: Array) -> Array:
    """The first columns of the product of the reflectors from `geqrf`."""
    check_matrices(input)
    if input.shape[-2] < input.shape[-1]:
        raise RuntimeError(
            "the input needs at least as many rows as columns, but is {} by {}".format(*input.shape[-2:])
        )
    return _reflect(input, tau, identity_like(input))


@matrix_op(at=TOP | METHOD)
def ormqr(input: Array, input2: Array, input3: Array, left: bool = True, transpose: bool = False) -> Array:
    """Multiply `input3` by the `Q` of `geqrf`'s results `input` and `input2`, or by its adjoint."""
    check_matrices(input, input3)
    if input3.shape[:-2] != input.shape[:-2] or input3.shape[-2 if left else -1] != input.shape[-2]:
        raise RuntimeError(f"reflectors of shape {list(input.shape)} cannot multiply shape {list(input3.shape)}")
    if left:
        return _reflect(input, input2, input3, transpose)
    return adjoint(_reflect(input, input2, adjoint(input3), not transpose))
