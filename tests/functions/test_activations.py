import pickle

import numpy as np
import pytest

import facade
import facade.nn.functional as F
from tests.functions.functional_oracle import INF, NAN, agree_with_gradients, both_refuse
from tests.oracle import agree, sample

CORNERS = [0.0, -1.0, 1.0, -3.0, 3.0, 6.0, 0.5, -0.5, 20.0, 21.0, -20.0, 100.0, -100.0]
SIMPLE = (
    "relu relu6 leaky_relu rrelu hardtanh hardsigmoid hardswish elu selu celu gelu silu mish softplus logsigmoid "
    "softsign tanhshrink hardshrink softshrink"
).split()


@pytest.mark.parametrize("name", SIMPLE)
def test_values_and_gradients_at_corners_and_far_out(name):
    agree_with_gradients(lambda F, x: getattr(F, name)(x), CORNERS)


@pytest.mark.parametrize("name", ["relu", "relu6", "leaky_relu", "hardtanh", "elu", "hardshrink", "logsigmoid"])
def test_nan_and_infinities_pass_as_in_pytorch(name):
    agree_with_gradients(lambda F, x: getattr(F, name)(x), [NAN, INF, -INF])


def test_relu_keeps_nan_in_a_large_fused_reduction():
    x = facade.ones(5000)
    x[7] = NAN
    with facade.runtime.tiers.forced("fused"):
        assert np.isnan(F.relu(x).mean().item())


def test_elu_keeps_the_digits_of_a_tiny_gradient():
    agree_with_gradients(lambda F, x: F.elu(x), [-20.0, -40.0], atol=0)


@pytest.mark.parametrize("name", ["relu", "leaky_relu", "elu", "selu", "celu", "hardtanh", "rrelu"])
def test_in_place_forms_write_their_input(name):
    def program(lib):
        a, b = sample(lib, 6) * 3, sample(lib, 6) * 3
        flagged, suffixed = getattr(lib.nn.functional, name), getattr(lib.nn.functional, f"{name}_")
        return flagged(a, inplace=True) is a, suffixed(b) is b, a, b

    agree(program)


def test_a_changing_slope_records_the_same_call():
    x = facade.ones(3, requires_grad=True)
    assert F.leaky_relu(x, 0.1).grad_fn._plan is F.leaky_relu(x, 0).grad_fn._plan


def test_rrelu_draws_slopes_and_uses_them_in_the_gradient():
    x = facade.full((4000,), -1.0, requires_grad=True)
    y = F.rrelu(x, 0.1, 0.3, training=True)
    y.sum().backward()
    slopes = x.grad.numpy()
    np.testing.assert_allclose(slopes, -y.detach().numpy())
    assert 0.1 <= slopes.min() < 0.11 and 0.29 < slopes.max() <= 0.3
    assert slopes.mean() == pytest.approx(0.2, abs=0.005)


def test_hard_gumbel_softmax_draws_one_hot_rows_in_proportion():
    logits = facade.tensor([0.1, 0.6, 0.3]).log().requires_grad_()
    drawn = F.gumbel_softmax(logits.expand(8000, 3), tau=0.5, hard=True)
    assert set(drawn.detach().numpy().ravel()) == {0, 1}
    np.testing.assert_allclose(drawn.mean(0).detach().numpy(), [0.1, 0.6, 0.3], atol=0.02)
    drawn[:, 0].sum().backward()
    assert logits.grad[0] > 0 > logits.grad[1]


def test_softmax_without_a_dimension_warns_and_takes_the_first_of_three():
    with pytest.warns(UserWarning, match="pass dim=0"):
        result = F.softmax(sample(facade, 2, 3, 4))
    np.testing.assert_allclose(result.sum(0).numpy(), 1, rtol=1e-6)


@pytest.mark.parametrize("function", [F.relu, F.gelu, F.conv2d, F.max_pool2d])
def test_functions_pickle_by_name(function):
    assert pickle.loads(pickle.dumps(function)) is function


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.glu(lib.ones(3)),
        lambda F, lib: F.celu(lib.ones(3), 0),
        lambda F, lib: F.hardtanh(lib.ones(3), 1, 0),
        lambda F, lib: F.prelu(lib.ones(2, 3), lib.ones(2)),
        lambda F, lib: F.gelu(lib.ones(3), approximate="cubic"),
        lambda F, lib: F.silu(lib.arange(3)),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
