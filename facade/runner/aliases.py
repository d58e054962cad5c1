"""Makes `import torch` and its submodules give facade's own module objects.

`startup/sitecustomize.py` runs this file by its path in child processes, so it must not import facade at the top.
"""

from __future__ import annotations

import importlib
import os
import re
import sys
from importlib.machinery import ModuleSpec, PathFinder
from types import ModuleType
from typing import Any

ADVICE = "facade lacks this part of PyTorch's API; see the compatibility table in facade's docs/compatibility.md"

# The library's own module needs PyTorch's memory addresses.
_REPLACED = {"safetensors.torch": "facade.serialization.safetensors"}
_ROOT = os.path.dirname(os.path.dirname(os.path.dirname(__file__)))
_MISSING = re.compile(
    r"cannot import name '\w+' from 'facade|No module named 'torch\.|(type object )?'(Tensor|Parameter)'.* no attribute"
)


class TorchFinder:
    """The import system's finder and loader for the aliases."""

    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if name not in _REPLACED and name.partition(".")[0] != "torch":
            return None
        own = _REPLACED.get(name) or "facade" + name.removeprefix("torch")
        try:
            module = importlib.import_module(own)
        except ModuleNotFoundError as error:
            if error.name != own:
                raise
            raise ModuleNotFoundError(f"No module named '{name}': {ADVICE}", name=name) from None
        return ModuleSpec(name, self, loader_state=module)  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        """Python makes a placeholder. Were the real module given here, Python would overwrite its `__spec__`."""

    def exec_module(self, placeholder: Any) -> None:
        sys.modules[placeholder.__name__] = placeholder.__spec__.loader_state
        _alias_loaded_modules()


def _alias_loaded_modules() -> None:
    """Alias submodules at once. Importing one later would hide a function of its name, as in `nn.utils.weight_norm`."""
    for name, module in list(sys.modules.items()):
        if name.partition(".")[0] == "facade":
            sys.modules.setdefault("torch" + name.removeprefix("facade"), module)
            if not isinstance(vars(module).get("__getattr__"), _Lookup):
                vars(module)["__getattr__"] = _Lookup(module)


class _Lookup:
    """A module's `__getattr__`, which explains a missing name."""

    def __init__(self, module: ModuleType) -> None:
        self._module = module
        self._lazy = vars(module).get("__getattr__")
        self._seen: set[str] = set()

    def __call__(self, name: str) -> Any:
        if self._lazy is not None:
            try:
                found = self._lazy(name)
            except AttributeError as error:
                if error.name is not None:  # Not the module's own refusal, but a fault in what it was loading.
                    raise
            else:
                if name not in self._seen:
                    self._seen.add(name)
                    _alias_loaded_modules()
                return found
        path = "torch" + self._module.__name__.removeprefix("facade")
        raise AttributeError(f"module '{path}' has no attribute '{name}': {ADVICE}")


def explain(error: BaseException) -> None:
    """Add the advice to an error about a missing name whose message Python wrote."""
    if isinstance(error, (ImportError, AttributeError)) and _MISSING.match(str(error)) and ADVICE not in str(error):
        error.add_note(ADVICE)


def install() -> None:
    """Alias `torch` in this process."""
    if sys.modules.get("torch") not in (None, sys.modules.get("facade")):
        raise RuntimeError("PyTorch has already been imported, so facade cannot take its place")
    if not any(type(finder).__name__ == TorchFinder.__name__ for finder in sys.meta_path):
        sys.meta_path.insert(0, TorchFinder())
    if PathFinder.find_spec("facade") is None:  # Spawned processes get this path, and must find facade on it.
        sys.path.append(_ROOT)


def pass_on_to_children() -> None:
    """Have each process that is started from this one, with this Python, call `install` as it starts."""
    startup = os.path.join(os.path.dirname(__file__), "startup")
    inherited = [path for path in os.environ.get("PYTHONPATH", "").split(os.pathsep) if path and path != startup]
    os.environ["PYTHONPATH"] = os.pathsep.join([startup, *inherited])
    os.environ["FACADE_ALIAS_PREFIX"] = sys.prefix
