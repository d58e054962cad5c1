"""A wheel and a git URL each install into a new environment, outside the checkout. Run by `make test-install`."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
SCRIPT = ROOT / "tests/fixtures/user_script.py"
pytestmark = pytest.mark.install


def run(*command, cwd, status=0):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def clone(tmp_path_factory):
    """What is committed, so that a file which was never added cannot hide."""
    folder = tmp_path_factory.mktemp("clone")
    run("git", "clone", ROOT, folder, cwd=folder)
    return folder


@pytest.fixture(scope="module")
def wheel(clone):
    run(sys.executable, "-m", "pip", "wheel", "--no-deps", "--wheel-dir", "dist", ".", cwd=clone)
    (path,) = clone.glob("dist/*.whl")
    return path


@pytest.fixture(scope="module", params=["wheel", "git"])
def python(request, clone, tmp_path_factory):
    folder = tmp_path_factory.mktemp("environment")
    source = request.getfixturevalue("wheel") if request.param == "wheel" else f"git+{clone.as_uri()}"
    run(sys.executable, "-m", "venv", folder, cwd=folder)
    run(folder / "bin/python", "-m", "pip", "install", "--no-compile", source, cwd=folder)
    return folder / "bin/python"


def test_the_wheel_has_every_file_of_the_package_a_licence_and_the_extras(wheel, clone):
    with zipfile.ZipFile(wheel) as archive:
        names = archive.namelist()
        metadata = archive.read(next(name for name in names if name.endswith("/METADATA"))).decode()
    assert {name for name in names if ".dist-info/" not in name} == {
        *run("git", "ls-files", "facade", cwd=clone).split()
    }
    assert any(name.endswith("/LICENSE") for name in names)
    assert all(f"Provides-Extra: {extra}" in metadata for extra in ("cuda", "tpu", "notebook"))


def test_a_model_trains_without_pytorch(python, tmp_path):
    run(python, "-c", "import importlib.util as u; assert not u.find_spec('torch')", cwd=tmp_path)
    assert float(run(python, shutil.copy(SCRIPT, tmp_path), cwd=tmp_path)) > 0.9


def test_the_runner_works(python, tmp_path):
    (tmp_path / "plain.py").write_text("import torch; print(torch.ones(2).sum().item())")
    assert run(python, "-m", "facade", "plain.py", cwd=tmp_path) == "2.0\n"


def test_mypy_passes_a_users_script_and_finds_a_mistake_in_it(python, tmp_path):
    text = SCRIPT.read_text(encoding="utf-8")
    (tmp_path / "right.py").write_text(text)
    (tmp_path / "wrong.py").write_text(text.replace("prod(dim=1)", "prod(dimension=1)"))
    mypy = [sys.executable, "-m", "mypy", "--strict", "--python-executable", python]
    run(*mypy, "right.py", cwd=tmp_path)
    assert '"dimension"' in run(*mypy, "wrong.py", cwd=tmp_path, status=1)
