"""Bessel functions, and the Airy function.

JAX has only those of kind I. The others come from a power series near zero, and elsewhere from one integral:
K(z) is sqrt(pi / 2z) exp(-z) times the mean of (1 + u / 2z) ** (order - 1/2), for u gamma-distributed with shape
order + 1/2. J and Y are the parts of the same expression at an imaginary z.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.declare import METHOD, SPECIAL, TOP, op
from facade.core.kernels import Array
from facade.core.promotion import INT_TO_FLOAT
from facade.functions.horner import polynomial
from facade.functions.tangents import with_tangents

# With these, each method reaches double precision on its side of the limit.
_SERIES_LIMIT, _SERIES_TERMS, _NODES = 2.0, 14, 48
_SERIES_TERMS_IN_FLOAT32 = 8


@with_tangents(lambda t, y, x: t * _i1(x))
def _i0(x: Array) -> Array:
    return jnp.exp(jnp.abs(x)) * lax.bessel_i0e(x)


@with_tangents(lambda t, y, x: t * jnp.where(x == 0, 0.5, _i0(x) - y / jnp.where(x == 0, 1, x)))
def _i1(x: Array) -> Array:
    return jnp.exp(jnp.abs(x)) * lax.bessel_i1e(x)


@op(promote=INT_TO_FLOAT, refuse="complex", inplace=True, at=TOP | METHOD | SPECIAL)
def i0(input: Array) -> Array:
    """The modified Bessel function of the first kind, of order 0."""
    return _i0(input)


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialI1Backward0")
def i1(input: Array) -> Array:
    """The modified Bessel function of the first kind, of order 1."""
    return _i1(input)


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialI0EBackward0")
def i0e(input: Array) -> Array:
    """`exp(-abs(input)) * i0(input)`, without overflow."""
    return lax.bessel_i0e(input)


@op(promote=INT_TO_FLOAT, refuse="complex", at=SPECIAL, node="SpecialI1EBackward0")
def i1e(input: Array) -> Array:
    """`exp(-abs(input)) * i1(input)`, without overflow."""
    return lax.bessel_i1e(input)


def _powers(x: Array) -> range:
    return range(_SERIES_TERMS if x.dtype == jnp.float64 else _SERIES_TERMS_IN_FLOAT32)


def _series(order: int, x: Array, sign: int) -> tuple[Array, Array]:
    """With a `sign` of -1: J, and pi/2 times Y. With 1: I, and K times (-1) ** (order + 1). The order is 0 or 1."""
    terms = [1 / (math.factorial(k) * math.factorial(k + order)) for k in _powers(x)]
    digammas = [sum(1 / j for j in range(1, k + 1)) - np.euler_gamma for k in range(_SERIES_TERMS + 1)]
    weighted = [term * (digammas[k] + digammas[k + order]) / 2 for k, term in enumerate(terms)]
    square, scale = sign * x * x / 4, x / 2 if order else 1
    first = scale * polynomial(terms, square)
    second = jnp.log(x / 2) * first - scale * polynomial(weighted, square)
    return first, jnp.where(x == 0, sign * jnp.inf, second + sign / x) if order else second


@cache
def _gamma_quadrature(shape: float) -> tuple[Any, Any]:
    """Gauss's nodes and weights for the gamma distribution, from the matrix of its polynomials' recurrence."""
    k = np.arange(_NODES)
    beside = np.sqrt(k[1:] * (k[1:] + shape - 1))
    nodes, vectors = np.linalg.eigh(np.diag(2 * k + shape) + np.diag(beside, -1))
    weights = vectors[0] ** 2
    return nodes[weights > 1e-18], weights[weights > 1e-18]


def _gamma_mean(order: float, x: Array, function: Callable[[Array], Sequence[Array]]) -> list[Array]:
    """The mean of each result of `function(u / 2x)`."""
    shape = (-1, *[1] * x.ndim)
    nodes, weights = (array.astype(x.dtype).reshape(shape) for array in _gamma_quadrature(order + 0.5))
    return [lax.reduce_sum(weights * part, [0]) for part in function(nodes * (0.5 / x))]


def _power(base: Array, exponent: float) -> Array:
    """Square roots are vectorised, and other powers are not."""
    if abs(exponent) != 0.5:
        return base**exponent
    return jnp.sqrt(base) if exponent > 0 else 1 / jnp.sqrt(base)


def _complex_power(y: Array, exponent: float) -> tuple[Array, Array]:
    """The two parts of `(1 + iy) ** exponent`."""
    if abs(exponent) != 0.5:
        size, angle = (1 + y * y) ** (exponent / 2), exponent * jnp.arctan(y)
        return size * jnp.cos(angle), size * jnp.sin(angle)
    size = jnp.sqrt(1 + y * y)
    real = jnp.sqrt((1 + size) / 2)
    return (real, y / 2 / real) if exponent > 0 else (real / size, -y / 2 / (real * size))


def _far_scaled_k(order: float, x: Array) -> Array:
    return jnp.sqrt(math.pi / 2 / x) * _gamma_mean(order, x, lambda y: [_power(1 + y, order - 0.5)])[0]


def _far_hankel(order: float, x: Array) -> tuple[Array, Array]:
    """J and Y, in real arithmetic, which the NumPy tier can do."""
    real, imag = _gamma_mean(order, x, lambda y: _complex_power(y, order - 0.5))
    phase, size = -math.pi / 2 * (order + 0.5), jnp.sqrt(2 / math.pi / x)
    real, imag = _turned(real, imag, math.cos(phase), math.sin(phase))
    # Adding a large `x` to the phase would lose its last digits.
    real, imag = _turned(real, imag, jnp.cos(x), jnp.sin(x))
    return size * real, size * imag


def _turned(real: Array, imag: Array, cos: Array | float, sin: Array | float) -> tuple[Array, Array]:
    return real * cos - imag * sin, real * sin + imag * cos


def _j(order: int, x: Array) -> Array:
    far = _far_hankel(order, jnp.abs(x))[0]
    return jnp.where(jnp.abs(x) < _SERIES_LIMIT, _series(order, x, -1)[0], far * jnp.sign(x) if order else far)


def _y(order: int, x: Array) -> Array:
    return jnp.where(x < _SERIES_LIMIT, 2 / math.pi * _series(order, x, -1)[1], _far_hankel(order, x)[1])


def _scaled_k(order: int, x: Array) -> Array:
    near = (-1) ** (order + 1) * _series(order, x, 1)[1] * jnp.exp(x)
    return jnp.where(x < _SERIES_LIMIT, near, _far_scaled_k(order, x))


def _k(order: int, x: Array) -> Array:
    return _scaled_k(order, x) * jnp.exp(-x)


def _spherical_j0(x: Array) -> Array:
    return jnp.where(x == 0, 1, jnp.where(jnp.isinf(x), 0, jnp.sin(x) / x))


def _airy(x: Array) -> Array:
    def branch(shift: float) -> Array:
        terms = [9.0**-k / (math.factorial(k) * math.gamma(k + shift)) for k in _powers(x)]
        return 3**-shift * polynomial(terms, x * x * x)

    size = jnp.abs(x)
    z = 2 / 3 * size * jnp.sqrt(size)
    j, y = _far_hankel(1 / 3, z)
    decaying = jnp.sqrt(size / 3) / math.pi * _far_scaled_k(1 / 3, z) * jnp.exp(-z)
    waving = jnp.sqrt(size) / 2 * (j - y / math.sqrt(3))
    return jnp.where(z < _SERIES_LIMIT, branch(2 / 3) - x * branch(4 / 3), jnp.where(x > 0, decaying, waving))


def _declare(name: str, function: Callable[[Array], Array], doc: str) -> None:
    def kernel(input: Array) -> Array:
        return function(input)

    kernel.__doc__ = f"{doc} As in PyTorch, it has no gradient."
    op(promote=INT_TO_FLOAT, refuse="complex", differentiable=False, at=SPECIAL, name=name)(kernel)


_declare("airy_ai", _airy, "The Airy function Ai.")
_declare("spherical_bessel_j0", _spherical_j0, "The spherical Bessel function of the first kind, of order 0.")
for _n in (0, 1):
    _declare(f"bessel_j{_n}", partial(_j, _n), f"The Bessel function of the first kind, of order {_n}.")
    _declare(f"bessel_y{_n}", partial(_y, _n), f"The Bessel function of the second kind, of order {_n}.")
    _declare(f"modified_bessel_i{_n}", (_i0, _i1)[_n], f"The same as `i{_n}`.")
    _declare(
        f"modified_bessel_k{_n}", partial(_k, _n), f"The modified Bessel function of the second kind, of order {_n}."
    )
    _declare(f"scaled_modified_bessel_k{_n}", partial(_scaled_k, _n), f"`exp(input) * modified_bessel_k{_n}(input)`.")
