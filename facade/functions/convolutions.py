"""Convolutions."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import LOWER
from facade.core.declare import FUNCTIONAL, TOP, composite, op
from facade.core.kernels import Array
from facade.core.promotion import MATCHING
from facade.core.tensor import Tensor
from facade.functions.settings import cudnn_precision
from facade.functions.windows import Ints, along, each_rank, per_dimension, spatial_sizes, spread

Pads = list[tuple[int, int]]


def _direct_pads(padding: Ints | str, reaches: Sequence[int], strides: Sequence[int]) -> Pads:
    if not isinstance(padding, str):
        return [(pad, pad) for pad in per_dimension(padding, len(reaches), "padding", least=0)]
    if padding not in ("same", "valid"):
        raise RuntimeError(f"padding must be 'same', 'valid' or ints, not {padding!r}")
    if padding == "same" and max(strides) > 1:
        raise RuntimeError("padding='same' is not supported for strided convolutions")
    return [(reach // 2, reach - reach // 2) if padding == "same" else (0, 0) for reach in reaches]


def _transposed_pads(
    padding: Ints | str, output_padding: Ints, reaches: Sequence[int], strides: Sequence[int], dilations: Sequence[int]
) -> Pads:
    pads = per_dimension(padding, len(reaches), "padding", least=0)
    extras = per_dimension(output_padding, len(reaches), "output_padding", least=0)
    if any(extra >= max(step, gap) for extra, step, gap in zip(extras, strides, dilations, strict=True)):
        raise RuntimeError(f"output_padding {list(extras)} must be smaller than either the stride or the dilation")
    return [(reach - pad, reach - pad + extra) for reach, pad, extra in zip(reaches, pads, extras, strict=True)]


def _mirrored(weight: Array, groups: int) -> Array:
    """The filters of the direct convolution that equals a transposed one: flipped, with the channels swapped."""
    inputs, outputs, *kernel = weight.shape
    swapped = weight.reshape(groups, inputs // groups, outputs, *kernel).swapaxes(1, 2)
    return lax.rev(swapped.reshape(groups * outputs, inputs // groups, *kernel), range(2, weight.ndim))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _unrounded(convolve: Callable[..., Array], input: Array, weight: Array) -> Array:
    """A half-precision convolution's float32 sums, so that the result is rounded once, after the bias."""
    return convolve(input, weight, preferred_element_type=jnp.float32)


@_unrounded.defjvp
def _unrounded_jvp(convolve: Callable[..., Array], primals: Any, tangents: Any) -> tuple[Array, Array]:
    """Keeps the gradient's convolutions in half precision."""
    return _unrounded(convolve, *primals), jax.jvp(convolve, primals, tangents)[1].astype(jnp.float32)


@op(promote=MATCHING, refuse="bool", autocast=LOWER)
def _convolution(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    rank: int,
    precision: str | None,
) -> Array:
    sizes = spatial_sizes(input, rank)
    batch = input if input.ndim == rank + 2 else input[None]
    strides, dilations = per_dimension(stride, rank, "stride"), per_dimension(dilation, rank, "dilation")
    fits = weight.ndim == rank + 2 and 1 <= groups <= len(weight) and len(weight) % groups == 0
    if not fits or batch.shape[1] != (len(weight) if transposed else weight.shape[1] * groups):
        raise RuntimeError(
            f"with groups={groups}, a weight of size {list(weight.shape)} "
            f"does not fit an input of size {list(input.shape)}"
        )
    if 0 in weight.shape[2:] or (0 in sizes and 0 not in batch.shape[:2]):
        raise RuntimeError(f"the kernel {list(weight.shape[2:])} and the input {list(sizes)} must not be empty")

    reaches = [gap * (size - 1) for size, gap in zip(weight.shape[2:], dilations, strict=True)]
    spacing = (1,) * rank
    if transposed:
        pads = _transposed_pads(padding, output_padding, reaches, strides, dilations)
        weight, spacing, strides = _mirrored(weight, groups), strides, spacing
    else:
        pads = _direct_pads(padding, reaches, strides)
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"expected a bias of size [{len(weight)}], but got {list(bias.shape)}")
    for size, gap, pad, reach in zip(sizes, spacing, pads, reaches, strict=True):
        if (size - 1) * gap + sum(pad) < reach:
            raise RuntimeError(
                f"an input of spatial size {list(sizes)} is too small for "
                f"a kernel of size {list(weight.shape[2:])} with padding {padding}"
            )

    convolve = partial(
        lax.conv_general_dilated,
        window_strides=strides,
        padding=pads,
        lhs_dilation=spacing,
        rhs_dilation=dilations,
        feature_group_count=groups,
        precision=precision,
    )
    if bias is None:
        result = convolve(batch, weight)
    elif input.dtype in (jnp.float16, jnp.bfloat16):
        result = (_unrounded(convolve, batch, weight) + along(bias, -rank - 1)).astype(input.dtype)
    else:
        result = convolve(batch, weight) + along(bias, -rank - 1)
    return result if input.ndim == batch.ndim else result[0]


@each_rank("conv{}d", top=(1, 2, 3))
def conv(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints | str = 0,
    dilation: Ints = 1,
    groups: int = 1,
) -> Tensor:
    """Cross-correlate {}D signals with a bank of filters."""
    stride, padding, dilation = spread(stride, rank), spread(padding, rank), spread(dilation, rank)
    extra, precision = (0,) * rank, cudnn_precision(input)
    return _convolution(input, weight, bias, stride, padding, dilation, False, extra, groups, rank, precision)


@each_rank("conv_transpose{}d", top=(1, 2, 3))
def conv_transpose(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Ints = 1,
    padding: Ints = 0,
    output_padding: Ints = 0,
    groups: int = 1,
    dilation: Ints = 1,
) -> Tensor:
    """The transpose of `conv{}d`: each element spreads a copy of the filters over the output."""
    stride, padding, dilation = spread(stride, rank), spread(padding, rank), spread(dilation, rank)
    extra, precision = spread(output_padding, rank), cudnn_precision(input)
    return _convolution(input, weight, bias, stride, padding, dilation, True, extra, groups, rank, precision)


@composite(at=TOP)
def convolution(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    """A direct or transposed convolution of a batch, in as many dimensions as the weight has."""
    if input.ndim != weight.ndim or weight.ndim < 3:
        raise RuntimeError(f"convolution: a weight of size {list(weight.shape)} cannot meet {list(input.shape)}")
    options = stride, padding, dilation, transposed, output_padding, groups
    return _convolution(input, weight, bias, *options, weight.ndim - 2, cudnn_precision(input))


@op(promote=MATCHING, refuse="bool", autocast=LOWER, at=TOP | FUNCTIONAL, out=False)
def conv_tbc(input: Array, weight: Array, bias: Array, pad: int = 0) -> Array:
    """Convolve a (time, batch, channels) sequence with a (width, channels in, channels out) weight."""
    if (input.ndim, weight.ndim) != (3, 3) or bias.shape != weight.shape[2:]:
        raise RuntimeError("the input and the weight need 3 dimensions, and the bias one element for each output")
    return jnp.add(lax.conv_general_dilated(input, weight, (1,), [(pad, pad)], None, None, ("HNC", "HIO", "HNC")), bias)
