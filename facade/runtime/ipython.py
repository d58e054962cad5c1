"""Finds the IPython shell or notebook kernel that is running, without importing IPython."""

from __future__ import annotations

import sys
from typing import Any


def running_shell() -> Any:
    """The shell, or None in a plain program."""
    find = getattr(sys.modules.get("IPython"), "get_ipython", None)
    return find and find()


def cell_number() -> int:
    """Goes up with each cell that is run. It is 0 in a plain program."""
    return getattr(running_shell(), "execution_count", 0)


def cell_name(filename: str) -> str | None:
    """A name such as "In[3]" if the file stands for a cell, since its own name tells the user nothing."""
    describe = getattr(getattr(running_shell(), "compile", None), "format_code_name", None)
    label = describe and describe(filename)
    return label[1] if label else None
