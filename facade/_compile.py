"""`facade.compile`, for scripts that call `torch.compile`."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

from facade.modules.module import Module


class OptimizedModule(Module):
    """Stands for a module, which it holds as `_orig_mod`. Its `state_dict` keys have that prefix, as in PyTorch."""

    _orig_mod: Module

    def __init__(self, module: Module) -> None:
        super().__init__()
        self.add_module("_orig_mod", module)
        del self.__dict__["training"]  # There is one mode, and it is the module's.

    def forward(self, *args: Any, **kwargs: Any) -> Any:
        return self._orig_mod(*args, **kwargs)

    def __getattr__(self, name: str) -> Any:
        module = self.__dict__.get("_modules", {}).get("_orig_mod")
        if module is None:
            raise AttributeError(f"'{type(self).__name__}' object has no attribute '{name}'")
        return module if name == "_orig_mod" else getattr(module, name)

    def _owns(self, name: str) -> bool:
        return name == "_orig_mod" or name in self.__dict__ or hasattr(type(self), name)

    def __setattr__(self, name: str, value: Any) -> None:
        (super().__setattr__ if self._owns(name) else self._orig_mod.__setattr__)(name, value)

    def __delattr__(self, name: str) -> None:
        (super().__delattr__ if self._owns(name) else self._orig_mod.__delattr__)(name)

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__.update(state)

    def __dir__(self) -> list[str]:
        return sorted({*super().__dir__(), *dir(self._orig_mod)})


def compile(
    model: Callable[..., Any] | None = None,
    *,
    fullgraph: bool = False,
    dynamic: bool | None = None,
    backend: str | Callable[..., Any] | None = None,
    mode: str | None = None,
    options: dict[str, Any] | None = None,
    name: str | None = None,
    disable: bool = False,
    recompile_limit: int | None = None,
) -> Any:
    """Give back something that does exactly what `model` does, since every repeated step is compiled anyway.

    A function comes back as it is, and a module in a thin wrapper. Without `model`, this gives a decorator.
    `disable` leaves the wrapper off, and the other options are only hints.
    """
    if mode is not None and options is not None:
        raise RuntimeError("compile takes either mode or options, not both")
    if callable(backend):
        raise NotImplementedError("compile cannot hand a graph to a backend of your own; XLA is the only one")
    if model is None:
        return partial(compile, disable=disable)
    if not callable(model):
        raise TypeError(f"compile takes a function or a Module, not a {type(model).__name__}")
    wraps = isinstance(model, Module) and not isinstance(model, OptimizedModule) and not disable
    return OptimizedModule(model) if wraps else model  # type: ignore[arg-type]
