"""Errors that depend on data, such as an index out of range.

A compiled program cannot raise. A kernel states its conditions with `require`, each becomes an
extra result of the program, and the runtime raises when it sees a false one.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array, lax


class Check(NamedTuple):
    error: type[Exception]
    message: str


class Failure:
    """Stands in for the buffer of a value that could not be computed."""

    def __init__(self, error: type[Exception], message: str) -> None:
        self.error = error
        self.message = message
        self.reported = False

    def report(self) -> Exception:
        self.reported = True
        return self.error(self.message)


class _Collector(threading.local):
    found: list[tuple[Check, Array, Array]] | None = None


_collector = _Collector()


@contextmanager
def collecting() -> Iterator[list[tuple[Check, Array, Array]]]:
    """Gather each condition that a kernel states, with whether it holds and the number for its message."""
    outer = _collector.found
    found: list[tuple[Check, Array, Array]] = []
    _collector.found = found
    try:
        yield found
    finally:
        _collector.found = outer


def require(condition: Array, error: type[Exception], message: str, detail: Any = 0) -> None:
    """Raise `error` unless all of `condition` holds. The integer `detail` replaces `{}` in the message.

    Call this from a kernel's own body, not from inside a `custom_jvp`, `vmap` or `scan`.
    """
    if _collector.found is not None:
        holds = jnp.asarray(condition, bool)
        holds = lax.reduce_and(holds, range(holds.ndim)) if holds.ndim else holds
        _collector.found.append((Check(error, message), holds, jnp.asarray(detail, jnp.int64)))


def require_in_range(index: Array, low: int, high: int, message: str, error: type[Exception] = IndexError) -> None:
    """Require `low <= index < high` everywhere. An offending index replaces `{}` in the message."""
    if index.size:
        index, from_zero = index.astype(jnp.int64), isinstance(low, int) and low == 0
        offsets = (index if from_zero else index - low).astype(jnp.uint64)  # One that is too low wraps around.
        worst = lax.reduce_max(offsets, range(index.ndim))
        fits, detail = lax.lt(worst, jnp.asarray(high - low, jnp.uint64)), worst.astype(jnp.int64)
        require(fits, error, message, detail if from_zero else detail + low)
