"""Calling a Module that has hooks, and the hooks that apply to every Module."""

from __future__ import annotations

import functools
import warnings
from collections import OrderedDict
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from facade.autograd.function import Function
from facade.core.hooks import Hook, HookTable, RemovableHandle, add_hook
from facade.core.modes import mode
from facade.core.tensor import Tensor
from facade.modules.operators import ops

if TYPE_CHECKING:
    from facade.modules.module import Module

Flags = OrderedDict[int, bool]

forward_pre: HookTable = OrderedDict()
forward: HookTable = OrderedDict()
backward_pre: HookTable = OrderedDict()
backward: HookTable = OrderedDict()
registration: dict[str, HookTable] = {table: OrderedDict() for table in ("_parameters", "_buffers", "_modules")}
_with_kwargs: Flags = OrderedDict()
_always_called: Flags = OrderedDict()
_on_last_node: Flags = OrderedDict()


def add_flagged_hook(table: HookTable, hook: Hook, prepend: bool, *flags: tuple[Flags, bool]) -> RemovableHandle:
    """Add a hook, and note its key in each table of flags whose option is on."""
    handle = RemovableHandle(table, extra_dict=[flagged for flagged, _ in flags])
    table[handle.id] = hook
    table.move_to_end(handle.id, last=not prepend)
    for flagged, on in flags:
        if on:
            flagged[handle.id] = True
    return handle


def register_module_forward_pre_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, args)` before every module's `forward`."""
    return add_hook(forward_pre, hook)


def register_module_forward_hook(
    hook: Hook, *, with_kwargs: bool = False, always_call: bool = False
) -> RemovableHandle:
    """Call `hook(module, args, output)` after every module's `forward`."""
    return add_flagged_hook(forward, hook, False, (_with_kwargs, with_kwargs), (_always_called, always_call))


def register_module_full_backward_pre_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, grad_output)` when the backward pass reaches any module."""
    return add_hook(backward_pre, hook)


def register_module_full_backward_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, grad_input, grad_output)` when the backward pass leaves any module."""
    return add_hook(backward, hook)


def register_module_backward_hook(hook: Hook) -> RemovableHandle:
    """The older backward hook, for every module. It sees only the module's last operator."""
    return add_flagged_hook(backward, hook, False, (_on_last_node, True))


def register_module_parameter_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, parameter)` when any module gets a parameter. It may return another."""
    return add_hook(registration["_parameters"], hook)


def register_module_buffer_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, buffer)` when any module gets a buffer. It may return another."""
    return add_hook(registration["_buffers"], hook)


def register_module_module_registration_hook(hook: Hook) -> RemovableHandle:
    """Call `hook(module, name, submodule)` when any module gets a submodule. It may return another."""
    return add_hook(registration["_modules"], hook)


def call_with_hooks(module: Module, args: tuple[Any, ...], kwargs: dict[str, Any]) -> Any:
    """Run `forward` between its hooks. Each table is copied first, so a hook may remove itself."""
    result = None
    called: set[int] = set()

    def run_forward_hook(key: int, hook: Hook) -> None:
        nonlocal result
        called.add(key)
        takes_kwargs = key in module._forward_hooks_with_kwargs or key in _with_kwargs
        replacement = hook(module, args, kwargs, result) if takes_kwargs else hook(module, args, result)
        if replacement is not None:
            result = replacement

    watch = _BackwardWatch(module)
    try:
        for key, hook in (*forward_pre.items(), *module._forward_pre_hooks.items()):
            if key in module._forward_pre_hooks_with_kwargs:
                args, kwargs = _checked_arguments(hook(module, args, kwargs)) or (args, kwargs)
            elif (replacement := hook(module, args)) is not None:
                args = replacement if isinstance(replacement, tuple) else (replacement,)
        args = watch.mark_inputs(args)
        result = module.forward(*args, **kwargs)
        for key, hook in (*forward.items(), *module._forward_hooks.items()):
            run_forward_hook(key, hook)
    except Exception:
        for key, hook in (*forward.items(), *module._forward_hooks.items()):
            if key not in called and (key in module._forward_hooks_always_called or key in _always_called):
                try:
                    run_forward_hook(key, hook)
                except Exception as error:
                    warnings.warn(f"an always_call hook failed while another error was raised: {error}", stacklevel=3)
        raise
    return watch.mark_outputs(result)


def _checked_arguments(returned: Any) -> Any:
    if returned is not None and not (isinstance(returned, tuple) and len(returned) == 2):
        raise RuntimeError(f"a forward pre-hook with kwargs must return None or (args, kwargs), but got {returned}")
    return returned


class BackwardHookFunction(Function):
    """Passes tensors through, giving them one node on which their gradients arrive together."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        ctx.mark_non_differentiable(*(tensor for tensor in tensors if not tensor.requires_grad))
        return tensors

    @staticmethod
    def backward(ctx: Any, *grads: Any) -> Any:
        return grads


