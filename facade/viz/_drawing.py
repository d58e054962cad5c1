"""Draws the tape. Graphviz does the layout, through pygraphviz, whose wheels contain it."""

from __future__ import annotations

import html
import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path

from facade.core.leaves import AccumulateGrad, edge_of
from facade.core.nodes import Node
from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.viz._describing import attributes, counted, results
from facade.viz._folding import Box, fold, inputs_of, walk

MAX_LINE = 48
MAX_KINDS = 3
NEEDS_LAYOUT = 'drawing a graph needs pygraphviz: run `pip install ".[viz]"` in facade\'s folder'
_STYLE = """  graph [nodesep=0.2, ranksep=0.25, pad=0.1]
  node [shape=box, style="rounded,filled", color="#8792a2", fontname="Courier", fontsize=10, margin="0.1,0.05"]
  node [height=0]
  edge [color="#697386", arrowsize=0.6]"""
_OPERATION, _LEAF, _FOLD, _OUTPUT = "#f4f5f7", "#dbeafe", "#fef3c7", "#d1fae5"


class Graph:
    """A picture of the tape, which a notebook displays. It keeps no tensor or node alive."""

    def __init__(self, dot: str) -> None:
        self.dot = dot
        """The picture in Graphviz's language."""

    @cached_property
    def svg(self) -> str:
        """The picture as SVG."""
        try:
            import pygraphviz
        except ImportError as error:
            raise ImportError(NEEDS_LAYOUT) from error
        text = pygraphviz.AGraph(string=self.dot).draw(format="svg", prog="dot").decode()
        return re.sub(r"<!--.*?-->\n|<title>.*?</title>\n", "", text[text.index("<svg") :])

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the picture to a file whose name ends in `.svg` or `.dot`."""
        path = Path(path)
        if path.suffix not in (".svg", ".dot"):
            raise ValueError(f"a graph is saved to a name that ends in .svg or .dot, not to {path.name!r}")
        path.write_text(self.svg if path.suffix == ".svg" else self.dot, encoding="utf-8")

    def _repr_svg_(self) -> str | None:
        try:
            return self.svg
        except ImportError:
            return None

    def __repr__(self) -> str:
        return "<facade.viz.Graph>" if self._repr_svg_() else f"<facade.viz.Graph: {NEEDS_LAYOUT}>"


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
    nodes = walk(roots)
    known = _names_by_identity(model)
    leaves = (node for node in nodes if isinstance(node, AccumulateGrad))
    names: dict[Node, str] = {leaf: known[id(leaf.variable)] for leaf in leaves if id(leaf.variable) in known}
    boxes = fold(nodes, names, max_nodes)
    return Graph("\n".join(["digraph tape {", _STYLE, *_statements(boxes, names, set(roots)), "}\n"]))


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


def _statements(boxes: list[Box], names: Mapping[Node, str], roots: set[Node]) -> Iterator[str]:
    numbers = {node: number for number, box in enumerate(boxes) for node in (*box.operations, *box.leaves)}
    for number, box in enumerate(boxes):
        if box.folded:
            lines, colour = _summary(box), _FOLD
        elif box.leaves:
            lines, colour = [names.get(box.leaves[0], "leaf"), repr(box.leaves[0].variable._spec)], _LEAF
        else:
            (node,) = box.operations
            lines, colour = [node.name(), *attributes(node), *results(node)], _OUTPUT if node in roots else _OPERATION
        title, *details = map(_escaped, lines)
        yield f'  {number} [fillcolor="{colour}", label=<{"<br/>".join([f"<b>{title}</b>", *details])}>]'
        sources = {numbers[source] for operation in box.operations for source in inputs_of(operation)}
        yield from (f"  {source} -> {number}" for source in sorted(sources - {number}))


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


def _escaped(line: str) -> str:
    """One line as plain text in an HTML-like label, where Graphviz also gives backslashes a meaning."""
    if len(line) > MAX_LINE:
        line = f"{line[: MAX_LINE // 2]}…{line[1 - MAX_LINE // 2 :]}"
    visible = "".join(character if character.isprintable() else "\ufffd" for character in line)
    return html.escape(visible).replace("\\", "\\\\") or " "
