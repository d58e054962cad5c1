"""Joining and leaving the job, making groups, and asking about them."""

from __future__ import annotations

import os
from collections.abc import Iterable
from datetime import timedelta
from typing import Any, ClassVar

from facade.distributed._addresses import Meeting, plan_meeting
from facade.distributed._groups import ProcessGroup
from facade.distributed._rendezvous import connect
from facade.runtime import devices
from facade.runtime.devices import DeviceLike

_COLLECTIVE_SECONDS = 1800.0
_CONNECTION_SECONDS = 300.0
_meeting: Meeting | None = None


class Backend(str):
    """Names of backends. `nccl` is gloo for tensors on the CPU, and `gloo` takes any tensor through the host."""

    GLOO = "gloo"
    NCCL = "nccl"

    def __new__(cls, name: str) -> Any:
        if not isinstance(name, str):
            raise ValueError(f"a backend is named by a string, not by {name!r}")
        if any(part.rpartition(":")[2] not in (cls.GLOO, cls.NCCL) for part in name.lower().split(",")):
            raise ValueError(f"unknown backend {name!r}: use 'gloo' or 'nccl'")
        return name.lower()


class GroupMember:
    """`WORLD` is the group of all processes. `new_group` gives `NON_GROUP_MEMBER` to those that it leaves out."""

    WORLD: ClassVar[ProcessGroup | None] = None
    NON_GROUP_MEMBER: ClassVar[Any] = -100


def init_process_group(
    backend: str | None = None,
    init_method: str | None = None,
    timeout: timedelta | None = None,
    world_size: int = -1,
    rank: int = -1,
    *,
    group_name: str = "",
    device_id: DeviceLike | None = None,
) -> None:
    """Connect to the job's other processes, and wait until all have.

    `init_method` is `tcp://HOST:PORT`, `file://PATH`, or by default `env://`, for `MASTER_ADDR` and `MASTER_PORT`.
    The rank and size default to `RANK` and `WORLD_SIZE`. `timeout` limits this wait and that of each collective.
    NCCL uses the GPU `device_id`, or else number `LOCAL_RANK`, or else the rank's own number. `group_name` is unused,
    as in PyTorch.
    """
    global _meeting
    if is_initialized():
        raise ValueError("trying to initialize the default process group twice; call destroy_process_group() first")
    name = None if backend is None else Backend(backend)
    meeting = plan_meeting(init_method or "env://", rank, world_size)
    gpu = None if device_id is None else devices.device(device_id).index
    if gpu is None:
        gpu = get_node_local_rank(meeting.rank)
    uses_nccl = name is None or Backend.NCCL in name
    address, channels = connect(
        meeting, range(meeting.size), gpu if uses_nccl else None, seconds(timeout, _CONNECTION_SECONDS)
    )
    name = name or (Backend.NCCL if "cuda" in channels else Backend.GLOO)
    _meeting = Meeting(meeting.rank, meeting.size, address)
    GroupMember.WORLD = ProcessGroup(channels, meeting.rank, name, seconds(timeout, _COLLECTIVE_SECONDS))


def seconds(timeout: timedelta | None, default: float) -> float:
    if timeout is None:
        return default
    if not isinstance(timeout, timedelta):
        raise TypeError(f"timeout must be a datetime.timedelta, not {timeout!r}")
    if timeout <= timedelta(0):
        raise ValueError(f"timeout must be positive, but is {timeout.total_seconds():g} seconds")
    return timeout.total_seconds()


def new_group(ranks: Iterable[int] | None = None, timeout: timedelta | None = None, backend: str | None = None) -> Any:
    """A group of some of the processes, or by default all. Every process must call this, member or not.

    The processes connect afresh for each group that leaves some out, and its tensors go through the host.
    """
    world = group_or_world(None)
    assert _meeting is not None
    members = world._ranks if ranks is None else sorted(ranks)
    if not members or len(set(members) & set(world._ranks)) != len(members):
        raise ValueError(f"new_group needs distinct ranks between 0 and {world.size() - 1}, but got {members}")
    name, limit = Backend(backend or world.name()), seconds(timeout, world._timeout)
    world._exchange(f"new_group({members})", (), [])
    if members == world._ranks:
        channels = world._channels if Backend.NCCL in name else {"cpu": world._channels["cpu"]}
    else:
        _, channels = connect(_meeting, members, None, seconds(timeout, _CONNECTION_SECONDS))
    return ProcessGroup(channels, _meeting.rank, name, limit) if channels else GroupMember.NON_GROUP_MEMBER


