"""`facade.eval`: evaluation mode and no-grad mode together."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import ExitStack
from typing import Any, TypeVar

from facade.core.modes import no_grad, within
from facade.modules.module import Module

Function = TypeVar("Function", bound=Callable[..., Any])


class eval:
    """Put modules in evaluation mode and turn gradients off, for a block or for a function.

    ```python
    with facade.eval(model): ...

    @facade.eval(model)
    def accuracy(batch): ...

    @facade.eval  # takes the Modules among the call's arguments
    def accuracy(model, batch): ...
    ```

    Afterwards each submodule gets its own flag back, so a frozen layer inside a training model stays frozen.
    """

    def __new__(cls, *modules: Any) -> Any:
        if len(modules) == 1 and callable(modules[0]) and not isinstance(modules[0], Module):
            return within(_for_arguments, modules[0])
        return super().__new__(cls)

    def __init__(self, *modules: Any) -> None:
        for module in modules:
            if not isinstance(module, Module):
                raise TypeError(f"facade.eval takes Modules, or one function to decorate, not {type(module).__name__}")
        self._modules = modules
        self._undo: list[ExitStack] = []

    def __enter__(self) -> None:
        with ExitStack() as undo:
            undo.callback(_restore, [(part, part.training) for root in self._modules for part in root.modules()])
            undo.enter_context(no_grad())
            for module in self._modules:
                module.eval()
            self._undo.append(undo.pop_all())

    def __exit__(self, *exception: object) -> None:
        self._undo.pop().close()

    def __call__(self, function: Function) -> Function:
        return within(lambda *args, **kwargs: eval(*self._modules), function)


def _for_arguments(*args: Any, **kwargs: Any) -> eval:
    return eval(*(argument for argument in (*args, *kwargs.values()) if isinstance(argument, Module)))


def _restore(flags: list[tuple[Module, bool]]) -> None:
    # Through `train`, which a module may override to do more than set the flag. Parents come first.
    for module, training in flags:
        if module.training != training:
            module.train(training)
    for module, training in flags:
        module.training = training
