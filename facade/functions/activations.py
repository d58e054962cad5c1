"""Activation functions."""

from __future__ import annotations

import math

import jax
import jax.numpy as jnp
from jax import lax

from facade.core.autocasting import FLOAT32_ON_CUDA, LOWER
from facade.core.declare import FUNCTIONAL, METHOD, TOP, composite, op, publish
from facade.core.kernels import Array, Key, Scalar, wrap_dim
from facade.core.promotion import COMMON, FLOATING, INT_TO_FLOAT, MATCHING_FLOAT
from facade.core.tensor import Tensor
from facade.core.writes import update
from facade.functions.elementwise import sigmoid, tanh
from facade.functions.generators import Generator, next_key
from facade.functions.tangents import with_tangents
from facade.functions.windows import along

_SELU_ALPHA = 1.6732632423543772
_SELU_SCALE = 1.0507009873554805
SELU_FLOOR = -_SELU_ALPHA * _SELU_SCALE


def maybe_in_place(input: Tensor, result: Tensor, inplace: bool) -> Tensor:
    """Honour the `inplace` argument of a function in `nn.functional`."""
    return update(input, result, "inplace") if inplace else result


# The gradient reads the result, which the next layer keeps anyway, so the input need not be kept too.
@with_tangents(lambda t, y, x: jnp.where(y <= 0, 0, t))
def _rectified(x: Array) -> Array:
    zeros = lax.full_like(x, 0)
    return lax.select(lax.le(x, zeros), zeros, x)


@op(promote=COMMON, refuse="bool complex", name="relu", inplace=True, out=False)
def _relu(input: Array) -> Array:
    """Replace negative elements with zero."""
    return _rectified(input)


