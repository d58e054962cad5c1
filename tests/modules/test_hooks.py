import pytest

import facade
from facade import nn
from tests.modules.twins import seeded
from tests.oracle import agree, both_raise, sample


def test_forward_hooks_run_in_order_and_replace_arguments_and_outputs():
    def program(lib):
        layer, log = lib.nn.Identity(), []
        layer.register_forward_pre_hook(lambda m, args: args[0] + 1)
        layer.register_forward_pre_hook(lambda m, a, k: ((k.pop("input") * 2,), k), with_kwargs=True, prepend=True)
        layer.register_forward_hook(lambda m, args, out: out * 10)
        layer.register_forward_hook(lambda m, a, k, out: log.append((a, k, out)), with_kwargs=True, prepend=True)
        once = layer.register_forward_hook(lambda m, args, out: once.remove() or -out)
        return layer(input=1), layer(input=2), log

    agree(program)


def test_only_always_call_hooks_run_after_an_error():
    layer, log = nn.Linear(2, 2), []
    layer.register_forward_hook(lambda m, args, out: log.append("plain"))
    layer.register_forward_hook(lambda m, args, out: log.append(out), always_call=True)
    with pytest.raises(RuntimeError):
        layer(facade.ones(3))
    assert log == [None]


def test_global_hooks_come_before_a_modules_own():
    def program(lib):
        home, log, layer = lib.nn.modules.module, [], lib.nn.Tanh()
        layer.register_forward_hook(lambda *args: log.append("own"))
        with (
            home.register_module_forward_pre_hook(lambda *args: log.append("pre")),
            home.register_module_forward_hook(lambda *args: log.append("post")),
            home.register_module_full_backward_pre_hook(lambda m, grads: log.append(grads)),
            home.register_module_full_backward_hook(lambda m, *grads: log.append(grads)),
            home.register_module_parameter_registration_hook(lambda m, name, value: log.append(name)),
        ):
            layer(sample(lib, 2, requires_grad=True)).sum().backward()
            layer.extra = lib.nn.Parameter(lib.ones(1))
        layer(lib.ones(1))
        return log

    agree(program)


@pytest.mark.filterwarnings("ignore:Full backward hook")
@pytest.mark.parametrize("tracked", [True, False])
def test_backward_hooks_see_and_replace_gradients(tracked):
    def program(lib):
        class Pair(lib.nn.Linear):
            def forward(self, x, factor, constant):
                return super().forward(x) * factor, "text", x * self.bias + constant, x + self.bias

        def halve(module, grad_input, grad_output):
            log.append((grad_input, grad_output))
            return tuple(None if grad is None else grad / 2 for grad in grad_input)

        log, layer, x = [], seeded(lib, Pair(2, 2)), sample(lib, 2, requires_grad=tracked)
        layer.register_full_backward_pre_hook(lambda m, grads: (grads[0] * 3, *grads[1:]))
        layer.register_full_backward_hook(halve)
        first, _, second, _ = layer(x, 2.0, lib.ones(2))
        (first.sum() + second.square().sum()).backward()
        return log, x.grad, layer.weight.grad

    agree(program)


@pytest.mark.filterwarnings("ignore:Using a non-full")
def test_the_older_backward_hook_sees_the_last_operator():
    def program(lib):
        layer, x = lib.nn.ReLU(), sample(lib, 5, requires_grad=True)
        layer.register_backward_hook(lambda m, grad_input, grad_output: (grad_input[0].clamp(min=0),))
        (layer(x) * sample(lib, 5, seed=1)).sum().backward()
        return x.grad

    agree(program)


def test_a_second_derivative_passes_through_backward_hooks():
    def program(lib):
        layer, x = lib.nn.Tanh(), sample(lib, 3, requires_grad=True)
        layer.register_full_backward_hook(lambda *args: None)
        (grad,) = lib.autograd.grad(layer(x).sum(), x, create_graph=True)
        return lib.autograd.grad(grad.sum(), x)

    agree(program)


def test_a_write_cannot_bypass_a_backward_hook():
    def program(lib):
        layer = lib.nn.Linear(1, 1)
        layer.register_full_backward_hook(lambda *args: None)
        layer(lib.ones(1, requires_grad=True)).relu_()

    both_raise(program)


def test_hooks_do_not_split_the_step():
    net, seen = nn.Sequential(nn.Linear(3, 3), nn.Tanh(), nn.Linear(3, 1)), {}
    net[1].register_forward_hook(lambda m, args, out: seen.update(out=out.detach()))
    net[1].register_full_backward_hook(lambda m, grad_input, grad_output: (grad_input[0] * 2,))
    optimizer = facade.optim.SGD(net.parameters(), 0.1)
    for _ in range(5):
        before = facade.stats()
        optimizer.zero_grad()
        net(facade.ones(2, 3)).sum().backward()
        optimizer.step()
    after = facade.stats()
    assert (after.launches - before.launches, after.compiles - before.compiles) == (1, 0)
