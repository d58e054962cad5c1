"""The rewrites of CPU programs change no result."""

import re
from functools import partial
from itertools import product

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

import facade
from facade.runtime import xla
from facade.runtime.cpu import (
    convolutions,
    indexing,
    lanes,
    layouts,
    products,
    reductions,
    running,
    storing,
    sweeps,
    tiles,
    tuning,
)
from facade.runtime.listings import listing_of
from tests.runtime.rewriting import (
    assert_rewritten_alike,
    compiled,
    normal,
    result_of,
    steps_left,
    with_gradients,
)


@pytest.fixture
def everything_is_large(monkeypatch):
    for module in (convolutions, indexing, layouts, products, reductions, running, storing, tiles, tuning):
        monkeypatch.setattr(module, "SMALL", 1)


@pytest.mark.parametrize("seed", range(24))
def test_convolutions_and_their_gradients(seed, everything_is_large):
    random = np.random.default_rng(seed)
    rank = random.choice([1, 2, 2, 2, 3])

    def pick(*choices, count=rank):
        return [int(random.choice(choices)) for _ in range(count)]

    groups, inputs, outputs = pick(1, 1, 1, 2, 3, count=1) + pick(1, 2, 8, 9, count=1) + pick(1, 3, 8, 16, 33, count=1)
    if seed % 6 == 0:
        groups, inputs, outputs = 4 if seed else 1, 1, 1
    convolve = partial(
        lax.conv_general_dilated,
        window_strides=pick(1, 1, 2, 3),
        padding=list(zip(pick(0, 1, 1, 2, -1), pick(0, 1, 3), strict=True)),
        lhs_dilation=pick(1, 2, 3) if seed % 5 == 0 else None,
        rhs_dilation=pick(1, 2) if seed % 4 == 0 else None,
        feature_group_count=groups,
    )
    shapes = (*pick(1, 2, 9, count=1), groups * inputs, *pick(6, 7, 8)), (groups * outputs, inputs, *pick(1, 2, 3))
    x, filters = normal(*shapes, seed=seed)
    if seed % 7 == 0 and seed % 5:  # It must spread no further than the filters reach.
        x.flat[x.size // 2] = np.nan
    assert_rewritten_alike(with_gradients(convolve), x, filters)


def convolution(groups=1, stride=1, padding=0, spacing=1, dilation=1):
    settings = [stride] * 2, [(padding, padding)] * 2, [spacing] * 2, [dilation] * 2
    return lambda x, filters: lax.conv_general_dilated(x, filters, *settings, feature_group_count=groups)


convolutions_left = partial(steps_left, "conv_general_dilated")

AWKWARD_CONVOLUTIONS = {
    "an image smaller than the filters": ((2, 2), 3, {"padding": 1}),
    "the same with a stride": ((2, 2), 3, {"padding": 1, "stride": 2}),
    "an image of one pixel": ((1, 1), 3, {"padding": 1}),
    "a transposed one from one pixel": ((1, 1), 4, {"padding": 3}),
    "filters as wide as the image": ((9, 4), 4, {}),
    "a result larger than the input": ((6, 5), 3, {"padding": 4, "dilation": 2}),
    "taps that lie outside the image": ((4, 4), 3, {"padding": 6, "dilation": 6}),
    "a transposed one with a stride": ((5, 4), 3, {"padding": 2, "spacing": 2}),
    "patches that do not overlap": ((16, 13), 4, {"stride": 4}),
    "a stride longer than the filters": ((16, 13), 2, {"stride": 5, "padding": 1}),
    "a wide transposed one": ((3, 4), 7, {"padding": 5, "spacing": 4}),
    "a stride with dilation": ((11, 12), 3, {"stride": 3, "dilation": 2}),
    "a stride that divides the dilation": ((11, 12), 3, {"stride": 2, "dilation": 4, "padding": 1}),
    "groups with a stride": ((7, 8), 3, {"groups": 2, "padding": 1, "stride": 2}),
    "transposed groups": ((4, 5), 4, {"groups": 4, "padding": 2, "spacing": 2}),
    "two outputs for each channel": ((7, 8), 3, {"groups": 16, "stride": 3}),
    "large depthwise filters": ((9, 9), 9, {"groups": 16, "padding": 4}),
}


@pytest.mark.parametrize("name", AWKWARD_CONVOLUTIONS)
@pytest.mark.parametrize("batch", [1, 8])
def test_awkward_convolutions_reach_xla_in_its_fast_form(name, batch, everything_is_large):
    space, taps, options = AWKWARD_CONVOLUTIONS[name]
    arrays = normal((batch, 16, *space), (32, 16 // options.get("groups", 1), taps, taps))
    function = with_gradients(convolution(**options))
    assert_rewritten_alike(function, *arrays)
    for step in convolutions_left(function, *arrays):
        x, filters = step.operands
        assert step.params["feature_group_count"] == step.params["batch_group_count"] == 1
        assert step.params["lhs_dilation"] == (1, 1)
        assert np.prod(filters.shape[:2]) <= np.prod(x.shape[1:3])


@pytest.mark.sweep
@pytest.mark.parametrize("dtype", [jnp.bfloat16, jnp.float16, jnp.float64, jnp.complex64, jnp.int32])
@pytest.mark.parametrize("options", [{"padding": 1}, {"stride": 2, "groups": 2}, {"groups": 16}], ids=str)
def test_convolutions_of_other_dtypes(dtype, options, everything_is_large):
    """The numbers are small integers, so every sum is exact until it is rounded once."""
    shapes = (2, 16, 7, 6), (16, 16 // options.get("groups", 1), 3, 3)

    def function(x, filters):
        if dtype == jnp.int32:
            return [convolution(**options)(x, filters)]
        result, pull_back = jax.vjp(convolution(**options), x, filters)
        return [result, *pull_back(jnp.ones_like(result))]

    with xla.tracing():
        arrays = [np.round(array).astype(dtype) for array in normal(*shapes)]
        for found, expected in zip(compiled(function, *arrays)(*arrays), function(*arrays), strict=True):
            np.testing.assert_array_equal(found, expected, strict=True)


@pytest.mark.parametrize(("batch", "inputs", "outputs"), [(6, 3, 16), (7, 16, 2), (2, 8, 8)])
def test_a_batch_with_too_many_patches_is_taken_in_parts(batch, inputs, outputs, everything_is_large, monkeypatch):
    monkeypatch.setattr(sweeps, "MAX_PATCH_ELEMENTS", 6000)
    monkeypatch.setattr(convolutions, "_PART_ELEMENTS", 4000)
    function, arrays = with_gradients(convolution(padding=1)), normal((batch, inputs, 8, 8), (outputs, inputs, 3, 3))
    assert_rewritten_alike(function, *arrays)
    assert "while" in compiled(function, *arrays).as_text()


def test_filters_are_updated_without_a_copy():
    def update(x, filters):
        dx, change = jax.grad(lambda *a: jnp.square(convolution(padding=1)(*a)).sum(), (0, 1))(x, filters)
        return [filters - change, dx]

    text = compiled(update, *normal((8, 64, 4, 4), (48, 64, 3, 3)), donate=[1]).as_text()
    assert not re.search(r"^\s*%?copy[.\d]* = f32\[48,64,3,3\]", text[text.index("ENTRY") :], re.MULTILINE)


def test_many_tiny_groups_compile():
    arrays = normal((1, 2048, 2, 2), (2048, 2, 1, 1))
    function = with_gradients(convolution(groups=1024))
    for found, expected in zip(compiled(function, *arrays)(*arrays), result_of(function, arrays), strict=True):
        np.testing.assert_allclose(found, expected, atol=1e-5)


def test_a_slice_at_a_given_offset_keeps_the_channels_last():
    def chomped(x, filters, start):
        return lax.dynamic_slice_in_dim(convolution(padding=2)(x, filters), start, 12, 3)

    arrays = normal((8, 16, 10, 12), (16, 16, 3, 3))
    assert_rewritten_alike(with_gradients(partial(chomped, start=jnp.array(1))), *arrays)
    assert "f32[8,16,12,14]" not in compiled(lambda *a: [chomped(*a)], *arrays, np.array(1, np.int32)).as_text()


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"window_strides": (2, 1, 2), "padding": [(0, 2), (1, 1), (-1, 0)]},
        {"rhs_dilation": (2, 1, 1), "padding": [(-1, 3), (0, 0), (1, 1)]},
        {"lhs_dilation": (2, 2, 2)},
        {"lhs_dilation": (3, 1, 3), "window_strides": (2, 1, 1)},
        {"feature_group_count": 2},
    ],
    ids=str,
)
def test_convolutions_of_volumes_run_as_planes(options, everything_is_large):
    options = {"window_strides": (1, 1, 1), "padding": [(1, 1)] * 3, "feature_group_count": 1} | options
    x, filters = normal((2, 8 * options["feature_group_count"], 6, 5, 7), (18, 8, 3, 2, 3))
    if "lhs_dilation" not in options:  # There it may meet the padding of the result's gradient, as in PyTorch.
        x[0, 0, 0, 0, 0] = np.nan
    function = with_gradients(partial(lax.conv_general_dilated, **options))
    assert_rewritten_alike(function, x, filters)
    assert {len(step.results[0].shape) for step in convolutions_left(function, x, filters)} == {4}


def random_move(random, x):
    axis, order = int(random.integers(x.ndim)), random.permutation(x.ndim).tolist()
    sizes = [-1, *x.shape[axis + 1 :]] if random.random() < 0.5 else [*x.shape[:axis], *[2][x.shape[axis] % 2 :], -1, 1]
    moves = [
        lambda: x.reshape(sizes),
        lambda: x * x.sum(order[: axis + 1], keepdims=True) / x.size,
        lambda: jnp.atleast_1d(x.max(order[:axis])),
        lambda: jnp.concatenate([x, jnp.tanh(x)], axis),
        lambda: jnp.split(x, 2 - x.shape[axis] % 2, axis)[-1] + 1,
        lambda: lax.slice_in_dim(jnp.flip(x, axis), 0, None, 2, axis),
        lambda: jnp.pad(x, [(each % 2, each == axis) for each in range(x.ndim)]),
        lambda: lax.broadcast_in_dim(
            x, (*x.shape[:axis], 2, *x.shape[axis:]), [i + (i >= axis) for i in range(x.ndim)]
        ),
        lambda: jnp.where(x > 0, x, lax.broadcasted_iota(x.dtype, x.shape, axis)) - x.ravel().reshape(x.shape) / 2,
        lambda: lax.dot_general(x, jnp.cos(x), ((order[axis:-1],) * 2, (order[:axis],) * 2)) / x.size,
        lambda: jnp.tensordot(jnp.cos(x).reshape(x.shape[axis], -1)[:, :3], x, (0, axis)),
        lambda: jnp.stack(jnp.unstack(x, axis=axis)[:3], order[0]),
        lambda: lax.dynamic_update_slice_in_dim(x, lax.dynamic_slice_in_dim(-x, jnp.array(1), 1, axis), 0, axis),
    ]
    return moves[random.integers(len(moves))]()


@pytest.mark.parametrize("seed", range(40))
def test_programs_full_of_transpositions(seed, everything_is_large):
    def program(x):
        random = np.random.default_rng(seed)
        for _ in range(6):
            x = random_move(random, x.transpose(random.permutation(x.ndim).tolist()))
        return x

    assert_rewritten_alike(with_gradients(program), *normal((4, 3, 1, 6)))


def random_lookup(random, x):
    """A gather or a scatter, with some positions repeated and some out of range."""
    axis, count = int(random.integers(x.ndim)), int(random.integers(1, x.ndim + 1))
    mode, dtype = random.choice(["clip", "fill"]), random.choice(["int8", "int32", "int64"])

    def positions(size, *shape):
        return random.integers(-size - 1, size + 2, shape).astype(dtype)

    if random.random() < 0.3:
        sizes = [random.choice([1, size]) if each != axis else 5 for each, size in enumerate(x.shape)]
        filled = {"fill_value": 2} if mode == "fill" else {}
        return jnp.take_along_axis(x, positions(x.shape[axis], *sizes), axis, mode=mode, **filled)
    chosen, shape = random.permutation(x.ndim)[:count], [(7,), (2, 3), ()][random.integers(3)]
    index = tuple(positions(size, *shape) if each in chosen else slice(None) for each, size in enumerate(x.shape))
    found = x.at[index].get(mode=mode, fill_value=2)
    if way := random.choice(["", "add", "max", "min"]):
        target, values = (x, jnp.sin(found)) if way == "add" else lax.stop_gradient((x, jnp.sin(found)))
        return getattr(target.at[index], way)(values, mode=mode)
    return found


@pytest.mark.parametrize("seed", range(60))
def test_gathers_and_scatters_of_arrays_in_any_order(seed, everything_is_large):
    def program(x):
        random = np.random.default_rng(seed)
        found = random_lookup(random, x.transpose(random.permutation(x.ndim).tolist()))
        return found.T if seed % 2 else found

    assert_rewritten_alike(with_gradients(program), *normal((4, 3, 1, 9)))


def test_a_gather_leaves_channels_last():
    x, places = *normal((4, 20, 20, 16)), np.arange(40) // 2
    function = with_gradients(lambda x: x.transpose(0, 3, 1, 2)[..., places].transpose(0, 2, 3, 1))
    with xla.tracing():
        steps = listing_of(jax.make_jaxpr(tuning.tuned(function, [x])[0])(x)).steps
    zeros = [step.results[0] for step in steps if step.name == "broadcast_in_dim"]
    moved = [step.operands[0] for step in steps if step.name == "transpose" and step.results[0].size >= x.size]
    assert set(moved) <= set(zeros)
    assert [step.results[0].shape[-1] for step in steps if step.name in ("gather", "scatter-add")] == [16, 16]


@pytest.mark.parametrize("shape", [(5, 3), (8, 1, 9), (2, 131)])
@pytest.mark.parametrize("dtype", [np.float32, np.int64])
@pytest.mark.parametrize("reverse", [False, True])
def test_running_totals_and_extremes(shape, dtype, reverse, everything_is_large):
    x = (normal(shape)[0] * 1.3).astype(dtype)
    if dtype is np.float32:
        x.flat[[3, -4]] = np.inf, np.nan
    ways = lax.cumsum, lax.cumprod, lax.cummax, lax.cummin
    assert_rewritten_alike(lambda x: [way(x.T, axis, reverse) for way in ways for axis in range(x.ndim)], x)


def test_a_long_running_sum_does_not_drift():
    x = np.full(1_000_003, 0.1, np.float32)
    np.testing.assert_allclose(compiled(lambda x: [x.cumsum()], x)(x)[0], x.cumsum(dtype=np.float64), rtol=1e-6)


@pytest.mark.parametrize("axis", range(3))
def test_a_sort_along_any_axis(axis, everything_is_large):
    keys, values = normal((4, 5, 6), (6, 5, 4))
    assert_rewritten_alike(lambda keys, values: [*lax.sort((keys.round(), values.T), axis)], keys, values)


@pytest.mark.parametrize(("size", "count"), [(1, 5), (3, 1), (4, 4)])
def test_many_tiny_triangular_systems(size, count):
    def solve(a, b):
        found = []
        for left, lower, transposed, unit in product((True, False), repeat=4):
            is_read = (jnp.tri(size, k=-unit, dtype=bool) if lower else ~jnp.tri(size, k=unit - 1, dtype=bool))[None]
            matrix = jnp.where(is_read, a + 8 * jnp.eye(size, dtype=a.dtype), jnp.nan)
            options = {"left_side": left, "lower": lower, "transpose_a": transposed, "unit_diagonal": unit}
            found.append(lax.linalg.triangular_solve(matrix, b if left else b.mT, **options))
        return found

    arrays = normal((2, 500, size, size), (2, 500, size, count))
    assert_rewritten_alike(solve, *arrays)
    assert not steps_left("triangular_solve", solve, *arrays)


@pytest.mark.parametrize("decay", [0, 0.1])
def test_a_weight_used_in_a_loop_gets_its_gradient_from_one_product(decay):
    def loop(weight, bias, state):
        for _ in range(6):
            state = jnp.tanh(state @ weight.T + bias)
        return state + (decay and decay * jnp.sum(weight * weight))

    arrays = [array / 8 for array in normal((64, 64), (64,), (5, 64))]
    assert_rewritten_alike(with_gradients(loop), *arrays)
    assert str(jax.make_jaxpr(tuning.tuned(with_gradients(loop), arrays)[0])(*arrays)).count("dot_general") == 6 + 6 + 1


@pytest.mark.parametrize(
    ("shape", "axes"),
    [((5000, 3), (0,)), ((37, 41, 5), (0, 1)), ((3, 5001), (1,)), ((3, 1500, 3), (1, 2)), ((34, 3, 40, 40), (0, 2, 3))],
)
def test_reductions_in_stages_keep_their_values_and_nan(shape, axes):
    (x,) = normal(shape)
    x.flat[-1] = np.nan
    found = compiled(lambda x: [x.sum(axes), x.max(axes), (x > 0).sum(axes)], x)(x)
    for a, b in zip(found, [x.sum(axes, np.float64), x.max(axes), (x > 0).sum(axes)], strict=True):
        np.testing.assert_allclose(a, b, rtol=1e-5, atol=1e-4)


def test_long_sums_do_not_drift_even_inside_a_loop():
    def sums(x):
        looped = lax.fori_loop(0, 2, lambda _, total: total + x.sum() * jnp.sign(total + 1), np.float32(0))
        return [x.sum(), x.sum(0).sum(), looped / 2]

    x = np.full((1_000_003, 2), 0.1, np.float32)
    np.testing.assert_allclose(compiled(sums, x)(x), 0.1 * x.size, rtol=1e-5)


def test_division_by_a_broadcast_stays_exact_and_stores_no_divisor():
    x, divisor = np.arange(10_000, dtype=np.float32), np.float32(255)
    program = compiled(lambda x, d: [x / lax.optimization_barrier(jnp.broadcast_to(d, x.shape))], x, divisor)
    np.testing.assert_array_equal(program(x, divisor)[0], x / divisor)
    assert program.memory_analysis().temp_size_in_bytes < x.nbytes


@pytest.mark.parametrize(
    "aside",
    [
        lambda w, other: other.sum(),
        lambda w, other: other * 0.99 + w * 0.01,
        lambda w, other: jnp.square(w - other).sum(),
        lambda w, other: jnp.abs(w).ravel().max(),
        lambda w, other: w.std(),
    ],
)
def test_a_weight_is_updated_without_being_copied(aside):
    def step(w, other, x, g):
        read, product = aside(w, other), g @ w
        return [w - g.T @ x, product, read]  # The first output of its shape takes the donated buffer.

    arrays = normal((200, 300), (200, 300), (8, 300), (8, 200))
    assert_rewritten_alike(step, *arrays)
    assert not re.search(r"f32\[200,300\]\S* copy\(", compiled(step, *arrays, donate=(0,)).as_text())


@pytest.mark.parametrize("reverse", [False, True])
@pytest.mark.parametrize("length", [0, 1, 5])
def test_scans_that_overwrite_their_operands(length, reverse):
    def program(weight, xs):
        def body(state, now):
            hidden = jnp.tanh(state[0] @ weight + now[0] * now[1] - now[2])
            return (hidden, state[0]), (hidden, state[1], now[0], now[3], hidden.sum(), hidden > 0)

        twice, needed_later = jnp.sin(xs), jnp.cos(xs)
        state, ys = lax.scan(body, (weight, -weight), (twice, needed_later, twice, xs), reverse=reverse)
        return sum(state) + (needed_later * ys[0] + ys[1] * ys[2] + ys[3] * ys[5]).sum(0) + ys[4].sum()

    arrays = [array / 8 for array in normal((64, 64), (length, 64, 64))]
    assert_rewritten_alike(with_gradients(program), *arrays)
    np.testing.assert_allclose(compiled(lambda *x: [program(*x)], *arrays)(*arrays)[0], program(*arrays), 1e-4, 1e-4)


@pytest.mark.parametrize("body", [lambda a, b: lax.optimization_barrier(a + b), jax.checkpoint(jnp.hypot)])
def test_a_tiny_loop_may_hold_a_barrier(body):
    def program(large, xs):
        return [-large, jax.grad(lambda xs: lax.scan(lambda a, b: (body(a, b), None), xs[0], xs)[0].sum())(xs)]

    arrays = normal((100, 100), (5, 2))
    np.testing.assert_allclose(compiled(program, *arrays)(*arrays)[1], program(*arrays)[1], rtol=1e-5)


def test_a_scan_needs_no_second_array_for_its_results():
    def program(weight, xs):
        def body(state, x):
            return jnp.tanh(state @ weight + x), state * x

        return [lax.scan(body, xs[0], jnp.sin(xs))[1].max()]

    weight, xs = normal((64, 64), (100, 32, 64))
    assert compiled(program, weight, xs).memory_analysis().temp_size_in_bytes < 1.5 * xs.nbytes


@pytest.mark.parametrize("rows", [2, 16])
def test_a_large_weight_goes_on_the_left_of_a_few_rows(rows):
    arrays = normal((rows, 200), (300, 200))
    assert_rewritten_alike(with_gradients(lambda x, w: x @ w.T), *arrays)
    assert f"f32[300,{rows}]" in compiled(lambda x, w: [x @ w.T], *arrays).as_text()


@pytest.mark.parametrize(("rows", "uses", "axis"), [(10, 4, 0), (10, 3, 1), (64, 4, 1), (1, 4, 1)])
def test_a_weight_that_many_thin_products_take_is_transposed_once(rows, uses, axis):
    def loop(state, weight):
        for _ in range(uses):
            state = jnp.tanh(lax.dot_general(state, weight, (((1,), (1,)), ((), ()))))
        return [state]

    arrays = [array / 8 for array in normal((rows, 70), (70, 70))]
    assert_rewritten_alike(loop, *arrays)
    assert {step.params["dimension_numbers"][0][1] for step in steps_left("dot_general", loop, *arrays)} == {(axis,)}
    assert len(steps_left("transpose", loop, *arrays)) == 1 - axis


@pytest.mark.parametrize(
    ("batch", "width", "left"), [(8, 512, 512), (32, 512, 512), (11, 512, 11), (8, 160, 8), (32, 160, 32)]
)
def test_a_scan_is_given_its_weight_as_thin_products_like_it(batch, width, left, monkeypatch):
    monkeypatch.setattr(lanes, "are_available", lambda: True)

    def loop(weight, xs):
        def body(state, x):
            state = jnp.tanh(state @ weight + x)
            return state, state

        return lax.scan(body, xs[0], jnp.sin(xs))[1]

    arrays = [array / 32 for array in normal((width, width), (4, batch, width))]
    assert_rewritten_alike(with_gradients(loop), *arrays)
    lefts = {step.operands[0].shape for step in steps_left("dot_general", lambda *a: [loop(*a)], *arrays)}
    assert lefts == {(left, width)}


def test_strided_patches_hold_only_what_the_filters_meet():
    x, filters = normal((8, 3, 64, 64), (8, 3, 4, 4))
    program = compiled(lambda x, filters: [lax.conv(x, filters, (4, 4), "VALID")], x, filters)
    assert program.memory_analysis().temp_size_in_bytes < 4 * x.nbytes


def test_a_decayed_gradient_is_not_stored_for_two_moments():
    def moments(weight, grad, first, second):
        slope = grad + 0.1 * weight
        return [first + slope, second + slope * slope]

    arrays = normal(*[(100, 100)] * 4)
    assert compiled(moments, *arrays, donate=(2, 3)).memory_analysis().temp_size_in_bytes < arrays[0].nbytes


@pytest.mark.parametrize(("size", "overlaps"), [(1 << 13, False), (1 << 20, True), (1 << 30, False)])
def test_only_a_program_of_modest_size_trades_memory_for_overlap(size, overlaps):
    _, options = tuning.tuned(lambda x: [-x], [jax.ShapeDtypeStruct((size,), np.float32)])
    assert ("xla_cpu_scheduler_type" in options) == overlaps


def test_a_checkpoint_is_still_recomputed():
    def loss(x):
        for _ in range(4):
            x = jax.checkpoint(lambda x: jnp.tanh(x @ x.T) @ x)(x)
        return x.sum()

    (x,) = normal((512, 8))
    program = compiled(lambda x: [jax.grad(loss)(x)], x)
    assert program.memory_analysis().temp_size_in_bytes < 3 * 512 * 512 * x.itemsize


def test_a_program_with_side_effects_is_left_alone():
    seen, (x,) = [], normal((100, 100))
    program = compiled(lambda x: [jax.debug.callback(seen.append, x[0, 0]) or x + 1], x)
    jax.block_until_ready(program(x))
    jax.effects_barrier()
    assert seen == [x[0, 0]]


def test_a_program_whose_tuning_fails_still_runs(monkeypatch):
    monkeypatch.setitem(tuning._RULES, "neg", lambda step, x: layouts.Laid(x.array[0]))
    (x,) = normal((100, 100))
    with pytest.warns(UserWarning, match="could not tune"):
        np.testing.assert_array_equal(compiled(lambda x: [-x], x)(x)[0], -x)


@pytest.mark.parametrize("axes", [(1,), (0, 1), (0,)])
def test_a_sum_of_exponentials_over_a_ragged_row(axes):
    assert_rewritten_alike(lambda x: [jnp.exp(x - 1).sum(axes), jnp.exp(x.T).sum(axes)], *normal((5, 2100)))


@pytest.mark.parametrize(
    ("inputs", "outputs", "kernel", "stride"),
    [(3, 6, 5, 1), (3, 16, 3, 1), (3, 32, 3, 1), (3, 20, 3, 2), (1, 32, 3, 1), (3, 8, 7, 2), (16, 3, 3, 1)],
)
@pytest.mark.parametrize("spacing", [1, 2])
def test_convolutions_with_few_channels(inputs, outputs, kernel, stride, spacing, everything_is_large):
    x, filters = normal((2, inputs, 11, 12), (outputs, inputs, kernel, kernel))
    x[0, 0, 5, 5] = np.nan
    convolve = partial(lax.conv_general_dilated, window_strides=[stride] * 2, padding=[(1, 2)] * 2)
    assert_rewritten_alike(with_gradients(partial(convolve, lhs_dilation=[spacing] * 2)), x, filters)


@pytest.mark.parametrize("shape", [(197, 30), (3, 2100), (33, 5, 41), (1, 5000)])
def test_the_first_extreme_or_the_first_nan_is_found(shape):
    x = np.round(normal(shape)[0])
    x.flat[[7, 9, -2]], x.flat[[1, 3]], x.flat[4000] = np.nan, np.inf, -np.inf
    ways = [(name, axis) for name in ("argmax", "argmin") for axis in range(x.ndim)]
    found = compiled(lambda x: [getattr(jnp, name)(x.T, axis) for name, axis in ways], x)(x)
    for indices, (name, axis) in zip(found, ways, strict=True):
        np.testing.assert_array_equal(indices, getattr(np, name)(x.T, axis))


def test_a_table_of_cosines_is_not_computed_for_each_row_of_a_batch():
    text = compiled(lambda x, angles: [x * jnp.cos(angles)], *(arrays := normal((64, 20, 16), (20, 16)))).as_text()
    (loop,) = [part for part in text.split("\n\n") if "cosine(" in part]
    assert str(list(arrays[0].shape)).replace(" ", "") not in loop


@pytest.mark.parametrize("reduce", [jnp.max, jnp.prod, jax.nn.logsumexp])
def test_a_reduction_of_constants_is_not_left_for_xla_to_fold(reduce):
    def program(x):
        ones = jnp.ones((100, 100), np.float32)
        return [x + reduce(ones, 0), ones]

    assert_rewritten_alike(program, *normal((100,)))
    assert " reduce(" in compiled(program, *normal((100,))).as_text()


@pytest.mark.parametrize("stride", [1, 2])
def test_overlapping_pools_pad_their_winners_and_their_gradient_once(stride):
    pool = with_gradients(facade.as_jax(lambda x: facade.nn.functional.max_pool2d(x, 3, stride, 1)))
    text = compiled(pool, *normal((4, 8, 32, 32))).as_text()
    assert len(re.findall(r"s8\S+ pad\(", text)) == 1
    assert len(re.findall(r"f32\S+ pad\(", text)) <= 3


def test_a_tiny_loop_may_store_a_shared_result():
    def turn(_, state):
        a, b, c = state
        shared = a * b - c * a + b
        return jnp.where(shared > 0, a, b), shared / 2, jnp.tanh(shared) + c

    def program(large, *state):
        return [-large, *lax.fori_loop(0, 3, turn, state)]

    arrays = normal((100, 100), (4,), (4,), (4,))
    assert [step for step in steps_left("optimization_barrier", program, *arrays) if step.results[0].size == 4]
    np.testing.assert_allclose(compiled(program, *arrays)(*arrays)[1:], program(*arrays)[1:], rtol=1e-4)


def test_a_tiny_loop_may_take_sines():
    def program(large, x):
        return [-large, lax.fori_loop(0, 5, lambda _, c: jnp.sin(c) * 2 + 1, x)]

    arrays = normal((100, 100), (4,))
    np.testing.assert_allclose(compiled(program, *arrays)(*arrays)[1], program(*arrays)[1], rtol=1e-4)


def test_a_loop_writes_its_turns_as_blocks_however_they_lie():
    def filled(x):
        result = jnp.zeros((64, 3, 80), x.dtype)
        for turn in range(3):
            result = lax.dynamic_update_slice(result, (x * turn).T[:, None], (0, turn, 0))
        return [result]

    arrays = normal((80, 64))
    assert_rewritten_alike(filled, *arrays)
    assert {step.results[0].shape for step in steps_left("dynamic_update_slice", filled, *arrays)} == {(3, 80, 64)}


def test_an_update_may_have_no_dimensions():
    assert_rewritten_alike(
        lambda x: [lax.dynamic_update_slice(lax.iota(x.dtype, 1).reshape(()), x.sum(), ())], *normal((80, 64))
    )
