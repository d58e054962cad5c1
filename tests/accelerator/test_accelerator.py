import os
import subprocess
import sys
from pathlib import Path

import pytest

import facade
from tests.devices import DEVICE, run_tests_apart

HERE = Path(__file__).parent


@pytest.mark.sweep
def test_the_accelerators_paths_work_with_a_stand_in():
    run_tests_apart(HERE / "on_a_stand_in.py", "stand-in")


def test_a_script_that_ends_by_reading_a_loss_exits_cleanly():
    script = """if True:
        from tests import devices; devices.choose()
        from benchmarks.workloads import WORKLOADS, trainer
        import facade
        work = WORKLOADS["mlp_small"]
        trainer(facade, work, work.initial_weights(facade), "cuda")(*work.batches(1)[0])
    """
    environment = os.environ | {"FACADE_TEST_DEVICE": DEVICE if DEVICE.startswith("cuda") else "stand-in"}
    done = subprocess.run([sys.executable, "-c", script], cwd=HERE.parents[1], env=environment, capture_output=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.sweep
def test_the_benchmarks_steps_lower_for_gpus_and_tpus():
    run_tests_apart(HERE / "lowering.py", "stand-in")


@pytest.mark.skipif(DEVICE != "cpu", reason="this machine has an accelerator")
@pytest.mark.parametrize("device, extra", [("cuda", "cuda13"), ("cuda:1", "cuda13"), ("tpu", "tpu")])
def test_an_absent_device_is_an_error_that_says_what_to_install(device, extra):
    for use in (lambda: facade.ones(1).to(device), lambda: facade.nn.Linear(1, 1, device=device)):
        with pytest.raises(RuntimeError, match=rf'pip install "jax\[{extra}\]"'):
            use()


@pytest.mark.parametrize("tier", ["xla", "fused"], indirect=True)
@pytest.mark.filterwarnings("ignore:facade could not fuse")
def test_running_out_of_memory_names_the_operator_and_spares_the_weights(tier):
    weight = facade.tensor([1.0, 2.0]).add_(1)
    facade.sync()
    other = weight * 2
    weight.add_(facade.rand(1 << 21).expand(1 << 21, -1).cumsum(0).cumprod(1).sum(0)[:2])
    with pytest.raises(facade.OutOfMemoryError, match=r"out of memory while running \w+\(float32\[.*2097152.* GiB"):
        facade.sync()
    assert (weight.tolist(), other.tolist()) == ([2, 3], [4, 6])
    assert facade.cuda.OutOfMemoryError is facade.OutOfMemoryError
