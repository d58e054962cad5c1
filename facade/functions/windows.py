"""What convolutions and pools share: their arguments, and how windows cover an array."""

from __future__ import annotations

import itertools
from collections.abc import Callable, Sequence
from functools import partial
from inspect import Signature
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core import binding
from facade.core.declare import FUNCTIONAL, TOP, F, publish
from facade.core.kernels import Array, BadType, BadValue, Shape

Ints = int | Sequence[int]


def each_rank(
    name: str, ranks: Sequence[int] = (1, 2, 3), top: Sequence[int] = (), out: bool = False
) -> Callable[[F], F]:
    """Publish `function(rank, ...)` in `nn.functional` once for each number of spatial dimensions.

    The rank replaces `{}` in the name and the docstring. The ranks in `top` are also published as `facade.<name>`.
    """

    def declare(function: F) -> F:
        whole = Signature.from_callable(function)
        signature = whole.replace(parameters=list(whole.parameters.values())[1:])
        call, finish = binding.plain_call(signature), "out" if out else ""
        signature = binding.with_out(signature) if out else signature
        for rank in ranks:
            form = binding.bind(name.format(rank), signature, call, partial(function, rank), finish=finish)
            form.__doc__, form.__module__ = (function.__doc__ or "").format(rank), "facade.nn.functional"
            publish(form, form.__name__, FUNCTIONAL | TOP if rank in top else FUNCTIONAL, function.__module__)
        return function

    return declare


def spread(given: Any, rank: int) -> Any:
    """An int as one for each dimension, which is how a node shows it. Kernels do the checking."""
    return (given,) * rank if type(given) is int else given


