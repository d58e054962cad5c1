"""What every scheduler shares: counting steps, saving itself, and changing an optimizer's options."""

from __future__ import annotations

import types
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np

from facade.core.tensor import Tensor, wrap
from facade.core.writes import store
from facade.optim.optimizer import Group, Optimizer
from facade.runtime.values import concrete


def plain(rate: Any) -> Any:
    """A rate as a number. Arithmetic on a tensor would be recorded, and would change the next step's program."""
    return rate.item() if isinstance(rate, Tensor) else rate


def set_rate(group: Group, rate: Any) -> None:
    """Change a group's learning rate. One that is a tensor stays the same tensor."""
    old = group["lr"]
    if not isinstance(old, Tensor):
        group["lr"] = rate
    elif old._view is None:
        store(old._cell, concrete(np.full(old.shape, plain(rate), old.dtype._numpy), old._spec))
    else:
        old.detach().fill_(rate)


def for_each_group(optimizer: Optimizer, given: Any, name: str) -> list[Any]:
    """Read an argument that is either one value for all groups, or a list with one for each."""
    count = len(optimizer.param_groups)
    if not isinstance(given, (list, tuple)):
        return [plain(given)] * count
    if len(given) != count:
        raise ValueError(f"{name} has {len(given)} values, but the optimizer has {count} parameter groups")
    return list(map(plain, given))


def check_optimizer(optimizer: Any) -> None:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"{type(optimizer).__name__} is not an Optimizer")


def attributes_of(function: Callable[..., Any] | None) -> dict[str, Any] | None:
    """What is saved of a user's function: nothing, unless it is an object that may hold state."""
    if isinstance(function, types.FunctionType) or not hasattr(function, "__dict__"):
        return None
    return dict(vars(function))


class LRScheduler:
    """Sets the learning rate of each of an optimizer's groups. A subclass defines `get_lr`.

    `last_epoch` counts the calls of `step`. Give it to resume, with an optimizer whose state has been loaded.
    """

    _get_lr_called_within_step = False
    _is_initial = False
    _last_lr: list[Any]

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        check_optimizer(optimizer)
        self.optimizer = optimizer
        for number, group in enumerate(optimizer.param_groups):
            if last_epoch == -1:
                group.setdefault("initial_lr", plain(group["lr"]))
            elif "initial_lr" not in group:
                raise KeyError(
                    f"param 'initial_lr' is not specified in param_groups[{number}]; "
                    "to resume with last_epoch, load the optimizer's state first"
                )
        self.base_lrs = [plain(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._initial_step()

    def _initial_step(self) -> None:
        self._step_count = 0
        self._is_initial = True
        try:
            self.step()
        finally:
            self._is_initial = False

    def get_lr(self) -> list[Any]:
        """Work out each group's rate for `last_epoch`. To see the rates in use, call `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} must define get_lr")

    def get_last_lr(self) -> list[Any]:
        """The rates that the last `step` set."""
        return self._last_lr

    def step(self, epoch: int | None = None) -> None:
        """Move on to the next rates. Call it after the optimizer's `step`. `epoch` is deprecated."""
        if self._step_count == 1 and not getattr(self.optimizer, "_opt_called", True):
            warnings.warn(
                "`lr_scheduler.step()` was called before `optimizer.step()`, so the first rate is never used; "
                "call them in the opposite order",
                UserWarning,
                stacklevel=2,
            )
        self._step_count += 1
        if epoch is not None:
            warnings.warn("the epoch argument of `scheduler.step()` is deprecated", UserWarning, stacklevel=2)
        self._update_lr(epoch)

    def _update_lr(self, epoch: int | None = None) -> None:
        self.last_epoch = self.last_epoch + 1 if epoch is None else epoch
        self._apply(self.get_lr if epoch is None else getattr(self, "_get_closed_form_lr", self.get_lr))

    def _apply(self, get_rates: Callable[[], list[Any]]) -> None:
        self._get_lr_called_within_step = True
        try:
            rates = get_rates()
        finally:
            self._get_lr_called_within_step = False
        for group, rate in zip(self.optimizer.param_groups, rates, strict=True):
            set_rate(group, rate)
        self._note_rates()

    def _note_rates(self) -> None:
        rates = (group["lr"] for group in self.optimizer.param_groups)
        self._last_lr = [wrap(rate._value()) if isinstance(rate, Tensor) else rate for rate in rates]

    def _rates_in_use(self) -> list[Any]:
        return [plain(group["lr"]) for group in self.optimizer.param_groups]

    def _warn_outside_step(self) -> None:
        if not self._get_lr_called_within_step:
            warnings.warn("for the rates in use, call `get_last_lr()`, not `get_lr()`", UserWarning, stacklevel=3)

    def state_dict(self) -> dict[str, Any]:
        """Everything but the optimizer."""
        return {name: value for name, value in vars(self).items() if name != "optimizer"}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Restore what `state_dict` gave. The rates themselves come back with the optimizer's state."""
        vars(self).update(state_dict)


class _LRScheduler(LRScheduler):
    """The older name of `LRScheduler`."""