class _Boundary:
    """The inputs or the outputs of one call. Hooks see a gradient for each, with None for what is not a tensor."""

    def __init__(self, items: Sequence[Any]) -> None:
        self.count = len(items)
        self.positions = [position for position, item in enumerate(items) if isinstance(item, Tensor)]
        self.specs = [items[position]._spec for position in self.positions]
        self.tracked = mode.taping and any(items[position].requires_grad for position in self.positions)

    def mark(self, items: Sequence[Any], node_hook: Hook) -> list[Any]:
        tensors = BackwardHookFunction.apply(*(items[position] for position in self.positions))
        next(tensor for tensor in tensors if tensor.requires_grad).grad_fn.register_hook(node_hook)
        marked = dict(zip(self.positions, tensors, strict=True))
        return [marked.get(position, item) for position, item in enumerate(items)]

    def spread(self, grads: Sequence[Any]) -> tuple[Any, ...]:
        known = dict(zip(self.positions, grads, strict=True))
        return tuple(known.get(position) for position in range(self.count))

    def gather(self, grads: Sequence[Any]) -> tuple[Any, ...]:
        return tuple(grads[position] for position in self.positions)

    def replaced(self, grads: tuple[Any, ...], replacement: Any) -> tuple[Any, ...]:
        if replacement is not None and len(replacement) != self.count:
            raise RuntimeError(f"a backward hook returned {len(replacement)} gradients, but {self.count} were expected")
        return grads if replacement is None else tuple(replacement)


class _BackwardWatch:
    """Runs a module's backward hooks for one call of it. Nodes hold this, and it holds no node."""

    def __init__(self, module: Module) -> None:
        self.module = module
        self.pre_hooks = [*backward_pre.values(), *module._backward_pre_hooks.values()]
        self.full_hooks = [hook for key, hook in backward.items() if key not in _on_last_node]
        self.node_hooks = [hook for key, hook in backward.items() if key in _on_last_node]
        (self.full_hooks if module._is_full_backward_hook else self.node_hooks).extend(module._backward_hooks.values())
        self.grad_output: tuple[Any, ...] | None = None

    def mark_inputs(self, args: tuple[Any, ...]) -> tuple[Any, ...]:
        if not (self.pre_hooks or self.full_hooks):
            return args
        self.inputs = _Boundary(args)
        return tuple(self.inputs.mark(args, self._at_inputs)) if self.inputs.tracked else args

    def mark_outputs(self, result: Any) -> Any:
        if self.node_hooks and (node := _first_tensor(result).grad_fn) is not None:
            for hook in self.node_hooks:
                node.register_hook(functools.partial(hook, self.module))
        if not (self.pre_hooks or self.full_hooks):
            return result
        if not isinstance(result, (Tensor, tuple)):
            message = f"backward hooks need a Tensor or a tuple as output, not a {type(result).__name__}"
            warnings.warn(message, stacklevel=4)
        items = result if isinstance(result, tuple) else (result,)
        self.outputs = _Boundary(items)
        if not self.outputs.tracked:
            return result
        marked = self.outputs.mark(items, self._at_outputs)
        return getattr(result, "_make", type(result))(marked) if isinstance(result, tuple) else marked[0]

    def _at_outputs(self, _: Any, grads: Sequence[Any]) -> tuple[Any, ...]:
        grad_output = self.outputs.spread(grads)
        for hook in self.pre_hooks:
            grad_output = self.outputs.replaced(grad_output, hook(self.module, grad_output))
        if self.inputs.tracked:
            self.grad_output = grad_output
        else:  # The backward pass will never reach the inputs, so this is the hooks' only chance.
            for hook in self.full_hooks:
                returned = hook(self.module, (None,) * self.inputs.count, grad_output)
                if returned is not None and any(grad is not None for grad in returned):
                    raise RuntimeError("a backward hook cannot return gradients when no input requires one")
        return self.outputs.gather(grad_output)

    def _at_inputs(self, grads: Sequence[Any], _: Any) -> tuple[Any, ...] | None:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is None:  # A second-order pass can reach the inputs without passing the outputs.
            return None
        pairs = zip(grads, self.inputs.specs, strict=True)
        filled = [ops.zeros(s.shape, dtype=s.dtype, device=s.device) if grad is None else grad for grad, s in pairs]
        grad_input = self.inputs.spread(filled)
        for hook in self.full_hooks:
            grad_input = self.inputs.replaced(grad_input, hook(self.module, grad_input, grad_output))
        return tuple(
            None if old is None else new for old, new in zip(grads, self.inputs.gather(grad_input), strict=True)
        )


def _first_tensor(result: Any) -> Tensor:
    while not isinstance(result, Tensor):
        result = next(v for v in result.values() if isinstance(v, Tensor)) if isinstance(result, dict) else result[0]
    return result
