"""The NumPy rules must give what XLA gives."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from facade.runtime import host, xla
from facade.runtime.random import Key

X = np.random.default_rng(0).standard_normal((3, 4, 5)).astype(np.float32)
EDGES = np.array([np.nan, np.inf, -np.inf, 0, -0.5, 2.5, 1e20, -300], np.float32)
INDEX = np.array([[2, 0, 7], [-9, 2, 2]])

KERNELS = {
    "edges": lambda x, e, i: [f(e) for f in (jnp.sign, jnp.round, lax.logistic, lax.rsqrt, lax.erf, jnp.log1p)],
    "error functions": lambda x, e, i: [f(x[..., None] * e) for f in (lax.erf, lax.erfc)],
    "broadcasts": lambda x, e, i: [x + x[0], x[0, 0] * x[0, 0, 0], jnp.where(x[0] > 0, x, 2), jnp.zeros((2, 8)) + e],
    "rows": lambda x, e, i: [x[i % 3], x.at[i].get(mode="fill"), x.at[i % 3].add(x[0]), x.at[i].add(1, mode="drop")],
    "convolutions": lambda x, e, i: [
        lax.conv_general_dilated(x, x[:, :, :2], (2,), [(1, -1)], (2,), (3,)),
        lax.conv_general_dilated(x, x[0, :, None, :3], (1,), [(2, 0)], feature_group_count=4),
        lax.conv_general_dilated(x, jnp.tile(x[:, :, :3], (2, 1, 1)), (1,), "SAME", batch_group_count=3),
        lax.conv_general_dilated(x[None], x[:2, :2, :, None], (1, 2), "SAME", None, None, ("NHWC", "HWIO", "CNWH")),
    ],
    "pools": lambda x, e, i: [
        lax.reduce_window(x, 0.0, lax.add, (1, 2, 3), (1, 2, 1), [(0, 0), (1, 0), (1, 2)], (1, 1, 2), (1, 2, 1)),
        lax.reduce_window(e, -np.inf, lax.max, (2,), (1,), [(1, 1)]),
        lax.pad(x, x[0, 0, 0], [(-1, 2, 1), (1, -2, 0), (0, 0, 0)]),
    ],
    "complex": lambda x, e, i: [jnp.fft.fft2(x), jnp.fft.irfft(jnp.fft.rfft(x).conj(), 5), lax.complex(e, -e).imag],
    "halves": lambda x, e, i: [a.astype(d).astype(a.dtype) for a in (x, e) for d in (jnp.float16, jnp.bfloat16)],
    "draws": lambda x, e, i: [*Key(i[0, 0], i[0, 2]).bits((2, 3)), Key(i[0, 0], i[1, 1]).normal((5000,), x.dtype)],
    "casts": lambda x, e, i: [e.astype(dtype) for dtype in (jnp.int32, jnp.int64, jnp.uint8, bool)],
    "integers": lambda x, e, i: [i // 2, i % -4, lax.div(i, 4), i**3, i & 3, ~i, jnp.cumsum(i, 1)],
    "reductions": lambda x, e, i: [x.sum((0, 2)), x.max(1), e.max(), e.argmin(), (x > 0).any(0), x.prod(2)],
    "orders": lambda x, e, i: [
        *(jnp.argsort(e, descending=True), jnp.sort(x, 1), *lax.top_k(e, 5), *lax.top_k(i, 2)),
        *(lax.cummax(e, reverse=True), jnp.cumprod(x, 2), i << i, i >> (i * 20)),
    ],
    "products": lambda x, e, i: [jnp.einsum("abc,adc->dab", x, x), jnp.einsum("abc,dbe->aecd", x, x), x[0] @ x[0, 0]],
    "slices": lambda x, e, i: [
        lax.dynamic_slice(x, i[0], (2, 2, 2)),
        lax.dynamic_update_slice(x, -x[:2, :1], i[0]),
        lax.pad(x, x[0, 0, 0], [(1, 0, 1), (0, 2, 0), (0, 0, 2)]),
        x[::-1, ::2].transpose(2, 0, 1),
        jnp.concatenate(jnp.split(x, 2, 1)),
    ],
    "gathers": lambda x, e, i: [
        *(x.at[:, i].get(mode=mode) for mode in ("clip", "fill")),
        x[i % 3, :, i % 5],
        jnp.take_along_axis(x, jnp.argmax(x, 1, keepdims=True), 1),
    ],
    "scatters": lambda x, e, i: [
        *(x.at[:, i].add(1.0, mode=mode) for mode in ("clip", "drop")),
        x.at[i[0]].set(x, mode="drop"),
        *(getattr(x.at[i[1]], name)(-x, mode="drop") for name in ("min", "max", "mul")),
        jax.grad(lambda y: jnp.take_along_axis(y, jnp.argmax(x, 1, keepdims=True), 1).sum())(x),
    ],
}


@pytest.mark.parametrize("name", KERNELS)
def test_numpy_agrees_with_xla(name):
    with xla.tracing(), np.errstate(all="ignore"):
        ours = host.translate(host.simplified(jax.make_jaxpr(KERNELS[name])(X, EDGES, INDEX)))(X, EDGES, INDEX)
        theirs = jax.jit(KERNELS[name])(X, EDGES, INDEX)
    for our, their in zip(ours, theirs, strict=True):
        np.testing.assert_allclose(our, np.asarray(their), rtol=1e-5, atol=1e-6, strict=True)


def test_an_unknown_primitive_is_left_to_xla():
    assert host.translate(host.simplified(jax.make_jaxpr(jnp.linalg.svd)(X))) is None
