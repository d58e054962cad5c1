"""Ways to fill a parameter. Each writes in place, off the tape, and returns the tensor."""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax.scipy.special import ndtr, ndtri

from facade.core.declare import op
from facade.core.kernels import Array, Key, Scalar
from facade.core.modes import no_grad
from facade.core.promotion import FLOATING
from facade.core.tensor import Tensor
from facade.functions.generators import Generator, next_key
from facade.modules.operators import ops
from facade.runtime import choices

__all__ = """calculate_gain constant_ dirac_ eye_ kaiming_normal_ kaiming_uniform_ normal_ ones_ orthogonal_ sparse_
    trunc_normal_ uniform_ xavier_normal_ xavier_uniform_ zeros_ constant dirac eye kaiming_normal kaiming_uniform
    normal orthogonal sparse uniform xavier_normal xavier_uniform""".split()  # fmt: skip

_GAINS = {
    **dict.fromkeys(["linear", "sigmoid", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in "123")], 1),
    "tanh": 5 / 3,
    "relu": math.sqrt(2),
    "selu": 3 / 4,
}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor on a weight's spread that makes up for a nonlinearity. `param` is leaky_relu's slope."""
    if nonlinearity in _GAINS:
        return _GAINS[nonlinearity]
    if nonlinearity != "leaky_relu":
        raise ValueError(f"Unsupported nonlinearity {nonlinearity}")
    slope = 0.01 if param is None else param
    if isinstance(slope, bool) or not isinstance(slope, (int, float)):
        raise ValueError(f"negative_slope {param} is not a valid number")
    return math.sqrt(2 / (1 + slope**2))


def _calculate_fan_in_and_fan_out(tensor: Tensor) -> tuple[int, int]:
    if tensor.ndim < 2:
        raise ValueError(f"fan in and fan out need a tensor of at least 2 dimensions, not {tensor.ndim}")
    outputs, inputs, *kernel = tensor.shape
    return inputs * math.prod(kernel), outputs * math.prod(kernel)


def _calculate_correct_fan(tensor: Tensor, mode: str) -> int:
    if mode.lower() not in ("fan_in", "fan_out"):
        raise ValueError(f"mode must be fan_in or fan_out, not {mode}")
    return _calculate_fan_in_and_fan_out(tensor)[mode.lower() == "fan_out"]


def _check_rank(tensor: Tensor, name: str, *ranks: int) -> None:
    if tensor.ndim not in ranks:
        raise ValueError(f"{name} takes a tensor of {' or '.join(map(str, ranks))} dimensions, not {tensor.ndim}")


@no_grad()
def uniform_(tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from the uniform distribution on [a, b)."""
    return tensor.uniform_(a, b, generator=generator)


