"""Averaged stochastic gradient descent."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State, average
from facade.optim.optimizer import Group, ParamsT

__all__ = ["ASGD"]


def _schedule(counters: Arrays, lr: Array, lambd: Array, alpha: Array, t0: Array) -> tuple[Array, ...]:
    step, eta, mu = counters["step"], counters["eta"], counters["mu"]
    counters["eta"] = lr / (1 + lambd * lr * step) ** alpha
    counters["mu"] = 1 / jnp.maximum(1, step - t0)
    return eta, 1 - lambd * eta, mu


def _update(param: Array, grad: Array, state: Arrays, eta: Array, shrink: Array, mu: Array) -> Array:
    param = param * shrink - eta * grad
    state["ax"] = average(state["ax"], param, mu)
    return param


class ASGD(ElementwiseOptimizer):
    """Gradient descent with a decaying rate. From step `t0` on, `state["ax"]` is the mean of the parameter."""

    _rule = Rule("asgd", _schedule, _update)
    _counters = ("step", "eta", "mu")

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        lambd: float = 1e-4,
        alpha: float = 0.75,
        t0: float = 1e6,
        weight_decay: float = 0,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
        capturable: bool = False,
    ) -> None:
        defaults = dict(
            lr=lr,
            lambd=lambd,
            alpha=alpha,
            t0=t0,
            weight_decay=weight_decay,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return ("ax",)

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        return group["lambd"], group["alpha"], group["t0"]

    def _initial_value(self, group: Group, name: str) -> float:
        return {"eta": group["lr"], "mu": 1.0}.get(name, 0.0)

    def _starts_alike_at_any_step(self) -> bool:
        return False  # The state starts from the learning rate of the moment.
