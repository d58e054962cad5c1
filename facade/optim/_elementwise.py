"""What the optimizers that treat each element alone have in common.

Such an optimizer is a `Rule`, made of two pure JAX functions. A step records the rule's schedule once for each
group and its update once for each parameter. Every hyperparameter is an input of the program, so changing one
compiles nothing.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import chain
from typing import Any, ClassVar, TypeAlias

import jax.numpy as jnp
import numpy as np
from jax import lax

from facade.core.anticipation import contents_of
from facade.core.kernels import Array, DType, Raw, Scalar
from facade.core.modes import enable_grad, set_grad_enabled
from facade.core.operators import Operator, parameters_of
from facade.core.tensor import Tensor, wrap
from facade.optim._batches import Batch, Form, step_together
from facade.optim._checks import check_options
from facade.optim._cohorts import Cohorts
from facade.optim.optimizer import Group, Optimizer, ParamsT
from facade.runtime import dtypes
from facade.runtime.recording import takes_routines
from facade.runtime.values import Value, concrete, from_host

Arrays: TypeAlias = dict[str, Array]
State: TypeAlias = dict[str, Any]
Names: TypeAlias = tuple[str, ...]
Flags: TypeAlias = tuple[bool, bool, bool]


class Rule:
    """An algorithm, as two operators.

    `schedule(counters, *hyperparameters)` gives the coefficients of one step. `counters["step"]` already counts it.
    `update(param, grad, state, *coefficients)` gives the new parameter. Its arrays are real and at least float32,
    and `maximize` and weight decay have been applied.

    Both functions advance their state by replacing the entries of the dict that they are given. Going on from the very
    array that was put there can spare XLA a pass over it.
    """

    def __init__(self, name: str, schedule: Callable[..., Sequence[Array]], update: Callable[..., Array]) -> None:
        def schedule_kernel(
            counters: Sequence[Raw], numbers: Sequence[Scalar], skip: Raw | None, grad: Raw, names: Names, dtype: DType
        ) -> list[Array]:
            # Taking `grad` ties the counters to the step: if a check fails, such as a bad label's, they stay too.
            lr, weight_decay, *others = (number.astype(dtype) for number in numbers)
            advanced = {name: counter.astype(dtype) for name, counter in zip(names, counters, strict=True)}
            if "step" in advanced:
                advanced["step"] += 1
            common = [jnp.asarray(0 if skip is None else skip, dtype), weight_decay, 1 - lr * weight_decay]
            coefficients = jnp.stack([*common, *schedule(advanced, lr, *others)])
            return [coefficients, *_replacing(counters, advanced.values(), skip)]

        def update_kernel(
            state: Sequence[Raw], param: Raw, grad: Raw, coefficients: Raw, names: Names, flags: Flags
        ) -> list[Array]:
            for label, array in zip(("grad", *names), (grad, *state), strict=True):
                if array.shape != param.shape:
                    raise RuntimeError(f"{label} has shape {list(array.shape)}, but its parameter {list(param.shape)}")
            maximize, decoupled, may_skip = flags
            skip, weight_decay, shrink, *own = coefficients
            value, slope, *buffers = (_as_real(array, coefficients.dtype) for array in (param, grad, *state))
            if maximize:
                slope = -slope
            if decoupled:
                value = value * shrink
            else:  # Without the select, an infinite parameter would make its gradient NaN.
                slope = lax.select(weight_decay == 0, slope, slope + weight_decay * value)
            advanced = dict(zip(names, buffers, strict=True))
            value = update(value, slope, advanced, *own)
            return _replacing((*state, param), (*advanced.values(), value), skip != 0 if may_skip else None)

        self.schedule = Operator(f"{name}_schedule", schedule_kernel, parameters_of(schedule_kernel))
        self.update = Operator(name, update_kernel, parameters_of(update_kernel))


def _as_real(array: Array, dtype: DType) -> Array:
    """The two parts of a complex number are optimized as separate real numbers."""
    return (jnp.stack([array.real, array.imag]) if jnp.iscomplexobj(array) else array).astype(dtype)


def _replacing(olds: Iterable[Array], news: Iterable[Array], skip: Array | None) -> list[Array]:
    """The new arrays in the dtypes of the old ones, or the old ones themselves if the step is skipped."""
    results = []
    for old, new in zip(olds, news, strict=True):
        new = (lax.complex(new[0], new[1]) if jnp.iscomplexobj(old) else new).astype(old.dtype)
        results.append(new if skip is None else lax.select(skip, old, new))
    return results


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
    _skip: Tensor | None = None
    """While `GradScaler` sets this to a 0-dim bool tensor, a step changes nothing if the tensor is true."""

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

    def _starts_alike_at_any_step(self) -> bool:
        """Whether state that was made for a skipped step is just as good for a later one."""
        return True

    def _can_skip_without_reading(self) -> bool:
        """Whether setting `_skip` is as good as not calling `step`. It is not if a step runs the user's code."""
        own_step = getattr(self.step, "__func__", None) is ElementwiseOptimizer.step
        return own_step and not self._has_step_hooks() and self._starts_alike_at_any_step()

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update the parameters that have gradients. `closure` recomputes the loss, which is then returned."""
        loss = None
        if closure is not None:
            with enable_grad():
                loss = closure()
        with set_grad_enabled(bool(self.defaults.get("differentiable"))):
            params = [*chain.from_iterable(group["params"] for group in self.param_groups)]
            if self._counters and takes_routines() and self._cohorts.divide(params):
                self._separate_counters()
            if len(set(params)) == len(params):
                step_together([batch for group in self.param_groups for batch in self._batches(group, group["params"])])
            else:  # A parameter that is listed twice takes its second step after its first.
                for group in self.param_groups:
                    for param in group["params"]:
                        step_together(self._batches(group, [param]))
        return loss

    @cached_property
    def _cohorts(self) -> Cohorts:
        return Cohorts()

    def _separate_counters(self) -> None:
        """Give each cohort its own copy of the values that its counters share with others."""
        copies: dict[tuple[int, Value], Value] = {}
        for param, cohort in self._cohorts.numbers.items():
            for counter in map(self.state.get(param, {}).get, self._counters):
                if isinstance(counter, Tensor) and counter._view is None:
                    if (key := (cohort, counter._value())) not in copies:
                        copies[key] = from_host(np.array(contents_of(counter)), counter._spec.device)
                    counter._cell.value = copies[key]

    def _batches(self, group: Group, params: list[Tensor]) -> list[Batch]:
        """This runs for each parameter at each step, and is written for speed."""
        batches: dict[tuple[Any, ...], Batch] = {}
        shared: dict[Any, Value] = {}
        counter_names, state_of, buffer_names = self._counters, self.state.get, self._buffer_names
        for param in params:
            if param._grad is None:
                continue
            state = state_of(param) or {}
            names, first = buffer_names(group, state), False
            for name in counter_names + names:
                if not isinstance(state.get(name), Tensor):
                    state, first = self._complete_state(group, param, names, shared), True
                    break
            spec = (param._view or param._cell).value.spec
            key: tuple[Any, ...] = (names, first, spec.dtype, spec.device)
            for name in counter_names:
                key += (state[name]._value(),)
            batch = batches.get(key) or batches.setdefault(key, self._new_batch(group, names, first, param._grad))
            for name in counter_names:
                batch.counters.append(state[name])
            for name in names:
                batch.written.append(state[name])
            batch.written.append(param)
            batch.grads.append(param._grad)
        return list(batches.values())

    def _new_batch(self, group: Group, names: Names, first: bool, grad: Tensor) -> Batch:
        given = (group["lr"], group.get("weight_decay", 0), *self._hyperparameters(group, first))
        numbers = [number.reshape(()) if isinstance(number, Tensor) and number.ndim else number for number in given]
        flags = bool(group["maximize"]), bool(group.get("decoupled_weight_decay")), self._skip is not None
        spec = grad._spec
        static = (len(self._counters), len(numbers), self._counters, dtypes.widen_half(spec.dtype).to_real())
        form = Form(self._rule.schedule, static, self._rule.update, (len(names), names, flags))
        return Batch(form, spec.device, (*numbers, self._skip), [], [], [])

    def _complete_state(self, group: Group, param: Tensor, names: Names, shared: dict[Any, Value]) -> State:
        """Add what a parameter's state lacks, as inputs: the first step then has the same program as later ones."""
        state: State = self.state[param]
        self._share_counters(group, param, state, shared)
        for name in names:
            if state.get(name) is None:
                fill = float(self._initial_value(group, name))
                element = np.array(complex(fill, fill) if param.dtype.is_complex else fill, param.dtype._numpy)
                # A broadcast takes no memory beside the device's copy.
                state[name] = wrap(concrete(np.broadcast_to(element, param._spec.shape), param._spec))
        return state

    def _share_counters(self, group: Group, param: Tensor, state: State, shared: dict[Any, Value]) -> None:
        """Give a parameter counters of its own, which hold the values in `shared` wherever those are equal."""
        dtype = np.float64 if dtypes.get_default_dtype() is dtypes.float64 else np.float32
        counts = [float(state[name] if name in state else self._initial_value(group, name)) for name in self._counters]
        for name, count in zip(self._counters, counts, strict=True):
            key = (self._cohorts.numbers.get(param), param.dtype, param._spec.device, name, *counts)
            if key not in shared:
                shared[key] = from_host(np.array(count, dtype), param._spec.device)
            state[name] = wrap(shared[key])

    def __setstate__(self, state: dict[str, Any]) -> None:
        super().__setstate__(state)
        for group in self.param_groups:
            for name, default in self.defaults.items():  # Older checkpoints lack the newer options.
                group.setdefault(name, default)
            shared: dict[Any, Value] = {}
            for param in filter(self.state.get, group["params"]):
                self._share_counters(group, param, self.state[param], shared)
