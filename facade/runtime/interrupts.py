"""Holds back Ctrl-C during the moment when state is only half updated."""

from __future__ import annotations

# The `signal` wrapper converts handlers to and from enums, which would cost a small step several per cent.
import _signal as signal  # type: ignore[import-not-found]
import threading
from collections.abc import Callable
from types import FrameType


def uninterrupted(action: Callable[[], None]) -> None:
    """Run `action` to its end, then deliver any Ctrl-C that arrived meanwhile."""
    if threading.current_thread() is not threading.main_thread():
        return action()
    arrived: list[FrameType | None] = []
    handler = signal.signal(signal.SIGINT, lambda _, frame: arrived.append(frame))
    try:
        action()
    finally:
        signal.signal(signal.SIGINT, signal.SIG_DFL if handler is None else handler)
        if arrived:
            signal.raise_signal(signal.SIGINT)
