"""`nn.DataParallel`."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from itertools import chain
from typing import Any, Self

from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.runtime import devices
from facade.runtime.devices import DeviceLike, Mesh
from facade.sharding._modules import place, split_batches
from facade.tracing import trees


class DataParallel(Module):
    """Runs `module` with its batch split along `dim` over `device_ids`, by default all devices of the best type.

    The module's Python runs once, on the whole batch, so the results are those of one device. They stay spread over
    the devices, and can be used with tensors on any of them. With only a CPU, this just calls the module.
    """

    def __init__(
        self,
        module: Module,
        device_ids: Sequence[DeviceLike] | None = None,
        output_device: DeviceLike | None = None,
        dim: int = 0,
    ) -> None:
        super().__init__()
        self.module, self.dim = module, dim
        self.device_ids: list[int] = []
        if not devices.has_one_device():
            chosen = Mesh(device_ids or None).devices
            self.device_ids = [each.index or 0 for each in chosen]
            self.src_device_obj = chosen[0]
            self.output_device = devices.present(chosen[0] if output_device is None else output_device).index or 0
            self._gather_on = None if output_device is None else devices.present(output_device)
            self._claim()

    def _home(self) -> devices.device:
        """Where the module runs. It is worked out from plain attributes, so that a saved model loads."""
        first = self.src_device_obj
        return _mesh(first.type, *self.device_ids) if len(self.device_ids) > 1 else first

    def _current_place(self) -> devices.device | None:
        return next((tensor.device for tensor in chain(self.parameters(), self.buffers())), None)

    def _claim(self) -> devices.device:
        """Bring the module to its devices, unless it is there."""
        home = self._home()
        if self._current_place() not in (None, home):
            if isinstance(home, Mesh):
                place(self.module, home, lambda parameter: ())
            else:
                self.module.to(home)
        return home

    def _apply(self, fn: Callable[[Tensor], Tensor], recurse: bool = True) -> Self:
        """Scripts call `.cuda()` on the wrapper, and mean all of its devices."""
        super()._apply(fn, recurse)
        if self.device_ids and self._current_place() == self.src_device_obj:
            self._claim()
        return self

    def forward(self, *inputs: Any, **kwargs: Any) -> Any:
        if not self.device_ids:
            return self.module(*inputs, **kwargs)
        home = self._claim()
        arguments = (inputs, kwargs)
        inputs, kwargs = (
            split_batches(arguments, home, "data", self.dim) if isinstance(home, Mesh) else _to(arguments, home)
        )
        output = self.module(*inputs, **kwargs)
        return (
            output if self._gather_on is None or devices.covers(home, self._gather_on) else _to(output, self._gather_on)
        )


@cache
def _mesh(type: str, *indices: int) -> Mesh:
    return Mesh([devices.device(type, index) for index in indices])


def _to(tree: Any, device: devices.device) -> Any:
    return trees.map_leaves(lambda leaf: leaf.to(device) if isinstance(leaf, Tensor) else leaf, tree)
