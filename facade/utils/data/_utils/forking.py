"""Makes forked workers safe.

A fork has none of XLA's threads, so a launch or a compilation there would wait for ever. A worker runs its
operations on NumPy, and sends the few that NumPy cannot run to its parent, which lends it XLA.
"""

from __future__ import annotations

import gc
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from multiprocessing.process import BaseProcess
from types import FunctionType, ModuleType
from typing import Any

import jax
import numpy as np

from facade.core.plans import OperatorPlan, Plan
from facade.runtime import devices, recording, stepwise
from facade.runtime.calls import Call
from facade.runtime.pending import lock
from facade.runtime.values import Value
from facade.utils.data._utils.channels import Channel, Message, Raised

_LOWERING_EVENT = "/jax/core/compile/jaxpr_to_mlir_module_duration"


def prepare(needed: object) -> None:
    """Get ready to fork workers that use `needed`."""
    recording.sync()
    # Asking also starts XLA, so that no worker starts one of its own.
    if devices.best_device().type != "cpu":
        bring_to_host(needed)


def bring_to_host(root: object) -> None:
    """Move the tensors that `root` refers to into main memory, since a fork cannot read an accelerator's."""
    seen, unvisited = set(), [root]
    while unvisited:
        item = unvisited.pop()
        if not gc.is_tracked(item) or id(item) in seen or isinstance(item, (type, ModuleType)):
            continue
        seen.add(id(item))
        if isinstance(item, Value):
            item.buffer = recording.read(item)
        elif isinstance(item, FunctionType):
            unvisited += item.__closure__ or ()
        else:
            unvisited += gc.get_referents(item)


def start(process: BaseProcess) -> None:
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*fork")  # JAX and Python warn of the hazard that this module removes.
        process.start()


def _settle() -> None:
    """An array that is unfinished at a fork stays so in the child. The lock keeps other threads from starting more."""
    lock.acquire()
    if devices.xla_is_usable() and devices.jax_devices.cache_info().currsize:
        for array in jax.live_arrays():
            with suppress(RuntimeError):  # It was donated or has failed, and its owner will be told.
                array.block_until_ready()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_settle, after_in_parent=lock.release, after_in_child=lock.release)


@contextmanager
def borrowing_xla(parent: Channel) -> Iterator[None]:
    """In a forked worker, have the parent run facade's calls, and make any direct use of JAX raise."""

    def run(call: Call, arguments: list[Any]) -> Sequence[Any]:
        parent.send(Message.of(0, (call.recipe, list(map(np.asarray, arguments)))))
        results: Sequence[Any] = parent.receive().open()
        return results

    def refuse_to_compile(event: str, value: float, **details: Any) -> None:
        if event == _LOWERING_EVENT:
            raise RuntimeError(
                "JAX cannot run in a forked DataLoader worker; use facade or NumPy in the dataset, "
                "or pass multiprocessing_context='spawn' or num_workers=0"
            )

    stepwise.borrowed_xla = run
    jax.monitoring.register_scalar_listener(refuse_to_compile)
    # A new context is a new key for `jit`, so that what the parent had compiled is refused too.
    with jax.make_user_context()("forked"):
        yield


@lru_cache(maxsize=256)
def _call_from(recipe: tuple[Any, ...]) -> Call:
    plan: Plan = OperatorPlan(*recipe[0])
    for pattern in recipe[1:]:
        plan = plan.backward(pattern)
    return plan.call


def lend_xla(worker: Channel) -> None:
    """In a thread of the parent, run the calls that a worker sends, until it hangs up."""
    with suppress(OSError):
        while True:
            request = worker.receive()
            try:
                devices.require_xla()  # This process may itself be a fork.
                recipe, arguments = request.open()
                with lock, jax.enable_x64(True):
                    reply: Any = [np.asarray(result) for result in _call_from(recipe).on_xla(*arguments)]
            except Exception as error:
                reply = Raised(error, "in the main process")
            worker.send(Message.of(0, reply))
