"""Keeps NumPy's matrix products from slowing the XLA program that runs next.

After a product that it shared out, OpenBLAS's threads spin for about a tenth of a second. They take the cores from
XLA's, and a program then runs at as little as half its speed.
"""

from __future__ import annotations

from contextlib import AbstractContextManager
from functools import cache
from typing import Any


@cache
def _libraries() -> Any:
    from threadpoolctl import ThreadpoolController  # It sets a variable in the environment, so it waits until needed.

    return ThreadpoolController().select(user_api="blas")


def on_one_thread() -> AbstractContextManager[Any]:
    """It holds for the whole process, from this call to the end of the block."""
    limit: AbstractContextManager[Any] = _libraries().limit(limits=1)
    return limit
