"""The declared functions that `facade` itself exports."""

import facade.functions as _functions  # noqa: F401 (runs the declarations)
from facade.core import declare as _declare

_exports = _declare.exports(_declare.TOP)
globals().update(_exports)
__all__ = list(_exports)
