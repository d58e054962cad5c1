"""Connects processes with `jax.distributed`.

The coordinator runs only while they connect. XLA's collectives keep their own sockets, so nothing needs it later, and
it would do harm: it aborts every process when one ends, and holds one that is exiting until all the others are too.
"""

from __future__ import annotations

import hashlib
import math
import os
import socket
import sys
import warnings
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from typing import Any

import jax
import numpy as np

from facade.distributed._addresses import Address, Meeting, find_coordinator, vacant
from facade.distributed._channels import Channel
from facade.distributed._waiting import DistNetworkError, within
from facade.runtime import devices, xla
from facade.runtime.counters import totals

Channels = dict[str, Channel]
"""By device type. The one for the CPU is always there, and carries the tensors of any device that has none."""

# XLA aborts the process when its own time limit passes, so ours must pass well before.
_XLA_EXTRA_SECONDS = 60


def connect(meeting: Meeting, ranks: Sequence[int], gpu: int | None, seconds: float) -> tuple[Address, Channels]:
    """Open channels among `ranks`, and give the coordinator's address too. Every process of the job must call this.

    `gpu` is the index of the device that this process uses for NCCL, if it is to be used and there are GPUs.
    """
    devices.require_xla()
    if meeting.size == 1:
        return meeting.address, {"cpu": Channel(devices.jax_devices("cpu")[:1], ranks)}
    if jax.distributed.is_initialized():
        raise RuntimeError("init_process_group starts jax.distributed itself, but it is already running")
    address = find_coordinator(meeting, seconds)
    try:
        # JAX's preemption service would swallow SIGTERM for the rest of the process's life.
        with xla.jax_setting("jax_enable_preemption_service", False), _unproxied(address):
            return address, within(seconds, partial(_open, meeting._replace(address=address), ranks, gpu, seconds))
    except TimeoutError:
        raise DistNetworkError(
            f"not all {meeting.size} processes came to {address} within {seconds:g} seconds; "
            "check that each was started, with a rank of its own and the same world size"
        ) from None
    except (ValueError, RuntimeError) as error:
        raise DistNetworkError(
            f"the processes could not connect; each machine's host name ({socket.gethostname()!r} here) "
            f"must resolve to an address that the others can reach: {error}"
        ) from None
    finally:
        if meeting.file is not None and meeting.rank == 0:
            meeting.file.unlink(missing_ok=True)


def _open(meeting: Meeting, ranks: Sequence[int], gpu: int | None, seconds: float) -> Channels:
    count = 0 if gpu is None else len(devices.jax_devices("cuda"))
    index = (gpu or 0) % count if count else None
    _set_backends_aside()
    with xla.jax_setting("jax_platforms", "cpu"), _coordinator(meeting, seconds):
        firsts = {found.process_index: found for found in reversed(jax.devices("cpu"))}
        everyone = _connected([firsts[rank] for rank in range(meeting.size)], range(meeting.size))
        channels = {"cpu": _connected([firsts[rank] for rank in ranks], ranks)} if meeting.rank in ranks else {}
    _clear_backends()
    # This also keeps anybody from coming back to the coordinator's port before rank 0 has closed it.
    if _each_has_a_gpu(everyone, index):
        channels["cuda"] = _open_nccl(meeting, everyone, index or 0, seconds)
    devices.jax_devices("cpu")  # From here on, a forked child knows that it cannot use XLA.
    return channels


def _open_nccl(meeting: Meeting, everyone: Channel, index: int, seconds: float) -> Channel:
    """A GPU backend goes on asking for its coordinator, and would crash a later one. So it gets a port of its own."""
    own = vacant(meeting.address._replace(port=0)).port if meeting.rank == 0 else 0
    address = meeting.address._replace(port=int(everyone.gather(np.array([own]))[0, 0]))
    if jax.config.values["jax_logging_level"] == "NOTSET":  # Or it logs the coordinator's absence every second.
        jax.config.update("jax_logging_level", "ERROR")
    with _coordinator(meeting._replace(address=address), seconds):
        by_id = {found.id: found for found in jax.devices("cuda")}
        ids = everyone.gather(np.array([jax.local_devices(backend="cuda")[index].id]))[:, 0].tolist()
        return _connected([by_id[number] for number in ids], range(meeting.size))


@contextmanager
def _coordinator(meeting: Meeting, seconds: float) -> Iterator[None]:
    jax.distributed.initialize(
        str(meeting.address),
        meeting.size,
        meeting.rank,
        coordinator_bind_address=str(meeting.address),
        cluster_detection_method="deactivate",
        initialization_timeout=math.ceil(seconds) + _XLA_EXTRA_SECONDS,
    )
    yield
    jax.distributed.shutdown()  # After a failure this would wait for the other processes.


def _connected(members: Sequence[Any], ranks: Sequence[int]) -> Channel:
    channel = Channel(members, ranks)
    with _stdout_to_stderr():  # Gloo announces each connection.
        channel.gather(np.zeros(1, np.uint8))  # The first collective is what connects a channel.
    return channel


def _each_has_a_gpu(everyone: Channel, index: int | None) -> bool:
    cards = everyone.gather(np.array([-1 if index is None else _card(index)], np.int64))[:, 0].tolist()
    if -1 in cards:
        return False
    if len(set(cards)) < len(cards):
        warnings.warn("NCCL cannot connect processes that share a GPU, so tensors go through the host", stacklevel=1)
    return len(set(cards)) == len(cards)


def _card(index: int) -> int:
    """A number for one of this process's GPUs, on which all the processes that see that card agree."""
    visible = os.environ.get("CUDA_VISIBLE_DEVICES")
    name = f"{socket.gethostname()} {visible.split(',')[index].strip() if visible else index}"
    return int.from_bytes(hashlib.sha256(name.encode()).digest()[:7])


def _set_backends_aside() -> None:
    """JAX connects only backends that it has yet to start, but scripts ask `cuda.is_available()` first.

    If ours has been used, tensors and programs stay on it, and only collectives run on the new one.
    """
    if devices.jax_devices.cache_info().currsize and not totals.compiles and not jax.live_arrays():
        devices.jax_devices.cache_clear()
    _clear_backends()


def _clear_backends() -> None:
    from jax.extend.backend import clear_backends

    clear_backends()


@contextmanager
def _unproxied(address: Address) -> Iterator[None]:
    """gRPC would go through the web proxy that the environment names, even to reach this machine."""
    with ExitStack() as undo:
        if "no_grpc_proxy" not in os.environ and {"grpc_proxy", "https_proxy", "http_proxy"} & os.environ.keys():
            os.environ["no_grpc_proxy"] = address.host
            undo.callback(os.environ.pop, "no_grpc_proxy")
        yield


@contextmanager
def _stdout_to_stderr() -> Iterator[None]:
    if sys.stdout is not None:
        sys.stdout.flush()
    saved = os.dup(1)
    try:
        os.dup2(2, 1)
        yield
    finally:
        os.dup2(saved, 1)
        os.close(saved)
