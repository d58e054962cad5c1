"""Ordered collections of callbacks, and the handles that remove them."""

from __future__ import annotations

import itertools
import weakref
from collections import OrderedDict
from collections.abc import Callable
from typing import Any

Hook = Callable[..., Any]
HookTable = OrderedDict[int, Hook]

_ids = itertools.count()


class RemovableHandle:
    """Removes a hook, through `remove()` or at the end of a `with` block. It does not keep the hook's owner alive."""

    def __init__(self, hooks_dict: OrderedDict[int, Any], *, extra_dict: Any = None) -> None:
        extras = [] if extra_dict is None else extra_dict if isinstance(extra_dict, list) else [extra_dict]
        self.id = next(_ids)
        self._tables = [weakref.ref(table) for table in (hooks_dict, *extras)]

    def remove(self) -> None:
        for reference in self._tables:
            if (table := reference()) is not None:
                table.pop(self.id, None)

    def __enter__(self) -> RemovableHandle:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()

    def __getstate__(self) -> tuple[int, list[Any]]:
        return self.id, [table for reference in self._tables if (table := reference()) is not None]

    def __setstate__(self, state: tuple[int, list[Any]]) -> None:
        self.id, self._tables = state[0], [weakref.ref(table) for table in state[1]]


def add_hook(table: OrderedDict[int, Any], hook: Any, prepend: bool = False) -> RemovableHandle:
    handle = RemovableHandle(table)
    table[handle.id] = hook
    if prepend:
        table.move_to_end(handle.id, last=False)
    return handle


class NodeHooks:
    """Everything that watches one node of the tape, in the order that it runs."""

    def __init__(self) -> None:
        self.on_output: dict[int, HookTable] = {}
        self.retained: dict[int, weakref.ref[Any]] = {}
        self.pre: HookTable = OrderedDict()
        self.post_accumulate: HookTable = OrderedDict()
        self.post: HookTable = OrderedDict()
