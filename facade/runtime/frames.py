"""Keeps busy code away from a slow spot in CPython's stack.

CPython stores frames in chunks of 16 kB. A call that does not fit maps a new chunk, and its return unmaps it. So a
function that happens to lie at a chunk's end pays several microseconds for every call that it makes.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import wraps
from typing import ParamSpec, TypeVar

_Parameters = ParamSpec("_Parameters")
_Result = TypeVar("_Result")

# A frame of so many slots gets a chunk of twice its size, which leaves room for about 300 ordinary ones.
_SLOTS = 1 << 13


def roomy(function: Callable[_Parameters, _Result]) -> Callable[_Parameters, _Result]:
    """The same function, run in a chunk of its own. That costs about as much as two of the slow calls."""

    def in_a_large_frame(*args: _Parameters.args, **kwargs: _Parameters.kwargs) -> _Result:
        return function(*args, **kwargs)

    in_a_large_frame.__code__ = in_a_large_frame.__code__.replace(co_stacksize=_SLOTS)
    return wraps(function)(in_a_large_frame)
