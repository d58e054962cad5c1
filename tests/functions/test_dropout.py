import numpy as np
import pytest

import facade
import facade.nn.functional as F
from facade.runtime import tiers
from tests.functions.functional_oracle import both_refuse
from tests.oracle import sample


def test_it_drops_a_share_of_p_and_the_gradient_has_the_same_mask():
    x = facade.ones(40_000, requires_grad=True)
    y = F.dropout(x, 0.2)
    y.sum().backward()
    values = y.detach().numpy()
    assert set(values) == {0, 1.25}
    assert (values == 0).mean() == pytest.approx(0.2, abs=0.01)
    assert abs(np.corrcoef(values[1:], values[:-1])[0, 1]) < 0.02
    np.testing.assert_array_equal(x.grad.numpy(), values)


def test_masks_differ_between_calls_and_not_between_tiers():
    def masks(tier):
        facade.manual_seed(1)
        with tiers.forced(tier):
            return facade.stack([F.dropout(facade.ones(64)) for _ in range(2)]).tolist()

    first, second = masks("host")
    assert first != second
    assert masks("fused") == [first, second]


@pytest.mark.parametrize(
    "drop, shape, leading",
    [
        (F.dropout1d, (40, 30, 3), 2),
        (F.dropout1d, (1200, 3), 1),
        (F.dropout2d, (40, 30, 2, 2), 2),
        (F.dropout3d, (1200, 2, 2, 2), 1),
        (F.feature_alpha_dropout, (40, 30, 3), 2),
    ],
)
def test_channels_are_dropped_whole(drop, shape, leading):
    channels = drop(facade.ones(shape), 0.3, training=True).flatten(leading).flatten(0, -2).numpy()
    assert (channels == channels[:, :1]).all()
    assert (channels == channels.min()).mean() == pytest.approx(0.3, abs=0.05)


def test_alpha_dropout_keeps_the_mean_and_the_variance():
    values = F.alpha_dropout(sample(facade, 100_000), 0.3, training=True).numpy()
    assert (values.mean(), values.std()) == pytest.approx((0, 1), abs=0.015)


def test_the_extremes_and_evaluation():
    x = facade.ones(4)
    assert F.dropout(x, 0.0) is x and F.dropout(x, training=False) is x and F.alpha_dropout(x) is x
    assert F.dropout(x, 1.0).tolist() == F.alpha_dropout(x, 1.0, training=True).tolist() == [0] * 4
    assert facade.dropout_(x, 1.0, True) is x and x.tolist() == [0] * 4


@pytest.mark.parametrize(
    "call",
    [
        lambda F, lib: F.dropout(lib.ones(2), 1.5, training=False),
        lambda F, lib: F.dropout(lib.arange(2)),
        lambda F, lib: F.dropout1d(lib.ones(2, 2, 2, 2)),
    ],
)
def test_bad_arguments_raise(call):
    both_refuse(call)
