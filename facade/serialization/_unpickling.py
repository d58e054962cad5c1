"""Reads a checkpoint's pickle, either trusting it or letting it call only what is known to be harmless."""

from __future__ import annotations

import pickle
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from typing import IO, Any

from facade.core.declare import result_types
from facade.core.tensor import Tensor
from facade.modules.parameter import Parameter, UninitializedBuffer, UninitializedParameter
from facade.runtime import devices, dtypes
from facade.runtime.values import Size
from facade.serialization._errors import CorruptCheckpointError, ForbiddenContentError, UnsupportedCheckpointError
from facade.serialization._names import from_torch_path, is_under
from facade.serialization._rebuilding import STAND_INS

SafeGlobal = Callable[..., Any] | tuple[Callable[..., Any], str]
_safe: list[SafeGlobal] = []


def add_safe_globals(safe_globals: Iterable[SafeGlobal]) -> None:
    """Let `weights_only` loading use these classes and functions. A pair gives one with its path in the file."""
    _safe.extend(safe_globals)


def get_safe_globals() -> list[SafeGlobal]:
    """What has been allowed with `add_safe_globals` or `safe_globals`."""
    return list(dict.fromkeys(_safe))


def clear_safe_globals() -> None:
    """Undo every `add_safe_globals`."""
    _safe.clear()


@contextmanager
def safe_globals(safe_globals: Iterable[SafeGlobal]) -> Iterator[None]:
    """`add_safe_globals`, for the length of a block."""
    added = list(safe_globals)
    _safe.extend(added)
    try:
        yield
    finally:
        for entry in added:
            with suppress(ValueError):
                _safe.remove(entry)


def _latin1(text: str, encoding: str) -> bytes:
    """How protocol 2 spells bytes."""
    if encoding != "latin1":
        raise CorruptCheckpointError(f"bytes are stored in the encoding {encoding!r}")
    return text.encode("latin1")


# Given a number, `bytes` and `bytearray` would allocate as much memory as the file asks for.
_HARMLESS: dict[str, Any] = {
    "_codecs.encode": _latin1,
    "builtins.bytes": lambda data=b"": bytes(memoryview(data)),
    "builtins.bytearray": lambda data=b"": bytearray(memoryview(data)),
    "builtins.complex": complex,
    "builtins.frozenset": frozenset,
    "builtins.set": set,
    "collections.Counter": Counter,
    "collections.OrderedDict": OrderedDict,
}
_HARMLESS_CLASSES = (Tensor, Parameter, UninitializedParameter, UninitializedBuffer, Size, devices.device)


def _counterpart(module: str, name: str) -> Any:
    if module == "torch.return_types" and name in result_types:
        return lambda items, extra_fields: result_types[name](*items)
    return STAND_INS.get(f"{module}.{name}") or from_torch_path(module, name)


# The unpickler that is written in Python lets each opcode be checked, and does not size its memo as the file says.
class RestrictedUnpickler(pickle._Unpickler):
    """Builds tensors, plain containers and what `safe_globals` allows, and nothing else."""

    dispatch = dict(pickle._Unpickler.dispatch)
    stack: list[Any]
    read: Callable[[int], bytes]
    allowed: dict[str, Any]

    def __init__(self, file: IO[bytes], **options: Any) -> None:
        super().__init__(file, **options)
        pairs = (
            item if isinstance(item, tuple) else (item, f"{item.__module__}.{item.__qualname__}") for item in _safe
        )
        self.allowed = {path: item for item, path in pairs}

    def find_class(self, module: str, name: str) -> Any:
        path = f"{'builtins' if module == '__builtin__' else module}.{name}"
        for table in (self.allowed, _HARMLESS, STAND_INS):
            if path in table:
                return table[path]
        if is_under(module, "torch"):
            found = _counterpart(module, name)
            if module == "torch.return_types" and name in result_types or isinstance(found, dtypes.dtype):
                return found
            if any(found is known for known in (*_HARMLESS_CLASSES, *self.allowed.values())):
                return found
        raise _forbidden(f"the file uses {path}", name)

    def _load_build(self) -> None:
        # Setting the state of anything else could change a class or a dtype for the whole process.
        kind = type(self.stack[-2])
        if kind not in (OrderedDict, Counter, *self.allowed.values()):
            raise _forbidden(f"the file sets the state of a {kind.__module__}.{kind.__qualname__}", kind.__name__)
        self.load_build()  # type: ignore[attr-defined]

    def _load_bytearray(self) -> None:
        self.stack.append(bytearray(self.read(int.from_bytes(self.read(8), "little"))))

    dispatch[pickle.BUILD[0]] = _load_build  # type: ignore[assignment]
    dispatch[pickle.BYTEARRAY8[0]] = _load_bytearray  # type: ignore[assignment]


def _forbidden(what: str, name: str) -> ForbiddenContentError:
    return ForbiddenContentError(
        f"Weights only load failed: {what}, which could run any code. If you trust the file, allow that with "
        f"facade.serialization.add_safe_globals([{name}]), or load it with weights_only=False"
    )


def trusting_unpickler(pickle_module: Any) -> type[Any]:
    """The module's own unpickler, with facade in PyTorch's place."""

    class Unpickler(pickle_module.Unpickler):
        def find_class(self, module: str, name: str) -> Any:
            return _counterpart(module, name) if is_under(module, "torch") else super().find_class(module, name)

    return Unpickler


def unpickle(kind: type[Any], file: IO[bytes], resolve: Callable[[Any], Any], options: dict[str, Any]) -> Any:
    """Read one pickle. `resolve` gives the object for each persistent id."""
    # On a class, which only the collector can free, `resolve` would keep the whole checkpoint in memory.
    unpickler = type("Unpickler", (kind,), {"persistent_load": lambda self, key: self.resolve(key)})(file, **options)
    unpickler.resolve = resolve
    # Where the file runs its own code, most errors are that code's.
    damage = Exception if issubclass(kind, RestrictedUnpickler) else (pickle.UnpicklingError, EOFError)
    try:
        return unpickler.load()
    except (CorruptCheckpointError, ForbiddenContentError, UnsupportedCheckpointError, OSError):
        raise
    except damage as error:
        raise CorruptCheckpointError(f"its pickle is truncated or corrupt ({error!r})") from error
