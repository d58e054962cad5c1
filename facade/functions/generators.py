"""Seeds, and the state of random number generators."""

from __future__ import annotations

import secrets

import numpy as np

from facade.core.declare import TOP, composite
from facade.core.tensor import Tensor, wrap
from facade.runtime import devices, dtypes
from facade.runtime.devices import DeviceLike
from facade.runtime.pending import current
from facade.runtime.random import Stream
from facade.runtime.recording import read
from facade.runtime.traces import TraceError
from facade.runtime.values import from_host

_UNSEEDED = 0x5EED
_STATE = np.dtype("<u8")


class Generator:
    """A stream of random numbers of its own, for the `generator=` argument. One serves every device."""

    __module__ = "facade"

    def __init__(self, device: DeviceLike = "cpu") -> None:
        self.device = devices.device(device)
        self._stream = Stream(_UNSEEDED)

    def manual_seed(self, seed: int) -> Generator:
        if current.recorder.symbolic and current.recorder.replayed:
            raise TraceError("a replay cannot seed a generator; call manual_seed outside the traced function")
        self._stream.reset(int(seed))
        return self

    def seed(self) -> int:
        """Reseed from the operating system, and return the seed."""
        return self.manual_seed(secrets.randbits(64)).initial_seed()

    def initial_seed(self) -> int:
        return self._stream.seed

    def get_state(self) -> Tensor:
        """16 bytes: the seed, then the number of draws, each as a little-endian 64-bit integer."""
        return wrap(from_host(np.array([self._stream.seed, self._stream.draws], _STATE).view(np.uint8)))

    def set_state(self, new_state: Tensor) -> Generator:
        if not isinstance(new_state, Tensor) or new_state.dtype is not dtypes.uint8:
            raise TypeError("a generator's state must be a uint8 tensor, as get_state() returns")
        if new_state.shape != (16,):
            raise RuntimeError(
                f"a generator's state has 16 bytes, but this has {new_state.numel()}; "
                "PyTorch's states cannot be used, because its random numbers are different"
            )
        self._stream.reset(*np.array(read(new_state._value())).view(_STATE).tolist())
        return self

    def clone_state(self) -> Generator:
        """A separate generator that will draw the same numbers."""
        return Generator(self.device).set_state(self.get_state())


default_generator = Generator()
default_generator.seed()


def next_key(generator: Generator | None = None) -> tuple[int, int]:
    """The argument for a kernel's `Key` parameter."""
    if generator is not None and not isinstance(generator, Generator):
        raise TypeError(f"generator must be a facade.Generator, not {type(generator).__name__}")
    return (generator or default_generator)._stream.take()


@composite(at=TOP)
def manual_seed(seed: int) -> Generator:
    """Seed the default generator. A seed gives the same numbers at every run, but not PyTorch's numbers."""
    return default_generator.manual_seed(seed)


@composite(at=TOP)
def seed() -> int:
    """Seed the default generator from the operating system, and return the seed."""
    return default_generator.seed()


@composite(at=TOP)
def initial_seed() -> int:
    """The default generator's seed."""
    return default_generator.initial_seed()


@composite(at=TOP)
def get_rng_state() -> Tensor:
    """The default generator's state."""
    return default_generator.get_state()


@composite(at=TOP)
def set_rng_state(new_state: Tensor) -> None:
    """Restore a state that `get_rng_state` gave."""
    default_generator.set_state(new_state)
