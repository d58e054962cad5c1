"""Runs one function in several processes, and reports the first that fails."""

from __future__ import annotations

import multiprocessing
import os
import signal
import sys
import threading
import time
import traceback
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from multiprocessing.process import BaseProcess
from typing import Any

__all__ = ["ProcessContext", "ProcessException", "ProcessExitedException", "ProcessRaisedException", "spawn"]

GRACE_SECONDS = 10.0
"""How long a process has between being asked to stop and being killed."""


class ProcessException(Exception):
    """One of the processes failed."""

    def __init__(self, msg: str, error_index: int, error_pid: int | None) -> None:
        super().__init__(msg, error_index, error_pid)
        self.msg, self.error_index, self.error_pid = msg, error_index, error_pid

    def __str__(self) -> str:
        return self.msg


class ProcessRaisedException(ProcessException):
    """The function raised an exception. The message has its traceback."""


class ProcessExitedException(ProcessException):
    """A process was killed, or exited with a status other than 0."""

    def __init__(
        self, msg: str, error_index: int, error_pid: int | None, exit_code: int = 1, signal_name: str | None = None
    ) -> None:
        super().__init__(msg, error_index, error_pid)
        self.exit_code, self.signal_name = exit_code, signal_name


def _run(fn: Callable[..., Any], index: int, args: Sequence[Any], report: Connection) -> None:
    threading.Thread(target=_follow_parent, daemon=True).start()
    try:
        fn(index, *args)
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)  # The parent got the same Ctrl-C, and one traceback is enough.
    except Exception:
        report.send(traceback.format_exc())
        sys.exit(1)


def _follow_parent() -> None:
    if (parent := multiprocessing.parent_process()) is not None:
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(GRACE_SECONDS)
        os._exit(1)


class ProcessContext:
    """The processes that `spawn` started."""

    def __init__(self, processes: Sequence[BaseProcess], reports: Sequence[Connection]) -> None:
        self.processes = list(processes)
        self._running = dict(enumerate(reports))

    def pids(self) -> list[int | None]:
        return [process.pid for process in self.processes]

    def join(self, timeout: float | None = None, grace_period: float | None = None) -> bool:
        """Wait until a process ends, and return whether all have.

        If one has failed, the others get `grace_period` seconds to finish and are then stopped, and this raises.
        """
        watched: dict[Any, int] = {self.processes[index].sentinel: index for index in self._running}
        watched |= {report: index for index, report in self._running.items()}
        for index in sorted({watched[ready] for ready in wait(watched, timeout)} if watched else ()):
            process, report, story = self.processes[index], self._running.pop(index), None
            with report, suppress(EOFError, OSError):
                story = report.recv() if report.poll() else None
            if story is None:
                process.join()
            if story is not None or process.exitcode:
                self._stop_all(grace_period)
                raise _failure(index, process, story)
        return not self._running

    def _stop_all(self, grace_period: float | None) -> None:
        try:
            self._wait_for_all(grace_period or 0)
            for process in self.processes:
                process.terminate()
            self._wait_for_all(GRACE_SECONDS)
        finally:  # A second Ctrl-C cuts the waiting short.
            for process in self.processes:
                process.kill()
                process.join()

    def _wait_for_all(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        for process in self.processes:
            process.join(max(deadline - time.monotonic(), 0))


def describe_exit(code: int) -> str:
    """An exit code in words. A negative one stands for a signal."""
    return f"signal {_signal_name(code) or -code}" if code < 0 else f"exit code {code}"


def _signal_name(code: int) -> str | None:
    return next((known.name for known in signal.Signals if known == -code), None)


def _failure(index: int, process: BaseProcess, story: str | None) -> ProcessException:
    if story is not None:
        return ProcessRaisedException(f"process {index} terminated with this error:\n{story}", index, process.pid)
    code = process.exitcode or 0
    message = f"process {index} terminated with {describe_exit(code)}"
    return ProcessExitedException(message, index, process.pid, code, _signal_name(code))


def spawn(
    fn: Callable[..., Any],
    args: Sequence[Any] = (),
    nprocs: int = 1,
    join: bool = True,
    daemon: bool = False,
    start_method: str = "spawn",
) -> ProcessContext | None:
    """Call `fn(index, *args)` in each of `nprocs` processes. Waits for them if `join`, or else gives their context."""
    context: Any = multiprocessing.get_context(start_method)
    processes: list[BaseProcess] = []
    reports: list[Connection] = []
    try:
        for index in range(nprocs):
            ours, theirs = context.Pipe(duplex=False)
            with theirs:
                process = context.Process(target=_run, args=(fn, index, args, theirs), daemon=daemon)
                process.start()
            processes.append(process)
            reports.append(ours)
        started = ProcessContext(processes, reports)
        while join and not started.join():
            pass
    except BaseException as error:
        # After Ctrl-C at a terminal, the processes are already cleaning up.
        ProcessContext(processes, reports)._stop_all(1 if isinstance(error, KeyboardInterrupt) else 0)
        raise
    return None if join else started


start_processes = spawn
