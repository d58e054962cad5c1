"""Runs a script or a module as `python` would, so that its arguments, exit status and tracebacks are its own."""

from __future__ import annotations

import builtins
import importlib.util
import os
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import CodeType, ModuleType, TracebackType
from typing import Any, NoReturn

from facade.runner import aliases

USAGE = """usage: python -m facade script.py [arguments]
       python -m facade -m module [arguments]

Runs a PyTorch program on facade: `import torch` gives facade, in worker processes too."""


def _fail(message: str, status: int) -> NoReturn:
    print(message, file=sys.stderr)
    sys.exit(status)


def main(arguments: Sequence[str]) -> None:
    match arguments:
        case ["-h" | "--help", *_]:
            return print(USAGE)
        case ["-m", name, *rest]:
            prepare = _prepare_module
        case [name, *rest] if not name.startswith("-"):
            prepare = _prepare_script
        case _:
            _fail(USAGE, 2)
    program = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    sys.argv = [name, *rest]
    aliases.pass_on_to_children()
    try:
        code = prepare(name, program)
        sys.modules["__main__"] = program
        exec(code, vars(program))
    except BaseException:
        _report_as_the_programs_own()
        raise


def _prepare_script(name: str, program: ModuleType) -> CodeType:
    if not os.path.exists(name):
        _fail(f"python -m facade: can't open file {name!r}: no such file or directory", 2)
    path = os.path.abspath(name)
    packaged = PathFinder.find_spec("__main__", [path])  # Python also runs a folder or a zip file.
    if not sys.flags.safe_path:
        sys.path[0] = path if packaged else os.path.dirname(os.path.realpath(path))
    aliases.install()
    if packaged or os.path.isdir(path):
        return _code_of(packaged, path, program)
    loader = SourceFileLoader("__main__", path)
    vars(program).update(__file__=path, __loader__=loader, __cached__=None)
    return compile(loader.get_data(path), path, "exec", dont_inherit=True)


def _prepare_module(name: str, program: ModuleType) -> CodeType:
    aliases.install()
    if name.startswith("torch."):  # An alias has no code of its own to run.
        name = "facade" + name.removeprefix("torch")
    try:
        spec = importlib.util.find_spec(name)
        if spec is not None and spec.submodule_search_locations is not None:
            spec = importlib.util.find_spec(f"{name}.__main__")
    except ModuleNotFoundError as error:
        _fail(f"python -m facade: {error}", 1)
    code = _code_of(spec, name, program)
    sys.argv[0] = code.co_filename
    return code


def _code_of(spec: ModuleSpec | None, name: str, program: ModuleType) -> CodeType:
    loader: Any = spec and spec.loader
    if spec is None or not hasattr(loader, "get_code"):
        _fail(f"python -m facade: No module named {name} can be run", 1)
    vars(program).update(
        __file__=spec.origin, __loader__=loader, __cached__=spec.cached, __spec__=spec, __package__=spec.parent
    )
    code: CodeType = loader.get_code(spec.name)
    return code


def _report_as_the_programs_own() -> None:
    """Let Python report the uncaught exception and choose the exit status, but without this runner's frames."""
    report = sys.excepthook

    def trimmed(kind: type[BaseException], error: BaseException, frames: TracebackType | None) -> None:
        while frames is not None and frames.tb_frame.f_code is not main.__code__:
            frames = frames.tb_next
        while frames is not None and frames.tb_frame.f_code.co_filename == __file__:
            frames = frames.tb_next
        aliases.explain(error)
        sys.excepthook = report
        report(kind, error.with_traceback(frames), frames)

    sys.excepthook = trimmed
