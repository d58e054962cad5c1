"""The fused tier: a whole graph as one XLA program."""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import partial, reduce
from itertools import chain
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from facade.runtime import allocator, devices, patches, rewrites, xla
from facade.runtime.calls import Call
from facade.runtime.checks import Failure
from facade.runtime.counters import totals
from facade.runtime.graphs import Graph, NumbersOf, Schedule, Step, failed_check, places_of_numbers
from facade.runtime.mailbox import Box, Mailbox, early_scalars
from facade.runtime.memory import failure_of
from facade.runtime.parcels import MIN_STEP_ELEMENTS, Parcel, early_arrays
from facade.runtime.scalars import Vector, repeated_numbers
from facade.runtime.sites import Site
from facade.runtime.values import Spec

_MANY_EQUATIONS = 200
# Choosing between two whole arrays with fewer elements costs next to nothing.
_LARGE_TABLE = 1 << 12
# A GPU gets through a program with fewer in its calls' results in about the time that the launch takes.
_AUTOTUNED_ELEMENTS = 1 << 24


def _all_hold(flags: Sequence[Array]) -> Array:
    return reduce(jnp.logical_and, flags[::2], jnp.array(True))


_Replayed = tuple[Call, Sequence[int], list[Array]]
"""A call in a trace, with the slots of its operands and all its inputs."""


def _route_to(
    new: int, replaced: Mapping[int, int], replayed: Mapping[int, _Replayed]
) -> list[tuple[Call, list[Array], int]]:
    """If a write only patches a large array: each call on the way, with its inputs and the array's place among them."""
    old, found = replaced[new], list[tuple[Call, list[Array], int]]()
    while new != old:
        if new not in replayed or (found and new in replaced):
            return []
        call, operands, inputs = replayed[new]
        if call.results[0].numel < _LARGE_TABLE or not (route := call.route) or route.source >= len(operands):
            return []
        found.append((call, inputs, route.source))
        new = operands[route.source]
    return found[::-1]


