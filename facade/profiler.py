"""Profiling, through JAX's profiler.

Work is lazy, so a module's or a `record_function` block's span is the time spent recording it.
The computation itself appears later in the trace, under the names of XLA's operations.
"""

from __future__ import annotations

import enum
import gzip
import json
import re
import shutil
import tempfile
import threading
from collections.abc import Callable, Iterable
from contextlib import ContextDecorator, ExitStack
from dataclasses import dataclass
from operator import attrgetter
from pathlib import Path
from typing import Any, Self

import jax.profiler

from facade.core.tensor import Tensor
from facade.modules.hooks import register_module_forward_hook, register_module_forward_pre_hook
from facade.runtime.recording import sync

__all__ = ["ProfilerAction", "ProfilerActivity", "profile", "record_function", "schedule", "tensorboard_trace_handler"]


class ProfilerActivity(enum.Enum):
    CPU = enum.auto()
    CUDA = enum.auto()


class ProfilerAction(enum.Enum):
    NONE = enum.auto()
    WARMUP = enum.auto()
    RECORD = enum.auto()
    RECORD_AND_SAVE = enum.auto()


def schedule(
    *, wait: int, warmup: int, active: int, repeat: int = 0, skip_first: int = 0
) -> Callable[[int], ProfilerAction]:
    """Cycles of `wait`, `warmup` and `active` steps: `repeat` of them, or with 0, no end of them."""
    if min(wait, warmup, active - 1, repeat, skip_first) < 0:
        raise ValueError("a profiler's schedule needs at least one active step, and no negative numbers")
    cycle = [ProfilerAction.NONE] * wait + [ProfilerAction.WARMUP] * warmup
    cycle += [ProfilerAction.RECORD] * (active - 1) + [ProfilerAction.RECORD_AND_SAVE]

    def action(step: int) -> ProfilerAction:
        turn, position = divmod(step - skip_first, len(cycle))
        return ProfilerAction.NONE if turn < 0 or 0 < repeat <= turn else cycle[position]

    return action


def tensorboard_trace_handler(dir_name: str) -> Callable[[profile], None]:
    """An `on_trace_ready` that puts each trace where TensorBoard's profile plugin finds it."""
    return lambda profiler: profiler._copy_to(dir_name)


class record_function(ContextDecorator):
    """Give a block or a function a name in the trace."""

    def __init__(self, name: str) -> None:
        self.name = name
        self._spans = ExitStack()

    def _recreate_cm(self) -> record_function:
        return record_function(self.name)

    def __enter__(self) -> Self:
        self._spans.enter_context(jax.profiler.TraceAnnotation(self.name))
        return self

    def __exit__(self, *exception: object) -> None:
        self._spans.close()


@dataclass
class EventAverage:
    """All the spans of one name. Times are in microseconds, and include the spans within."""

    key: str
    count: int = 0
    cpu_time_total: float = 0.0

    @property
    def cpu_time(self) -> float:
        return self.cpu_time_total / self.count


_TIME_COLUMN = re.compile(r"(self_)?(cpu|cuda|xpu|device)_time_total|(cpu|cuda|xpu|device)_time")


class EventList(list[EventAverage]):
    def table(self, sort_by: str | None = "cpu_time_total", row_limit: int = 100) -> str:
        """The events as text. One time is measured, so the names for a device's and for self time sort by it too."""
        rows = list(self)
        if sort_by is not None:
            if _TIME_COLUMN.fullmatch(sort_by):
                sort_by = "cpu_time_total" if sort_by.endswith("_total") else "cpu_time"
            elif sort_by not in ("count", "key"):
                raise AttributeError(
                    f"table: sort_by must be 'count', 'key' or a time such as 'cpu_time_total', not {sort_by!r}"
                )
            rows.sort(key=attrgetter(sort_by), reverse=True)
        lines = [f"{e.key:60.60} {e.cpu_time_total:12.0f} {e.cpu_time:12.1f} {e.count:8}" for e in rows]
        return "\n".join(
            [
                f"{'Name':60} {'Total (us)':>12} {'Mean (us)':>12} {'Calls':>8}",
                *lines[: row_limit if row_limit >= 0 else None],
            ]
        )

    __str__ = table


