"""Approximate SVD and PCA by random projection, after Halko, Martinsson and Tropp (2011)."""

from __future__ import annotations

from facade.core.declare import TOP, composite
from facade.core.tensor import Tensor
from facade.functions.linear_algebra.qr import qr
from facade.functions.linear_algebra.singular_values import svd

_DEFAULT_RANK = 6


@composite(at=TOP)
def svd_lowrank(
    A: Tensor, q: int | None = _DEFAULT_RANK, niter: int | None = 2, M: Tensor | None = None
) -> tuple[Tensor, Tensor, Tensor]:
    """Estimates of `U`, `S` and `V` for the `q` largest singular values of `A - M`, refined `niter` times."""
    A = A if M is None else A - M
    basis = qr(A @ A.new_empty(A.shape[-1], _DEFAULT_RANK if q is None else q).normal_()).Q
    for _ in range(2 if niter is None else niter):
        basis = qr(A @ qr(A.mH @ basis).Q).Q
    U, S, Vh = svd(basis.mH @ A, full_matrices=False)
    return basis @ U, S, Vh.mH


@composite(at=TOP)
def pca_lowrank(A: Tensor, q: int | None = None, center: bool = True, niter: int = 2) -> tuple[Tensor, Tensor, Tensor]:
    """`svd_lowrank` of samples in rows, less their mean if `center`. `V` holds the principal directions."""
    most = min(A.shape[-2:])
    if niter < 0 or not (q is None or 0 <= q <= most):
        raise ValueError(f"pca_lowrank: q must be from 0 to {most} and niter at least 0, but got {q} and {niter}")
    A = A if A.is_complex() or A.is_floating_point() else A.float()
    return svd_lowrank(A, min(_DEFAULT_RANK, most) if q is None else q, niter, A.mean(-2, True) if center else None)
