"""Adam and AdamW."""

from __future__ import annotations

import jax.numpy as jnp
import numpy as np

from facade.core.declare import op
from facade.core.kernels import Array, DType, Raw, Scalar
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor, wrap
from facade.core.writes import store, write
from facade.optim.optimizer import Group, Optimizer, Params, initial_state
from facade.runtime import dtypes
from facade.runtime.values import from_host


@op()
def _adam_schedule(
    step: Raw, lr: Scalar, rest1: Scalar, rest2: Scalar, eps: Scalar, weight_decay: Scalar, dtype: DType
) -> tuple[Array, Array]:
    """The next step count, and the coefficients that all parameters at that count share. `rest` is 1 - beta."""
    count = (step + 1).astype(dtype)
    correction1, correction2 = (-jnp.expm1(count * jnp.log1p(-rest)) for rest in (rest1, rest2))
    return step + 1, jnp.stack(
        [lr / correction1, correction2**-0.5, rest1, rest2, eps, weight_decay, lr * weight_decay]
    )


@op(promote=FLOATING)
def _adam(param: Array, grad: Array, mean: Array, square: Array, coefficients: Raw, decay: str) -> tuple[Array, ...]:
    step_size, scale, rest1, rest2, eps, weight_decay, shrink = coefficients
    if decay == "coupled":
        grad = grad + weight_decay * param
    elif decay == "decoupled":
        param = param * (1 - shrink)
    mean = mean + (grad - mean) * rest1
    square = square * (1 - rest2) + grad * grad * rest2
    return param - step_size * mean / (jnp.sqrt(square) * scale + eps), mean, square


class Adam(Optimizer):
    def __init__(self, params: Params, lr: float = 1e-3, betas=(0.9, 0.999), eps=1e-8, weight_decay=0.0) -> None:
        super().__init__(params, dict(lr=lr, betas=betas, eps=eps, weight_decay=weight_decay))

    def _update(self, group: Group, params: list[Tensor]) -> None:
        beta1, beta2 = group["betas"]
        schedules = {}
        zero = None
        for param in params:
            state = self.state[param]
            if not state:
                zero = zero or from_host(np.zeros((), np.float32))
                state.update(step=wrap(zero), exp_avg=initial_state(param), exp_avg_sq=initial_state(param))
            step = state["step"]
            key = (step._cell.value, dtypes.widen_half(param.dtype))
            if key not in schedules:
                schedules[key] = _adam_schedule(
                    step, group["lr"], 1 - beta1, 1 - beta2, group["eps"], group["weight_decay"], key[1]
                )
                store(step._cell, schedules[key][0]._cell.value)
            count, coefficients = schedules[key]
            step._cell.value = count._cell.value
            mean, square = state["exp_avg"], state["exp_avg_sq"]
            new = _adam(param, param._grad, mean, square, coefficients, "none")
            write(param, new[0])
            write(mean, new[1])
            write(square, new[2])
