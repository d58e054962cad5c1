"""The LDL factorisation of symmetric or Hermitian matrices that need not be definite.

JAX has no primitive for it, so this is Bunch and Kaufman's method, with results in LAPACK's form. `D` has blocks
of size 1 and 2. A block's last row was swapped with the row that its pivot names, and a block of 2 has two
equal, negative pivots.

Batches are written out, and `lax` is preferred to `jnp`, because the trace would otherwise take several times as long.
"""

from __future__ import annotations

from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import loops
from facade.core.declare import named_results
from facade.core.kernels import Array, Raw, require_in_range
from facade.functions.linear_algebra.matrices import (
    adjoint,
    check_matrices,
    check_system,
    diagonal,
    hermitian_from_lower,
    matrix_op,
    require_nonsingular,
    rows_and_columns,
    substitute,
    with_common_batch,
)
from facade.functions.sorting import elements_at
from facade.functions.tangents import only_where

_LDL_FACTOR = named_results("linalg_ldl_factor", "LD pivots")
_LDL_FACTOR_EX = named_results("linalg_ldl_factor_ex", "LD pivots info")
# The threshold that minimises the bound on how much elements can grow.
_ALPHA = (1 + 17**0.5) / 8
_ONE = np.int32(1)


class _Progress(NamedTuple):
    """Where there is one number for each matrix, it has a last axis of size 1."""

    column: Array
    remainder: Array
    """What is left to factor, with zeros in the finished rows and columns."""
    factors: Array
    pivots: Array
    first_zero: Array
    """The first column whose pivot was zero, or else the matrix's size."""


def _mirrored(A: Array, hermitian: bool) -> Array:
    return adjoint(A) if hermitian else A.mT


def _on_or_below_diagonal(A: Array) -> Array:
    return lax.ge(*rows_and_columns(A))


def _whole(lower: Array, hermitian: bool) -> Array:
    return hermitian_from_lower(lower) if hermitian else lax.select(_on_or_below_diagonal(lower), lower, lower.mT)


def _constant(numbers: Any, like: Array) -> np.ndarray:
    return np.array(numbers, like.dtype, ndmin=like.ndim)


def _places(pivots: Array) -> Array:
    return lax.broadcasted_iota(jnp.int32, pivots.shape, pivots.ndim - 1)


def _swap(places: Array, first: Array, second: Array) -> Array:
    either = lax.bitwise_or(lax.eq(places, first), lax.eq(places, second))
    return lax.select(either, lax.sub(lax.add(first, second), places), places)


def _rows(A: Array, order: Array) -> Array:
    return elements_at(A, lax.expand_dims(order, [-1]), -2)


def _greatest(sizes: Array) -> Array:
    return lax.expand_dims(lax.reduce_max(sizes, [sizes.ndim - 1]), [-1])


def _choose_pivot(remainder: Array, column: Array, places: Array) -> tuple[Array, Array, Array]:
    """Whether the next block can be inverted, whether it has size 2, and the row to swap into its last place."""
    sizes = jnp.abs(remainder.real) + jnp.abs(remainder.imag) if jnp.iscomplexobj(remainder) else lax.abs(remainder)
    alpha, zero = np.array([_ALPHA, 0], sizes.dtype)

    def row(number: Array) -> tuple[Array, Array, Array]:
        """The size of its diagonal element, its other sizes, and the greatest of those."""
        found = lax.squeeze(_rows(sizes, number), [-2])
        others = only_where(lax.ne(places, number), found)
        return elements_at(found, number, -1), others, _greatest(others)

    own, below, in_column = row(column)
    rival = lax.expand_dims(lax.argmax(below, below.ndim - 1, jnp.int32), [-1])
    rivals_own, _, in_row = row(rival)
    enough = lax.mul(alpha, in_column)
    must_swap = lax.lt(own, lax.min(enough, lax.mul(enough, lax.div(in_column, in_row))))
    needs_two = lax.bitwise_and(must_swap, lax.lt(rivals_own, lax.mul(alpha, in_row)))
    return lax.bitwise_or(must_swap, lax.gt(own, zero)), needs_two, lax.select(must_swap, rival, column)


def _inverse_of_two_by_two(block: Array) -> Array:
    axes = (block.ndim - 2, block.ndim - 1)
    # Without a scale, the determinant could overflow.
    scale = lax.expand_dims(lax.reduce_max(lax.abs(block), axes), axes).astype(block.dtype)
    scaled = lax.div(block, scale)
    cofactors = lax.mul(lax.rev(scaled, axes), _constant([[1, -1], [-1, 1]], block))
    determinant = lax.expand_dims(lax.reduce_sum(lax.mul(scaled, cofactors), axes[1:]), [-1])
    return lax.div(cofactors.mT, lax.mul(determinant, scale))