class Program:
    """A compiled graph.

    It takes the graph's input buffers, then its Python numbers packed into one vector for each dtype.
    It returns the buffers of `outputs`, then a vector of flags if any call has checks.
    Any mailbox and parcels come last in both.
    """

    def __init__(self, graph: Graph, schedule: Schedule, numbers_of: NumbersOf) -> None:
        self.last_used, self.reuses = totals.cuts, 0
        self._steps, self._replaced = schedule.steps, schedule.replaced
        self.has_backward = any(call.is_backward for call, *_ in self._steps)
        # Plans that had been let go of and made again would give another graph, and another compilation.
        self._makers = {call.maker() for call, *_ in graph.spelt_out()[0]}
        # Away from the plain CPU every program has flags, because waiting for them is what bounds the host's lead.
        on_host = self.on_host = devices.is_host(graph.device)
        early = early_scalars(graph, schedule)
        self.checked = any(call.checks for call, *_ in self._steps) or not on_host or bool(early)
        self.mailbox = Mailbox([*early.values()], graph.device) if early else None

        inputs = {slot for slot, instruction in enumerate(graph.instructions) if type(instruction) is Spec}
        self._inputs = sorted(inputs.intersection(chain.from_iterable(schedule.last_uses)))

        self._numbers = places_of_numbers(self._steps)
        repeats = {} if isinstance(graph.device, devices.Mesh) else repeated_numbers(self._steps, numbers_of)
        self._vectors = [Vector(dtype, uses, repeats, graph.device) for dtype, uses in self._numbers.items()]

        # JAX gives each donated buffer to the first free output of its shape, so the order pairs them.
        wanted = graph.outputs()
        origins = {new: old for new, old in schedule.origins().items() if new < len(graph.wanted) and graph.wanted[new]}
        latest = {old: new for new, old in origins.items()}
        # A launch that raises has used up what it was given.
        self._may_raise = any(call.may_raise for call, *_ in self._steps)
        donated = () if self._may_raise else graph.donated
        heirs = {slot: latest[slot] for slot in sorted(inputs.intersection(donated, latest))}
        self.outputs = [*heirs.values(), *sorted(set(wanted) - set(heirs.values()))]
        self.donates = bool(heirs or early)
        at_risk = self._spoiled_by(call.checks for call, *_ in self._steps)
        self.at_risk = [position for position, slot in enumerate(self.outputs) if slot in at_risk or not on_host]
        """The positions of the outputs that a failed check may spoil: off the CPU, an earlier launch's too."""
        self.early = [*map(self.outputs.index, early)]
        """The positions of the outputs that also come by the mailbox."""
        arrays = early_arrays(graph, schedule) if early else {}
        self.for_metrics = [*map(self.outputs.index, early | arrays)]
        """The positions of the small outputs of its forward pass."""
        posted = arrays.items() if on_host and schedule.elements() >= MIN_STEP_ELEMENTS else ()
        self.parcels = {self.outputs.index(slot): Parcel(spec, graph.device) for slot, spec in posted}
        """By the position of the output that each carries."""
        self._boxes: list[Box] = [self.mailbox, *self.parcels.values()] if self.mailbox else []

        arguments = [graph.instructions[slot].abstract() for slot in self._inputs]
        arguments += [jax.ShapeDtypeStruct((len(uses),), dtype) for dtype, uses in self._numbers.items()]
        donate = [position for position, slot in enumerate(self._inputs) if slot in heirs]
        for box in self._boxes:
            donate.append(len(arguments))
            arguments.append(box.abstract)
        positions = {slot: position for position, slot in enumerate(self._inputs)}
        overwrites = {i: positions[origins[s]] for i, s in enumerate(self.outputs) if origins.get(s) in positions}
        self._device = graph.device
        self._signature = arguments, donate, overwrites, schedule.elements() >= _AUTOTUNED_ELEMENTS
        self._executables: dict[bool, Callable[..., Any]] = {}
        """By whether each takes repeated numbers from their first use."""
        self._compile(shares=True)

    def _compile(self, shares: bool) -> Callable[..., Any]:
        def program(*arguments: Array) -> list[Array]:
            return self._trace(arguments, shares)

        self._executables[shares] = xla.compile_for(self._device, program, *self._signature, self._may_raise)
        if devices.is_host(self._device) and sum(len(call.jaxpr.eqns) for call, *_ in self._steps) >= _MANY_EQUATIONS:
            allocator.give_back()
        return self._executables[shares]

    def _trace(self, arguments: Sequence[Array], shares: bool) -> list[Array]:
        arrays = dict(zip(self._inputs, arguments, strict=False))
        numbers: dict[tuple[int, int], Array] = {}
        for vector, uses, array in zip(self._vectors, self._numbers.values(), arguments[len(arrays) :], strict=False):
            numbers.update(zip(uses, vector.unpacked(array, shares), strict=True))
        flags: list[Array] = []
        # For each slot, the places in `flags` of the checks that its value relies on.
        relies_on: dict[int, frozenset[int]] = {}
        nothing: frozenset[int] = frozenset()
        all_hold: dict[frozenset[int], Array] = {}
        replayed: dict[int, _Replayed] = {}

        def settle(slots: Sequence[int], relied: frozenset[int], number: int, result: Array) -> Array:
            """A write that follows a failed check does not happen, so a bad label cannot spoil the weights."""
            old = self._replaced.get(slots[number], -1)
            if old not in arrays or relied <= relies_on.get(old, nothing):
                relies_on[slots[number]] = relied
                return result
            relies_on[slots[number]] = relies_on.get(old, nothing)
            if relied not in all_hold:
                all_hold[relied] = reduce(jnp.logical_and, (flags[i] for i in sorted(relied)))
            if not (route := _route_to(slots[number], self._replaced, replayed)):
                return jax.lax.select(all_hold[relied], result, arrays[old])
            result = arrays[old]
            for call, inputs, place in route:
                inputs = [*inputs[:place], result, *inputs[place + 1 :]]
                result = rewrites.replay(call.jaxpr, inputs, partial(patches.only_if, all_hold[relied]))[0]
            return result

        early, urgent = [self.outputs[position] for position in self.early], bool(self.early)
        boxes = arguments[len(arguments) - len(self._boxes) :]
        letter, parcels, sent = list[Array](), list[Array](), dict[int, Array]()
        for call, operands, slots, entry, start in self._steps:
            inputs = [*(arrays[o] for o in operands), *(numbers[entry, start + i] for i in range(len(call.numbers)))]
            if urgent and call.is_backward and not self.on_host:
                # A GPU takes one step at a time, so its letter must be on its way before the backward pass begins.
                last, urgent = len(operands) - 1, False
                posted = Mailbox.post_to_host(boxes[0], [arrays[slot] for slot in early], _all_hold(flags))
                inputs[last], posted = jax.lax.optimization_barrier((inputs[last], posted))
            elif urgent and call.is_backward:  # XLA would be free to leave the loss until last.
                last, urgent = len(operands) - 1, False
                # A result and its copy might round apart if each were computed for itself.
                sent = {p: jax.lax.optimization_barrier(arrays[self.outputs[p]]) for p in self.parcels}
                parcels = [*map(Parcel.post, boxes[1:], sent.values())]
                # XLA would drop from the barrier whatever is not taken from there.
                inputs[last], letter, parcels, flags[::2] = jax.lax.optimization_barrier(
                    (inputs[last], [arrays[slot] for slot in early], parcels, flags[::2])
                )
            replayed[slots[0]] = call, operands, inputs
            own = range(len(flags), len(flags) + 2 * call.checks, 2)
            finish = partial(settle, slots, nothing.union(own, *(relies_on.get(o, nothing) for o in operands)))
            if len(slots) > 1 and slots[0] in self._replaced and not call.checks:
                # If a new weight used Adam's unsettled moments, XLA would compute them twice and copy the old ones.
                results = rewrites.finishing_early(call.jaxpr, inputs, finish)
            else:
                results = call.replay(*inputs)
                flags += results[len(slots) :]
                results = [*map(finish, range(len(slots)), results)]
            arrays.update(zip(slots, results, strict=True))

        outputs = [sent.get(position, arrays[slot]) for position, slot in enumerate(self.outputs)]
        if self.checked:
            outputs.append(jnp.array([flag.astype(jnp.int64) for flag in flags] or [1]))
        if self.mailbox:
            outputs += [Mailbox.post(boxes[0], letter, _all_hold(flags)) if self.on_host else posted, *parcels]
        return outputs

    def renumbered(self, places: Sequence[int], twins: Sequence[Step] = ()) -> Program:
        """The same executable, for a larger graph in which slot `i` is at `places[i]`.

        If its calls lie in routines there, `twins` are their steps, which say where their numbers are.
        """

        def place(slot: int) -> int:
            return places[slot] if slot < len(places) else -slot  # A routine's inner slots need only stay distinct.

        twin = copy.copy(self)
        twin._inputs, twin.outputs = [*map(place, self._inputs)], [*map(place, self.outputs)]
        twin._replaced = {place(new): place(old) for new, old in self._replaced.items()}
        sources = [step[3:] for step in twins] or [(place(entry), start) for *_, entry, start in self._steps]
        twin._steps = [
            (call, [*map(place, operands)], [*map(place, slots)], *source)
            for (call, operands, slots, _, _), source in zip(self._steps, sources, strict=True)
        ]
        twin._numbers = places_of_numbers(twin._steps)
        return twin

    def launch(self, payloads: Sequence[Any]) -> list[Any]:
        """Start the program. `payloads` has the buffer of each input slot and the numbers of each call slot."""
        arguments = [*map(payloads.__getitem__, self._inputs)]
        shares = True
        for vector, uses in zip(self._vectors, self._numbers.values(), strict=True):
            arguments.append(vector.of([payloads[entry][position] for entry, position in uses]))
            shares &= vector.repeats_hold
        executable = self._executables.get(shares) or self._compile(shares)
        totals.launches += 1
        for box in self._boxes:
            arguments.append(box.array)
        try:
            with jax.enable_x64(True):
                results = list(executable(*arguments))
            if self._may_raise:  # An accelerator would raise only later, when the old weights have been let go of.
                jax.block_until_ready(results)
        except Exception:
            self._empty_boxes()
            raise
        for box in reversed(self._boxes):
            box.sent(results.pop())
        return results

    def _empty_boxes(self) -> None:
        for box in self._boxes:
            box.empty()

    def failures(self, flags: Any, sites: Mapping[int, Site]) -> tuple[Failure | None, dict[int, Failure]]:
        """Wait for a launch's flags. Gives the first failed check, and the failure behind each spoiled slot."""
        try:
            flags = np.asarray(flags).tolist()
        except jax.errors.JaxRuntimeError as error:  # The launch itself failed, as when memory runs out.
            failure = failure_of(self, error)
            self._empty_boxes()
            return failure, dict.fromkeys(self.outputs, failure)
        if all(flags[::2]):
            return None, {}
        own = []
        for call, _, _, entry, _ in self._steps:
            own.append(failed_check(call, flags, entry, sites))
            del flags[: 2 * call.checks]
        return next(filter(None, own)), self._spoiled_by(own)

    def _spoiled_by(self, faults: Iterable[Any]) -> dict[int, Any]:
        """Given each step's fault, if any, the fault behind each slot. A write that does not happen is sound."""
        spoiled: dict[int, Any] = {}
        for (_, operands, slots, _, _), own in zip(self._steps, faults, strict=True):
            if fault := next((spoiled[operand] for operand in operands if operand in spoiled), own):
                for slot in slots:
                    if slot not in self._replaced or self._replaced[slot] in spoiled:
                        spoiled[slot] = fault
        return spoiled

    def dependents(self, inputs: Mapping[int, Failure]) -> dict[int, Failure]:
        """The failure behind each slot that was computed from these inputs. Such writes have happened."""
        spoiled = dict(inputs)
        for _, operands, slots, _, _ in self._steps:
            sources = [*operands, *(self._replaced[slot] for slot in slots if slot in self._replaced)]
            if failure := next(filter(None, map(spoiled.get, sources)), None):
                spoiled.update(dict.fromkeys(slots, failure))
        return spoiled

    def __str__(self) -> str:
        largest = max((call for call, *_ in self._steps), key=lambda call: max(r.numel for r in call.results))
        return f"a program of {len(self._steps)} operations, of which the largest is {largest}"
