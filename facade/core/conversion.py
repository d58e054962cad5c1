"""Turns Python and NumPy data into a private array of the dtype that PyTorch would choose."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from functools import reduce
from threading import Thread
from typing import Any

import numpy as np

from facade.core.methods import TensorMethods
from facade.runtime import dtypes
from facade.runtime.recording import read
from facade.runtime.values import HostArray

_PYTHON_NUMBERS = frozenset({bool, int, float, complex})
# One core can take longer to copy a batch than a GPU takes to train on it.
_BYTES_PER_THREAD, _MAX_THREADS, _CORES = 2 << 20, 4, os.cpu_count() or 1


def _copied(array: HostArray, dtype: np.dtype[Any]) -> HostArray:
    threads = min(_MAX_THREADS, _CORES // 2, array.nbytes // _BYTES_PER_THREAD)
    if threads < 2 or not array.flags.c_contiguous:
        return np.array(array, dtype, order="C")
    copy = np.empty(array.shape, dtype)
    own, *others = zip(*(np.array_split(np.asarray(x).ravel(), threads) for x in (copy, array)), strict=True)
    # A pool's threads would be missing in a fork, and refuse work once the main thread has ended.
    helpers = [Thread(target=np.copyto, args=pair) for pair in others]
    try:
        for helper in helpers:
            helper.start()
    except RuntimeError:  # Python is exiting, or may have no more threads.
        return np.array(array, dtype, order="C")
    np.copyto(*own)
    for helper in helpers:
        helper.join()
    return copy


def to_host_array(data: Any, dtype: dtypes.dtype | None = None) -> HostArray:
    """Always a copy, because JAX may read it after the caller has changed the original."""
    if isinstance(data, np.ndarray):
        own = dtypes.from_numpy(data.dtype if data.dtype.isnative else data.dtype.newbyteorder("="))
        if dtype is None or dtype is own:
            return _copied(data, own._numpy)
        with np.errstate(all="ignore"):
            return np.array(data, dtype._numpy, order="C")

    if isinstance(data, TensorMethods):
        tensor: Any = data
        return to_host_array(read(tensor._value()), dtype)

    if dtype is None and (type(data) is int or (type(data) is list and {*map(type, data)} == {int})):
        with suppress(OverflowError):  # Indices and labels are common, and need no survey.
            return np.array(data, np.int64)

    found: set[dtypes.dtype] = set()
    data = _survey(data, found)
    inferred = reduce(dtypes.promote_types, found) if found else dtypes.get_default_dtype()
    dtype = dtype or inferred
    if inferred.is_complex and not dtype.is_complex and dtype is not dtypes.bool:
        raise TypeError(f"complex data cannot be stored as {dtype}")
    try:
        with np.errstate(over="ignore"):
            return np.array(data, dtype._numpy)
    except OverflowError as error:
        raise RuntimeError(f"a value cannot be converted to {dtype} without overflow: {error}") from None
    except ValueError as error:
        raise ValueError(f"cannot make a tensor of {dtype} from this data: {error}") from None


def _survey(data: Any, found: set[dtypes.dtype]) -> Any:
    """Note the dtype of each element. Returns the data with tensors replaced by their contents."""
    if type(data) in _PYTHON_NUMBERS:
        found.add(dtypes.of_python(type(data)))
    elif isinstance(data, TensorMethods):
        tensor: Any = data
        found.add(tensor.dtype)
        if tensor.numel() != 1:
            raise ValueError("only one element tensors can be converted to Python scalars; join others with stack()")
        return tensor.item()
    elif isinstance(data, (str, bytes)):
        raise TypeError(f"cannot make a tensor from text: {data[:20]!r}")
    elif hasattr(data, "__array__"):
        data = np.asarray(data)
        found.add(dtypes.from_numpy(data.dtype.newbyteorder("=")))
    elif isinstance(data, Sequence):
        kinds = set(map(type, data))
        if not kinds <= _PYTHON_NUMBERS:
            return [_survey(item, found) for item in data]
        found.update(map(dtypes.of_python, kinds))
    elif isinstance(data, (int, float)):  # A subclass, such as an IntEnum.
        return _survey(int(data) if isinstance(data, int) else float(data), found)
    else:
        raise RuntimeError(f"could not infer a dtype for an element of type {type(data).__name__}")
    return data
