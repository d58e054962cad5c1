"""Programs that run on a mesh. XLA's partitioner does the work; this tells it how the inputs and outputs are split.

A value on a mesh is split as its buffer is. A buffer that is not on the mesh yet, such as a NumPy batch or an
optimizer's new state, is *free*: XLA splits it like the values that it meets.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any
from weakref import ref

import jax
import numpy as np
from jax.sharding import NamedSharding, PartitionSpec

from facade.runtime import rewrites
from facade.runtime.devices import Mesh
from facade.runtime.partitioning import safely_split

Splits = tuple[Any, ...]
"""The sharding of each argument, or None for a free one."""


def split_on(mesh: Mesh, buffer: Any) -> NamedSharding | None:
    """How a buffer is split over the mesh, or None if it is free."""
    sharding = getattr(buffer, "sharding", None)
    return sharding if type(sharding) is NamedSharding and sharding.mesh == mesh._jax else None


def keep_splits(mesh: Mesh, origins: Mapping[int, int], inputs: Sequence[Any], results: list[Any]) -> None:
    """After calls have run one at a time, split the result of each write like the input that it replaces."""
    for new, old in origins.items():
        split = split_on(mesh, inputs[old]) if old < len(inputs) else None
        if split is not None and isinstance(results[new], (jax.Array, np.ndarray)):
            with jax.enable_x64(True):
                results[new] = jax.device_put(results[new], split)


class MeshProgram:
    """A function that is compiled for each way in which its arguments come split.

    `overwrites` maps the position of an output to that of the input that it replaces, whose split it keeps.
    `build(jitted, arguments)` lowers and compiles.
    """

    def __init__(
        self,
        mesh: Mesh,
        function: Callable[..., Sequence[Any]],
        arguments: Sequence[jax.ShapeDtypeStruct],
        donate: Sequence[int],
        overwrites: Mapping[int, int],
        build: Callable[[Any, Sequence[jax.ShapeDtypeStruct]], Any],
    ) -> None:
        self._mesh, self._function, self._arguments = mesh, function, arguments
        self._donate, self._overwrites, self._build = tuple(donate), overwrites, build
        self._executables: dict[Splits, tuple[Any, Splits]] = {}
        self._copies: dict[int, tuple[ref[Any], Any, Any]] = {}

    def __call__(self, *buffers: Any) -> Any:
        given = tuple([split_on(self._mesh, buffer) for buffer in buffers])
        found = self._executables.get(given)
        if found is None:
            found = self._executables[given] = self._fitting(given) or self._compile(given)
        executable, taken = found
        arguments = list(buffers)
        for position, split in enumerate(given):
            if split is None and isinstance(buffers[position], jax.Array):
                arguments[position] = self._bring(position, buffers[position], taken[position])
        return executable(*arguments)

    def _bring(self, position: int, array: jax.Array, split: NamedSharding) -> Any:
        """A free array's copy on the mesh. One that is used again and again, such as a dataset, is sent only once."""
        if position in self._donate:
            return jax.device_put(array, split, may_alias=False)
        copies = self._copies
        known = copies.get(position)
        if known is None or known[0]() is not array or known[1] is not split:
            copy = jax.device_put(array, split, may_alias=False)
            known = copies[position] = ref(array, lambda _: copies.pop(position, None)), split, copy
        return known[2]

    def _fitting(self, given: Splits) -> tuple[Any, Splits] | None:
        """An executable that takes these arguments too, as the first step's takes the state that it made."""
        for executable, taken in self._executables.values():
            triples = zip(given, taken, self._arguments, strict=True)
            if all(a is None or a.is_equivalent_to(b, argument.ndim) for a, b, argument in triples):
                return executable, taken
        return None

    def _compile(self, given: Splits) -> tuple[Any, Splits]:
        *attempts, last = self._less_and_less_free(given)
        for splits in attempts:
            # For a batch that does not divide evenly, XLA may split a free input in a way that JAX has no name for.
            with suppress(ValueError):
                return self._compile_as(splits)
        return self._compile_as(last)

    def _less_and_less_free(self, given: Splits) -> Iterator[Splits]:
        whole = NamedSharding(self._mesh._jax, PartitionSpec())
        state = set(self._overwrites.values())
        yield given
        yield tuple(split or (None if position in state else whole) for position, split in enumerate(given))
        yield tuple(split or whole for split in given)

    def _compile_as(self, splits: Splits) -> tuple[Any, Splits]:
        kept = {output: split for output, position in self._overwrites.items() if (split := splits[position])}

        def pinned(*arrays: Any) -> list[Any]:
            results = enumerate(rewrites.everywhere(partial(safely_split, self._mesh._jax), self._function)(*arrays))
            return [jax.lax.with_sharding_constraint(x, kept[i]) if i in kept else x for i, x in results]

        arguments = [
            jax.ShapeDtypeStruct(argument.shape, argument.dtype, sharding=split)
            for argument, split in zip(self._arguments, splits, strict=True)
        ]
        with jax.set_mesh(self._mesh._jax):
            executable = self._build(jax.jit(pinned, donate_argnums=self._donate, keep_unused=True), arguments)
        return executable, tuple(executable.input_shardings[0])
