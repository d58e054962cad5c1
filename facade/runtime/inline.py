"""Runs a CPU program on the thread that launches it, which has a heap of its own and is not needed by XLA.

JAX has no option for this that holds for one launch. But to keep callbacks from deadlocking, XLA runs a program that
has one on the caller's thread, and likewise any program that the callback launches. If a release stops doing so, the
numbers stay the same, but the memory is not kept.
"""

from __future__ import annotations

import threading
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import jax
import numpy as np
from jax.experimental import io_callback

from facade.runtime.interrupts import uninterrupted

# While an earlier program is running, a callback waits for it on one of XLA's threads, and finds no job there.
_ATTEMPTS = 4
_jobs: dict[int, Callable[[], None]] = {}


def _do_own_job(token: Any = None) -> Any:
    if job := _jobs.pop(threading.get_ident(), None):
        job()
    return token


@cache
def _calling_back(target: Any) -> Any:
    """A program that does only the job of the thread that it runs on. With no input, it would run when traced."""
    sharding = jax.sharding.make_single_device_sharding(target)
    program = jax.jit(partial(io_callback, _do_own_job, jax.ShapeDtypeStruct((), np.bool_)), in_shardings=sharding)
    return program.lower(np.True_).compile()


def run(executable: Callable[..., Any], target: Any, *buffers: Any) -> Any:
    """Call an executable for the JAX device `target` with 64-bit types enabled, and return when it has ended."""
    results: list[Any] = []
    errors: list[Exception] = []

    def job() -> None:
        try:
            results.append(executable(*arrays))
        except Exception as error:  # XLA would log it, and raise another in its place.
            errors.append(error)

    # A program whose inputs are still on their way is left to another thread.
    with jax.enable_x64(True), jax.ensure_compile_time_eval():
        arrays = [jax.device_put(buffer, target) if type(buffer) is np.ndarray else buffer for buffer in buffers]
        program, thread = _calling_back(target), threading.get_ident()
        with suppress(RuntimeError):  # The launch reports a failed input in the usual way.
            jax.block_until_ready(arrays)
        try:
            _jobs[thread] = job
            for _ in range(_ATTEMPTS):
                if thread in _jobs:
                    uninterrupted(lambda: program(np.True_).block_until_ready())
            _do_own_job()
        finally:
            _jobs.pop(thread, None)
    if errors:
        raise errors.pop()
    return results.pop()
