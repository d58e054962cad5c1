"""The base class of optimizers."""

from __future__ import annotations

import functools
from collections import defaultdict
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from facade.core.modes import enable_grad, no_grad
from facade.core.tensor import Tensor, wrap
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause
from facade.runtime.values import concrete

Params = Iterable[Tensor] | Iterable[dict[str, Any]]
Group = dict[str, Any]


def _ending_with_a_cut(step: Callable[..., Any]) -> Callable[..., Any]:
    """Any optimizer's `step` is where a training step's work is launched, once even if it calls its parent's."""

    @functools.wraps(step)
    def stepping(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if self._stepping:
            return step(self, *args, **kwargs)
        self._stepping = True
        try:
            result = step(self, *args, **kwargs)
        finally:
            self._stepping = False
        cut(Cause.STEP)
        return result

    return stepping


class Optimizer:
    """Holds groups of parameters with their options, and the state of each parameter."""

    _stepping = False

    def __init_subclass__(cls, **kwargs: Any) -> None:
        super().__init_subclass__(**kwargs)
        if "step" in cls.__dict__:
            cls.step = _ending_with_a_cut(cls.step)  # type: ignore[method-assign]

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes an iterable of Tensors or of dicts, not a single Tensor")
        given: list[Any] = list(params)
        if not given:
            raise ValueError("optimizer got an empty parameter list")
        self.defaults = defaults
        self.state: defaultdict[Tensor, Any] = defaultdict(dict)
        self.param_groups: list[Group] = []
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        cut(Cause.SYNC)  # Run the model's initialisation now, so that the first step is like every other.

    def add_param_group(self, param_group: Group) -> None:
        params = param_group["params"]
        param_group["params"] = [params] if isinstance(params, Tensor) else list(params)
        for name, default in self.defaults.items():
            param_group.setdefault(name, default)
        self.param_groups.append(param_group)

    def zero_grad(self, set_to_none: bool = True) -> None:
        for group in self.param_groups:
            for param in group["params"]:
                if set_to_none:
                    param._grad = None
                elif param._grad is not None:
                    param._grad = param._grad.detach().zero_()

    @_ending_with_a_cut
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have gradients. `closure` recomputes the loss, which is then returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with no_grad():
            for group in self.param_groups:
                self._update(group, [param for param in group["params"] if param._grad is not None])
        return loss

    def _update(self, group: Group, params: list[Tensor]) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define step")


def initial_state(param: Tensor) -> Tensor:
    """Zeros like `param` that are an input of the first step, as the state is of every later one."""
    return wrap(concrete(np.zeros(param._spec.shape, param.dtype._numpy), param._spec))
