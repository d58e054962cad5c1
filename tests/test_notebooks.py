"""The notebooks, and what a user does in one, run in a real kernel."""

import re

import nbformat
import pytest
from jupyter_client.manager import start_new_kernel

from tools.notebooks import NOTEBOOKS, execute, kernel_environment

CLAIMS = {
    "1": "r2_score(progression, prediction) > 0.34",
    "2": "accuracy > 0.95",
    "3": "accuracy > 0.9 and by_newton[-1] < 1e-3 * by_descent[-1]",
    "4": "[(cut.fused, cut.compiles) for cut in steady.cuts[1:]] == [(True, 0)] * 3 and len(split.cuts) == 2",
    "5": "losses[-1] < losses[0] and {*abs(sensitivity).mean(0).argsort()[-2:].tolist()} == {2, 8}",
    "6": "held_out_loss < 2 and ' the ' in sample",
}


def outputs_of(notebook):
    return [output for cell in notebook.cells for output in cell.get("outputs", ())]


@pytest.mark.sweep
@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_runs_without_warnings_and_shows_what_it_claims(path):
    outputs = outputs_of(execute(path, f"assert {CLAIMS[path.name[0]]}"))
    assert not [output.text for output in outputs if output.get("name") == "stderr"]
    assert any("image/png" in output.get("data", ()) for output in outputs)


@pytest.mark.parametrize("path", NOTEBOOKS, ids=lambda path: path.stem)
def test_the_notebook_is_stored_small_and_with_its_outputs(path):
    assert outputs_of(nbformat.read(path, as_version=4)) and path.stat().st_size < 100_000


SETUP = """
import jax, facade as torch
from facade import nn

class Net(nn.Module):
    def __init__(self):
        super().__init__()
        self.layer = nn.Linear(4, 1)

    def forward(self, x):
        return self.layer(x)

torch.manual_seed(0)
model, x = Net(), torch.randn(16, 4)
optimizer = torch.optim.Adam(model.parameters(), lr=0.05)

def step(x=x):
    optimizer.zero_grad()
    loss = (model(x)[:, 0] - x.sum(1)).square().mean()
    loss.backward()
    optimizer.step()
    return loss.item()
"""


@pytest.fixture(scope="module")
def kernel():
    manager, client = start_new_kernel(env=kernel_environment())
    yield manager, client
    client.stop_channels()
    manager.shutdown_kernel(now=True)


@pytest.fixture
def run(kernel):
    """Runs a cell, and gives its result or its error. The cell is interrupted when it prints "interrupt me"."""
    manager, client = kernel

    def run_cell(code):
        shown = {}

        def collect(message):
            if "interrupt me" in message["content"].get("text", ""):
                manager.interrupt_kernel()
            elif message["msg_type"] in ("execute_result", "error"):
                shown.update(message["content"].get("data", message["content"]))

        client.execute_interactive(code, output_hook=collect, stop_on_error=False, timeout=300)
        return shown

    assert run_cell(SETUP) == {}
    return run_cell


def frames_of(error):
    return re.findall(r"^(?:Cell In|File)\b.*", re.sub(r"\x1b\[[\d;]*m", "", "\n".join(error["traceback"])), re.M)


def test_a_grad_fn_and_a_module_display_richly(run):
    assert "float32[16, 1]" in run("model(x).grad_fn")["image/svg+xml"]
    assert "layer.weight" in run("torch.viz.graph(model(x), model)")["image/svg+xml"]
    assert "<details" in run("model")["text/html"]
    assert run("Net") == {"text/plain": "__main__.Net"}


