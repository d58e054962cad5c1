import numpy as np
import pytest
import torch

import facade
from facade.nn import init
from tests.oracle import agree, both_raise


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 1, "std": 2}),
        ("trunc_normal_", {"std": 0.02}),
        ("trunc_normal_", {"mean": 1, "a": 2, "b": 4}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 1}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "relu"}),
    ],
)
def test_draws_have_pytorchs_distribution(name, options):
    torch.manual_seed(0)
    draws = [getattr(lib.nn.init, name)(lib.nn.Parameter(lib.empty(80, 50, 5)), **options) for lib in (facade, torch)]
    ours, theirs = (np.quantile(draw.detach().numpy(), [0.02, 0.3, 0.7, 0.98]) for draw in draws)
    np.testing.assert_allclose(ours, theirs, atol=0.03 * np.ptp(theirs))
    assert draws[0].is_leaf


def test_fixed_patterns_and_gains_match():
    def program(lib):
        init, names = lib.nn.init, ("linear", "conv_transpose2d", "tanh", "relu", "selu", "leaky_relu")
        filled = [init.eye_(lib.empty(2, 3)), init.dirac_(lib.empty(6, 2, 3, 2), 2), init.constant_(lib.empty(2), 3)]
        return filled, [init.calculate_gain(name) for name in names], init.calculate_gain("leaky_relu", 0.2)

    agree(program)


@pytest.mark.parametrize("shape", [(5, 3), (3, 2, 4)])
def test_orthogonal_weights_have_equal_singular_values(shape):
    matrix = init.orthogonal_(facade.empty(shape), gain=2).flatten(1).numpy()
    np.testing.assert_allclose(np.linalg.svd(matrix, compute_uv=False), 2, rtol=1e-5)


def test_sparse_weights_have_equally_many_zeros_in_each_column():
    assert (init.sparse_(facade.empty(10, 4), 0.25) == 0).sum(0).tolist() == [3] * 4


def test_the_older_names_warn_and_work():
    with pytest.warns(FutureWarning, match="constant_"):
        assert init.constant(facade.empty(1), 2).item() == 2


@pytest.mark.parametrize("name", ["xavier_normal_", "kaiming_uniform_", "eye_", "dirac_", "orthogonal_"])
def test_a_vector_is_refused_where_a_matrix_is_needed(name):
    both_raise(lambda lib: getattr(lib.nn.init, name)(lib.empty(3)))
