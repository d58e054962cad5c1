"""Padding the edges of a tensor."""

from __future__ import annotations

from collections.abc import Sequence

import jax.numpy as jnp
from jax import lax
from jax.export import is_symbolic_dim

from facade.core.autocasting import FLOAT32_ON_CPU
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array, BadType, Scalar
from facade.core.tensor import Tensor
from facade.functions.windows import filled_sizes

NUMPY_MODES = {"constant": "constant", "reflect": "reflect", "replicate": "edge", "circular": "wrap"}


def _pairs(input: Array, pad: Sequence[int]) -> list[tuple[int, int]]:
    """The amounts before and after each dimension. `pad` lists them from the last dimension backwards."""
    if not isinstance(pad, tuple) or not all(isinstance(each, int) or is_symbolic_dim(each) for each in pad):
        raise BadType(f"pad must be a tuple of ints, not {pad!r}")
    if len(pad) % 2 or len(pad) > 2 * input.ndim:
        raise RuntimeError(f"pad needs two amounts for each of up to {input.ndim} dimensions, but got {list(pad)}")
    return [(0, 0)] * (input.ndim - len(pad) // 2) + list(zip(pad[-2::-2], pad[::-2], strict=True))


def _crop(x: Array, pairs: Sequence[tuple[int, int]]) -> Array:
    """Apply the negative amounts."""
    starts = [max(-before, 0) for before, _ in pairs]
    limits = [size + min(after, 0) for size, (_, after) in zip(x.shape, pairs, strict=True)]
    if any(start > limit for start, limit in zip(starts, limits, strict=True)):
        raise RuntimeError(f"the negative padding removes more than there is of a tensor of size {list(x.shape)}")
    return lax.slice(x, starts, limits)


@op(linear=True, at=TOP, out=False)
def constant_pad_nd(input: Array, pad: Sequence[int], value: Scalar = 0) -> Array:
    """Pad the trailing dimensions with `value`. A negative amount crops."""
    pairs = _pairs(input, pad)
    config = [(max(before, 0), max(after, 0), 0) for before, after in pairs]
    return lax.pad(_crop(input, pairs), value.astype(input.dtype), config)


@op(linear=True)
def _pad(input: Array, pad: Sequence[int], mode: str) -> Array:
    pairs, rank = _pairs(input, pad), len(pad) // 2
    if not 1 <= rank <= 3 or input.ndim - rank not in (1, 2):
        raise NotImplementedError(
            f"mode {mode!r} pads 1 to 3 dimensions, which must be all but the first one or two; "
            f"got {len(pad)} amounts for {input.ndim} dimensions"
        )
    for size, pair in zip(filled_sizes(input, rank), pairs[-rank:], strict=True):
        most = {"reflect": size - 1, "circular": size + min(*pair, 0)}.get(mode, max(pair))
        if max(pair) > most or size + sum(pair) < (mode != "circular"):
            raise RuntimeError(f"mode {mode!r} cannot pad a dimension of size {size} by {pair}")
    widths = [(max(before, 0), max(after, 0)) for before, after in pairs]
    if mode == "circular":
        return jnp.pad(_crop(input, pairs), widths, "wrap")
    return _crop(jnp.pad(input, widths, NUMPY_MODES[mode]), pairs)


@composite(at=FUNCTIONAL)
def pad(input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None) -> Tensor:
    """Pad dimensions from the last backwards. `mode` is "constant", "reflect", "replicate" or "circular"."""
    if mode == "constant":
        return constant_pad_nd(input, pad, 0 if value is None else value)
    if mode not in NUMPY_MODES:
        raise NotImplementedError(f"pad: there is no mode {mode!r}")
    if value:
        raise RuntimeError(f"pad: mode {mode!r} takes no value")
    if mode == "replicate" or (mode == "reflect" and len(pad) < 6):
        (input,) = FLOAT32_ON_CPU.cast(input)
    return _pad(input, pad, mode)
