"""Moving elements between the spatial dimensions and the channels."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp

from facade.core.declare import FUNCTIONAL, TOP, op
from facade.core.kernels import Array, Shape
from facade.core.promotion import COMMON
from facade.functions.taps import Taps, blend
from facade.functions.windows import (
    Ints,
    Windows,
    elements,
    filled_sizes,
    padded,
    per_dimension,
    split_axis,
    windows_over,
)

_MAX_SLICES = 49


def _patches(images: Array, windows: Windows) -> Array:
    area, count = math.prod(sweep.kernel for sweep in windows), math.prod(sweep.steps for sweep in windows)
    if area <= _MAX_SLICES and all(sweep.stride == 1 for sweep in windows):  # A strided slice has a slow gradient.
        blocks = jnp.stack(elements(images, windows, 0), -3)
    else:
        blocks = padded(images, windows, 0)
        for axis, sweep in zip((-2, -1), windows, strict=True):
            positions = (sweep.positions() + sweep.padding).T.reshape(-1, 1)
            blocks = split_axis(blend(blocks, Taps(positions), axis), axis, sweep.kernel, sweep.steps)
        blocks = blocks.swapaxes(-3, -2)
    return blocks.reshape(*images.shape[:-3], images.shape[-3] * area, count)


@op(refuse="integer", linear=True, at=FUNCTIONAL, out=False, node="Im2ColBackward0")
def unfold(input: Array, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> Array:
    """Each window of an image as one column."""
    return _patches(input, windows_over(filled_sizes(input, 2), kernel_size, stride, padding, dilation))


@op(promote=COMMON, refuse="bool integer", linear=True, at=FUNCTIONAL, out=False, node="Col2ImBackward0")
def fold(
    input: Array, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
) -> Array:
    """The transpose of `unfold`: add each column into its window of an image."""
    (length,), sizes = filled_sizes(input, 1), per_dimension(output_size, 2, "output_size")
    windows = windows_over(sizes, kernel_size, stride, padding, dilation)
    area, count = math.prod(sweep.kernel for sweep in windows), math.prod(sweep.steps for sweep in windows)
    if input.shape[-2] % area or length != count:
        raise RuntimeError(f"expected {count} columns of a multiple of {area} elements, but got {list(input.shape)}")
    images = jax.ShapeDtypeStruct((*input.shape[:-2], input.shape[-2] // area, *sizes), input.dtype)
    return jax.linear_transpose(lambda x: _patches(x, windows), images)(input)[0]


def _image_sizes(input: Array, factor: int) -> Shape:
    if input.ndim < 3 or factor < 1:
        raise RuntimeError(f"expected at least 3 dimensions and a positive factor, but got {input.ndim} and {factor}")
    return input.shape[-3:]


@op(linear=True, at=TOP | FUNCTIONAL, out=False)
def pixel_shuffle(input: Array, upscale_factor: int) -> Array:
    """Enlarge images by turning each group of `upscale_factor ** 2` channels into a block of pixels."""
    channels, height, width = _image_sizes(input, upscale_factor)
    kept, left_over = divmod(channels, upscale_factor**2)
    if left_over:
        raise RuntimeError(f"the {channels} channels are not divisible by the square of {upscale_factor}")
    blocks = jnp.moveaxis(split_axis(input, -3, kept, upscale_factor, upscale_factor), (-4, -3), (-3, -1))
    return blocks.reshape(*input.shape[:-3], kept, height * upscale_factor, width * upscale_factor)


@op(linear=True, at=TOP | FUNCTIONAL, out=False)
def pixel_unshuffle(input: Array, downscale_factor: int) -> Array:
    """The inverse of `pixel_shuffle`."""
    channels, height, width = _image_sizes(input, downscale_factor)
    if height % downscale_factor or width % downscale_factor:
        raise RuntimeError(f"the height {height} and the width {width} must be divisible by {downscale_factor}")
    height, width = height // downscale_factor, width // downscale_factor
    blocks = input.reshape(*input.shape[:-2], height, downscale_factor, width, downscale_factor)
    blocks = jnp.moveaxis(blocks, (-3, -1), (-4, -3))
    return blocks.reshape(*input.shape[:-3], channels * downscale_factor**2, height, width)


@op(linear=True, at=TOP | FUNCTIONAL, out=False, aliases=["native_channel_shuffle"])
def channel_shuffle(input: Array, groups: int) -> Array:
    """Split the channels into `groups`, and interleave the groups."""
    if input.ndim < 3 or groups < 1 or input.shape[1] % groups:
        raise RuntimeError(f"expected 3 or more dimensions with channels in {groups} groups, got {list(input.shape)}")
    return split_axis(input, 1, groups, input.shape[1] // groups).swapaxes(1, 2).reshape(input.shape)
