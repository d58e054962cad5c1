"""However the surroundings of a traced function change, it gives what the original gives."""

from collections import deque
from types import SimpleNamespace

import pytest

import facade
from facade.jit import traced


def one():
    return facade.ones(1)


def state_made_at_the_first_call(wrap):
    state = SimpleNamespace(total=None, latest=None)

    @wrap
    def add(x):
        state.total, state.latest = x * 1 if state.total is None else state.total + x, x * 2
        return state.total

    return [(add(one() * n).item(), state.latest.item()) for n in range(1, 4)]


def arguments_that_share_data(wrap):
    x = facade.zeros(2)
    both = wrap(lambda a, b: (a.add_(1), b.sum())[1])
    closed = wrap(lambda a: (a.add_(1), x.sum())[1])
    return both(facade.zeros(2), facade.zeros(1)).item(), both(x, x[:1]).item(), closed(x).item()


def a_gradient_that_was_kept(wrap):
    p = one().requires_grad_()
    p.grad = one()
    previous = p.grad.detach()
    change = wrap(lambda: p.grad - previous)
    first = change().item()
    p.grad = one() * 5
    return first, change().item()


def a_hook_that_is_swapped(wrap):
    module = facade.nn.Identity()
    handle, call = module.register_forward_hook(lambda *given: given[2] * 2), wrap(module)
    first = call(one()).item()
    handle.remove()
    module.register_forward_hook(lambda *given: given[2] * 3)
    return first, call(one()).item()


def a_parameter_that_gains_a_hook(wrap):
    p = one().requires_grad_()

    @wrap
    def gradient():
        p.grad = None
        p.sum().backward()
        return p.grad

    before = [gradient().item() for _ in range(3)]
    p.register_hook(lambda grad: grad * 0)
    return before, gradient().item()


def containers_that_change(wrap):
    terms, recent = [one()], deque([one()], 1)
    total = wrap(lambda: sum(terms) + 10 * recent[0])
    found = [total().item()]
    for container in (terms, recent):
        container.append(one() * 2)
        found.append(total().item())
    return found


@pytest.mark.parametrize(
    "program",
    [
        state_made_at_the_first_call,
        arguments_that_share_data,
        a_gradient_that_was_kept,
        a_hook_that_is_swapped,
        a_parameter_that_gains_a_hook,
        containers_that_change,
    ],
)
def test_tracing_changes_no_result(program):
    assert program(traced) == program(lambda function: function)
