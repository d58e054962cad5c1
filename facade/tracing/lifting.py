"""Lifts part of a trace out as one differentiable operator.

Its backward step is found by running the tape's own backward pass inside the trace, and lifting that in turn.
So `detach`, `no_grad`, hooks and custom Functions mean in a trace just what they mean outside, to any order.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import Any

from facade.core.dispatch import SECOND_BACKWARD, on_tape
from facade.core.engine import run_backward
from facade.core.leaves import AccumulateGrad, edge_of
from facade.core.modes import mode
from facade.core.nodes import Edge, Node, next_sequence
from facade.core.tensor import Tensor
from facade.runtime.calls import Call
from facade.runtime.devices import widest
from facade.runtime.recording import cut, record
from facade.runtime.routines import Piece
from facade.runtime.tiers import Cause
from facade.runtime.traces import Trace, TraceError
from facade.runtime.values import Spec, Value, spec_of
from facade.tracing.vectorizing import vectorized

Key = tuple[int, int]


class Entrance(Node):
    """The node of a placeholder that stands for a tensor on the tape."""

    def __init__(self) -> None:
        self._link((), 1)

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        raise TraceError("backward() inside a trace cannot go on past the function's arguments; detach() them first")


class TapedTrace(Trace):
    """A trace that knows which nodes of the tape were made inside it."""

    def __init__(self, name: str, replayed: bool) -> None:
        super().__init__(name, replayed)
        self.first_sequence = next_sequence()
        self.lifts = 0
        """How many of its lifts are alive."""

    def stand_in(self, spec: Spec, requires_grad: bool) -> Tensor:
        return on_tape(self.placeholder(spec), (Entrance(), 0) if requires_grad else None)


def behind(edges: Iterable[Edge | None], first_sequence: int) -> Iterator[tuple[Edge, bool]]:
    """The edges behind `edges`, and whether each ends the walk at a leaf or a node older than `first_sequence`."""
    seen = set()
    stack = list(edges)
    while stack:
        if (edge := stack.pop()) is not None and edge not in seen:
            seen.add(edge)
            node = edge[0]
            leaves = node._sequence < first_sequence or not node._edges
            yield edge, leaves
            stack += () if leaves else node._edges


def exits(edges: Iterable[Edge | None], first_sequence: int) -> list[Edge]:
    """The edges by which the tape behind `edges` leaves what was made since `first_sequence`."""
    return [edge for edge, leaves in behind(edges, first_sequence) if leaves]


def _unless_spent(edge: Edge | None, first_sequence: int) -> Edge | None:
    """A loss whose backward pass ran inside the trace has no tape left to differentiate."""
    inner = (node for (node, _), leaves in behind([edge], first_sequence) if not leaves)
    return None if any(getattr(node, "_saved", ()) is None for node in inner) else edge


@dataclass(frozen=True)
class Binding:
    """What a trace's placeholders, entrances and random keys stand for in one call."""

    values: dict[Value, Value]
    edges: dict[Edge, Edge | None]
    keys: dict[Key, Key] = field(default_factory=dict)
    batch: int | None = None
    """With a batch size, each result has one more leading dimension, and so has each value that `is_mapped`."""
    own_draws: bool = False
    """Whether each element of the batch gets random numbers of its own."""
    fused: bool = True
    summed: frozenset[int] = frozenset()
    """The outputs that are added up over the batch, and so lack that dimension."""

    def is_mapped(self, source: Value) -> bool:
        return self.values.get(source, source).spec.shape != source.spec.shape


