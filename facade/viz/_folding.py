"""Gathers the tape's nodes into few enough boxes to be read.

A box always holds operations that were recorded one after another, so the picture cannot have a cycle.
"""

from __future__ import annotations

import itertools
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

from facade.core.leaves import AccumulateGrad
from facade.core.nodes import Node

MAX_LOOSE_OPERATIONS = 3


@dataclass(eq=False)
class Box:
    """One node, or several operations together with the leaves that only they use."""

    operations: list[Node]
    leaves: list[AccumulateGrad] = field(default_factory=list)
    path: str = ""
    """The submodule whose parameters the operations use, if it was folded for that reason."""

    @property
    def folded(self) -> bool:
        return len(self.operations) + len(self.leaves) > 1


def inputs_of(node: Node) -> list[Node]:
    return [edge[0] for edge in node._edges if edge is not None]


def walk(roots: Iterable[Node]) -> list[Node]:
    """Every node that the roots depend on, earliest first."""
    found = set(pending := list(roots))
    while pending:
        new = set(inputs_of(pending.pop())) - found
        found |= new
        pending += new
    return sorted(found, key=lambda node: node._sequence)


def fold(nodes: list[Node], names: Mapping[Node, str], limit: int) -> list[Box]:
    """The most detailed arrangement that has at most `limit` boxes. `names` has the parameters' dotted paths."""
    leaves = [node for node in nodes if isinstance(node, AccumulateGrad)]
    operations = [node for node in nodes if not isinstance(node, AccumulateGrad)]
    if len(nodes) <= limit or not operations:
        return _apart(operations) + [Box([], [leaf]) for leaf in leaves]
    for boxes in itertools.chain(_by_module(operations, names), _by_position(operations, limit)):
        if len(boxes) <= limit and len(complete := _with_leaves(boxes, leaves)) <= limit:
            return complete
    return [Box(operations, leaves)]


def _apart(operations: list[Node]) -> list[Box]:
    return [Box([operation]) for operation in operations]


def _by_module(operations: list[Node], names: Mapping[Node, str]) -> Iterator[list[Box]]:
    """One arrangement for each depth of submodule, deepest first.

    The tape does not know modules, so a module's box runs from the first use of its parameters to the last.
    """
    owners = {}
    for position, operation in enumerate(operations):
        if name := next((names[node] for node in inputs_of(operation) if node in names), None):
            owners[position] = name.split(".")[:-1]
    for depth in range(max(map(len, owners.values()), default=0), 0, -1):
        paths = {position: ".".join(parts[:depth]) for position, parts in owners.items() if parts}
        if len(set(paths.values())) < 2:
            return
        boxes, done = [], 0
        for path, run in itertools.groupby(paths, paths.__getitem__):
            positions = list(run)
            boxes += _loose(operations[done : positions[0]])
            done = positions[-1] + 1
            boxes.append(Box(operations[positions[0] : done], path=path))
        yield boxes + _loose(operations[done:])


def _loose(operations: list[Node]) -> list[Box]:
    return _apart(operations) if len(operations) <= MAX_LOOSE_OPERATIONS else [Box(operations)]


def _by_position(operations: list[Node], limit: int) -> Iterator[list[Box]]:
    """Arrangements that show fewer and fewer of the first and last operations, and fold those between."""
    shown = min(limit // 4, (len(operations) - 1) // 2)
    while shown:
        for first in (shown, 0):
            yield [*_apart(operations[:first]), Box(operations[first:-shown]), *_apart(operations[-shown:])]
        shown //= 2


def _with_leaves(boxes: list[Box], leaves: list[AccumulateGrad]) -> list[Box]:
    """A leaf joins the fold that is its only user. Any other gets a box of its own."""
    users: dict[Node, set[Box]] = {leaf: set() for leaf in leaves}
    for box in boxes:
        for operation in box.operations:
            for node in inputs_of(operation):
                if node in users:
                    users[node].add(box)
    apart = []
    for leaf in leaves:
        user = users[leaf].pop() if len(users[leaf]) == 1 else None
        if user is not None and (user.path or user.folded):
            user.leaves.append(leaf)
        else:
            apart.append(Box([], [leaf]))
    return boxes + apart
