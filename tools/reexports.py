"""Type stubs for the packages that gather their names at run time, where a type checker cannot follow them."""

from __future__ import annotations

import importlib
import inspect
import re
import sys
from types import ModuleType
from typing import Any

import facade._operators

REEXPORTING = ["facade", "facade.distributed", "facade.nn", "facade.nn.init", "facade.nn.modules", "facade.nn.utils"]


def home_of(definition: Any) -> str:
    """The module whose source defines a class or a function. `__module__` may have been given a public name instead."""
    if definition.__module__ not in REEXPORTING:
        return str(definition.__module__)
    name = definition.__name__
    holders = (m for key, m in sys.modules.items() if key.startswith("facade.") and vars(m).get(name) is definition)
    return next(m.__name__ for m in holders if re.search(rf"^(class|def) {name}\b", inspect.getsource(m), re.MULTILINE))


def lines_for(name: str, member: Any) -> list[str]:
    if isinstance(member, ModuleType):
        parent, _, own = member.__name__.rpartition(".")
        return [f"from {parent} import {own} as {name}"]
    if member is None:
        return [f"{name}: None"]
    definition = member if hasattr(member, "__qualname__") else type(member)
    home = home_of(definition)
    own = next(key for key in (name, definition.__name__) if getattr(sys.modules[home], key, None) is definition)
    if definition is member and own == name:
        return [f"from {home} import {name} as {name}"]
    return [f"from {home} import {own} as _{own}", f"{name} = _{own}" if definition is member else f"{name}: _{own}"]


def reexport_stub(package: str) -> str:
    module = importlib.import_module(package)
    names = {name for name in getattr(module, "__all__", dir(module)) if name[0] != "_"}
    lines = set()
    if module is facade:
        names = set(dir(module)) - set(facade._operators.__all__)
        lines.add("from facade._operators import *")
    lines.update(line for name in names for line in lines_for(name, getattr(module, name)))
    return "".join(f"{line}\n" for line in sorted(lines, key=lambda line: (not line.startswith("from "), line)))
