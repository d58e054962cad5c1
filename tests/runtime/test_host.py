"""The NumPy rules must give what XLA gives."""

import itertools
import math
from contextlib import nullcontext

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax
from scipy.special import ndtri

import facade
from facade.runtime import gaussian, host, host_chunks, host_special, tiers, xla
from facade.runtime.host_linalg import XLA_HAS_ITS_OWN_LAPACK
from facade.runtime.host_types import Unsupported
from facade.runtime.random import Key
from tests.counting import compiles
from tests.oracle import agree, sample

X = np.random.default_rng(0).standard_normal((3, 4, 5)).astype(np.float32)
EDGES = np.array([np.nan, np.inf, -np.inf, 0, -0.5, 2.5, 1e20, -300], np.float32)
INDEX = np.array([[2, 0, 7], [-9, 2, 2]])
ODD_LAYOUTS = ("NHWC", "HWIO", "CNWH")

KERNELS = {
    "edges": lambda x, e, i: [
        f(e) for f in (jnp.sign, jnp.round, lax.round, lax.logistic, lax.rsqrt, lax.erf, jnp.log1p)
    ],
    "error functions": lambda x, e, i: [f(x[..., None] * e) for f in (lax.erf, lax.erfc)],
    "broadcasts": lambda x, e, i: [x + x[0], x[0, 0] * x[0, 0, 0], jnp.where(x[0] > 0, x, 2), jnp.zeros((2, 8)) + e],
    "rows": lambda x, e, i: [x[i % 3], x.at[i].get(mode="fill"), x.at[i % 3].add(x[0]), x.at[i].add(1, mode="drop")],
    "convolutions": lambda x, e, i: [
        lax.conv_general_dilated(x, x[:, :, :2], (2,), [(1, -1)], (2,), (3,)),
        lax.conv_general_dilated(x, x[0, :, None, :3], (1,), [(2, 0)], feature_group_count=4),
        lax.conv_general_dilated(x, jnp.tile(x[:, :, :3], (2, 1, 1)), (1,), "SAME", batch_group_count=3),
        lax.conv_general_dilated(x[None], x[:2, :2, :, None], (1, 2), "SAME", None, None, ODD_LAYOUTS),
    ],
    "transposed convolutions": lambda x, e, i: [
        lax.conv_general_dilated(x, x[:, :, :2], (1,), [(4, -1)], (2,), (3,)),
        lax.conv_general_dilated(x, x[0, :, None, :3], (1,), [(0, 5)], (3,), feature_group_count=4),
        lax.conv_general_dilated(x[None], x[:2, :2, :, None], (1, 1), [(1, 2)] * 2, (2, 1), None, ODD_LAYOUTS),
    ],
    "empty reductions": lambda x, e, i: [
        reduce(a[:0], (0,)) for reduce in (lax.reduce_max, lax.reduce_min) for a in (x, i, x > 0)
    ],
    "pools": lambda x, e, i: [
        lax.reduce_window(x, 0.0, lax.add, (1, 2, 3), (1, 2, 1), [(0, 0), (1, 0), (1, 2)], (1, 1, 2), (1, 2, 1)),
        lax.reduce_window(e, -np.inf, lax.max, (2,), (1,), [(1, 1)]),
        lax.pad(x, x[0, 0, 0], [(-1, 2, 1), (1, -2, 0), (0, 0, 0)]),
    ],
    "complex": lambda x, e, i: [jnp.fft.fft2(x), jnp.fft.irfft(jnp.fft.rfft(x).conj(), 5), lax.complex(e, -e).imag],
    "halves": lambda x, e, i: [a.astype(d).astype(a.dtype) for a in (x, e) for d in (jnp.float16, jnp.bfloat16)],
    "draws": lambda x, e, i: [*Key(i[0, 0], i[0, 2]).bits((2, 3)), Key(i[0, 0], i[1, 1]).normal((5000,), x.dtype)],
    "gamma functions": lambda x, e, i: [
        f(abs(a)) for f in (lax.lgamma, lax.digamma) for a in (x, 99 * x.astype(float))
    ],
    "complex arithmetic": lambda x, e, i: (
        lambda z: [z * z[0], z / z[0], abs(z), jnp.exp(z), z @ z.mT, z**3, z == z[0]]
    )(lax.complex(x, x[::-1])),
    "half products": lambda x, e, i: [
        (x.astype(d) @ x.mT.astype(d)).astype(x.dtype) for d in (jnp.float16, jnp.bfloat16)
    ],
    "mixed products": lambda x, e, i: [
        lax.dot(x[0].astype(d), x[1].T, preferred_element_type=x.dtype) for d in (jnp.float16, jnp.bfloat16)
    ],
    "half convolutions": lambda x, e, i: [
        lax.conv(*[x.astype(jnp.bfloat16)] * 2, (1,), "SAME", preferred_element_type=x.dtype)
    ],
    "loops": lambda x, e, i: [
        *lax.scan(lambda total, row: (total * x[0] + row, total.sum(0)), x[1], x, reverse=True),
        *lax.scan(lambda total, row: (total + row, row), x[0], x[:0]),
        *lax.while_loop(lambda s: s[0] < i[0, 2], lambda s: (s[0] + i[0, 0], s[1] * x), (i[0, 1], x)),
        *(lax.switch(k, [jnp.sin, lambda y: y, lambda y: y * x], x) for k in i[0]),
    ],
    "loops of different lengths": lambda x, e, i: jax.vmap(
        jax.vmap(lambda row: lax.while_loop(lambda s: abs(s[1]).sum() < 40, lambda s: (s[0] + 1, s[1] * 2), (0, row)))
    )(x),
    "exclusive or": lambda x, e, i: [lax.reduce_xor(i, (1,)), lax.reduce_xor(x > 0, (0, 2))],
    "reordering reshapes": lambda x, e, i: [lax.reshape(x, (20, 3), (2, 0, 1))],
    "linear solves": lambda x, e, i: [jax.grad(lambda A: jnp.linalg.solve(A, x).sum())(x[..., :4] + 4 * jnp.eye(4))],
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


def on_numpy(kernel, *arguments):
    with xla.tracing():
        return host.translate(host.simplified(jax.make_jaxpr(kernel)(*arguments)))


def on_both(kernel, *arguments):
    """Pairs of results: NumPy's and XLA's."""
    with xla.tracing(), np.errstate(all="ignore"):
        ours = on_numpy(kernel, *arguments)(*arguments)
        theirs = jax.jit(kernel, compiler_options={"xla_allow_excess_precision": False})(*arguments)
    return zip(ours, map(np.asarray, jax.tree.leaves(theirs)), strict=True)


@pytest.mark.parametrize("name", KERNELS)
def test_numpy_agrees_with_xla(name):
    for ours, theirs in on_both(KERNELS[name], X, EDGES, INDEX):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.int8, np.int32, np.uint32, np.int64])
