"""Adagrad."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State
from facade.optim.optimizer import Group, ParamsT
from facade.runtime.values import Value

__all__ = ["Adagrad"]


def _schedule(counters: Arrays, lr: Array, lr_decay: Array, eps: Array) -> tuple[Array, ...]:
    return lr / (1 + (counters["step"] - 1) * lr_decay), eps


def _update(param: Array, grad: Array, state: Arrays, rate: Array, eps: Array) -> Array:
    state["sum"] += grad * grad
    return param - rate * grad / (jnp.sqrt(state["sum"]) + eps)


class Adagrad(ElementwiseOptimizer):
    """Divides the gradient by the root of the sum of all its squares so far."""

    _rule = Rule("adagrad", _schedule, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        foreach: bool | None = None,
        *,
        maximize: bool = False,
        differentiable: bool = False,
        fused: bool | None = None,
    ) -> None:
        defaults = dict(
            lr=lr,
            lr_decay=lr_decay,
            eps=eps,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            fused=fused,
        )
        super().__init__(params, defaults)
        for group in self.param_groups:  # Unlike the others, this optimizer has state before its first step.
            shared: dict[Any, Value] = {}
            for param in group["params"]:
                self._complete_state(group, param, ("sum",), shared)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return ("sum",)

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        return group["lr_decay"], group["eps"]

    def _initial_value(self, group: Group, name: str) -> float:
        return self.defaults["initial_accumulator_value"] if name == "sum" else 0.0
