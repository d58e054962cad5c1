"""Fits a step that is a little unusual to the program of a usual one, which spares compiling it all again.

Work that comes now and then, such as cloning the best weights, is still pending when the next step is recorded. It
can run by itself as a *prelude*. A step may also keep fewer results than usual, or be unable to donate a weight.
"""

from __future__ import annotations

from typing import Any, NamedTuple

from facade.runtime import xla
from facade.runtime.fused import Program
from facade.runtime.graphs import Graph, Schedule
from facade.runtime.values import Spec


class Fit(NamedTuple):
    """How to run a graph with another's program. All slots are numbered as in the graph itself."""

    program: Program
    schedule: Schedule
    """The calls that the program lacks. None of them depends on one that it has."""
    outputs: list[int]
    """Those of their results that may be wanted."""
    inputs: dict[int, int]
    """For each slot that the program reads, the one that the prelude leaves its buffer in."""
    still_needed: set[int]
    """The inputs that the program would overwrite, although something may refer to them."""
    prelude: Graph | None = None
    """Those calls as a graph, if they are other work than the step's own."""

    def payloads(self, recorded: list[Any], results: list[Any]) -> list[Any]:
        """What to launch the program with, given the recorder's payloads and the prelude's results."""
        payloads = recorded + [None] * (max(self.inputs, default=0) + 1 - len(recorded))
        for place, slot in self.inputs.items():
            payloads[place] = xla.copied(results[slot]) if slot in self.still_needed else results[slot]
        return payloads


def fit(graph: Graph, usual: Graph, program: Program) -> Fit | None:
    """None unless `program`, which is for `usual`, does a part of `graph` exactly, and the rest can run before it."""
    if graph.device != usual.device or (places := _places(usual, graph)) is None:
        return None
    inputs = [place for place, instruction in zip(places, usual.instructions, strict=True) if type(instruction) is Spec]
    made = set(places).difference(inputs)
    instructions = tuple(None if slot in made else each for slot, each in enumerate(graph.instructions))
    writes = tuple(write for write in graph.writes if write[0] not in made)
    read = [old for _, old in writes] + [slot for each in instructions if type(each) is tuple for slot in each[1:]]
    outputs = {places[slot] for slot in usual.outputs()}
    if not made.isdisjoint(read) or not made.intersection(graph.outputs()) <= outputs:
        return None
    if {(places[new], places[old]) for new, old in usual.writes} != set(graph.writes).difference(writes):
        return None
    wanted = set(graph.outputs()).difference(made).union(inputs)
    prelude = Graph(instructions, bytes(slot in wanted for slot in range(len(instructions))), writes, (), graph.device)
    still_needed = {places[slot] for slot in usual.donated} - graph.spare_inputs()
    in_place = {slot: slot for slot in inputs}
    return Fit(program.renumbered(places), prelude.schedule(), prelude.outputs(), in_place, still_needed, prelude)


def _places(part: Graph, whole: Graph) -> list[int] | None:
    """For each slot of `part`, a slot of `whole`, such that each call has a twin that is wired in the same way.

    It works back from the end. A call whose results nothing has used is paired with the latest like it.
    """
    places: dict[int, int] = {}
    twins, end = whole.instructions, len(whole.instructions)

    def pair(slot: int, place: int) -> bool:
        return places.setdefault(slot, place) == place

    def is_twin(instruction: tuple[Any, ...], place: int) -> bool:
        return type(twins[place]) is tuple and twins[place][0] == instruction[0]

    for slot, instruction in reversed([*enumerate(part.instructions)]):
        if instruction is None and slot in places:  # A further result leads to its call's first.
            if twins[places[slot]] is not None or not pair(slot - 1, places[slot] - 1):
                return None
        elif type(instruction) is tuple:
            candidates = [places[slot]] if slot in places else reversed(range(end))
            end = next((place for place in candidates if is_twin(instruction, place)), -1)
            if end < 0 or not all(map(pair, instruction[1:], twins[end][1:])):
                return None
            places.update((slot + number, end + number) for number in range(len(instruction[0].results)))
    is_one_to_one = len(set(places.values())) == len(part.instructions)
    return [places[slot] for slot in range(len(places))] if is_one_to_one else None
