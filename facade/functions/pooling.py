"""Pooling."""

from __future__ import annotations

import itertools
import math
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.declare import FUNCTIONAL, composite, op
from facade.core.kernels import Array, Shape
from facade.core.tensor import Tensor
from facade.functions.windows import Ints, per_dimension, with_batch


class _Windows(NamedTuple):
    """How windows cover the trailing dimensions of an array. `counts` is the number along each."""

    kernel: Shape
    stride: Shape
    padding: Shape
    dilation: Shape
    counts: Shape

    def padded(self, x: Array, fill: Any) -> Array:
        """`x`, padded or cropped to exactly what the windows reach."""
        config = [(0, 0, 0)] * (x.ndim - len(self.kernel))
        for size, (kernel, stride, pad, gap, count) in zip(
            x.shape[len(config) :], zip(*self, strict=True), strict=True
        ):
            config.append((pad, (count - 1) * stride + gap * (kernel - 1) + 1 - size - pad, 0))
        return lax.pad(x, jnp.asarray(fill, x.dtype), config) if any(map(any, config)) else x

    def elements(self, x: Array, fill: Any) -> list[Array]:
        """For each position within a window, that element of every window."""
        x, lead = self.padded(x, fill), x.ndim - len(self.kernel)
        found = []
        for position in itertools.product(*map(range, self.kernel)):
            starts = [offset * gap for offset, gap in zip(position, self.dilation, strict=True)]
            limits = [
                start + (n - 1) * step + 1 for start, n, step in zip(starts, self.counts, self.stride, strict=True)
            ]
            found.append(lax.slice(x, [0] * lead + starts, [*x.shape[:lead], *limits], (*[1] * lead, *self.stride)))
        return found


def _windows(
    input: Array, rank: int, kernel_size: Ints, stride: Ints | None, padding: Ints, dilation: Ints, ceil: bool
) -> _Windows:
    sizes = with_batch(input, rank).shape[2:]
    kernel = per_dimension(kernel_size, rank, "kernel_size")
    strides = kernel if stride in (None, ()) else per_dimension(stride or 0, rank, "stride")
    pads, gaps = per_dimension(padding, rank, "padding", least=0), per_dimension(dilation, rank, "dilation")
    counts = []
    for size, width, step, pad, gap in zip(sizes, kernel, strides, pads, gaps, strict=True):
        if pad > width // 2:
            raise RuntimeError(f"the padding {list(pads)} must be at most half of the kernel size {list(kernel)}")
        count = (size + 2 * pad - gap * (width - 1) - 1 + (step - 1) * ceil) // step + 1
        counts.append(count - (ceil and (count - 1) * step >= size + pad))
    if min(counts) < 1 or 0 in input.shape[-rank - 1 :]:
        raise RuntimeError(f"an input of size {list(input.shape)} is too small for a kernel of size {list(kernel)}")
    return _Windows(kernel, strides, pads, gaps, tuple(counts))


def _winners(x: Array, windows: _Windows) -> tuple[Array, Array]:
    """Each window's largest element, and its position within the window. NaN wins, and so does the first of equals."""
    lowest = -jnp.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min
    best, *others = windows.elements(x, lowest)
    winner = jnp.zeros(best.shape, jnp.int8 if len(others) < 127 else jnp.int32)
    for position, element in enumerate(others, 1):
        wins = (element > best) | (element != element)
        best, winner = jnp.where(wins, element, best), jnp.where(wins, position, winner)
    return best, winner


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _window_max(x: Array, windows: _Windows) -> Array:
    return _winners(x, windows)[0]


@_window_max.defjvp
def _window_max_jvp(windows: _Windows, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Selects by the winning position. This is far faster on the CPU than the gradient of `reduce_window`."""
    (x,), (tangent,) = primals, tangents
    winner = _winners(lax.stop_gradient(x), windows)[1]
    if windows.kernel == windows.stride and max(windows.dilation) == 1:
        # The windows tile the input, so a reshape exposes them and the gradient is a single broadcast.
        lead = x.ndim - len(windows.kernel)
        tiled = (*x.shape[:lead], *itertools.chain(*zip(windows.counts, windows.kernel, strict=True)))
        within = tuple(range(lead + 1, len(tiled), 2))
        positions = jnp.arange(math.prod(windows.kernel), dtype=winner.dtype).reshape(windows.kernel)
        chosen = jnp.expand_dims(winner, within) == jnp.expand_dims(positions, range(0, 2 * len(within), 2))
        return _window_max(x, windows), jnp.where(chosen, windows.padded(tangent, 0).reshape(tiled), 0).sum(within)
    parts = [jnp.where(winner == position, part, 0) for position, part in enumerate(windows.elements(tangent, 0))]
    return _window_max(x, windows), sum(parts[1:], parts[0])


@op(refuse="bool complex", node="MaxPool2DWithIndicesBackward0")
def _max_pool2d(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
) -> Any:
    windows = _windows(input, 2, kernel_size, stride, padding, dilation, ceil_mode)
    values = _window_max(input, windows)
    if not return_indices:
        return values
    flat = jnp.arange(math.prod(input.shape[-2:])).reshape(input.shape[-2:])
    candidates = jnp.stack(windows.elements(flat, -1))
    chosen = jnp.choose(_winners(lax.stop_gradient(input), windows)[1], list(candidates), mode="clip")
    # Padding can win only a window of all -inf, where the first real element should.
    return values, jnp.where(chosen < 0, jnp.where(candidates < 0, flat.size, candidates).min(0), chosen)


@composite(at=FUNCTIONAL)
def max_pool2d(
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of an image."""
    return _max_pool2d(input, kernel_size, stride, padding, dilation, ceil_mode, return_indices)
