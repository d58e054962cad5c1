"""Weight normalisation and spectral normalisation: as parametrizations, and in their older form as hooks."""

from __future__ import annotations

from typing import Any, TypeVar

from facade.core.modes import no_grad
from facade.core.tensor import Tensor
from facade.modules.conv import _ConvTransposeNd
from facade.modules.module import Module
from facade.modules.operators import F, ops
from facade.modules.parameter import Buffer, Parameter
from facade.modules.parametrize import register_parametrization

M = TypeVar("M", bound=Module)


def _norm_except(weight: Tensor, dim: int) -> Tensor:
    """The norm of each slice along `dim`. As in PyTorch, -1 asks for the norm of the whole."""
    if dim == -1:
        return weight.norm()
    others = [axis for axis in range(weight.ndim) if axis != dim % weight.ndim]
    return weight.norm(2, others, keepdim=True) if others else weight.abs()


def _rescaled(magnitude: Tensor, direction: Tensor, dim: int) -> Tensor:
    return direction * (magnitude / _norm_except(direction, dim))


def _as_matrix(weight: Tensor, dim: int) -> Tensor:
    return weight.movedim(dim, 0).reshape(weight.shape[dim], -1)


def _random_directions(matrix: Tensor, eps: float) -> list[Tensor]:
    return [
        F.normalize(ops.randn(n, dtype=matrix.dtype, device=matrix._spec.device), dim=0, eps=eps) for n in matrix.shape
    ]


@no_grad()
def _power_iterate(matrix: Tensor, first: Tensor, second: Tensor, steps: int, eps: float) -> None:
    """Move estimates of the leading left and right singular vectors closer, in place."""
    for _ in range(steps):
        first.copy_(F.normalize(matrix @ second, dim=0, eps=eps))
        second.copy_(F.normalize(first @ matrix, dim=0, eps=eps))


def _output_dim(module: Module, dim: int | None, n_power_iterations: int) -> int:
    if n_power_iterations <= 0:
        raise ValueError(f"n_power_iterations must be positive, but got {n_power_iterations}")
    return int(isinstance(module, _ConvTransposeNd)) if dim is None else dim


class _WeightNorm(Module):
    def __init__(self, dim: int | None = 0) -> None:
        super().__init__()
        self.dim = -1 if dim is None else dim

    def forward(self, weight_g: Tensor, weight_v: Tensor) -> Tensor:
        return _rescaled(weight_g, weight_v, self.dim)

    def right_inverse(self, weight: Tensor) -> tuple[Tensor, Tensor]:
        return _norm_except(weight, self.dim), weight


