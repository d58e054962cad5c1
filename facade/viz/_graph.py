"""A picture of the tape: which boxes it has, what they say, and the arrows between them."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path

from facade.core.leaves import AccumulateGrad, edge_of
from facade.core.nodes import Node
from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.viz._describing import attributes, counted, results
from facade.viz._folding import Box, fold, inputs_of, walk
from facade.viz._svg import NEEDS_LAYOUT, Label, draw

MAX_LINE = 48
MAX_KINDS = 3
_OPERATION, _LEAF, _FOLD, _OUTPUT = "#f4f5f7", "#dbeafe", "#fef3c7", "#d1fae5"


class Graph:
    """A picture of the tape. A notebook displays it, and `print` lists it. It keeps no tensor or node alive."""

    def __init__(self, labels: list[Label], arrows: list[tuple[int, int]]) -> None:
        self._labels, self._arrows = labels, arrows

    @cached_property
    def svg(self) -> str:
        """The picture as SVG."""
        return draw(self._labels, self._arrows)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file whose name ends in `.svg`."""
        if Path(path).suffix.lower() != ".svg":
            raise ValueError(f"a graph is saved as SVG, so the name must end in .svg, which {str(path)!r} does not")
        Path(path).write_text(self.svg, encoding="utf-8")

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg
        except ImportError:
            return None

    def __str__(self) -> str:
        rows = [f"#{number} {'  '.join(label.lines)}" for number, label in enumerate(self._labels)]
        for source, target in self._arrows:
            rows[target] += f"  ←#{source}"
        return "\n".join(rows)

    def __repr__(self) -> str:
        return f"<Graph of {counted(len(self._labels), 'node')}>" if self._repr_svg_() else f"{self}\n({NEEDS_LAYOUT})"


def graph(
    outputs: Tensor | Node | Iterable[Tensor | Node],
    model: Module | Mapping[str, Tensor] | None = None,
    *,
    max_nodes: int = 40,
) -> Graph:
    """Draw the operations that made `outputs`, with their shapes and arguments. No pending work is run.

    model: a Module, or a dict of tensors, that gives the leaves their names.
    max_nodes: a larger graph is folded into this many boxes or fewer, by submodule where that is enough.
    """
    if max_nodes < 1:
        raise ValueError(f"graph: max_nodes must be at least 1, not {max_nodes}")
    several = isinstance(outputs, Iterable) and not isinstance(outputs, Tensor)
    roots = [_root(output) for output in (outputs if several else [outputs])]  # type: ignore[union-attr]
    if not roots:
        raise ValueError("graph: there are no outputs to draw")
    nodes = walk(roots)
    known = _names_by_identity(model)
    leaves = (node for node in nodes if isinstance(node, AccumulateGrad))
    names: dict[Node, str] = {leaf: known[id(leaf.variable)] for leaf in leaves if id(leaf.variable) in known}
    boxes = fold(nodes, names, max_nodes)
    return Graph([_label(box, names, set(roots)) for box in boxes], _arrows(boxes))


def _root(output: object) -> Node:
    if isinstance(output, Node):
        return output
    if not isinstance(output, Tensor):
        raise TypeError(f"graph: outputs must be Tensors or their grad_fns, not {type(output).__name__}")
    if (edge := edge_of(output)) is None:
        raise ValueError("graph: this tensor has no history, because it does not require gradients")
    return edge[0]


def _names_by_identity(model: object) -> dict[int, str]:
    if model is None:
        return {}
    if isinstance(model, Mapping):
        return {id(tensor): str(name) for name, tensor in model.items()}
    if not hasattr(model, "named_parameters"):
        raise TypeError(f"graph: model must be a Module or a dict of tensors, not {type(model).__name__}")
    return {id(tensor): name for name, tensor in model.named_parameters()}


def _arrows(boxes: list[Box]) -> list[tuple[int, int]]:
    numbers = {node: number for number, box in enumerate(boxes) for node in (*box.operations, *box.leaves)}
    pairs = {(numbers[source], number) for node, number in numbers.items() for source in inputs_of(node)}
    return sorted((source, target) for source, target in pairs if source != target)


def _label(box: Box, names: Mapping[Node, str], roots: set[Node]) -> Label:
    if box.folded:
        lines, colour = _summary(box), _FOLD
    elif box.leaves:
        lines, colour = [names.get(box.leaves[0], "leaf"), repr(box.leaves[0].variable._spec)], _LEAF
    else:
        (node,) = box.operations
        lines, colour = [node.name(), *attributes(node), *results(node)], _OUTPUT if node in roots else _OPERATION
    return Label([_tidied(line) for line in lines], colour)


def _summary(box: Box) -> list[str]:
    lines = [box.path] if box.path else []
    if len(box.operations) == 1:
        lines += [box.operations[0].name(), *attributes(box.operations[0])]
    else:
        kinds = Counter(node.name() for node in box.operations)
        lines.append(counted(len(box.operations), "operation"))
        lines += [f"{count:,} × {name}" for name, count in kinds.most_common(MAX_KINDS)]
        lines += ["…"] * (len(kinds) > MAX_KINDS)
    if box.leaves:
        lines.append(counted(sum(leaf.variable.numel() for leaf in box.leaves), "parameter"))
    return lines + results(box.operations[-1])


def _tidied(line: str) -> str:
    """Shortens a long line, and replaces the characters that XML cannot hold."""
    if len(line) > MAX_LINE:
        line = f"{line[: MAX_LINE // 2]}…{line[1 - MAX_LINE // 2 :]}"
    return "".join(character if character.isprintable() else "\ufffd" for character in line)
