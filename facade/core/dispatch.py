"""The path that every operator takes: look up its plan, record its call, and put a node on the tape.

`apply` and `run` are the library's hot path, and are written for speed.
"""

from __future__ import annotations

import numbers
import traceback
from collections import deque
from collections.abc import Sequence
from functools import cache
from typing import Any
from weakref import ref

import numpy as np

from facade.core.conversion import to_host_array
from facade.core.leaves import AccumulateGrad, edge_of, leaf_edge
from facade.core.modes import mode
from facade.core.nodes import Edge, Node, next_sequence
from facade.core.operators import Kind, Operator
from facade.core.planning import make_plan, wrong_operand
from facade.core.plans import OperatorPlan, Plan
from facade.core.tensor import Tensor, wrap
from facade.runtime import dtypes
from facade.runtime.pending import current
from facade.runtime.recording import begin_forward_pass, record
from facade.runtime.values import Spec, Value, from_host

MAX_PLANS = 1 << 15
SECOND_BACKWARD = (
    "Trying to backward through the graph a second time, or to read its saved tensors, after they were freed. "
    "Pass retain_graph=True to the first backward() or grad() to keep them."
)

_new = object.__new__
_planned: deque[tuple[Operator, tuple[Any, ...]]] = deque()
"""Where each plan is kept, oldest first."""


def apply(operator: Operator, operands: tuple[Any, ...], static: tuple[Any, ...]) -> Any:
    """Apply an operator to tensors, Python numbers and Nones."""
    key: list[Any] = [static, mode.autocast] if operator.autocast else [static, None]
    values = []
    scalars: tuple[Any, ...] = ()
    tracked = False
    for operand in operands:
        if isinstance(operand, Tensor):
            value = operand._cell.value if operand._view is None else operand._value()
            values.append(value)
            key.append(value.spec)
            if operand._requires_grad:
                tracked = True
        elif operand is None:
            key.append(None)
        else:
            kind = type(operand)
            if not (kind is float or (kind is int and -(2**63) <= operand < 2**63) or kind is bool or kind is complex):
                return apply(operator, plain_operands(operator, operands, static), static)
            key.append(kind)
            scalars += (operand,)
    try:
        plan = operator.plans[tuple(key)]
    except (KeyError, TypeError):
        plan = _find_plan(operator, key)

    if not (tracked and plan.differentiable and mode.taping):
        return run(plan, values, scalars, None)
    edges: list[Edge | None] = []
    for operand in operands:
        if isinstance(operand, Tensor):
            if operand._edge is not None or not operand._requires_grad:
                edges.append(operand._edge)
            else:
                if (recorder := current.recorder).ends_a_pass or not recorder.is_in_a_pass:
                    begin_forward_pass()
                edges.append(leaf_edge(operand))
    return run(plan, values, scalars, edges)


def run(plan: Plan, values: list[Value], scalars: tuple[Any, ...], edges: list[Edge | None] | None) -> Any:
    """Record the plan's call. If there are `edges`, give the results a node."""
    recorded = record(plan.call, values, scalars)
    node = None
    if edges is not None:
        node = _new(plan.node_class or _node_class_for(plan))
        node._plan = plan
        node._saved = values if plan.kept is None else [values[i] for i in plan.kept] if plan.kept else ()
        node._scalars = scalars
        node._edges = edges
        node._arity = 1
        node._hooks = None
        node._sequence = next_sequence()
        if mode.anomaly:
            note_traceback(node)

    if type(recorded) is Value:
        result = wrap(recorded)
        if node is not None:
            result._edge = (node, 0)
            result._requires_grad = True
            if recorded.spec.numel == 1:
                mode.newest_scalar = ref(node), ref(recorded)
        return result if plan.pack is None else plan.pack([result])

    results = list(map(wrap, recorded))
    if node is not None:
        node._arity = len(results)
        for number, result in enumerate(results):
            if result._cell.value.spec.differentiable:
                result._edge = (node, number)
                result._requires_grad = True
    return results if plan.pack is None else plan.pack(results)


