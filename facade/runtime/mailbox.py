"""Lets a training step's loss be read while its backward pass is still running.

XLA hands over all of a program's results when it ends, so after `loss.item()` it would stand idle while Python records
the next step. On the CPU, a result's memory can be watched as the program runs. So the step also writes its loss to a
small array, the mailbox, as soon as it is known. A GPU's mailbox lies in the host's memory, to be watched there.

Each 64-bit word there holds the number of the launch and 32 bits of the letter, and the letter comes twice, the second
time inverted. So neither an old letter nor a half-written one can pass for the new one.
"""

from __future__ import annotations

import ctypes
import os
import time
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from facade.runtime import devices, dtypes, xla
from facade.runtime.bundles import Layout, can_hold
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.values import HostArray, Spec, spec_of

MAX_EARLY_SCALARS = 16
# A CPU program with more elements in its calls' results runs far longer than Python takes to record the next.
# Launching that one early would gain nothing, and hold a second block of scratch memory.
MAX_OVERLAPPED_ELEMENTS = 1 << 24

# Even the shortest sleep takes some 60 microseconds, which is a tenth of a small step.
_SLEEPLESS_SECONDS = 3e-4
HALF = 32
LOW = (1 << HALF) - 1


def forward_outputs(graph: Graph, schedule: Schedule) -> dict[int, Spec]:
    """The outputs that come before a backward pass, other than writes."""
    forward = next((count for count, (call, *_) in enumerate(schedule.steps) if call.is_backward), 0)
    wanted = set(graph.outputs()).difference(schedule.replaced)
    made = (pair for call, _, slots, _, _ in schedule.steps[:forward] for pair in zip(slots, call.results, strict=True))
    return {slot: spec for slot, spec in made if slot in wanted}


def early_scalars(graph: Graph, schedule: Schedule) -> dict[int, Spec]:
    """Those that the mailbox is to carry, such as a loss."""
    on_one_gpu = devices.is_gpu(graph.device) and not isinstance(graph.device, devices.Mesh)
    if not (on_one_gpu or (devices.is_host(graph.device) and schedule.elements() <= MAX_OVERLAPPED_ELEMENTS)):
        return {}
    outputs = forward_outputs(graph, schedule).items()
    found = {slot: spec for slot, spec in outputs if spec.numel == 1 and can_hold(_as_sent(spec))}
    return found if len(found) <= MAX_EARLY_SCALARS else {}


def stamped(old: Array, words: Array) -> Array:
    """32-bit words, each beside the number that follows the one in `old`."""
    return ((old >> HALF) + 1 << HALF) | words.astype(np.uint64)


def _as_sent(spec: Spec) -> Spec:
    """A truth value, such as whether the loss is finite, takes a whole word."""
    return spec_of(spec.shape, dtypes.int32) if spec.dtype is dtypes.bool else spec


def pause(waited: float) -> None:
    if waited < _SLEEPLESS_SECONDS and hasattr(os, "sched_yield"):
        os.sched_yield()
    else:
        time.sleep(waited / 8)


class Box:
    """Stamped words of this shape. Each launch takes `array`, which it overwrites, and gives it back to `sent`."""

    def __init__(self, shape: tuple[int, ...], place: devices.device | None) -> None:
        pinned = None
        if devices.is_gpu(place):
            pinned = jax.sharding.make_single_device_sharding(devices.to_jax(place), memory_kind="pinned_host")
        self.abstract, self._place = jax.ShapeDtypeStruct(shape, np.uint64, sharding=pinned), place
        self.empty()

    def empty(self) -> None:
        """Start afresh, as is needed after a launch has failed."""
        self.array: Any = xla.uploaded(np.zeros(self.abstract.shape, np.uint64), self._place, self.abstract.sharding)
        self._launches = 0

    def sent(self, array: Any) -> None:
        self.array, self._launches = array, self._launches + 1 & LOW


class Mailbox(Box):
    """Carries scalars of these specs."""

    def __init__(self, specs: Sequence[Spec], place: devices.device | None) -> None:
        self._layout = Layout([*map(_as_sent, specs)])
        self._dtypes = [spec.dtype._numpy for spec in specs]
        self._length = self._layout.abstract.shape[0] + 1
        self._words = (ctypes.c_uint64 * (2 * self._length)).from_address
        super().__init__((2 * self._length,), place)

    @staticmethod
    def post(old: Array, scalars: Sequence[Array], sound: Array) -> Array:
        """The new contents, inside a program. They are one loop with no scratch memory, so nothing holds them up."""
        sent = (x.astype(np.int32) if x.dtype == bool else x for x in scalars)
        letter = [word for x in sent for word in lax.bitcast_convert_type(x, np.uint32).ravel()]
        letter.append(sound.astype(np.uint32))
        places, words = lax.iota(np.int32, len(old)), jnp.zeros(len(old), np.uint32)
        for place, word in enumerate([*letter, *map(jnp.invert, letter)]):
            words = jnp.where(places == place, word, words)
        return stamped(old, words)

    @staticmethod
    def post_to_host(old: Array, scalars: Sequence[Array], sound: Array) -> Array:
        """`post`, from a GPU."""
        words = Mailbox.post(jax.device_put(old, jax.memory.Space.Device), scalars, sound)
        posted: Array = jax.device_put(words, jax.memory.Space.Host)
        return posted

    def collect(self) -> list[HostArray] | None:
        """Wait for the latest launch's scalars. None if a check failed, or the launch did."""
        try:
            watched, start = self._words(self.array.unsafe_buffer_pointer()), time.perf_counter()
            while (letter := self._opened(watched[:])) is None:
                if self.array.is_ready():
                    letter = self._opened(watched[:])
                    break
                pause(time.perf_counter() - start)
        except jax.errors.JaxRuntimeError:
            return None
        if letter is None or not letter[-1]:
            return None
        words = np.array(letter, np.uint32)
        return [np.asarray(self._layout.pick(words, place), dtype) for place, dtype in enumerate(self._dtypes)]

    def _opened(self, words: list[int]) -> list[int] | None:
        letter = [word & LOW for word in words[: self._length]]
        plain = [self._launches << HALF | word for word in letter]
        return letter if words == plain + [word ^ LOW for word in plain] else None
