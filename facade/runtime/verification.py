"""Looks at the checks of launches once they have run, and marks the values that a failed one spoiled."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from typing import Any, NamedTuple
from weakref import ref

from facade.runtime import devices
from facade.runtime.checks import Failure
from facade.runtime.fused import Program
from facade.runtime.interrupts import before_handlers
from facade.runtime.pending import Recorder, recorders
from facade.runtime.sites import Site
from facade.runtime.values import Value

RUN_AHEAD = 2
"""How many launches may still be running when the next one starts."""

Reference = Callable[[], Value | None]


class Unverified(NamedTuple):
    """A launch whose checks nobody has looked at yet. Looking at once would mean waiting for the device."""

    recorder: Recorder
    program: Program
    flags: Any
    sites: Mapping[int, Site]
    results: list[Reference]
    inputs: dict[ref[Value], int]
    spoiled_inputs: dict[int, Failure]
    """Filled in when an earlier launch turns out to have failed."""


unverified: list[Unverified] = []


def launches_left_running(recorder: Recorder) -> int:
    """How many of the latest launches the recorder's work need not wait for.

    An accelerator must not stand idle, so its work goes ahead and is spoiled afterwards if need be. On the CPU
    waiting costs little, and lets a write that uses a spoiled value be skipped.
    """
    if not devices.is_host(recorder.device):
        return RUN_AHEAD
    for count, launch in enumerate(reversed(unverified)):
        at_risk = {id(launch.results[position]) for position in launch.program.at_risk}
        if count == RUN_AHEAD or not at_risk.isdisjoint(map(id, recorder.inputs)):
            return count
    return len(unverified)


def verify_all() -> None:
    """`verify`, from outside a cut."""
    if unverified:
        before_handlers(verify)


def verify(except_latest: int = 0) -> None:
    """Look at the checks of earlier launches, and mark every value that a failed one spoiled."""
    while len(unverified) > except_latest:
        launch = unverified[0]
        sound = len(unverified) == 1 and launch.program.on_host and _collect_mail(launch)
        first, spoiled = (None, {}) if sound else launch.program.failures(launch.flags, launch.sites)
        if first is not None:
            launch.recorder.failures.append(first)
        if launch.spoiled_inputs:
            spoiled |= launch.program.dependents(launch.spoiled_inputs)
        for slot, reference in zip(launch.program.outputs, launch.results, strict=True) if spoiled else ():
            if slot in spoiled:
                _spoil(reference, spoiled[slot])
        del unverified[0]


def _collect_mail(latest: Unverified) -> bool:
    """Give a running launch's early scalars to their values. True if that shows all its checks to hold."""
    program = latest.program
    if program.mailbox is None or (scalars := program.mailbox.collect()) is None:
        return False
    for position, scalar in zip(program.early, scalars, strict=True):
        if (value := latest.results[position]()) is not None:
            value.buffer = scalar
    return True


def await_mail(value: Value) -> None:
    """Give a value its contents if a running GPU step sends them ahead.

    That letter speaks only for the checks before the backward pass, so the launch stays unverified.
    """
    latest = unverified[-1]
    if any(latest.results[position]() is value for position in latest.program.early):
        verify(except_latest=1)
        if not latest.spoiled_inputs:
            _collect_mail(latest)


def _spoil(reference: Any, failure: Failure) -> None:
    if (value := reference()) is not None:
        value.buffer = failure
    for later in unverified:
        later.spoiled_inputs.update({slot: failure for known, slot in later.inputs.items() if known is reference})
    for recorder in recorders:
        for known, slot in () if recorder.symbolic else recorder.inputs.items():
            if known is reference:
                instruction, _, unwanted = recorder.entries[slot]
                recorder.entries[slot] = (instruction, failure, unwanted)
                recorder.has_spoiled_input = True
