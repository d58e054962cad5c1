"""Finds the tensors, modules and optimizers that a function can reach, and notices when the way to them changes."""

from __future__ import annotations

import functools
import operator
import sys
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from types import CellType, CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from facade.core.tensor import Tensor
from facade.modules.module import Module

MAX_OBJECTS = 200_000
_ATOMS = (type(None), bool, int, float, complex, str, bytes, ModuleType)
# The tape and earlier traces hold tensors too, but no function finds its tensors through them.
_OPAQUE = ("facade.core.", "facade.runtime.", "facade.tracing.")
_contents = operator.attrgetter("cell_contents")


def _is_users(module_name: str | None) -> bool:
    package = (module_name or "").partition(".")[0]
    return package not in ("facade", "jax", "numpy") and (
        package == "__main__" or package not in sys.stdlib_module_names
    )


def _global_names(code: CodeType) -> Iterator[str]:
    yield from code.co_names
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _global_names(constant)


def _links(item: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each (container, key, child) of an object. The container is None where the link cannot change."""
    if isinstance(item, dict):
        yield from ((item, key, child) for key, child in item.items())
    elif isinstance(item, (list, deque)):
        yield from ((item, index, child) for index, child in enumerate(item))
    elif isinstance(item, (tuple, set, frozenset)):
        yield from ((None, None, child) for child in item)
    elif isinstance(item, CellType):
        if item != CellType():
            yield item, None, item.cell_contents
    elif isinstance(item, FunctionType):
        yield from ((None, None, part) for part in (item.__closure__, item.__defaults__, item.__kwdefaults__))
        if _is_users(item.__globals__.get("__name__")):
            scope = item.__globals__
            yield from (
                (scope, name, scope[name]) for name in dict.fromkeys(_global_names(item.__code__)) if name in scope
            )
    elif isinstance(item, MethodType):
        yield from ((None, None, part) for part in (item.__self__, item.__func__))
    elif isinstance(item, functools.partial):
        yield from ((None, None, part) for part in (item.func, item.args, item.keywords))
    elif isinstance(item, (staticmethod, classmethod)):
        yield None, None, item.__func__
    elif isinstance(item, type):
        for base in item.__mro__:
            if _is_users(base.__module__):
                yield from ((vars(base), name, child) for name, child in vars(base).items() if name != "__dict__")
    elif type(item).__dictoffset__ and not isinstance(item, Tensor) and not type(item).__module__.startswith(_OPAQUE):
        yield from ((vars(item), name, child) for name, child in vars(item).items())
        yield None, None, type(item)


class Surroundings:
    """Everything behind some roots, by way of closures, globals, attributes and containers."""

    def __init__(self, roots: Iterable[Any]) -> None:
        self.objects: dict[int, Any] = {}
        self._parents: defaultdict[int, list[tuple[Any, Any, Any]]] = defaultdict(list)
        queue = deque(roots)
        while queue and len(self.objects) < MAX_OBJECTS:
            item = queue.popleft()
            if id(item) in self.objects:
                continue
            self.objects[id(item)] = item
            for container, key, child in _links(item):
                if not isinstance(child, _ATOMS):
                    self._parents[id(child)].append((item, container, key))
                    queue.append(child)

    def of_type(self, kind: Any) -> list[Any]:
        return [item for item in self.objects.values() if isinstance(item, kind)]

    def guard(self, targets: Iterable[Any]) -> Guard:
        """A test that every way to the targets is as it was when they were found."""
        guard = Guard()
        stack = list(targets)
        seen = set(map(id, stack))
        while stack:
            child = stack.pop()
            for parent, container, key in self._parents.get(id(child), ()):
                if container is not None:
                    guard.expect(container, key, child)
                if id(parent) not in seen:
                    seen.add(id(parent))
                    if isinstance(parent, (list, dict, deque, set)):
                        guard.expect_size(parent)
                    stack.append(parent)
        return guard


class Guard:
    """Expectations about containers, which are checked at every call and so are kept as columns."""

    def __init__(self) -> None:
        self._containers: list[Any] = []
        self._keys: list[Any] = []
        self._items: list[Any] = []
        self._cells: list[CellType] = []
        self._contents: list[Any] = []
        self._sized: list[Any] = []
        self._sizes: list[int] = []

    def expect(self, container: Any, key: Any, item: Any) -> None:
        if isinstance(container, CellType):
            self._cells.append(container)
            self._contents.append(item)
        else:
            self._containers.append(container)
            self._keys.append(key)
            self._items.append(item)

    def expect_size(self, container: Any) -> None:
        self._sized.append(container)
        self._sizes.append(len(container))

    def expect_module(self, module: Module) -> None:
        """Expect the same mode, members and hooks."""
        self.expect(vars(module), "training", module.training)
        for table in ("_modules", "_forward_hooks", "_forward_pre_hooks", "_backward_hooks", "_backward_pre_hooks"):
            members = vars(module)[table]
            self.expect_size(members)
            for key, member in members.items():
                self.expect(members, key, member)

    def holds(self) -> bool:
        try:
            return (
                all(map(operator.is_, map(operator.getitem, self._containers, self._keys), self._items))
                and all(map(operator.is_, map(_contents, self._cells), self._contents))
                and [*map(len, self._sized)] == self._sizes
            )
        except (LookupError, ValueError):
            return False