class Lift:
    """The part of a trace that computes some tensors."""

    def __init__(
        self,
        trace: TapedTrace,
        outputs: Sequence[Tensor],
        given: Iterable[Edge],
        first_slot: int = 0,
        known: Sequence[Value] = (),
    ) -> None:
        """Call this while the trace is active. `given` has the edges of the placeholders that are leaves.

        The `known` values are those that earlier lifts have kept for it.
        """
        self.trace = trace
        trace.lifts += 1
        self.given = set(given)
        values = [output._value() for output in outputs]
        self.specs = [value.spec for value in values]
        self.output_edges = [_unless_spent(edge_of(output), trace.first_sequence) for output in outputs]
        distinct = {value: number for number, value in enumerate(dict.fromkeys(values))}
        self.positions = [distinct[value] for value in values]
        self.piece, self.sources, self.numbers, kept = trace.extract(list(distinct), first_slot, known)
        self.key_positions = trace.key_positions(self.numbers)
        self.exits = [edge for edge in exits(self.output_edges, trace.first_sequence) if not self._is_inner_leaf(edge)]
        self.kept = kept if self.exits else {}
        """What the backward step must not compute again, because a factorisation might then choose otherwise."""
        self._known = [*known, *self.kept]
        self._calls: dict[tuple[Any, ...], Call] = {}
        self._derivatives: dict[tuple[Any, ...], tuple[Lift, list[Tensor], list[int]]] = {}

    def __del__(self) -> None:
        # A trace and its placeholders form a cycle, which would keep the outside values that it used, such as a
        # step's old weights, until Python's collector came round.
        self.trace.lifts -= 1
        if not self.trace.lifts:
            self.trace.entries.clear()

    def _is_inner_leaf(self, edge: Edge) -> bool:
        node = edge[0]
        return (
            isinstance(node, AccumulateGrad) and edge not in self.given and self.trace.made(node.variable._cell.value)
        )

    def numbers_with(self, keys: dict[Key, Any]) -> list[Any]:
        numbers = list(self.numbers)
        for position in self.key_positions if keys else ():
            numbers[position : position + 2] = keys[self.numbers[position], self.numbers[position + 1]]
        return numbers

    def call_for(self, binding: Binding) -> Call:
        key = (binding.batch, binding.own_draws, binding.summed)
        if key not in self._calls:
            mapped = tuple(map(binding.is_mapped, self.sources))
            varied_keys = tuple(self.key_positions) if binding.own_draws else ()
            piece, kept = self._piece_for(binding), len(self.kept)
            self._calls[key] = _call(self.trace.name, piece, binding.batch, mapped, varied_keys, binding.summed, kept)
        return self._calls[key]

    def _piece_for(self, binding: Binding) -> Piece:
        outputs = self.piece.outputs
        if binding.summed:  # One value may be wanted both ways, so each output has a result of its own.
            outputs = tuple(outputs[position] for position in self.positions)
        return self.piece._replace(outputs=(*outputs, *self.kept.values()))

    def values(self, binding: Binding, numbers: Sequence[Any] | None = None) -> list[Value]:
        """Record the computation, and give the value of each output. What is kept is added to the binding."""
        operands = [*map(binding.values.get, self.sources, self.sources)]
        numbers = tuple(self.numbers_with(binding.keys) if numbers is None else numbers)
        if not binding.fused:
            results = _run_unfused(self._piece_for(binding), operands, numbers)
        elif self.piece.outputs or self.piece.steps:
            results = record(self.call_for(binding), operands, numbers)
            results = results if type(results) is list else [results]
        else:
            results = []
        for value in reversed(self.kept):
            binding.values[value] = results.pop()
        return results if binding.summed else [*map(results.__getitem__, self.positions)]

    def edges(self, binding: Binding) -> list[Edge | None]:
        """Put the computation on the tape, and give the edge of each output."""
        if not self.exits:
            return [None] * len(self.output_edges)
        node = TracedBackward(self, binding)
        return [edge and (node, number) for number, edge in enumerate(self.output_edges)]

    def __call__(self, binding: Binding) -> list[Tensor]:
        return [*map(on_tape, self.values(binding), self.edges(binding))]

    def derivative(self, seeds: tuple[bool | None, ...], create_graph: bool) -> tuple[Lift, list[Tensor], list[int]]:
        """The lifted backward pass, its stand-ins for the gradients, and the exits that it gives gradients for.

        `seeds` says for each output whether its gradient is on the tape, or None if it has no gradient.
        """
        key = (seeds, create_graph)
        if key not in self._derivatives:
            trace, first_slot = self.trace, len(self.trace.entries)
            with trace.active():
                roots = [
                    (edge, trace.stand_in(spec, taped))
                    for edge, spec, taped in zip(self.output_edges, self.specs, seeds, strict=True)
                    if edge is not None and taped is not None
                ]
                found = run_backward(roots, True, create_graph, targets=self.exits, stop_at_targets=True)
                reached = [number for number, edge in enumerate(self.exits) if edge in found]
                gradients = [found[self.exits[number]] for number in reached]
                lift = Lift(trace, gradients, self.given, first_slot, self._known)
            self._derivatives[key] = lift, [stand_in for _, stand_in in roots], reached
        return self._derivatives[key]