def test_the_greatest_elements_are_xlas_among_ties_and_extremes(dtype):
    draw = np.random.default_rng(0)
    rare = [*EDGES, -np.nan, -0.0] if np.dtype(dtype).kind == "f" else [np.iinfo(dtype).min, np.iinfo(dtype).max]
    x = draw.choice(np.array([*rare, *range(40)], dtype), (300, 5)).T
    for ours, theirs in on_both(lambda x: [part for k in (0, 1, 70, 300) for part in lax.top_k(x, k)], x):
        assert ours.shape == theirs.shape and ours.tobytes() == theirs.tobytes()


@pytest.mark.parametrize("shape", [(host_chunks.CHUNK,), (3, 50_001)], ids=str)
def test_large_arrays_of_every_shape_share_a_program_and_get_xlas_bits(shape, monkeypatch):
    monkeypatch.setattr(host_chunks.Demand, "repays_a_program", lambda self, count: count >= host_chunks.MANY)

    def kernel(x, i):
        key = Key(i[0, 0], i[1, 0])
        return [lax.erf(x.T), lax.erfc(x), key.bits(x.shape, wide=True), key.normal(x.shape, x.dtype, lane=2)]

    x = np.random.default_rng(0).standard_normal(shape, np.float32)
    for ours, theirs in on_both(kernel, x, INDEX):
        np.testing.assert_array_equal(ours, theirs, strict=True)
    with xla.tracing():
        assert compiles(lambda: on_numpy(kernel, x[..., 9:], INDEX)(x[..., 9:], INDEX)) == 0


