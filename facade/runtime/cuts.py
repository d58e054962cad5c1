"""A cut runs a recorder's pending work and gives each wanted value its buffer."""

from __future__ import annotations

from collections.abc import Container, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from functools import partial
from operator import call, itemgetter
from typing import Any
from weakref import WeakValueDictionary, ref

import jax
import numpy as np

from facade.runtime import (
    allocator,
    blas,
    devices,
    explanations,
    forecasts,
    garbage,
    meshes,
    metrics,
    recompiles,
    stepwise,
    tables,
    tiers,
    xla,
)
from facade.runtime.bundles import own_buffer
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.dividing import Parted
from facade.runtime.fitting import Fit
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.host_types import HOST_ELEMENTS
from facade.runtime.interrupts import before_handlers, uninterrupted
from facade.runtime.pending import Recorder, lock, recorders
from facade.runtime.tiers import Cause
from facade.runtime.turns import Turn
from facade.runtime.values import Value
from facade.runtime.verification import (
    Reference,
    Unverified,
    await_mail,
    launches_left_running,
    unverified,
    verify,
    verify_all,
)

_instruction_of, _payload_of, _reference_of = map(itemgetter, range(3))
_shared: WeakValueDictionary[int, Any] = WeakValueDictionary()


def share(array: jax.Array) -> None:
    """Note that the user holds this array too, so it must never be donated."""
    _shared[id(array)] = array


def are_used_elsewhere(values: Sequence[Value]) -> bool:
    """Whether the user or some pending work holds the buffer of one of these computed values."""
    if _shared and any(id(value.buffer) in _shared for value in values):
        return True
    others = [other.inputs.keys() for other in recorders if other.inputs] if len(recorders) > 1 else []
    return not all(inputs.isdisjoint(map(ref, values)) for inputs in others)


def cut(recorder: Recorder, cause: Cause, report: bool = True) -> None:
    """Run the recorder's work. If this is interrupted, the work either stays pending or is done."""
    with lock:
        if recorder.entries and not recorder.symbolic:
            before_handlers(partial(_run, recorder, cause))
        elif not recorder.symbolic:
            recorder.batch = object()  # Elements that were picked but not recorded belong to the old one.
        if report and recorder.failures:
            _report(recorder)


def is_idle(recorder: Recorder) -> bool:
    """Whether a launch could go around the recorder unnoticed: it has no work to run and no failure to report."""
    if recorder.entries or recorder.on_host:
        return False
    verify_all()
    return not recorder.failures


def _pending(recorder: Recorder) -> tuple[Graph, list[Reference]]:
    instructions, references = tuple(map(_instruction_of, recorder.entries)), [*map(_reference_of, recorder.entries)]
    # No local holds the values. The traceback of a Ctrl-C would keep them, and the next step could not donate them.
    wanted = bytes(map(bool, map(call, references)))
    return Graph(instructions, wanted, tuple(recorder.writes), _donated(recorder), recorder.device), references


def _run(recorder: Recorder, cause: Cause) -> None:
    if unverified:
        verify(launches_left_running(recorder))
    graph, references = _pending(recorder)
    instructions = graph.instructions
    sites, watched, compiles = recorder.sites, bool(recorder.watching), totals.compiles
    totals.cuts += 1
    # Outside training, a long graph that is read is the nearest thing to a step.
    is_a_batch = recorder.reads_in_step >= forecasts.RECENT_CUTS and len(instructions) >= garbage.MANY_OPERATIONS
    if cause is Cause.STEP or cause is Cause.LOSS or is_a_batch:
        garbage.make_room_for(len(instructions))
    if cause is Cause.STEP or is_a_batch:
        garbage.end_step()

    is_a_metric = (cause is Cause.READ or cause is Cause.LOSS) and metrics.is_a_metric(recorder, graph)
    may_fuse = not (recorder.has_spoiled_input or recorder.on_host or is_a_metric)
    program = tiers.program_for(graph, recorder, cause) if may_fuse else graph.schedule()
    turns: dict[int, Turn] = {}
    parts = 0
    if isinstance(program, Parted):
        parts, (program, turns) = program.programs, program
    recorder.reads_in_step += cause is Cause.READ or cause is Cause.LOSS
    if cause is Cause.STEP or recorder.ends_a_pass:
        end_pass(recorder)
    spare = _tables_of_prelude(graph, program) if isinstance(program, Fit) else ()
    if recorder.host_inputs and not recorder.on_host:
        _upload(recorder, program if type(program) is Schedule else None, {*graph.donated}.difference(spare))
    buffers: list[Any] | None = None
    if isinstance(program, Fit):
        prelude = partial(_run_prelude, recorder, program, turns, spare)
        with _sparing_xla(graph, parts):
            buffers = uninterrupted(prelude) if spare else prelude()
        if spare:
            graph, references = _pending(recorder)
        program = graph.schedule() if buffers is None else program.program
        compiles = compiles if parts else totals.compiles
    fused = type(program) is Program and not parts
    recorder.programs_run += fused or parts > 0
    recorder.ran_a_metric = is_a_metric

    if isinstance(program, Program):
        launch = partial(_launch, recorder, program, references, buffers)
        # Between a launch that donates and the delivery, the weights exist only in its results.
        if not (uninterrupted(launch) if program.donates else launch()):
            program = graph.schedule()
    if not isinstance(program, Program):
        verify()
        if may_fuse and not parts:
            turns = tiers.turns_in(graph, program)
        if turns and cause is Cause.CAP:
            garbage.make_room_for(len(instructions))
            garbage.end_step()
        spare = _tables(graph, program)
        run = partial(_run_unfused, recorder, graph, program, references, turns, spare)
        with _sparing_xla(graph, parts):
            uninterrupted(run) if spare else run()

    recorder.loops = cause is Cause.CAP and not isinstance(program, Program) and not turns and _all_on_host(program)
    if explanations.active:
        explanations.note_cut(graph, cause, fused, totals.compiles - compiles, 0 if parts else len(turns), parts)
    recorder.watching = max(recorder.watching - 1, 0)
    missed = totals.compiles > compiles or (not fused and cause is Cause.STEP)
    if (
        missed
        and cause not in (Cause.EAGER, Cause.CAP, Cause.CHECKPOINT, Cause.MODEL)
        and recompiles.note_miss(graph, sites, watched)
    ):
        recorder.watching = forecasts.RECENT_CUTS