def destroy_process_group(group: ProcessGroup | None = None) -> None:
    """Stop using a group, or by default leave the job. This waits for nobody."""
    if is_outside(group):
        return
    group = group_or_world(group)
    group._unusable = "its process group has been destroyed"
    if group is GroupMember.WORLD:
        GroupMember.WORLD = None


def is_outside(group: Any) -> bool:
    """Whether `group` is what `new_group` gave a process that is not a member."""
    return isinstance(group, int) and group == GroupMember.NON_GROUP_MEMBER


def group_or_world(group: ProcessGroup | None) -> ProcessGroup:
    if GroupMember.WORLD is None:
        raise ValueError("Default process group has not been initialized: call init_process_group() first")
    if is_outside(group):
        raise ValueError(f"rank {get_rank()} is not a member of this group")
    if not isinstance(group, ProcessGroup | None):
        raise TypeError(f"group must be a ProcessGroup or None, not {type(group).__name__}")
    return group or GroupMember.WORLD


def is_initialized() -> bool:
    """Whether `init_process_group` has been called, and its group not destroyed."""
    return GroupMember.WORLD is not None


def get_rank(group: ProcessGroup | None = None) -> int:
    """This process's position in the group, or -1 if it is not a member."""
    return -1 if is_outside(group) else group_or_world(group).rank()


def get_world_size(group: ProcessGroup | None = None) -> int:
    """The number of processes in the group, or -1 if this one is not a member."""
    return -1 if is_outside(group) else group_or_world(group).size()


def get_backend(group: ProcessGroup | None = None) -> str:
    """The name of the group's backend."""
    return group_or_world(group).name()


def get_process_group_ranks(group: ProcessGroup | None) -> list[int]:
    """The members' ranks in the whole job."""
    return list(group_or_world(group)._ranks)


def get_group_rank(group: ProcessGroup | None, global_rank: int) -> int:
    """The position in the group of one of the job's ranks."""
    ranks = get_process_group_ranks(group)
    if global_rank not in ranks:
        raise ValueError(f"rank {global_rank} is not in the group, whose ranks are {ranks}")
    return ranks.index(global_rank)


def get_global_rank(group: ProcessGroup | None, group_rank: int) -> int:
    """The rank in the whole job of one of the group's members."""
    ranks = get_process_group_ranks(group)
    if not 0 <= group_rank < len(ranks):
        raise ValueError(f"there is no member {group_rank} in a group of size {len(ranks)}")
    return ranks[group_rank]


def get_node_local_rank(fallback_rank: int | None = None) -> int:
    """This process's number on its own machine, from `LOCAL_RANK`."""
    rank = os.environ.get("LOCAL_RANK", fallback_rank)
    if rank is None:
        raise RuntimeError("LOCAL_RANK is not set; use the launcher, or give a fallback_rank")
    return int(rank)


def get_default_backend_for_device(device: DeviceLike) -> str:
    """`nccl` for a GPU, and `gloo` for any other device."""
    if device is None:
        raise ValueError("get_default_backend_for_device needs a device; with no accelerator, pass 'cpu'")
    return Backend.NCCL if devices.device(device).type == "cuda" else Backend.GLOO


def is_available() -> bool:
    """Whether processes can be connected. JAX has no gloo on Windows."""
    return os.name == "posix"


def is_gloo_available() -> bool:
    """Whether processes can exchange tensors through the host."""
    return is_available()


def is_nccl_available() -> bool:
    """Whether JAX has a GPU."""
    return bool(devices.jax_devices("cuda"))


def is_mpi_available() -> bool:
    """There is no MPI backend."""
    return False


def is_torchelastic_launched() -> bool:
    """Whether the launcher started this process."""
    return "TORCHELASTIC_RUN_ID" in os.environ
