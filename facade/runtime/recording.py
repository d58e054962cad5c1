"""Appends operations to the calling thread's pending work.

The lock keeps other threads out, but not a signal handler, which may record or cut at any point in here. So each
function takes the recorder's lists once, and appends in one go, which also keeps Ctrl-C from leaving half an operation
behind. If it then finds that it was overtaken, it starts again.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from types import NoneType
from typing import Any
from weakref import ref

import numpy as np

from facade.runtime import cuts, devices, forecasts, metrics, questions, xla
from facade.runtime.bundles import Bundle, own_buffer
from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.pending import Recorder, current, lock
from facade.runtime.routines import Routine
from facade.runtime.sites import user_site
from facade.runtime.tiers import Cause
from facade.runtime.values import HostArray, Value, concrete

MAX_PENDING = 10_000
# Such work gains nothing by waiting, and a long backlog makes Python's garbage collector go through the whole heap.
MAX_PENDING_IN_A_LOOP = 400
MAX_DEAD_HOST_BYTES = 256 << 20


def record(call: Call, operands: Sequence[Value], numbers: tuple[Any, ...] = ()) -> Any:
    """Note that `call` is to run. Returns its pending result: a `Value`, or a list if it has several."""
    recorder = current.recorder
    with lock:
        entries, batch = recorder.entries, recorder.batch
        if len(entries) >= recorder.limit or call.plain_on is not recorder.device:
            results = _record_with_care(recorder, call, operands, numbers)
            return results[0] if len(results) == 1 else results
        instruction: list[Any] = [call]
        for operand in operands:
            instruction.append(operand.slot if operand.batch is batch else _input_slot(recorder, operand))
        result = Value()
        result.spec = call.results[0]
        result.recorder = recorder
        result.batch = batch
        result.slot = slot = len(entries)
        entries.append(entry := (tuple(instruction), numbers, ref(result)))
        return result if entries[slot] is entry and recorder.batch is batch else record(call, operands, numbers)


def takes_routines() -> bool:
    """False in a trace, which is taken apart by its calls, and in eager mode."""
    recorder = current.recorder
    return not (recorder.symbolic or recorder.eager)


def record_routine(routine: Routine, operands: Sequence[Value], numbers: tuple[Any, ...] = ()) -> list[Value]:
    """Record all of a routine's calls and writes, for little more than the price of one call."""
    recorder = current.recorder
    with lock:
        results = _record_with_care(recorder, routine, operands, numbers)
        recorder.inner_steps += len(routine.piece.steps)
        recorder.limit = 0
        entries, overwritten = recorder.entries, recorder.overwritten
        if routine.overwritten and results[0].recorder is recorder:
            slots = entries[results[0].slot][0][1:]
            for number in routine.overwritten:
                overwritten[ref(operands[number])] = slots[number]
        return results


def _record_with_care(
    recorder: Recorder, call: Call | Routine, operands: Sequence[Value], numbers: tuple[Any, ...]
) -> list[Value]:
    """`record` in full: it also handles the caps, devices, checks, several results and eager mode."""
    if not call.results:
        return []
    if len(recorder.entries) >= _room(recorder) or recorder.holds_too_much:
        cuts.cut(recorder, Cause.CAP)
    if call.device is not recorder.device and not devices.can_fuse(recorder.device, call.device):
        cuts.cut(recorder, Cause.READ)
    entries, batch, sites = recorder.entries, recorder.batch, recorder.sites
    if call.device is not recorder.device:
        recorder.device = devices.widest((call.device, recorder.device))
    instruction: Any = (call, *[o.slot if o.batch is batch else _input_slot(recorder, o) for o in operands])
    slot = first = len(entries)
    results, added = [], []
    for spec in call.results:
        result = Value()
        result.spec = spec
        result.recorder = recorder
        result.batch = batch
        result.slot = slot
        results.append(result)
        added.append((instruction, numbers, ref(result)))
        instruction = None
        slot += 1
    if call.checks or recorder.watching:
        sites[first] = user_site()
    entries += added
    if entries[first] is not added[0] or recorder.batch is not batch:
        return _record_with_care(recorder, call, operands, numbers)
    recorder.choices += call.is_a_choice
    if recorder.eager:
        cuts.cut(recorder, Cause.EAGER)
    careful = recorder.eager or recorder.watching or recorder.holds_too_much
    recorder.limit = 0 if careful else _room(recorder)
    return results


def _room(recorder: Recorder) -> int:
    return (min(MAX_PENDING_IN_A_LOOP, MAX_PENDING) if recorder.loops else MAX_PENDING) - recorder.inner_steps


