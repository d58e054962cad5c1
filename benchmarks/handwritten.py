"""The same models and Adam as a JAX user would write them. Weights are a dict with PyTorch's `state_dict` keys."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

Weights = dict[str, Array]


def _linear(w: Weights, name: str, x: Array) -> Array:
    return x @ w[f"{name}.weight"].T + w[f"{name}.bias"]


def _norm(w: Weights, name: str, x: Array) -> Array:
    centred = x - x.mean(-1, keepdims=True)
    return centred * lax.rsqrt((centred**2).mean(-1, keepdims=True) + 1e-5) * w[f"{name}.weight"] + w[f"{name}.bias"]


def mlp(w: Weights, x: Array) -> Array:
    last = len(w) - 2
    for layer in range(0, last, 2):
        x = jax.nn.relu(_linear(w, str(layer), x))
    return _linear(w, str(last), x)


def rnn_loop(w: Weights, x: Array) -> Array:
    state = jnp.zeros_like(x[:, 0])
    for t in range(x.shape[1]):
        state = jnp.tanh(_linear(w, "input", x[:, t]) + _linear(w, "hidden", state))
    return _linear(w, "head", state)


def gpt(w: Weights, tokens: Array, layers: int, heads: int) -> Array:
    batch, length = tokens.shape
    x = w["tokens.weight"][tokens] + w["positions.weight"][:length]
    for block in (f"blocks.{layer}" for layer in range(layers)):
        parts = jnp.split(_linear(w, f"{block}.qkv", _norm(w, f"{block}.norm1", x)), 3, axis=2)
        q, k, v = (part.reshape(batch, length, heads, -1).swapaxes(1, 2) for part in parts)
        scores = jnp.where(jnp.tri(length, dtype=bool), q @ k.mT * q.shape[-1] ** -0.5, -jnp.inf)
        x += _linear(w, f"{block}.out", (jax.nn.softmax(scores) @ v).swapaxes(1, 2).reshape(x.shape))
        hidden = jax.nn.gelu(_linear(w, f"{block}.up", _norm(w, f"{block}.norm2", x)), approximate=False)
        x += _linear(w, f"{block}.down", hidden)
    return _linear(w, "head", _norm(w, "norm", x)).reshape(batch * length, -1)


def cnn(w: Weights, x: Array) -> Array:
    for name in ("0", "3"):
        x = lax.conv(x, w[f"{name}.weight"], (1, 1), "SAME") + w[f"{name}.bias"][:, None, None]
        x = lax.reduce_window(jax.nn.relu(x), -jnp.inf, lax.max, (1, 1, 2, 2), (1, 1, 2, 2), "VALID")
    return _linear(w, "7", x.reshape(len(x), -1))


def trainer(forward: Callable[..., Array], initial: dict[str, Any], lr: float) -> Callable[[Any, Any], float]:
    """A function that takes one Adam step on a batch and returns the loss."""

    def loss_of(w: Weights, x: Array, y: Array) -> Array:
        return -jnp.take_along_axis(jax.nn.log_softmax(forward(w, x)), y[:, None], 1).mean()

    @partial(jax.jit, donate_argnums=0)
    def update(state: Any, x: Array, y: Array) -> tuple[Any, Array]:
        w, mean, square, count = state
        with jax.default_matmul_precision("highest"):
            loss, grads = jax.value_and_grad(loss_of)(w, x, y)
        count += 1
        mean = {name: 0.9 * mean[name] + 0.1 * grads[name] for name in w}
        square = {name: 0.999 * square[name] + 0.001 * grads[name] ** 2 for name in w}
        size, scale = lr / (1 - 0.9**count), (1 - 0.999**count) ** -0.5
        w = {name: w[name] - size * mean[name] / (jnp.sqrt(square[name]) * scale + 1e-8) for name in w}
        return (w, mean, square, count), loss

    weights = jax.tree.map(jnp.array, initial)
    state = (weights, *(jax.tree.map(jnp.zeros_like, weights) for _ in range(2)), jnp.zeros(()))

    def step(x: Any, y: Any) -> float:
        nonlocal state
        state, loss = update(state, x, y)
        return loss.item()

    return step
