"""Modules as functions of their parameters."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

from facade.core.tensor import Tensor
from facade.functions.joining import stack
from facade.modules.batchnorm import _BatchNorm
from facade.modules.module import Module

Named = Mapping[str, Tensor]
_ABSENT = object()


def _merged(given: Named | Sequence[Named]) -> dict[str, Tensor]:
    tables = [given] if isinstance(given, Mapping) else given
    if not isinstance(tables, Sequence) or not all(isinstance(table, Mapping) for table in tables):
        raise ValueError(
            f"functional_call takes a dict of tensors or a sequence of dicts, not a {type(given).__name__}"
        )
    merged = {name: tensor for table in tables for name, tensor in table.items()}
    if len(merged) < sum(map(len, tables)):
        raise ValueError("functional_call: a name appears in more than one of the dictionaries")
    for name, tensor in merged.items():
        if tensor is not None and not isinstance(tensor, Tensor):
            raise TypeError(f"functional_call: '{name}' must be a Tensor, not a {type(tensor).__name__}")
    return merged


def _slot(module: Module, path: str) -> tuple[dict[str, Any], str]:
    """The table that holds the tensor at `path`, and its key there. A new name becomes a plain attribute."""
    owner, name = module._owner_of(path)
    return next((table for table in (owner._parameters, owner._buffers) if name in table), vars(owner)), name


def functional_call(
    module: Module,
    parameter_and_buffer_dicts: Named | Sequence[Named],
    args: Any = None,
    kwargs: dict[str, Any] | None = None,
    *,
    tie_weights: bool = True,
    strict: bool = False,
) -> Any:
    """Call `module` with the given tensors in place of its own. With `strict`, they must be exactly its own names."""
    given = _merged(parameter_and_buffer_dicts)
    own = dict([*module.named_parameters(remove_duplicate=False), *module.named_buffers(remove_duplicate=False)])
    if tie_weights:
        replacements: dict[Tensor, Tensor] = {}
        for name in given.keys() & own.keys():
            if replacements.setdefault(own[name], given[name]) is not given[name]:
                raise ValueError(f"functional_call: '{name}' is tied to another name that is given another tensor")
        given |= {name: replacements[tensor] for name, tensor in own.items() if tensor in replacements}
    if strict and given.keys() != own.keys():
        missing, unexpected = sorted(own.keys() - given.keys()), sorted(given.keys() - own.keys())
        raise RuntimeError(f"functional_call: Missing key(s): {missing}. Unexpected key(s): {unexpected}.")

    slots = {name: _slot(module, name) for name in given}
    originals = [(table, key, table.get(key, _ABSENT)) for table, key in slots.values()]
    try:
        for name, (table, key) in slots.items():
            table[key] = given[name]
        return module(*(args if isinstance(args, tuple) else () if args is None else (args,)), **(kwargs or {}))
    finally:
        if isinstance(parameter_and_buffer_dicts, dict):  # The module may have assigned a new buffer.
            kept = slots.keys() & parameter_and_buffer_dicts.keys()
            parameter_and_buffer_dicts.update({name: slots[name][0][slots[name][1]] for name in kept})
        for table, key, original in originals:
            if original is _ABSENT:
                table.pop(key, None)
            else:
                table[key] = original


def stack_module_state(models: Sequence[Module]) -> tuple[dict[str, Tensor], dict[str, Tensor]]:
    """The parameters and the buffers of like modules, each stacked along a new first dimension for `vmap`."""
    if len({(type(model), model.training) for model in models}) != 1:
        raise RuntimeError("stack_module_state needs at least one module, all of one class and in one training mode")

    def stacked(tables: list[dict[str, Any]]) -> dict[str, Tensor]:
        columns = {name: [table[name] for table in tables] for name in tables[0]}
        return {
            name: stack(column).detach().requires_grad_(column[0].requires_grad) for name, column in columns.items()
        }

    return stacked([dict(m.named_parameters()) for m in models]), stacked([dict(m.named_buffers()) for m in models])


def replace_all_batch_norm_modules_(root: Module) -> Module:
    """Make every batch norm in `root` keep no running statistics, which a transformed function cannot update."""
    for module in root.modules():
        if isinstance(module, _BatchNorm):
            for name in ("running_mean", "running_var", "num_batches_tracked"):
                module.register_buffer(name, None)
            module.track_running_stats = False
    return root
