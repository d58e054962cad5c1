"""The first seeds of `python -m tests.random_steps`. They run on XLA, and so meet its own faults too."""

import pytest

from tests.random_steps.steps import KINDS, fault_in


@pytest.mark.sweep
@pytest.mark.parametrize("seed", range(10))
@pytest.mark.parametrize("kind", KINDS)
def test_a_random_compiled_step_gives_pytorchs_numbers(kind, seed):
    assert fault_in(kind, seed) is None
