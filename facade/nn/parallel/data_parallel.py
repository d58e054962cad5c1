"""Data parallelism within one process."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from facade.modules.module import Module
from facade.runtime.devices import DeviceLike
from facade.sharding._data_parallel import DataParallel

__all__ = ["DataParallel", "data_parallel"]


def data_parallel(
    module: Module,
    inputs: Any,
    device_ids: Sequence[DeviceLike] | None = None,
    output_device: DeviceLike | None = None,
    dim: int = 0,
    module_kwargs: dict[str, Any] | None = None,
) -> Any:
    """Call `module` once as `DataParallel` would. `inputs` is one argument, or a tuple of them."""
    arguments = inputs if isinstance(inputs, tuple) else () if inputs is None else (inputs,)
    return DataParallel(module, device_ids, output_device, dim)(*arguments, **module_kwargs or {})
