"""Large batches of factorisations give the same results in parts, and do not hang."""

import os
import subprocess
import sys
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from jax.lax import linalg

from facade.runtime import xla
from facade.runtime.cpu import lapack
from facade.runtime.rewrites import everywhere, meets
from tests.runtime.rewriting import normal

SIDE_BY_SIDE = """
import os
if hasattr(os, "sched_setaffinity"):
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
import facade

model = facade.nn.ParameterList(facade.eye(64).repeat(64, 1, 1) * 2 for _ in range(3))
optimizer = facade.optim.SGD(model.parameters(), lr=0.01)
for _ in range(60):
    optimizer.zero_grad()
    loss = sum(facade.linalg.inv(a).square().mean() + facade.linalg.cholesky(a).mean() for a in model)
    loss.backward()
    optimizer.step()
assert loss.isfinite()

batches = [facade.randn(3000, 10, 4, dtype=facade.complex128) for _ in range(3)]
for _ in range(200):
    assert sum(facade.linalg.lu_factor(batch).LU.abs().sum() for batch in batches) > 0
"""


@pytest.mark.sweep
def test_a_step_with_as_many_batches_as_threads_ends():
    environment = os.environ | {"JAX_PLATFORMS": "cpu"}
    command = [sys.executable, "-c", SIDE_BY_SIDE]
    subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, check=True, timeout=120)


def in_a_scan(a, b):
    return lax.scan(lambda b, _: (jnp.linalg.solve(a, b), None), b, length=2)[0]


@jax.jit
def with_a_constant(a):
    return jnp.linalg.inv(a + np.eye(20, dtype=np.float32))


CASES = {
    "cholesky": lambda a, b: linalg.cholesky(a),
    "eig": lambda a, b: linalg.eig(a),
    "eigh": lambda a, b: linalg.eigh(a),
    "lu": lambda a, b: linalg.lu(b),
    "qr": lambda a, b: linalg.qr(b),
    "pivoted qr": lambda a, b: linalg.qr(b.mT, pivoting=True),
    "svd": lambda a, b: linalg.svd(b),
    "singular values": lambda a, b: linalg.svd(b, compute_uv=False),
    "reflections": lambda a, b: linalg.householder_product(b, b[..., 0, :]),
    "solve from the right": lambda a, b: linalg.triangular_solve(a, b.mT),
    "tridiagonal": lambda a, b: linalg.tridiagonal_solve(b[..., 0], b[..., 1] + 9, b[..., 2], b),
    "in a scan": in_a_scan,
    "in a scan's gradient": jax.grad(lambda a, b: in_a_scan(a, b).sum()),
    "in a branch": lambda a, b: lax.cond(a.sum() > 0, with_a_constant, jnp.sin, a),
    "in a while loop": lambda a, b: lax.while_loop(lambda a: a.max() > 1, with_a_constant, a),
    "in a checkpoint": lambda a, b: jax.checkpoint(with_a_constant)(a),
}


@pytest.mark.parametrize("name", CASES)
@pytest.mark.sampled(every=8)
def test_a_batch_gives_the_same_results_in_parts(name, monkeypatch):
    monkeypatch.setattr(lapack, "_CAN_HANG", True)
    root, b = normal((3, 71, 20, 20), (3, 71, 20, 8))
    arrays = root @ root.swapaxes(2, 3) + 20 * np.eye(20, dtype=np.float32), b

    def function(a, b):
        return jax.tree.leaves(CASES[name](a, b))

    with xla.tracing(), jax.default_device(jax.devices("cpu")[0]):
        whole, in_parts = (
            jax.jit(each).trace(*arrays) for each in (function, everywhere(lapack.without_hangs, function))
        )
        assert meets(lapack.without_hangs, whole.jaxpr.jaxpr) and not meets(lapack.without_hangs, in_parts.jaxpr.jaxpr)
        found = in_parts.lower().compile()(*arrays)
        one_by_one = [
            [jax.jit(function)(a[None], b[None]) for a, b in zip(*rows, strict=True)]
            for rows in zip(*arrays, strict=True)
        ]
    for number, result in enumerate(found):
        expected = np.array([[each[number][0] for each in row] for row in one_by_one])
        np.testing.assert_allclose(result, expected, rtol=1e-4, atol=1e-5, strict=True)


def test_a_batch_with_an_empty_part_stays_whole():
    traced = jax.make_jaxpr(linalg.householder_product)(*normal((200, 20, 20), (200, 0)))
    assert not meets(lapack.without_hangs, traced.jaxpr)
