"""Powers and exponentials of matrices."""

from __future__ import annotations

import math

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import loops
from facade.core.declare import LINALG, METHOD, TOP, op
from facade.core.kernels import Array, require
from facade.core.promotion import INT_TO_LONG, MATCHING, MATCHING_FLOAT
from facade.functions.linear_algebra.matrices import check_matrices, identity_like
from facade.functions.linear_algebra.solving import invert
from facade.functions.operands import is_inexact
from facade.runtime import choices

# Twenty terms of the series reach rounding error up to these 1-norms, by bytes in a real number.
_SERIES_TERMS = 20
_SERIES_NORM = {4: 3.0, 8: 1.25}
# A loop needs a fixed length to be differentiated. The steps that are not needed are skipped.
_MAX_SQUARINGS = 40


@op(promote=MATCHING, refuse="bool", at=TOP | METHOD | LINALG, node="MmBackward0")
@choices.cancelling
def matrix_power(input: Array, n: int) -> Array:
    """A square matrix multiplied by itself `n` times. A negative `n` takes powers of the inverse."""
    if input.ndim < 2 or input.shape[-2] != input.shape[-1]:
        raise RuntimeError(f"expected square matrices, but the shape is {list(input.shape)}")
    if n < 0 and not is_inexact(input):
        raise RuntimeError(f"a negative power needs floating-point or complex matrices, not {input.dtype}")
    return jnp.linalg.matrix_power(invert(input)[0] if n < 0 else input, abs(n))


def _exponential_series(A: Array) -> Array:
    """Taylor's series, as a polynomial in the fourth power of `A`: seven products in all."""
    square = A @ A
    powers, fourth = jnp.stack([identity_like(A), A, square, square @ A]), square @ square
    factors = np.array([1 / math.factorial(k) for k in range(_SERIES_TERMS)], A.dtype).reshape(-1, 4)
    *lower, total = jnp.tensordot(factors, powers, 1, precision="highest")
    for four_terms in reversed(lower):
        total = four_terms + fourth @ total
    return total


@op(promote=MATCHING_FLOAT, at=TOP | METHOD | LINALG, out=False, node="LinalgMatrixExpBackward0")
def matrix_exp(input: Array) -> Array:
    """The exponential of a square matrix."""
    # `jax.scipy.linalg.expm` scales too little, and loses three digits on some small matrices.
    check_matrices(input, square=True)
    if input.shape[-1] <= 1:
        return jnp.exp(input)
    norm = jnp.abs(lax.stop_gradient(input)).sum(-2, keepdims=True).max(-1, keepdims=True)
    limits = (_SERIES_NORM[norm.dtype.itemsize] * 2.0 ** np.arange(_MAX_SQUARINGS + 1)).astype(norm.dtype)
    passed = (norm >= limits) & jnp.isfinite(norm)
    squarings = passed.sum(-1, jnp.int32, keepdims=True)
    require(squarings <= _MAX_SQUARINGS, NotImplementedError, "a matrix with a norm above 1e12 is not supported")

    def square(result: Array, done: Array) -> tuple[Array, None]:
        more = done < squarings
        # Matrices that are finished are kept out of the product, where they could overflow and spoil the gradient.
        active = jnp.where(more, result, 0)
        return lax.cond(more.any(), lambda: jnp.where(more, active @ active, result), lambda: result), None

    start = _exponential_series(input * jnp.where(passed, norm.dtype.type(0.5), 1).prod(-1, keepdims=True))
    return loops.scan(square, start, jnp.arange(_MAX_SQUARINGS, dtype=squarings.dtype))[0]


def _increasing_powers(x: Array, count: int) -> Array:
    repeated = jnp.broadcast_to(x[..., None], (*x.shape, count))
    return jnp.cumprod(jnp.where(jnp.arange(count) == 0, 1, repeated), -1)


@op(promote=INT_TO_LONG, refuse="bool", at=LINALG, name="vander", out=False, node="CatBackward0")
def linalg_vander(x: Array, *, N: int | None = None) -> Array:
    """The Vandermonde matrix, whose `N` columns are the powers of `x` from 0 upwards."""
    x = jnp.atleast_1d(x)
    count = x.shape[-1] if N is None else N
    if count <= 1:
        raise RuntimeError(f"N must be greater than 1, but it is {count}")
    return _increasing_powers(x, count)


@op(promote=INT_TO_LONG, at=TOP, out=False, node="FlipBackward0")
def vander(x: Array, N: int | None = None, increasing: bool = False) -> Array:
    """The Vandermonde matrix, whose `N` columns are the powers of `x` down to 0, or up from it."""
    if x.ndim != 1 or (N is not None and N < 0):
        raise RuntimeError(f"expected a 1D tensor and an N of at least 0, but got shape {list(x.shape)} and N={N}")
    powers = _increasing_powers(x, len(x) if N is None else N)
    return powers if increasing else powers[:, ::-1]
