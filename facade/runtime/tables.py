"""Lets a cut that has no program patch its large inputs where they lie. Otherwise each cut would copy them."""

from __future__ import annotations

import ctypes
from collections.abc import Callable, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, cast

import jax
import numpy as np

from facade.runtime import devices, xla
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.host_types import ELEMENTS_PER_COST, HOST_ELEMENTS
from facade.runtime.values import HostArray, Spec

LEAST_ELEMENTS = 1 << 16
"""Copying fewer takes no longer than holding back Ctrl-C."""
# A copy is not worth sparing in a cut that takes this many times as long.
_COPIES_IN_A_CUT = 64
# Copying so many elements takes about as long as compiling what a loan needs.
_ELEMENTS_PER_COMPILATION = 1 << 24


def to_overwrite(graph: Graph, schedule: Schedule) -> list[int]:
    """The large inputs that NumPy is to patch, and that nothing else can reach.

    Ctrl-C must wait while one is overwritten, so there are none in a cut that takes long.
    """
    large = {slot for slot in graph.spare_inputs() if graph.instructions[slot].numel >= LEAST_ELEMENTS}
    found = []
    for call, operands, *_ in schedule.steps if large else ():
        if operands and operands[0] in large and call.is_a_patch and call.suits_host:
            found.append(operands[0])
            large.remove(operands[0])
            if not large:
                break
    if not found or schedule.suits_host():
        return found
    copying = sum(graph.instructions[slot].numel for slot in found) / ELEMENTS_PER_COST
    return found if sum(map(attrgetter("duration"), schedule.calls)) <= _COPIES_IN_A_CUT * copying else []


class _Lender:
    """Lends XLA's arrays of one spec to NumPy. Moving one there for each patch, and back for each program, is slow."""

    def __init__(self, spec: Spec) -> None:
        self._spec, self._copied = spec, 0
        self._claim: Callable[..., Sequence[jax.Array]] | None = None

    def lend(self, array: jax.Array) -> Any:
        self._copied += self._spec.numel
        if self._copied < _ELEMENTS_PER_COMPILATION:
            return array
        # XLA lets a program use up an array only once no other reads it, and copies one that NumPy still shows.
        self._claim = self._claim or xla.compile_for(self._spec.device, lambda x: [x], [self._spec.abstract()], [0])
        with jax.enable_x64(True):
            (own,) = self._claim(array)
        view = np.asarray(own)
        if view.ctypes.data != own.unsafe_buffer_pointer() or not view.flags.c_contiguous:
            return own
        memory = (ctypes.c_byte * view.nbytes).from_address(view.ctypes.data)
        vars(memory).update(lent=own, view=view)  # While `view` lives, no program can overwrite the memory.
        return np.ndarray(view.shape, view.dtype, cast(Any, memory))


_lender_of = lru_cache(maxsize=64)(_Lender)


def borrowed(buffer: Any, spec: Spec) -> Any:
    """A dead value's buffer, if possible in a form that NumPy can write to. It may be used up."""
    can_be_lent = isinstance(buffer, jax.Array) and devices.is_host(spec.device) and devices.xla_is_usable()
    return _lender_of(spec).lend(buffer) if can_be_lent and spec.numel > HOST_ELEMENTS else buffer


def is_no_view(array: HostArray) -> bool:
    return array.base is None or hasattr(array.base, "lent")


def given_back(buffer: Any) -> Any:
    """The array that a borrowed one stands for. Any other buffer stays as it is."""
    if type(buffer) is not np.ndarray or not hasattr(buffer.base, "lent"):
        return buffer
    buffer.flags.writeable = False
    return vars(buffer.base).pop("lent")
