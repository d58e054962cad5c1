"""How a Module keeps its parameters, buffers and submodules, and finds them as attributes."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from facade.core.tensor import Tensor
from facade.modules import hooks
from facade.modules.parameter import Buffer, Parameter

if TYPE_CHECKING:
    from facade.modules.module import Module

TABLES = ("_parameters", "_buffers", "_modules")


class Shortcut:
    """A class attribute that reads one name from an instance's table.

    Python reaches `__getattr__` only by raising and catching an AttributeError, which costs more than recording
    many an operator. A shortcut avoids that. It keeps no value, so any change to the table shows at once.
    """

    __slots__ = ("name", "owner", "table")

    def __init__(self, owner: type, table: str, name: str) -> None:
        self.owner, self.table, self.name = owner, table, name

    def __get__(self, module: Any, kind: type) -> Any:
        if kind is self.owner:
            try:
                return module.__dict__[self.table][self.name]
            except (KeyError, AttributeError):
                raise AttributeError(f"'{kind.__name__}' has no attribute '{self.name}'") from None
        # A subclass may have its own `__getattr__` or further bases, so for it this attribute does not exist.
        return getattr(super(self.owner, kind if module is None else module), self.name)


def find(module: Module, name: str, add_shortcut: bool) -> Any:
    own, kind = module.__dict__, type(module)
    for table in TABLES:
        if name in own.get(table, ()):
            if add_shortcut and name.isidentifier() and name not in vars(kind) and not hasattr(kind, name):
                setattr(kind, name, Shortcut(kind, table, name))
            return own[table][name]
    raise AttributeError(f"'{kind.__name__}' object has no attribute '{name}'", name=name, obj=module)


def _table(module: Module, table: str) -> dict[str, Any]:
    if table not in module.__dict__:
        raise AttributeError(f"cannot assign {table[1:]} before Module.__init__() call")
    members: dict[str, Any] = module.__dict__[table]
    return members


def store(module: Module, table: str, name: str, value: Any) -> None:
    for hook in list(hooks.registration[table].values()):
        if (replacement := hook(module, name, value)) is not None:
            value = replacement
    _table(module, table)[name] = value


def register(module: Module, table: str, name: str, value: Any, expected: type) -> None:
    """Add a member, or replace one of the same table."""
    members, role = _table(module, table), table[1:-1]
    if not isinstance(name, str):
        raise TypeError(f"a {role}'s name must be a string, not {type(name).__name__}")
    if not name or "." in name:
        raise KeyError(f"a {role}'s name cannot be empty or contain a dot, but got {name!r}")
    if name not in members and hasattr(module, name):
        raise KeyError(f"attribute '{name}' already exists")
    check_type(role, name, value, expected)
    store(module, table, name, value)


def check_type(role: str, name: str, value: Any, expected: type) -> None:
    if value is not None and not isinstance(value, expected):
        raise TypeError(
            f"cannot assign '{type(value).__name__}' as {role} '{name}' ({expected.__name__} or None expected)"
        )


def _claim(module: Module, table: str, name: str) -> None:
    """Free a name from wherever else it is in use."""
    _table(module, table)
    module.__dict__.pop(name, None)
    module._non_persistent_buffers_set.discard(name)
    for other in TABLES:
        if other != table and name in module.__dict__[other]:
            del module.__dict__[other][name]


def assign(module: Module, name: str, value: Any, module_class: type) -> None:
    """`module.name = value`. The value's type picks its table, or else the table that has the name keeps it."""
    own = module.__dict__
    if isinstance(value, Parameter):
        _claim(module, "_parameters", name)
        module.register_parameter(name, value)
    elif name in own.get("_parameters", ()):
        check_type("parameter", name, value, Parameter)
        module.register_parameter(name, value)
    elif isinstance(value, module_class):
        _claim(module, "_modules", name)
        store(module, "_modules", name, value)
    elif name in own.get("_modules", ()):
        check_type("child module", name, value, module_class)
        store(module, "_modules", name, value)
    elif isinstance(value, Buffer):
        module.register_buffer(name, value, value.persistent)
    elif name in own.get("_buffers", ()):
        check_type("buffer", name, value, Tensor)
        store(module, "_buffers", name, value)
    else:
        object.__setattr__(module, name, value)
