"""Collectives on Python objects. These are pickled, so every process of the job must be trusted."""

from __future__ import annotations

import pickle
from typing import Any

import numpy as np

from facade.core.tensor import wrap
from facade.distributed import _kernels
from facade.distributed._channels import GATHER, Kernel
from facade.distributed._collectives import Group, root_of
from facade.distributed._groups import ProcessGroup
from facade.distributed._world import group_or_world, is_outside
from facade.runtime.devices import DeviceLike, device
from facade.runtime.recording import read
from facade.runtime.values import HostArray, from_host


def _exchange(group: ProcessGroup, name: str, kernel: Kernel, array: HostArray) -> HostArray:
    return read(group._exchange(name, kernel, [wrap(from_host(array, device("cpu")))])[0]._value())


def _exchange_bytes(group: ProcessGroup, name: str, kernel: Kernel, data: bytes) -> HostArray:
    """Pads to the longest rank's length. Unpickling stops before the padding."""
    longest = int(_exchange(group, name, GATHER, np.array(len(data), np.int64)).max())
    return _exchange(group, name, kernel, np.frombuffer(data.ljust(longest), np.uint8))


def gathered(name: str, group: ProcessGroup, obj: Any) -> list[Any]:
    return [pickle.loads(row.data) for row in _exchange_bytes(group, name, GATHER, pickle.dumps(obj))]


def _broadcast(name: str, group: ProcessGroup, obj: Any, root: int) -> Any:
    data = pickle.dumps(obj) if group.rank() == root else b""
    received = _exchange_bytes(group, f"{name}(src={root})", (_kernels.broadcast, root), data)
    return obj if group.rank() == root else pickle.loads(received.data)


def _check_length(name: str, objects: Any, length: int) -> None:
    if not isinstance(objects, list) or len(objects) != length:
        got = f"one of length {len(objects)}" if isinstance(objects, list) else type(objects).__name__
        raise ValueError(f"{name} needs a list of length {length}, but got {got}")


def all_gather_object(object_list: list[Any], obj: Any, group: Group = None) -> None:
    """Fill `object_list` with each rank's `obj`."""
    if not is_outside(group):
        group = group_or_world(group)
        _check_length("all_gather_object", object_list, group.size())
        object_list[:] = gathered("all_gather_object", group, obj)


def gather_object(
    obj: Any,
    object_gather_list: list[Any] | None = None,
    dst: int | None = None,
    group: Group = None,
    group_dst: int | None = None,
) -> None:
    """Fill `object_gather_list`, on rank `dst`, with each rank's `obj`."""
    if not is_outside(group):
        group = group_or_world(group)
        if group.rank() == root_of("gather_object", group, dst, group_dst):
            _check_length("gather_object", object_gather_list, group.size())
        elif object_gather_list:
            raise ValueError("gather_object takes an object_gather_list only on the destination rank")
        objects = gathered("gather_object", group, obj)
        if object_gather_list:
            object_gather_list[:] = objects


def broadcast_object_list(
    object_list: list[Any],
    src: int | None = None,
    group: Group = None,
    device: DeviceLike | None = None,
    group_src: int | None = None,
) -> None:
    """Fill every rank's `object_list` with that of rank `src`. `device` is only a hint: objects go through the host."""
    if not is_outside(group):
        name, group = "broadcast_object_list", group_or_world(group)
        objects = _broadcast(name, group, object_list, root_of(name, group, src, group_src))
        _check_length(name, object_list, len(objects))
        object_list[:] = objects


def scatter_object_list(
    scatter_object_output_list: list[Any],
    scatter_object_input_list: list[Any] | None = None,
    src: int | None = None,
    group: Group = None,
    group_src: int | None = None,
) -> None:
    """Set the first entry of each rank's output list to its own entry of the input list of rank `src`."""
    if not is_outside(group):
        name, group = "scatter_object_list", group_or_world(group)
        objects = _broadcast(name, group, scatter_object_input_list, root_of(name, group, src, group_src))
        _check_length(name, objects, group.size())
        scatter_object_output_list[0] = objects[group.rank()]
