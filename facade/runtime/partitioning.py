"""Steps that XLA's partitioner gets wrong on a mesh of any devices, each written another way.

Most go wrong only along certain axes, which are then kept whole on every device:

- A convolution that is split in space can have a wrong gradient, or abort the process.
- Windows and paddings that cross a split fetch their margins from the neighbours. Two steps that need margins of one
  size share them, even if they fill the ends with different values, as a running sum and a running minimum do.
- A padding that both crops and leaves gaps can abort the process.
- A Fourier transform along a split axis can fail to compile in double precision.
- A scatter that leaves a device a single index can write into parts that do not hold that position.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from facade.runtime.jaxprs import bind, is_literal
from facade.runtime.rewrites import with_narrow_indices

Axes = Collection[int]

_RUNNING = ("cumsum", "cumprod", "cummax", "cummin", "cumlogsumexp")
_WINDOWED = ("reduce_window", "select_and_")


def safely_split(mesh: Mesh, equation: Any) -> Callable[..., Any] | None:
    """With its mesh, a `Rewrite`."""
    if _cuts_off_little(equation, mesh.size):
        return partial(_cut_from_a_copy, equation)
    # The partitioner aborts the process when it has to pad the int64 indices of a scatter.
    is_narrowed = equation.primitive.name.startswith("scatter") and equation.invars[0].aval.size < 2**31
    step = with_narrow_indices(equation) if is_narrowed else None
    of_operands, of_results = _whole_axes(equation, mesh.size)
    if not of_results:
        return step

    def constrained(*operands: Array) -> Any:
        kept = [*map(partial(_whole, mesh), of_operands, operands), *operands[len(of_operands) :]]
        return jax.tree.map(partial(_whole, mesh, of_results), step(*kept) if step else bind(equation, kept))

    return constrained


def _cuts_off_little(equation: Any, devices: int) -> bool:
    """Whether each device's part of a slice could be its part of the source, with the end counted as padding.

    The partitioner then takes the two for one array, and having gathered either, gives that for the other.
    """
    if equation.primitive.name not in ("slice", "dynamic_slice", "split"):
        return False
    source, part = equation.invars[0].aval.shape, equation.outvars[0].aval.shape
    return source != part and all(whole - kept < devices for whole, kept in zip(source, part, strict=True))


def _cut_from_a_copy(equation: Any, source: Array, *starts: Array) -> Any:
    """The part's shape keeps the barriers of different slices from being merged."""
    copy, _ = lax.optimization_barrier((source, np.array(equation.outvars[0].aval.shape, np.int32)))
    return bind(equation, [copy, *starts])


def _whole_axes(equation: Any, devices: int) -> tuple[Sequence[Axes], Axes]:
    """The axes that must not be split: those of each of the first operands, and those of the results."""
    name, params = equation.primitive.name, equation.params
    axes: Axes = ()
    if name == "conv_general_dilated":
        images, filters, results = (layout[2:] for layout in params["dimension_numbers"])
        return (images, filters), results
    if name.startswith(_WINDOWED):
        windows = zip(params["window_dimensions"], params["window_strides"], params["padding"], strict=True)
        axes = [axis for axis, (size, stride, padding) in enumerate(windows) if size * stride > 1 or any(padding)]
        return [axes] * len(equation.invars), axes
    if name in _RUNNING:
        axes = (params["axis"],)
    elif name == "fft":
        axes = range(equation.invars[0].aval.ndim)[-len(params["fft_lengths"]) :]
    elif name == "pad":
        adds_zeros = is_literal(filling := equation.invars[1]) and filling.val == 0
        padded = {axis: widths for axis, widths in enumerate(params["padding_config"]) if any(widths)}
        axes = [axis for axis, (*ends, gaps) in padded.items() if gaps or min(ends) < 0 or not adds_zeros]
    elif name.startswith("scatter") and math.prod(equation.invars[1].aval.shape[:-1]) <= devices:
        axes = params["dimension_numbers"].scatter_dims_to_operand_dims
    return (axes,), axes


def _whole(mesh: Mesh, axes: Axes, x: Array) -> Array:
    if not np.ndim(x):
        return x
    spec = PartitionSpec(*(None if axis in axes else PartitionSpec.UNCONSTRAINED for axis in range(x.ndim)))
    whole: Array = lax.with_sharding_constraint(x, NamedSharding(mesh, spec))
    return whole
