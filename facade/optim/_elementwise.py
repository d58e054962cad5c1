"""What the optimizers that treat each element alone have in common.

Such an optimizer is a `Rule`, made of two pure JAX functions. A step records the rule's schedule once for each
group and its update once for each parameter. Every hyperparameter is an input of the program, so changing one
compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import Any, ClassVar, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.dispatch import apply
from facade.core.kernels import Array, DType, Raw, Scalar
from facade.core.modes import enable_grad, set_grad_enabled
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Tensor, wrap
from facade.core.writes import store, write
from facade.optim._checks import check_options
from facade.optim.optimizer import Group, Optimizer, ParamsT
from facade.runtime import dtypes
from facade.runtime.values import Value, concrete, from_host

Arrays: TypeAlias = dict[str, Array]
State: TypeAlias = dict[str, Any]
Names: TypeAlias = tuple[str, ...]


class Rule:
    """An algorithm, as two operators.

    `schedule(counters, *hyperparameters)` gives the coefficients of one step. `counters["step"]` already counts it.
    `update(param, grad, state, *coefficients)` gives the new parameter. Its arrays are real and at least float32,
    and `maximize` and weight decay have been applied.

    Both functions advance their state by replacing the entries of the dict that they are given.
    """

    def __init__(self, name: str, schedule: Callable[..., Sequence[Array]], update: Callable[..., Array]) -> None:
        def schedule_kernel(
            counters: Sequence[Raw], numbers: Sequence[Scalar], names: Names, dtype: DType
        ) -> list[Array]:
            lr, weight_decay, *others = (number.astype(dtype) for number in numbers)
            advanced = {name: counter.astype(dtype) for name, counter in zip(names, counters, strict=True)}
            if "step" in advanced:
                advanced["step"] += 1
            coefficients = jnp.stack([weight_decay, 1 - lr * weight_decay, *schedule(advanced, lr, *others)])
            return [coefficients, *map(_like, advanced.values(), counters)]

        def update_kernel(
            param: Raw, grad: Raw, coefficients: Raw, state: Sequence[Raw], names: Names, flags: tuple[bool, bool]
        ) -> list[Array]:
            for label, array in zip(("grad", *names), (grad, *state), strict=True):
                if array.shape != param.shape:
                    raise RuntimeError(f"{label} has shape {list(array.shape)}, but its parameter {list(param.shape)}")
            maximize, decoupled = flags
            weight_decay, shrink, *own = coefficients
            value, slope, *buffers = (_as_real(array, coefficients.dtype) for array in (param, grad, *state))
            if maximize:
                slope = -slope
            if decoupled:
                value = value * shrink
            else:  # Without the select, an infinite parameter would make its gradient NaN.
                slope = lax.select(weight_decay == 0, slope, slope + weight_decay * value)
            advanced = dict(zip(names, buffers, strict=True))
            value = update(value, slope, advanced, *own)
            return list(map(_like, (value, *advanced.values()), (param, *state)))

        self.schedule = Operator(f"{name}_schedule", schedule_kernel, parameters_of(schedule_kernel))
        self.update = Operator(name, update_kernel, parameters_of(update_kernel))


def _as_real(array: Array, dtype: DType) -> Array:
    """The two parts of a complex number are optimized as separate real numbers."""
    return (jnp.stack([array.real, array.imag]) if jnp.iscomplexobj(array) else array).astype(dtype)


def _like(array: Array, original: Array) -> Array:
    return (lax.complex(array[0], array[1]) if jnp.iscomplexobj(original) else array).astype(original.dtype)


def average(mean: Array, sample: Array, rest: Array) -> Array:
    """One step of an exponential moving average. `rest` is 1 - beta, which float32 holds more exactly than beta."""
    return mean * (1 - rest) + sample * rest


def bias_correction(rest: Array, step: Array) -> Array:
    """1 - beta ** step, without the cancellation."""
    return -jnp.expm1(step * jnp.log1p(-rest))


def uses_momentum(group: Group, state: State) -> bool:
    """Whether there is a momentum buffer. One that exists stays in the program while the momentum is 0."""
    momentum = group["momentum"]
    return state.get("momentum_buffer") is not None or isinstance(momentum, Tensor) or momentum != 0


class ElementwiseOptimizer(Optimizer):
    """An optimizer that is defined by a `Rule`.

    The options `foreach`, `fused` and `capturable` are only hints: every step is one fused program.
    """

    _rule: ClassVar[Rule]

    def __init__(self, params: ParamsT, defaults: dict[str, Any]) -> None:
        check_options(defaults)
        super().__init__(params, defaults)

    def _buffer_names(self, group: Group, state: State) -> Names:
        """The entries of a parameter's state that have the parameter's shape."""
        raise NotImplementedError

    def _hyperparameters(self, group: Group, first: bool) -> tuple[Any, ...]:
        """What the rule's schedule takes after the learning rate. `first` says that the state is new."""
        raise NotImplementedError

    def _initial_value(self, group: Group, name: str) -> float:
        """What an entry of the state is filled with before the first step."""
        return 0.0

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have gradients. `closure` recomputes the loss, which is then returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with set_grad_enabled(bool(self.defaults.get("differentiable"))):
            for group in self.param_groups:
                self._step_group(group)
        return loss

    def _step_group(self, group: Group) -> None:
        operator, counter_names = self._rule.update, self._counters
        flags = bool(group["maximize"]), bool(group.get("decoupled_weight_decay"))
        # Parameters whose counters hold the very same values share one schedule, and so their next values too.
        schedules: dict[tuple[Any, ...], list[Tensor]] = {}
        shared: dict[tuple[Any, ...], Value] = {}
        for param in group["params"]:
            grad = param._grad
            if grad is None:
                continue
            state = self.state.get(param) or {}
            names = self._buffer_names(group, state)
            first = False
            for name in names + counter_names:
                if not isinstance(state.get(name), Tensor):
                    state, first = self._complete_state(group, param, names, shared), True
                    break
            counters = [state[name] for name in counter_names]
            key = (param._spec.dtype, first, *map(Tensor._value, counters))
            if (scheduled := schedules.get(key)) is None:
                scheduled = schedules[key] = self._schedule(group, param, counters, first)
            else:
                for counter, advanced in zip(counters, scheduled[1:], strict=True):
                    counter._cell.value = advanced._cell.value
                    counter._cell.version += 1

            buffers = [state[name] for name in names]
            results = apply(operator, (param, grad, scheduled[0], *buffers), (len(names), names, flags))
            for target, result in zip((param, *buffers), results, strict=True):
                write(target, result)

    def _schedule(self, group: Group, param: Tensor, counters: list[Tensor], first: bool) -> list[Tensor]:
        """Advance the counters. Gives the coefficients, followed by the counters' new values."""
        given = (group["lr"], group.get("weight_decay", 0), *self._hyperparameters(group, first))
        numbers = [number.reshape(()) if isinstance(number, Tensor) and number.ndim else number for number in given]
        static = (len(counters), len(numbers), self._counters, dtypes.widen_half(param.dtype).to_real())
        results: list[Tensor] = apply(self._rule.schedule, (*counters, *numbers), static)
        for counter, advanced in zip(counters, results[1:], strict=True):
            if counter._view is None:
                store(counter._cell, advanced._cell.value)
            else:
                write(counter, advanced.detach())
        return results

    def _complete_state(self, group: Group, param: Tensor, names: Names, shared: dict[Any, Value]) -> State:
        """Add what a parameter's state lacks, as inputs: the first step then has the same program as later ones."""
        state: State = self.state[param]
        self._share_counters(group, param, state, shared)
        for name in names:
            if state.get(name) is None:
                array = np.zeros(param._spec.shape, param.dtype._numpy)
                if fill := float(self._initial_value(group, name)):
                    array.fill(complex(fill, fill) if param.dtype.is_complex else fill)
                state[name] = wrap(concrete(array, param._spec))
        return state

    def _share_counters(self, group: Group, param: Tensor, state: State, shared: dict[Any, Value]) -> None:
        """Give a parameter counters of its own, which hold the values in `shared` wherever those are equal."""
        dtype = np.float64 if dtypes.get_default_dtype() is dtypes.float64 else np.float32
        counts = [float(state[name] if name in state else self._initial_value(group, name)) for name in self._counters]
        for name, count in zip(self._counters, counts, strict=True):
            key = (param.dtype, name, *counts)
            if key not in shared:
                shared[key] = from_host(np.array(count, dtype))
            state[name] = wrap(shared[key])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            for name, default in self.defaults.items():  # Older checkpoints lack the newer options.
                group.setdefault(name, default)
            shared: dict[Any, Value] = {}
            for param in filter(self.state.get, group["params"]):
                self._share_counters(group, param, self.state[param], shared)
