"""Pools that keep the largest element of each window, and their inverse."""

from __future__ import annotations

import math
from collections.abc import Iterable, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CPU
from facade.core.declare import TOP, composite, op
from facade.core.kernels import Array, BadValue, Key, Raw, Shape, require_in_range
from facade.core.promotion import COMMON, FLOATING
from facade.core.tensor import Tensor
from facade.functions.generators import next_key
from facade.functions.sorting import elements_at
from facade.functions.windows import (
    Ints,
    Sweep,
    Windows,
    adaptive_sizes,
    adaptive_windows,
    each_rank,
    elements,
    filled_sizes,
    padded,
    per_dimension,
    pooling_windows,
    split_axis,
    spread,
)

# Windows up to this size are compared slice by slice. That is fastest, but the program grows with the window.
_MAX_SLICES = 32
# For windows so many strides wide, a table of their elements costs more than sharing their parts does.
_MANY_STRIDES = 6


def _lowest(x: Array) -> Any:
    return -jnp.inf if jnp.issubdtype(x.dtype, jnp.floating) else jnp.iinfo(x.dtype).min


@partial(jax.custom_jvp, nondiff_argnums=(1,))
def _window_max(x: Array, windows: Windows) -> Array:
    return reduce(lax.max, elements(x, windows, _lowest(x)))


def _winners(x: Array, windows: Windows) -> Array:
    """Where each window's largest element is within it. The last NaN wins, or else the first of equals."""
    candidates, best = list(enumerate(elements(x, windows, _lowest(x)))), _window_max(x, windows)
    winner = jnp.zeros(best.shape, jnp.int8)
    for position, element in reversed(candidates):
        winner = jnp.where(element == best, position, winner)
    for position, element in candidates:
        winner = jnp.where(element != element, position, winner)
    return winner


@_window_max.defjvp
def _window_max_jvp(windows: Windows, primals: tuple[Array], tangents: tuple[Array]) -> tuple[Array, Array]:
    """Selects by the winning position. This is far faster on the CPU than the gradient of `reduce_window`."""
    (x,), (tangent,) = primals, tangents
    winner = _winners(lax.stop_gradient(x), windows)
    # A reshape cuts the input into tiles of one stride. A window reaches a few, and its gradient is broadcast to each.
    windows = tuple(sweep._replace(stride=min(sweep.stride, sweep.size + 2 * sweep.padding)) for sweep in windows)
    lead, tables = x.ndim - len(windows), _positions_by_tile(windows)
    beyond = tables.shape[: len(windows)]
    tiles = tuple(
        sweep._replace(kernel=sweep.stride, dilation=1, steps=sweep.steps + count - 1)
        for sweep, count in zip(windows, beyond, strict=True)
    )
    tiled = (*x.shape[:lead], *(size for sweep in tiles for size in (sweep.steps, sweep.kernel)))
    within, parts = tuple(range(lead + 1, len(tiled), 2)), []
    tangent = padded(tangent, tiles, 0).reshape(tiled)
    # With margins all round, every shift is a slice. In the backward pass that goes for the gradient too.
    margins = [count - 1 for count in beyond]
    winner = _with_margins(winner, margins, margins)
    for shift in np.ndindex(beyond):
        if tables[shift].max() >= 0:
            rest = np.subtract(margins, shift)
            shifted = jnp.expand_dims(_with_margins(winner, -rest, np.negative(shift)), within)
            chosen = shifted == np.expand_dims(tables[shift], tuple(range(0, 2 * len(within), 2)))
            parts.append(_with_margins(jnp.where(chosen, tangent, 0).sum(within), rest, shift))
    return _window_max(x, windows), _with_margins(sum(parts[1:], parts[0]), *[np.negative(margins)] * 2)


