"""Collectives on tensors. Every member of the group must make the same calls, in the same order."""

from __future__ import annotations

from collections.abc import Sequence
from datetime import timedelta
from typing import Any

from facade.core.tensor import Tensor
from facade.distributed import _kernels
from facade.distributed._channels import GATHER
from facade.distributed._groups import ProcessGroup, overwrite
from facade.distributed._kernels import ReduceOp
from facade.distributed._world import get_global_rank, get_group_rank, group_or_world, is_outside, seconds
from facade.functions.joining import stack
from facade.runtime.tiers import Cause

Group = ProcessGroup | None


class Work:
    """What a collective gives for `async_op=True`. Its results can be used at once, so there is nothing to wait for."""

    def wait(self, timeout: timedelta | None = None) -> bool:
        return True

    def is_completed(self) -> bool:
        return True


def _finish(tensors: Sequence[Tensor], results: Sequence[Tensor], async_op: bool) -> Work | None:
    overwrite(tensors, results)
    return Work() if async_op else None


def _exchange_one(group: ProcessGroup, name: str, kernel: Any, tensor: Tensor) -> Tensor:
    _check_tensor(name, tensor)
    return group._exchange(name, kernel, [tensor], Cause.READ if tensor.is_leaf else Cause.LOSS)[0]


def _check_tensor(name: str, tensor: Any) -> None:
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} takes Tensors, not {type(tensor).__name__}; the *_object collectives take anything")


def _check_list(name: str, tensors: Any, like: Tensor, group: ProcessGroup) -> None:
    """There must be a tensor for each member, with the shape and dtype of `like`."""
    if not isinstance(tensors, (list, tuple)):
        raise TypeError(f"{name} needs a list of Tensors, not {type(tensors).__name__}")
    if len(tensors) != group.size():
        raise RuntimeError(f"{name} needs a tensor for each of the {group.size()} ranks, but got {len(tensors)}")
    for tensor in (like, *tensors):
        _check_tensor(name, tensor)
        if tensor.dtype != like.dtype or tensor.numel() != like.numel():
            error = ValueError if tensor.dtype != like.dtype else RuntimeError
            raise error(f"{name}: each tensor in the list must be {like._spec}, but one is {tensor._spec}")


def _check_whole(name: str, whole: Tensor, part: Tensor, group: ProcessGroup) -> None:
    _check_tensor(name, whole)
    _check_tensor(name, part)
    if whole.dtype != part.dtype or whole.numel() != group.size() * part.numel():
        raise RuntimeError(f"{name}: {whole._spec} is not {group.size()} times {part._spec}, one for each rank")


def root_of(name: str, group: ProcessGroup, rank: int | None, group_rank: int | None) -> int:
    """The position in the group of a source or destination, which is given as a rank in the job or in the group."""
    if rank is not None and group_rank is not None:
        raise ValueError(f"{name} takes a rank in the job or one in the group, not both")
    return get_group_rank(group, get_global_rank(group, group_rank or 0) if rank is None else rank)


def _reduced(name: str, group: ProcessGroup, tensor: Tensor, op: ReduceOp) -> Tensor:
    _check_tensor(name, tensor)
    if not isinstance(op, ReduceOp):
        raise TypeError(f"{name}: op must be a ReduceOp, not {op!r}")
    dtype = tensor.dtype
    if dtype.is_complex and op not in (ReduceOp.SUM, ReduceOp.AVG):
        raise ValueError(f"{name} does not support {op} on complex tensors")
    inexact = dtype.is_floating_point or dtype.is_complex
    if op in ((ReduceOp.BAND, ReduceOp.BOR, ReduceOp.BXOR) if inexact else (ReduceOp.AVG,)):
        raise RuntimeError(f"{name} cannot use {op} with {dtype}")
    return _exchange_one(group, f"{name}({op.name})", (_kernels.reduce, op), tensor)


def _rows(matrix: Tensor, tensors: Sequence[Tensor]) -> list[Tensor]:
    return [row.reshape(tensor.shape) for row, tensor in zip(matrix, tensors, strict=True)]


def _stacked(tensors: Sequence[Tensor], like: Tensor) -> Tensor:
    return stack([tensor.detach().reshape(like.shape) for tensor in tensors])


def all_reduce(tensor: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False) -> Work | None:
    """Replace `tensor` on every rank by the combination of all of them."""
    if is_outside(group):
        return None
    return _finish([tensor], [_reduced("all_reduce", group_or_world(group), tensor, op)], async_op)


