"""The source of random bits, as a JAX primitive of its own.

`jax.random` runs its cipher as a loop on the CPU. Written out, it fuses and is far faster, but is 120 operations long.
As one primitive it is traced in no time, and is written out only when a program is compiled.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import jax.core
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.interpreters import batching, mlir

from facade.runtime.values import Shape


def threefry(key: tuple[Any, Any], x: Any, y: Any, wrap: Callable[[Any], Any] = lambda word: word) -> list[Any]:
    """The Threefry-2x32 cipher, on JAX's or NumPy's arrays of uint32, or on integers that `wrap` cuts to 32 bits."""
    keys = (*key, key[0] ^ key[1] ^ 0x1BD11BDA)
    x, y = x + keys[0], y + keys[1]
    for group in range(1, 6):
        for turn in (13, 15, 26, 6) if group % 2 else (17, 29, 16, 24):
            x, y = x + y, wrap(y)
            y = ((y << turn) | (y >> (32 - turn))) ^ x
        x, y = x + keys[group % 3], y + (keys[(group + 1) % 3] + group)
    return [wrap(x), wrap(y)]


def draw(high: Any, low: Any, lane: Any, *, shape: Shape, xp: Any = jnp) -> list[Any]:
    """Two words for each element of `shape`: the cipher of its position and `lane`. The operands may be a batch."""
    high, low, lane = (word.reshape(word.shape + (1,) * len(shape)) for word in (high, low, lane))
    return threefry((high, low), xp.arange(math.prod(shape), dtype=np.uint32).reshape(shape), lane)


def _result_types(high: Any, low: Any, lane: Any, *, shape: Shape) -> list[Any]:
    return [jax.core.ShapedArray((*high.shape, *shape), np.uint32)] * 2


def _batched(words: Any, axes: Any, *, shape: Shape) -> tuple[Any, list[int]]:
    moved = [word if axis is None else jnp.moveaxis(word, axis, 0) for word, axis in zip(words, axes, strict=True)]
    return draw_p.bind(*jnp.broadcast_arrays(*moved), shape=shape), [0, 0]


# This class is `jax.extend.core.Primitive`, whose module takes a tenth of a second to import.
draw_p: Any = type(lax.add_p)("facade_draw")
draw_p.multiple_results = True
draw_p.def_impl(draw)
draw_p.def_abstract_eval(_result_types)
batching.primitive_batchers[draw_p] = _batched
mlir.register_lowering(draw_p, mlir.lower_fun(draw, multiple_results=True))
