"""The same models and Adam as a JAX user would write them.

Weights are a dict with PyTorch's `state_dict` keys. Each model also takes the sizes that its twin was built with.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Weights = dict[str, Array]

allow_tf32 = True
"""As with PyTorch's switch for cuDNN, this is for a GPU's convolutions and recurrent layers."""


def _linear(w: Weights, name: str, x: Array) -> Array:
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def _norm(w: Weights, name: str, x: Array) -> Array:
    centred = x.astype(jnp.float32) - x.mean(-1, jnp.float32, keepdims=True)
    scaled = centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5)
    return scaled.astype(x.dtype) * w[f"{name}.weight"] + w[f"{name}.bias"]


def _attention(q: Array, k: Array, v: Array) -> Array:
    if q.dtype == jnp.bfloat16 and jax.default_backend() == "gpu" and q.shape[-1] % 8 == 0:
        return jax.nn.dot_product_attention(q, k, v, is_causal=True, implementation="cudnn")
    q, k, v = (part.swapaxes(1, 2) for part in (q, k, v))
    scores = jnp.where(jnp.tri(q.shape[2], dtype=bool), q @ k.mT * q.shape[-1] ** -0.5, -jnp.inf)
    return (jax.nn.softmax(scores) @ v).swapaxes(1, 2)


def mlp(w: Weights, x: Array, **sizes: Any) -> Array:
    last = len(w) - 2
    for layer in range(0, last, 2):
        x = jax.nn.relu(_linear(w, str(layer), x))
    return _linear(w, str(last), x)


def rnn_loop(w: Weights, x: Array, **sizes: Any) -> Array:
    state = jnp.zeros_like(x[:, 0])
    for t in range(x.shape[1]):
        state = jnp.tanh(_linear(w, "input", x[:, t]) + _linear(w, "hidden", state))
    return _linear(w, "head", state)


def lstm(w: Weights, tokens: Array, precision: str, **sizes: Any) -> Array:
    def advance(w_hh: Array, state: tuple[Array, Array], incoming: Array) -> tuple[Any, Array]:
        admit, keep, new, emit = jnp.split(incoming + state[0] @ w_hh.T, 4, -1)
        cell = jax.nn.sigmoid(keep) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(new)
        hidden = jax.nn.sigmoid(emit) * jnp.tanh(cell)
        return (hidden, cell), hidden

    x = w["tokens.weight"][tokens.T]
    for layer in range(2):
        w_ih, w_hh, b_ih, b_hh = (w[f"lstm.{kind}_{of}_l{layer}"] for kind in ("weight", "bias") for of in ("ih", "hh"))
        with jax.default_matmul_precision(precision):
            _, x = lax.scan(partial(advance, w_hh), (jnp.zeros_like(x[0]),) * 2, x @ w_ih.T + (b_ih + b_hh))
    return _linear(w, "head", x.swapaxes(0, 1)).reshape(tokens.size, -1)


def gpt(w: Weights, tokens: Array, layers: int, heads: int, tied: bool = False, **sizes: Any) -> Array:
    batch, length = tokens.shape
    x = w["tokens.weight"][tokens] + w["positions.weight"][:length]
    for block in (f"blocks.{layer}" for layer in range(layers)):
        parts = jnp.split(_linear(w, f"{block}.qkv", _norm(w, f"{block}.norm1", x)), 3, axis=2)
        mixed = _attention(*(part.reshape(batch, length, heads, -1) for part in parts))
        x += _linear(w, f"{block}.out", mixed.reshape(x.shape))
        hidden = jax.nn.gelu(_linear(w, f"{block}.up", _norm(w, f"{block}.norm2", x)), approximate=False)
        x += _linear(w, f"{block}.down", hidden)
    x = _norm(w, "norm", x)
    return (x @ w["tokens.weight"].T if tied else _linear(w, "head", x)).reshape(batch * length, -1)


def cnn(w: Weights, x: Array, precision: str, **sizes: Any) -> Array:
    for name in ("0", "3"):
        x = lax.conv(x, w[f"{name}.weight"], (1, 1), "SAME", precision) + w[f"{name}.bias"][:, None, None]
        x = lax.reduce_window(jax.nn.relu(x), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return _linear(w, "7", x.reshape(len(x), -1))


def resnet(w: Weights, x: Array, depth: int, precision: str, **sizes: Any) -> Array:
    """Channels come last, which XLA prefers. The new running statistics are left in `w`."""

    def normalized(name: str, x: Array, stride: int = 1) -> Array:
        filters = w[f"{name}.0.weight"]
        pads = [(size // 2, size // 2) for size in filters.shape[2:]]
        orders = "NHWC", "OIHW", "NHWC"
        x = lax.conv_general_dilated(x, filters, (stride, stride), pads, dimension_numbers=orders, precision=precision)
        mean, variance, count = x.mean((0, 1, 2)), x.var((0, 1, 2)), x.size // len(filters)
        for key, batch in ((f"{name}.1.running_mean", mean), (f"{name}.1.running_var", variance * count / (count - 1))):
            w[key] = 0.9 * w[key] + 0.1 * batch
        return (x - mean) * (lax.rsqrt(variance + 1e-5) * w[f"{name}.1.weight"]) + w[f"{name}.1.bias"]

    x = jax.nn.relu(normalized("stem", x.transpose(0, 2, 3, 1)))
    for block in (f"blocks.{number}" for number in range(3 * depth)):
        stride = 2 if f"{block}.shortcut.0.weight" in w else 1
        shortcut = x if stride == 1 else normalized(f"{block}.shortcut", x, stride)
        hidden = jax.nn.relu(normalized(f"{block}.first", x, stride))
        x = jax.nn.relu(normalized(f"{block}.second", hidden) + shortcut)
    return _linear(w, "head", x.mean((1, 2)))


def trainer(
    forward: Callable[..., Array], initial: dict[str, Any], lr: float, device: str = "cpu", dtype: str = "float32"
) -> Callable[[Any, Any], float]:
    """A function that takes one Adam step on a batch and returns the loss. The model computes in `dtype`."""

    def loss_of(w: Weights, statistics: Weights, x: Array, y: Array, precision: str) -> tuple[Array, Weights]:
        w = {name: weight.astype(dtype) for name, weight in w.items()} | statistics
        scores = jax.nn.log_softmax(forward(w, x, precision=precision).astype(jnp.float32))
        return -jnp.take_along_axis(scores, y[:, None], 1).mean(), {name: w[name] for name in statistics}

    @partial(jax.jit, donate_argnums=0, static_argnums=3)
    def update(state: Any, x: Array, y: Array, precision: str) -> tuple[Any, Array]:
        w, statistics, mean, square, count = state
        with jax.default_matmul_precision("highest" if dtype == "float32" else "default"):
            (loss, statistics), grads = jax.value_and_grad(loss_of, has_aux=True)(w, statistics, x, y, precision)
        count += 1
        mean = {name: 0.9 * mean[name] + 0.1 * grads[name] for name in w}
        square = {name: 0.999 * square[name] + 0.001 * grads[name] ** 2 for name in w}
        size, scale = lr / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
        w = {name: w[name] - size * mean[name] / (jnp.sqrt(square[name]) * scale + 1e-8) for name in w}
        return (w, statistics, mean, square, count), loss

    weights = {name: jnp.array(array) for name, array in initial.items() if "num_batches" not in name}
    statistics = {name: weights.pop(name) for name in initial if "running_" in name}
    state = (weights, statistics, *(jax.tree.map(jnp.zeros_like, weights) for _ in range(2)), jnp.zeros(()))
    platform, _, index = device.partition(":")
    state = jax.device_put(state, jax.devices(platform)[int(index or 0)])

    def step(x: Any, y: Any) -> float:
        nonlocal state
        state, loss = update(state, x, y, "high" if allow_tf32 and platform == "cuda" else "highest")
        return loss.item()

    return step
