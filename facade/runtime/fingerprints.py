"""Names a traced CPU program, so that the cache on disk can find it before it is tuned and lowered.

A wrong match would give wrong numbers. So a fingerprint covers the steps, the constants, JAX's settings and the code
that tunes them, and a program has none if anything in it is not known to print whole.
"""

from __future__ import annotations

import enum
import hashlib
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import jax
import numpy as np
from jax import lax
from jax.interpreters import ad

from facade.runtime.cipher import draw_p
from facade.runtime.cpu import lanes
from facade.runtime.gaussian import quantile_p
from facade.runtime.listings import Lister, Listing, Variable, is_ordinary, listing_of
from facade.runtime.selection import select_p

# A primitive is known by its name, and another library's could have any name and any lowering. Those of `lax.linalg`
# are left out too: lowering one is what loads LAPACK.
_PRIMITIVES = {draw_p, quantile_p, select_p, ad.add_jaxvals_p}
_PRIMITIVES.update(p for p in vars(lax).values() if type(p) is type(lax.add_p))
# A release's number would not show an edit.
_SOURCES = [hashlib.sha256(path.read_bytes()).hexdigest() for path in sorted(Path(__file__).parent.rglob("*.py"))]
_PRINT_WHOLE = (type(None), bool, int, float, str)


class _Opaque(Exception):
    """Two different values of this kind might print alike."""


def fingerprint(closed: Any) -> str | None:
    """Equal for two jaxprs only if they compile to programs that do the same."""
    if not _SOURCES or not is_ordinary(closed.jaxpr):
        return None
    try:
        return f"{_SOURCES} {lanes.are_available()} {jax.config.values} {_listed(listing_of(closed))}"
    except _Opaque:
        return None


def _listed(listing: Listing) -> str:
    numbers: defaultdict[Variable, int] = defaultdict(lambda: len(numbers))

    def names(variables: Iterable[Variable]) -> list[int]:
        return [numbers[variable] for variable in variables]

    lines = [str(names(listing.inputs))]
    for step in listing.steps:
        if step.primitive not in _PRIMITIVES:
            raise _Opaque
        params = {name: _printed(param) for name, param in step.params.items()}
        lines.append(f"{names(step.results)} = {step.name} {params} {names(step.operands)}")
    lines.append(str(names(listing.outputs)))
    lines += (f"{variable.dtype.name} {variable.shape} {_checksum(variable.constant)}" for variable in numbers)
    return "\n".join(lines)


def _checksum(constant: Any) -> str:
    return "" if constant is None else hashlib.sha256(np.asarray(constant).tobytes()).hexdigest()


def _printed(param: Any) -> str:
    if type(param) in _PRINT_WHOLE or isinstance(param, (enum.Enum, np.dtype, np.integer)):
        return repr(param)
    if isinstance(param, (tuple, list)):
        return f"({', '.join(map(_printed, param))})"
    if isinstance(param, frozenset):
        return str(sorted(map(_printed, param)))
    if hasattr(param, "consts"):
        return _listed(listing_of(param))
    if hasattr(param, "eqns") and not param.constvars:  # How a scatter or a reduction combines two elements.
        lister, inputs = Lister(), [Variable(variable.aval) for variable in param.invars]
        return _listed(Listing(inputs, lister.steps, lister.inline(param, (), inputs, "")))
    raise _Opaque
