"""Running averages of a model's weights: stochastic weight averaging, and the exponential kind."""

from __future__ import annotations

import copy
import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Literal

import numpy as np

from facade.core.modes import no_grad
from facade.core.tensor import Tensor, wrap
from facade.modules.batchnorm import _BatchNorm
from facade.modules.module import Module
from facade.optim.lr_scheduler._base import LRScheduler, for_each_group
from facade.optim.optimizer import Optimizer
from facade.runtime.devices import DeviceLike
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause
from facade.runtime.values import from_host

__all__ = [
    "SWALR",
    "AveragedModel",
    "get_ema_avg_fn",
    "get_ema_multi_avg_fn",
    "get_swa_avg_fn",
    "get_swa_multi_avg_fn",
    "update_bn",
]

Average = Callable[[Tensor, Tensor, Any], Tensor]
AverageAll = Callable[[Sequence[Tensor], Sequence[Tensor], Any], None]


def get_swa_avg_fn() -> Average:
    """An `avg_fn` that gives every update the same weight."""
    return _equal_weights


def _equal_weights(mean: Tensor, new: Tensor, count: Any) -> Tensor:
    return mean + (new - mean) / (count + 1)


def get_ema_avg_fn(decay: float = 0.999) -> Average:
    """An `avg_fn` that multiplies the weight of earlier updates by `decay`."""
    if not 0 <= decay <= 1:
        raise ValueError(f"decay must be between 0 and 1, not {decay}")
    return lambda mean, new, count: mean * decay + new * (1 - decay)


def _in_place(average: Average) -> AverageAll:
    @no_grad()
    def average_all(means: Sequence[Tensor], news: Sequence[Tensor], count: Any) -> None:
        for mean, new in zip(means, news, strict=True):
            mean.copy_(average(mean, new, count))

    return average_all


def get_swa_multi_avg_fn() -> AverageAll:
    """`get_swa_avg_fn`, as a `multi_avg_fn`."""
    return _in_place(_equal_weights)


def get_ema_multi_avg_fn(decay: float = 0.999) -> AverageAll:
    """`get_ema_avg_fn`, as a `multi_avg_fn`."""
    return _in_place(get_ema_avg_fn(decay))


class AveragedModel(Module):
    """A copy of `model` whose parameters are an average of those that `update_parameters` has seen.

    `avg_fn(mean, new, count)` gives one tensor's next average, and `multi_avg_fn` updates lists of them in place.
    Buffers are averaged too with `use_buffers`, and are otherwise copied.
    """

    n_averaged: Tensor

    def __init__(
        self,
        model: Module,
        device: DeviceLike | None = None,
        avg_fn: Average | None = None,
        multi_avg_fn: AverageAll | None = None,
        use_buffers: bool = False,
    ) -> None:
        super().__init__()
        if avg_fn is not None and multi_avg_fn is not None:
            raise AssertionError("AveragedModel takes either avg_fn or multi_avg_fn, not both")
        self.module = copy.deepcopy(model)
        self.register_buffer("n_averaged", wrap(from_host(np.zeros((), np.int64))))
        self.avg_fn, self.multi_avg_fn, self.use_buffers = avg_fn, multi_avg_fn, use_buffers
        self.to(device=device)

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self.module(*args, **kwargs)

    @no_grad()
    def update_parameters(self, model: Module) -> None:
        """Add `model`'s present weights to the average."""
        means = [*self.module.parameters(), *self.module.buffers()]
        sources = [*model.parameters(), *model.buffers()]
        news = [new.detach().to(mean.device) for mean, new in zip(means, sources, strict=True)]
        averaged = len(means) if self.use_buffers else len(list(model.parameters()))
        if self.n_averaged.item() == 0:
            averaged = 0
        else:
            average_all = self.multi_avg_fn or _in_place(self.avg_fn or _equal_weights)
            average_all(means[:averaged], news[:averaged], self.n_averaged)
        for mean, new in zip(means[averaged:], news[averaged:], strict=True):
            mean.copy_(new)
        self.n_averaged.add_(1)
        cut(Cause.STEP)  # Otherwise this would join the next training step, and change its program.


@no_grad()
def update_bn(loader: Iterable[Any], model: Module, device: DeviceLike | None = None) -> None:
    """Recompute the running statistics of `model`'s batch norms, as plain averages over `loader`'s batches."""
    momenta = {layer: layer.momentum for layer in model.modules() if isinstance(layer, _BatchNorm)}
    if not momenta:
        return
    was_training = model.training
    for layer in momenta:
        layer.reset_running_stats()
        layer.momentum = None
    model.train()
    try:
        for batch in loader:
            cut(Cause.READ)  # One program for each batch, instead of one for the whole pass.
            input = batch[0] if isinstance(batch, (list, tuple)) else batch
            model(input if device is None else input.to(device))
        cut(Cause.READ)
    finally:
        for layer, momentum in momenta.items():
            layer.momentum = momentum
        model.train(was_training)


class SWALR(LRScheduler):
    """Takes the rate to `swa_lr` in `anneal_epochs` epochs, and keeps it there."""

    def __init__(
        self,
        optimizer: Optimizer,
        swa_lr: float | Sequence[float],
        anneal_epochs: int = 10,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        last_epoch: int = -1,
    ) -> None:
        if anneal_strategy not in ("cos", "linear"):
            raise ValueError(f"anneal_strategy must be 'cos' or 'linear', not {anneal_strategy!r}")
        if not isinstance(anneal_epochs, int) or anneal_epochs < 0:
            raise ValueError(f"anneal_epochs must be an integer that is not negative, not {anneal_epochs!r}")
        for group, rate in zip(optimizer.param_groups, for_each_group(optimizer, swa_lr, "swa_lr"), strict=True):
            group["swa_lr"] = rate
        self._anneal_strategy, self.anneal_epochs = anneal_strategy, anneal_epochs
        super().__init__(optimizer, last_epoch)

    def _remaining(self, epoch: int) -> float:
        """The fraction of the way to `swa_lr` that is still to go."""
        progress = min(max(epoch / self.anneal_epochs, 0), 1) if self.anneal_epochs else 1
        return (1 + math.cos(math.pi * progress)) / 2 if self._anneal_strategy == "cos" else 1 - progress

    def get_lr(self) -> list[Any]:
        self._warn_outside_step()
        before, now = self._remaining(self._step_count - 2), self._remaining(self._step_count - 1)
        pairs = zip(self._rates_in_use(), (group["swa_lr"] for group in self.optimizer.param_groups), strict=True)
        return [target + (rate - target) * (now and now / before) for rate, target in pairs]