def _eliminate_block(state: _Progress, hermitian: bool) -> _Progress:
    """A matrix that is finished before the others of its batch is left as it is."""
    column, places, last = state.column, _places(state.pivots), np.int32(state.pivots.shape[-1] - 1)
    is_usable, is_pair, row = _choose_pivot(state.remainder, lax.min(column, last), places)
    end = lax.add(column, is_pair.astype(jnp.int32))
    order = _swap(places, lax.min(end, last), row)
    remainder = elements_at(_rows(state.remainder, order), lax.expand_dims(order, [-2]), -1)

    # A block of 1 is handled as a block of 2 whose second column is that of the identity.
    in_use = lax.expand_dims(lax.concatenate([is_usable, is_pair], places.ndim - 1), [-1])
    offsets = lax.expand_dims(lax.sub(places, column), [-2])
    selector = lax.bitwise_and(lax.eq(offsets, _constant([[0], [1]], offsets)), in_use).astype(remainder.dtype)
    columns = lax.batch_matmul(remainder, selector.mT)
    padding = lax.mul(lax.bitwise_not(in_use).astype(columns.dtype), _constant(np.eye(2), columns))
    inverse = _inverse_of_two_by_two(lax.add(lax.batch_matmul(selector, columns), padding))
    remains = lax.gt(places, end)
    unfinished, rows_left = (lax.broadcast_in_dim(remains, x.shape, range(places.ndim)) for x in (columns, remainder))
    multipliers = lax.batch_matmul(only_where(unfinished, columns), inverse)
    left_over = lax.sub(remainder, lax.batch_matmul(multipliers, _mirrored(columns, hermitian)))
    pivot, following = lax.select(is_pair, lax.bitwise_not(row), lax.add(row, _ONE)), lax.add(end, _ONE)
    return _Progress(
        following,
        only_where(lax.bitwise_and(rows_left, rows_left.mT), left_over),
        lax.add(state.factors, lax.batch_matmul(lax.select(unfinished, multipliers, columns), selector)),
        lax.select(lax.ge(places, column), jnp.broadcast_to(pivot, places.shape), state.pivots),
        lax.select(is_usable, state.first_zero, lax.min(state.first_zero, column)),
    )


def _factor(A: Array, hermitian: bool, checked: bool) -> tuple[Array, Array, Array]:
    check_matrices(A, square=True)
    size, counts = np.int32(A.shape[-1]), (*A.shape[:-2], 1)
    column, first_zero, pivots = (
        lax.broadcast(np.int32(n), shape) for n, shape in ((0, counts), (size, counts), (0, A.shape[:-1]))
    )
    state = _Progress(column, _whole(A, hermitian), jnp.zeros_like(A), pivots, first_zero)
    if A.size:
        eliminate = partial(_eliminate_block, hermitian=hermitian)
        state = loops.while_loop(
            lambda state: lax.lt(lax.reduce_min(state.column, range(column.ndim)), size), eliminate, state
        )
    info = lax.rem(lax.add(state.first_zero.squeeze(-1), _ONE), size + 1)
    if checked:
        require_nonsingular(info, RuntimeError)
    return only_where(_on_or_below_diagonal(A), state.factors), state.pivots, info


@matrix_op()
def ldl_factor(input: Array, *, hermitian: bool = False) -> Any:
    """The LDL factors of a symmetric or Hermitian matrix in one matrix, and the pivots, for `ldl_solve`."""
    return _LDL_FACTOR(*_factor(input, hermitian, checked=True)[:2])


@matrix_op()
def ldl_factor_ex(input: Array, *, hermitian: bool = False, check_errors: bool = False) -> Any:
    """`ldl_factor`, with the place of the first zero pivot (or 0) in place of an error."""
    return _LDL_FACTOR_EX(*_factor(input, hermitian, check_errors))


def _divided_by_blocks(X: Array, D: Array, mates: Array, paired: Array) -> Array:
    """Solve with a block diagonal. `mates` has the other row of each block of 2, and `paired` marks those blocks."""
    paired = paired[..., None]
    across = only_where(paired, elements_at(D, mates[..., None], -1), 1)
    own, X = diagonal(D)[..., None] / across, X / across
    other = only_where(paired, _rows(own, mates), 1)
    return (other * X - only_where(paired, _rows(X, mates))) / (own * other - paired)


def _solve(LD: Array, pivots: Array, B: Array, hermitian: bool) -> Array:
    size, paired, places = LD.shape[-1], pivots < 0, _places(pivots)
    opens_pair = paired & (lax.cumsum(paired.astype(jnp.int32), pivots.ndim - 1) & 1).astype(bool)
    block_start = places - (paired ^ opens_pair)
    in_block = block_start[..., None] == block_start[..., None, :]
    named = lax.sub(lax.clamp(_ONE, jnp.abs(pivots).astype(jnp.int32), np.int32(size)), _ONE)
    partners = lax.select(opens_pair, places, named)

    def swap_rows(row: Array, state: tuple[Array, Array]) -> tuple[Array, Array]:
        # Applying each swap to the columns before it too turns the stored factors into one triangle.
        partner, start = (
            lax.dynamic_slice_in_dim(each, row, 1, -1, allow_negative_indices=False) for each in (partners, block_start)
        )
        (L, order), swap = state, _swap(places, row, partner)
        return jnp.where((places < start)[..., None, :], _rows(L, swap), L), elements_at(order, swap, -1)

    L, order = loops.repeat(jnp.int32(size), swap_rows, (only_where(~in_block, LD), places))
    X = substitute(L, _rows(B, order), lower=True, unit=True)
    mates = jnp.minimum(block_start + opens_pair, size - 1)
    X = _divided_by_blocks(X, _whole(LD, hermitian), mates, paired)
    return _rows(substitute(_mirrored(L, hermitian), X, lower=False, unit=True), jnp.argsort(order))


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
    LD, B = with_common_batch(LD, B)
    return _solve(LD, jnp.broadcast_to(pivots, LD.shape[:-1]), B, hermitian)
