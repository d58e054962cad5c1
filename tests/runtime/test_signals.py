"""A signal handler may use tensors at any moment, as one that saves a checkpoint before a job is stopped does."""

import itertools
import signal
import sys
from contextlib import contextmanager

import numpy as np
import pytest

import facade
from facade import nn
from facade.runtime import cuts, fused, interrupts, recording, tiers, verification

pytestmark = pytest.mark.skipif(not hasattr(signal, "SIGUSR1"), reason="there are no such signals here")


@contextmanager
def handling(number, handler):
    previous = signal.signal(number, lambda *_: handler())
    try:
        yield
    finally:
        signal.signal(number, previous)


@contextmanager
def signalled_at(line):
    """Raise a signal before the runtime's line that is so many from the start. Gives a list of how many there were."""
    files, seen = {cuts.__file__, recording.__file__, verification.__file__}, [0]

    def trace(frame, event, _):
        if frame.f_code.co_filename not in files:
            return None
        if event == "line":
            if seen[0] == line:
                signal.raise_signal(signal.SIGUSR1)
            seen[0] += 1
        return trace

    previous = sys.gettrace()
    sys.settrace(trace)
    try:
        yield seen
    finally:
        sys.settrace(previous)


def saves(model):
    return [tensor.tolist() for tensor in model.state_dict().values()]


def copies(model):
    return [tensor.clone() for tensor in model.state_dict().values()]


def copies_and_saves(model):
    return [tensor.tolist() for tensor in copies(model)]


@pytest.mark.parametrize("use", [saves, copies, copies_and_saves])
def test_a_handler_at_any_line_of_a_step_changes_no_number(use):
    def step(line):
        model = nn.Linear(3, 2)
        model.load_state_dict({"weight": facade.from_numpy(np.eye(2, 3, dtype="f")), "bias": facade.tensor([1.0, 2.0])})
        optimizer, kept = facade.optim.SGD(model.parameters(), lr=0.5), []
        x = facade.tensor([[1.0, 2.0, 3.0]])
        with handling(signal.SIGUSR1, lambda: kept.append(use(model))), signalled_at(line) as seen:
            loss = nn.functional.cross_entropy(model(x.mul_(2)), facade.tensor([0]))
            loss.backward()
            optimizer.step()
            numbers = [loss.item(), x.tolist(), *saves(model)]
        assert len(kept) == (0 <= line < seen[0])
        return numbers, seen[0]

    with tiers.forced("host"):
        expected, lines = step(-1)
        assert lines > 300
        for line in range(lines):
            assert step(line)[0] == expected, line


@pytest.mark.parametrize("method", ["__init__", "launch"])
def test_a_handler_waits_while_a_program_is_compiled_and_launched(monkeypatch, method):
    original, seen = getattr(fused.Program, method), []

    def signalled(*arguments):
        results = original(*arguments)
        signal.raise_signal(signal.SIGTERM)
        return results

    with tiers.forced("fused"):
        weight = facade.ones(1000 + len(method))
        facade.sync()
        weight.add_(1)
        with monkeypatch.context() as patch, handling(signal.SIGTERM, lambda: seen.append(weight.tolist()[0])):
            patch.setattr(fused.Program, method, signalled)
            facade.sync()
    assert seen == [2] and weight.tolist()[0] == 2


def test_a_handler_that_exits_is_put_back_with_the_others():
    calls = itertools.count()
    with handling(signal.SIGTERM, sys.exit), handling(signal.SIGUSR1, calls.__next__):
        handlers = [*map(signal.getsignal, (signal.SIGTERM, signal.SIGUSR1))]
        with pytest.raises(SystemExit):
            interrupts.before_handlers(lambda: (signal.raise_signal(signal.SIGTERM), next(calls)))
        assert next(calls) == 1 and [*map(signal.getsignal, (signal.SIGTERM, signal.SIGUSR1))] == handlers


def test_training_goes_on_with_the_same_program_while_a_ctrl_cs_traceback_is_kept(monkeypatch):
    weight, launch = facade.from_numpy(np.ones(50, np.float32)).requires_grad_(), fused.Program.launch
    optimizer = facade.optim.SGD([weight], lr=0.25)

    def step():
        optimizer.zero_grad()
        weight.sum().backward()
        optimizer.step()

    with tiers.forced("fused"):
        step()
        compiles = facade.stats().compiles
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt) as kept:
            patch.setattr(fused.Program, "launch", lambda *a: signal.raise_signal(signal.SIGINT) or launch(*a))
            step()
        step()
    assert kept.tb and facade.stats().compiles == compiles and weight.tolist() == [0.25] * 50
