"""Helpers for tests of code that uses facade."""

from facade.testing._closeness import assert_allclose, assert_close
from facade.testing._samples import make_tensor

__all__ = ["assert_allclose", "assert_close", "make_tensor"]
