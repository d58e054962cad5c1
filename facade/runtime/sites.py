"""Finds the line of the user's program that led into the library."""

from __future__ import annotations

import os
import sys
from typing import NamedTuple

from facade.runtime.ipython import cell_name

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
GENERATED_FILENAME = PACKAGE + "<declared>"
# The library also calls itself by way of modules that are built into Python, such as `collections.abc`.
_NOT_THE_USERS = (PACKAGE, "<frozen ")


class Site(NamedTuple):
    filename: str
    line: int

    def __str__(self) -> str:
        cell = cell_name(self.filename)
        return f"{cell}, line {self.line}" if cell else f"{self.filename}:{self.line}"


def user_site() -> Site:
    frame = sys._getframe(1)
    while frame.f_back is not None and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame = frame.f_back
    return Site(frame.f_code.co_filename, frame.f_lineno)