def _launch(recorder: Recorder, program: Program, references: list[Reference], payloads: list[Any] | None) -> bool:
    """False if the program could not run, and the work is still pending."""
    try:
        results = program.launch(payloads or [*map(_payload_of, recorder.entries)])
    except Exception as error:  # Out of memory, say. The per-operator tier confines the fault to its operator.
        tiers.warn_unfused(error)
        return False
    inputs, sites = recorder.inputs, recorder.sites
    _deliver(recorder, [*map(references.__getitem__, program.outputs)], results)
    if program.mailbox:
        recorder.sender = metrics.Sender(program, recorder.launched[-1], program.mailbox.array)
    if program.checked:
        unverified.append(Unverified(recorder, program, results[-1], sites, recorder.launched[-1], inputs, {}))
    return True


def _run_unfused(
    recorder: Recorder,
    graph: Graph,
    schedule: Schedule,
    references: list[Reference],
    turns: Mapping[int, Turn],
    spare: Sequence[int],
) -> None:
    payloads = _payloads(recorder, spare)
    if recorder.ran_a_metric:
        metrics.use_early_copies(recorder, payloads)
    results, failure = stepwise.run(
        schedule, payloads, recorder.sites, tiers.host_allowed(), recorder.on_host, turns, spare
    )
    if isinstance(graph.device, devices.Mesh):
        meshes.keep_splits(graph.device, schedule.origins(), payloads, results)
    outputs = graph.outputs()
    if failure is not None:
        recorder.failures.append(failure)
    results = [*map(results.__getitem__, outputs)]
    _deliver(
        recorder, [*map(references.__getitem__, outputs)], [*map(tables.given_back, results)] if spare else results
    )


def _tables(graph: Graph, schedule: Schedule) -> Sequence[int]:
    return tables.to_overwrite(graph, schedule) if graph.donated and tiers.host_allowed() else []


def _tables_of_prelude(graph: Graph, fit: Fit) -> Sequence[int]:
    return [slot for slot in _tables(graph, fit.schedule) if slot not in fit.outputs] if fit.prelude else []


def _payloads(recorder: Recorder, spare: Sequence[int]) -> list[Any]:
    """The recorder lets go of the `spare` inputs, so that they can be overwritten."""
    payloads = [*map(_payload_of, recorder.entries)]
    for slot in spare:
        spec, _, reference = recorder.entries[slot]
        lost = Failure(RuntimeError, "a tensor's contents were lost to an error while they were being overwritten")
        recorder.entries[slot] = spec, lost, reference
        payloads[slot] = tables.borrowed(payloads[slot], spec)
    return payloads


def _deliver(recorder: Recorder, receivers: list[Reference], results: Sequence[Any]) -> None:
    for value, buffer in zip(map(call, receivers), results, strict=False):
        if value is not None:
            value.buffer, value.recorder = buffer, None
    recorder.note_launch(receivers)
    recorder.clear()


def _deliver_early(recorder: Recorder, slot: int, buffer: Any) -> None:
    """Give one value its contents while the rest of the work is still pending."""
    if (value := _reference_of(recorder.entries[slot])()) is not None:
        value.buffer, value.recorder = buffer, None


def end_pass(recorder: Recorder) -> None:
    """Note the cut that ends a training step or a backward pass."""
    recorder.reads_in_step, recorder.has_read_a_shape = 0, False
    recorder.has_stepped = True
    forecasts.passes += 1


def _sparing_xla(graph: Graph, parts: int) -> AbstractContextManager[Any]:
    return blas.on_one_thread() if parts and devices.is_host(graph.device) else nullcontext()


