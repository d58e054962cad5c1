"""Writes the type stubs and the reference page from the operator declarations. Run it as `make generate`."""

from __future__ import annotations

import builtins
import inspect
import re
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import facade
from facade.core import declare, kernels
from facade.core.declare import Place, Published
from tools.reexports import REEXPORTING, reexport_stub

ROOT = Path(__file__).resolve().parent.parent
NOTICE = "Generated from the operator declarations by `make generate`. Do not edit."
STUBS = {
    Place.TOP: "facade/_operators.pyi",
    Place.METHOD: "facade/core/methods.pyi",
    Place.FUNCTIONAL: "facade/nn/functional.pyi",
    Place.LINALG: "facade/linalg.pyi",
    Place.FFT: "facade/fft.pyi",
    Place.SPECIAL: "facade/special.pyi",
}
TITLES = {
    Place.TOP: "facade",
    Place.METHOD: "Tensor",
    Place.FUNCTIONAL: "nn.functional",
    Place.LINALG: "linalg",
    Place.FFT: "fft",
    Place.SPECIAL: "special",
}
# Names that `public_signature` brings in, and which a declaring module need not import.
HOMES = {
    "Any": "typing",
    "Tensor": "facade.core.tensor",
    "dtype": "facade.runtime.dtypes",
    "Number": kernels.__name__,
}


class Stub:
    """One stub file. It imports each name that an annotation uses from the module that used it."""

    def __init__(self, defined: set[str]) -> None:
        self.defined = defined
        self.imports: dict[str, tuple[str, str, object]] = {}

    def name_for(self, name: str, module: str) -> str:
        home = HOMES.get(name, module)
        if name == "None" or (name in vars(builtins) and name not in self.defined):
            return name
        if name in vars(builtins):
            home = "builtins"
        meaning = getattr(sys.modules[home], name)
        alias = f"_{name}" if name in self.defined else name
        while self.imports.setdefault(alias, (home, name, meaning))[2] is not meaning:
            alias += "_"
        return alias

    def annotation(self, text: Any, module: str) -> str:
        if not isinstance(text, str):
            return self.name_for("Any", module)
        words = r"""(?P<text>'[^']*'|"[^"]*")|(?<![.\w])[A-Za-z_]\w*"""
        return re.sub(words, lambda word: word["text"] or self.name_for(word[0], module), text)

    def definition(self, name: str, published: Published, method: bool) -> list[str]:
        function, module = published
        if isinstance(function, property):
            lines = ["@property", *self.definition(name, Published(function.fget, module), True)]
            setter = self.definition(name, Published(function.fset, module), True) if function.fset else []
            return lines + ([f"@{name}.setter", *setter] if setter else [])
        if inspect.isclass(function) and getattr(sys.modules[module], function.__name__, None) is function:
            alias = f"_{function.__name__}"
            self.imports[alias] = (module, function.__name__, function)
            return [f"{name} = {alias}"]
        if not inspect.isfunction(function):
            return [f"{name}: {self.name_for('Any', module)}"]

        signature = inspect.signature(function)
        parameters = [
            p.replace(annotation=Source(self.annotation(p.annotation, module)), default=short_default(p.default))
            for p in signature.parameters.values()
        ]
        if method:
            parameters[0] = inspect.Parameter("self", parameters[0].kind)
        returns = Source(self.annotation(signature.return_annotation, module))
        head = f"def {name}{signature.replace(parameters=parameters, return_annotation=returns)}:"
        return [head, f'    """{summary(function)}"""'] if function.__doc__ else [f"{head} ..."]


class Source(str):
    """Text that prints as it is inside a signature."""

    def __repr__(self) -> str:
        return str(self)


def short_default(default: Any) -> Any:
    plain = default is None or default is inspect.Parameter.empty or type(default) in (bool, int, float, str)
    return default if plain and "inf" not in repr(default) else Source("...")


def summary(function: Any) -> str:
    return " ".join((inspect.getdoc(function) or "").split("\n\n")[0].split()).replace("\\", "\\\\").rstrip('"')


def stub_text(place: Place) -> str:
    entries = dict(sorted(declare.namespaces[place].items()))
    stub, method = Stub(set(entries)), place is Place.METHOD
    body = [line for name, published in entries.items() for line in stub.definition(name, published, method)]
    imports = sorted(
        f"from {home} import {name}" + (f" as {alias}" if alias != name else "")
        for alias, (home, name, _) in stub.imports.items()
    )
    if method:
        body = ["class TensorMethods:", *(f"    {line}" for line in body)]
    header = [f"# {NOTICE}", '# mypy: disable-error-code="override, misc, assignment"']
    return "\n".join([*header, *imports, "", *body, ""])


def reference_lines() -> Iterator[str]:
    yield f"<!-- {NOTICE} -->\n# Operator reference\n"
    yield "Arguments and behaviour follow PyTorch. A name that ends in `_` writes its result into its first argument."
    for place, title in TITLES.items():
        yield f"\n## {title}\n\n| name and arguments | what it gives |\n|---|---|"
        for name, (function, _) in sorted(declare.namespaces[place].items()):
            shared = place is Place.METHOD and declare.namespaces[Place.TOP].get(name, [None])[0] is function
            if name.startswith("_"):
                continue
            arguments = ""
            if inspect.isfunction(function):
                parameters = list(inspect.signature(function).parameters.values())[place is Place.METHOD :]
                plain = [p.replace(annotation=p.empty, default=short_default(p.default)) for p in parameters]
                arguments = str(inspect.Signature(plain))
            text = f"`facade.{name}`, as a method." if shared else summary(function)
            yield f"| `{name}{arguments}` | {text.replace('|', '&#124;')} |"


def generated_files() -> dict[Path, str]:
    files = {ROOT / path: stub_text(place) for place, path in STUBS.items()}
    types = "".join(f"{name}: type[tuple[Any, ...]]\n" for name in facade.return_types.__all__)
    files[ROOT / "facade/return_types.pyi"] = f"# {NOTICE}\nfrom typing import Any\n\n{types}"
    for package in REEXPORTING:
        text = reexport_stub(package)
        files[Path(inspect.getfile(sys.modules[package])).resolve().with_suffix(".pyi")] = f"# {NOTICE}\n{text}"
    files[ROOT / "docs/reference.md"] = "\n".join(reference_lines()) + "\n"
    return files


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
