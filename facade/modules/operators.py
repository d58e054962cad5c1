"""The operators that layers are made of: `F` holds those of `nn.functional`, and `ops` those of the top level."""

from __future__ import annotations

from types import SimpleNamespace
from typing import Any

import facade.functions  # noqa: F401 (runs the declarations)
from facade.core.declare import FUNCTIONAL, TOP, exports

F: Any = SimpleNamespace(**exports(FUNCTIONAL))
ops: Any = SimpleNamespace(**exports(TOP))
