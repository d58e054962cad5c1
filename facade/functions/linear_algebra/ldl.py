"""The LDL factorisation of symmetric or Hermitian matrices that need not be definite.

JAX has no primitive for it, so this is Bunch and Kaufman's method, with results in LAPACK's form. `D` has blocks
of size 1 and 2. A block's last row was swapped with the row that its pivot names, and a block of 2 has two
equal, negative pivots.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp

from facade.core import loops
from facade.core.declare import named_results
from facade.core.kernels import Array, Raw, require_in_range
from facade.functions.linear_algebra.matrices import (
    adjoint,
    check_matrices,
    check_system,
    hermitian_from_lower,
    matrix_op,
    require_nonsingular,
    substitute,
)

_LDL_FACTOR = named_results("linalg_ldl_factor", "LD pivots")
_LDL_FACTOR_EX = named_results("linalg_ldl_factor_ex", "LD pivots info")
# The threshold that minimises the bound on how much elements can grow.
_ALPHA = (1 + 17**0.5) / 8


class _Progress(NamedTuple):
    column: Array
    remainder: Array
    """What is left to factor, with zeros in the finished rows and columns."""
    factors: Array
    pivots: Array
    info: Array


def _mirrored(A: Array, hermitian: bool) -> Array:
    return adjoint(A) if hermitian else A.mT


def _whole(lower: Array, hermitian: bool) -> Array:
    return hermitian_from_lower(lower) if hermitian else jnp.tril(lower) + jnp.tril(lower, -1).mT


def _swap(places: Array, first: Array, second: Array) -> Array:
    return jnp.where(places == first, second, jnp.where(places == second, first, places))


def _choose_pivot(remainder: Array, column: Array, places: Array) -> tuple[Array, Array]:
    """The size of the next block, and the row to swap into its last place."""
    sizes = jnp.abs(remainder.real) + jnp.abs(remainder.imag)
    below = jnp.where(places > column, sizes[:, column], 0)
    rival = jnp.argmax(below).astype(jnp.int32)
    own, in_column, in_row = sizes[column, column], below[rival], jnp.where(places == rival, 0, sizes[rival]).max()
    must_swap = (own < _ALPHA * in_column) & (own < _ALPHA * in_column * (in_column / in_row))
    needs_two = must_swap & (sizes[rival, rival] < _ALPHA * in_row)
    return 1 + needs_two.astype(jnp.int32), jnp.where(must_swap, rival, column)


def _eliminate_block(state: _Progress, hermitian: bool) -> _Progress:
    column, places = state.column, jnp.arange(len(state.pivots), dtype=jnp.int32)
    width, row = _choose_pivot(state.remainder, column, places)
    order = _swap(places, column + width - 1, row)
    remainder = state.remainder[order][:, order]

    # A block of 1 is handled as a block of 2 whose second column is that of the identity.
    pair = jnp.arange(2, dtype=jnp.int32)
    selector = ((places[:, None] == column + pair) & (pair < width)).astype(remainder.dtype)
    columns = remainder @ selector
    block = selector.T @ columns
    singular = (width == 1) & ~(jnp.abs(block[0, 0]) > 0)
    block = jnp.where(singular, 0, block) + jnp.diag(singular | (pair >= width)).astype(block.dtype)
    unfinished = (places >= column + width)[:, None]
    multipliers = jnp.where(unfinished, columns, 0) @ jnp.linalg.inv(block)
    return _Progress(
        column + width,
        jnp.where(unfinished & unfinished.T, remainder - multipliers @ _mirrored(columns, hermitian), 0),
        state.factors + jnp.where(unfinished, multipliers, columns) @ selector.T,
        jnp.where(places >= column, jnp.where(width == 1, row + 1, -row - 1), state.pivots),
        jnp.where(singular & (state.info == 0), column + 1, state.info),
    )


def _factor_one(A: Array, hermitian: bool) -> tuple[Array, Array, Array]:
    size, zero = len(A), jnp.zeros((), jnp.int32)
    state = _Progress(zero, _whole(A, hermitian), jnp.zeros_like(A), jnp.zeros(size, jnp.int32), zero)
    if size:
        eliminate = partial(_eliminate_block, hermitian=hermitian)
        state = loops.while_loop(lambda state: state.column < size, eliminate, state)
    return jnp.tril(state.factors), state.pivots, state.info


def _factor(A: Array, hermitian: bool, checked: bool) -> tuple[Array, Array, Array]:
    check_matrices(A, square=True)
    LD, pivots, info = jnp.vectorize(partial(_factor_one, hermitian=hermitian), signature="(n,n)->(n,n),(n),()")(A)
    if checked:
        require_nonsingular(info, RuntimeError)
    return LD, pivots, info


@matrix_op()
def ldl_factor(input: Array, *, hermitian: bool = False) -> Any:
    """The LDL factors of a symmetric or Hermitian matrix in one matrix, and the pivots, for `ldl_solve`."""
    return _LDL_FACTOR(*_factor(input, hermitian, checked=True)[:2])


@matrix_op()
def ldl_factor_ex(input: Array, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    """`ldl_factor`, with the place of the first zero pivot (or 0) in place of an error."""
    return _LDL_FACTOR_EX(*_factor(input, hermitian, check_errors))


def _solve_one(LD: Array, pivots: Array, B: Array, hermitian: bool) -> Array:
    places = jnp.arange(len(LD), dtype=jnp.int32)
    opens_pair = (pivots < 0) & (jnp.cumsum(pivots < 0) % 2 == 1)
    block_start = places - ((pivots < 0) & ~opens_pair)
    in_block = block_start[:, None] == block_start
    partners = jnp.where(opens_pair, places, jnp.abs(pivots).astype(jnp.int32) - 1)

    def swap_rows(row: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # Applying each swap to the columns before it too turns the stored factors into one triangle.
        (L, order), swap = state, _swap(places, row, partners[row])
        return jnp.where(places < block_start[row], L[swap], L), order[swap]

    L, order = loops.repeat(jnp.int32(len(LD)), swap_rows, (jnp.where(in_block, 0, LD), places))
    X = substitute(L, B[order], lower=True, unit=True)
    X = jnp.linalg.solve(_whole(jnp.where(in_block, LD, 0), hermitian), X)
    return substitute(_mirrored(L, hermitian), X, lower=False, unit=True)[jnp.argsort(order)]


@matrix_op()
def ldl_solve(LD: Array, pivots: Raw, B: Array, *, hermitian: bool = False) -> Array:
    """Solve `A @ X = B` from `ldl_factor(A)`."""
    check_system(LD, B)
    if pivots.shape != LD.shape[:-1] or not jnp.issubdtype(pivots.dtype, jnp.integer):
        raise RuntimeError(
            f"expected integer pivots of shape {list(LD.shape[:-1])}, not {pivots.dtype}{list(pivots.shape)}"
        )
    require_in_range(jnp.abs(pivots), 1, LD.shape[-1] + 1, "a pivot of size {} is out of range", RuntimeError)
    if LD.shape[-1] == 0:
        return LD @ B
    solve = jnp.vectorize(partial(_solve_one, hermitian=hermitian), signature="(n,n),(n),(n,k)->(n,k)")
    return solve(LD, pivots, B)
