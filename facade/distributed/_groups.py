"""A group of processes, and the one way in which its members exchange tensors.

Ranks cut their pending work at different places, since one may print a loss that another never reads. So a collective
is never recorded: it runs the work that it needs, and is launched at once, in the order of the program's own calls.
"""

from __future__ import annotations

import threading
import zlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import jax
import numpy as np

from facade.core.modes import no_grad
from facade.core.tensor import Tensor, wrap
from facade.core.writes import write
from facade.distributed._channels import Channel, Kernel
from facade.distributed._rendezvous import Channels
from facade.distributed._waiting import DistBackendError, within
from facade.runtime import devices
from facade.runtime.recording import read
from facade.runtime.tiers import Cause
from facade.runtime.values import concrete, spec_of

_LABEL_BYTES = 200
_Batch = tuple[Channel, list[Any]]


class ProcessGroup:
    """Processes that run collectives together. `init_process_group` and `new_group` make these."""

    def __init__(self, channels: Channels, rank: int, backend: str, timeout: float) -> None:
        self._channels = channels
        self._ranks = channels["cpu"].ranks
        self._own = rank
        self._backend = backend
        self._timeout = timeout
        self._turn = threading.Lock()
        self._unusable: str | None = None

    def rank(self) -> int:
        """This process's position in the group."""
        return self._ranks.index(self._own)

    def size(self) -> int:
        return len(self._ranks)

    def name(self) -> str:
        """The backend's name."""
        return self._backend

    def __deepcopy__(self, memo: dict[int, Any]) -> ProcessGroup:
        return self

    def __reduce__(self) -> Any:
        raise TypeError("a process group cannot be pickled; save the model's state_dict() instead")

    def _exchange(
        self, name: str, kernel: Kernel, tensors: Sequence[Tensor], cause: Cause = Cause.READ, timeout: float = 0
    ) -> list[Tensor]:
        """Run `kernel` across the group, once for each dtype among `tensors`. Gives a new tensor for each."""
        devices.require_xla()
        values = [tensor._value() for tensor in tensors]
        batches: dict[Any, _Batch] = {}
        places = []
        for tensor, value in zip(tensors, values, strict=True):
            channel = self._channels.get(tensor.device.type, self._channels["cpu"])
            arrays = batches.setdefault(key := (channel, tensor.dtype), (channel, []))[1]
            places.append((key, len(arrays)))
            arrays.append(read(value, cause) if channel.on_host else tensor.detach().jax())

        done = dict(zip(batches, self._run(name, kernel, list(batches.values()), timeout), strict=True))
        results = []
        for value, (key, position) in zip(values, places, strict=True):
            array, spec = done[key][position], value.spec
            if not isinstance(array, np.ndarray):  # NCCL's device need not be the tensor's.
                with jax.enable_x64(True):
                    array = jax.device_put(array, devices.to_jax(spec.device))
            results.append(wrap(concrete(array, spec_of(array.shape, spec.dtype, spec.device))))
        return results

    def _run(self, name: str, kernel: Kernel, batches: Sequence[_Batch], timeout: float) -> list[list[Any]]:
        timeout = timeout or self._timeout
        where = f"{name} on rank {self._own}"
        contents = ", ".join(f"{arrays[0].dtype}[{sum(array.size for array in arrays)}]" for _, arrays in batches)
        label = f"{name} of {contents}" if batches else name
        with self._turn:
            if self._unusable is not None:
                raise DistBackendError(f"{where} cannot run, because {self._unusable}")
            self._unusable = f"an earlier {name} did not finish"
            try:
                labels, results = within(timeout, partial(self._run_if_agreed, label, kernel, batches))
            except TimeoutError:
                advice = "every rank must make the same collective calls, in the same order"
                raise DistBackendError(f"{where} timed out after {timeout:g} seconds; {advice}") from None
            except (ValueError, RuntimeError) as error:
                lost = any(word in str(error) for word in ("Connection", "Read error", "Broken pipe", "Socket"))
                cause = "another process of the group has died or exited" if lost else "XLA could not finish it"
                raise DistBackendError(f"{where} failed, because {cause}: {' '.join(str(error).split())}") from None
            self._unusable = None
        if results is None:
            calls = "; ".join(f"rank {rank} is in {text}" for rank, text in zip(self._ranks, labels, strict=True))
            raise DistBackendError(f"the ranks' collectives do not match: {calls}")
        return results

    def _run_if_agreed(
        self, label: str, kernel: Kernel, batches: Sequence[_Batch]
    ) -> tuple[list[str], list[list[Any]] | None]:
        """The ranks first compare what they are about to do. Gloo would mix up unlike collectives, or abort."""
        text = label.encode()
        header = text[:_LABEL_BYTES].ljust(_LABEL_BYTES) + zlib.crc32(text).to_bytes(4)
        headers = [row.tobytes() for row in self._channels["cpu"].gather(np.frombuffer(header, np.uint8))]
        labels = [each[:_LABEL_BYTES].decode(errors="replace").rstrip() for each in headers]
        if set(headers) != {header}:
            return labels, None
        return labels, [channel.run(kernel, arrays) for channel, arrays in batches]


def overwrite(tensors: Sequence[Tensor], results: Sequence[Tensor]) -> None:
    """Change the contents of each tensor. As with a write to `.data`, the tape does not see it."""
    with no_grad():
        for tensor, result in zip(tensors, results, strict=True):
            place = tensor._spec.device
            if place is result._spec.device and not isinstance(place, devices.Mesh):
                write(tensor, result)  # This records nothing, so the next step's program stays the same.
            else:
                tensor.copy_(result)
