import ast
import importlib
import os
import pkgutil
import re
import subprocess
import sys
from pathlib import Path

import pytest
import torch

import facade
from tools.generate import generated_files

ROOT = Path(__file__).parent.parent
LAYERS = ["runtime", "core", "functions", "autograd", "modules"]
INTERNAL = {"runtime", "core", "functions", "modules", "tracing", "interop", "runner"}


def imports_of(path):
    for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield from (f"{node.module}.{alias.name}" for alias in node.names)


def run_python(code, **environment):
    done = subprocess.run([sys.executable, "-c", code], cwd=ROOT, env=os.environ | environment, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return done.stdout.decode().split()


@pytest.mark.parametrize("layer", LAYERS)
def test_each_layer_imports_only_those_below_it(layer):
    allowed = LAYERS[: LAYERS.index(layer) + 1]
    for path in (ROOT / "facade" / layer).rglob("*.py"):
        for name in imports_of(path):
            package, _, rest = name.partition(".")
            assert package != "facade" or rest.partition(".")[0] in allowed, f"{path} imports {name}"


def test_the_library_imports_neither_torch_nor_private_jax():
    for path in (ROOT / "facade").rglob("*.py"):
        for name in imports_of(path):
            assert not re.match(r"torch\b|jax\._src", name), f"{path} imports {name}"


def public_modules():
    for module in pkgutil.walk_packages(facade.__path__, "facade."):
        if module.name.split(".")[1] not in INTERNAL and "._" not in module.name:
            yield importlib.import_module(module.name)


def test_every_public_name_is_either_pytorchs_or_in_the_manual():
    manual = set(re.findall(r"\w+", "".join(page.read_text(encoding="utf-8") for page in ROOT.glob("docs/*.md"))))
    for module in [facade, *public_modules()]:
        assert hasattr(module, "__all__") or module.__name__.startswith("facade.nn."), f"{module} has no __all__"
        names = {name for name in getattr(module, "__all__", dir(module)) if name[0] != "_"} - manual - set(dir(torch))
        theirs = names and importlib.import_module(module.__name__.replace("facade", "torch"))
        assert not {name for name in names if not hasattr(theirs, name)}, module.__name__


def test_generated_files_are_fresh():
    for path, text in generated_files().items():
        assert path.read_text(encoding="utf-8") == text, f"{path} is stale: run `make generate`"


def test_using_the_library_changes_no_jax_setting_and_importing_it_starts_no_backend():
    code = """
import sys, jax
settings = dict(jax.config.values)
import facade, facade.nn, facade.optim
jax.config.update("jax_num_cpu_devices", 2)  # JAX refuses this once a backend has started.
jax.config.update("jax_num_cpu_devices", settings["jax_num_cpu_devices"])
print((facade.randn(2, dtype=facade.float64) * 2).numpy().dtype, jax.numpy.ones(1).dtype)
print(dict(jax.config.values) == settings, "torch" in sys.modules)
"""
    assert run_python(code) == ["float64", "float32", "True", "False"]


def test_the_environment_can_turn_on_eager_mode():
    code = "import facade; x = facade.ones(2) + 1; print(facade.stats().launches)"
    assert (run_python(code, FACADE_EAGER="1"), run_python(code, FACADE_EAGER="0")) == (["2"], ["0"])


def test_tensors_move_between_devices_with_their_gradients():
    code = """
import facade
x = facade.ones(3, requires_grad=True)
for _ in range(3):
    y = (x * 2).to("cpu:1") * facade.arange(3)
    y.sum().backward()
    print(y.device, x.grad.device, x.grad.tolist()[2])
try:
    y + facade.ones(3, device="cpu")
except RuntimeError as error:
    print("cpu:1" in str(error))
facade.set_default_device("cpu:1")
print(facade.zeros(1).device, facade.get_default_device())
"""
    found = run_python(code, JAX_NUM_CPU_DEVICES="2", JAX_PLATFORMS="cpu")
    assert found == "cpu:1 cpu 4.0 cpu:1 cpu 8.0 cpu:1 cpu 12.0 True cpu:1 cpu:1".split()


def test_a_star_import_leaves_pythons_eval_alone():
    scope = {}
    exec("from facade import *", scope)
    assert "eval" not in scope and scope["tensor"] is facade.tensor and callable(facade.eval)
