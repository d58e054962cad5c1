"""Solves a large batch of tiny triangular systems in one loop, where XLA would call BLAS for each."""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.runtime.cpu.layouts import Laid, store
from facade.runtime.listings import Step

_MAX_ROWS, _MANY = 4, 512


def triangular_solve(step: Step, a: Laid, b: Laid) -> Laid | None:
    """The batch is put innermost, so that each row of the solution is a few operations on long vectors."""
    *batch, size, _ = a.shape
    if size > _MAX_ROWS or math.prod(batch) < _MANY or a.array.dtype not in (np.float32, np.float64):
        return None
    rank, left = len(a.shape), step.params["left_side"]
    by_rows, by_columns = (rank - 2, rank - 1, *range(rank - 2)), (rank - 1, rank - 2, *range(rank - 2))
    transposed = step.params["transpose_a"] == left  # `X @ A = B` is `A.T @ X.T = B.T`.
    order = by_rows if left else by_columns
    matrix, sides = a.to(by_columns if transposed else by_rows), b.to(order)
    solved: dict[int, Array] = {}
    for row in range(size)[:: 1 if step.params["lower"] != transposed else -1]:
        rest = sides[row]
        for column, known in solved.items():
            rest = rest - matrix[row, column] * known
        solved[row] = store(rest if step.params["unit_diagonal"] else rest / matrix[row, row])
    return Laid(store(jnp.stack([solved[row] for row in range(size)])), order)
