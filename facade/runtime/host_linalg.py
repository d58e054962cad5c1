"""NumPy rules for factorisations.

These call the same LAPACK routines as XLA does on the CPU, so signs, pivots and failures are the same too.
NumPy's own would not do: it works in double precision, and so rounds differently. XLA does flush subnormal numbers to
zero, so where any basis is right, as for the null space of a matrix of ones, the two can pick different ones.

From JAX 0.12.2, XLA has a LAPACK of its own. It spreads NaN differently, so matrices with one are then left to XLA.
`choices.py` has what else is.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import jax
import numpy as np
from scipy import linalg  # Here, where its tenth of a second does not hold up the first factorisation.

from facade.runtime.host_types import Allowance, Function, Rule, Unsupported
from facade.runtime.listings import Step

XLA_HAS_ITS_OWN_LAPACK = jax.__version_info__ >= (0, 12, 2)
_COST_PER_MATRIX = 20
# JAX's options that choose another method, or ask for only a part of the result.
_OTHER_METHODS = ("algorithm", "implementation", "pivoting", "subset_by_index")


def _routine(name: str, matrix: Any) -> Any:
    return linalg.get_lapack_funcs(name, dtype=matrix.dtype)


def _for_each(function: Callable[..., Sequence[Any]], rank: int = 2) -> Rule:
    """The rule for a batch, from a function of a step's parameters and one member of each operand."""

    def rule(step: Step) -> Function:
        if any(step.params.get(name) for name in _OTHER_METHODS) or not all(v.size for v in step.operands):
            raise Unsupported
        batch = step.operands[0].shape[:-rank]
        cost = _COST_PER_MATRIX * (math.prod(batch) - 1)
        allowance = Allowance(cost)

        def run(*operands: Any) -> Any:
            allowance.spend(cost)
            if XLA_HAS_ITS_OWN_LAPACK and not np.isfinite(operands[0]).all():
                raise Unsupported
            results = [np.empty(result.shape, result.dtype) for result in step.results]
            for index in np.ndindex(batch):
                try:
                    parts = function(step.params, *(operand[index] for operand in operands))
                except (ValueError, np.linalg.LinAlgError):  # SciPy refuses NaN and infinity, or did not converge.
                    raise Unsupported from None
                for result, part in zip(results, parts, strict=True):
                    result[index] = part
            return results if step.primitive.multiple_results else results[0]

        return run

    return rule


def _cholesky(params: Any, A: Any) -> list[Any]:
    factor, info = _routine("potrf", A)(A, lower=True, clean=False)
    return [factor if info == 0 else complex(math.nan, math.nan) if A.dtype.kind == "c" else math.nan]


def _permutation(swaps: Any, size: int) -> list[int]:
    order = list(range(size))
    for row, other in enumerate(swaps.tolist()):
        if not 0 <= other < size:
            raise Unsupported
        order[row], order[other] = order[other], order[row]
    return order


def _lu(params: Any, A: Any) -> list[Any]:
    factors, swaps, _ = _routine("getrf", A)(A)
    return [factors, swaps, _permutation(swaps, len(A))]


def _triangular_solve(params: Any, A: Any, B: Any) -> list[Any]:
    solve, A = linalg.get_blas_funcs("trsm", dtype=A.dtype), A.conj() if params["conjugate_a"] else A
    right, unit = not params["left_side"], params["unit_diagonal"]
    return [solve(1, A, B, side=right, lower=params["lower"], trans_a=params["transpose_a"], diag=unit)]


def _qr(params: Any, A: Any) -> Any:
    return linalg.qr(A, mode="full" if params["full_matrices"] else "economic")


def _svd(params: Any, A: Any) -> list[Any]:
    if not params["compute_uv"]:
        return [linalg.svd(A, compute_uv=False)]
    U, S, Vh = linalg.svd(A, full_matrices=params["full_matrices"])
    return [S, U, Vh]


def _eigh(params: Any, A: Any) -> Any:
    return linalg.eigh(A, lower=params["lower"], driver="evd")[::-1]


def _eig(params: Any, A: Any) -> Any:
    left, right = params["compute_left_eigenvectors"], params["compute_right_eigenvectors"]
    found = linalg.eig(A, left=left, right=right)
    return found if left or right else [found]


LINALG_RULES: dict[str, Rule] = {
    "cholesky": _for_each(_cholesky),
    "eig": _for_each(_eig),
    "eigh": _for_each(_eigh),
    "geqrf": _for_each(lambda params, A: linalg.qr(A, mode="raw")[0]),
    "lu": _for_each(_lu),
    "lu_pivots_to_permutation": _for_each(lambda params, swaps: [_permutation(swaps, params["permutation_size"])], 1),
    "qr": _for_each(_qr),
    "svd": _for_each(_svd),
    "triangular_solve": _for_each(_triangular_solve),
}
