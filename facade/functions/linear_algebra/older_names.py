"""The spellings from before `linalg`, where their arguments or results differ from its own."""

from __future__ import annotations

from typing import Any

from facade.core.declare import composite, named_results
from facade.core.tensor import Tensor
from facade.functions.linear_algebra.cholesky import cholesky as linalg_cholesky
from facade.functions.linear_algebra.least_squares import pinv
from facade.functions.linear_algebra.lu import det as linalg_det
from facade.functions.linear_algebra.lu import lu_factor_ex
from facade.functions.linear_algebra.lu import lu_solve as linalg_lu_solve
from facade.functions.linear_algebra.lu import slogdet as linalg_slogdet
from facade.functions.linear_algebra.qr import householder_product
from facade.functions.linear_algebra.qr import qr as linalg_qr
from facade.functions.linear_algebra.singular_values import svd as linalg_svd
from facade.functions.linear_algebra.singular_values import svdvals
from facade.functions.linear_algebra.solving import inv

_QR = named_results("qr", "Q R")
_SVD = named_results("svd", "U S V")


@composite(out=True)
def cholesky(input: Tensor, upper: bool = False) -> Tensor:
    """`linalg.cholesky`."""
    return linalg_cholesky(input, upper=upper)


@composite(out=True)
def qr(input: Tensor, some: bool = True) -> Any:
    """`linalg.qr`, reduced if `some` and complete if not."""
    return _QR(*linalg_qr(input, "reduced" if some else "complete"))


@composite(out=True)
def svd(input: Tensor, some: bool = True, compute_uv: bool = True) -> Any:
    """`linalg.svd`, but reduced by default and with `V` for `Vh`. Without `compute_uv`, `U` and `V` are zeros."""
    if compute_uv:
        U, S, Vh = linalg_svd(input, not some)
        return _SVD(U, S, Vh.mH)
    S = svdvals(input)
    U, V = (input.new_zeros(*input.shape[:-2], size, size) for size in input.shape[-2:])
    return _SVD(U, S, V)


@composite(out=True)
def lu(A: Tensor, pivot: bool = True, get_infos: bool = False) -> tuple[Tensor, ...]:
    """`linalg.lu_factor_ex`, whose `info` is given only with `get_infos`."""
    result = lu_factor_ex(A, pivot=pivot)
    return result if get_infos else result[:2]


@composite(out=True)
def lu_solve(input: Tensor, LU_data: Tensor, LU_pivots: Tensor) -> Tensor:
    """`linalg.lu_solve`, with the right-hand side first."""
    return linalg_lu_solve(LU_data, LU_pivots, input)


@composite(out=True)
def det(input: Tensor) -> Tensor:
    """`linalg.det`."""
    return linalg_det(input)


@composite(out=True)
def slogdet(input: Tensor) -> Any:
    """`linalg.slogdet`."""
    return linalg_slogdet(input)


@composite(out=True)
def inverse(input: Tensor) -> Tensor:
    """`linalg.inv`."""
    return inv(input)


@composite(out=True)
def orgqr(input: Tensor, input2: Tensor) -> Tensor:
    """`linalg.householder_product`."""
    return householder_product(input, input2)


@composite()
def pinverse(input: Tensor, rcond: float = 1e-15) -> Tensor:
    """`linalg.pinv`, with a smaller default tolerance."""
    return pinv(input, rcond)
