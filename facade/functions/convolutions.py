"""Convolutions."""

from __future__ import annotations

from jax import lax

from facade.core.declare import FUNCTIONAL, TOP, op
from facade.core.kernels import Array
from facade.core.promotion import MATCHING
from facade.functions.windows import Ints, per_dimension, with_batch


def _convolve(
    rank: int,
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Ints,
    padding: Ints | str,
    dilation: Ints,
    groups: int,
) -> Array:
    batch = with_batch(input, rank)
    strides, dilations = per_dimension(stride, rank, "stride"), per_dimension(dilation, rank, "dilation")
    if weight.ndim != rank + 2 or groups < 1 or len(weight) % groups or batch.shape[1] != weight.shape[1] * groups:
        raise RuntimeError(
            f"with groups={groups}, a weight of size {list(weight.shape)} "
            f"does not fit an input of size {list(input.shape)}"
        )
    if bias is not None and bias.shape != weight.shape[:1]:
        raise RuntimeError(f"expected a bias of size [{len(weight)}], but got {list(bias.shape)}")

    reaches = [gap * (size - 1) for size, gap in zip(weight.shape[2:], dilations, strict=True)]
    if padding == "same":
        if max(strides) > 1:
            raise RuntimeError("padding='same' is not supported for strided convolutions")
        pads = [(reach // 2, reach - reach // 2) for reach in reaches]
    else:
        pads = [(pad, pad) for pad in per_dimension(0 if padding == "valid" else padding, rank, "padding", least=0)]  # type: ignore[arg-type]
    if any(reach >= size + sum(pad) for reach, size, pad in zip(reaches, batch.shape[2:], pads, strict=True)):
        raise RuntimeError(
            f"the kernel {list(weight.shape[2:])} is larger than the padded input {list(batch.shape[2:])}"
        )

    result = lax.conv_general_dilated(batch, weight, strides, pads, rhs_dilation=dilations, feature_group_count=groups)
    if bias is not None:
        result += bias.reshape(-1, *[1] * rank)
    return result if input.ndim == batch.ndim else result[0]


@op(promote=MATCHING, refuse="bool", autocast="lower", at=TOP | FUNCTIONAL, out=False, node="ConvolutionBackward0")
def conv2d(
    input: Array,
    weight: Array,
    bias: Array | None = None,
    stride: Ints = (1, 1),
    padding: Ints | str = (0, 0),
    dilation: Ints = (1, 1),
    groups: int = 1,
) -> Array:
    """Cross-correlate images with a bank of filters."""
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)
