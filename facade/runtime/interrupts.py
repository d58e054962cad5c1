"""Holds back signals while state is only half updated. Python may run a handler between any two calls."""

from __future__ import annotations

# The `signal` wrapper converts handlers to and from enums, which would cost a small step several per cent.
import _signal as signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from functools import partial
from types import FrameType
from typing import Any, TypeVar

T = TypeVar("T")

_NAMES = ("SIGINT", "SIGTERM", "SIGHUP", "SIGUSR1", "SIGUSR2", "SIGALRM")
_SIGNALS = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
_STANDARD = (signal.SIG_DFL, signal.SIG_IGN, signal.default_int_handler, None)


def uninterrupted(action: Callable[[], T]) -> T:
    """Run `action` to its end, then deliver any Ctrl-C that arrived meanwhile."""
    handler = signal.getsignal(signal.SIGINT)
    return _holding({signal.SIGINT: handler} if callable(handler) else {}, action)


def before_handlers(action: Callable[[], None]) -> None:
    """Run `action` ahead of the user's own handlers, which may use tensors, as one that saves a checkpoint does."""
    handlers = {}
    for number in _SIGNALS:
        if (handler := signal.getsignal(number)) not in _STANDARD:
            handlers[number] = handler
    _holding(handlers, action)


def _holding(handlers: dict[int, Any], action: Callable[[], T]) -> T:
    if not handlers or threading.current_thread() is not threading.main_thread():
        return action()
    arrived: dict[int, FrameType | None] = {}
    take: Callable[[int, FrameType | None], Any] = arrived.__setitem__
    try:
        for number in handlers:
            signal.signal(number, lambda *signalled: take(*signalled))
        return action()
    finally:
        take = partial(_handle, handlers)  # Even if the next loop is cut short, no signal stays held.
        for number, handler in handlers.items():
            signal.signal(number, handler)
        for number, frame in arrived.items():
            take(number, frame)


def _handle(handlers: dict[int, Any], number: int, frame: FrameType | None) -> None:
    handlers[number](number, frame)
