"""The store of one thread's pending work."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from operator import call
from types import NoneType
from typing import Any
from weakref import WeakSet, ref

from facade.runtime.checks import Failure
from facade.runtime.devices import device
from facade.runtime.sites import Site
from facade.runtime.values import Value

# One lock for all recorders, because a thread that reads another's tensor runs that thread's work.
lock = threading.RLock()
recorders: WeakSet[Recorder] = WeakSet()

if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=lock.acquire, after_in_parent=lock.release, after_in_child=lock.release)


class Recorder:
    """Pending work, as one entry for each slot of a `Graph`: (instruction, payload, weak reference).

    The payload is an input's buffer or a call's Python numbers. Values are held only weakly,
    so a dead reference marks a result that nobody wants, or an input that may be donated.
    """

    symbolic = False
    """True for a `Trace`, whose work never runs."""

    def __init__(self, eager: bool, on_host: bool = False) -> None:
        self.eager = eager
        self.on_host = on_host
        """Never fuse this work, and run it on NumPy whatever its size."""
        self.watching = 0
        """The number of further cuts for which every call notes the user's line."""
        self.loops = False
        """Whether the last cut was of a long run of small calls that nothing had read."""
        self.reads_in_step = 0
        """The number of cuts made by reads since the last cut that ended a training step or a backward pass."""
        self.has_read_a_shape = False
        """Whether data has decided a shape in that time, as a mask's does."""
        self.has_stepped = True
        """Whether the next forward pass is yet to begin."""
        self.in_a_model = self.symbolic
        """Whether `evaluation` is to pass over the models that are called, as it does all but the outermost."""
        self.choices = 0
        """How many of its calls chose their factors. Work that leads up to one cannot be trusted to repeat itself."""
        self.programs_run = 0
        self.sender: Any = None
        """Its latest launch that sends results ahead, for `metrics`."""
        self.ran_a_metric = False
        """Whether its last cut did."""
        self.failures: list[Failure] = []
        self.launched: deque[list[Callable[[], Value | None]]] = deque(maxlen=32)
        """The results of recent cuts, for `sync` to wait on."""
        self.clear()
        with lock:
            recorders.add(self)

    def numbers_of(self, slot: int) -> tuple[Any, ...]:
        numbers: tuple[Any, ...] = self.entries[slot][1]
        return numbers

    def note_launch(self, results: list[Callable[[], Value | None]]) -> None:
        if self.launched:  # Dead references would pile up for many steps, and set off the garbage collector.
            self.launched[-1] = [*filter(call, self.launched[-1])]
        self.launched.append(results)

    def settle_early(self, calls: Iterable[int], buffers: Sequence[Any] | Mapping[int, Any]) -> None:
        """Make the results of the calls at these slots inputs of the work that is left. `buffers` goes by slot."""
        specs = {slot: spec for first in calls for slot, spec in enumerate(self.entries[first][0][0].results, first)}
        for slot, spec in specs.items():
            reference, self.entries[slot] = self.entries[slot][2], (spec, buffers[slot], NoneType)
            if (value := reference()) is not None:
                value.buffer, value.recorder = buffers[slot], None
                self.inputs[ref(value)] = slot
        self.writes[:] = [write for write in self.writes if write[0] not in specs]

    def drop_last_inputs(self, first: int) -> None:
        """Forget the entries from this slot on, which are inputs that nothing uses. No recording may be under way."""
        for reference in [reference for reference, slot in self.inputs.items() if slot >= first]:
            del self.inputs[reference]
            self.overwritten.pop(reference, None)
            if (value := reference()) is not None and value.batch is self.batch:
                value.batch = None
        self.host_inputs[:] = filter(self.inputs.__contains__, self.host_inputs)
        del self.entries[first:]

    def clear(self) -> None:
        self.batch = object()
        """Marks the values that have a slot among the present entries."""
        self.inner_steps = 0
        """The number of calls in the routines among the entries."""
        self.entries: list[tuple[Any, Any, Callable[[], Value | None]]] = []
        self.inputs: dict[ref[Value], int] = {}
        self.writes: list[tuple[int, int]] = []
        self.overwritten: dict[ref[Value], int] = {}
        self.sites: dict[int, Site] = {}
        self.device: device | None = None
        self.host_inputs: list[ref[Value]] = []
        self.host_bytes = 0
        self.holds_too_much = False
        self.husks: list[Any] = []
        """Donated arrays. They hold no data, but take time to free, which is best spent once a program is running."""
        self.has_spoiled_input = False
        self.choices_run = self.choices
        """How many of those are no longer pending."""
        self.ends_a_pass = False
        """Set by the tape once a backward pass is pending, so that the next forward pass starts a new program."""
        self.is_in_a_pass = False
        """Whether some entry is a taped call on a parameter."""
        self.answered = 0
        """About how many elements `questions` has left among them."""
        self.forward_pass_at = 0
        """The slot at which a forward pass first used a parameter. The entries before it prepare its batch."""
        self.limit = 0
        """With this many entries or more, recording takes its careful path."""


class _PerThread(threading.local):
    def __init__(self) -> None:
        self.recorder: Any = Recorder(eager=os.environ.get("FACADE_EAGER", "").lower() not in ("", "0", "false"))


current = _PerThread()
