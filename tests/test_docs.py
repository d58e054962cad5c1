"""The manual's samples run, and what it points to exists."""

import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parent.parent
PAGES = {path: path.read_text(encoding="utf-8") for path in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]}
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda path: path.name)


def samples(page):
    return re.findall(r"```python\n(.*?)```", PAGES[page], re.DOTALL)


def anchors(page):
    return {re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"#+ (.*)", PAGES[page])}


@each_page
def test_the_samples_run(page, tmp_path, monkeypatch):
    """One that does not start by importing a library is a fragment."""
    monkeypatch.chdir(tmp_path)
    for sample in samples(page):
        if re.match(r"(import|from) (facade|jax|numpy)\b", sample):
            exec(compile(sample, page.name, "exec"), {"__name__": "sample"})


def test_the_sample_operator_is_added_by_one_new_file(tmp_path):
    shutil.copytree(ROOT / "facade", tmp_path / "facade")
    (sample,) = samples(ROOT / "docs/contributing.md")
    (tmp_path / "facade/functions/squareplus.py").write_text(sample, encoding="utf-8")
    code = """
import facade
x = facade.zeros((), requires_grad=True)
(y := facade.squareplus(x)).backward()
print(y.item(), x.grad.item(), y.grad_fn.name(), facade.zeros(()).squareplus_(b=16).item())
"""
    printed = subprocess.check_output([sys.executable, "-c", code], cwd=tmp_path, text=True)
    assert printed.split() == ["1.0", "0.5", "SquareplusBackward0", "2.0"]


@each_page
def test_links_and_make_targets_exist(page):
    for name, anchor in re.findall(r"\]\((?!http)([\w./-]*\.\w+|[\w./-]+/|)(?:#([\w-]+))?\)", PAGES[page]):
        target = (page.parent / name).resolve() if name else page
        assert target.exists() and (not anchor or anchor in anchors(target)), f"{name}#{anchor}"
    targets = " ".join(re.findall(r"^(?:\.PHONY:|LEGS :=)(.*)", (ROOT / "Makefile").read_text(), re.MULTILINE))
    assert set(re.findall(r"`make ([\w.-]+)", PAGES[page])) <= set(targets.split())


def test_the_readme_links_to_every_page():
    assert [page.name for page in list(PAGES)[1:] if f"(docs/{page.name}" not in PAGES[ROOT / "README.md"]] == []


def test_nothing_tells_users_to_install_facade_by_name():
    """It is not on PyPI, where the name could be anyone's."""
    for path in [*PAGES, *ROOT.glob("facade/**/*.py"), *ROOT.glob("examples/*.py")]:
        assert not re.search(r"pip install \W?facade", path.read_text(encoding="utf-8")), path
