"""Runs a CPU program on the thread that launches it, so that its memory comes from that thread's heap.

JAX has no option for this that holds for one launch. But to keep callbacks from deadlocking, XLA runs a program that
has one on the caller's thread, and likewise any program that the callback launches. If a release stops doing so, the
numbers stay the same, and only the memory is not kept.
"""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from facade.runtime.interrupts import uninterrupted

_jobs: dict[int, Callable[[], None]] = {}


def _do(ticket: Any) -> np.bool_:
    _jobs[int(ticket)]()
    return np.True_


@cache
def _calling_back(target: Any) -> Any:
    """A program that does nothing but the job whose ticket it is given."""
    sharding = jax.sharding.make_single_device_sharding(target)
    program = jax.jit(partial(io_callback, _do, jax.ShapeDtypeStruct((), np.bool_)), in_shardings=sharding)
    return program.lower(np.int64(0)).compile()


def run(executable: Callable[..., Any], target: Any, *buffers: Any) -> Any:
    """Call an executable for the JAX device `target` with 64-bit types enabled, and return when it has ended."""
    results: list[Any] = []
    errors: list[Exception] = []

    def job() -> None:
        try:
            with jax.enable_x64(True):
                results.append(executable(*arrays))
        except Exception as error:  # XLA would log it, and raise another in its place.
            errors.append(error)

    # A program whose inputs are still on their way is left to another thread.
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        arrays = [jax.device_put(buffer, target) if type(buffer) is np.ndarray else buffer for buffer in buffers]
        program, ticket = _calling_back(target), id(job)
        with suppress(RuntimeError):  # The launch reports a failed input in the usual way.
            jax.block_until_ready(arrays)
        try:
            _jobs[ticket] = job
            uninterrupted(lambda: program(np.int64(ticket)).block_until_ready())
        finally:
            del _jobs[ticket]
    if errors:
        raise errors.pop()
    return results.pop()