@composite(at=FUNCTIONAL)
def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Replace negative elements with zero."""
    return maybe_in_place(input, _relu(input), inplace)


@composite(at=TOP | FUNCTIONAL)
def relu_(input: Tensor) -> Tensor:
    """`relu`, in place."""
    return relu(input, True)


@op(promote=FLOATING, refuse="complex")
def _leaky_relu(input: Array, negative_slope: Scalar) -> Array:
    return jnp.where(input > 0, input, input * negative_slope)


@composite(at=FUNCTIONAL)
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """Multiply negative elements by `negative_slope`."""
    return maybe_in_place(input, _leaky_relu(input, negative_slope), inplace)


@composite(at=FUNCTIONAL)
def leaky_relu_(input: Tensor, negative_slope: float = 0.01) -> Tensor:
    """`leaky_relu`, in place."""
    return leaky_relu(input, negative_slope, True)


@op(promote=FLOATING, refuse="complex", node="RreluWithNoiseBackward0")
def _rrelu(input: Array, key: Key, lower: Scalar, upper: Scalar) -> Array:
    return jnp.where(input > 0, input, input * (lower + (upper - lower) * key.uniform(input.shape, input.dtype)))


@composite(name="rrelu", at=TOP, inplace=True)
def random_leaky_relu(
    input: Tensor,
    lower: float = 1 / 8,
    upper: float = 1 / 3,
    training: bool = False,
    generator: Generator | None = None,
) -> Tensor:
    """`leaky_relu` with a random slope for each element while training, and otherwise with the mean slope."""
    if lower > upper:
        raise RuntimeError(f"rrelu: lower must not be greater than upper, but got {lower} and {upper}")
    return _rrelu(input, next_key(generator), lower, upper) if training else _leaky_relu(input, (lower + upper) / 2)


@composite(at=FUNCTIONAL)
def rrelu(
    input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False, inplace: bool = False
) -> Tensor:
    """`leaky_relu` with a random slope for each element while training, and otherwise with the mean slope."""
    return maybe_in_place(input, random_leaky_relu(input, lower, upper, training), inplace)


@composite(at=FUNCTIONAL)
def rrelu_(input: Tensor, lower: float = 1 / 8, upper: float = 1 / 3, training: bool = False) -> Tensor:
    """`rrelu`, in place."""
    return rrelu(input, lower, upper, training, True)


@op(
    promote=MATCHING_FLOAT,
    refuse="complex",
    autocast=LOWER,
    at=TOP | METHOD | FUNCTIONAL,
    out=False,
    node="PreluKernelBackward0",
)
def prelu(input: Array, weight: Array) -> Array:
    """`leaky_relu` with slopes that can be learned: one in all, or one for each channel."""
    channels = input.shape[1] if input.ndim > 1 else 1
    if weight.ndim > 1 or weight.size not in (1, channels):
        raise RuntimeError(f"the weight must hold 1 or {channels} slopes, but it has size {list(weight.shape)}")
    slope = weight.reshape(()) if weight.size == 1 else along(weight, 1 - input.ndim)
    return jnp.where(input > 0, input, input * slope)


@op(promote=COMMON, refuse="bool complex")
def _threshold(input: Array, threshold: Scalar, value: Scalar) -> Array:
    return jnp.where(input <= threshold.astype(input.dtype), value.astype(input.dtype), input)


@composite(at=TOP | FUNCTIONAL)
def threshold(input: Tensor, threshold: float, value: float, inplace: bool = False) -> Tensor:
    """Replace the elements that do not exceed `threshold` with `value`."""
    return maybe_in_place(input, _threshold(input, threshold, value), inplace)


@composite(at=TOP | FUNCTIONAL)
def threshold_(input: Tensor, threshold: float, value: float) -> Tensor:
    """`threshold`, in place."""
    return maybe_in_place(input, _threshold(input, threshold, value), True)


@op(promote=COMMON, refuse="bool complex")
def _hardtanh(input: Array, min_val: Scalar, max_val: Scalar) -> Array:
    low, high = min_val.astype(input.dtype), max_val.astype(input.dtype)
    return jnp.where(input <= low, low, jnp.where(input >= high, high, input))


@composite(at=FUNCTIONAL)
def hardtanh(input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> Tensor:
    """Limit each element to a range. Unlike `clamp`, it has no gradient at the bounds."""
    if min_val > max_val:
        raise ValueError(f"hardtanh: min_val cannot be greater than max_val, but got {min_val} and {max_val}")
    if min_val <= -1 and not input.dtype.is_signed:
        raise RuntimeError(f"hardtanh: {input.dtype} cannot hold the negative limit {min_val}")
    return maybe_in_place(input, _hardtanh(input, min_val, max_val), inplace)


@composite(at=FUNCTIONAL)
def hardtanh_(input: Tensor, min_val: float = -1.0, max_val: float = 1.0) -> Tensor:
    """`hardtanh`, in place."""
    return hardtanh(input, min_val, max_val, True)


@composite(at=FUNCTIONAL)
def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """Limit each element to the range from 0 to 6."""
    return hardtanh(input, 0.0, 6.0, inplace)


def _ramp(input: Array) -> Array:
    return jnp.where(input <= -3, 0, jnp.where(input >= 3, 1, (input + 3) / 6))


@op(promote=FLOATING, refuse="complex")
def _hardsigmoid(input: Array) -> Array:
    return _ramp(input)


@composite(at=FUNCTIONAL)
def hardsigmoid(input: Tensor, inplace: bool = False) -> Tensor:
    """A straight ramp from 0 at -3 to 1 at 3."""
    return maybe_in_place(input, _hardsigmoid(input), inplace)


@op(promote=FLOATING, refuse="complex")
def _hardswish(input: Array) -> Array:
    return input * _ramp(input)


@composite(at=FUNCTIONAL)
def hardswish(input: Tensor, inplace: bool = False) -> Tensor:
    """Each element times its `hardsigmoid`."""
    return maybe_in_place(input, _hardswish(input), inplace)


@jax.custom_jvp
def _expm1(x: Array) -> Array:
    return jnp.expm1(x)


# JAX's own rule is `expm1(x) + 1`, which loses all its digits for very negative x.
_expm1.defjvps(lambda dx, _, x: dx * jnp.exp(x))


@op(promote=FLOATING, refuse="complex")
def _elu(input: Array, alpha: Scalar, scale: Scalar, input_scale: Scalar) -> Array:
    # The inner `where` keeps an overflow on the unused side out of the gradient.
    return scale * jnp.where(input <= 0, alpha * _expm1(jnp.where(input <= 0, input, 0) * input_scale), input)


@composite(at=FUNCTIONAL)
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative element x with `alpha * (exp(x) - 1)`."""
    return maybe_in_place(input, _elu(input, alpha, 1.0, 1.0), inplace)


@composite(at=FUNCTIONAL)
def elu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`elu`, in place."""
    return elu(input, alpha, True)


@composite(at=TOP | FUNCTIONAL)
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """`elu`, scaled so that it keeps a mean of 0 and a variance of 1."""
    return maybe_in_place(input, _elu(input, _SELU_ALPHA, _SELU_SCALE, 1.0), inplace)


@composite(at=TOP | FUNCTIONAL)
def selu_(input: Tensor) -> Tensor:
    """`selu`, in place."""
    return selu(input, True)


@composite(at=TOP | FUNCTIONAL)
def celu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Replace each negative element x with `alpha * (exp(x / alpha) - 1)`."""
    if alpha == 0:
        raise RuntimeError("celu: alpha must not be 0")
    return maybe_in_place(input, _elu(input, alpha, 1.0, 1 / alpha), inplace)


@composite(at=TOP | FUNCTIONAL)
def celu_(input: Tensor, alpha: float = 1.0) -> Tensor:
    """`celu`, in place."""
    return celu(input, alpha, True)


