"""The named tuples that operators return."""

import facade.functions as _functions  # noqa: F401 (runs the declarations)
from facade.core.declare import result_types as _result_types

globals().update(_result_types)
__all__ = sorted(_result_types)
