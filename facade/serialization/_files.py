"""Paths and file objects, and replacing a file in one step."""

from __future__ import annotations

import errno
import os
import secrets
import stat
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from typing import IO, Any, TypeGuard

Path = str | os.PathLike[str]
FileLike = Path | IO[bytes]


def is_path(f: object) -> TypeGuard[Path]:
    return isinstance(f, (str, os.PathLike))


def opened(f: Any, mode: str) -> AbstractContextManager[IO[bytes]]:
    """Open a path. A file object is left open."""
    if is_path(f):
        return open(f, mode)
    needed = "read" if "r" in mode else "write"
    if not hasattr(f, needed):
        raise AttributeError(f"expected a path or a binary file object, but a {type(f).__name__} has no {needed}()")
    return nullcontext(f)


def bytes_left(file: IO[bytes]) -> int:
    start = file.tell()
    file.seek(0, os.SEEK_END)
    end = file.tell()
    file.seek(start)
    return end - start


@contextmanager
def replacing(path: Path) -> Iterator[str]:
    """Gives a path to write to, whose contents replace `path` only if the block succeeds."""
    if os.path.exists(path) and not os.path.isfile(path):  # A device or a pipe must not be replaced.
        yield os.fspath(path)
        return
    target = os.path.realpath(path)
    folder, name = os.path.split(target)
    if not os.path.isdir(folder):
        raise RuntimeError(f"Parent directory {folder} does not exist; create it before saving {name} there")
    if os.path.exists(target) and not os.access(target, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), os.fspath(path))

    draft = os.path.join(folder, f".{name[:48]}.{secrets.token_hex(4)}.tmp")
    open(draft, "xb").close()
    try:
        permissions = stat.S_IMODE(os.stat(target if os.path.exists(target) else draft).st_mode)
        os.chmod(draft, permissions | stat.S_IWUSR)
        yield draft
        with open(draft, "ab") as written:
            os.fsync(written.fileno())
        os.chmod(draft, permissions)
        os.replace(draft, target)
    except BaseException:
        with suppress(OSError):
            os.remove(draft)
        raise
