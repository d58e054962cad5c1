"""Resilient backpropagation."""

from __future__ import annotations

from typing import Any

import jax.numpy as jnp
from jax import Array

from facade.core.tensor import Tensor
from facade.optim._elementwise import Arrays, ElementwiseOptimizer, Names, Rule, State
from facade.optim.optimizer import Group, ParamsT

__all__ = ["Rprop"]


def _update(param: Array, grad: Array, state: Arrays, shrink: Array, grow: Array, least: Array, most: Array) -> Array:
    agreement = grad * state["prev"]
    factor = jnp.where(agreement > 0, grow, jnp.where(agreement < 0, shrink, 1))
    size = state["step_size"] = jnp.clip(state["step_size"] * factor, least, most)
    grad = state["prev"] = jnp.where(agreement < 0, 0, grad)
    return param - jnp.sign(grad) * size


class Rprop(ElementwiseOptimizer):
    """Steps by the gradient's sign. Each element's step grows while that sign holds, and shrinks when it flips."""

    _rule = Rule("rprop", lambda counters, lr, *hyperparameters: hyperparameters, _update)

    def __init__(
        self,
        params: ParamsT,
        lr: float | Tensor = 1e-2,
        etas: tuple[float, float] = (0.5, 1.2),
        step_sizes: tuple[float, float] = (1e-6, 50),
        *,
        capturable: bool = False,
        foreach: bool | None = None,
        maximize: bool = False,
        differentiable: bool = False,
    ) -> None:
        if not 0 < etas[0] < 1 < etas[1]:
            raise ValueError(f"Invalid eta values: {etas[0]}, {etas[1]}; one must be in (0, 1), the other above 1")
        defaults = dict(
            lr=lr,
            etas=etas,
            step_sizes=step_sizes,
            foreach=foreach,
            maximize=maximize,
            differentiable=differentiable,
            capturable=capturable,
        )
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        return "prev", "step_size"

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        return (*group["etas"], *group["step_sizes"])

    def _initial_value(self, group: Group, name: str) -> float:
        return group["lr"] if name == "step_size" else 0.0

    def _starts_alike_at_any_step(self) -> bool:
        return False  # The state starts from the learning rate of the moment.
