"""Convolutions and their transposes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from facade.core.tensor import Tensor
from facade.modules import init
from facade.modules.module import Module
from facade.modules.operators import F
from facade.modules.parameter import new_parameter
from facade.modules.utils import Ints, repeated
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype

__all__ = ["Conv1d", "Conv2d", "Conv3d", "ConvTranspose1d", "ConvTranspose2d", "ConvTranspose3d"]


_PADDING_MODES = ("zeros", "reflect", "replicate", "circular")


class _ConvNd(Module):
    """The settings and parameters of any convolution."""

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: tuple[int, ...],
        stride: tuple[int, ...],
        padding: str | tuple[int, ...],
        dilation: tuple[int, ...],
        transposed: bool,
        output_padding: tuple[int, ...],
        groups: int,
        bias: bool,
        padding_mode: str,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        super().__init__()
        if groups <= 0 or in_channels % groups or out_channels % groups:
            raise ValueError(f"groups must be positive and divide {in_channels} and {out_channels}, but got {groups}")
        if isinstance(padding, str) and padding not in ("same", "valid"):
            raise ValueError(f"padding must be sizes, 'same' or 'valid', not {padding!r}")
        if padding == "same" and any(step != 1 for step in stride):
            raise ValueError("padding='same' is not supported for strided convolutions")
        if padding_mode not in _PADDING_MODES:
            raise ValueError(f"padding_mode must be one of {_PADDING_MODES}, not {padding_mode!r}")
        self.in_channels, self.out_channels, self.groups = in_channels, out_channels, groups
        self.kernel_size, self.stride, self.dilation = kernel_size, stride, dilation
        self.padding: Any = padding
        self.padding_mode, self.transposed, self.output_padding = padding_mode, transposed, output_padding
        self.weight = new_parameter(*self._weight_shape(), device=device, dtype=dtype)
        self.register_parameter("bias", new_parameter(out_channels, device=device, dtype=dtype, wanted=bias))
        self.reset_parameters()

    def _weight_shape(self) -> tuple[int, ...]:
        if self.transposed:
            return (self.in_channels, self.out_channels // self.groups, *self.kernel_size)
        return (self.out_channels, self.in_channels // self.groups, *self.kernel_size)

    def reset_parameters(self) -> None:
        init.by_fan_in(self.weight, self.bias)

    @property
    def _reversed_padding_repeated_twice(self) -> list[int]:
        """The padding as `F.pad` takes it: before and after, from the last dimension to the first."""
        if isinstance(self.padding, str):
            spans = zip(self.dilation, self.kernel_size, strict=True)
            totals = [step * (size - 1) if self.padding == "same" else 0 for step, size in spans]
        else:
            totals = [2 * side for side in self.padding]
        return [side for total in reversed(totals) for side in (total // 2, total - total // 2)]

    def extra_repr(self) -> str:
        optional = {"padding": 0, "dilation": 1, "output_padding": 0, "groups": 1}
        changed = [name for name, usual in optional.items() if set(repeated(getattr(self, name), 1)) != {usual}]
        parts = [f"{name}={getattr(self, name)}" for name in ("kernel_size", "stride", *changed)]
        parts += ["bias=False"] if self.bias is None else []
        parts += [f"padding_mode={self.padding_mode}"] if self.padding_mode != "zeros" else []
        return f"{self.in_channels}, {self.out_channels}, {', '.join(parts)}"


class _Conv(_ConvNd):
    _dims: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: str | Ints = 0,
        dilation: Ints = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        kernel, strides, dilations, extra = (repeated(size, self._dims) for size in (kernel_size, stride, dilation, 0))
        sides = padding if isinstance(padding, str) else repeated(padding, self._dims)
        settings = (kernel, strides, sides, dilations, False, extra, groups, bias, padding_mode)
        super().__init__(in_channels, out_channels, *settings, device, dtype)

    def _conv_forward(self, input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            input, padding = F.pad(input, self._reversed_padding_repeated_twice, self.padding_mode), 0
        return getattr(F, f"conv{self._dims}d")(input, weight, bias, self.stride, padding, self.dilation, self.groups)

    def forward(self, input: Tensor) -> Tensor:
        return self._conv_forward(input, self.weight, self.bias)


class Conv1d(_Conv):
    """A convolution over inputs of size (N, C, L)."""

    _dims = 1


class Conv2d(_Conv):
    """A convolution over inputs of size (N, C, H, W)."""

    _dims = 2


class Conv3d(_Conv):
    """A convolution over inputs of size (N, C, D, H, W)."""

    _dims = 3


class _ConvTransposeNd(_ConvNd):
    _dims: ClassVar[int]

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Ints,
        stride: Ints = 1,
        padding: Ints = 0,
        output_padding: Ints = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Ints = 1,
        padding_mode: str = "zeros",
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
    ) -> None:
        if padding_mode != "zeros":
            raise ValueError(f"{type(self).__name__} can pad only with zeros, not with {padding_mode!r}")
        sizes = (kernel_size, stride, padding, dilation, output_padding)
        kernel, strides, sides, dilations, extra = (repeated(size, self._dims) for size in sizes)
        settings = (kernel, strides, sides, dilations, True, extra, groups, bias, padding_mode)
        super().__init__(in_channels, out_channels, *settings, device, dtype)

    def _output_padding(
        self,
        input: Tensor,
        output_size: Sequence[int] | None,
        stride: Sequence[int],
        padding: Sequence[int],
        kernel_size: Sequence[int],
        num_spatial_dims: int,
        dilation: Sequence[int] | None = None,
    ) -> Sequence[int]:
        """The output padding that gives `output_size`."""
        if output_size is None:
            return self.output_padding
        if len(output_size) not in (num_spatial_dims, input.ndim):
            raise ValueError(f"output_size must have {num_spatial_dims} or {input.ndim} elements, not {output_size}")
        extras = []
        for dim in range(-num_spatial_dims, 0):
            span = (dilation[dim] if dilation else 1) * (kernel_size[dim] - 1) + 1
            least = (input.shape[dim] - 1) * stride[dim] - 2 * padding[dim] + span
            if not least <= output_size[dim] <= (most := least + stride[dim] - 1):
                raise ValueError(f"an output size of {output_size[dim]} is outside the possible {least} to {most}")
            extras.append(output_size[dim] - least)
        return extras

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        window = (self.stride, self.padding, self.kernel_size, self._dims, self.dilation)
        extra = self._output_padding(input, output_size, *window)
        convolve = getattr(F, f"conv_transpose{self._dims}d")
        return convolve(input, self.weight, self.bias, self.stride, self.padding, extra, self.groups, self.dilation)


class ConvTranspose1d(_ConvTransposeNd):
    """The transpose of Conv1d: a stride enlarges the input."""

    _dims = 1


class ConvTranspose2d(_ConvTransposeNd):
    """The transpose of Conv2d: a stride enlarges the input."""

    _dims = 2


class ConvTranspose3d(_ConvTransposeNd):
    """The transpose of Conv3d: a stride enlarges the input."""

    _dims = 3
