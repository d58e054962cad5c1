"""Per-thread switches that decide whether operations are put on the tape."""

from __future__ import annotations

import functools
import inspect
import threading
from collections.abc import Callable, Generator
from types import NoneType
from typing import Any, NamedTuple, TypeVar, cast

from facade.runtime.dtypes import dtype

F = TypeVar("F", bound=Callable[..., Any])


class Region(NamedTuple):
    """An `autocast` region that has an effect."""

    dtype: dtype
    on_cpu: bool


class _Mode(threading.local):
    grad = True
    inference = False
    taping = True
    """Grad mode is on and inference mode is off: the one flag that operators look at."""
    anomaly = False
    check_nan = True
    autocast: Region | None = None
    newest_scalar: tuple[Callable[[], Any], Callable[[], Any]] = NoneType, NoneType
    """Weak references to the node and the value of the latest one-element result on the tape, which may be a loss."""


mode = _Mode()


def _switch(grad: bool, inference: bool) -> None:
    mode.grad, mode.inference, mode.taping = grad, inference, grad and not inference


def is_grad_enabled() -> bool:
    """Whether this thread is in grad mode."""
    return mode.grad


def is_inference_mode_enabled() -> bool:
    """Whether this thread is in inference mode."""
    return mode.inference


def within(context: Callable[..., Any], function: F) -> F:
    """Wrap `function` so that it runs inside `context(*args, **kwargs)`.

    A generator is inside the context only while it is running, not while it is suspended.
    """
    if inspect.isclass(function):
        raise TypeError(f"decorate the methods of {function.__name__}, not the class itself")

    def call(*args: Any, **kwargs: Any) -> Any:
        with context(*args, **kwargs):
            return function(*args, **kwargs)

    def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        generator = function(*args, **kwargs)
        resume, sent = generator.send, None
        while True:
            try:
                with context(*args, **kwargs):
                    produced = resume(sent)
            except StopIteration as stop:
                return stop.value
            try:
                resume, sent = generator.send, (yield produced)
            except BaseException as thrown:
                resume, sent = generator.throw, thrown

    return cast(F, functools.wraps(function)(generate if inspect.isgeneratorfunction(function) else call))


class _GradMode:
    """A context manager and decorator. One instance can be entered again while it is active."""

    def __new__(cls, *args: Any, **kwargs: Any) -> Any:
        if len(args) == 1 and callable(args[0]):  # Used as a decorator, without parentheses.
            return cls()(args[0])
        return super().__new__(cls)

    def __init__(self, function: Callable[..., Any] | None = None) -> None:
        self._outer: list[tuple[bool, bool]] = []

    def _inner(self) -> tuple[bool, bool]:
        raise NotImplementedError

    def clone(self) -> Any:
        return type(self)()

    def __enter__(self) -> None:
        self._outer.append((mode.grad, mode.inference))
        _switch(*self._inner())

    def __exit__(self, *exception: object) -> None:
        _switch(*self._outer.pop())

    def __call__(self, function: F) -> F:
        return within(lambda *args, **kwargs: self.clone(), function)


class no_grad(_GradMode):
    """Keep operations off the tape: their results do not require gradients."""

    def _inner(self) -> tuple[bool, bool]:
        return False, mode.inference


class enable_grad(_GradMode):
    """Put operations on the tape, even inside `no_grad`."""

    def _inner(self) -> tuple[bool, bool]:
        return True, mode.inference


class inference_mode(_GradMode):
    """Like `no_grad`, but `enable_grad` does not undo it."""

    def __init__(self, mode: bool = True) -> None:
        super().__init__()
        self.mode = mode

    def _inner(self) -> tuple[bool, bool]:
        return not self.mode, self.mode

    def clone(self) -> inference_mode:
        return inference_mode(self.mode)


class set_grad_enabled(_GradMode):
    """Turn grad mode on or off: at once as a plain call, or for a block or a function."""

    def __init__(self, mode: bool) -> None:
        super().__init__()
        if not isinstance(mode, bool):
            raise TypeError(f"set_grad_enabled takes a bool, not {type(mode).__name__}")
        self.mode = mode
        super().__enter__()

    def _inner(self) -> tuple[bool, bool]:
        return self.mode, mode.inference

    def clone(self) -> set_grad_enabled:
        return set_grad_enabled(self.mode)

    def __enter__(self) -> None:
        if self._outer:
            _switch(*self._inner())
        else:
            super().__enter__()

    def __call__(self, function: F) -> F:
        if self._outer:
            self.__exit__()  # A decorator must not change the mode of the code around the definition.
        return super().__call__(function)
