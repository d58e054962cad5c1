"""Forms of the view operators that alias nothing: `*_copy` reads a part, and `*_scatter` replaces it in a copy."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

from facade.core.declare import METHOD, TOP, Place, composite
from facade.core.kernels import wrap_dim
from facade.core.tensor import Tensor
from facade.core.views import layout_of
from facade.functions import shapes, slicing
from facade.functions.complex_numbers import view_as_complex, view_as_real
from facade.functions.copying import clone, copy_, detach
from facade.functions.diagonals import diagonal
from facade.functions.storage import as_strided


def _alias(input: Tensor) -> Tensor:
    return input


def _slice(input: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1) -> Tensor:
    if input.ndim == 0:
        raise IndexError("a 0-dim tensor cannot be sliced")
    if step <= 0:
        raise RuntimeError(f"a slice's step must be positive, but it is {step}")
    return slicing.slice_along(input, wrap_dim(dim, input.ndim), slice(start, end, step))


def _narrow(input: Tensor, dim: int, start: int, length: int) -> Tensor:
    if dim >= input.ndim:  # In PyTorch too, this is an IndexError for `narrow` alone.
        raise RuntimeError(f"narrow_copy: dimension {dim} is out of range for a tensor with {input.ndim}")
    return slicing.narrow(input, dim, start, length)


def _declare_copy(viewer: Callable[..., Any], name: str, at: Place = TOP) -> None:
    @wraps(viewer)
    def copied(*arguments: Any, **keywords: Any) -> Any:
        result = viewer(*arguments, **keywords)
        return clone(result) if isinstance(result, Tensor) else tuple(map(clone, result))

    copied.__doc__ = f"A copy of what `{name}` shows."
    composite(name=f"{name}_copy", at=at, out=True)(copied)


for _viewer in (
    *(shapes.view, shapes.expand, shapes.permute, shapes.squeeze, shapes.unsqueeze, shapes.t, shapes.transpose),
    *(slicing.select, slicing.split_with_sizes, slicing.unbind, slicing.unfold),
    *(_alias, _slice, as_strided, detach, diagonal, view_as_complex, view_as_real),
):
    _declare_copy(_viewer, _viewer.__name__.strip("_"))
_declare_copy(slicing.unsafe_split, "split")
_declare_copy(_narrow, "narrow", TOP | METHOD)


def _with_part(name: str, input: Tensor, src: Tensor, viewer: Callable[..., Tensor], *arguments: Any) -> Tensor:
    result = clone(input)
    part = viewer(result, *arguments)
    if part.shape != src.shape:
        raise RuntimeError(f"{name}: src has shape {list(src.shape)}, but the part to replace has {list(part.shape)}")
    copy_(part, src)
    return result


@composite()
def select_scatter(input: Tensor, src: Tensor, dim: int, index: int) -> Tensor:
    """A copy with `src` in place of the part that `select` shows."""
    return _with_part("select_scatter", input, src, slicing.select, dim, index)


@composite(out=True)
def slice_scatter(
    input: Tensor, src: Tensor, dim: int = 0, start: int | None = None, end: int | None = None, step: int = 1
) -> Tensor:
    """A copy with `src` in place of the slice `start:end:step` along `dim`."""
    return _with_part("slice_scatter", input, src, _slice, dim, start, end, step)


@composite()
def diagonal_scatter(input: Tensor, src: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """A copy with `src` in place of the part that `diagonal` shows."""
    return _with_part("diagonal_scatter", input, src, diagonal, offset, dim1, dim2)


@composite()
def as_strided_scatter(
    input: Tensor, src: Tensor, size: Sequence[int], stride: Sequence[int], storage_offset: int | None = None
) -> Tensor:
    """A copy with `src` in place of the part that `as_strided` shows."""
    own = layout_of(input)
    offset = own.offset if storage_offset is None else storage_offset
    data = as_strided(input, (input._cell.value.spec.numel,), (1,), 0)
    return as_strided(_with_part("as_strided_scatter", data, src, as_strided, size, stride, offset), *own)
