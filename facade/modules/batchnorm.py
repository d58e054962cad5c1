"""Normalisation by the statistics of a batch."""

from __future__ import annotations

from typing import Any, ClassVar

from facade.core.tensor import Tensor
from facade.modules.normalization import _Affine
from facade.modules.operators import F, ops
from facade.modules.utils import check_rank
from facade.runtime import dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype

__all__ = ["BatchNorm1d", "BatchNorm2d", "BatchNorm3d"]


class _NormBase(_Affine):
    """The parameters and running statistics of batch and instance normalisation."""

    _version = 2
    _repr_fields = ("eps", "momentum", "affine")
    _ranks: ClassVar[tuple[int, ...]]

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__()
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        self._add_affine((num_features,), affine, bias, device, dtype)
        for name in ("running_mean", "running_var"):
            statistic = ops.empty(num_features, device=device, dtype=dtype) if track_running_stats else None
            self.register_buffer(name, statistic)
        count = ops.tensor(0, dtype=dtypes.int64, device=device) if track_running_stats else None
        self.register_buffer("num_batches_tracked", count)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        if self.track_running_stats:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        self.reset_running_stats()
        super().reset_parameters()

    def _check_input_dim(self, input: Tensor) -> None:
        check_rank(self, input, *self._ranks)

    def _load_from_state_dict(
        self, state_dict: dict[str, Any], prefix: str, local_metadata: dict[str, Any], *rest: Any
    ) -> None:
        # Checkpoints from before version 2, which include many published ones, have no count of batches.
        if (local_metadata.get("version") or 0) < 2 and self.num_batches_tracked is not None:
            state_dict.setdefault(f"{prefix}num_batches_tracked", self.num_batches_tracked)
        super()._load_from_state_dict(state_dict, prefix, local_metadata, *rest)

    def extra_repr(self) -> str:
        options = f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        return f"{self.num_features}, {super().extra_repr()}, {options}"


class _BatchNorm(_NormBase):
    """With `momentum=None`, the running statistics are the plain average over all batches."""

    def forward(self, input: Tensor) -> Tensor:
        self._check_input_dim(input)
        training, mean, variance = self.training, self.running_mean, self.running_var
        momentum: Any = self.momentum or 0.0
        if training and not self.track_running_stats:
            mean = variance = None
        elif training and (count := self.num_batches_tracked) is not None:
            count.add_(1)
            if self.momentum is None:
                momentum = 1 / count.to(dtypes.promote_types(mean.dtype, dtypes.float32))
        return F.batch_norm(input, mean, variance, self.weight, self.bias, training or mean is None, momentum, self.eps)


class BatchNorm1d(_BatchNorm):
    """Normalises each channel of an (N, C) or (N, C, L) batch."""

    _ranks = (2, 3)


class BatchNorm2d(_BatchNorm):
    """Normalises each channel of an (N, C, H, W) batch."""

    _ranks = (4,)


class BatchNorm3d(_BatchNorm):
    """Normalises each channel of an (N, C, D, H, W) batch."""

    _ranks = (5,)
