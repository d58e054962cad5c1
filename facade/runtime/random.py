"""Counter-based random numbers.

A draw is a pure function of a seed and a counter, both inputs of the program. It takes its
counter when it is recorded, so its numbers do not depend on when, or in which tier, it runs.
"""

from __future__ import annotations

import math
import operator
import secrets
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime.cipher import draw_p
from facade.runtime.gaussian import quantile_p
from facade.runtime.pending import current, lock
from facade.runtime.values import Shape

_WORD = 0xFFFFFFFF


class Stream:
    """A seed, and the number of draws taken from it."""

    def __init__(self, seed: int | None = None) -> None:
        self.reset(secrets.randbits(64) if seed is None else seed)

    def reset(self, seed: int, draws: int = 0) -> None:
        seed = operator.index(seed)
        if not -(1 << 63) <= seed < 1 << 64:
            raise ValueError(f"a seed must fit in 64 bits, got {seed}")
        self.seed, self.draws = seed % (1 << 64), draws

    def take(self) -> tuple[int, int]:
        """The two 32-bit words of the next draw's key."""
        with lock:
            self.draws += 1
            mixed = _mix(_mix(self.seed) + self.draws * 0x9E3779B97F4A7C15)
        key = mixed >> 32, mixed & _WORD
        if current.recorder.symbolic:
            current.recorder.note_draw(key, self)
        return key


def _mix(x: int) -> int:
    """The SplitMix64 finaliser, which gives neighbouring seeds and counters unrelated keys."""
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        x %= 1 << 64
        x = (x ^ (x >> shift)) * factor % (1 << 64)
    return x ^ (x >> 31)


class Key(NamedTuple):
    """One draw's source of randomness, as a kernel sees it. Use it once, or once for each `lane`."""

    high: Array
    low: Array

    def bits(self, shape: Shape, wide: bool = False, lane: int = 0) -> Array:
        """Random uint32s, or uint64s if `wide`."""
        count = math.prod(shape)
        if count > _WORD:
            raise RuntimeError(f"one random draw can have at most {_WORD} elements, but this has {count}")
        words = (lax.convert_element_type(word, jnp.uint32) for word in (self.high, self.low, lane))
        x, y = draw_p.bind(*words, shape=tuple(shape))
        if not wide:  # Here and below, `lax` traces faster than the operators do.
            return lax.bitwise_xor(x, y)
        return lax.bitwise_or(lax.shift_left(x.astype(jnp.uint64), np.uint64(32)), y.astype(jnp.uint64))

    def uniform(self, shape: Shape, dtype: Any, lane: int = 0) -> Array:
        """Evenly spread over [0, 1), with exactly the digits that `dtype` holds."""
        digits = jnp.finfo(dtype).nmant + 1
        wide = digits > 32
        bits, real = self.bits(shape, wide, lane), np.float64 if wide else np.float32
        whole = lax.shift_right_logical(bits, bits.dtype.type(8 * bits.dtype.itemsize - digits))
        return lax.mul(whole.astype(real), real(2.0**-digits)).astype(dtype)

    def normal(self, shape: Shape, dtype: Any, lane: int = 0) -> Array:
        """Standard normal, in float32 or float64."""
        drawn: Array = quantile_p.bind(self.uniform(shape, dtype, lane))
        return drawn