def _positions_by_tile(windows: Windows) -> np.ndarray:
    """(*tile, *place in the tile): which position of the first window lies there, or -1."""
    offsets = [divmod(np.arange(sweep.kernel) * sweep.dilation, sweep.stride) for sweep in windows]
    tiles, places = (np.ix_(*each) for each in zip(*offsets, strict=True))
    table = np.full([*(tile.max() + 1 for tile in tiles), *(sweep.stride for sweep in windows)], -1, np.int8)
    kernel = [sweep.kernel for sweep in windows]
    table[*tiles, *places] = np.arange(math.prod(kernel)).reshape(kernel)
    return table


def _with_margins(x: Array, before: Iterable[int], after: Iterable[int]) -> Array:
    """Add margins of zeros to the last dimensions. Negative ones remove elements."""
    config = [(int(low), int(high), 0) for low, high in zip(before, after, strict=True)]
    return lax.pad(x, jnp.zeros((), x.dtype), [(0, 0, 0)] * (x.ndim - len(config)) + config) if np.any(config) else x


def _pick(x: Array, index: Array) -> Array:
    """Gather along the last axis. The other axes broadcast."""
    return elements_at(x, lax.broadcast_to_rank(index, x.ndim), -1)


def _maxima(input: Array, tables: Sequence[Any]) -> tuple[Array, Array]:
    """The largest element of each window, of any size, and its index in the flattened spatial dimensions.

    Each spatial dimension has a sweep, or a table with a row of positions for each window. The dimensions are reduced
    from the last, so that the first of equals and the last NaN win, as they would in one pass over a window.
    """
    rank = len(tables)
    lead, area = input.shape[:-rank], math.prod(input.shape[-rank:])
    best = lax.stop_gradient(input)
    index = jnp.arange(area, dtype=jnp.int64).reshape(*[1] * len(lead), *input.shape[-rank:])
    for table in reversed(tables):
        best, winner = _by_doubling(best, table) if isinstance(table, Sweep) else _by_table(best, table, rank)
        # Moving the finished dimension to the front of the spatial ones brings the next one to the end.
        best, index = (jnp.moveaxis(x, -1, -rank) for x in (best, _pick(index, winner)))
    values = _pick(input.reshape(*lead, area), index.reshape(*lead, math.prod(index.shape[-rank:])))
    return values.reshape(index.shape), index


def _by_table(x: Array, table: Any, rank: int) -> tuple[Array, Array]:
    """The largest element of each window along the last axis, and its position."""
    *planes, count, width = table.shape
    flat = jnp.asarray(table, jnp.int32).reshape(*planes, *[1] * (rank - 1), count * width)
    in_order = isinstance(table, np.ndarray) and np.array_equal(table.ravel(), np.arange(x.shape[-1]))
    candidates = split_axis(x if in_order else _pick(x, flat), -1, count, width)
    axis = candidates.ndim - 1
    columns = lax.broadcasted_iota(jnp.int32, candidates.shape, axis)
    largest = lax.broadcast_in_dim(lax.argmax(candidates, axis, jnp.int32), candidates.shape, range(axis))
    # `argmax` gives the first NaN, if there is one.
    column = lax.reduce_max(lax.select(lax.ne(candidates, candidates), columns, largest), [axis])
    starts = np.array(np.arange(0, count * width, width), np.int32, ndmin=column.ndim)
    return lax.reduce_max(candidates, [axis]), _pick(lax.broadcast_to_rank(flat, x.ndim), lax.add(column, starts))