@pytest.mark.parametrize(
    "code, kind, frames",
    [
        ("x @ x", "RuntimeError", 1),
        ("model(x.T)", "RuntimeError", 2),
        ("model(x).backward()", "RuntimeError", 1),
        ("torch.optim.SGD([], lr=1)", "ValueError", 1),
        ("torch.wrap_jax(lambda a: jax.numpy.dot(a, a))(x)", "RuntimeError", 2),
        ("torch.jit.traced(lambda a: a.sum().item())(x)", "TraceError", 2),
    ],
)
def test_a_traceback_has_only_the_users_lines(run, code, kind, frames):
    error = run(code)
    assert error["ename"] == kind and [frame[:7] for frame in frames_of(error)] == ["Cell In"] * frames


def test_a_late_error_names_its_cell_and_the_next_cell_works(run):
    run("index = torch.tensor([99])\nrow = x[index]")
    error = run("row.sum().item()")
    assert error["ename"] == "IndexError" and re.search(r"In\[\d+\], line 2", error["evalue"])
    assert run("step() > step()") == {"text/plain": "True"}


def test_running_cells_again_repeats_the_numbers_and_compiles_nothing(run):
    first = run("[step() for _ in range(3)], torch.stats().compiles")
    run(SETUP)
    assert run("[step() for _ in range(3)], torch.stats().compiles") == first and "text/plain" in first


@pytest.mark.parametrize(
    "cell",
    [
        "(torch.randn(7, 3) @ torch.randn(3)).softmax(0).tolist()",
        "model.layer.reset_parameters(); model(x).tolist()",
        "(w := torch.randn(5, requires_grad=True)).sin().sum().backward(); w.grad.tolist()",
    ],
)
def test_only_a_loop_within_a_cell_compiles_it(run, cell):
    cell = f"torch.manual_seed(0); {cell}"
    before = run("torch.stats().compiles")
    first, *others = (run(cell) for _ in range(4))
    assert others == [first] * 3 and "text/plain" in first and run("torch.stats().compiles") == before
    assert run(f"with torch.explain() as report:\n  for _ in range(3): {cell}\nreport.cuts[-1].fused") == {
        "text/plain": "True"
    }


def test_a_redefined_class_takes_effect(run):
    cell = """
class Scale(torch.autograd.Function):
    forward = staticmethod(lambda ctx, x: x * {0})
    backward = staticmethod(lambda ctx, grad: grad * {0} * 10)

class Wrapper(nn.Module):
    def forward(self, x):
        return Scale.apply(x) + torch.wrap_jax(lambda a: a * {0})(x.detach())

leaf, traced = torch.ones((), requires_grad=True), torch.jit.traced(Wrapper())
for _ in range(3):
    (y := traced(leaf)).backward()
y.item(), leaf.grad.item()
"""
    assert [run(cell.format(factor))["text/plain"] for factor in (2, 3)] == ["(4.0, 60.0)", "(6.0, 90.0)"]


def test_an_interrupt_while_an_error_is_shown_leaves_later_ones_short(run):
    cell = """
import signal

class Impatient(Exception):
    @property
    def __context__(self):
        if not self.args:
            self.args = ("once",)
            signal.raise_signal(signal.SIGINT)

raise Impatient
"""
    assert run(cell)["ename"] == "Impatient"
    assert [frame[:7] for frame in frames_of(run("x @ x"))] == ["Cell In"]


@pytest.mark.parametrize("batch", ["x", "torch.randn(size, 4)"], ids=["running", "compiling"])
def test_training_carries_on_after_an_interrupt(run, batch):
    """The cell asks again in time, because Python drops an interrupt that arrives during a finalizer."""
    loop = f"""
import time
asked = 0
for size in range(1, 10**9):
    step({batch})
    if size > 1 and time.time() > asked + 10:
        asked = time.time()
        print("interrupt me", flush=True)
"""
    for _ in range(3):
        error = run(loop)
        assert error["ename"] == "KeyboardInterrupt"
        assert not [frame for frame in frames_of(error) if re.search(r"/(jax|facade/(core|runtime|optim))/", frame)]
    assert run("[step() for _ in range(300)][-1] < 1e-3") == {"text/plain": "True"}