class OperatorNode(Node):
    """The node of a built-in operator. Its backward step is one more recorded call: `jax.vjp` of the kernel.

    The operator's arguments are attributes, as `node.stride` and as `node._saved_stride`.
    """

    __slots__ = ("_plan", "_saved", "_scalars")
    _plan: Plan
    _saved: Sequence[Value] | None
    _scalars: tuple[Any, ...]

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        if self._saved is None:
            raise RuntimeError(SECOND_BACKWARD)
        edges = self._edges
        if len(grads) == 1:
            pattern = (*map(bool, edges), True)
            values = [*self._saved, grads[0]._value()]
        else:
            pattern = (*map(bool, edges), *[grad is not None for grad in grads])
            grads = [grad for grad in grads if grad is not None]
            values = [*self._saved, *[grad._value() for grad in grads]]
        plan = self._plan.backward_plans.get(pattern) or self._plan.backward(pattern)
        results = run(plan, values, self._scalars, self._edges_of_backward(plan, grads) if mode.taping else None)

        if type(results) is not list:
            results = [results]
        if len(results) < len(edges):
            for position, edge in enumerate(edges):
                if edge is None:
                    results.insert(position, None)
        return results

    def _edges_of_backward(self, plan: Plan, grads: list[Tensor]) -> list[Edge | None] | None:
        """With `create_graph`, the backward call gets a node too."""
        kept = self._plan.kept
        edges = [*(self._edges if kept is None else [self._edges[i] for i in kept]), *map(edge_of, grads)]
        edges = [edge if used else None for edge, used in zip(edges, plan.operand_is_used, strict=True)]
        return edges if any(edges) else None

    def _release(self) -> None:
        if self._saved:
            self._saved = None

    def _listed_inputs(self) -> Sequence[int | None]:
        plan = self._plan
        if not isinstance(plan, OperatorPlan):
            return super()._listed_inputs()
        positions = iter(range(len(self._edges)))
        listed = []
        for parameter, slot in zip(plan.parameters, plan.passed, strict=True):
            position = next(positions) if isinstance(slot, Spec) else None
            if parameter.kind in (Kind.ARRAY, Kind.OPERAND) or (position is not None and self._edges[position]):
                listed.append(position)
        return listed

    def _arguments(self) -> dict[str, Any]:
        """The operator's arguments by name, with each tensor as its position among the edges."""
        plan = self._plan
        if not isinstance(plan, OperatorPlan):
            return {}
        positions, scalars = iter(range(len(self._edges))), iter(self._scalars)
        flat = [
            slot and (_Position(next(positions)) if isinstance(slot, Spec) else next(scalars)) for slot in plan.passed
        ]
        return {parameter.name: given for parameter, given in plan.operator.assign(flat, plan.static)}

    def _saved_tensor(self, argument: Any, name: str) -> Any:
        if isinstance(argument, list):
            return tuple(self._saved_tensor(item, name) for item in argument)
        if not isinstance(argument, _Position):
            return argument
        kept = range(len(self._edges)) if self._plan.kept is None else self._plan.kept
        if argument not in kept:
            raise AttributeError(f"{self.name()} does not save '{name}', because its gradient does not depend on it")
        if self._saved is None:
            raise RuntimeError(SECOND_BACKWARD)
        return on_tape(self._saved[kept.index(argument)], self._edges[argument])

    def __getattr__(self, attribute: str) -> Any:
        name = attribute.removeprefix("_saved_")
        arguments = {} if name.startswith("_") else self._arguments()
        if name == "self" and arguments:
            name = next(iter(arguments))
        if name in arguments:
            return self._saved_tensor(arguments[name], name)
        if attribute == "_saved_result" and self._plan.kept is None and self._arity == 1:
            if self._saved is None:
                raise RuntimeError(SECOND_BACKWARD)
            return on_tape(record(self._plan.call, self._saved, self._scalars), (self, 0))
        raise AttributeError(f"{self.name()} has no attribute '{attribute}'")

    def __dir__(self) -> list[str]:
        names = [name for name in self._arguments() if self._has(name)]
        return [*super().__dir__(), *names, *(f"_saved_{name}" for name in names)]

    def _has(self, name: str) -> bool:
        try:
            return hasattr(self, name)
        except RuntimeError:  # Saved, but freed since.
            return True


def on_tape(value: Value, edge: Edge | None) -> Tensor:
    """A saved value as a tensor again, in its old place on the tape."""
    if edge is not None and isinstance(edge[0], AccumulateGrad) and edge[0].variable._value() is value:
        return edge[0].variable
    tensor = wrap(value)
    tensor._edge, tensor._requires_grad = edge, edge is not None
    return tensor


class _Position(int):
    """Stands for a tensor among a node's arguments."""


@cache
def node_class(name: str) -> type[OperatorNode]:
    return type(name, (OperatorNode,), {"__slots__": ()})


def _node_class_for(plan: Plan) -> type[OperatorNode]:
    plan.node_class = found = node_class(plan.node_name)
    return found


def note_traceback(node: Node) -> None:
    """In anomaly mode, a node remembers the forward code that made it."""
    node.metadata["traceback_"] = traceback.format_stack()


def _find_plan(operator: Operator, key: list[Any]) -> Plan:
    try:
        static = tuple(map(_frozen, key[0]))
        complete = (static, *key[1:])
        plan = operator.plans.get(complete)
    except TypeError as error:
        raise TypeError(f"{operator.name}: invalid arguments {key[0]}: {error}") from None
    if plan is None:
        plan = make_plan(operator, static, key[2:])
        operator.plans[complete] = plan
        _planned.append((operator, complete))
        if len(_planned) > MAX_PLANS:
            oldest, its_key = _planned.popleft()
            oldest.plans.pop(its_key, None)
    return plan


def _frozen(argument: Any) -> Any:
    """A static argument as plain, hashable Python."""
    if isinstance(argument, (Tensor, np.ndarray, np.generic)):
        argument = argument.tolist()
    if isinstance(argument, (list, tuple, range)):
        return tuple(map(_frozen, argument))
    if argument is bool or argument is int or argument is float or argument is complex:
        return dtypes.as_dtype(argument)
    return argument


def plain_operands(operator: Operator, operands: tuple[Any, ...], static: tuple[Any, ...]) -> tuple[Any, ...]:
    """Turn NumPy's scalars into Python's, and its arrays into tensors. Anything else is an error."""
    plain = []
    for parameter, operand in zip(operator.parameter_of_each_operand(len(operands), static), operands, strict=True):
        if isinstance(operand, np.ndarray) and parameter.kind is Kind.OPERAND:
            operand = wrap(from_host(to_host_array(operand)))
        elif isinstance(operand, (np.generic, np.ndarray)) and operand.ndim == 0:
            operand = operand.item()
        if isinstance(operand, numbers.Integral) and not isinstance(operand, bool):
            operand = int(operand)
            if not -(2**63) <= operand < 2**63:
                raise OverflowError(f"{operator.name}: {operand} does not fit in 64 bits")
        elif isinstance(operand, float):
            operand = float(operand)
        elif not (operand is None or isinstance(operand, Tensor) or type(operand) in (bool, complex)):
            raise TypeError(f"{operator.name}: {wrong_operand(parameter, type(operand))}")
        plain.append(operand)
    return tuple(plain)
