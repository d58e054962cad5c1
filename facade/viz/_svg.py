"""Turns boxes of text and the arrows between them into SVG. Graphviz places them.

The text is sized and written here. So Graphviz never reads a user's names, and needs no fonts.
"""

from __future__ import annotations

import unicodedata
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

NEEDS_LAYOUT = 'drawing a graph needs another package: pip install "pygraphviz>=2"'
FONT_SIZE, CHARACTER_WIDTH, LINE_HEIGHT, PADDING = 12, 7.3, 15, 6
POINTS_PER_INCH = 72
INK = "#697386"


class Label(NamedTuple):
    """The contents of a box. The first line is its title."""

    lines: list[str]
    colour: str

    @property
    def size(self) -> complex:
        columns = max(sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in line) for line in self.lines)
        return complex(columns * CHARACTER_WIDTH + 3 * PADDING, len(self.lines) * LINE_HEIGHT + 2 * PADDING)


def draw(labels: Sequence[Label], arrows: Sequence[tuple[int, int]]) -> str:
    """Points are complex numbers here, with the imaginary axis downwards."""
    try:
        import pygraphviz
    except ImportError as error:
        raise ImportError(NEEDS_LAYOUT) from error
    layout = pygraphviz.AGraph(directed=True, nodesep=0.2, ranksep=0.35)
    for number, label in enumerate(labels):
        inches = label.size / POINTS_PER_INCH
        layout.add_node(number, label="", shape="box", fixedsize=True, width=inches.real, height=inches.imag)
    layout.add_edges_from(arrows)
    layout.layout("dot")
    width, height = (float(number) + 2 * PADDING for number in layout.graph_attr["bb"].split(",")[2:])

    def point(text: str) -> complex:
        x, y = text.split(",")[-2:]
        return complex(float(x) + PADDING, height - PADDING - float(y))

    shapes = [_arrow(*map(point, edge.attr["pos"].split())) for edge in layout.edges()]
    shapes += [_box(label, point(layout.get_node(number).attr["pos"])) for number, label in enumerate(labels)]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width:.0f}" height="{height:.0f}" '
        f'viewBox="0 0 {width:.0f} {height:.0f}" font-family="monospace" font-size="{FONT_SIZE}" text-anchor="middle">'
        f"{''.join(shapes)}</svg>"
    )


def _coordinates(*points: complex) -> str:
    return " ".join(f"{point.real:.0f},{point.imag:.0f}" for point in points)


def _arrow(tip: complex, start: complex, *curve: complex) -> str:
    base = curve[-1]
    across = (tip - base) * 0.35j
    return (
        f'<path d="M{_coordinates(start)} C{_coordinates(*curve)}" fill="none" stroke="{INK}"/>'
        f'<polygon points="{_coordinates(tip, base + across, base - across)}" fill="{INK}"/>'
    )


def _box(label: Label, centre: complex) -> str:
    size = label.size
    corner = centre - size / 2
    parts = [
        f'<rect x="{corner.real:.0f}" y="{corner.imag:.0f}" width="{size.real:.0f}" height="{size.imag:.0f}" '
        f'rx="5" fill="{label.colour}" stroke="{INK}"/>'
    ]
    for row, line in enumerate(label.lines):
        baseline = corner.imag + PADDING + FONT_SIZE + row * LINE_HEIGHT
        weight = "" if row else ' font-weight="bold"'
        parts.append(f'<text x="{centre.real:.0f}" y="{baseline:.0f}"{weight}>{escape(line)}</text>')
    return f"<g>{''.join(parts)}</g>"
