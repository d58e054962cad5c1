"""Programs on which XLA alone fails, or crashes the process. They must run on XLA itself."""

import jax
import jax.numpy as jnp
import numpy as np
import pytest
import torch

import facade
import facade.export
from facade.runtime import tiers
from facade.runtime.cpu import products
from tests.oracle import agree
from tests.runtime.rewriting import compiled, normal, steps_left, with_gradients


def solved_spectrum(lib, a, b):
    return lib.view_as_real(lib.linalg.solve_triangular(a.cfloat(), lib.fft.fft2(b), upper=True, unitriangular=True))


def layer_of_chosen_columns(lib, a, b):
    columns = lib.tensor([3, 1, 4, 1, 5, 9, 2, 6])
    return lib.nn.functional.linear(b.bfloat16()[:, columns], a[:, :8].bfloat16(), a[0].bfloat16()).float()


CASES = [solved_spectrum, layer_of_chosen_columns]


def operands(size):
    a, b = normal((size, size), (size, size))
    return a / 100, b


def result_and_gradient(lib, case, a, b):
    b = lib.tensor(b, requires_grad=True)
    result = case(lib, lib.tensor(a), b)
    result.square().sum().backward()
    return result.detach().cpu().numpy(), b.grad.cpu().numpy()


def assert_close(case, found, expected):
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(a, b, atol=(2e-2 if case is layer_of_chosen_columns else 1e-5) * np.abs(b).max())


@pytest.mark.parametrize("size", [20, 70], ids=["as traced", "tuned"])
@pytest.mark.parametrize("case", CASES)
def test_a_compiled_step_gives_pytorchs_numbers(case, size):
    with tiers.forced("fused"):
        found = result_and_gradient(facade, case, *operands(size))
    assert_close(case, found, result_and_gradient(torch, case, *operands(size)))


@pytest.mark.parametrize("case", CASES)
def test_so_does_one_that_jax_compiles(case):
    a, b = operands(20)
    pure = facade.as_jax(lambda a, b: case(facade, a, b))
    found = jax.jit(pure)(a, b), jax.jit(jax.grad(lambda a, b: (pure(a, b) ** 2).sum(), 1))(a, b)
    assert_close(case, found, result_and_gradient(torch, case, a, b))


@pytest.mark.parametrize("case", CASES)
def test_so_does_an_exported_one(case):
    tensors = tuple(map(facade.tensor, operands(20)))
    program = facade.export.export(lambda a, b: case(facade, a, b), tensors, dynamic_batch=False)
    found = program.module()(*tensors).cpu().numpy()
    assert_close(case, [found], result_and_gradient(torch, case, *operands(20))[:1])


def test_an_exported_transform_takes_any_batch():
    x, larger = normal((2, 3, 8), (5, 3, 8))
    program = facade.export.export(lambda x: facade.fft.rfft(x).abs(), (facade.tensor(x),))
    np.testing.assert_allclose(program.module()(facade.tensor(larger)).cpu(), abs(np.fft.rfft(larger)), atol=1e-5)


@pytest.mark.parametrize("code", ["x.int() & y.int()", "x.char() | y.char()", "x.int().long() & y.short().long()"])
def test_bits_of_narrowed_integers_are_combined(code):
    arrays = np.random.default_rng(0).integers(-(2**40), 2**40, (2, 257, 65))

    def program(lib):
        return eval(code, dict(zip("xy", map(lib.tensor, arrays), strict=True)))

    with tiers.forced("fused"):
        agree(program)


@pytest.mark.parametrize("equation", ["mok,kn->nmo", "mok,kn->mon", "kmo,kn->mon", "mok,kn->onm"])
def test_any_form_of_product_takes_bfloat16_to_float32(equation):
    def product(x, y):
        return [jnp.einsum(equation, jnp.broadcast_to(x[:, :1], x.shape), y * 2, preferred_element_type=np.float32)]

    x, y = (array.astype(jnp.bfloat16) for array in normal((16, 12, 16), (16, 16)))
    expected = np.einsum(equation, x[:, :1].repeat(12, 1).astype(np.float32), y.astype(np.float32) * 2)
    np.testing.assert_allclose(compiled(product, x, y)(x, y)[0], expected, atol=1e-4)


@pytest.mark.skipif(not products._WIDENS_BFLOAT16, reason="this JAX multiplies bfloat16 as it is")
def test_tuned_products_of_bfloat16_keep_their_factors():
    arrays = [array.astype(jnp.bfloat16) for array in normal((96, 64), (64, 80))]
    steps = steps_left("dot_general", with_gradients(jnp.matmul), *arrays)
    assert [[each.dtype for each in step.operands + step.results] for step in steps] == 3 * [
        [jnp.bfloat16, jnp.bfloat16, np.float32]
    ]
    found, expected = (f(*arrays) for f in (compiled(with_gradients(jnp.matmul), *arrays), with_gradients(jnp.matmul)))
    for a, b in zip(found, expected, strict=True):
        np.testing.assert_allclose(np.float32(a), np.float32(b), rtol=1e-2, atol=1e-3, strict=True)
