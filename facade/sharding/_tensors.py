"""Splitting tensors over a mesh, and asking how they are split.

A *spec* has an entry for each dimension of a tensor: the name of the axis of the mesh that splits it, a tuple of
such names, or None. Entries that are left off at the end are None.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Any, TypeAlias

import jax
from jax.sharding import NamedSharding, PartitionSpec

from facade.core.declare import view_op
from facade.core.kernels import Array
from facade.core.tensor import Tensor, wrap
from facade.core.views import point_at
from facade.runtime import devices, values
from facade.runtime.cuts import buffer_of
from facade.runtime.devices import Mesh
from facade.runtime.meshes import split_on
from facade.runtime.pending import current
from facade.runtime.tiers import Cause

Axes: TypeAlias = str | tuple[str, ...] | None
Spec: TypeAlias = tuple[Axes, ...]


def _names(axes: Axes) -> tuple[str, ...]:
    return () if axes is None else tuple(axes) if isinstance(axes, (tuple, list)) else (axes,)


def parts(mesh: Mesh, axes: Axes) -> int:
    """Into how many parts these axes split a dimension."""
    return math.prod(mesh.shape[name] for name in _names(axes))


def check_axes(mesh: Mesh, spec: Sequence[Axes], subject: str) -> None:
    if not isinstance(mesh, Mesh):
        raise TypeError(f"{subject} needs a facade.sharding.Mesh, not {type(mesh).__name__}")
    if not isinstance(spec, (tuple, list)):
        raise TypeError(f"the spec of {subject} must be a tuple such as ('model', None), not {spec!r}")
    names = [name for axes in spec for name in _names(axes)]
    for name in names:
        if not isinstance(name, str) or name not in mesh.shape:
            raise ValueError(f"{subject} names the axis {name!r}, but the mesh has {list(mesh.shape)}")
        if names.count(name) > 1:
            raise ValueError(f"{subject} uses the axis {name!r} twice, but an axis can split only one dimension")


def checked_spec(tensor: Tensor, mesh: Mesh, spec: Sequence[Axes], subject: str) -> Spec:
    """`spec` with an entry for every dimension, once it is known to split `tensor` evenly."""
    check_axes(mesh, spec, subject)
    if len(spec) > tensor.ndim:
        raise ValueError(f"{subject} has shape {list(tensor.shape)}, which is too few dimensions for the spec {spec}")
    for dim, (size, axes) in enumerate(zip(tensor.shape, spec, strict=False)):
        if size % parts(mesh, axes):
            raise ValueError(
                f"{subject} has shape {list(tensor.shape)}, whose dimension {dim} does not divide among the "
                f"{parts(mesh, axes)} devices of {axes!r}; pad it, or split another dimension"
            )
    return (*spec, *[None] * (tensor.ndim - len(spec)))


def _sharding(mesh: Mesh, spec: Spec) -> NamedSharding:
    return NamedSharding(mesh._jax, PartitionSpec(*spec))


def _put_shard(input: Array, new: Array, device: Mesh, spec: Any) -> Array:
    return new


# A view, so that a module's writes to its arguments, such as a cache of keys, reach its caller.
@view_op(layout=lambda source, shape, device, spec: source, put=_put_shard, node="ShardBackward0")
def _shard(input: Array, device: Mesh, spec: Any) -> Array:
    return jax.lax.with_sharding_constraint(input, _sharding(device, spec))


def split(tensor: Tensor, mesh: Mesh, spec: Spec) -> Tensor:
    """A view of `tensor` that is split, perhaps unevenly."""
    result: Tensor = _shard(tensor, mesh, spec)
    return result


def shard(tensor: Tensor, mesh: Mesh, spec: Sequence[Axes] = ()) -> Tensor:
    """A copy of `tensor` that is split over `mesh`, as in `shard(x, mesh, ("data", None))`. Gradients pass through.

    With no spec, each device has all of it. This is recorded like any operator, so it also steers XLA inside a model.
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"shard takes a Tensor, not {type(tensor).__name__}; for a Module, see fully_shard")
    return split(tensor, mesh, checked_spec(tensor, mesh, spec, "the tensor")).clone()


def _buffer(tensor: Tensor) -> Any:
    return buffer_of(tensor._value(), current.recorder, Cause.READ)


def settle(tensor: Tensor, mesh: Mesh, spec: Spec) -> None:
    """Split `tensor` in place, at once. Only one tensor at a time exists in both forms."""
    with jax.enable_x64(True):
        buffer = jax.device_put(_buffer(tensor), _sharding(mesh, spec), may_alias=False)
    point_at(tensor, wrap(values.concrete(buffer, values.spec_of(tensor._spec.shape, tensor.dtype, mesh))))


def spec_of(tensor: Tensor) -> Spec | None:
    """How a tensor is split, with an entry for each dimension. None if it is not on a mesh, or not there yet."""
    mesh = tensor.device
    if not isinstance(mesh, Mesh) or (sharding := split_on(mesh, _buffer(tensor))) is None:
        return None
    return checked_spec(tensor, mesh, tuple(sharding.spec), "the tensor")


def bytes_per_device(tensors: Iterable[Tensor]) -> dict[devices.device, int]:
    """How many bytes of these tensors each device holds. Data that has not left main memory counts for `cpu`."""
    held: Counter[devices.device] = Counter()
    for buffer in {id(buffer): buffer for buffer in map(_buffer, tensors)}.values():
        if isinstance(buffer, jax.Array):
            size = math.prod(buffer.sharding.shard_shape(buffer.shape)) * buffer.dtype.itemsize
            held.update({devices.from_jax(found): size for found in buffer.devices()})
        else:
            held[devices.device("cpu")] += buffer.nbytes
    return dict(sorted(held.items(), key=lambda item: (item[0].type, item[0].index or 0)))
