"""Keeps compiled programs on disk, so that a second run reaches full speed sooner.

JAX has a cache of its own, but its settings belong to the whole process and so to the user. This one is separate.
Each program is one file, which appears in one step and starts with a checksum. So processes need no lock, and a file
that is damaged, or that cannot be read or written, only costs a compilation.
"""

from __future__ import annotations

import hashlib
import os
import platform
import re
import tempfile
import warnings
import zlib
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any, NamedTuple

import jax
import numpy as np

from facade.runtime.counters import totals

DEFAULT_MEGABYTES = 1024
SUFFIX = ".facade-program"
_DIGEST_BYTES = 32
# A program's text and its file hold no Python callback, and no constant that JAX passes as an argument.
_NOT_IN_THE_TEXT = re.compile(r"callback|jax\.const")

# For each folder, how many more bytes this process may write before it looks at the folder's size again.
_allowance: dict[Path, int] = {}


class Key(NamedTuple):
    """What finds a program, and what loading it needs."""

    text: str
    in_tree: Any
    out_tree: Any


class Lowering:
    """A lowered program, and the options to compile it with."""

    def __init__(self, lowered: jax.stages.Lowered, options: dict[str, Any]) -> None:
        self._lowered, self.options = lowered, options

    def compile(self) -> Any:
        return self._lowered.compile(self.options)

    @cached_property
    def text(self) -> str:
        return self._lowered.as_text()

    @cached_property
    def key(self) -> Key | None:
        """None if the program cannot be kept."""
        if _NOT_IN_THE_TEXT.search(self.text):
            return None
        return Key(f"{self.options}{self.text}", self._lowered.in_tree, self._lowered.out_tree)


def compiled(lower: Callable[[], Lowering], target: Any, early_key: Callable[[], Key | None]) -> Any:
    """Lower a program for the JAX device `target` and compile it, unless it is in the cache.

    If it has an early key, then finding it takes no lowering. Otherwise its key is the lowered text.
    """
    limit = _limit()
    folder = _folder() if limit else None
    if folder is None:
        return lower().compile()
    from jax.experimental import serialize_executable

    lower = cache(lower)
    key = early_key() or lower().key
    if key is None:
        return lower().compile()
    setting = (_machine(), target.client.platform_version, target.device_kind, target.id, os.environ.get("XLA_FLAGS"))
    path = folder / (hashlib.sha256(f"{setting}{key.text}".encode()).hexdigest() + SUFFIX)
    with suppress(Exception):
        trees = key.in_tree, key.out_tree
        executable = serialize_executable.deserialize_and_load(_read(path), *trees, target.client, [target])
        totals.loads += 1
        return executable
    executable = lower().compile()
    if lower().key is not None:
        with suppress(Exception):
            _write(path, serialize_executable.serialize(executable)[0], limit)
    return executable


@cache
def _machine() -> tuple[Any, ...]:
    """A home folder may be shared by machines with different processors."""
    instructions = np.show_config("dicts").get("SIMD Extensions")
    return jax.__version__, jax.lib.__version__, platform.machine(), platform.python_version(), instructions


def _folder() -> Path | None:
    chosen = os.environ.get("FACADE_CACHE_DIR")
    if chosen is None:
        chosen = os.path.join(os.environ.get("XDG_CACHE_HOME") or "~/.cache", "facade")
    if not chosen:
        return None
    folder = Path(os.path.expanduser(chosen))
    try:
        folder.mkdir(0o700, parents=True, exist_ok=True)
    except OSError as error:
        if "FACADE_CACHE_DIR" in os.environ:
            warnings.warn(f"facade keeps no programs on disk: FACADE_CACHE_DIR is unusable: {error}", stacklevel=1)
        return None
    return folder


def _limit() -> int:
    given = os.environ.get("FACADE_CACHE_MB", "").strip() or str(DEFAULT_MEGABYTES)
    if not given.isdecimal():
        warnings.warn(f"FACADE_CACHE_MB must be a whole number, not {given!r}; using {DEFAULT_MEGABYTES}", stacklevel=1)
    return (int(given) if given.isdecimal() else DEFAULT_MEGABYTES) << 20


def _read(path: Path) -> bytes:
    with path.open("rb") as file:
        if hasattr(os, "getuid") and os.fstat(file.fileno()).st_uid != os.getuid():
            raise PermissionError("a program is machine code, so one that another user wrote is not run")
        digest, packed = file.read(_DIGEST_BYTES), file.read()
    if digest != _digest(path, packed):
        raise ValueError("the file is damaged")
    with suppress(OSError):
        os.utime(path)
    return zlib.decompress(packed)


def _digest(path: Path, packed: bytes) -> bytes:
    return hashlib.sha256(path.name.encode() + packed).digest()


def _write(path: Path, program: bytes, limit: int) -> None:
    packed, folder = zlib.compress(program, 1), path.parent
    handle, temporary = tempfile.mkstemp(SUFFIX, "partial-", folder)
    with open(handle, "wb") as file:
        file.write(_digest(path, packed) + packed)
    os.replace(temporary, path)
    _allowance[folder] = _allowance.get(folder, 0) - len(packed) - _DIGEST_BYTES
    if _allowance[folder] < 0:
        _allowance[folder] = limit // 16
        _shrink(folder, limit - _allowance[folder])


def _shrink(folder: Path, size: int) -> None:
    """Keep the most recently used programs that fit in `size` bytes. Other files in the folder are left alone."""
    files = []
    for path in folder.glob(f"*{SUFFIX}"):
        with suppress(OSError):  # Another process may be shrinking it too.
            status = path.stat()
            files.append((status.st_mtime_ns, status.st_size, path))
    for _, taken, path in sorted(files, reverse=True):
        size -= taken
        if size < 0:
            with suppress(OSError):
                path.unlink()
