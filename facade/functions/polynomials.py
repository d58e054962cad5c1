"""Orthogonal polynomials, each evaluated by its three-term recurrence. The degree can differ by element."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp

from facade.core import loops
from facade.core.declare import SPECIAL, op
from facade.core.kernels import Array, Operand
from facade.core.promotion import INT_TO_FLOAT
from facade.functions.operands import checked, some_tensor

_State = tuple[Array, Array, Array]


def _recur(linear: Array, following: Callable[[Array, Array, Array], Array], n: Array) -> Array:
    """Degree 0 is 1, degree 1 is `linear`, and `following(k, previous, current)` gives degree k + 1."""

    def unfinished(state: _State) -> Array:
        k, _, current = state
        return (k < n) & ~jnp.isnan(current)

    def advance(state: _State) -> _State:
        k, previous, current = state
        return (
            k + 1,
            current,
            jnp.where(unfinished(state), following(k.astype(linear.dtype), previous, current), current),
        )

    start = jnp.ones((), jnp.int64), jnp.ones_like(linear), linear
    *_, result = loops.while_loop(lambda state: unfinished(state).any(), advance, start)
    return jnp.where(n > 0, result, n == 0)


def _chebyshev(kind: str, x: Array, n: Array) -> Array:
    """From -1 to 1, a high degree takes the trigonometric form, so that its cost does not grow with the degree."""
    degree, angle = n.astype(x.dtype), jnp.arccos(x)
    forms: dict[str, Callable[[], tuple[Any, ...]]] = {
        "t": lambda: (x, jnp.cos(degree * angle), 1, 1),
        "u": lambda: (2 * x, jnp.sin((degree + 1) * angle) / jnp.sin(angle), degree + 1, degree + 1),
        "v": lambda: (2 * x - 1, jnp.cos((degree + 0.5) * angle) / jnp.cos(angle / 2), 1, 2 * degree + 1),
        "w": lambda: (2 * x + 1, jnp.sin((degree + 0.5) * angle) / jnp.sin(angle / 2), 2 * degree + 1, 1),
    }
    linear, inside, at_one, at_minus_one = forms[kind]()
    closed = jnp.where(x == 1, at_one, jnp.where(x == -1, jnp.where(n % 2, -at_minus_one, at_minus_one), inside))
    direct = (jnp.abs(x) <= 1) & (n > 8)
    return jnp.where(direct, closed, _recur(linear, lambda k, p, q: 2 * x * q - p, jnp.where(direct, 0, n)))


def _shifted_chebyshev(kind: str, x: Array, n: Array) -> Array:
    return _chebyshev(kind, 2 * x - 1, n)


def _hermite(scale: int, x: Array, n: Array) -> Array:
    result = _recur(scale * x, lambda k, p, q: scale * (x * q - k * p), n)
    return jnp.where(n > (512 if x.dtype == jnp.float64 else 128), jnp.nan, result)  # PyTorch gives up here.


def _laguerre(x: Array, n: Array) -> Array:
    degree = jnp.where(x == 0, jnp.minimum(n, 0), n)
    return _recur(1 - x, lambda k, p, q: ((2 * k + (1 - x)) * q - k * p) / (k + 1), degree)


def _legendre(x: Array, n: Array) -> Array:
    degree = jnp.where((jnp.abs(x) == 1) & (n > 0), n % 2, n)
    return _recur(x, lambda k, p, q: ((2 * k + 1) * x * q - k * p) / (k + 1), degree)


def _declare(name: str, polynomial: Callable[[Array, Array], Array], title: str) -> None:
    def kernel(x: Operand, n: Operand) -> Array:
        degree = jnp.where(jnp.abs(n) < 2.0**63, n, -1).astype(jnp.int64)
        return polynomial(*jnp.broadcast_arrays(x, degree))

    kernel.__doc__ = f"The {title} of degree `n`, or zero if `n` is negative. As in PyTorch, it has no gradient."
    promote = checked(INT_TO_FLOAT, some_tensor)
    op(promote=promote, refuse="complex", differentiable=False, at=SPECIAL, name=name)(kernel)


for _kind, _ordinal in zip("tuvw", ("first", "second", "third", "fourth"), strict=True):
    _title = f"Chebyshev polynomial of the {_ordinal} kind"
    _declare(f"chebyshev_polynomial_{_kind}", partial(_chebyshev, _kind), _title)
    _declare(f"shifted_chebyshev_polynomial_{_kind}", partial(_shifted_chebyshev, _kind), f"shifted {_title}")
_declare("hermite_polynomial_h", partial(_hermite, 2), "physicists' Hermite polynomial")
_declare("hermite_polynomial_he", partial(_hermite, 1), "probabilists' Hermite polynomial")
_declare("laguerre_polynomial_l", _laguerre, "Laguerre polynomial")
_declare("legendre_polynomial_p", _legendre, "Legendre polynomial")
