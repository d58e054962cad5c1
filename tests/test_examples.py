"""Each example, cut short, runs unmodified under the runner and improves the figure on its last line."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent


@pytest.mark.slow
@pytest.mark.parametrize(
    "name, length, rises",
    [
        ("gpt", "--steps=40", False),
        ("resnet", "--epochs=1", True),
        ("gan", "--steps=100", False),
        ("lstm", "--steps=20", False),
        ("actor_critic", "--steps=40", True),
        ("pinn", "--steps=1", False),
    ],
)
def test_the_example_learns(name, length, rises):
    command = [sys.executable, "-m", "facade", f"examples/{name}.py", length]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stderr
    assert "RecompileWarning" not in run.stderr
    before, after = map(float, re.search(r"([\d.]+) -> ([\d.]+)$", run.stdout).groups())
    assert after > 1.25 * before if rises else after < 0.8 * before