def per_dimension(given: Any, rank: int, name: str, least: int = 1) -> Shape:
    """One number for each spatial dimension."""
    values = tuple(given) if isinstance(given, Sequence) else (given,)
    if not all(isinstance(value, int) for value in values):
        raise BadType(f"{name} must be an int or a tuple of ints, not {given!r}")
    if len(values) not in (1, rank) or min(values) < least:
        raise RuntimeError(f"{name} must be 1 or {rank} ints of at least {least}, but got {given}")
    return values * (rank // len(values))


def spatial_sizes(input: Array, rank: int) -> Shape:
    """The trailing sizes of an input of (batch, channels, *spatial), whose batch dimension is optional."""
    if input.ndim not in (rank + 1, rank + 2):
        raise RuntimeError(
            f"expected {rank + 1}D (unbatched) or {rank + 2}D (batched) input, but got {list(input.shape)}"
        )
    return input.shape[-rank:]


def filled_sizes(input: Array, rank: int) -> Shape:
    """`spatial_sizes`, for operators where only the batch may be empty."""
    sizes = spatial_sizes(input, rank)
    if 0 in input.shape[-rank - 1 :]:
        raise RuntimeError(f"only the batch dimension may be empty, but the input has size {list(input.shape)}")
    return sizes


def along(values: Any, axis: int) -> Any:
    """Give `values` the trailing dimensions that line its last one up with the negative `axis`."""
    return values.reshape(*values.shape, *[1] * (-axis - 1))


def split_axis(x: Array, axis: int, *sizes: int) -> Array:
    axis %= x.ndim
    return x.reshape(*x.shape[:axis], *sizes, *x.shape[axis + 1 :])


def take(x: Array, positions: Any, axis: int) -> Array:
    """The elements at constant positions along an axis, which the positions' dimensions replace."""
    return jnp.take(x, np.asarray(positions, np.int32), axis, mode="clip")


class Sweep(NamedTuple):
    """How windows cover one dimension."""

    size: int
    kernel: int
    stride: int
    padding: int
    dilation: int
    steps: int
    """The number of windows."""

    @property
    def overhang(self) -> int:
        """How far the last window reaches past the end. It is negative if the windows stop short."""
        return (self.steps - 1) * self.stride + self.dilation * (self.kernel - 1) + 1 - self.size - self.padding

    @property
    def tiles(self) -> bool:
        """Whether the windows neither overlap nor leave gaps, so that a reshape exposes them."""
        return self.kernel == self.stride and self.dilation == 1

    def positions(self) -> np.ndarray:
        """A row for each window, of its elements' positions. Those in the padding are out of range."""
        return np.arange(self.steps)[:, None] * self.stride + np.arange(self.kernel) * self.dilation - self.padding


Windows = tuple[Sweep, ...]


def windows_over(
    sizes: Shape, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool = False
) -> Windows:
    """With `ceil_mode`, a last window may run past the padding, provided that it starts inside the input."""
    rank = len(sizes)
    kernel, strides = per_dimension(kernel_size, rank, "kernel_size"), per_dimension(stride, rank, "stride")
    pads, gaps = per_dimension(padding, rank, "padding", least=0), per_dimension(dilation, rank, "dilation")
    sweeps = []
    for size, width, step, pad, gap in zip(sizes, kernel, strides, pads, gaps, strict=True):
        steps = (size + 2 * pad - gap * (width - 1) - 1 + (step - 1) * ceil_mode) // step + 1
        steps -= ceil_mode and (steps - 1) * step >= size + pad
        if steps < 1:
            raise RuntimeError(f"spatial sizes of {list(sizes)} are too small for a kernel of size {list(kernel)}")
        sweeps.append(Sweep(size, width, step, pad, gap, steps))
    return tuple(sweeps)


def pooling_windows(
    input: Array, rank: int, kernel_size: Any, stride: Any, padding: Any, dilation: Any, ceil_mode: bool
) -> Windows:
    """A pool's windows. Without a stride they lie side by side."""
    stride = kernel_size if stride in (None, ()) else stride
    windows = windows_over(filled_sizes(input, rank), kernel_size, stride, padding, dilation, ceil_mode)
    if any(sweep.padding > sweep.kernel // 2 for sweep in windows):
        raise RuntimeError(f"the padding {padding} must be at most half of the kernel size {kernel_size}")
    return windows


def adaptive_windows(size: int, count: int) -> tuple[np.ndarray, np.ndarray]:
    """`count` windows that share out `size` elements: a row of positions for each, and its length.

    The rows of shorter windows end in positions that are not theirs.
    """
    starts, ends = np.arange(count) * size // count, -(-np.arange(1, count + 1) * size // count)
    return starts[:, None] + np.arange((ends - starts).max()), ends - starts


def adaptive_sizes(input: Array, rank: int, output_size: Any) -> Shape:
    """An adaptive pool's output size, in which None keeps the input's."""
    if 1 < rank and input.ndim <= rank:
        raise BadValue(f"the input needs at least {rank + 1} dimensions, but has size {list(input.shape)}")
    sizes = spatial_sizes(input, rank)
    if isinstance(output_size, tuple):
        if len(output_size) != rank:
            raise RuntimeError(f"output_size must have {rank} elements, but got {output_size}")
        output_size = [size if wanted is None else wanted for size, wanted in zip(sizes, output_size, strict=True)]
    return per_dimension(output_size, rank, "output_size", least=0)


def padded(x: Array, windows: Windows, fill: Any) -> Array:
    """`x`, padded or cropped to exactly what the windows reach."""
    config = [(0, 0, 0)] * (x.ndim - len(windows)) + [(sweep.padding, sweep.overhang, 0) for sweep in windows]
    return lax.pad(x, jnp.asarray(fill, x.dtype), config) if any(map(any, config)) else x


def elements(x: Array, windows: Windows, fill: Any) -> list[Array]:
    """For each position within a window, that element of every window."""
    x = padded(x, windows, fill)
    lead = x.shape[: -len(windows)]
    strides = [1] * len(lead) + [sweep.stride for sweep in windows]
    found = []
    for starts in itertools.product(*(range(0, s.kernel * s.dilation, s.dilation) for s in windows)):
        limits = [start + (s.steps - 1) * s.stride + 1 for start, s in zip(starts, windows, strict=True)]
        found.append(lax.slice(x, [*[0] * len(lead), *starts], [*lead, *limits], strides))
    return found
