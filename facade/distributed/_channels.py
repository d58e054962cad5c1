"""Compiles and launches collectives. Each is a program of its own, never a part of pending work."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from facade.distributed import _kernels
from facade.runtime import xla
from facade.runtime.counters import totals
from facade.runtime.values import HostArray, Shape

Kernel = tuple[Any, ...]
"""A function of `_kernels`, then its static arguments."""

GATHER: Kernel = (_kernels.gather,)
_SHORTEST = 256


class Channel:
    """One device in each of some processes. XLA connects CPUs with gloo, and GPUs with NCCL."""

    def __init__(self, devices: Sequence[Any], ranks: Sequence[int]) -> None:
        self.devices = list(devices)
        self.ranks = list(ranks)
        self._sharding = NamedSharding(Mesh(np.array(self.devices), (_kernels.AXIS,)), PartitionSpec(_kernels.AXIS))
        self._own: Any = next(iter(self._sharding.addressable_devices))
        self.on_host = self.devices[0].platform == "cpu"

    def run(self, kernel: Kernel, arrays: Sequence[Any]) -> list[Any]:
        """Run one collective for all of `arrays`, which have one dtype. On the host, this waits for it."""
        join, part = (partial(_join, np), _part) if self.on_host else (_join_on_device, _part_on_device)
        with jax.enable_x64(True):
            vector = jax.device_put(join(arrays), self._own)
            shape = (len(self.devices) * vector.size,)
            program = _compile(self._sharding, kernel, shape, vector.dtype)
            totals.launches += 1
            spread = program(jax.make_array_from_single_device_arrays(shape, self._sharding, [vector]))
            result = spread.addressable_data(0)
            return part(np.asarray(result) if self.on_host else result, tuple(array.shape for array in arrays))

    def gather(self, array: HostArray) -> HostArray:
        return np.asarray(self.run(GATHER, [array])[0])


@lru_cache(maxsize=256)
def _compile(sharding: NamedSharding, kernel: Kernel, shape: Shape, dtype: np.dtype[Any]) -> Callable[..., Any]:
    function, *static = kernel
    spread = jax.shard_map(
        lambda vector: function(vector, *static), mesh=sharding.mesh, in_specs=sharding.spec, out_specs=sharding.spec
    )
    totals.compiles += 1
    with xla.tracing():
        return jax.jit(spread).lower(jax.ShapeDtypeStruct(shape, dtype, sharding=sharding)).compile()


def _join(library: Any, arrays: Sequence[Any]) -> Any:
    """One vector, padded so that sizes within an eighth of each other share a program."""
    length = max(sum(array.size for array in arrays), 1)
    step = max(_SHORTEST, (1 << length.bit_length()) >> 4)
    padding = math.ceil(length / step) * step - sum(array.size for array in arrays)
    return library.concatenate([*(array.ravel() for array in arrays), library.zeros(padding, arrays[0].dtype)])


def _part(joined: Any, shapes: tuple[Shape, ...]) -> list[Any]:
    """Undo `_join`, along the last axis."""
    bounds = [0, *accumulate(map(math.prod, shapes))]
    return [
        joined[..., start:stop].reshape(joined.shape[:-1] + shape)
        for start, stop, shape in zip(bounds, bounds[1:], shapes, strict=False)
    ]


_join_on_device = jax.jit(partial(_join, jnp))
_part_on_device = jax.jit(_part, static_argnums=1)
