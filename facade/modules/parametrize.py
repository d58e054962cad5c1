"""Computing a module's tensor from other parameters, at every access."""

from __future__ import annotations

import contextlib
import functools
import threading
from collections.abc import Iterator, Sequence
from typing import Any, TypeVar

from facade.core.modes import no_grad
from facade.core.tensor import Tensor
from facade.modules.container import ModuleDict, ModuleList
from facade.modules.module import Module
from facade.modules.parameter import Parameter

__all__ = [
    "ParametrizationList",
    "cached",
    "is_parametrized",
    "register_parametrization",
    "remove_parametrizations",
    "type_before_parametrizations",
]

M = TypeVar("M", bound=Module)


class _Cache(threading.local):
    values: dict[Module, Tensor] | None = None


_cache = _Cache()


@contextlib.contextmanager
def cached() -> Iterator[None]:
    """Compute each parametrized tensor only once within this block."""
    outer = _cache.values
    _cache.values = {} if outer is None else outer
    try:
        yield
    finally:
        _cache.values = outer


class ParametrizationList(ModuleList):
    """The chain of modules that gives one tensor, and its sources: `original`, or `original0`, `original1`..."""

    def __init__(self, modules: Sequence[Module], original: Tensor, unsafe: bool = False) -> None:
        if not modules:
            raise ValueError("a ParametrizationList needs at least one module")
        super().__init__(modules)
        self.unsafe = unsafe
        wanted = original._spec
        sources = self._inverted(original, strict=False)
        self.is_tensor = isinstance(sources, Tensor)
        self.ntensors = 1 if self.is_tensor else len(sources)
        if self.is_tensor:
            original.data, sources = sources, [original]  # The same object, which an optimizer may already hold.
        elif isinstance(original, Parameter):
            sources = [Parameter(source, original.requires_grad) for source in sources]
        for name, source in zip(self._source_names(), sources, strict=True):
            (self.register_parameter if isinstance(source, Parameter) else self.register_buffer)(name, source)
        if not unsafe:
            _check_result(self(), wanted)

    def _source_names(self) -> list[str]:
        return ["original"] if self.is_tensor else [f"original{number}" for number in range(self.ntensors)]

    @no_grad()
    def _inverted(self, value: Any, strict: bool) -> Any:
        for module in reversed(list(self)):
            if hasattr(module, "right_inverse"):
                with contextlib.suppress(*() if strict else (NotImplementedError,)):
                    value = module.right_inverse(value)
            elif strict:
                raise RuntimeError(f"cannot assign to this tensor: {type(module).__name__} has no right_inverse")
        return value

    def right_inverse(self, value: Tensor) -> None:
        """Set the sources so that the chain gives `value`."""
        sources = self._inverted(value, strict=True)
        for name, source in zip(self._source_names(), [sources] if self.is_tensor else sources, strict=True):
            getattr(self, name).data = source

    def forward(self) -> Tensor:
        values = [getattr(self, name) for name in self._source_names()]
        for module in self:
            values = [module(*values)]
        return values[0]


def _check_result(result: Any, wanted: Any) -> None:
    if not isinstance(result, Tensor) or (result.shape, result.dtype) != (wanted.shape, wanted.dtype):
        got = result._spec if isinstance(result, Tensor) else type(result).__name__
        raise ValueError(f"a parametrization must keep its tensor's {wanted} unless unsafe=True, but it gave {got}")


def _computed(name: str) -> property:
    def get(module: Module) -> Tensor:
        chain = module.parametrizations[name]
        if _cache.values is None:
            return chain()
        if chain not in _cache.values:
            _cache.values[chain] = chain()
        return _cache.values[chain]

    return property(get, lambda module, value: module.parametrizations[name].right_inverse(value))


@functools.cache
def _class_for(base: type, names: tuple[str, ...]) -> Any:
    """`base`, with a property for each parametrized tensor."""

    def reduce(module: Module, protocol: int) -> tuple[Any, ...]:
        return _blank, (base, names), module.__getstate__()

    body = {name: _computed(name) for name in names} | {"__reduce_ex__": reduce}
    return type(f"Parametrized{base.__name__}", (base,), body) if names else base


def _blank(base: type, names: tuple[str, ...]) -> Module:
    """Pickles name this function, so its path and arguments must stay as they are."""
    return object.__new__(_class_for(base, names))


def is_parametrized(module: Module, tensor_name: str | None = None) -> bool:
    """Whether the named tensor, or else any, has a parametrization."""
    chains = module._modules.get("parametrizations")
    return isinstance(chains, ModuleDict) and (len(chains) > 0 if tensor_name is None else tensor_name in chains)


def type_before_parametrizations(module: Module) -> type:
    """The class that the module was made with."""
    return type(module).__bases__[0] if is_parametrized(module) else type(module)


def register_parametrization(module: M, tensor_name: str, parametrization: Module, *, unsafe: bool = False) -> M:
    """From now on `module.<tensor_name>` is `parametrization` of what it was. `unsafe` lets its shape change."""
    parametrization.train(module.training)
    if is_parametrized(module, tensor_name):
        if not unsafe:
            value = getattr(module, tensor_name)
            _check_result(parametrization(value), value._spec)
        module.parametrizations[tensor_name].append(parametrization)
        return module
    if tensor_name not in module._parameters and tensor_name not in module._buffers:
        raise ValueError(f"{type(module).__name__} has no parameter or buffer called '{tensor_name}'")
    base = type_before_parametrizations(module)
    chain = ParametrizationList([parametrization], getattr(module, tensor_name), unsafe)
    delattr(module, tensor_name)
    if not is_parametrized(module):
        module.add_module("parametrizations", ModuleDict())
    module.parametrizations[tensor_name] = chain
    module.__class__ = _class_for(base, tuple(module.parametrizations))
    return module


def remove_parametrizations(module: M, tensor_name: str, leave_parametrized: bool = True) -> M:
    """Make the tensor an ordinary one again: with its present value, or else with that of its source."""
    if not is_parametrized(module, tensor_name):
        raise ValueError(f"{type(module).__name__} has no parametrization of '{tensor_name}'")
    base, chain = type_before_parametrizations(module), module.parametrizations[tensor_name]
    if chain.is_tensor:
        tensor = chain.original
        if leave_parametrized:
            tensor.data = chain()
    elif leave_parametrized:
        source = chain.original0
        tensor = Parameter(chain(), source.requires_grad) if isinstance(source, Parameter) else chain()
    else:
        raise ValueError(f"'{tensor_name}' has several sources, so it needs leave_parametrized=True")
    del module.parametrizations[tensor_name]
    module.__class__ = _class_for(base, tuple(module.parametrizations))
    if not module.parametrizations:
        del module.parametrizations
    (module.register_parameter if isinstance(tensor, Parameter) else module.register_buffer)(tensor_name, tensor)
    return module