class profile:
    """Trace a block of code. Call `step()` after each step if there is a `schedule`.

    `record_shapes` adds input shapes to modules' names, and `with_stack` traces every Python call.
    Every device in use is traced, so `activities` is only a hint.
    """

    def __init__(
        self,
        *,
        activities: Iterable[ProfilerActivity] | None = None,
        schedule: Callable[[int], ProfilerAction] | None = None,
        on_trace_ready: Callable[[profile], Any] | None = None,
        record_shapes: bool = False,
        profile_memory: bool = False,
        with_stack: bool = False,
    ) -> None:
        if profile_memory:
            raise NotImplementedError("XLA plans a program's memory as a whole, so profile_memory must be False")
        self.schedule = schedule or (lambda step: ProfilerAction.RECORD)
        self.on_trace_ready = on_trace_ready
        self.record_shapes, self.with_stack = record_shapes, with_stack
        self.step_num = 0
        self._tracing: ExitStack | None = None
        self._folder: tempfile.TemporaryDirectory[str] | None = None
        self._open_spans = threading.local()

    def start(self) -> None:
        if self._tracing or self.schedule(self.step_num) not in (ProfilerAction.RECORD, ProfilerAction.RECORD_AND_SAVE):
            return
        sync()
        options = jax.profiler.ProfileOptions()
        options.python_tracer_level = int(self.with_stack)
        self._folder, tracing = tempfile.TemporaryDirectory(), ExitStack()
        tracing.enter_context(jax.profiler.trace(self._folder.name, profiler_options=options))
        tracing.enter_context(register_module_forward_pre_hook(self._enter_module))
        tracing.enter_context(register_module_forward_hook(self._leave_module, always_call=True))
        tracing.callback(sync)
        self._tracing = tracing

    def stop(self) -> None:
        tracing, self._tracing = self._tracing, None
        if tracing is not None:
            tracing.close()
            if self.on_trace_ready is not None:
                self.on_trace_ready(self)

    def step(self) -> None:
        if self.schedule(self.step_num) is not ProfilerAction.RECORD:
            self.stop()
        self.step_num += 1
        self.start()

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *exception: object) -> None:
        self.stop()

    def _enter_module(self, module: Any, args: tuple[Any, ...]) -> None:
        shapes = f" {[list(x.shape) for x in args if isinstance(x, Tensor)]}" if self.record_shapes else ""
        span = record_function(f"nn.{type(module).__name__}{shapes}").__enter__()
        vars(self._open_spans).setdefault("stack", []).append(span)

    def _leave_module(self, *call: Any) -> None:
        if stack := vars(self._open_spans).get("stack"):
            stack.pop().__exit__()

    def _finished_folder(self) -> Path:
        if self._folder is None or self._tracing is not None:
            raise RuntimeError("the profiler has no finished trace; ask after its `with` block, or in on_trace_ready")
        return Path(self._folder.name)

    def _copy_to(self, folder: str) -> None:
        shutil.copytree(self._finished_folder(), folder, dirs_exist_ok=True)

    def _chrome_trace(self) -> bytes:
        return gzip.decompress(next(self._finished_folder().rglob("*.trace.json.gz")).read_bytes())

    def export_chrome_trace(self, path: str) -> None:
        """Write the latest trace as JSON, for Perfetto or chrome://tracing."""
        Path(path).write_bytes(
            gzip.compress(self._chrome_trace()) if str(path).endswith(".gz") else self._chrome_trace()
        )

    def key_averages(self) -> EventList:
        """The latest trace's spans, added up by name."""
        averages: dict[str, EventAverage] = {}
        for event in json.loads(self._chrome_trace())["traceEvents"]:
            if event.get("ph") == "X":
                average = averages.setdefault(event["name"], EventAverage(event["name"]))
                average.count += 1
                average.cpu_time_total += event["dur"]
        return EventList(averages.values())
