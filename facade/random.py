"""Seeding, saving and restoring the default random number generator."""

import contextlib as _contextlib
import typing as _typing
from collections import abc as _abc

from facade.functions.generators import (
    Generator,
    default_generator,
    get_rng_state,
    initial_seed,
    manual_seed,
    seed,
    set_rng_state,
)

__all__ = [
    "Generator",
    "default_generator",
    "fork_rng",
    "get_rng_state",
    "initial_seed",
    "manual_seed",
    "seed",
    "set_rng_state",
]


@_contextlib.contextmanager
def fork_rng(devices: _typing.Any = None, enabled: bool = True, device_type: str = "cuda") -> _abc.Iterator[None]:
    """Restore the default generator's state on leaving. One generator serves all devices, so all are restored."""
    state = get_rng_state()
    try:
        yield
    finally:
        if enabled:
            set_rng_state(state)
