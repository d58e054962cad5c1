"""`python -m facade`. Each run starts an interpreter, so each checks several things."""

import os
import signal
import subprocess
import sys
import textwrap
from pathlib import Path

import torch

import facade

ROOT = str(Path(facade.__file__).parents[1])


def run(folder, files, *arguments, python=("-m", "facade")):
    for name, source in files.items():
        (folder / name).parent.mkdir(exist_ok=True)
        (folder / name).write_text(textwrap.dedent(source))
    environment = {**os.environ, "PYTHONPATH": ROOT}
    command = [sys.executable, *python, *arguments]
    return subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, timeout=300)


def test_importing_facade_aliases_nothing():
    import facade.runner.launch

    assert sys.modules["torch"] is torch is not facade


def test_a_script_gets_facades_own_modules_and_its_own_arguments(tmp_path):
    script = """
        import sys
        import torch.nn.functional as F
        import torch.nn.modules.linear, torch.multiprocessing.spawn
        from torch.utils.data import DataLoader
        from torch.utils.tensorboard import SummaryWriter
        from safetensors.torch import load, save
        import facade, neighbour
        assert torch is facade is neighbour.torch and F is facade.nn.functional
        assert DataLoader is facade.utils.data.DataLoader and F.__spec__.name == "facade.nn.functional"
        assert callable(torch.multiprocessing.spawn) and sys.modules["__main__"].F is F
        assert load(save({"a": torch.ones(1)}))["a"].item() == 1
        for statement in ("torch.absent", "torch.optim.absent", "F.absent", "import torch.nn.absent"):
            try:
                exec(statement)
            except (AttributeError, ImportError) as error:
                assert "facade lacks" in str(error) and "docs/compatibility.md" in str(error), error
            else:
                raise AssertionError(statement)
        print(__name__, sys.argv)
        sys.exit(7)
    """
    result = run(tmp_path, {"a/train.py": script, "a/neighbour.py": "import torch"}, "a/train.py", "-m", "--help")
    assert (result.stderr, result.stdout, result.returncode) == ("", "__main__ ['a/train.py', '-m', '--help']\n", 7)


def test_a_traceback_is_the_one_that_python_prints(tmp_path):
    files = {"fails.py": "def f():\n    raise ValueError('bad')\nf()"}
    ours, plain = run(tmp_path, files, "fails.py"), run(tmp_path, files, "fails.py", python=())
    assert (ours.stderr, ours.returncode) == (plain.stderr, 1)


def test_ctrl_c_ends_the_process_by_its_signal(tmp_path):
    assert run(tmp_path, {"a.py": "raise KeyboardInterrupt"}, "a.py").returncode == -signal.SIGINT


def test_a_package_runs_as_a_module_and_a_missing_import_is_explained(tmp_path):
    files = {
        "kit/__init__.py": "import torch",
        "kit/__main__.py": "import sys\nfrom . import torch\nprint(torch.__name__, *sys.argv)\nfrom torch import Zzz",
    }
    result = run(tmp_path, files, "-m", "kit", "x")
    assert (result.stdout, result.returncode) == (f"facade {tmp_path / 'kit/__main__.py'} x\n", 1)
    assert "'Zzz'" in result.stderr and "facade lacks" in result.stderr and "launch.py" not in result.stderr


def test_a_missing_script_is_reported(tmp_path):
    result = run(tmp_path, {}, "absent.py")
    assert result.returncode == 2 and "can't open file 'absent.py'" in result.stderr


def test_spawned_workers_get_facade_too(tmp_path):
    script = """
        import torch
        import torch.multiprocessing as mp

        class Squares(torch.utils.data.Dataset):
            def __len__(self):
                return 2
            def __getitem__(self, index):
                return torch.__name__, torch.tensor(index + 2) ** 2

        def child(queue, x):
            queue.put((torch.__name__, x.half() @ x.half()))

        if __name__ == "__main__":
            queue = mp.Queue()
            process = mp.Process(target=child, args=(queue, torch.ones(3)))
            process.start()
            print(*torch.utils.data.DataLoader(Squares(), 2, num_workers=1, multiprocessing_context="spawn"))
            print(queue.get())
            process.join()
    """
    result = run(tmp_path, {"a.py": script}, "a.py")
    assert (result.stderr, result.stdout.splitlines()) == (
        "",
        ["[('facade', 'facade'), tensor([4, 9])]", "('facade', tensor(3., dtype=torch.float16))"],
    )
