"""Builds the Python function for each form of an operator.

`Signature.bind` costs as much as all the rest of recording, so the functions are generated
from source once, and Python itself binds their arguments. For `add`, the source is:

    def bound(input, other, *, alpha, out):
        if out is None: return _target(_subject, (input, other, alpha, ), ())
        if _mode.autocast is None: return _write_out(out, _target(_subject, (input, other, alpha, ), ()), _name)
        with _suspended(): return _write_out(out, _target(_subject, (input, other, alpha, ), ()), _name)
"""

from __future__ import annotations

import re
from collections.abc import Callable, Sequence
from functools import cache
from inspect import Parameter, Signature
from types import CodeType, FunctionType
from typing import Any

from facade.core import operators
from facade.core.autocasting import suspended
from facade.core.modes import mode
from facade.core.operators import Kind
from facade.core.writes import update, write_out
from facade.runtime.sites import GENERATED_FILENAME
from facade.runtime.tracebacks import trim

_MISSING: Any = object()
_NUMPY_NAMES = {"dim": "axis", "keepdim": "keepdims"}
_PUBLIC_TYPES = {
    "Array": "Tensor",
    "Raw": "Tensor",
    "Operand": "Tensor | Number",
    "Scalar": "Tensor | Number",
    "Offset": "int",
    "DType": "dtype",
}
_OUT = Parameter("out", Parameter.KEYWORD_ONLY, default=None, annotation="Any")


@cache
def _public_type(annotation: Any) -> Any:
    if not isinstance(annotation, str):
        return annotation
    return re.sub(r"\w+", lambda word: _PUBLIC_TYPES.get(word[0], word[0]), annotation)


def public_signature(function: Callable[..., Any]) -> Signature:
    """The signature that users see, with tensors in place of arrays."""
    own = Signature.from_callable(function)
    parameters = [p.replace(annotation=_public_type(p.annotation)) for p in own.parameters.values()]
    return own.replace(parameters=parameters, return_annotation=_public_type(own.return_annotation))


def with_out(signature: Signature) -> Signature:
    return signature.replace(parameters=[*signature.parameters.values(), _OUT])


def takes_numpy_names(signature: Signature) -> bool:
    return any(name in signature.parameters for name in _NUMPY_NAMES)


def operator_call(parameters: Sequence[operators.Parameter]) -> str:
    """Source that splits the arguments into operands and static arguments."""
    operands = "".join(f"{'*' * p.many}{p.name}, " for p in parameters if p.kind is not Kind.STATIC)
    static = "".join(
        f"len({p.name}), " if p.many else f"{p.name}, " for p in parameters if p.many or p.kind is Kind.STATIC
    )
    return f"_target(_subject, ({operands}), ({static}))"


def plain_call(signature: Signature) -> str:
    """Source that passes the arguments on as they are."""
    forms: dict[Any, str] = {
        Parameter.VAR_POSITIONAL: "*{0}",
        Parameter.KEYWORD_ONLY: "{0}={0}",
        Parameter.VAR_KEYWORD: "**{0}",
    }
    return f"_target({', '.join(forms.get(p.kind, '{0}').format(p.name) for p in signature.parameters.values())})"


def bind(name: str, signature: Signature, call: str, target: Any, subject: Any = None, finish: str = "") -> Any:
    """A function with this signature that evaluates `call`. `finish` is "", "out" or "inplace"."""
    parameters = list(signature.parameters.values())
    defaults = {p.name: p.default for p in parameters if p.default is not p.empty}
    positional = [p.name for p in parameters if p.kind <= Parameter.POSITIONAL_OR_KEYWORD]
    starred = next((p.name for p in parameters if p.kind is Parameter.VAR_POSITIONAL), "")
    keywords = [p.name for p in parameters if p.kind is Parameter.KEYWORD_ONLY]

    lines = []
    for own, alias in _NUMPY_NAMES.items():
        if own in signature.parameters and own != starred and alias not in signature.parameters:
            keywords.append(alias)
            defaults[alias] = _MISSING
            lines.append(f"if {alias} is not _MISSING: {own} = {alias}")
            # A required argument that has two names cannot be left to Python to check.
            for required in positional[positional.index(own) :] if own in positional else ():
                if required not in defaults:
                    defaults[required] = _MISSING
                    lines.append(
                        f"if {required} is _MISSING: raise TypeError(_name + '() needs an argument for {required}')"
                    )
    lines += _last_lines(call, finish, parameters)
    header = positional + ([f"*{starred}", *keywords] if starred or keywords else [])
    code = _compiled(f"def bound({', '.join(header)}):\n    try:\n        " + "\n        ".join(lines) + _ON_ERROR)

    scope = {"_target": target, "_subject": subject, "_name": name, **_SHARED}
    function: Any = FunctionType(code.replace(co_name=name, co_qualname=name), scope, name)
    function.__defaults__ = tuple(defaults[p] for p in positional if p in defaults)
    function.__kwdefaults__ = {p: defaults[p] for p in keywords if p in defaults}
    function.__signature__ = signature
    return function


def _last_lines(call: str, finish: str, parameters: Sequence[Parameter]) -> list[str]:
    """The forms that write into a tensor take no part in `autocast`."""
    if not finish:
        return [f"return {call}"]
    if finish == "out":
        lines, written = [f"if out is None: return {call}"], f"return _write_out(out, {call}, _name)"
    else:
        lines, written = [], f"return _update({parameters[0].name}, {call}, _name)"
    return [*lines, f"if _mode.autocast is None: {written}", f"with _suspended(): {written}"]


_SHARED = {
    "_MISSING": _MISSING,
    "_write_out": write_out,
    "_update": update,
    "_trim": trim,
    "_mode": mode,
    "_suspended": suspended,
}
# A `try` costs nothing until it catches. Other kinds of error are the library's own faults, and keep their frames.
_ON_ERROR = """
    except (RuntimeError, IndexError, TypeError, ValueError) as _error:
        _trim(_error)
        raise"""


@cache
def _compiled(source: str) -> CodeType:
    return next(c for c in compile(source, GENERATED_FILENAME, "exec").co_consts if isinstance(c, CodeType))