SPECIAL_FUNCTIONS = {
    **{f.__name__: f for f in (lax.bessel_i0e, lax.bessel_i1e, lax.digamma, lax.erf_inv, lax.lgamma)},
    "igamma": lambda x: lax.igamma(x, x[::-1]),
    "igamma_grad_a": lambda x: lax.igamma_grad_a(x, x[::-1]),
    "igammac": lambda x: lax.igammac(x[0], x),
    "polygamma": lambda x: lax.polygamma(x.dtype.type(2), x),
    "zeta": lambda x: lax.zeta(x + 1, x[::-1]),
}


@pytest.mark.parametrize("name", SPECIAL_FUNCTIONS)
@pytest.mark.sampled(every=3)
def test_a_special_function_compiles_once_for_all_shapes(name):
    kernel, x = SPECIAL_FUNCTIONS[name], np.resize(np.r_[abs(X.ravel()), EDGES], 5001)
    for ours, theirs in on_both(kernel, x):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-6, strict=True)
    with xla.tracing():
        assert compiles(lambda: on_numpy(kernel, x[:70])(x[:70])) == 0


@pytest.mark.parametrize("name", SPECIAL_FUNCTIONS)
@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.sampled(every=3)
def test_scipy_agrees_with_xla_on_each_kind_of_number(name, dtype):
    kernel, plain = SPECIAL_FUNCTIONS[name], abs(X.ravel()).astype(dtype)
    with xla.tracing(), np.errstate(all="ignore"):
        ours, theirs = on_numpy(kernel, plain), jax.jit(kernel)
        for x in (plain, *(np.r_[edge, plain[1:]].astype(dtype) for edge in (*EDGES[:-2], 1, -1, -3))):
            np.testing.assert_allclose(ours(x)[0], theirs(x), rtol=1e-5, atol=1e-6, strict=True)


def test_a_shared_program_waits_until_large_arrays_have_cost_as_much_as_compiling():
    demand = host_chunks.Demand(slowness=16)
    assert not any(demand.repays_a_program(host_chunks.MANY - 1) for _ in range(10_000))
    answers = [demand.repays_a_program(1 << 20) for _ in range(100)]
    assert answers == sorted(answers) and not answers[0] and answers[-1]


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_arithmetic_rounds_as_xlas_does(dtype):
    exact = lax.add, lax.sub, lax.mul, lax.div, lax.max, lax.min, lax.rem, lax.lt, lax.eq, lax.ge

    def kernel(x, y):
        moved = jnp.pad(x, 1), x.at[0].set(y[1]), x.at[jnp.array([3, 1])].set(y[:2])
        casts = [x.astype(other) for other in (bool, np.int32, np.int64, np.uint8, float, jnp.float16, jnp.bfloat16)]
        casts += [a.astype(dtype) for a in (x < y, jnp.arange(70_000))]
        rows = jnp.arange(len(x)) % 5
        scattered = [getattr(x.at[rows], name)(y) for name in ("add", "max", "min", "mul")]
        return [
            (x.astype(float) * 1.001).astype(dtype),
            jnp.signbit(x),
            lax.nextafter(x, y),
            *casts,
            *(f(x, y) for f in exact),
            -x,
            abs(x),
            jnp.floor(x),
            jnp.sign(x),
            x.max(0),
            x[0, 0] * y[9, 9],
            *moved,
            *scattered,
            *(f(x[:, 1:], axis=1) for f in (jnp.argmax, jnp.argmin, lax.cummax, lax.cummin)),
        ]

    with np.errstate(over="ignore"):
        numbers = np.array([*EDGES, *X.ravel(), 65504, 6e-6, -1e-7]).astype(dtype)
    for ours, theirs in on_both(kernel, *np.meshgrid(numbers, numbers)):
        assert ours.dtype == theirs.dtype
        np.testing.assert_array_equal(ours.astype(np.float32), theirs.astype(np.float32))
    for ours, theirs in on_both(
        lambda x: [f(x) for f in (lax.exp, lax.log, lax.tanh, lax.logistic, lax.rsqrt)], numbers
    ):
        close = {"rtol": 2 * float(jnp.finfo(dtype).eps), "atol": 1e-7}
        np.testing.assert_allclose(ours.astype(np.float32), theirs.astype(np.float32), **close)


