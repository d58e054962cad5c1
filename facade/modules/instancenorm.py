"""Normalisation of each channel of each sample."""

from __future__ import annotations

from facade.core.tensor import Tensor
from facade.modules.batchnorm import _NormBase
from facade.modules.operators import F
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype

__all__ = ["InstanceNorm1d", "InstanceNorm2d", "InstanceNorm3d"]


class _InstanceNorm(_NormBase):
    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        batched = input.ndim == self._ranks[1]
        batch = input if batched else input.unsqueeze(0)
        if self.affine and batch.shape[1] != self.num_features:
            raise ValueError(f"expected an input with {self.num_features} channels, but got {batch.shape[1]}")
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        use_input_stats = self.training or not self.track_running_stats
        output = F.instance_norm(batch, *tensors, use_input_stats, self.momentum or 0.0, self.eps)
        return output if batched else output.squeeze(0)


class InstanceNorm1d(_InstanceNorm):
    """Normalises each channel of each (C, L) sample."""

    _ranks = (2, 3)


class InstanceNorm2d(_InstanceNorm):
    """Normalises each channel of each (C, H, W) sample."""

    _ranks = (3, 4)


class InstanceNorm3d(_InstanceNorm):
    """Normalises each channel of each (C, D, H, W) sample."""

    _ranks = (4, 5)
