"""A plan is an operator made ready for one signature: its casts, its traced call, and its backward calls."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property
from typing import Any
from weakref import ref

import jax
import jax.numpy as jnp
from jax import Array

from facade.core.kernels import Key
from facade.core.operators import Kind, Operator, Parameter
from facade.runtime import checks, devices, dtypes
from facade.runtime.calls import Call
from facade.runtime.jaxprs import inlined, is_literal
from facade.runtime.symbols import Sizes
from facade.runtime.values import Spec


class Plan:
    """How to record one call, and what its node must keep."""

    origin: tuple[Stencil, Sizes] | None = None
    """The stencil that it was cut from, and at what sizes."""

    def __init__(self, call: Call, node_name: str, kept: Sequence[int] | None, differentiable: bool) -> None:
        self.call = call
        self.node_name = node_name
        self.kept = kept
        """The operands that the backward step needs. None means all of them."""
        self.differentiable = differentiable and any(spec.differentiable for spec in call.results)
        self.pack: Callable[[list[Any]], Any] | None = None
        """Builds the result from a list of tensors. None when it is one tensor."""
        self.node_class: Any = None
        self.backward_plans: dict[tuple[bool, ...], Plan] = {}

    @cached_property
    def scales_freely(self) -> bool:
        """Whether its backward step is linear in practice. A user's may not be, and float16 has too little range."""
        operator, specs = self.call.recipe[0][0], self.call.operands + self.call.results
        return operator.built_in and all(spec.dtype is not dtypes.float16 for spec in specs)

    def backward(self, pattern: tuple[bool, ...]) -> Plan:
        """The plan of `jax.vjp`. `pattern` marks the operands that need a gradient, then the results that have one.

        Its operands are the kept ones, then the gradients of the results.
        """
        call, count = self.call, len(self.call.operands)
        kept = range(count) if self.kept is None else self.kept
        needed = [i for i in range(count) if pattern[i]]
        present = [i for i in range(len(call.results)) if pattern[count + i]]

        def vjp(*arguments: Array) -> list[Array]:
            given = dict(zip(kept, arguments, strict=False))
            cotangents = arguments[len(kept) : len(kept) + len(present)]
            numbers = arguments[len(kept) + len(present) :]
            # The derivative of a linear operator is the same everywhere, so zeros can stand in for its operands.
            primals = [
                given[i] if i in given else jnp.zeros(s.shape, s.dtype._numpy) for i, s in enumerate(call.operands)
            ]

            def forward(*varied: Array) -> tuple[list[Array], list[tuple[Array, Array]]]:
                changed = dict(zip(needed, varied, strict=True))
                with checks.collecting() as found:
                    results = call.function(*(changed.get(i, primal) for i, primal in enumerate(primals)), *numbers)
                return [results[i] for i in present], [(holds, detail) for _, holds, detail in found]

            _, pull_back, flags = jax.vjp(forward, *(primals[i] for i in needed), has_aux=True)
            # A gradient is no sounder than its forward call, so it has the same checks. XLA computes them once.
            for check, (holds, detail) in zip(call.conditions, flags, strict=True):
                checks.require(holds, *check, detail)
            # For complex numbers, PyTorch's gradient is the conjugate of JAX's.
            return [_conjugate(grad) for grad in pull_back([_conjugate(c) for c in cotangents])]

        operands = [call.operands[i] for i in kept] + [call.results[i] for i in present]
        like = None
        if self.origin and (stencil := self.origin[0].backward(pattern)):
            like = stencil.plan.call, self.origin[1]
        try:
            traced = Call(f"{call.name}.backward", vjp, operands, call.numbers, call.device, like=like)
        except (NotImplementedError, TypeError, ValueError) as error:
            raise NotImplementedError(f"the derivative of {call} is not implemented: {error}") from error
        traced.recipe, traced.maker, traced.is_backward = (*call.recipe, pattern), call.maker, True
        plan = self.backward_plans[pattern] = Plan(traced, self.node_name[:-1] + "Backward0", None, True)
        return plan

    @cached_property
    def operand_is_used(self) -> list[bool]:
        """Whether the results depend on each operand at all."""
        jaxpr = self.call.jaxpr.jaxpr
        live = {atom for atom in jaxpr.outvars if not is_literal(atom)}
        for equation in reversed(jaxpr.eqns):
            if live.intersection(equation.outvars):
                live.update(atom for atom in equation.invars if not is_literal(atom))
        return [variable in live for variable in jaxpr.invars[: len(self.call.operands)]]


class Stencil:
    """A plan that was traced with symbols for some of its sizes, and ordinary plans that it agrees with."""

    def __init__(self, plan: Plan, witnesses: Sequence[tuple[Sizes, Plan]]) -> None:
        self.plan, self._witnesses = plan, witnesses
        self._backward: dict[tuple[bool, ...], Stencil | None] = {}

    @classmethod
    def attempt(cls, trace: Callable[[], Plan], witnesses: Sequence[tuple[Sizes, Plan]]) -> Stencil | None:
        """None if the kernel needs to know its sizes, or takes other steps when it does not."""

        def checked() -> Stencil | None:
            try:
                plan = trace()
                agrees = all(witness.call.is_like(plan.call, sizes) for sizes, witness in witnesses)
            except Exception:  # A real fault will be raised by the ordinary trace.
                return None
            return cls(plan, witnesses) if agrees else None

        # With symbols, JAX leaves reference cycles through the frames of its stack. On ours those would keep the user's
        # tensors alive until the next collection, and so change the step's graph.
        try:
            with ThreadPoolExecutor(1) as apart:
                return apart.submit(checked).result()
        except RuntimeError:  # No thread can start, as at exit.
            return None

    def backward(self, pattern: tuple[bool, ...]) -> Stencil | None:
        if pattern not in self._backward:
            witnesses = [
                (at, plan.backward_plans.get(pattern) or plan.backward(pattern)) for at, plan in self._witnesses
            ]
            self._backward[pattern] = self.attempt(lambda: self.plan.backward(pattern), witnesses)
        return self._backward[pattern]


