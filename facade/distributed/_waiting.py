"""Waiting for other processes, with a time limit, and the errors that can end the wait."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


class DistError(RuntimeError):
    """The processes of a group could not work together."""


class DistNetworkError(DistError):
    """The processes could not connect."""


class DistBackendError(DistError):
    """A collective failed."""


def within(seconds: float, function: Callable[[], T]) -> T:
    """Give the result of `function`, or raise TimeoutError.

    Nothing interrupts a wait inside XLA, not even Ctrl-C, so it happens on a thread that can be left behind.
    An executor would not do, because Python waits for an executor's threads as it exits.
    """
    outcome: Future[T] = Future()

    def run() -> None:
        try:
            outcome.set_result(function())
        except Exception as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="facade.distributed", daemon=True).start()
    return outcome.result(min(seconds, threading.TIMEOUT_MAX))