class TracedBackward(Node):
    """The node of a lifted trace. It keeps the inputs, and its backward step repeats what it needs of the forward."""

    def __init__(self, lift: Lift, binding: Binding) -> None:
        self._link([binding.edges.get(edge, edge) for edge in lift.exits], len(lift.output_edges))
        self._lifted: tuple[Lift, Binding] | None = lift, binding

    def _release(self) -> None:
        self._lifted = None

    def _backward(self, grads: list[Any]) -> Sequence[Any]:
        if self._lifted is None:
            raise RuntimeError(SECOND_BACKWARD)
        forward, binding = self._lifted
        seeds = tuple(None if grad is None else mode.taping and grad.requires_grad for grad in grads)
        lift, stand_ins, reached = forward.derivative(seeds, mode.taping)
        values, edges = dict(binding.values), dict(binding.edges)
        given = (
            grad.expand(binding.batch, *grad.shape) if number in binding.summed else grad
            for number, grad in enumerate(grads)
            if grad is not None
        )
        for stand_in, grad in zip(stand_ins, given, strict=True):
            values[stand_in._cell.value] = grad._value()
            if stand_in._edge is not None:
                edges[stand_in._edge] = edge_of(grad)

        shared = (place for place, number in enumerate(reached) if forward.exits[number] not in binding.edges)
        summed = frozenset(() if binding.batch is None else shared)
        found = dict(zip(reached, lift(replace(binding, values=values, edges=edges, summed=summed)), strict=True))
        return [*map(found.get, range(len(self._edges)))]


def _run_unfused(piece: Piece, operands: list[Value], numbers: tuple[Any, ...]) -> list[Value]:
    cut(Cause.SYNC)
    values, remaining = list(operands), iter(numbers)
    for call, positions in piece.steps:
        results = record(call, [values[i] for i in positions], tuple(next(remaining) for _ in call.numbers))
        values += results if type(results) is list else [results]
    outputs = [values[i] for i in piece.outputs]
    del values
    cut(Cause.EAGER)
    return outputs


@lru_cache(maxsize=256)
def _call(
    name: str,
    piece: Piece,
    batch: int | None,
    mapped: tuple[bool, ...],
    varied_keys: tuple[int, ...],
    summed: frozenset[int],
    kept: int,
) -> Call:
    """Equal pieces share one call, so tracing a function again compiles nothing."""
    device = widest(call.device for call, _ in piece.steps)
    inputs = zip(piece.inputs, mapped, strict=True)
    specs = [
        spec_of((batch or 0, *spec.shape), spec.dtype, spec.device) if batched else spec for spec, batched in inputs
    ]
    function: Any = piece if batch is None else vectorized(piece, batch, mapped, varied_keys, summed, kept)
    whole = Call(name, function, specs, piece.number_types(), device, sum(call.operations for call, _ in piece.steps))
    if any(call.is_a_choice for call, _ in piece.steps):
        whole.plain_on = False  # Recording's short path does not count choices.
    return whole
