"""What the NumPy rules have in common."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from facade.runtime.listings import Step

Function = Callable[..., Any]
Rule = Callable[[Step], Function]


class Unsupported(Exception):
    """The step has no faithful NumPy form. A rule raises it, or in rare cases the function that it gave."""