def matrices(shape, dtype):
    """A batch with a general matrix, a singular one full of ties, a positive-definite one if square, and zeros."""
    random = np.random.default_rng(0)
    general = random.standard_normal(shape) + (1j * random.standard_normal(shape) if np.dtype(dtype).kind == "c" else 0)
    definite = general @ general.conj().T + np.eye(shape[0]) if shape[0] == shape[1] else -general
    singular = np.sign(general.real)
    singular[-1] = singular[0]
    if XLA_HAS_ITS_OWN_LAPACK and min(shape) > 8:  # By then rounding decides a tie, and two LAPACKs round differently.
        singular = np.vstack([general[:-1], np.zeros(shape[1])])
    return np.array([[general, singular], [definite, np.zeros(shape)]], dtype)


def factorisations(A):
    found = [lax.linalg.lu(A), lax.linalg.svd(A, compute_uv=False)]
    found += [lax.linalg.lu_pivots_to_permutation(found[0][1], A.shape[-2])]
    if A.shape[-2] == A.shape[-1]:
        found += [lax.linalg.cholesky(A, symmetrize_input=False)]
    return found if XLA_HAS_ITS_OWN_LAPACK else found + bases(A)


def bases(A):
    found = [jnp.linalg.qr(A, mode="raw")]
    found += [f(A, full_matrices=full) for f in (lax.linalg.qr, lax.linalg.svd) for full in (False, True)]
    if A.shape[-2] == A.shape[-1]:
        found += [lax.linalg.eig(A), jnp.linalg.eigvals(A)]
        found += [lax.linalg.eigh(A, lower=lower, symmetrize_input=False) for lower in (False, True)]
    return found


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [np.float32, np.float64, np.complex64])
@pytest.mark.parametrize("shape", [(1, 1), (4, 4), (5, 2), (3, 6), (40, 40)], ids=str)
def test_factorisations_have_xlas_signs_pivots_and_failures(shape, dtype):
    for ours, theirs in on_both(factorisations, matrices(shape, dtype)):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, atol=1e-5, strict=True)


@pytest.mark.parametrize("dtype", [np.float32, np.complex128])
def test_triangular_solves_agree_with_xla_under_every_option(dtype):
    names = "left_side lower transpose_a conjugate_a unit_diagonal".split()
    choices = [dict(zip(names, flags, strict=True)) for flags in itertools.product((False, True), repeat=5)]
    A = matrices((3, 3), dtype)
    for ours, theirs in on_both(lambda A: [lax.linalg.triangular_solve(A, A[::-1], **c) for c in choices], A):
        np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


def test_nan_spreads_through_factors_as_in_xla():
    A = matrices((3, 3), np.float32)
    A[..., 1, 1] = np.nan
    for factor in (lax.linalg.lu, lambda A: lax.linalg.cholesky(A, symmetrize_input=False)):
        with pytest.raises(Unsupported) if XLA_HAS_ITS_OWN_LAPACK else nullcontext():
            for ours, theirs in on_both(factor, A):
                np.testing.assert_allclose(ours, theirs, rtol=1e-5, strict=True)


@pytest.mark.parametrize("name", ["eig", "eigh", "qr", "svd"])
def test_a_basis_has_the_same_signs_at_first_and_once_compiled(name):
    factorise, A = getattr(facade.linalg, name), np.random.default_rng(0).standard_normal((30, 8, 8), np.float32)
    tiers.forget()
    first = [part.numpy() for part in factorise(facade.tensor(A))]
    for ours, theirs in zip(first, facade.jit.traced(factorise)(facade.tensor(A)), strict=True):
        np.testing.assert_allclose(ours, theirs.numpy(), rtol=1e-5, atol=1e-5)


