"""Finding the forward line behind a NaN gradient."""

from __future__ import annotations

from contextlib import ContextDecorator

from facade.core.modes import mode

__all__ = ["detect_anomaly", "is_anomaly_enabled", "set_detect_anomaly"]


class detect_anomaly(ContextDecorator):
    """Make a backward pass raise at the first NaN gradient, naming the forward line that led to it.

    Run the forward pass inside it too. It reads every gradient, so it is slow.
    """

    def __init__(self, check_nan: bool = True) -> None:
        self._inner = (True, check_nan)
        self._outer: list[tuple[bool, bool]] = []

    def __enter__(self) -> None:
        self._outer.append((mode.anomaly, mode.check_nan))
        mode.anomaly, mode.check_nan = self._inner

    def __exit__(self, *exception: object) -> None:
        mode.anomaly, mode.check_nan = self._outer.pop()


class set_detect_anomaly(detect_anomaly):
    """Turn `detect_anomaly` on or off: at once as a plain call, or for a block."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        self._inner, self._outer = (mode, check_nan), []
        super().__enter__()

    def __enter__(self) -> None:
        if not self._outer:  # The first time, it is on already.
            super().__enter__()


def is_anomaly_enabled() -> bool:
    """Whether this thread is in `detect_anomaly` mode."""
    return mode.anomaly
