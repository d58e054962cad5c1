"""Records an elementwise optimizer's step: as one routine where it can, and otherwise operator by operator."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from itertools import chain, cycle, groupby
from operator import attrgetter
from typing import Any, NamedTuple

from facade.core.dispatch import apply, plain_operands
from facade.core.modes import mode
from facade.core.operators import Operator
from facade.core.planning import Slot, make_plan
from facade.core.plans import Plan
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.runtime.devices import device
from facade.runtime.direct import Update
from facade.runtime.recording import takes_routines
from facade.runtime.routines import Piece, Routine, routine_of
from facade.runtime.values import Spec, Value

_PLAIN = frozenset((float, int, bool, type(None)))
_spec_of, _cell_of, _view_of, _value_of = map(attrgetter, ("spec", "_cell", "_view", "value"))


class Form(NamedTuple):
    """A rule's two operators, each with its static arguments. Those begin with a count of the state's entries."""

    schedule: Operator
    schedule_static: tuple[Any, ...]
    update: Operator
    update_static: tuple[Any, ...]


class Batch(NamedTuple):
    """Parameters that share one schedule, because their counters hold the very same values."""

    form: Form
    device: device | None
    settings: tuple[Any, ...]
    """What the schedule takes between the counters and a gradient."""
    counters: list[Tensor]
    """Those of each parameter in turn."""
    written: list[Tensor]
    """For each parameter, its buffers and then itself."""
    grads: list[Tensor]


def _step_apart(batch: Batch) -> None:
    """This also serves views, tensors that share memory, traces and differentiable steps."""
    form, written = batch.form, batch.written
    count, width = form.schedule_static[0], form.update_static[0] + 1
    operands = (*batch.counters[:count], *batch.settings, wrap(batch.grads[0]._value()))
    coefficients, *advanced = apply(form.schedule, operands, form.schedule_static)
    for first, grad in zip(range(0, len(written), width), batch.grads, strict=True):
        targets = written[first : first + width]
        results = apply(form.update, (*targets, grad, coefficients), form.update_static)
        for target, result in zip(targets, results, strict=True):
            write(target, result)
    for number, (counter, value) in enumerate(zip(batch.counters, cycle(map(Tensor._value, advanced)))):
        if number < count or counter._view is not None:
            write(counter, wrap(value))
        else:  # It held a value that was just replaced.
            counter._cell.value = value
            counter._cell.version += 1


def step_together(batches: Sequence[Batch]) -> None:
    """This runs at every step, and is written for speed."""
    for _, neighbours in groupby(batches, attrgetter("device")):
        together = list(neighbours)
        written = [*chain.from_iterable(batch.counters + batch.written for batch in together)]
        cells = [*map(_cell_of, written)]
        if mode.taping or not takes_routines() or any(map(_view_of, written)) or len(set(cells)) < len(cells):
            for batch in together:
                _step_apart(batch)
        else:
            _update_of(together, cells).start()


def _update_of(batches: Sequence[Batch], cells: list[Any]) -> Update:
    olds: list[Value] = []
    others: list[Value] = []
    numbers, outlines = [], []
    for batch in batches:
        settings, kinds = batch.settings, list[Any]()
        counters = batch.counters[: batch.form.schedule_static[0]]
        if not _PLAIN.issuperset(map(type, settings)):
            operands = (*counters, *settings, batch.grads[0])
            settings = plain_operands(batch.form.schedule, operands, batch.form.schedule_static)[len(counters) : -1]
        for setting in settings:
            if isinstance(setting, Tensor):
                others.append(setting._value())
                kinds.append(Tensor)
            elif setting is None:
                kinds.append(None)
            else:
                numbers.append(setting)
                kinds.append(type(setting))
        olds += map(_value_of, map(_cell_of, counters + batch.written))
        others += map(Tensor._value, batch.grads)
        outlines.append((batch.form, tuple(kinds), len(batch.grads)))
    values = olds + others
    routine, sources, _ = _worked_out(tuple(outlines), len(olds), tuple(map(_spec_of, values)))

    def store(results: list[Value]) -> None:
        for cell, source in zip(cells, sources, strict=True):
            cell.value = results[source]
            cell.version += 1

    return Update(routine, values, tuple(numbers), store, len(cells))


class _Step(NamedTuple):
    routine: Routine
    sources: list[int]
    """For each batch's counters and then its other written tensors, the result that it takes."""
    plans: list[Plan]
    """While these are held, a step that differs only in the types of its numbers has the same routine."""


@lru_cache(maxsize=256)
def _worked_out(
    outlines: tuple[tuple[Form, tuple[Any, ...], int], ...], written: int, inputs: tuple[Spec, ...]
) -> _Step:
    """Given each batch's form, kinds of settings and number of parameters. The inputs that are written come first."""
    specs, olds, others = list(inputs), iter(range(written)), iter(range(written, len(inputs)))
    steps, plans, outputs, sources = [], list[Plan](), list[int](), list[int]()

    def step(operator: Operator, static: tuple[Any, ...], operands: Sequence[int | Slot]) -> range:
        """An operand is an array's number, the type of a Python number, or None."""
        plans.append(make_plan(operator, static, [specs[o] if isinstance(o, int) else o for o in operands]))
        call = plans[-1].call
        steps.append((call, tuple(operand for operand in operands if isinstance(operand, int))))
        specs.extend(call.results)
        return range(len(specs) - len(call.results), len(specs))

    for form, kinds, parameters in outlines:
        counters = [next(olds) for _ in range(form.schedule_static[0])]
        settings = [next(others) if kind is Tensor else kind for kind in kinds]
        grads = [next(others) for _ in range(parameters)]
        coefficients, *advanced = step(form.schedule, form.schedule_static, [*counters, *settings, grads[0]])
        outputs += advanced
        sources += counters * parameters
        for grad in grads:
            targets = [next(olds) for _ in range(form.update_static[0] + 1)]
            outputs += step(form.update, form.update_static, [*targets, grad, coefficients])
            sources += targets
    piece = Piece(inputs, tuple(steps), tuple(outputs), tuple(zip(outputs, range(written), strict=True)))
    return _Step(routine_of(piece), sources, plans)