def test_pivots_that_rounding_decides_are_the_same_at_first_and_once_compiled():
    batches = np.random.default_rng(0).integers(-2, 3, (10, 50, 10, 10)).astype(np.float32)
    for A in map(facade.tensor, batches):
        first = facade.linalg.lu_factor_ex(A).pivots.tolist()
        with tiers.forced("fused"):
            assert facade.linalg.lu_factor_ex(A).pivots.tolist() == first


def test_normal_draws_are_accurate_and_have_the_same_bits_in_numpy_and_xla():
    uniform = np.r_[:1000, 1000 : 2**24 : 97, 2**24 - 1000 : 2**24] / 2**24
    ((ours, theirs),) = on_both(gaussian.quantile_p.bind, uniform.astype(np.float32))
    np.testing.assert_array_equal(ours, theirs, strict=True)
    np.testing.assert_allclose(ours, ndtri(uniform + 2**-25), rtol=6e-7)


def test_normal_draws_in_float64_are_accurate_and_have_xlas_bits():
    steps = np.r_[np.random.default_rng(0).integers(2**52, size=15_000), np.geomspace(1, 2**52, 900).astype(int) - 1]
    exact = ndtri((steps + 0.5) / 2**53)
    for uniform, expected in [(steps / 2**53, exact), ((2**53 - 1 - steps) / 2**53, -exact)]:
        ((ours, theirs),) = on_both(gaussian.quantile_p.bind, uniform)
        np.testing.assert_array_equal(ours, theirs, strict=True)
        np.testing.assert_allclose(ours, expected, rtol=1e-14)


@pytest.mark.parametrize(
    "kernel",
    [
        lax.cumlogsumexp,
        lambda x: lax.linalg.qr(x[..., :0]),
        lambda x: lax.linalg.cholesky(jnp.ones((10_000, 2, 2)) * x.sum()),
        lambda x: lax.fori_loop(0, 100_000, lambda _, y: y * x, x),
        lambda x: lax.map(lax.cumlogsumexp, x),
    ],
    ids=["unknown primitive", "empty matrix", "many matrices", "long loop", "unknown primitive in a loop"],
)
def test_some_kernels_are_left_to_xla(kernel):
    assert on_numpy(kernel, X) is None


@pytest.mark.parametrize(
    "kernel",
    [
        lambda e: lax.linalg.svd(e.reshape(2, 4), compute_uv=False),
        lambda e: lax.while_loop(lambda count: count < 1e6, lambda count: count + 1, e[3]),
        lambda e: e.astype(jnp.int32).astype(jnp.bfloat16),
    ],
    ids=["svd", "long loop", "large integers in half precision"],
)
def test_some_arguments_are_left_to_xla(kernel):
    function = on_numpy(kernel, EDGES)
    with pytest.raises(Unsupported), np.errstate(all="ignore"):
        function(EDGES)


def test_a_short_loop_that_keeps_coming_back_is_left_to_xla():
    function = on_numpy(lambda x: lax.fori_loop(0, 100, lambda _, y: y + x, x), X)
    np.testing.assert_allclose(function(X)[0], 101 * X, rtol=1e-5)
    with pytest.raises(Unsupported):
        for _ in range(100):
            function(X)


