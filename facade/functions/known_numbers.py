"""Works out index arithmetic and comparisons on single elements at once, if their numbers are known.

The result of `i + 8` in `text[i : i + 8]`, or of `labels[i] == 3`, is about to be read, which would take a cut.
"""

from __future__ import annotations

import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from facade.core.elements import known_number
from facade.core.tensor import Tensor, wrap
from facade.runtime import dtypes
from facade.runtime.values import from_host

Rule = Callable[[Any, Any], Any]

_COMPARISONS: dict[str, Rule] = {name: getattr(operator, name) for name in ("eq", "ne", "lt", "le", "gt", "ge")}
RULES = _COMPARISONS | {"add": operator.add, "sub": operator.sub, "mul": operator.mul}
"""By operator symbol."""
_LIMIT = 2**63


def at_once(symbol: str, tensor: Tensor, other: Any, reflected: bool = False) -> Tensor | None:
    """None unless Python's own operator gives exactly what the kernel would."""
    spec = tensor._spec
    is_whole = spec.dtype is dtypes.int64
    if not (is_whole or (symbol in _COMPARISONS and spec.dtype in (dtypes.float32, dtypes.float64))):
        return None
    if (number := known_number(tensor)) is None:
        return None
    if isinstance(other, Tensor):
        other = known_number(other) if other._spec is spec else None
    elif type(other) not in ((int,) if is_whole else (int, float)) or not -_LIMIT <= other < _LIMIT:
        other = None
    elif not is_whole:
        other = np.array(other, spec.dtype._numpy).item()
    if other is None:
        return None
    result = RULES[symbol](other, number) if reflected else RULES[symbol](number, other)
    if not -_LIMIT <= result < _LIMIT:
        return None
    value = from_host(np.array(result, np.bool_ if symbol in _COMPARISONS else np.int64), spec.device)
    value.number = result
    return wrap(value)