def _conjugate(array: Array) -> Array:
    return jnp.conj(array) if jnp.iscomplexobj(array) else array


class OperatorPlan(Plan):
    """The plan of a declared operator. `passed` has each operand's spec, or the dtype that a number is passed as."""

    def __init__(
        self,
        operator: Operator,
        static: tuple[Any, ...],
        passed: Sequence[Spec | dtypes.dtype | None],
        result: dtypes.dtype | None,
        origin: tuple[Stencil, Sizes] | None = None,
    ) -> None:
        self.operator, self.static, self.passed, self.origin = operator, static, passed, origin
        self.parameters = operator.parameter_of_each_operand(len(passed), static)
        self.tensor_parameters = [p for p, slot in zip(self.parameters, passed, strict=True) if isinstance(slot, Spec)]
        specs = [slot for slot in passed if isinstance(slot, Spec)]
        numbers = [slot._numpy for slot in passed if isinstance(slot, dtypes.dtype)]
        function, returned = _with_casts(operator, static, self.parameters, passed, result)
        like = origin and (origin[0].plan.call, origin[1])
        call = Call(operator.name, function, specs, numbers, _device_of(operator, static, specs), like=like)
        call.recipe, call.maker = ((operator, static, passed, result),), ref(self)

        kept = None
        if operator.linear:
            roles = enumerate(zip(self.tensor_parameters, specs, strict=True))
            kept = [
                i for i, (p, spec) in roles if p.kind is Kind.SCALAR or (p.kind is Kind.RAW and not spec.differentiable)
            ]
        super().__init__(call, operator.node_name, kept, operator.differentiable)
        self.pack = origin[0].plan.pack if origin else getattr(returned[0], "_make", returned[0])


def _with_casts(
    operator: Operator,
    static: tuple[Any, ...],
    parameters: Sequence[Parameter],
    passed: Sequence[Spec | dtypes.dtype | None],
    result: dtypes.dtype | None,
) -> tuple[Callable[..., list[Array]], list[Any]]:
    """The kernel as a function of flat arrays, and a list that gets the type of its result's container."""
    compute = operator.promote.compute_type(result) if operator.promote and result else None
    tensor_count = sum(isinstance(slot, Spec) for slot in passed)
    returned: list[Any] = [None]

    def convert(array: Array, parameter: Parameter, slot: Any) -> Array:
        if compute is None or result is None:
            return array
        if parameter.kind in (Kind.ARRAY, Kind.OPERAND):
            if jnp.iscomplexobj(array) and not compute.is_complex:
                array = array.real
            return array.astype(compute._numpy)
        if parameter.kind is Kind.SCALAR and isinstance(slot, Spec):
            return array.astype(number_type(slot.dtype._kind, result)._numpy)
        return array

    def function(*arrays: Array) -> list[Array]:
        tensors, numbers = iter(arrays[:tensor_count]), iter(arrays[tensor_count:])
        operands = [
            None if slot is None else convert(next(tensors if isinstance(slot, Spec) else numbers), parameter, slot)
            for parameter, slot in zip(parameters, passed, strict=True)
        ]
        arguments = {p.name: _for_kernel(p, given) for p, given in operator.assign(operands, static)}
        results = operator.kernel(**arguments)
        if isinstance(results, (tuple, list)):
            returned[0] = type(results)
        else:
            results = [results]
        if compute is None or result is None:
            return list(results)
        return [r.astype(result._numpy) if r.dtype == compute._numpy else r for r in results]

    return inlined(function) if operator.built_in else function, returned


def _for_kernel(parameter: Parameter, given: Any) -> Any:
    if parameter.kind is Kind.KEY:
        return Key(*given)
    return given._numpy if isinstance(given, dtypes.dtype) else given


def static_argument(operator: Operator, static: Sequence[Any], name: str) -> Any:
    carriers = (p for p in operator.parameters if p.kind is Kind.STATIC or p.many)
    return next((given for p, given in zip(carriers, static, strict=True) if p.name == name), None)


def _device_of(operator: Operator, static: Sequence[Any], specs: Sequence[Spec]) -> devices.device | None:
    """The kernel's `device` argument if it has one, or else the device that its operands are committed to."""
    chosen: devices.device | None = static_argument(operator, static, "device")
    if chosen is None and any(spec.device is devices.META for spec in specs):
        raise NotImplementedError("facade cannot compute with a tensor on the meta device, which has no data")
    # As in PyTorch, a 0-dim tensor on the CPU can meet tensors on any device.
    firm = [spec.device for spec in specs if spec.device and (spec.shape or spec.device.type != "cpu")]
    found = devices.common(firm) or devices.widest(spec.device for spec in specs)
    return chosen or found


def number_type(kind: int, main: dtypes.dtype | None) -> dtypes.dtype:
    """The dtype in which a number reaches the kernel. It is never narrower than float32."""
    if main is None or not dtypes.is_inexact(main):
        return (dtypes.bool, dtypes.int64, dtypes.float64, dtypes.complex128)[kind]
    real = dtypes.widen_half(main).to_real()
    return real.to_complex() if kind == dtypes.COMPLEX else real
