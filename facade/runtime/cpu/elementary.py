"""Elementary functions of float32 arrays as plain arithmetic, where XLA would call the C library for each element.

Each works in float64, takes no branch and rounds once. So its loop is vectorised, and for any operand its result is
within one unit in the last place.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import reduce

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cpu.storing import SMALL
from facade.runtime.listings import Step

# A float32's significand times an integer of this many bits is exact in float64.
_SPARE_BITS = 29
_TURN_BITS = 7 * _SPARE_BITS
_TURNS_PER_RADIAN = 0x145F306DC9C882A53F84EAFA3EA69BB81B6C52B3278872083FC  # 2 ** _TURN_BITS / (2 pi)
*_TURN_PIECES, _SIXTH, _SEVENTH = (
    math.ldexp((_TURNS_PER_RADIAN >> shift) % (1 << _SPARE_BITS), shift - _TURN_BITS)
    for shift in reversed(range(0, _TURN_BITS, _SPARE_BITS))
)

# The coefficients of the odd powers in Taylor's series: of sin(2 pi t), of atan(t), and of log((1 + t) / (1 - t)).
_SINE = [(-1) ** k * math.tau ** (2 * k + 1) / math.factorial(2 * k + 1) for k in range(7)]
_ARC_TANGENT = [(-1) ** k / (2 * k + 1) for k in range(11)]
_LOGARITHM = [2 / (2 * k + 1) for k in range(7)]


def _odd_series(coefficients: Sequence[float], t: Array) -> Array:
    """Neighbouring terms are joined in pairs, so that few operations wait for one another (Estrin's scheme)."""
    terms, power = [*map(jnp.asarray, coefficients)], t
    while len(terms) > 1:
        power *= power
        joined = [low + high * power for low, high in zip(terms[::2], terms[1::2], strict=False)]
        terms = joined + terms[2 * len(joined) :]
    return t * terms[0]


def _nearest(x: Array) -> Array:
    return lax.round(x, lax.RoundingMethod.TO_NEAREST_EVEN)


def _fraction(x: Array) -> Array:
    return x - _nearest(x)


def _wave(angle: Array, phase: float) -> Array:
    """The sine of `angle` plus `phase` turns. Each large product is exact, so even the largest angle loses nothing."""
    turns = [*(_fraction(angle * piece) for piece in _TURN_PIECES), angle * (_SIXTH + _SEVENTH)]
    halves = _nearest(2 * (reduce(lax.add, turns) + phase))
    # In this order, the large terms cancel before the small ones are added.
    sine = _odd_series(_SINE, reduce(lax.add, turns, phase - halves / 2))
    return jnp.where(_fraction(halves / 2) == 0, sine, -sine)


def _sin(x: Array) -> Array:
    return jnp.where(x == 0, x, _wave(x, 0))


def _cos(x: Array) -> Array:
    return _wave(x, 0.25)


def _atan2(y: Array, x: Array) -> Array:
    rise, run = abs(y), abs(x)
    short, long = jnp.minimum(rise, run), jnp.maximum(rise, run)
    # Turning by a multiple of 45 degrees brings the point within 22.5 degrees of the axis.
    diagonal = short > long * math.tan(math.pi / 8)
    slope = jnp.where(diagonal, short - long, short) / jnp.where(diagonal, short + long, long)
    angle = _odd_series(_ARC_TANGENT, slope) + jnp.where(diagonal, math.pi / 4, 0)
    angle = jnp.where(long == 0, 0, jnp.where(short == np.inf, math.pi / 4, angle))
    angle = jnp.where(rise > run, math.pi / 2 - angle, angle)
    return jnp.copysign(jnp.where(jnp.signbit(x), math.pi - angle, angle), y)


def _other_side(x: Array) -> Array:
    return lax.sqrt((1 - x) * (1 + x))


def _log(x: Array) -> Array:
    """For `x` that is not negative. It is split into a power of two, and a factor within a square root of two of 1."""
    bits = lax.bitcast_convert_type(x, np.int64)
    exponent = (bits - np.float64(math.sqrt(0.5)).view(np.int64)) >> 52
    factor = lax.bitcast_convert_type(bits - (exponent << 52), np.float64)
    log = _odd_series(_LOGARITHM, (factor - 1) / (factor + 1)) + exponent.astype(np.int32) * np.float64(math.log(2))
    return jnp.where(x == 0, -np.inf, jnp.where(x < np.inf, log, x))


def _pow(x: Array, y: Array) -> Array:
    size = jnp.where((abs(x) == 1) & (y == y), 1, lax.exp(y * _log(abs(x))))
    whole, odd = _nearest(y) == y, abs(_fraction(y / 2)) == 0.5
    power = jnp.where((x < 0) & (x > -np.inf) & ~whole, np.nan, jnp.where(jnp.signbit(x) & odd, -size, size))
    return jnp.where((x == 1) | (y == 0), 1, power)


def _rem(x: Array, y: Array) -> Array:
    """Long division, with digits so small that each product is exact. A quotient has fewer than 256 bits."""
    rest, divisor = abs(x), abs(y)
    inverse = 1 / divisor
    for shift in reversed(range(0, 256, _SPARE_BITS)):
        rest -= _nearest(rest * (inverse * 2.0**-shift)) * (divisor * 2.0**shift)
    rest = jnp.where(rest < 0, rest + divisor, rest)
    return jnp.where(abs(x) < divisor, x, jnp.copysign(rest, x))


def _rsqrt(x: Array) -> Array:
    root = lax.sqrt(x)
    return 1 / jnp.where(x == 0, x, root)  # The choice keeps XLA from making this `rsqrt` again.


_FUNCTIONS: dict[str, Callable[..., Array]] = {
    "acos": lambda x: _atan2(_other_side(x), x),
    "asin": lambda x: _atan2(x, _other_side(x)),
    "atan": lambda x: _atan2(x, jnp.ones_like(x)),
    "atan2": _atan2,
    "cos": _cos,
    "pow": _pow,
    "rem": _rem,
    "rsqrt": _rsqrt,
    "sin": _sin,
    "tan": lambda x: _sin(x) / _cos(x),
}
# The releases of JAX from which XLA vectorises some of them itself, and at least as well.
_RELEASES = {(0, 12, 0): "atan rsqrt", (0, 12, 1): "acos asin cos sin", (0, 12, 2): "pow"}
_LEFT_TO_XLA = {name for since, names in _RELEASES.items() if jax.__version_info__ >= since for name in names.split()}


def replaces(step: Step) -> bool:
    if step.name not in _FUNCTIONS or step.name in _LEFT_TO_XLA or step.params.get("accuracy") is not None:
        return False
    return step.results[0].size >= SMALL and all(operand.dtype == np.float32 for operand in step.operands)


def evaluate(step: Step, arrays: Sequence[Array]) -> Array:
    return _FUNCTIONS[step.name](*(array.astype(np.float64) for array in arrays)).astype(np.float32)