FIRST_OPERATIONS = {
    **{name: getattr(facade.linalg, name) for name in "inv det slogdet cholesky qr svd eigh eigvals pinv".split()},
    **{name: getattr(facade.linalg, name) for name in "eigvalsh svdvals".split()},
    "solve": lambda A: facade.linalg.solve(A, A[0]),
    "lstsq": lambda A: facade.linalg.lstsq(A, A[0]),
    "nuclear norm": lambda A: facade.linalg.norm(A, "nuc"),
    "orthogonal_": lambda A: A * facade.nn.init.orthogonal_(facade.empty_like(A)),
    "frexp": lambda A: A * A.detach().frexp()[0],
    "randn": lambda A: A * facade.randn(len(A)),
    "multinomial": lambda A: A[facade.multinomial(A[0], 3, replacement=True)],
    "spectrum": lambda A: facade.fft.rfft(A).abs(),
    "prod": lambda A: A.prod(1),
    "lgamma": facade.lgamma,
    "other gamma functions": lambda A: (-A).lgamma() + (-A).digamma() + A.polygamma(2) + facade.igamma(A.detach(), A),
    "error functions": lambda A: (A / 12).erf() + (A / 12).erfc() * facade.special.ndtr(A),
    "ndtri": lambda A: facade.special.ndtri(A / 12),
    "erfinv": lambda A: (A / 12).erfinv(),
    "Bessel functions": lambda A: A.i0() + facade.special.bessel_y1(A) + facade.special.airy_ai(A),
    "randn in float64": lambda A: A * facade.randn(len(A), dtype=facade.float64),
    "ldl_factor": lambda A: A * facade.linalg.ldl_factor(A.detach().expand(2, -1, -1))[0],
    "complex functions": lambda A: (A * (0.1 + 0.1j)).cos().log().sqrt().tanh().asin().sigmoid().cumsum(0) ** 1.5,
    "poles": lambda A: A + (A.detach() * 0).digamma().isinf() + facade.special.zeta(-A.detach(), 0).isnan(),
    "empty batch": lambda A: A + facade.linalg.inv(A.expand(0, -1, -1)).sum(),
    "float64 to half": lambda A: A.double().half(),
    "empty factorisation": lambda A: A + facade.linalg.inv(A[:0, :0]).sum(),
    "LSTM": lambda A: facade.nn.LSTM(len(A), 3)(A),
}


@pytest.mark.parametrize(
    "name", "abs acos asinh atan cos div exp log reciprocal rsqrt sigmoid sinh sqrt square tanh".split()
)
def test_complex_infinities_and_nans_are_pytorchs_and_compile_nothing(name):
    parts = [0, 1, -2.5, np.inf, -np.inf, np.nan]
    Z = np.array([[complex(real, imag) for real in parts for imag in parts]], np.complex64)
    operands = (Z, Z.T) if name == "div" else (Z,)

    def both_parts(lib):
        return lib.view_as_real(getattr(lib, name)(*map(lib.tensor, operands)).cfloat())

    with tiers.forced("host"):
        assert compiles(lambda: agree(both_parts)) == 0


@pytest.mark.parametrize("dtype", [jnp.float16, jnp.bfloat16])
def test_half_precision_products_overflow_as_xlas_do(dtype):
    with np.errstate(over="ignore"):
        x = np.random.default_rng(0).choice([*EDGES, 300, 200, -250] * 2 + [1] * 20, (50, 2)).astype(dtype)
    ((ours, theirs),) = on_both(lambda x: x @ x.T, x)
    np.testing.assert_array_equal(ours.astype(np.float32), theirs.astype(np.float32))


@pytest.mark.parametrize("name", ["gammainc", "gammaincc", "zeta"])
def test_special_functions_at_poles_and_infinities_need_no_xla(name, monkeypatch):
    edges = np.meshgrid(*[np.r_[EDGES, 1, 2, -1]] * 2)

    def apply():
        return getattr(facade.special, name)(*map(facade.tensor, edges)).numpy()

    with tiers.forced("xla"):
        expected = apply()
    monkeypatch.delattr(host_special, "in_chunks")
    with tiers.forced("host"):
        assert compiles(lambda: np.testing.assert_allclose(apply(), expected, rtol=1e-6, atol=1e-12)) == 0


@pytest.mark.parametrize("name", FIRST_OPERATIONS)
def test_a_small_operation_and_its_gradient_compile_nothing(name):
    if XLA_HAS_ITS_OWN_LAPACK and name in ("qr", "svd", "eigh", "eigvals"):
        pytest.skip("SciPy would pick other signs than XLA")
    facade.sync()
    tiers.forget()
    A = facade.tensor(np.diag(np.arange(1.0, 12)) + 0.1, dtype=facade.float32, requires_grad=True)
    before = facade.stats().compiles
    result = FIRST_OPERATIONS[name](A)
    (result[0] if isinstance(result, tuple) else result).abs().sum().backward()
    assert np.isfinite(A.grad.numpy()).all()
    assert facade.stats().compiles == before


