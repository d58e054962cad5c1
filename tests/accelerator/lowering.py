"""The benchmark's training steps, lowered for hardware that need not be here. Nothing is compiled or run."""

import re

import jax
import numpy as np
import pytest

import facade
from benchmarks.workloads import GPT2_SMALL, WORKLOADS, gpt, trainer
from facade.runtime import tiers, xla

HALF_GPT = gpt(**GPT2_SMALL.sizes | {"layers": 1, "vocabulary": 64, "batch": 2})._replace(dtype="bfloat16")


@pytest.fixture
def lowered_step(monkeypatch):
    """Gives the StableHLO of a workload's step: the very function that would have been compiled."""
    modules = []

    def shapes_only(place, function, arguments, *_):
        with xla.tracing():
            return giving_ones(jax.eval_shape(function, *arguments))

    def lower(place, function, arguments, *_):
        with xla.tracing():
            exported = jax.export.export(jax.jit(function), platforms=["cuda", "tpu"])(*arguments)
        modules.append(exported.mlir_module())
        return giving_ones(exported.out_avals)

    def giving_ones(results):
        return lambda *_: [np.ones(result.shape, result.dtype) for result in jax.tree.leaves(results)]

    def lower_step(workload):
        with tiers.forced("fused"):
            monkeypatch.setattr(xla, "compile_for", shapes_only)
            step = trainer(facade, workload, workload.initial_weights(facade), "cuda")
            monkeypatch.setattr(xla, "compile_for", lower)
            step(*workload.batches(1)[0])
        tiers.forget()
        (module,) = modules
        return module

    return lower_step


def products(module):
    return re.findall(r"stablehlo\.(?:dot_general|convolution).*", module)


@pytest.mark.parametrize("name", [*WORKLOADS, "gpt2_bfloat16"])
def test_a_step_is_one_program_with_no_callback_and_no_float64(lowered_step, name):
    module = lowered_step(WORKLOADS.get(name, HALF_GPT))
    assert not re.search(r"custom_call @\w*callback|stablehlo\.(send|recv|infeed|outfeed)", module)
    assert not re.findall(r".*[<x]f64>.*", module)
    assert products(module)
    if name in WORKLOADS:
        assert all("HIGHEST" in line for line in products(module))
    else:
        assert any("xbf16>" in line for line in products(module))


def test_lowering_the_precision_of_products_reaches_the_backward_pass_too(lowered_step):
    facade.set_float32_matmul_precision("high")
    try:
        found = products(lowered_step(WORKLOADS["mlp_small"]))
    finally:
        facade.set_float32_matmul_precision("highest")
    assert len(found) >= 8 and all("[HIGH, HIGH]" in line for line in found)
