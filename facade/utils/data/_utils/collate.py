"""Merging samples into a batch. Tensors are stacked by NumPy, so a batch is a plain input of the training step."""

from __future__ import annotations

import copy
from collections.abc import Callable, Mapping, MutableMapping, MutableSequence, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from facade.core.modes import mode
from facade.core.strided import host_array
from facade.core.tensor import Tensor, wrap
from facade.core.views import step_of
from facade.functions.factories import tensor
from facade.functions.joining import stack
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import HostArray, from_host

CollateMap = dict[type | tuple[type, ...], Callable[..., Any]]


def collate_tensor_fn(batch: Sequence[Tensor], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    spec = batch[0]._spec
    if all(
        isinstance(item, Tensor) and item._spec is spec and not (item._requires_grad and mode.taping) for item in batch
    ):
        return wrap(from_host(_stacked(batch), spec.device))
    _check_shapes(batch)
    return stack(batch)


def _stacked(batch: Sequence[Tensor]) -> HostArray:
    cell = batch[0]._cell
    rows = [_row_number(item) if item._cell is cell else None for item in batch]
    if None not in rows:
        return read(cell.value)[rows]  # type: ignore[index]
    return np.array([host_array(item) for item in batch], batch[0].dtype._numpy)


def _row_number(item: Tensor) -> int | None:
    """`i`, if the tensor is `whole[i]`. Most datasets give such samples, and one lookup then fetches a batch."""
    step = step_of(item)
    is_row = step is not None and step.previous is None and step.operator.name == "select" and step.static == (0,)
    return step.offsets[0] if step and is_row else None


def collate_numpy_array_fn(batch: Sequence[HostArray], *, collate_fn_map: CollateMap | None = None) -> Tensor:
    kind = batch[0].dtype
    if kind.kind in "SUO":
        raise _cannot_collate(kind)
    if not all(isinstance(item, np.ndarray) and item.dtype == kind for item in batch):
        return collate_tensor_fn([tensor(item) for item in batch])
    _check_shapes(batch)
    return wrap(from_host(np.array(batch, kind.newbyteorder("="))))


def _check_shapes(batch: Sequence[Any]) -> None:
    for position, item in enumerate(batch):
        if hasattr(item, "shape") and item.shape != batch[0].shape:
            raise RuntimeError(
                f"stack expects each tensor to be equal size, but sample 0 has the shape {list(batch[0].shape)} and "
                f"sample {position} has {list(item.shape)}; give the loader a collate_fn that pads them"
            )


def _cannot_collate(kind: object) -> TypeError:
    return TypeError(f"default_collate: batch must contain tensors, arrays, numbers, dicts or lists; found {kind}")


default_collate_fn_map: CollateMap = {
    Tensor: collate_tensor_fn,
    np.ndarray: collate_numpy_array_fn,
    (np.bool_, np.number): lambda batch, collate_fn_map=None: tensor(batch),
    float: lambda batch, collate_fn_map=None: tensor(batch, dtype=dtypes.float64),
    int: lambda batch, collate_fn_map=None: tensor(batch),
    (str, bytes): lambda batch, collate_fn_map=None: batch,
}


def collate(batch: Sequence[Any], *, collate_fn_map: CollateMap | None = None) -> Any:
    """Merge samples part by part. `collate_fn_map` has the function for each type that is not a container."""
    first, functions = batch[0], collate_fn_map or {}
    merge = functions.get(type(first)) or next((f for kind, f in functions.items() if isinstance(first, kind)), None)
    if merge is not None:
        return merge(batch, collate_fn_map=collate_fn_map)
    if isinstance(first, Mapping):
        return _like(first, {key: collate([item[key] for item in batch], collate_fn_map=functions) for key in first})
    if not isinstance(first, Sequence):
        raise _cannot_collate(type(first))
    if any(len(item) != len(first) for item in batch):
        raise RuntimeError(f"each element in list of batch should be of equal size, but got {list(map(len, batch))}")
    return _like(first, [collate(parts, collate_fn_map=functions) for parts in zip(*batch, strict=True)])


def _like(model: Any, contents: Any) -> Any:
    """`contents`, a dict or a list, in a container of `model`'s type where that is possible. A tuple gives a list."""
    if isinstance(model, tuple):
        return type(model)(*contents) if hasattr(model, "_fields") else contents
    with suppress(TypeError):
        if not isinstance(model, (MutableMapping, MutableSequence)):
            return type(model)(contents)
        twin = copy.copy(model)
        for key, part in contents.items() if isinstance(contents, dict) else enumerate(contents):
            twin[key] = part
        return twin
    return contents


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack the samples' tensors, arrays and numbers along a new first dimension, keeping their containers."""
    return collate(batch, collate_fn_map=default_collate_fn_map)


def default_convert(data: Any) -> Any:
    """Turn the NumPy arrays and numbers in one sample into tensors."""
    if isinstance(data, (np.ndarray, np.generic)):
        return data if data.dtype.kind in "SUO" else tensor(data)
    if isinstance(data, Mapping):
        return _like(data, {key: default_convert(part) for key, part in data.items()})
    if isinstance(data, Sequence) and not isinstance(data, (str, bytes)):
        return _like(data, list(map(default_convert, data)))
    return data