@pytest.mark.parametrize("dtype", ["bfloat16", "float16"])
def test_a_backward_pass_in_half_precision_compiles_nothing(dtype):
    def program(lib):
        F, half = lib.nn.functional, getattr(lib, dtype)
        table, weight, bias = (sample(lib, *s).to(half).requires_grad_() for s in ((7, 2), (3, 2, 1), (3,)))
        embedded = F.embedding(lib.arange(13)[None] % 7, table).mT
        F.adaptive_max_pool1d(F.conv1d(embedded, weight, bias), 5).sum().backward()
        return table.grad, weight.grad, bias.grad

    with tiers.forced("host"):
        assert compiles(lambda: agree(program, rtol=0.02, atol=0.02)) == 0


@pytest.mark.parametrize("dtype", ["float32", "int32"])
def test_a_large_choice_keeps_every_bit(dtype):
    draw = np.random.default_rng(0)
    a, b = draw.integers(2**32, size=(2, 64, 64), dtype=np.uint32).view(dtype)
    mask = draw.random((64, 64)) < 0.5
    for which, then, otherwise in [
        (mask, a, b),
        (mask[0], a.T, b[0, 0]),
        (mask[0, 0], a[:, :1], b),
        (mask, a[0], b[0]),
    ]:
        with tiers.forced("host"):
            found = facade.where(*map(facade.tensor, (which, then, otherwise))).numpy()
        assert found.dtype == dtype and found.tobytes() == np.where(which, then, otherwise).tobytes()


@pytest.mark.parametrize("reduce", ["sum", "amax"])
def test_many_rows_are_scattered_into_an_array_that_lies_transposed(reduce):
    def program(lib):
        rows = lib.tensor(np.random.default_rng(0).integers(40, size=(3, 100)))
        target, source = sample(lib, 4, 2, 40).permute(2, 1, 0), sample(lib, 300, 2, 4, seed=1)
        if reduce == "amax":
            return target.index_reduce(0, rows.ravel(), source, reduce)
        return target.index_put((rows,), source.view(3, 100, 2, 4), accumulate=True)

    with tiers.forced("host"):
        agree(program, atol=1e-5)


@pytest.mark.parametrize("dtype", ["float32", "float64"])
@pytest.mark.parametrize("length", [2, 7, 100, 4096, 4097])
def test_rows_reduce_as_in_pytorch_and_equal_rows_alike(length, dtype):
    rows = np.tile(np.random.default_rng(0).random(length).astype(dtype), (2, 19, 1))
    rows[1, 0], rows[1, 1], rows[1, 2, -1], rows[1, 3, 1], rows[1, 4, :2] = -0.0, -np.inf, np.nan, np.inf, 0

    def program(lib):
        x = lib.tensor(rows)
        across = lib.tensor(np.ascontiguousarray(rows.T)).permute(2, 1, 0)
        return [(each.sum(-1), each.amax(-1), each.sum(-1)[1, 0].signbit()) for each in (x, across)]

    with tiers.forced("host"):
        agree(program, rtol=1e-6)
        assert len(set(facade.tensor(rows[0]).sum(1).tolist())) == 1


@pytest.mark.parametrize("name", ["erf", "erfc"])
def test_an_error_function_is_within_three_units_in_the_last_place(name):
    x = np.r_[np.linspace(-9, 9, 9973), np.geomspace(1e-30, 1, 3000), np.inf, -np.inf].astype(np.float32)
    (found,) = host.translate(host.simplified(jax.make_jaxpr(getattr(lax, name))(x)))(x)
    exact = np.array([*map(getattr(math, name), x.tolist())], np.float32)
    np.testing.assert_array_max_ulp(found, exact, 3)