def _gelu_slope(x: Array) -> Array:
    # With the sign turned, XLA does not recognise the forward pass's erf, which it would keep in memory until now.
    return 0.5 - 0.5 * lax.erf(x * -(0.5**0.5)) + x * jnp.exp(-0.5 * x * x) * (2 * math.pi) ** -0.5


@with_tangents(lambda t, y, x: t * _gelu_slope(x))
def _exact_gelu(x: Array) -> Array:
    half, root, one = map(x.dtype.type, (0.5, 0.5**0.5, 1))  # `lax` traces faster than the operators do.
    return lax.mul(lax.mul(x, half), lax.add(lax.erf(lax.mul(x, root)), one))


@op(promote=FLOATING, refuse="complex", at=FUNCTIONAL)
def gelu(input: Array, approximate: str = "none") -> Array:
    """Each element times the normal distribution function at it. `approximate` is "none" or "tanh"."""
    if approximate not in ("none", "tanh"):
        raise RuntimeError(f"approximate must be 'none' or 'tanh', not {approximate!r}")
    if approximate == "tanh":
        return jax.nn.gelu(input, approximate=True)
    return _exact_gelu(input)


@op(promote=FLOATING)
def _silu(input: Array) -> Array:
    return input * lax.logistic(input)


@composite(at=FUNCTIONAL)
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """Each element times its sigmoid."""
    return maybe_in_place(input, _silu(input), inplace)


@jax.custom_jvp
def log1p_exp(x: Array) -> Array:
    """`log(1 + exp(x))`, without overflow, and with the right derivatives at zero."""
    return jnp.maximum(x, 0) + jnp.log1p(jnp.exp(-jnp.abs(x)))


log1p_exp.defjvps(lambda dx, _, x: dx * lax.logistic(x))


@op(promote=FLOATING, refuse="complex", autocast=FLOAT32_ON_CUDA, at=FUNCTIONAL)
def softplus(input: Array, beta: Scalar = 1.0, threshold: Scalar = 20.0) -> Array:
    """`log(1 + exp(beta * x)) / beta`, or x itself where `beta * x` exceeds `threshold`."""
    return jnp.where(input * beta > threshold, input, log1p_exp(input * beta) / beta)


@op(promote=FLOATING, refuse="complex", at=FUNCTIONAL, node="LogSigmoidBackward0")
def logsigmoid(input: Array) -> Array:
    """The logarithm of the sigmoid, computed without overflow."""
    return -log1p_exp(-input)


@op(promote=FLOATING, refuse="complex")
def _mish(input: Array) -> Array:
    return input * jnp.tanh(log1p_exp(input))


@composite(at=FUNCTIONAL)
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """Each element times the tanh of its `softplus`."""
    return maybe_in_place(input, _mish(input), inplace)


@op(promote=INT_TO_FLOAT, at=FUNCTIONAL, out=False, node="DivBackward0")
def softsign(input: Array) -> Array:
    """`x / (1 + |x|)` for each element."""
    return input / (1 + jnp.abs(input))


@op(promote=INT_TO_FLOAT, at=FUNCTIONAL, out=False, node="SubBackward0")
def tanhshrink(input: Array) -> Array:
    """Each element minus its tanh."""
    return input - jnp.tanh(input)


@op(promote=FLOATING, refuse="complex", at=TOP | METHOD | FUNCTIONAL)
def hardshrink(input: Array, lambd: Scalar = 0.5) -> Array:
    """Zero the elements that lie within `lambd` of zero."""
    return jnp.where(jnp.abs(input) <= lambd, 0, input)


@op(promote=FLOATING, refuse="complex")
def _softshrink(input: Array, lambd: Scalar) -> Array:
    return jnp.where(jnp.abs(input) <= lambd, 0, input - jnp.where(input > 0, lambd, -lambd))


@composite(at=FUNCTIONAL, out=True)
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """Move each element `lambd` towards zero, and no further than zero."""
    if input.is_floating_point() and not 0 <= lambd <= float(jnp.finfo(input.dtype._numpy).max):
        raise RuntimeError(f"softshrink: lambd must be at least 0 and fit in {input.dtype}, but got {lambd}")
    return _softshrink(input, lambd)


@op(promote=FLOATING, refuse="complex", at=FUNCTIONAL, out=False)
def glu(input: Array, dim: int = -1) -> Array:
    """The first half along `dim`, times the sigmoid of the second half."""
    axis = wrap_dim(dim, input.ndim)
    if input.ndim == 0 or input.shape[axis] % 2:
        raise RuntimeError(f"dimension {dim} of a tensor of size {list(input.shape)} cannot be halved")
    values, gates = jnp.split(input, 2, axis)
    return values * lax.logistic(gates)


publish(sigmoid, "sigmoid", FUNCTIONAL)
publish(tanh, "tanh", FUNCTIONAL)