def reduce(
    tensor: Tensor,
    dst: int | None = None,
    op: ReduceOp = ReduceOp.SUM,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Replace `tensor` on rank `dst` by the combination of all ranks'."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    root = root_of("reduce", group, dst, group_dst)
    result = _reduced("reduce", group, tensor, op)
    return _finish([tensor], [result], async_op) if group.rank() == root else _finish([], [], async_op)


def broadcast(
    tensor: Tensor, src: int | None = None, group: Group = None, async_op: bool = False, group_src: int | None = None
) -> Work | None:
    """Replace `tensor` on every rank by that of rank `src`."""
    if is_outside(group):
        return None
    if src is None and group_src is None:
        raise ValueError("broadcast needs src, the rank whose tensor is sent")
    group = group_or_world(group)
    root = root_of("broadcast", group, src, group_src)
    result = _exchange_one(group, f"broadcast(src={root})", (_kernels.broadcast, root), tensor)
    return _finish([], [], async_op) if group.rank() == root else _finish([tensor], [result], async_op)


def all_gather(tensor_list: list[Tensor], tensor: Tensor, group: Group = None, async_op: bool = False) -> Work | None:
    """Fill the tensors of `tensor_list` with each rank's `tensor`."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    _check_list("all_gather", tensor_list, tensor, group)
    return _finish(tensor_list, _rows(_exchange_one(group, "all_gather", GATHER, tensor), tensor_list), async_op)


def all_gather_into_tensor(
    output_tensor: Tensor, input_tensor: Tensor, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill `output_tensor` with each rank's `input_tensor`, stacked or concatenated along the first dimension."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    _check_whole("all_gather_into_tensor", output_tensor, input_tensor, group)
    result = _exchange_one(group, "all_gather", GATHER, input_tensor)
    return _finish([output_tensor], [result.reshape(output_tensor.shape)], async_op)


def gather(
    tensor: Tensor,
    gather_list: list[Tensor] | None = None,
    dst: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_dst: int | None = None,
) -> Work | None:
    """Fill the tensors of `gather_list`, on rank `dst`, with each rank's `tensor`."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    if group.rank() == root_of("gather", group, dst, group_dst):
        _check_list("gather", gather_list, tensor, group)
    elif gather_list:
        raise ValueError("gather takes a gather_list only on the destination rank")
    result = _exchange_one(group, "gather", GATHER, tensor)
    return _finish(gather_list or [], _rows(result, gather_list) if gather_list else [], async_op)


def scatter(
    tensor: Tensor,
    scatter_list: list[Tensor] | None = None,
    src: int | None = None,
    group: Group = None,
    async_op: bool = False,
    group_src: int | None = None,
) -> Work | None:
    """Fill each rank's `tensor` with its own entry of the `scatter_list` of rank `src`."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    root = root_of("scatter", group, src, group_src)
    if group.rank() != root and scatter_list:
        raise ValueError("scatter takes a scatter_list only on the source rank")
    parts: Any = scatter_list if group.rank() == root else [tensor] * group.size()
    _check_list("scatter", parts, tensor, group)
    result = _exchange_one(group, f"scatter(src={root})", (_kernels.broadcast, root), _stacked(parts, tensor))
    return _finish([tensor], [result[group.rank()]], async_op)


def reduce_scatter(
    output: Tensor, input_list: list[Tensor], op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Fill rank i's `output` with the combination of every rank's `input_list[i]`."""
    if is_outside(group):
        return None
    _check_list("reduce_scatter", input_list, output, group_or_world(group))
    return reduce_scatter_tensor(output, _stacked(input_list, output), op, group, async_op)


def reduce_scatter_tensor(
    output: Tensor, input: Tensor, op: ReduceOp = ReduceOp.SUM, group: Group = None, async_op: bool = False
) -> Work | None:
    """Combine every rank's `input`, and fill rank i's `output` with part i of that."""
    if is_outside(group):
        return None
    group = group_or_world(group)
    _check_whole("reduce_scatter_tensor", input, output, group)
    result = _reduced("reduce_scatter", group, input, op)
    return _finish([output], [result.reshape(group.size(), *output.shape)[group.rank()]], async_op)


def barrier(
    group: Group = None, async_op: bool = False, device_ids: list[int] | None = None, timeout: timedelta | None = None
) -> Work | None:
    """Wait until every rank has called this. `device_ids` is only a hint, since a barrier needs no device."""
    if is_outside(group):
        return None
    group_or_world(group)._exchange("barrier", (), [], timeout=seconds(timeout, 0))
    return _finish([], [], async_op)
