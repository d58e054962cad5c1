"""The fused tier: a whole graph as one XLA program."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial, reduce
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.runtime import rewrites, xla
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.graphs import Graph, failed_check
from facade.runtime.sites import Site


class Program:
    """A compiled graph.

    It takes the graph's input buffers, then its Python numbers packed into one vector for each dtype.
    It returns the buffers of `outputs`, then a vector of flags if any call has checks.
    """

    def __init__(self, graph: Graph) -> None:
        self.last_used = totals.cuts
        self._steps = graph.schedule()
        self._replaced = dict(graph.writes)
        self.checked = any(call.checks for _, call, _ in self._steps)

        used = {operand for _, _, operands in self._steps for operand in operands} | set(self._replaced.values())
        self._inputs = [slot for slot in sorted(used) if type(graph.instructions[slot]) not in (tuple, type(None))]

        self._numbers: dict[np.dtype[Any], list[tuple[int, int]]] = {}
        for slot, call, _ in self._steps:
            for position, dtype in enumerate(call.numbers):
                self._numbers.setdefault(dtype, []).append((slot, position))

        # JAX gives each donated buffer to the first free output of its shape, so the order pairs them.
        heirs = self._heirs(graph)
        self.outputs = list(heirs.values())
        self.outputs += sorted(set(graph.outputs()) - set(self.outputs))
        self.donates = bool(heirs)

        arguments = [graph.instructions[slot].abstract() for slot in self._inputs]
        arguments += [jax.ShapeDtypeStruct((len(uses),), dtype) for dtype, uses in self._numbers.items()]
        donate = [position for position, slot in enumerate(self._inputs) if slot in heirs]
        self._executable = xla.compile_for(graph.device, self._trace, arguments, donate)

    @staticmethod
    def _heirs(graph: Graph) -> dict[int, int]:
        """For each donated input, in order, the output that was last written over it."""
        origin: dict[int, int] = {}
        for new, old in graph.writes:
            origin[new] = origin.get(old, old)
        latest = {old: new for new, old in origin.items() if graph.wanted[new]}
        return {slot: latest[slot] for slot in sorted(graph.donated) if slot in latest}

    def _trace(self, *arguments: Array) -> list[Array]:
        arrays = dict(zip(self._inputs, arguments, strict=False))
        vectors = arguments[len(self._inputs) :]
        numbers = {
            use: jax.lax.index_in_dim(vector, index, keepdims=False)
            for vector, uses in zip(vectors, self._numbers.values(), strict=True)
            for index, use in enumerate(uses)
        }
        flags: list[Array] = []
        # For each slot, the places in `flags` of the checks that its value relies on.
        relies_on: dict[int, frozenset[int]] = {}
        nothing: frozenset[int] = frozenset()
        all_hold: dict[frozenset[int], Array] = {}

        def settle(first: int, relied: frozenset[int], number: int, result: Array) -> Array:
            """A write that follows a failed check does not happen, so a bad label cannot spoil the weights."""
            old = self._replaced.get(first + number, -1)
            if old not in arrays or relied <= relies_on.get(old, nothing):
                relies_on[first + number] = relied
                return result
            relies_on[first + number] = relies_on.get(old, nothing)
            if relied not in all_hold:
                all_hold[relied] = reduce(jnp.logical_and, (flags[i] for i in sorted(relied)))
            return jax.lax.select(all_hold[relied], result, arrays[old])

        for slot, call, operands in self._steps:
            inputs = [*(arrays[o] for o in operands), *(numbers[slot, i] for i in range(len(call.numbers)))]
            own = range(len(flags), len(flags) + 2 * len(call.checks), 2)
            finish = partial(settle, slot, nothing.union(own, *(relies_on.get(o, nothing) for o in operands)))
            if len(call.results) > 1 and slot in self._replaced and not call.checks:
                # If a new weight used Adam's unsettled moments, XLA would compute them twice and copy the old ones.
                results = rewrites.finishing_early(call.jaxpr, inputs, finish)
            else:
                results = call.replay(*inputs)
                flags += results[len(call.results) :]
                results = [*map(finish, range(len(call.results)), results)]
            arrays.update(enumerate(results, slot))

        outputs = [arrays[slot] for slot in self.outputs]
        return [*outputs, jnp.stack([flag.astype(jnp.int64) for flag in flags])] if flags else outputs

    def launch(self, payloads: Sequence[Any]) -> list[Any]:
        """Start the program. `payloads` has the buffer of each input slot and the numbers of each call slot."""
        arguments = [payloads[slot] for slot in self._inputs]
        if self._numbers:
            with np.errstate(over="ignore"):
                for dtype, uses in self._numbers.items():
                    arguments.append(np.array([payloads[slot][position] for slot, position in uses], dtype))
        totals.launches += 1
        with jax.enable_x64(True):
            results: list[Any] = self._executable(*arguments)
        return results

    def failures(self, flags: Any, sites: Mapping[int, Site]) -> tuple[Failure | None, dict[int, Failure]]:
        """Wait for a launch's flags. Gives the first failed check, and the failure behind each spoiled slot."""
        flags = np.asarray(flags).tolist()
        first = None
        spoiled: dict[int, Failure] = {}
        if all(flags[::2]):
            return first, spoiled
        for slot, call, operands in self._steps:
            inherited = next((spoiled[operand] for operand in operands if operand in spoiled), None)
            failure = inherited or failed_check(call, flags, slot, sites)
            del flags[: 2 * len(call.checks)]
            if failure is not None:
                first = first or failure
                for target in range(slot, slot + len(call.results)):
                    if target not in self._replaced or self._replaced[target] in spoiled:
                        spoiled[target] = failure
        return first, spoiled
