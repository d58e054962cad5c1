"""NumPy rules for random numbers. Each way of working them out gives the same bits."""

from __future__ import annotations

import math
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from facade.runtime import gaussian
from facade.runtime.cipher import draw, threefry
from facade.runtime.host_chunks import CHUNK, Demand, program, xla_for_large
from facade.runtime.host_types import Rule
from facade.runtime.values import Shape

# Up to this many elements, Python's integers are quicker than NumPy's arrays.
_FEW = 8
_WORD = jax.ShapeDtypeStruct((), np.uint32)
_draws = Demand(slowness=48)


def draw_on_host(high: Any, low: Any, lane: Any, *, shape: Shape) -> list[Any]:
    count = 0 if high.ndim else math.prod(shape)
    if 0 < count <= _FEW:
        pairs = [threefry((int(high), int(low)), place, int(lane), (2**32 - 1).__and__) for place in range(count)]
        return [np.array(words, np.uint32).reshape(shape) for words in zip(*pairs, strict=True)]
    if _draws.repays_a_program(count):
        run = program(_chunk_of_draw, *[_WORD] * 4)
        chunks = [run(high, low, lane, np.uint32(start)) for start in range(0, count, CHUNK)]
        words = np.concatenate(chunks, dtype="<u8")[:count].view("<u4").reshape(*shape, 2)
        return [words[..., 0], words[..., 1]]
    return draw(high, low, lane, shape=shape, xp=np)


def _chunk_of_draw(high: Any, low: Any, lane: Any, start: Any) -> Any:
    """Both words in one number. For two results, XLA would run the cipher twice."""
    x, y = threefry((high, low), start + jnp.arange(CHUNK, dtype=np.uint32), lane)
    return x.astype(np.uint64) | y.astype(np.uint64) << 32


_quantile = xla_for_large(partial(gaussian.quantile, xp=np), gaussian.quantile_p.bind, Demand(slowness=64))

DRAW_RULES: dict[str, Rule] = {
    "facade_draw": lambda step: partial(draw_on_host, **step.params),
    "facade_normal_quantile": lambda step: _quantile,
}
