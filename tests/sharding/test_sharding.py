import os
import re
import subprocess
import sys
from functools import cache
from pathlib import Path

import pytest

import facade
from facade import nn, sharding
from tests.devices import DEVICE, run_tests_apart


@pytest.mark.parametrize("file", ["on_four_devices.py", "split_steps.py"])
@pytest.mark.sampled(every=2)
def test_meshes_work_on_four_virtual_devices(file):
    run_tests_apart(Path(__file__).parent / file, "cpu", JAX_NUM_CPU_DEVICES="4")


def test_a_script_for_many_devices_also_runs_on_one():
    model, x = nn.Linear(3, 2), facade.ones(5, 3)
    expected = model(x).detach().cpu()
    for parallel in (nn.DataParallel(model), sharding.fully_shard(model)):
        facade.testing.assert_close(parallel(x).cpu(), expected)


@pytest.mark.skipif(DEVICE != "cpu" or facade.cpu.device_count() > 1, reason="there are several devices")
def test_with_only_a_cpu_data_parallel_just_calls_its_module():
    model = nn.DataParallel(nn.Linear(3, 2), device_ids=[0, 1])
    assert (model.device_ids, [*model.state_dict()]) == ([], ["module.weight", "module.bias"])
    with pytest.raises(ValueError, match="JAX_NUM_CPU_DEVICES"):
        sharding.Mesh(data=4)


@cache
def example_losses(way):
    runner = ["facade.distributed.run", "--nproc-per-node=2"] if way == "ddp" else ["facade"]
    command = [sys.executable, "-m", *runner, "examples/parallel_gpt.py", way, "--steps=20"]
    environment = os.environ | {"JAX_NUM_CPU_DEVICES": "4", "JAX_PLATFORMS": "cpu"}
    run = subprocess.run(command, cwd=Path(__file__).parents[2], env=environment, capture_output=True, text=True)
    assert run.returncode == 0 and "Warning" not in run.stderr, run.stderr
    return [*map(float, re.search(r"([\d.]+) -> ([\d.]+)$", run.stdout).groups())]


@pytest.mark.slow
@pytest.mark.parametrize("way", ["data", "DataParallel", "fully-sharded", "tensor", "both", "ddp"])
def test_the_example_learns_the_same_in_each_way(way):
    before, after = example_losses(way)
    assert after < 0.8 * before and [before, after] == pytest.approx(example_losses("one"), abs=2e-3)
