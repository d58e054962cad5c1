"""The standard library's `multiprocessing`, except that processes are spawned unless the program chooses otherwise.

A forked process cannot use XLA. Tensors that are sent to another process are copied, never shared.
"""

import multiprocessing as _standard
import typing as _typing

from facade.multiprocessing.spawn import (
    ProcessContext,
    ProcessException,
    ProcessExitedException,
    ProcessRaisedException,
    spawn,
    start_processes,
)

_context: _typing.Any = _standard.get_context("spawn")
_chosen = False
_STRATEGIES = ("file_descriptor", "file_system")
_strategy = _STRATEGIES[0]


def set_start_method(method: str | None, force: bool = False) -> None:
    """Choose how processes start, here and in the standard library."""
    global _context, _chosen
    if _chosen and not force:
        raise RuntimeError("context has already been set; pass force=True to change it")
    _standard.set_start_method(method, force=True)
    _context, _chosen = _standard.get_context(method or "spawn"), method is not None


def get_start_method(allow_none: bool = False) -> str | None:
    """How processes start. With `allow_none`, None if the program has not chosen."""
    return None if allow_none and not _chosen else _context.get_start_method()


def get_context(method: str | None = None) -> _typing.Any:
    """An object with this module's API that uses one start method."""
    return _context if method is None else _standard.get_context(method)


class Process(_standard.Process):
    """A process that starts by this module's start method."""

    @staticmethod
    def _Popen(process: _typing.Any) -> _typing.Any:
        return _context.Process._Popen(process)


def get_all_sharing_strategies() -> set[str]:
    return set(_STRATEGIES)


def get_sharing_strategy() -> str:
    return _strategy


def set_sharing_strategy(new_strategy: str) -> None:
    """Only a hint: tensors are copied, so sharing them never runs out of file descriptors."""
    global _strategy
    if new_strategy not in _STRATEGIES:
        raise ValueError(f"the sharing strategy must be one of {_STRATEGIES}, not {new_strategy!r}")
    _strategy = new_strategy


def __getattr__(name: str) -> _typing.Any:
    if name in _standard.__all__:
        return getattr(_context, name, getattr(_standard, name))
    raise AttributeError(f"module '{__name__}' has no attribute '{name}'")


__all__ = [
    "ProcessContext",
    "ProcessException",
    "ProcessExitedException",
    "ProcessRaisedException",
    "get_all_sharing_strategies",
    "get_sharing_strategy",
    "set_sharing_strategy",
    "spawn",
    "start_processes",
]
__all__ += _standard.__all__
