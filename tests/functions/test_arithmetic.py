from math import inf

import numpy as np
import pytest

import facade
from facade.runtime import tiers
from tests.functions.edges import agree_with_gradients, every_pair, with_gradients
from tests.oracle import agree, both_raise, sample


def test_result_types_follow_the_three_ranks_of_operand():
    def program(lib):
        whole, half = lib.tensor([1, 2]), lib.tensor([1.0, 2.0]).half()
        return [
            whole + 1.5,
            whole.bool() * 1.5,
            whole / whole,
            whole.sin(),
            whole.int() * 1.5 + half,
            half * lib.tensor(2.0),
            whole.byte() + lib.tensor(3),
            half.float() * np.float64(2),
            whole.bool() ** 2,
            whole.float_power(2),
        ]

    agree(program)


def test_a_number_is_not_rounded_to_half_precision_first():
    agree(lambda lib: (lib.tensor([1e-3]).half() * 1e5, lib.tensor([1000.0]).half() / 1e5), rtol=0, atol=0)


def test_division_by_a_number_is_exact(tier):
    agree(lambda lib: ((lib.tensor([41.0, 82.0]) / 41).floor(), lib.arange(1000.0) / 255), rtol=0, atol=0)


def test_division_by_a_tensor_that_was_broadcast_earlier_is_exact(tier):
    def program(lib):
        return [lib.tensor([41.0, 82.0]) / divisor for divisor in (lib.tensor(41.0).expand(2), lib.full((2,), 41.0))]

    agree(program, rtol=0, atol=0)


def test_fusion_does_not_change_what_overflows(tier):
    def program(lib):
        x, huge = lib.tensor([100.0]), lib.tensor([1e30])
        return x.exp().log(), x.exp() / x.exp(), (huge * huge).sqrt(), huge / (huge + 1) / (huge + 2)

    agree(program, atol=0)


@pytest.mark.parametrize("dtype", ["int8", "int64"])
def test_common_divisors_of_the_most_negative_integer(dtype):
    least = np.iinfo(dtype).min
    assert facade.gcd(*facade.tensor(np.array([[least, 12], [-6, least]], dtype))).tolist() == [2, 4]


def test_the_gradient_of_a_divisor_does_not_overflow(tier):
    agree_with_gradients("div", [1e-30], [1e-25])


def test_the_gradient_of_a_broadcast_is_summed_in_float32():
    def program(lib):
        x = lib.ones(1, dtype=lib.bfloat16, requires_grad=True)
        (x * lib.full((3000,), 0.1, dtype=lib.bfloat16)).sum().backward()
        return x.grad

    agree(program)


@pytest.mark.parametrize("name", ["floor_divide", "remainder", "fmod"])
def test_division_of_awkward_numbers(name):
    agree(lambda lib: getattr(lib, name)(*map(lib.tensor, every_pair())))


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.tensor([5]) // 0,
        lambda lib: lib.tensor([5]) % lib.tensor([0]),
        lambda lib: lib.tensor([5]).div(0, rounding_mode="trunc"),
        lambda lib: 1 - lib.tensor([True]),
        lambda lib: lib.tensor([2]) ** -1,
        lambda lib: lib.tensor([2]).add(1, alpha=0.5),
        lambda lib: lib.ones(2).lerp(lib.ones(2).double(), 0.5),
        lambda lib: lib.ones(2).addcdiv(lib.tensor([1]), lib.tensor([1])),
        lambda lib: lib.tensor([2]).div_(2),
        lambda lib: lib.ones(2).float_power_(2),
    ],
)
def test_what_pytorch_refuses_raises(program):
    both_raise(lambda lib: program(lib).tolist())


def test_integer_powers_wrap():
    agree(lambda lib: (3 ** lib.tensor([64, 5]), lib.tensor([1, -1, -1, 2]) ** lib.tensor([-3, -3, -2, -1])))


def test_powers_at_zero_and_infinity():
    agree(lambda lib: with_gradients(lib, lambda x: x**0.0, [0.0, 2.0]))
    agree(lambda lib: lib.tensor([-inf, 4.0]) ** 0.5)
    agree_with_gradients("pow", [0.0, 0.0, 2.0], [0.0, 2.0, -1.0])


def test_ldexp_reaches_results_whose_power_alone_overflows():
    agree(lambda lib: lib.ldexp(lib.tensor([1e-30, 1e30, 0.0]), lib.tensor([150, -150, 1000])), atol=0)


def test_lerp_gives_its_ends_exactly():
    agree(lambda lib: lib.lerp(lib.tensor([1e8, 1e8]), lib.tensor([1.0, 1.0]), lib.tensor([0.0, 1.0])), rtol=0, atol=0)


@pytest.mark.filterwarnings("ignore:This overload")
def test_old_optimizers_can_pass_the_factor_first():
    def program(lib):
        x, y = sample(lib, 3), sample(lib, 3, seed=1)
        return x.add(2, y), x.sub(2, y), x.clone().add_(0.1, y).addcmul_(0.5, y, y).addcdiv_(-2, x, y)

    with pytest.warns(UserWarning, match="factor before the tensors"):
        agree(program)


def test_varying_a_number_does_not_recompile():
    x = sample(facade, 4)

    def step(number):
        y = x.lerp(x * 2, number).addcmul(x, x, value=number).clamp(-number, number).abs() ** number
        return y.norm(number + 3).item()

    with tiers.forced("fused"):
        step(0.25)
        before = facade.stats().compiles
        for number in (0, 0.5, 1, 1.5):
            step(number)
        assert facade.stats().compiles == before


def test_symbols_work_reflected_and_in_place():
    def program(lib):
        x = lib.tensor([6, -3])
        alias = x.view(2)
        x <<= 2
        x |= 1
        x ^= 8
        x &= 29
        x >>= 1
        x %= 5
        x **= 2
        return alias, ~x, +x, 3 & x, 1 << x, 7 // (x + 1), 7 % (x + 1), lib.clamp_(x.float(), 1, 2)

    agree(program)
