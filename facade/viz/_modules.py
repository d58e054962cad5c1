"""A Module as a collapsible tree. It needs no script or style sheet, so it also shows in an untrusted notebook."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from html import escape

from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.modules.parameter import is_lazy
from facade.viz._describing import counted


def module_html(module: Module) -> str:
    """The module's tree as HTML, with shapes and parameter counts. No pending work is run."""
    if not isinstance(module, Module):
        raise TypeError(f"module_html takes a Module, not {type(module).__name__}")
    summary, body = _parts(module, ())
    tree = _details(summary, body, ' open=""')
    return f'<div style="font-family:monospace;line-height:1.5">{tree}</div>'


def _parts(module: Module, ancestors: tuple[int, ...]) -> tuple[str, str]:
    """The line that is always seen, and what opens beneath it."""
    title = f"<b>{escape(module._get_name())}</b>"
    if id(module) in ancestors:
        return f"{title} {_faint('contains itself')}", ""
    if settings := module.extra_repr():
        title += f"({escape(settings)})"
    rows = [_tensor_row(name, tensor, "" if tensor.requires_grad else "frozen") for name, tensor in _own(module)]
    rows += [_tensor_row(name, tensor, "buffer") for name, tensor in module.named_buffers(recurse=False)]
    rows += _children(module, (*ancestors, id(module)))
    return f"{title} {_faint(_parameter_count(module))}", "".join(rows)


def _own(module: Module) -> Iterator[tuple[str, Tensor]]:
    return module.named_parameters(recurse=False, remove_duplicate=False)


def _children(module: Module, ancestors: tuple[int, ...]) -> Iterator[str]:
    """A run of numbered children that look alike is shown once."""
    children = [(name, _parts(child, ancestors)) for name, child in module._modules.items() if child is not None]
    for (_, (summary, body)), run in itertools.groupby(children, lambda c: (c[0].isdigit() or c[0], c[1])):
        names = [escape(name) for name, _ in run]
        label = f"{names[0]}:" if len(names) == 1 else f"{names[0]}–{names[-1]}: {len(names)} ×"
        yield _details(f"{label} {summary}", body)


def _details(summary: str, body: str, state: str = "") -> str:
    if not body:
        return f'<div style="margin-left:1.1em">{summary}</div>'
    return f'<details{state}><summary>{summary}</summary><div style="margin-left:1.5em">{body}</div></details>'


def _tensor_row(name: str, tensor: Tensor, note: str) -> str:
    return _details(f"{escape(name)}: {'uninitialized' if is_lazy(tensor) else tensor._spec} {_faint(note)}", "")


def _parameter_count(module: Module) -> str:
    """Tied parameters count once."""
    parameters = [parameter for parameter in module.parameters() if not is_lazy(parameter)]
    frozen = sum(parameter.numel() for parameter in parameters if not parameter.requires_grad)
    total = counted(sum(parameter.numel() for parameter in parameters), "parameter") if parameters else ""
    return f"{total}, {frozen:,} frozen" if frozen else total


def _faint(text: str) -> str:
    return f'<span style="color:#808a99">{text}</span>' if text else ""