class _SpectralNorm(Module):
    _WARM_UP_STEPS = 15

    def __init__(self, weight: Tensor, n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        super().__init__()
        self.n_power_iterations, self.dim, self.eps = n_power_iterations, dim, eps
        if weight.ndim > 1:
            matrix = _as_matrix(weight, dim)
            self._u, self._v = map(Buffer, _random_directions(matrix, eps))
            _power_iterate(matrix, self._u, self._v, self._WARM_UP_STEPS, eps)

    def forward(self, weight: Tensor) -> Tensor:
        if weight.ndim == 1:
            return F.normalize(weight, dim=0, eps=self.eps)
        matrix = _as_matrix(weight, self.dim)
        _power_iterate(matrix, self._u, self._v, self.n_power_iterations if self.training else 0, self.eps)
        return weight / (self._u @ (matrix @ self._v))

    def right_inverse(self, value: Tensor) -> Tensor:
        return value


class _AcceptOlderKeys:
    """Lets a checkpoint of the hook's form of weight normalisation load into the parametrization."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __call__(self, module: Module, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        for number, suffix in enumerate("gv"):
            if (older := f"{prefix}{self.name}_{suffix}") in state_dict:
                state_dict[f"{prefix}parametrizations.{self.name}.original{number}"] = state_dict.pop(older)


def weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """Learn a weight's magnitude and direction separately, for each slice along `dim`."""
    register_parametrization(module, name, _WeightNorm(dim), unsafe=True)
    module.register_load_state_dict_pre_hook(_AcceptOlderKeys(name))
    return module


def spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """Divide a weight by an estimate of its largest singular value, which each access refines while training."""
    if not isinstance(weight := getattr(module, name, None), Tensor):
        raise ValueError(f"{type(module).__name__} has no parameter or buffer called '{name}'")
    dim = _output_dim(module, dim, n_power_iterations)
    return register_parametrization(module, name, _SpectralNorm(weight, n_power_iterations, dim, eps))


class _WeightHook:
    """A forward pre-hook that computes the attribute `name` from members called `name` plus a suffix."""

    name: str
    suffixes: tuple[str, ...]

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        raise NotImplementedError

    def __call__(self, module: Module, inputs: Any) -> None:
        setattr(module, self.name, self.compute_weight(module, module.training))

    def _sources(self, module: Module) -> list[Tensor]:
        return [getattr(module, self.name + suffix) for suffix in self.suffixes]

    @classmethod
    def _key_in(cls, module: Module, name: str) -> int | None:
        hooks = module._forward_pre_hooks.items()
        return next((key for key, hook in hooks if isinstance(hook, cls) and hook.name == name), None)

    def _take_weight(self, module: Module) -> Parameter:
        if self._key_in(module, self.name) is not None:
            raise RuntimeError(f"'{self.name}' already has a {type(self).__name__}")
        weight = module.get_parameter(self.name)
        delattr(module, self.name)
        module.register_forward_pre_hook(self)
        return weight

    @classmethod
    def remove_from(cls, module: M, name: str) -> M:
        if (key := cls._key_in(module, name)) is None:
            raise ValueError(f"'{name}' of this {type(module).__name__} has no {cls.__name__}")
        hook: Any = module._forward_pre_hooks.pop(key)
        weight = Parameter(hook.compute_weight(module))
        for suffix in cls.suffixes:
            delattr(module, name + suffix)
        setattr(module, name, weight)
        return module


class WeightNorm(_WeightHook):
    suffixes = ("_g", "_v")

    def __init__(self, name: str, dim: int | None) -> None:
        self.name, self.dim = name, -1 if dim is None else dim

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        magnitude, direction = self._sources(module)
        return _rescaled(magnitude, direction, self.dim)


class SpectralNorm(_WeightHook):
    suffixes = ("_orig", "_u", "_v")

    def __init__(self, name: str = "weight", n_power_iterations: int = 1, dim: int = 0, eps: float = 1e-12) -> None:
        self.name, self.n_power_iterations, self.dim, self.eps = name, n_power_iterations, dim, eps

    def compute_weight(self, module: Module, do_power_iteration: bool = False) -> Tensor:
        weight, u, v = self._sources(module)
        matrix = _as_matrix(weight, self.dim)
        _power_iterate(matrix.T, v, u, self.n_power_iterations if do_power_iteration else 0, self.eps)
        return weight / (u @ (matrix @ v))


def hook_weight_norm(module: M, name: str = "weight", dim: int | None = 0) -> M:
    """The older weight normalisation, whose parameters are `<name>_g` and `<name>_v`."""
    hook = WeightNorm(name, dim)
    weight = hook._take_weight(module)
    module.register_parameter(f"{name}_g", Parameter(_norm_except(weight, hook.dim)))
    module.register_parameter(f"{name}_v", Parameter(weight))
    hook(module, ())
    return module


def hook_spectral_norm(
    module: M, name: str = "weight", n_power_iterations: int = 1, eps: float = 1e-12, dim: int | None = None
) -> M:
    """The older spectral normalisation, which keeps `<name>_orig`, `<name>_u` and `<name>_v`."""
    hook = SpectralNorm(name, n_power_iterations, _output_dim(module, dim, n_power_iterations), eps)
    weight = hook._take_weight(module)
    module.register_parameter(f"{name}_orig", weight)
    for suffix, vector in zip("uv", _random_directions(_as_matrix(weight, hook.dim), eps), strict=True):
        module.register_buffer(f"{name}_{suffix}", vector)
    setattr(module, name, weight.data)  # Until the first call an alias, so that initialising it reaches the parameter.
    return module


def remove_weight_norm(module: M, name: str = "weight") -> M:
    """Undo the older weight normalisation, keeping the weight's present value."""
    return WeightNorm.remove_from(module, name)


def remove_spectral_norm(module: M, name: str = "weight") -> M:
    """Undo the older spectral normalisation, keeping the weight's present value."""
    return SpectralNorm.remove_from(module, name)
