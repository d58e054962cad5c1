"""Long lists of tensors are joined and split in groups.

One call with 20,000 operands would take a second to trace and minutes to compile. Equal groups share one call.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeVar

Part = TypeVar("Part")

MAX_PARTS = 512


def in_groups(parts: Sequence[Part]) -> list[Sequence[Part]]:
    return [parts[start : start + MAX_PARTS] for start in range(0, len(parts), MAX_PARTS)]
