"""Runs the notebooks in a real kernel and stores their outputs. Run it as `make render-notebooks`."""

from __future__ import annotations

import os
import sys
from pathlib import Path

import nbformat
from nbclient import NotebookClient

ROOT = Path(__file__).resolve().parent.parent
NOTEBOOKS = sorted(ROOT.glob("notebooks/*.ipynb"))


def kernel_environment() -> dict[str, str]:
    """Makes a kernel import this checkout, whatever is installed."""
    return os.environ | {"PYTHONPATH": str(ROOT)}


def execute(path: Path, last_cell: str = "") -> nbformat.NotebookNode:
    """The notebook with fresh outputs. `last_cell` is more code to run at its end."""
    notebook = nbformat.read(path, as_version=4)
    if last_cell:
        notebook.cells.append(nbformat.v4.new_code_cell(last_cell))
    client = NotebookClient(notebook, timeout=600, record_timing=False, coalesce_streams=True)
    return client.execute(cwd=path.parent, env=kernel_environment())


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or NOTEBOOKS):
        nbformat.write(execute(path), path)
        print(f"{path.name}: {path.stat().st_size // 1000} kB")
