"""A shortcut for the common backward pass: one over built-in operators, with no hooks on the way.

What such a pass records depends only on the shape of the tape. So it is worked out once for each shape, as a routine,
and after that costs one walk over the nodes. It gives the numbers that `engine` would, and leaves the rest to it.
"""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import Any, NamedTuple

from facade.core.dispatch import OperatorNode
from facade.core.leaves import AccumulateGrad
from facade.core.nodes import Edge
from facade.core.sums import MAX_TERMS, sum_call
from facade.runtime.calls import Call
from facade.runtime.pending import lock
from facade.runtime.postponed import Part
from facade.runtime.recording import MAX_PENDING, record_routine
from facade.runtime.routines import Piece, Routine, routine_of
from facade.runtime.values import Spec, Value

MAX_NODES = MAX_PENDING // 4
MAX_CACHED_STEPS = 50_000
_PLAIN = (list, tuple, Part)

Gradients = list[tuple[AccumulateGrad, Value]]
"""Each leaf's node, with its gradient."""


class _Pass(NamedTuple):
    routine: Routine
    numbered: list[int]
    """The nodes whose Python numbers the routine takes, in its order."""
    leaves: list[int]
    """The edge that each result is the gradient of."""


_passes: dict[tuple[Any, ...], _Pass] = {}
_cached_steps = 0


class Tape(NamedTuple):
    """The part of the tape behind a root, in the order that it was found."""

    nodes: list[Any]
    edges: list[Any]
    numbers: dict[Edge | None, int | None]
    saved: list[Value]
    shape: list[Any]
    """For each edge, its node's plan and the numbers of that node's edges."""

    def has_had_a_pass(self, seed: Spec) -> bool:
        """Whether a tape of this shape has."""
        return (seed, *self.shape) in _passes

    def record(self, seed: Value) -> tuple[Gradients, Routine]:
        """Record the backward pass."""
        nodes, operands, key = self.nodes, [seed, *self.saved], (seed.spec, *self.shape)
        found = _passes.get(key) or _remember(key, _work_out(nodes, self.edges, self.numbers, operands))
        scalars = tuple(chain.from_iterable([nodes[number]._scalars for number in found.numbered]))
        grads = record_routine(found.routine, operands, scalars)
        return [(self.edges[number][0], grad) for number, grad in zip(found.leaves, grads, strict=True)], found.routine


def survey(root: Edge) -> Tape | None:
    """None if the shortcut does not apply."""
    edges = [root]
    numbers: dict[Edge | None, int | None] = {None: None, root: 0}
    nodes: dict[Any, int] = {}
    saved: list[Value] = []
    shape: list[Any] = []
    for edge in edges:
        node: Any = edge[0]
        if type(node) is AccumulateGrad:
            shape.append(AccumulateGrad)
        elif node in nodes:
            shape.append((nodes[node], edge[1]))
        elif isinstance(node, OperatorNode) and node._hooks is None and type(kept := node._saved) in _PLAIN:
            nodes[node] = len(nodes)
            saved += kept  # type: ignore[arg-type]
            shape += node._plan, edge[1]
            for earlier in node._edges:
                if earlier not in numbers:
                    numbers[earlier] = len(edges)
                    edges.append(earlier)  # type: ignore[arg-type]
                shape.append(numbers[earlier])
        else:
            return None
    return Tape(list(nodes), edges, numbers, saved, shape) if 0 < len(nodes) <= MAX_NODES else None


def release(nodes: list[Any]) -> None:
    for node in nodes:
        if node._saved:
            node._saved = None


def record_at_once(root: Edge, seed: Value, retain_graph: bool) -> tuple[Gradients, Routine] | None:
    """Record the pass from `root`. None if the shortcut does not apply."""
    if (tape := survey(root)) is None:
        return None
    recorded = tape.record(seed)
    if not retain_graph:
        release(tape.nodes)
    return recorded


def _work_out(nodes: list[Any], edges: list[Edge], numbers: dict[Any, Any], saved: Sequence[Value]) -> _Pass:
    """The engine's walk, with the numbers of a piece's arrays in place of tensors."""
    specs = [value.spec for value in saved]
    steps: list[tuple[Call, tuple[int, ...]]] = []
    waiting: dict[Edge, list[int]] = {edges[0]: [0]}

    def step(call: Call, operands: Sequence[int]) -> range:
        steps.append((call, tuple(operands)))
        specs.extend(call.results)
        return range(len(specs) - len(call.results), len(specs))

    def total(terms: list[int]) -> int:
        return terms[0] if len(terms) == 1 else step(sum_call(*[specs[term] for term in terms]), terms)[0]

    kept, first = {}, 1
    for number, node in enumerate(nodes):
        kept[node] = number, range(first, first := first + len(node._saved))
    numbered, leaves = [], {}
    for node in sorted(nodes, key=lambda node: node._sequence, reverse=True):
        arrived = [waiting.pop((node, output), None) for output in range(node._arity)]
        number, operands = kept[node]
        pattern = (*map(bool, node._edges), *map(bool, arrived))
        plan = node._plan.backward_plans.get(pattern) or node._plan.backward(pattern)
        grads = step(plan.call, [*operands, *[total(terms) for terms in arrived if terms]])
        if node._scalars:
            numbered.append(number)
        for edge, grad in zip(filter(None, node._edges), grads, strict=True):
            terms = waiting.setdefault(edge, [])
            terms[:] = [*terms, grad] if len(terms) < MAX_TERMS else [total(terms), grad]
            if type(edge[0]) is AccumulateGrad:
                leaves[edge] = -node._sequence
    order = sorted(leaves, key=leaves.__getitem__)
    outputs = tuple([total(waiting[edge]) for edge in order])
    piece = Piece(tuple(specs[: len(saved)]), tuple(steps), outputs)
    return _Pass(routine_of(piece), numbered, [numbers[edge] for edge in order])


def _remember(key: tuple[Any, ...], found: _Pass) -> _Pass:
    global _cached_steps
    with lock:
        _passes[key] = found
        _cached_steps += len(found.routine.piece.steps)
        while _cached_steps > MAX_CACHED_STEPS and _passes:
            _cached_steps -= len(_passes.pop(next(iter(_passes))).routine.piece.steps)
    return found
