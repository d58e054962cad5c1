"""Layers that take their number of input features from their first input."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from facade.core.tensor import Tensor
from facade.modules import batchnorm, conv, instancenorm, linear
from facade.modules.module import Module
from facade.modules.parameter import UninitializedBuffer, UninitializedParameter, is_lazy

__all__ = [
    "LazyBatchNorm1d",
    "LazyBatchNorm2d",
    "LazyBatchNorm3d",
    "LazyConv1d",
    "LazyConv2d",
    "LazyConv3d",
    "LazyConvTranspose1d",
    "LazyConvTranspose2d",
    "LazyConvTranspose3d",
    "LazyInstanceNorm1d",
    "LazyInstanceNorm2d",
    "LazyInstanceNorm3d",
    "LazyLinear",
    "LazyModuleMixin",
]


class LazyModuleMixin(Module):
    """A module that calls `initialize_parameters` with its first inputs, and then turns into `cls_to_become`."""

    cls_to_become: ClassVar[type[Module] | None] = None

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._initialize_hook = self.register_forward_pre_hook(_initialize, with_kwargs=True)

    def initialize_parameters(self, *args: Any, **kwargs: Any) -> None:
        """Materialize the uninitialized parameters and buffers, given the arguments of `forward`."""
        raise NotImplementedError(f"{type(self).__name__} must define initialize_parameters")

    def has_uninitialized_params(self) -> bool:
        return any(map(is_lazy, (*self._parameters.values(), *self._buffers.values())))


def _initialize(module: LazyModuleMixin, args: tuple[Any, ...], kwargs: dict[str, Any]) -> None:
    module.initialize_parameters(*args, **kwargs)
    if module.has_uninitialized_params():
        raise RuntimeError(f"{type(module).__name__}.initialize_parameters left something uninitialized")
    module._initialize_hook.remove()
    del module._initialize_hook
    if module.cls_to_become is not None:
        module.__class__ = module.cls_to_become  # type: ignore[assignment]


class _LazyLayer(LazyModuleMixin):
    """A layer that is built for inputs of no features, and whose tensors are then swapped for placeholders."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(0, *args, **kwargs)
        for table, placeholder in ((self._parameters, UninitializedParameter), (self._buffers, UninitializedBuffer)):
            for name, tensor in table.items():
                if tensor is not None and tensor.ndim:
                    table[name] = placeholder(device=tensor._spec.device, dtype=tensor.dtype)

    def _fit(self, input: Tensor) -> Sequence[int]:
        """Record the input's number of features, and give the weight's shape."""
        raise NotImplementedError

    def initialize_parameters(self, input: Tensor, *args: Any, **kwargs: Any) -> None:
        shape = self._fit(input)
        if not self.has_uninitialized_params():  # A state dict has filled them.
            return
        # All but the weight of a linear layer or a convolution have one element for each output feature.
        outputs = getattr(self, "out_channels", shape[0])
        for name, tensor in (*self._parameters.items(), *self._buffers.items()):
            if is_lazy(tensor):
                tensor.materialize(shape if name == "weight" else (outputs,))
        self.reset_parameters()

    def reset_parameters(self) -> None:
        if not self.has_uninitialized_params():
            super().reset_parameters()  # type: ignore[misc]


class LazyLinear(_LazyLayer, linear.Linear):
    """Linear, without `in_features`."""

    cls_to_become = linear.Linear

    def _fit(self, input: Tensor) -> Sequence[int]:
        self.in_features = input.shape[-1]
        return self.out_features, self.in_features


class _LazyConv(_LazyLayer):
    def _fit(self, input: Tensor) -> Sequence[int]:
        if input.ndim - self._dims not in (1, 2):
            raise RuntimeError(f"{type(self).__name__} cannot be applied to an input of size {list(input.shape)}")
        self.in_channels = input.shape[-1 - self._dims]
        if self.in_channels % self.groups:
            raise ValueError(f"{self.in_channels} input channels cannot form {self.groups} groups")
        return self._weight_shape()


class _LazyBatchNorm(_LazyLayer):
    def _fit(self, input: Tensor) -> Sequence[int]:
        self.num_features = input.shape[1]
        return (self.num_features,)


class _LazyInstanceNorm(_LazyLayer):
    def __init__(
        self,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        *args: Any,
        **kwargs: Any,
    ) -> None:
        super().__init__(eps, momentum, affine, track_running_stats, *args, **kwargs)

    def _fit(self, input: Tensor) -> Sequence[int]:
        self.num_features = input.shape[-self._ranks[0]]
        return (self.num_features,)


class LazyConv1d(_LazyConv, conv.Conv1d):
    """Conv1d, without `in_channels`."""

    cls_to_become = conv.Conv1d


class LazyConv2d(_LazyConv, conv.Conv2d):
    """Conv2d, without `in_channels`."""

    cls_to_become = conv.Conv2d


class LazyConv3d(_LazyConv, conv.Conv3d):
    """Conv3d, without `in_channels`."""

    cls_to_become = conv.Conv3d


class LazyConvTranspose1d(_LazyConv, conv.ConvTranspose1d):
    """ConvTranspose1d, without `in_channels`."""

    cls_to_become = conv.ConvTranspose1d


class LazyConvTranspose2d(_LazyConv, conv.ConvTranspose2d):
    """ConvTranspose2d, without `in_channels`."""

    cls_to_become = conv.ConvTranspose2d


class LazyConvTranspose3d(_LazyConv, conv.ConvTranspose3d):
    """ConvTranspose3d, without `in_channels`."""

    cls_to_become = conv.ConvTranspose3d


class LazyBatchNorm1d(_LazyBatchNorm, batchnorm.BatchNorm1d):
    """BatchNorm1d, without `num_features`."""

    cls_to_become = batchnorm.BatchNorm1d


class LazyBatchNorm2d(_LazyBatchNorm, batchnorm.BatchNorm2d):
    """BatchNorm2d, without `num_features`."""

    cls_to_become = batchnorm.BatchNorm2d


class LazyBatchNorm3d(_LazyBatchNorm, batchnorm.BatchNorm3d):
    """BatchNorm3d, without `num_features`."""

    cls_to_become = batchnorm.BatchNorm3d


class LazyInstanceNorm1d(_LazyInstanceNorm, instancenorm.InstanceNorm1d):
    """InstanceNorm1d, without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm1d


class LazyInstanceNorm2d(_LazyInstanceNorm, instancenorm.InstanceNorm2d):
    """InstanceNorm2d, without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm2d


class LazyInstanceNorm3d(_LazyInstanceNorm, instancenorm.InstanceNorm3d):
    """InstanceNorm3d, without `num_features`."""

    cls_to_become = instancenorm.InstanceNorm3d
