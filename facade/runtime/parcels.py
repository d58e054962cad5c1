"""Sends a small array, such as a classifier's scores, out of a running step, as `mailbox` sends its loss."""

from __future__ import annotations

import ctypes
import time
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime import devices, xla
from facade.runtime.bundles import Layout, can_hold
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.mailbox import HALF, LOW, forward_outputs, pause, stamped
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


class Parcel:
    """Carries an array of this spec. Each launch takes `array`, which it overwrites, and gives it back to `sent`."""

    def __init__(self, spec: Spec, place: devices.device | None) -> None:
        self._layout, self._place = Layout([spec]), place
        length = self._layout.abstract.shape[0]
        self.abstract = jax.ShapeDtypeStruct((2, length), np.uint64)
        self._words = (ctypes.c_uint64 * length * 2).from_address
        self.empty()

    def empty(self) -> None:
        self.array: Any = xla.uploaded(np.zeros(self.abstract.shape, np.uint64), self._place)
        self._launches = 0

    @staticmethod
    def post(old: Array, contents: Array) -> Array:
        """The new array, inside a program."""
        words = lax.bitcast_convert_type(contents, np.uint32).ravel()
        return stamped(old, jnp.where(lax.broadcasted_iota(np.int32, old.shape, 0) == 0, words, ~words))

    def sent(self, array: Array) -> None:
        self.array, self._launches = array, self._launches + 1 & LOW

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