def _by_doubling(x: Array, sweep: Sweep) -> tuple[Array, Array]:
    """The same for windows that mostly overlap. Each is made of two half as wide, which its neighbours share."""
    x = padded(x, (sweep,), _lowest(x))
    place = lax.sub(lax.broadcasted_iota(jnp.int32, x.shape, x.ndim - 1), np.int32(sweep.padding))
    width = 1
    while width < sweep.kernel:
        shift = min(width, sweep.kernel - width) * sweep.dilation
        width = min(2 * width, sweep.kernel)
        stride = sweep.stride if width == sweep.kernel else 1
        left, left_place = (lax.slice_in_dim(each, 0, -shift, stride, -1) for each in (x, place))
        right, right_place = (lax.slice_in_dim(each, shift, None, stride, -1) for each in (x, place))
        wins = lax.bitwise_or(lax.gt(right, left), lax.ne(right, right))
        # Without the barrier, XLA may work out each half anew for each of its uses.
        x, place = lax.optimization_barrier((lax.select(wins, right, left), lax.select(wins, right_place, left_place)))
    # If padding has won, it has only tied with the window's first real element.
    return x, lax.max(place, place % sweep.dilation if sweep.dilation > 1 else np.int32(0))


def _mostly_overlap(sweep: Sweep) -> bool:
    return sweep.kernel >= _MANY_STRIDES * sweep.stride


def _require_real_elements(sweep: Sweep) -> None:
    if np.any(np.arange(-sweep.padding, 0, sweep.stride)[: sweep.steps] % sweep.dilation >= sweep.size):
        raise NotImplementedError("with this dilation, a window holds nothing but padding and so has no index")


def _real_positions(sweep: Sweep) -> np.ndarray:
    """The windows' positions, with the nearest real element of the window standing in for padding."""
    positions = sweep.positions()
    real = (positions >= 0) & (positions < sweep.size)
    first, last = np.where(real, positions, sweep.size).min(1), np.where(real, positions, 0).max(1)
    return positions.clip(first[:, None], last[:, None])


@op(refuse="bool complex", node="MaxPool2DWithIndicesBackward0")
def _max_pool(
    input: Array,
    kernel_size: Ints,
    stride: Ints | None,
    padding: Ints,
    dilation: Ints,
    ceil_mode: bool,
    return_indices: bool,
    rank: int,
) -> Any:
    windows = pooling_windows(input, rank, kernel_size, stride, padding, dilation, ceil_mode)
    if not return_indices and math.prod(sweep.kernel for sweep in windows) <= _MAX_SLICES:
        return _window_max(input, windows)
    for sweep in windows:
        _require_real_elements(sweep)
    found = _maxima(input, [sweep if _mostly_overlap(sweep) else _real_positions(sweep) for sweep in windows])
    return found if return_indices else found[0]


