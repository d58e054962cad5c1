"""Takes the library's frames out of tracebacks, so that they end at the user's line.

`FACADE_FULL_TRACEBACKS=1` in the environment keeps them all, to debug the library itself.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from traceback import walk_stack
from types import TracebackType
from typing import Any

from facade.runtime.interrupts import uninterrupted
from facade.runtime.ipython import running_shell
from facade.runtime.sites import PACKAGE

# What the library calls. These packages' frames go too, but only beneath one of its own.
_HELPERS = sys.stdlib_module_names | {"jax", "jaxlib", "ml_dtypes", "numpy", "opt_einsum"}


def _wanted_in_full() -> bool:
    return os.environ.get("FACADE_FULL_TRACEBACKS", "").lower() not in ("", "0", "false")


def users_frames(frames: TracebackType | None) -> TracebackType | None:
    """A traceback of the user's own frames. Those of a hook or a `forward` that the library called stay."""
    if _wanted_in_full():
        return frames
    # An error that JAX raised and handled by itself has none of the library's frames, but lay beneath them.
    callers = walk_stack(frames.tb_frame) if frames is not None else ()
    kept, entered = [], any(frame.f_code.co_filename.startswith(PACKAGE) for frame, _ in callers)
    while frames is not None:
        frame = frames.tb_frame
        if frame.f_code.co_filename.startswith(PACKAGE):
            entered = True
        elif not (entered and str(frame.f_globals.get("__name__")).partition(".")[0] in _HELPERS):
            kept.append(frames)
        frames = frames.tb_next
    for entry in reversed(kept):
        frames = TracebackType(frames, entry.tb_frame, entry.tb_lasti, entry.tb_lineno)
    return frames


def trim(error: BaseException) -> None:
    """Shorten the error's traceback, and those of the errors that led to it.

    After this a bare `raise` adds no frame for the function that it is in.
    """
    # During a derivative, JAX gives even Ctrl-C a cause: the place that the current operation came from.
    if isinstance(error, KeyboardInterrupt) and type(error.__cause__).__name__ == "JaxStackTraceBeforeTransformation":
        error.__cause__ = None
    seen = set()
    link: BaseException | None = error
    while link is not None and id(link) not in seen:
        seen.add(id(link))
        link.__traceback__ = users_frames(link.__traceback__)
        context = link.__context__
        if context is not None and context.__traceback__ and not users_frames(context.__traceback__):
            link.__suppress_context__ = True  # The library raised and handled that one by itself.
        link = link.__cause__ or (None if link.__suppress_context__ else context)


def trim_in_ipython() -> None:
    """Have a running IPython trim every traceback that it shows, unless it has someone else's handler."""
    shell = running_shell()
    if shell is not None and not shell.custom_exceptions:
        shell.set_custom_exc((Exception, KeyboardInterrupt), _show)


def _show(shell: Any, kind: type[BaseException], error: BaseException, frames: Any, tb_offset: Any = None) -> None:
    def show() -> None:
        trim(error)
        shell.showtraceback((kind, error, error.__traceback__), tb_offset=tb_offset)

    with suppress(KeyboardInterrupt):  # IPython would drop this handler for good if a second Ctrl-C got out.
        uninterrupted(show)
