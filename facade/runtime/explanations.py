"""Reports each cut and compilation, with its cause and the user's line."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from facade.runtime.graphs import Graph
from facade.runtime.recompiles import first_difference
from facade.runtime.sites import Site, user_site
from facade.runtime.tiers import Cause


@dataclass(frozen=True)
class Cut:
    """One run of pending work. `difference` says how it differs from the previous one at its line, if it compiled."""

    site: Site
    cause: str
    operations: int
    fused: bool
    compiles: int
    difference: str
    turns: int = 0
    """If it was not `fused`, how many turns of a loop in it each ran as one program."""
    parts: int = 0
    """If it was not `fused`, how many parts of it that do not change each ran as one program."""

    def __str__(self) -> str:
        how = "as one program" if self.fused else "one at a time"
        if self.turns:
            how = f"with a program for each of {self.turns} turns of a loop"
        if self.parts:
            how = f"in parts, with {self.parts} program{'s' * (self.parts > 1)} for those that do not change"
        compiled = f", after {self.compiles} compilation{'s' * (self.compiles > 1)}" if self.compiles else ""
        return (
            f"{self.site}: {self.cause}, so {self.operations} operations ran {how}{compiled}. {self.difference}".strip()
        )


@dataclass
class Explanation:
    """The cuts that happened inside `explain()`. Print it."""

    cuts: list[Cut] = field(default_factory=list)
    _latest: dict[Site, Graph] = field(default_factory=dict, repr=False)

    def __repr__(self) -> str:
        return "\n".join(map(str, self.cuts)) or "No pending work was run."


active: list[Explanation] = []


def note_cut(graph: Graph, cause: Cause, fused: bool, compiles: int, turns: int = 0, parts: int = 0) -> None:
    site, operations = user_site(), sum(call.operations for call, *_ in graph.schedule().steps)
    for explanation in active:
        previous, explanation._latest[site] = explanation._latest.get(site, graph), graph
        difference = first_difference(previous, graph, {}) if compiles and previous != graph else ""
        explanation.cuts.append(Cut(site, cause.value, operations, fused, compiles, difference, turns, parts))


def note_launch(operations: int, compiles: int) -> None:
    """Report a traced step that was launched without being recorded."""
    for explanation in active:
        explanation.cuts.append(Cut(user_site(), Cause.STEP.value, operations, True, compiles, ""))


@contextmanager
def explain() -> Iterator[Explanation]:
    """Collect a report of when pending work ran, why, and whether it had to be compiled."""
    explanation = Explanation()
    active.append(explanation)
    try:
        yield explanation
    finally:
        active[:] = [other for other in active if other is not explanation]