@each_rank("max_pool{}d", top=(1, 2, 3))
def max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each {}D window, and with `return_indices` its flat position."""
    kernel_size, stride = spread(kernel_size, rank), spread(stride, rank)
    padding, dilation = spread(padding, rank), spread(dilation, rank)
    if rank == 3 and not return_indices:
        (input,) = FLOAT32_ON_CPU.cast(input)
    return _max_pool(input, kernel_size, stride, padding, dilation, ceil_mode, return_indices, rank)


@each_rank("max_pool{}d_with_indices", top=(1,))
def max_pool_with_indices(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    dilation: Ints = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> tuple[Tensor, Tensor]:
    """`max_pool{}d`, always with the indices."""
    return max_pool(rank, input, kernel_size, stride, padding, dilation, ceil_mode, True)


@op(refuse="bool integer complex", node="AdaptiveMaxPool2DBackward0")
def _adaptive_max_pool(input: Array, output_size: Ints, rank: int) -> tuple[Array, Array]:
    tables = []
    for count, size in zip(adaptive_sizes(input, rank, output_size), filled_sizes(input, rank), strict=True):
        if count == 0:
            tables.append(np.zeros((0, 1), int))
            continue
        positions, lengths = adaptive_windows(size, count)
        tables.append(np.minimum(positions, positions[:, :1] + lengths[:, None] - 1))
    return _maxima(input, tables)


@each_rank("adaptive_max_pool{}d")
def adaptive_max_pool(
    rank: int, input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False
) -> Any:
    """The largest elements of {}D windows that are chosen to give `output_size`."""
    if rank == 3:
        (input,) = FLOAT32_ON_CPU.cast(input)
    found = _adaptive_max_pool(input, spread(output_size, rank), rank)
    return found if return_indices else found[0]


@each_rank("adaptive_max_pool{}d_with_indices")
def adaptive_max_pool_with_indices(
    rank: int, input: Tensor, output_size: int | Sequence[int | None], return_indices: bool = False
) -> tuple[Tensor, Tensor]:
    """`adaptive_max_pool{}d`, always with the indices."""
    return adaptive_max_pool(rank, input, output_size, True)


@composite(at=TOP)
def adaptive_max_pool1d(input: Tensor, output_size: Ints) -> tuple[Tensor, Tensor]:
    """The largest elements of 1D windows that are chosen to give `output_size`, and their positions."""
    return adaptive_max_pool(1, input, output_size, True)


def _fractional_starts(samples: Array, sizes: Shape, kernels: Shape, counts: Shape) -> Array:
    """Where the windows start: evenly spaced, shifted by a sample from [0, 1), and rounded down.

    Each dimension has a row, which is as long as the largest count.
    """
    for size, kernel, count in zip(sizes, kernels, counts, strict=True):
        if count + kernel - 1 > size:
            raise RuntimeError(f"{count} windows of size {kernel} do not fit in a dimension of size {size}")
    room, last = np.subtract(sizes, kernels, dtype=np.int32)[:, None], np.subtract(counts, 1)[:, None]
    step = room.astype(samples.dtype) / np.maximum(last, 1).astype(samples.dtype)
    number, samples = np.arange(max(counts)), lax.expand_dims(samples, [-1])
    shifts, step = (np.array(each, samples.dtype, ndmin=samples.ndim) for each in (number, step))
    spaced, first = (lax.mul(each, step).astype(jnp.int32) for each in (lax.add(shifts, samples), samples))
    least, most = (np.array(each, ndmin=samples.ndim) for each in (np.where(number == last, room, 0), room))
    return lax.min(lax.max(lax.sub(spaced, first), least), most)


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CPU, node="FractionalMaxPool2DBackward0")
def _fractional_max_pool(
    input: Array, random_samples: Array | None, key: Key, kernel_size: Ints, output_size: Ints, rank: int
) -> tuple[Array, Array]:
    sizes, planes = filled_sizes(input, rank), input.shape[:-rank]
    needed = (*(1, *planes)[-2:], rank)
    samples = key.uniform(needed, input.dtype) if random_samples is None else random_samples
    if samples.ndim != 3 or samples.shape[1:] != needed[1:] or len(samples) < needed[0]:
        raise RuntimeError(f"expected _random_samples of size {list(needed)}, but got {list(samples.shape)}")
    samples = samples[: needed[0]].reshape(*planes, rank)
    kernels, counts = per_dimension(kernel_size, rank, "kernel_size"), per_dimension(output_size, rank, "output_size")
    # In 2D, the first sample is the width's.
    starts = _fractional_starts(jnp.flip(samples, -1) if rank == 2 else samples, sizes, kernels, counts)
    offsets = np.array(np.arange(max(kernels)), np.int32, ndmin=starts.ndim + 1)
    rows = jnp.unstack(lax.add(lax.expand_dims(starts, [-1]), offsets), axis=-3)
    tables = [row[..., :count, :kernel] for row, count, kernel in zip(rows, counts, kernels, strict=True)]
    return _maxima(input, tables)


@each_rank("fractional_max_pool{}d", ranks=(2, 3))
def fractional_max_pool(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> Any:
    """The largest elements of {}D windows that lie a random step apart."""
    if output_size is None:
        ratios = output_ratio if isinstance(output_ratio, Sequence) else [output_ratio] * rank
        if output_ratio is None or len(ratios) != rank:
            raise ValueError(f"fractional_max_pool{rank}d needs an output_size, or 1 or {rank} output ratios")
        output_size = [int(size * ratio) for size, ratio in zip(input.shape[-rank:], ratios, strict=True)]
    key = next_key() if _random_samples is None else (0, 0)
    found = _fractional_max_pool(input, _random_samples, key, spread(kernel_size, rank), output_size, rank)
    return found if return_indices else found[0]


@each_rank("fractional_max_pool{}d_with_indices", ranks=(2, 3))
def fractional_max_pool_with_indices(
    rank: int,
    input: Tensor,
    kernel_size: Ints,
    output_size: Ints | None = None,
    output_ratio: float | Sequence[float] | None = None,
    return_indices: bool = False,
    _random_samples: Tensor | None = None,
) -> tuple[Tensor, Tensor]:
    """`fractional_max_pool{}d`, always with the indices."""
    return fractional_max_pool(rank, input, kernel_size, output_size, output_ratio, True, _random_samples)


def _unpooled_sizes(sizes: Shape, kernel_size: Ints, stride: Ints | None, padding: Ints, output_size: Any) -> Shape:
    rank = len(sizes)
    kernel, pads = per_dimension(kernel_size, rank, "kernel_size"), per_dimension(padding, rank, "padding", least=0)
    strides = kernel if stride is None else per_dimension(stride, rank, "stride")
    usual = tuple((n - 1) * step + k - 2 * pad for n, step, k, pad in zip(sizes, strides, kernel, pads, strict=True))
    if output_size is None:
        return usual
    wanted: Shape = output_size[-rank:]
    if len(output_size) not in (rank, rank + 2) or any(
        abs(size - other) >= step for size, other, step in zip(wanted, usual, strides, strict=True)
    ):
        raise BadValue(f"output_size {list(output_size)} must be less than a stride away from {list(usual)}")
    return wanted


@jax.custom_jvp
def _placed(canvas: Array, values: Array, index: Array) -> Array:
    return jnp.put_along_axis(canvas, index, values, -1, inplace=False)


@_placed.defjvp
def _placed_jvp(primals: tuple[Array, ...], tangents: tuple[Array, ...]) -> tuple[Array, Array]:
    """Overlapping windows can share a winner. As in PyTorch, each of them gets the gradient of that place."""
    canvas, _, index = primals
    spread_out = jax.linear_transpose(lambda x: jnp.take_along_axis(x, index, -1), canvas)
    return _placed(*primals), spread_out(tangents[1])[0]


@op(promote=COMMON, refuse="bool integer complex", linear=True, autocast=FLOAT32_ON_CPU, node="MaxUnpool2DBackward0")
def _max_unpool(
    input: Array, indices: Raw, kernel_size: Ints, stride: Ints | None, padding: Ints, output_size: Any, rank: int
) -> Array:
    pooled, lead = filled_sizes(input, rank), input.shape[:-rank]
    if indices.dtype != jnp.int64 or indices.shape != input.shape:
        raise RuntimeError(f"the indices must be int64 and of the input's size, {list(input.shape)}")
    sizes = _unpooled_sizes(pooled, kernel_size, stride, padding, output_size)
    if min(sizes) < 0:
        raise BadValue(f"these arguments give a negative output size, {list(sizes)}")
    area, flat = math.prod(sizes), (*lead, math.prod(pooled))
    require_in_range(indices, 0, area, f"index {{}} is outside an output of size {list(sizes)}", RuntimeError)
    canvas = jnp.zeros((*lead, area), input.dtype)
    return _placed(canvas, input.reshape(flat), indices.reshape(flat)).reshape(*lead, *sizes)


@each_rank("max_unpool{}d")
def max_unpool(
    rank: int,
    input: Tensor,
    indices: Tensor,
    kernel_size: Ints,
    stride: Ints | None = None,
    padding: Ints = 0,
    output_size: Sequence[int] | None = None,
) -> Tensor:
    """Put the maxima that `max_pool{}d` found back in their places, with zeros between."""
    return _max_unpool(input, indices, kernel_size, stride, padding, output_size, rank)
