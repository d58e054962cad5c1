"""Seeding GPUs. One generator serves every device, so these act on the default one, but only if there is a GPU."""

from __future__ import annotations

from collections.abc import Iterable

from facade.core.tensor import Tensor
from facade.cuda._devices import device_count, is_available, require_gpu
from facade.functions.generators import default_generator
from facade.runtime.devices import DeviceLike

__all__ = [
    "get_rng_state",
    "get_rng_state_all",
    "initial_seed",
    "manual_seed",
    "manual_seed_all",
    "seed",
    "seed_all",
    "set_rng_state",
    "set_rng_state_all",
]


def manual_seed(seed: int) -> None:
    """Seed the generator, if there is a GPU."""
    if is_available():
        default_generator.manual_seed(seed)


def seed() -> None:
    """Seed the generator from the operating system, if there is a GPU."""
    if is_available():
        default_generator.seed()


manual_seed_all, seed_all = manual_seed, seed


def initial_seed() -> int:
    """The generator's seed."""
    require_gpu()
    return default_generator.initial_seed()


def get_rng_state(device: DeviceLike = "cuda") -> Tensor:
    """The generator's state, which is the same for every `device`."""
    require_gpu()
    return default_generator.get_state()


def set_rng_state(new_state: Tensor, device: DeviceLike = "cuda") -> None:
    """Restore a state that `get_rng_state` gave, if there is a GPU."""
    if is_available():
        default_generator.set_state(new_state)


def get_rng_state_all() -> list[Tensor]:
    """The state, once for each GPU."""
    return [get_rng_state(index) for index in range(device_count())]


def set_rng_state_all(new_states: Iterable[Tensor]) -> None:
    """Restore what `get_rng_state_all` gave."""
    for index, state in enumerate(new_states):
        set_rng_state(state, index)
