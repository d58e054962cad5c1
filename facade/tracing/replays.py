"""One traced call of a function with side effects on tensors, and how to repeat it.

The function runs on placeholders: its arguments are replaced, and so, for the time being, is the value of every
tensor in its surroundings. What it did to those tensors is then noted and undone. A replay records the whole
computation as one operator, and does the same to the real tensors.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from itertools import repeat
from operator import attrgetter, is_not
from typing import Any, NamedTuple

from facade.core.dispatch import on_tape
from facade.core.leaves import edge_of
from facade.core.nodes import Edge
from facade.core.tensor import Cell, Tensor, wrap
from facade.core.views import point_at
from facade.core.writes import store, write
from facade.modules.module import Module
from facade.runtime.pending import lock
from facade.runtime.recording import cut, takes_routines
from facade.runtime.tiers import Cause
from facade.runtime.traces import TraceError
from facade.runtime.values import Value
from facade.tracing import trees
from facade.tracing.lifting import Binding, Key, Lift, TapedTrace
from facade.tracing.optimizers import OptimizerWatch
from facade.tracing.steps import Step
from facade.tracing.surroundings import Surroundings

Outputs = tuple[list[Value], list[Edge | None]]


class _Before(NamedTuple):
    """A tensor's state before the function ran."""

    cell: Cell
    view: Any
    edge: Edge | None
    requires_grad: bool
    grad: Tensor | None
    placeholder: Value


def _stand_in(trace: TapedTrace, argument: Tensor) -> Tensor:
    if argument.grad_fn is not None:
        return trace.stand_in(argument._spec, requires_grad=True)
    leaf = wrap(trace.placeholder(argument._spec))
    leaf._requires_grad = argument._requires_grad
    leaf._grad = None if argument._grad is None else wrap(trace.placeholder(argument._spec))
    return leaf


def _mark_stale(tensor: Tensor) -> None:
    if tensor._view is not None:
        tensor._view.version = -1


# What must stay the same about a tensor in the surroundings.
_form = attrgetter("_cell.value.spec", "_view", "_requires_grad")
_cell_of, _cell_value, _grad_of = map(attrgetter, ("_cell", "_cell.value", "_grad"))


def _have_grads(tensors: list[Tensor]) -> list[bool]:
    return [*map(is_not, map(_grad_of, tensors), repeat(None))]


def _hooks(tensor: Tensor) -> tuple[Any, ...]:
    """Which hooks a leaf has. A traced backward pass has them built in."""
    hooks = tensor._leaf and tensor._leaf.hooks
    return (*hooks.on_output.get(0, ()), *hooks.post_accumulate) if hooks else ()


