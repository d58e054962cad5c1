"""Writing a Module's tensors to a state dict, and reading them back."""

from __future__ import annotations

from collections import OrderedDict
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from facade.core.modes import no_grad
from facade.core.tensor import Tensor
from facade.modules.parameter import Parameter, is_lazy
from facade.runtime.recording import cut
from facade.runtime.tiers import Cause

if TYPE_CHECKING:
    from facade.modules.module import Module

EXTRA_STATE = "_extra_state"


class IncompatibleKeys(NamedTuple):
    """What `load_state_dict` could not match."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"_IncompatibleKeys(missing_keys={self.missing_keys}, unexpected_keys={self.unexpected_keys})"


def persistent_tensors(module: Module) -> Iterator[tuple[str, Tensor]]:
    """The module's own parameters and buffers that belong in a state dict."""
    for name, tensor in (*module._parameters.items(), *module._buffers.items()):
        if tensor is not None and name not in module._non_persistent_buffers_set:
            yield name, tensor


def save_tree(module: Module, destination: Any, prefix: str, keep_vars: bool) -> Any:
    if destination is None:
        destination = OrderedDict()
        vars(destination)["_metadata"] = OrderedDict()
    metadata = {"version": module._version}
    getattr(destination, "_metadata", {})[prefix[:-1]] = metadata
    for hook in list(module._state_dict_pre_hooks.values()):
        hook(module, prefix, keep_vars)
    module._save_to_state_dict(destination, prefix, keep_vars)
    for name, child in module._modules.items():
        if child is not None:
            child.state_dict(destination=destination, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
    for hook in list(module._state_dict_hooks.values()):
        if (replacement := hook(module, destination, prefix, metadata)) is not None:
            destination = replacement
    return destination


def load_tree(root: Module, state_dict: Mapping[str, Any], strict: bool, assign: bool) -> IncompatibleKeys:
    if not isinstance(state_dict, Mapping):
        raise TypeError(f"load_state_dict takes a mapping from names to tensors, not a {type(state_dict).__name__}")
    keys = IncompatibleKeys([], [])
    errors: list[str] = []
    _load_branch(root, OrderedDict(state_dict), "", getattr(state_dict, "_metadata", None) or {}, assign, keys, errors)
    cut(Cause.SYNC)  # Or else the copies would join the next step, and make it a new program.
    problems = [
        f"{kind} key(s) in state_dict: " + ", ".join(f'"{name}"' for name in names) + ". "
        for kind, names in zip(("Missing", "Unexpected"), keys, strict=True)
        if strict and names
    ]
    if problems or errors:
        heading = f"Error(s) in loading state_dict for {type(root).__name__}:"
        raise RuntimeError("\n\t".join([heading, *problems, *errors]))
    return keys


def _load_branch(
    module: Module,
    entries: dict[str, Any],
    prefix: str,
    metadata: Mapping[str, Any],
    assign: bool,
    keys: IncompatibleKeys,
    errors: list[str],
) -> None:
    local = {**metadata.get(prefix[:-1], {}), "assign_to_params_buffers": assign}
    module._load_from_state_dict(entries, prefix, local, True, *keys, errors)
    for name, child in module._modules.items():
        if child is not None:
            inner = f"{prefix}{name}."
            below = {key: value for key, value in entries.items() if key.startswith(inner)}
            _load_branch(child, below, inner, metadata, assign, keys, errors)
    for hook in list(module._load_state_dict_post_hooks.values()):
        hook(module, keys)


def load_own(
    module: Module, entries: dict[str, Any], prefix: str, assign: bool, extra: bool, errors: list[str]
) -> IncompatibleKeys:
    """Fill the module's own tensors, and its extra state if it has any."""
    own = dict(persistent_tensors(module))
    for name, tensor in own.items():
        if prefix + name in entries and (problem := _load(module, name, tensor, entries[prefix + name], assign)):
            errors.append(problem.replace("{}", prefix + name, 1))
    if extra and prefix + EXTRA_STATE in entries:
        module.set_extra_state(entries[prefix + EXTRA_STATE])

    expected = [*own, EXTRA_STATE] if extra else list(own)
    given = [key.removeprefix(prefix) for key in entries if key.startswith(prefix)]
    unexpected = [
        name
        for name in given
        if (name.partition(".")[0] not in module._modules if "." in name else name not in expected)
    ]
    missing = [name for name in expected if prefix + name not in entries]
    return IncompatibleKeys([prefix + name for name in missing], [prefix + name for name in unexpected])


def _load(module: Module, name: str, tensor: Tensor, saved: Any, assign: bool) -> str | None:
    """Load one tensor, or say why not, with {} in place of its key."""
    if not isinstance(saved, Tensor):
        return f'the entry "{{}}" must be a Tensor, but it is a {type(saved).__name__}'
    if is_lazy(saved):
        return None if is_lazy(tensor) else 'the entry "{}" is uninitialized'
    if is_lazy(tensor):
        tensor.materialize(saved.shape)  # type: ignore[attr-defined]
    if tensor.ndim == 0 and saved.shape == (1,):  # The oldest checkpoints have no 0-dim tensors.
        saved = saved[0]
    if saved.shape != tensor.shape:
        return f"size mismatch for {{}}: the checkpoint has {saved.shape}, but the model has {tensor.shape}."
    with no_grad():
        if not assign:
            tensor.copy_(saved)
        elif isinstance(tensor, Parameter):
            parameter = saved if isinstance(saved, Parameter) else Parameter(saved, False)
            setattr(module, name, parameter.requires_grad_(tensor.requires_grad))
        else:
            setattr(module, name, saved)
    return None
