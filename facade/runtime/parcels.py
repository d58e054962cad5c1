"""Sends a small array, such as a classifier's scores, out of a running step, as `mailbox` sends its loss."""

from __future__ import annotations

import ctypes
import time

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime import devices
from facade.runtime.bundles import Layout, can_hold
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.mailbox import HALF, LOW, Box, forward_outputs, pause, stamped
from facade.runtime.values import HostArray, Spec

MAX_PARCELS = 2
# A parcel is four times its array. Sending this many elements costs a small step about a hundredth of its time.
MAX_ELEMENTS = 10_000
# A step with fewer in its results has ended by the time that they are asked for.
MIN_STEP_ELEMENTS = 1 << 17


def early_arrays(graph: Graph, schedule: Schedule) -> dict[int, Spec]:
    """The last few small outputs before a backward pass."""
    outputs = forward_outputs(graph, schedule).items()
    return dict(
        [(slot, spec) for slot, spec in outputs if 1 < spec.numel <= MAX_ELEMENTS and can_hold(spec)][-MAX_PARCELS:]
    )


class Parcel(Box):
    """Carries an array of this spec."""

    def __init__(self, spec: Spec, place: devices.device | None) -> None:
        self._layout = Layout([spec])
        length = self._layout.abstract.shape[0]
        self._words = (ctypes.c_uint64 * length * 2).from_address
        super().__init__((2, length), place)

    @staticmethod
    def post(old: Array, contents: Array) -> Array:
        """The new array, inside a program."""
        words = lax.bitcast_convert_type(contents, np.uint32).ravel()
        return stamped(old, jnp.where(lax.broadcasted_iota(np.int32, old.shape, 0) == 0, words, ~words))

    def collect(self) -> HostArray | None:
        """Wait for the latest launch's contents. None once it has ended, when its own result serves as well."""
        try:
            watched, start = np.asarray(self._words(self.array.unsafe_buffer_pointer())), time.perf_counter()
            while not self.array.is_ready():
                if (words := self._opened(watched.copy())) is not None:
                    return self._layout.pick(words, 0)
                pause(time.perf_counter() - start)
        except jax.errors.JaxRuntimeError:
            pass
        return None

    def _opened(self, words: HostArray) -> HostArray | None:
        plain, inverted = words
        if ((plain >> HALF) != self._launches).any() or ((plain ^ inverted) != LOW).any():
            return None
        return plain.astype(np.uint32)