class Replay:
    """Traces `function(*args, **kwargs)`. The tensors among `leaves` are its inputs, and the rest are fixed."""

    def __init__(self, function: Callable[..., Any], leaves: list[Any], structure: trees.Structure, named: Any) -> None:
        self._roots = [function, named, *(leaf for leaf in leaves if not isinstance(leaf, Tensor))]
        around = Surroundings(self._roots)
        trace = self._trace = TapedTrace("a traced function", replayed=True)
        arguments = list(dict.fromkeys(leaf for leaf in leaves if isinstance(leaf, Tensor)))
        # A parameter that is passed in may also be known to an optimizer, which must see its gradient.
        self._pinned = {
            n: t for n, t in enumerate(arguments) if t.is_leaf and t.requires_grad and id(t) in around.objects
        }
        stand_ins = [self._pinned[n] if n in self._pinned else _stand_in(trace, t) for n, t in enumerate(arguments)]
        self._argument_count = len(arguments)
        tensors = list(dict.fromkeys([*stand_ins, *around.of_type(Tensor)]))
        grads = [tensor._grad for tensor in tensors]

        cells = {t._cell: (t._cell.value, t._cell.version) for t in (*tensors, *grads) if t is not None}
        placeholders = {
            value: value if value.recorder is trace else trace.placeholder(value.spec) for value, _ in cells.values()
        }
        before = {}
        for tensor in (*tensors, *(grad for grad in grads if grad is not None)):
            requires_grad = tensor.requires_grad  # This also brings a view's node up to date.
            before[tensor] = _Before(
                tensor._cell, tensor._view, tensor._edge, requires_grad, tensor._grad, placeholders[tensor._cell.value]
            )
        edges = [edge_of(tensor) for tensor in tensors]
        self._watch = OptimizerWatch(around)
        try:
            for cell in cells:
                cell.value = placeholders[cell.value]
            for tensor in before:
                _mark_stale(tensor)
            with trace.active(), self._watch.marking_rates():
                given = dict(zip(arguments, stand_ins, strict=True))
                args, kwargs = trees.unflatten(structure, (given[x] if isinstance(x, Tensor) else x for x in leaves))
                outputs = self._note_effects(function(*args, **kwargs), tensors, before)
                self._lift = Lift(trace, outputs, filter(None, edges))
        finally:
            for cell, (value, version) in cells.items():
                cell.value, cell.version = value, version
            for tensor, state in before.items():
                tensor._cell, tensor._view, tensor._edge, tensor._requires_grad, tensor._grad, _ = state
                _mark_stale(tensor)
            self.give_back_draws()
        self._note_inputs(around, tensors, before, edges)
        self._prepare_replays()

    def _note_effects(self, result: Any, tensors: list[Tensor], before: dict[Tensor, _Before]) -> list[Tensor]:
        """Work out what the function did. Gives every tensor that a replay must compute."""
        leaves, self._structure = trees.flatten(result)
        outputs = [leaf for leaf in leaves if isinstance(leaf, Tensor)]
        self._leaves = [Tensor if isinstance(leaf, Tensor) else leaf for leaf in leaves]
        self.result_count = len(outputs)
        hidden = Surroundings(leaf for leaf in self._leaves if leaf is not Tensor).of_type(Tensor)
        if any(tensor not in before for tensor in hidden):
            raise TraceError("a traced function must return its tensors in tuples, lists, dicts or dataclasses")

        # Each effect is (action, the tensor's number, the output's position). "clear grad" takes no output.
        self._effects: list[tuple[str, int, int]] = []

        def note(action: str, number: int, output: Tensor | None) -> None:
            self._effects.append((action, number, len(outputs)))
            outputs.extend([] if output is None else [output])

        for number, tensor in enumerate(tensors):
            state = before[tensor]
            if state.cell.value is not state.placeholder:
                if tensor._view is None and tensor._edge is not state.edge:
                    note("write", number, tensor)
                else:
                    note("store", number, wrap(state.cell.value))
            if tensor._cell is not state.cell or tensor._view is not state.view:
                note("point", number, wrap(tensor._value()))
            if state.grad is not None and before[state.grad].cell.value is not before[state.grad].placeholder:
                note("store grad", number, wrap(before[state.grad].cell.value))
            if tensor._grad is not state.grad:
                note("clear grad" if tensor._grad is None else "set grad", number, tensor._grad)

        # Tensors that the function made and left in its surroundings get their values at the first replay.
        found = Surroundings(self._roots).of_type(Tensor)
        self.left_behind = [t for t in found if t not in before and t._cell.value.recorder is self._trace]
        self._lasting = len(outputs)
        return outputs + self.left_behind

    def _note_inputs(
        self, around: Surroundings, tensors: list[Tensor], before: dict[Tensor, _Before], edges: list[Edge | None]
    ) -> None:
        """Keep the tensors that matter, and work out what must hold for a replay to be right."""
        trace, lift = self._trace, self._lift
        # A backward pass may use more of the trace than the outputs do.
        operands = {
            slot for instruction, _, _ in trace.entries if type(instruction) is tuple for slot in instruction[1:]
        }
        used = {*lift.sources, *(trace.entries[slot][1] for slot in operands if trace.entries[slot][2] is type(None))}
        for value in used:
            if not trace.made(value):
                raise TraceError(
                    f"the traced function uses a tensor of {value.spec} that cannot be found from its arguments, "
                    "closure or globals; pass it as an argument, or name it in traced(..., parameters=[...])"
                )

        def grad_placeholder(tensor: Tensor) -> Value | None:
            return None if tensor._grad is None else before[tensor._grad].placeholder

        affected = {number for _, number, _ in self._effects}
        kept = [
            number
            for number, tensor in enumerate(tensors)
            if number < self._argument_count
            or number in affected
            or {before[tensor].placeholder, grad_placeholder(tensor)} & used
        ]
        renumbered = {old: new for new, old in enumerate(kept)}
        self._effects = [(action, renumbered[number], position) for action, number, position in self._effects]
        tensors = [tensors[number] for number in kept]
        self._around = tensors[self._argument_count :]
        self._forms = [*map(_form, self._around)]
        self._placeholders = [before[tensor].placeholder for tensor in tensors]
        self._grad_placeholders: list[tuple[int, Any]] = [
            (n, p) for n, tensor in enumerate(tensors) if (p := grad_placeholder(tensor)) in used
        ]
        self._edges = [(n, edge) for n, old in enumerate(kept) if (edge := edges[old])] if lift.exits else []
        touches_grads = self._grad_placeholders or self._watch.optimizers or any("grad" in e[0] for e in self._effects)
        self._had_grads = _have_grads(tensors) if touches_grads else None

        modules = around.of_type(Module)
        self._guard = around.guard([*self._around, *self._pinned.values(), *modules, *self._watch.optimizers])
        for module in modules:
            self._guard.expect_module(module)
        self._rates = self._watch.positions_of_rates(lift.numbers)
        if not lift.exits:
            trace.clear()

    def _prepare_replays(self) -> None:
        self._given = [*self._placeholders, *(placeholder for _, placeholder in self._grad_placeholders)]
        first: dict[Value, int] = {}
        self._twins = {n: first[p] for n, p in enumerate(self._given) if first.setdefault(p, n) != n}
        self._trainable = [t for t in self._around if t._requires_grad] if self._had_grads else []
        self._hooks = [*map(_hooks, self._trainable)]
        self._written = [number for action, number, _ in self._effects if action in ("store", "write")]
        # A replay could not make again the Python objects that the function left behind.
        self._repeatable = not self.left_behind
        self._step = Step(self._lift, self._given) if self.steps_an_optimizer and Step.suits(self._lift) else None
        # Most effects of a training step are plain stores in its surroundings, which have a quicker loop.
        stores = [effect for effect in self._effects if effect[0] == "store" and effect[1] >= self._argument_count]
        self._stored = [self._around[number - self._argument_count] for _, number, _ in stores]
        self._stored_positions = [position for _, _, position in stores]
        self._other_effects = [e for e in self._effects if e[0] != "store" or e[1] < self._argument_count]
        self._only_replaces = self._repeatable and all(e[0] in ("set grad", "clear grad") for e in self._other_effects)

    def _step_for(self, fused: bool) -> Step | None:
        return self._step if fused and takes_routines() else None

    def fits(self, arguments: Sequence[Tensor], values: list[Value] | None = None) -> bool:
        """Whether calling the function now, with arguments of the same signature, would do the same."""
        tensors = [*arguments, *self._around]
        if not (
            self._repeatable
            and self._guard.holds()
            and [*map(_form, self._around)] == self._forms
            and (self._had_grads is None or _have_grads(tensors) == self._had_grads)
            and [*map(_hooks, self._trainable)] == self._hooks
            and (not self._pinned or all(arguments[number] is tensor for number, tensor in self._pinned.items()))
            and self._watch.holds()
        ):
            return False
        # Tensors that held one value share a placeholder, so they must still hold one value.
        values = values or (self._values(arguments) if self._twins else [])
        return [*map(values.__getitem__, self._twins)] == [*map(values.__getitem__, self._twins.values())]

    def writes_to_an_alias(self, arguments: Sequence[Tensor]) -> bool:
        """Whether an argument shares its data with another input, and one is written. The trace took them as apart."""
        own = set(map(_cell_of, arguments))
        if not self._written or (len(own) == len(arguments) and own.isdisjoint(map(_cell_of, self._around))):
            return False
        cells = [*map(_cell_of, arguments), *map(_cell_of, self._around)]
        shared = {cell for cell in cells[: len(arguments)] if cells.count(cell) > 1}
        return bool(shared) and any(cells[number] in shared for number in self._written)

    def _values(self, arguments: Sequence[Tensor]) -> list[Value]:
        """What each of the given placeholders stands for now."""
        values = [*map(Tensor._value, arguments), *map(_cell_value, self._around)]
        if self._grad_placeholders:
            tensors: list[Any] = [*arguments, *self._around]
            values += [tensors[number]._grad._value() for number, _ in self._grad_placeholders]
        return values

    def _numbers(self) -> tuple[list[Any], dict[Key, Key]]:
        """This call's Python numbers, and the random keys among them, which it draws."""
        keys = {key: stream.take() for key, stream in self._trace.draws.items()} if self._trace.draws else {}
        numbers = self._lift.numbers_with(keys)
        for position, group in self._rates:
            numbers[position] = float(group["lr"])
        return numbers, keys

    def launch(self, arguments: Sequence[Tensor], known_to_fit: bool) -> list[Any]:
        """`compute` and `finish` for a short training step, run at once. Gives the function's result in a list.

        The list is empty, and nothing has changed, if that cannot be done or the replay does not fit.
        """
        step = self._step_for(fused=True)
        if step is None or step.resident is None or (self._grad_placeholders and not known_to_fit):
            return []
        values = self._values(arguments)

        def applies() -> bool:
            return known_to_fit or (self.fits(arguments, values) and not self.writes_to_an_alias(arguments))

        with lock:  # No other thread may draw numbers, or see the outputs before they are known to be sound.
            numbers = self._numbers()[0]
            if (outputs := step.start(values, numbers, applies)) is None:
                self.give_back_draws()
                return []
            edges: list[Edge | None] = [None] * len(outputs)
            # The effects are applied while the program runs, if they can be applied again should it fail.
            early = [self.finish(arguments, outputs, edges, fused=True)] if self._only_replaces else []
            if step.resident.succeeds():
                return early or [self.finish(arguments, outputs, edges, fused=True)]
            result = self.finish(arguments, step.record(values, numbers), edges, fused=True)
            cut(Cause.STEP)
            return [result]

    def compute(self, arguments: Sequence[Tensor], fused: bool) -> Outputs:
        """Record the computation, without its effects. Gives the value and the edge of each output."""
        values, lift, (numbers, keys) = self._values(arguments), self._lift, self._numbers()
        if (step := self._step_for(fused)) is not None:
            results = step.record(values, numbers)
            return results, [None] * len(results)
        tensors, bound = [*arguments, *self._around], dict(zip(self._given, values, strict=True))
        binding = Binding(bound, {edge: edge_of(tensors[number]) for number, edge in self._edges}, keys, fused=fused)
        return lift.values(binding, numbers), lift.edges(binding)

    def give_back_draws(self) -> None:
        """Undo what the trace, or `compute`, did to the random number generators."""
        self._trace.give_back_draws()

    def finish(self, arguments: Sequence[Tensor], values: list[Value], edges: list[Edge | None], fused: bool) -> Any:
        """Apply the effects of a computation, and give the function's result."""
        tensors, results = [*arguments, *self._around], map(on_tape, values, edges)
        leaves = [next(results) if leaf is Tensor else leaf for leaf in self._leaves]
        stores = zip(map(_cell_of, self._stored), map(values.__getitem__, self._stored_positions))  # noqa: B905
        if self._step_for(fused) is None:
            for cell, value in stores:
                store(cell, value)
        else:  # The step has noted its writes.
            for cell, value in stores:
                cell.value = value
                cell.version += 1
        for action, number, position in self._other_effects:
            tensor = tensors[number]
            if action == "clear grad":
                tensor._grad = None
                continue
            value, edge = values[position], edges[position]
            if action == "set grad":
                tensor._grad = wrap(value) if edge is None else on_tape(value, edge)
            elif action == "store" and tensor._view is None:
                store(tensor._cell, value)
            elif action == "point":
                point_at(tensor, wrap(value))
            elif action == "write":
                write(tensor, on_tape(value, edge))
            else:
                target: Any = tensor._grad if action == "store grad" else tensor
                write(target.detach(), wrap(value))
        if self.left_behind:
            self.settle(values, edges)
        return trees.unflatten(self._structure, leaves)

    def settle(self, values: list[Value], edges: list[Edge | None]) -> Outputs:
        """Give their values to the tensors that the trace left behind. Returns the other outputs."""
        for number, tensor in enumerate(self.left_behind, self._lasting):
            tensor._become(on_tape(values[number], edges[number]))
        self.left_behind = []
        return values[: self._lasting], edges[: self._lasting]

    @property
    def lift(self) -> Lift:
        return self._lift

    @property
    def steps_an_optimizer(self) -> bool:
        return bool(self._watch.optimizers and self._effects)