def _run_prelude(recorder: Recorder, fit: Fit, turns: Mapping[int, Turn], spare: Sequence[int]) -> list[Any] | None:
    """Gives the payloads for the program. None if something has failed, which the rest must then be kept from."""
    verify()
    if recorder.has_spoiled_input:
        return None
    payloads, compiles = _payloads(recorder, spare), totals.compiles
    results, failure = stepwise.run(fit.schedule, payloads, recorder.sites, tiers.host_allowed(), False, turns, spare)
    if spare:
        results = [*map(tables.given_back, results)]
        _settle(recorder, fit, results, failure)
    if failure is not None:
        return None
    for slot in fit.outputs:
        _deliver_early(recorder, slot, results[slot])
    if explanations.active and fit.prelude and fit.schedule.steps:
        explanations.note_cut(fit.prelude, Cause.PRELUDE, False, totals.compiles - compiles)
    return fit.payloads(payloads, results)


def _settle(recorder: Recorder, fit: Fit, results: list[Any], failure: Failure | None) -> None:
    """Make a prelude's results inputs of the work that is left. Having overwritten its own, it cannot run again."""
    assert fit.prelude is not None
    recorder.settle_early([slot for slot, each in enumerate(fit.prelude.instructions) if type(each) is tuple], results)
    if failure is not None:
        recorder.failures.append(failure)
        recorder.has_spoiled_input = True


def _all_on_host(schedule: Schedule) -> bool:
    return tiers.host_allowed() and schedule.suits_host()


def _donated(recorder: Recorder) -> tuple[int, ...]:
    if not recorder.overwritten:
        return ()
    dead = [reference for reference in recorder.overwritten if reference() is None]
    if len(recorders) > 1:
        for other in recorders:
            if other is not recorder and other.inputs and not other.symbolic:
                dead = [reference for reference in dead if reference not in other.inputs]
    slots = tuple(map(recorder.overwritten.__getitem__, dead))
    return tuple(slot for slot in slots if id(recorder.entries[slot][1]) not in _shared) if _shared else slots


def _upload(recorder: Recorder, unfused: Schedule | None, donated: Container[int]) -> None:
    """Move NumPy inputs to the device where that beats copying them at the launch.

    One that is used a second time will probably come again. A large one that is overwritten, such as a weight that was
    just loaded, would stay in memory beside its copy while the program runs.
    """
    fused = unfused is None
    for reference in recorder.host_inputs:
        value, slot = reference(), recorder.inputs[reference]
        spec, buffer, unwanted = recorder.entries[slot]
        is_large = spec.numel > HOST_ELEMENTS
        if type(buffer) is not np.ndarray or not (fused or is_large):
            continue
        if is_large and not devices.is_host(recorder.device):
            allocator.keep_for_batches(buffer.nbytes)
        if value is None:
            if fused and is_large and slot in donated and devices.is_host(recorder.device):
                recorder.entries[slot] = spec, xla.moved_in(buffer, recorder.device), unwanted
        elif not hasattr(value, "sent"):
            value.sent = True
        elif value.buffer is buffer and devices.xla_is_usable() and (unfused is None or _needs_xla(unfused, slot)):
            value.buffer = xla.uploaded(buffer, recorder.device)
            recorder.entries[slot] = spec, value.buffer, unwanted


def _needs_xla(schedule: Schedule, slot: int) -> bool:
    """Whether a call that is too large for NumPy takes this slot. One that only picks a row of it is not."""
    if not tiers.host_allowed():
        return True
    return not schedule.suits_host() and any(slot in step[1] and not step[0].suits_host for step in schedule.steps)


def _report(recorder: Recorder) -> None:
    failures, recorder.failures = recorder.failures, []
    for failure in failures:
        if not failure.reported:
            raise failure.report()


def buffer_of(value: Value, reader: Any, cause: Cause) -> Any:
    """The value's buffer, once it is known to be sound."""
    with lock:
        if value.recorder is not None and value.recorder.symbolic:
            if not reader.symbolic:
                raise value.recorder.refuse_read()
            value.recorder.settle(value)
        if reader.symbolic:
            reader.check_read(value)
        if value.recorder is not None:
            cut(value.recorder, cause, report=False)
        if unverified and type(value.buffer) is not np.ndarray and not unverified[-1].program.on_host:
            before_handlers(partial(await_mail, value))
        if type(value.buffer) is not np.ndarray:
            verify_all()
        if type(value.buffer) is Failure:
            if not value.buffer.reported:
                reader.failures.clear()  # One bad label fails in the forward and the backward call. Once is enough.
            raise value.buffer.report()
        if reader.failures:
            _report(reader)
        return own_buffer(value)


def wait(recorder: Recorder) -> None:
    """Wait until the recorder's launches have finished."""
    with lock:
        verify_all()
        values = [value for results in recorder.launched for value in map(call, results) if value is not None]
        recorder.launched.clear()
    for value in values:
        if isinstance(value.buffer, jax.Array):
            value.buffer.block_until_ready()
    _report(recorder)
