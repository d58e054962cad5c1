"""Batch normalisation by the statistics of every process's batch together."""

from __future__ import annotations

from typing import Any

from facade.autograd.function import Function
from facade.core.modes import no_grad
from facade.core.tensor import Tensor
from facade.distributed import _kernels
from facade.distributed._channels import GATHER
from facade.distributed._groups import ProcessGroup
from facade.distributed._kernels import ReduceOp
from facade.distributed._world import group_or_world, is_initialized
from facade.modules.batchnorm import _BatchNorm
from facade.modules.module import Module
from facade.modules.operators import ops
from facade.runtime import dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.dtypes import dtype


class _AllGather(Function):
    """A row for each rank. A rank's tensor gets the gradients of every rank's loss."""

    @staticmethod
    def forward(ctx: Any, tensor: Tensor, group: ProcessGroup) -> Tensor:
        ctx.group = group
        return group._exchange("SyncBatchNorm's forward pass", GATHER, [tensor])[0]

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        if grad.requires_grad:
            raise RuntimeError("SyncBatchNorm cannot be differentiated twice")
        (total,) = ctx.group._exchange("SyncBatchNorm's backward pass", (_kernels.reduce, ReduceOp.SUM), [grad])
        return total[ctx.group.rank()], None


class SyncBatchNorm(_BatchNorm):
    """Normalises each channel of an (N, C, ...) batch, over all the ranks of `process_group` while training.

    Each layer cuts the step twice, once in each direction.
    """

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        process_group: ProcessGroup | None = None,
        device: DeviceLike | None = None,
        dtype: dtype | None = None,
        *,
        bias: bool = True,
    ) -> None:
        super().__init__(num_features, eps, momentum, affine, track_running_stats, device, dtype, bias=bias)
        self.process_group = process_group

    def _check_input_dim(self, input: Tensor) -> None:
        if input.ndim < 2:
            raise ValueError(f"SyncBatchNorm: expected at least 2D input (got {input.ndim}D input)")

    def forward(self, input: Tensor) -> Tensor:
        if not (self.training and is_initialized() and (group := group_or_world(self.process_group)).size() > 1):
            return super().forward(input)
        self._check_input_dim(input)
        if input.shape[1] != self.num_features:
            raise RuntimeError(f"SyncBatchNorm: expected {self.num_features} channels, but got {input.shape[1]}")
        channels = input.movedim(1, -1).to(dtypes.promote_types(input.dtype, dtypes.float32))
        count, mean, variance = _joint_moments(channels.flatten(0, -2), group)
        if self.track_running_stats:
            self._track(mean, variance * count / (count - 1))
        result = (channels - mean) * (variance + self.eps).rsqrt()
        if self.weight is not None:
            result = result * self.weight
        if self.bias is not None:
            result = result + self.bias
        return result.movedim(-1, 1).to(input.dtype).contiguous()

    def _track(self, mean: Tensor, variance: Tensor) -> None:
        with no_grad():
            self.num_batches_tracked.add_(1)
            momentum = 1 / self.num_batches_tracked.to(mean.dtype) if self.momentum is None else self.momentum
            for running, latest in ((self.running_mean, mean), (self.running_var, variance)):
                running.add_((latest - running) * momentum)

    @classmethod
    def convert_sync_batchnorm(cls, module: Module, process_group: ProcessGroup | None = None) -> Module:
        """Put a `SyncBatchNorm` in place of each batch normalisation layer, with the same parameters and buffers."""
        result = module
        if isinstance(module, _BatchNorm):
            options = module.eps, module.momentum, module.affine, module.track_running_stats
            result = cls(module.num_features, *options, process_group).train(module.training)
            for name in ("weight", "bias", "running_mean", "running_var", "num_batches_tracked"):
                setattr(result, name, getattr(module, name))
        for name, child in list(module._modules.items()):
            result.add_module(name, None if child is None else cls.convert_sync_batchnorm(child, process_group))
        return result


def _joint_moments(samples: Tensor, group: ProcessGroup) -> tuple[Tensor, Tensor, Tensor]:
    """The count, mean and variance of each column, over every rank's rows. A rank may have any number, or none."""
    own_mean = samples.sum(0) / max(len(samples), 1)
    own = ops.stack([ops.full_like(own_mean, len(samples)), own_mean, (samples - own_mean).square().sum(0)])
    counts, means, squares = _AllGather.apply(own, group).unbind(1)
    count = counts.sum(0)
    mean = (counts * means).sum(0) / count
    return count, mean, (squares + counts * (means - mean).square()).sum(0) / count
