import copy
import pickle

import numpy as np
import pytest

import facade
from facade import nn
from facade.nn.utils import parametrizations, parametrize
from tests.modules.twins import layers_agree, run, seeded
from tests.oracle import agree, both_raise, sample

pytestmark = pytest.mark.filterwarnings("ignore::FutureWarning")


@pytest.mark.parametrize("training", [True, False])
@pytest.mark.parametrize(
    "make",
    [
        lambda nn: nn.utils.weight_norm(nn.Linear(3, 2)),
        lambda nn: nn.utils.weight_norm(nn.Linear(3, 2), dim=None),
        lambda nn: nn.utils.parametrizations.weight_norm(nn.Linear(3, 2), dim=1),
        lambda nn: nn.utils.spectral_norm(nn.ConvTranspose1d(4, 2, 2), n_power_iterations=2),
        lambda nn: nn.utils.parametrizations.spectral_norm(nn.Linear(3, 2)),
    ],
)
def test_weight_and_spectral_norms_match(make, training):
    layers_agree(make, (4, 3), training=training)


@pytest.mark.parametrize("name", ["weight_norm", "spectral_norm"])
def test_removing_a_hook_keeps_the_weight(name):
    def program(lib):
        layer = seeded(lib, getattr(lib.nn.utils, name)(lib.nn.Linear(3, 2)))
        return run(lib, getattr(lib.nn.utils, f"remove_{name}")(layer), sample(lib, 3))

    agree(program)
    both_raise(lambda lib: getattr(lib.nn.utils, f"remove_{name}")(lib.nn.Linear(1, 1)))


def test_spectral_norm_starts_near_a_norm_of_one():
    weight = parametrizations.spectral_norm(nn.Linear(6, 2)).weight
    np.testing.assert_allclose(np.linalg.norm(weight.detach().numpy(), 2), 1, rtol=0.02)


def test_the_older_weight_norms_checkpoint_loads_into_the_newer():
    older, newer = nn.utils.weight_norm(nn.Linear(3, 2)), parametrizations.weight_norm(nn.Linear(3, 2))
    newer.load_state_dict(older.state_dict())
    assert facade.allclose(newer.weight, older.weight)


def test_parametrizations_chain_invert_and_come_off():
    def program(lib):
        class Doubled(lib.nn.Module):
            def forward(self, x):
                return 2 * x

            def right_inverse(self, x):
                return x / 2

        tools, layer = lib.nn.utils.parametrize, seeded(lib, lib.nn.Linear(2, 2))
        weight = layer.weight
        for name in ("weight", "weight", "bias"):
            tools.register_parametrization(layer, name, Doubled())
        layer.bias = lib.ones(2)
        seen = [repr(layer), copy.deepcopy(run(lib, layer, sample(lib, 2))[1:])]
        with tools.cached():
            seen.append(layer.weight is layer.weight)
        tools.remove_parametrizations(layer, "weight")
        tools.remove_parametrizations(layer, "bias", leave_parametrized=False)
        return seen, repr(layer), layer.weight is weight, dict(layer.state_dict())

    agree(program)
    both_raise(
        lambda lib: lib.nn.utils.parametrize.register_parametrization(lib.nn.Linear(2, 2), "weight", lib.nn.Flatten(0))
    )


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda layer: pickle.loads(pickle.dumps(layer))])
def test_a_copy_has_parametrizations_of_its_own(duplicate):
    layer = parametrizations.weight_norm(nn.Linear(2, 2))
    twin = parametrize.remove_parametrizations(duplicate(layer), "weight")
    assert type(twin) is nn.Linear and parametrize.is_parametrized(layer) and facade.equal(twin.weight, layer.weight)


def test_parameters_go_to_a_vector_and_back():
    def program(lib):
        layer = seeded(lib, lib.nn.Linear(3, 2))
        vector = lib.nn.utils.parameters_to_vector(layer.parameters())
        lib.nn.utils.vector_to_parameters(vector * 2, layer.parameters())
        return vector, run(lib, layer, sample(lib, 3))

    agree(program)
