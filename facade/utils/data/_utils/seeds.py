"""Shuffling is done by NumPy, seeded from a facade generator, so that it records no operation."""

from __future__ import annotations

import numpy as np

from facade.functions.generators import Generator, next_key


def draw_seed(generator: Generator | None) -> int:
    """A 62-bit seed. It costs the generator one draw."""
    high, low = next_key(generator)
    return (high << 32 | low) >> 2


def numpy_generator(generator: Generator | None) -> np.random.Generator:
    return np.random.default_rng(draw_seed(generator))
