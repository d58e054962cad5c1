"""Placing a module's parameters on a mesh. Gradients and optimizer state follow them."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import chain
from typing import Any, TypeVar

from facade.core.hooks import HookTable
from facade.core.tensor import Tensor
from facade.modules.module import Module
from facade.modules.parameter import is_lazy
from facade.runtime.devices import Mesh
from facade.sharding._tensors import Axes, Spec, check_axes, checked_spec, parts, settle, spec_of, split
from facade.tracing import trees

M = TypeVar("M", bound=Module)


def data_parallel(module: M, mesh: Mesh | None = None, axis: Axes = "data") -> M:
    """Give each device all the parameters, and split each call's batch along `axis`. Changes `module` in place."""
    mesh = _checked_mesh("data_parallel", module, mesh, axis)
    place(module, mesh, lambda parameter: ())
    return _splitting_batches(module, axis)


def fully_shard(module: M, mesh: Mesh | None = None, axis: Axes = "data") -> M:
    """Split the parameters as well as each call's batch along `axis`. Changes `module` in place.

    A parameter is split along its longest dimension that divides evenly, and stays whole if it has none.
    One that `tensor_parallel` has split on this mesh keeps that split too.
    """
    mesh = _checked_mesh("fully_shard", module, mesh, axis)
    count = parts(mesh, axis)

    def choose(parameter: Tensor) -> Spec:
        spec = list((parameter.device == mesh and spec_of(parameter)) or [None] * parameter.ndim)
        dims = [dim for dim, size in enumerate(parameter.shape) if spec[dim] is None and size % count == 0]
        if dims and axis not in spec:
            spec[max(dims, key=parameter.shape.__getitem__)] = axis
        return tuple(spec)

    place(module, mesh, choose)
    return _splitting_batches(module, axis)


def tensor_parallel(module: M, mesh: Mesh, specs: Mapping[str, Sequence[Axes]], batch_axis: Axes = None) -> M:
    """Split the parameters that `specs` names, and give each device all of the others. Changes `module` in place.

    A key is a pattern such as `"blocks.*.qkv.weight"`, and the first that fits one of a parameter's names counts.
    With `batch_axis`, each call's batch is split along that axis too.
    """
    mesh = _checked_mesh("tensor_parallel", module, mesh, batch_axis)
    named = dict(module.named_parameters(remove_duplicate=False))
    chosen: dict[Tensor, Spec] = {}
    for pattern, spec in specs.items():
        matches = [name for name in named if fnmatchcase(name, pattern)]
        if not matches:
            raise ValueError(f"tensor_parallel: no parameter is named {pattern!r}; see named_parameters()")
        for name in matches:
            if named[name] not in chosen:
                chosen[named[name]] = checked_spec(named[name], mesh, spec, name)
    place(module, mesh, lambda parameter: chosen.get(parameter, ()))
    return _splitting_batches(module, batch_axis)


def _checked_mesh(caller: str, module: Module, mesh: Mesh | None, axis: Axes) -> Mesh:
    if not isinstance(module, Module):
        raise TypeError(f"{caller} takes a Module, not {type(module).__name__}; for a Tensor, see shard")
    if any(map(is_lazy, module.parameters())):
        raise RuntimeError(f"{caller}: some parameters have no shape yet; call the module once first")
    mesh = Mesh() if mesh is None else mesh
    check_axes(mesh, (axis,), caller)
    return mesh


def place(module: Module, mesh: Mesh, choose: Callable[[Tensor], Spec]) -> None:
    """Split each parameter as `choose` says, and give each device all of each buffer. They stay the same objects."""
    for parameter in module.parameters():
        if is_lazy(parameter):
            continue
        spec = choose(parameter)
        for tensor in (parameter, parameter._grad):
            if tensor is not None:
                settle(tensor, mesh, spec)
        if parameter.requires_grad:
            handle = parameter.register_hook(_SplitGradient(mesh, spec))
            _drop_hooks(parameter._leaf.hooks.on_output[0], _SplitGradient, but=handle.id)  # type: ignore[union-attr]
    for buffer in module.buffers():
        if not is_lazy(buffer):
            settle(buffer, mesh, ())


def _drop_hooks(table: HookTable, kind: type, but: int | None = None) -> None:
    for key in [key for key, hook in table.items() if isinstance(hook, kind) and key != but]:
        del table[key]


@dataclass
class _SplitGradient:
    """A parameter's hook. Each device then keeps only its part of the gradient, and so of the optimizer's state."""

    mesh: Mesh
    spec: Spec

    def __call__(self, grad: Tensor) -> Tensor | None:
        return split(grad, self.mesh, self.spec) if grad.device == self.mesh else None


def split_batches(arguments: Any, mesh: Mesh, axis: Axes, dim: int = 0) -> Any:
    """Nested arguments, with each tensor that has a dimension `dim` split along it."""

    def split_one(leaf: Any) -> Any:
        if not isinstance(leaf, Tensor) or not -leaf.ndim <= dim < leaf.ndim:
            return leaf
        return split(leaf, mesh, (*[None] * (dim % leaf.ndim), axis))

    return trees.map_leaves(split_one, arguments)


@dataclass
class _SplitBatches:
    """A forward pre-hook. It asks the module for its mesh, so it does nothing once the module has been moved off it."""

    axis: Axes

    def __call__(self, module: Module, args: Any, kwargs: Any) -> Any:
        mesh = next((tensor.device for tensor in chain(module.parameters(), module.buffers())), None)
        return split_batches((args, kwargs), mesh, self.axis) if isinstance(mesh, Mesh) else None


def _splitting_batches(module: M, axis: Axes) -> M:
    _drop_hooks(module._forward_pre_hooks, _SplitBatches)
    if axis is not None:
        module.register_forward_pre_hook(_SplitBatches(axis), with_kwargs=True)
    return module
