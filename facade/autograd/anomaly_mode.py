"""Finding the forward line behind a NaN gradient."""

from __future__ import annotations

from facade.core.modes import F, mode, within

__all__ = ["detect_anomaly", "is_anomaly_enabled", "set_detect_anomaly"]


class detect_anomaly:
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

    def __call__(self, function: F) -> F:
        return within(lambda *args, **kwargs: set_detect_anomaly(*self._inner), function)


class set_detect_anomaly(detect_anomaly):
    """Turn `detect_anomaly` on or off: at once as a plain call, or for a block or a function."""

    def __init__(self, mode: bool, check_nan: bool = True) -> None:
        if not isinstance(mode, bool):
            raise TypeError(f"set_detect_anomaly takes a bool, not {type(mode).__name__}")
        self._inner, self._outer = (mode, check_nan), []
        super().__enter__()

    def __enter__(self) -> None:
        if not self._outer:  # The first time, it is on already.
            super().__enter__()

    def __call__(self, function: F) -> F:
        if self._outer:
            self.__exit__()  # A decorator must not change the mode of the code around the definition.
        return super().__call__(function)


def is_anomaly_enabled() -> bool:
    """Whether this thread is in `detect_anomaly` mode."""
    return mode.anomaly
