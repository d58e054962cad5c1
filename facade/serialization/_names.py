"""Pickles name classes and functions by their paths. This translates between facade's paths and PyTorch's."""

from __future__ import annotations

import importlib
import sys
from functools import reduce
from typing import Any

from facade.serialization._errors import UnsupportedCheckpointError

# Where to look for what PyTorch defines in its compiled modules.
_COMPILED = {"torch._C": "facade", "torch._C._nn": "facade.nn.functional", "torch._tensor": "facade"}


def is_under(module: str, package: str) -> bool:
    return module.partition(".")[0] == package


def torch_path(obj: Any, name: str) -> tuple[str, str] | None:
    """The module and name under which PyTorch has its counterpart of facade's class, function or constant."""
    home = getattr(obj, "__module__", None) or ""
    if not is_under(home, "facade"):
        return None
    holders = [module for module in _public_modules() if vars(sys.modules[module]).get(name) is obj]
    if not holders:
        return None
    # `safe_globals` in PyTorch knows a class only by the module that defines it, which is the deepest one.
    deepest = isinstance(obj, type) and "facade" not in holders
    chosen = (max if deepest else min)(sorted(holders), key=lambda module: (module.count("."), module == home))
    return "torch" + chosen.removeprefix("facade"), name


def _public_modules() -> list[str]:
    packages = ("amp", "distributions", "fft", "linalg", "nn", "optim", "special", "utils")
    importlib.import_module("facade.nn")
    paths = (name.split(".") for name in list(sys.modules) if name.startswith("facade."))
    return ["facade", *(".".join(path) for path in paths if path[1] in packages)]


def from_torch_path(module: str, name: str) -> Any:
    """Facade's counterpart of something in PyTorch."""
    if (module, name) == ("torch._C", "_VariableFunctionsClass"):
        return importlib.import_module("facade")
    own = _COMPILED.get(module) or "facade" + module.removeprefix("torch")
    # Facade may divide a package into other files, so the package that exports the name is tried too.
    for candidate in (own, "facade.nn" if own.startswith("facade.nn.modules.") else own.rpartition(".")[0]):
        try:
            return reduce(getattr, name.split("."), importlib.import_module(candidate or own))
        except (ImportError, AttributeError):
            continue
    raise UnsupportedCheckpointError(f"the file needs {module}.{name}, which facade lacks")
