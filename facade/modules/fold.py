"""Cutting images into patches, and adding patches back up."""

from __future__ import annotations

from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.modules.operators import F
from facade.modules.utils import Ints

__all__ = ["Fold", "Unfold"]


class Unfold(Module):
    """Lays out each sliding window of an image as a column."""

    _repr_fields = ("kernel_size", "dilation", "padding", "stride")

    def __init__(self, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1) -> None:
        super().__init__()
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.unfold(input, self.kernel_size, self.dilation, self.padding, self.stride)


class Fold(Module):
    """Adds columns into the sliding windows of an image."""

    _repr_fields = ("output_size", *Unfold._repr_fields)

    def __init__(
        self, output_size: Ints, kernel_size: Ints, dilation: Ints = 1, padding: Ints = 0, stride: Ints = 1
    ) -> None:
        super().__init__()
        self.output_size = output_size
        self.kernel_size, self.dilation, self.padding, self.stride = kernel_size, dilation, padding, stride

    def forward(self, input: Tensor) -> Tensor:
        return F.fold(input, self.output_size, self.kernel_size, self.dilation, self.padding, self.stride)