@no_grad()
def normal_(tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw from a normal distribution."""
    return tensor.normal_(mean, std, generator=generator)


@op(promote=FLOATING, refuse="complex", differentiable=False)
def _truncated_normal(like: Array, key: Key, mean: Scalar, std: Scalar, a: Scalar, b: Scalar) -> Array:
    # Inverts the distribution function. That is precise only below the mean, so an upper range is mirrored.
    low, high = (a - mean) / std, (b - mean) / std
    sign = jnp.where(low + high > 0, -1, 1).astype(like.dtype)
    start, stop, step = ndtr(sign * low), ndtr(sign * high), jnp.finfo(like.dtype).epsneg
    share = jnp.maximum(key.uniform(like.shape, like.dtype), step)  # Exactly 0 would land on a far-off bound.
    return jnp.clip(mean + std * sign * ndtri(start + (stop - start) * share), a, b)


@no_grad()
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Draw from the part of a normal distribution that lies in [a, b]."""
    return tensor.copy_(_truncated_normal(tensor, next_key(generator), mean, std, a, b))


@no_grad()
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value."""
    return tensor.fill_(val)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones."""
    return constant_(tensor, 1)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros."""
    return constant_(tensor, 0)


@no_grad()
def eye_(tensor: Tensor) -> Tensor:
    """Make a matrix the identity, so that a linear layer passes its inputs through."""
    _check_rank(tensor, "eye_", 2)
    return tensor.copy_(ops.from_numpy(np.eye(tensor.shape[0], tensor.shape[1], dtype=bool)))


@no_grad()
def dirac_(tensor: Tensor, groups: int = 1) -> Tensor:
    """Make a convolution pass its input channels through."""
    _check_rank(tensor, "dirac_", 3, 4, 5)
    outputs, inputs, *kernel = tensor.shape
    if outputs % groups:
        raise ValueError(f"dirac_: {outputs} output channels cannot form {groups} groups")
    weight = np.zeros(tensor.shape, bool)
    centre: Any = (..., *(size // 2 for size in kernel))
    weight[centre] = np.tile(np.eye(outputs // groups, inputs), (groups, 1))
    return tensor.copy_(ops.from_numpy(weight))


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    return uniform_(tensor, -math.sqrt(3) * std, math.sqrt(3) * std, generator)


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / max(sum(_calculate_fan_in_and_fan_out(tensor)), 1))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    return calculate_gain(nonlinearity, a) / math.sqrt(max(_calculate_correct_fan(tensor, mode), 1))


def xavier_uniform_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw uniformly, with a variance of `gain**2 * 2 / (fan_in + fan_out)`."""
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Draw normally, with a variance of `gain**2 * 2 / (fan_in + fan_out)`."""
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw uniformly, with a variance of `gain**2 / fan`."""
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Draw normally, with a variance of `gain**2 / fan`."""
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@op(differentiable=False)
@choices.cancelling
def _orthonormal(noise: Array) -> Array:
    wide = noise.shape[0] < noise.shape[1]
    q, r = jnp.linalg.qr((noise.T if wide else noise).astype(jnp.promote_types(noise.dtype, jnp.float32)))
    q *= jnp.sign(jnp.diagonal(r))  # Without this, QR's sign convention would bias the draw.
    return q.T if wide else q


@no_grad()
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """Draw a matrix with orthonormal rows or columns, times `gain`. Trailing dimensions are flattened."""
    if tensor.ndim < 2:
        raise ValueError(f"orthogonal_ takes a tensor of at least 2 dimensions, not {tensor.ndim}")
    if not tensor.numel():
        return tensor
    noise = normal_(ops.empty_like(tensor.flatten(1)), generator=generator)
    return tensor.copy_((_orthonormal(noise) * gain).reshape(tensor.shape))


@no_grad()
def sparse_(tensor: Tensor, sparsity: float, std: float = 0.01, generator: Generator | None = None) -> Tensor:
    """Draw normally, then zero the share `sparsity` of each column."""
    _check_rank(tensor, "sparse_", 2)
    ranks = ops.rand(tensor.shape, generator=generator).argsort(0)
    return normal_(tensor, 0, std, generator).masked_fill_(ranks < math.ceil(sparsity * tensor.shape[0]), 0)


def by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """The default for linear layers and convolutions: uniform within `1 / sqrt(fan_in)` of zero."""
    fan_in = _calculate_fan_in_and_fan_out(weight)[0]
    uniform_within(fan_in, weight, bias)


def uniform_within(fan: int, *tensors: Tensor | None) -> None:
    bound = 1 / math.sqrt(fan) if fan else 0
    for tensor in tensors:
        if tensor is not None:
            uniform_(tensor, -bound, bound)


def _old_name(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Tensor:
        warnings.warn(f"nn.init.{call.__name__} is now called {function.__name__}", FutureWarning, stacklevel=2)
        return function(*args, **kwargs)

    call.__name__ = function.__name__.removesuffix("_")
    return call


uniform = _old_name(uniform_)
normal = _old_name(normal_)
constant = _old_name(constant_)
eye = _old_name(eye_)
dirac = _old_name(dirac_)
xavier_uniform = _old_name(xavier_uniform_)
xavier_normal = _old_name(xavier_normal_)
kaiming_uniform = _old_name(kaiming_uniform_)
kaiming_normal = _old_name(kaiming_normal_)
orthogonal = _old_name(orthogonal_)
sparse = _old_name(sparse_)
