"""A seeded slice of the operator database: values and first gradients for every entry that facade has."""

import pytest
import torch

from tests.devices import DEVICE
from tests.parity import harness, rules, translate
from tests.parity.first_sight import NAMES

SAMPLES = 1
# Compiling is most of the cost, so the other entries run on NumPy where they can. `make parity` compiles them all.
# On any other device, its own kernels are what is to be tested.
FUSED_EVERY = 8 if DEVICE == "cpu" else 1


@pytest.mark.parametrize("name", NAMES)
def test_entry_agrees_with_pytorch(name):
    tier = "fused" if name in NAMES[::FUSED_EVERY] else "host"
    outcomes = harness.run_entry(name, harness.planned(name, ["main"], ["values", "grad"]), tier, SAMPLES)
    assert harness.worst(outcomes) not in ("wrong", "raises"), harness.summary(name, outcomes)


@pytest.mark.parametrize(
    ("check", "impostor"),
    [
        ("values", lambda x: x.exp() * 1.001),
        ("values", lambda x: x.exp().double()),
        ("grad", lambda x: x.exp().detach() + (x - x.detach())),
    ],
)
def test_the_harness_notices_a_wrong_operator(monkeypatch, check, impostor):
    monkeypatch.setattr(translate, "operator_of", lambda entry, lib: entry.op if lib is torch else impostor)
    assert harness.worst(harness.run_entry("exp", [("float32", check)], "host")) == "wrong"


@pytest.mark.parametrize(
    ("impostor", "verdict"), [(lambda x: x.exp() + 1e5 - 1e5, "differs"), (lambda x: x.exp() * 1.001, "wrong")]
)
def test_a_rounding_rule_excuses_only_rounding(monkeypatch, impostor, verdict):
    monkeypatch.setattr(translate, "operator_of", lambda entry, lib: entry.op if lib is torch else impostor)
    monkeypatch.setattr(harness, "rules_for", lambda name: [rules.rounding()])
    assert harness.worst(harness.run_entry("exp", [("float32", "values")], "host")) == verdict