def _input_slot(recorder: Recorder, value: Value) -> int:
    reference = ref(value)
    entries, batch, inputs, host_inputs = recorder.entries, recorder.batch, recorder.inputs, recorder.host_inputs
    if reference in inputs:
        return inputs[reference]
    owner = value.recorder
    if owner is not None:
        if owner.symbolic and (owner.outer is None or not recorder.symbolic):
            raise owner.refuse_read()
        if not recorder.symbolic:
            cuts.cut(owner, Cause.READ, report=False)
    buffer: Any = value if recorder.symbolic else value.buffer
    kind = type(buffer)
    if kind is Failure:
        raise buffer.report()
    if kind is Bundle:
        buffer, kind = own_buffer(value), np.ndarray
    slot = len(entries)
    entries.append(entry := (value.spec, buffer, NoneType))
    if entries[slot] is not entry or inputs.setdefault(reference, slot) != slot:
        return _input_slot(recorder, value)
    if kind is not Value:
        value.slot, value.batch = slot, batch
    if kind is np.ndarray:
        host_inputs.append(reference)
        _count_host_bytes(recorder, buffer)
    return slot


def _count_host_bytes(recorder: Recorder, buffer: HostArray) -> None:
    """Batches that the program has dropped stay in memory until they are used, so their bytes are capped."""
    recorder.host_bytes += buffer.nbytes
    if recorder.host_bytes > MAX_DEAD_HOST_BYTES:
        overwritten = set(recorder.overwritten.values())
        dead = {recorder.inputs[r] for r in recorder.host_inputs if r() is None} - overwritten
        recorder.host_bytes = sum(recorder.entries[slot][1].nbytes for slot in dead)
        if recorder.host_bytes > MAX_DEAD_HOST_BYTES // 2:
            recorder.holds_too_much, recorder.limit = True, 0


def note_write(old: Value, new: Value) -> None:
    """Say that `new`, which was just recorded, takes the place of `old`.

    Then `old`'s buffer can be reused for it, and `old` stands in for it if a check fails.
    """
    with lock:
        recorder = new.recorder
        if recorder is not None and recorder.symbolic:
            recorder.check_write(old)
        if recorder is None or new.spec is not old.spec:
            return
        writes, overwritten = recorder.writes, recorder.overwritten
        slot = old.slot if old.batch is recorder.batch else recorder.inputs.get(ref(old))
        if slot is not None and slot < new.slot and new.recorder is recorder:
            writes.append((new.slot, slot))
            if old.recorder is None and not recorder.symbolic:
                overwritten[ref(old)] = slot


def cut(cause: Cause) -> None:
    """Start this thread's pending work, without waiting for it."""
    cuts.cut(current.recorder, cause)


def begin_forward_pass() -> None:
    """Call when a parameter is used, unless the recorder already `is_in_a_pass` that no backward pass has ended."""
    recorder = current.recorder
    if recorder.ends_a_pass:
        cuts.cut(recorder, Cause.STEP)
        recorder.has_stepped = True
    elif recorder.has_stepped and forecasts.separating:
        cuts.cut(recorder, Cause.DATA)
    if recorder.has_stepped:
        recorder.has_stepped, recorder.forward_pass_at = False, len(recorder.entries)
    recorder.is_in_a_pass = True


def cut_apart() -> None:
    """Run a pass, or the sums of its gradients, apart from whatever comes next, such as the next batch's making."""
    forecasts.separating = True
    cuts.cut(current.recorder, Cause.STEP, report=False)


def read(value: Value, cause: Cause = Cause.READ) -> HostArray:
    """The value's contents, which the caller must not change."""
    recorder = current.recorder
    buffer = cuts.buffer_of(value, recorder, cause)
    return np.asarray(buffer if type(buffer) is np.ndarray else metrics.soonest(recorder, value, buffer))


def read_for_a_shape(value: Value) -> HostArray:
    """`read`, by an operator whose result's shape depends on the contents."""
    questions.answer(value)
    contents = read(value)
    current.recorder.has_read_a_shape = True
    return contents


def duplicate(value: Value) -> Value:
    """Where it can, an equal of a computed value that is donated apart from it. This records and compiles nothing."""
    recorder = current.recorder
    if recorder.symbolic or type(value.buffer) is Failure or not devices.xla_is_usable():
        return value
    with lock:
        buffer = value.buffer if type(value.buffer) is np.ndarray else cuts.buffer_of(value, recorder, Cause.READ)
        return concrete(xla.copied(buffer), value.spec)


def sync() -> None:
    """Run all of this thread's pending work, wait for it to finish, and raise any error that it found."""
    cuts.cut(current.recorder, Cause.SYNC)
    cuts.wait(current.recorder)


@contextmanager
def aside() -> Iterator[None]:
    """Keep the block's operations out of this thread's pending work, and run them on NumPy where it can.

    Data loading uses this, so that it neither splits the training step nor becomes part of it.
    """
    outer = current.recorder
    inner = current.recorder = Recorder(outer.eager, on_host=True)
    try:
        yield
        cuts.cut(inner, Cause.READ)
    finally:
        current.recorder = outer


@contextmanager
def eager(enabled: bool = True) -> Iterator[None]:
    """Run each operation at once, so that every error is raised on its own line. It is slow: use it to debug.

    `FACADE_EAGER=1` in the environment does the same for a whole program.
    """
    recorder = current.recorder
    if enabled:
        sync()
    previous, recorder.eager, recorder.limit = recorder.eager, enabled, 0
    try:
        yield
    finally:
        recorder.eager, recorder.limit = previous, 0
