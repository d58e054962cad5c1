import gc
import weakref

import numpy as np
import pytest

import facade
from facade.runtime import tiers
from tests.oracle import agree, both_raise, sample


def define(lib, forward, backward, name="Custom", **more):
    methods = {"forward": forward, "backward": backward, **more}
    return type(name, (lib.autograd.Function,), {key: staticmethod(method) for key, method in methods.items()})


def exp_of(lib):
    def forward(ctx, x):
        result = x.exp()
        ctx.save_for_backward(result)
        return result

    return define(lib, forward, lambda ctx, grad: grad * ctx.saved_tensors[0], "Exp")


def test_forward_gets_tensors_in_no_grad_mode_and_other_arguments_as_they_are():
    def program(lib):
        seen = []

        def forward(ctx, x, label, y):
            seen.extend([lib.is_grad_enabled(), isinstance(x, lib.Tensor), (x * 2).requires_grad, ctx.needs_input_grad])
            return x * y, label, x.argmax()

        x = sample(lib, 3, requires_grad=True)
        out, label, index = define(lib, forward, lambda ctx, g, *_: (g * 7, None, None)).apply(x, "a", lib.ones(3))
        out.sum().backward()
        return seen, label, index.requires_grad, x.grad, out.grad_fn.name(), len(out.grad_fn.next_functions)

    agree(program)


def test_a_saved_output_can_be_differentiated_again():
    x = sample(facade, 2, dtype="float64", requires_grad=True)
    assert facade.autograd.gradcheck(exp_of(facade).apply, x) and facade.autograd.gradgradcheck(exp_of(facade).apply, x)


@pytest.mark.parametrize("materialize", [True, False])
def test_outputs_without_gradients(materialize):
    def program(lib):
        seen = []

        def forward(ctx, x):
            ctx.set_materialize_grads(materialize)
            outputs = x * 1, x * 2, x * 3
            ctx.mark_non_differentiable(outputs[2])
            return outputs

        outputs = define(lib, forward, lambda ctx, *grads: seen.extend(grads)).apply(sample(lib, 2, requires_grad=True))
        outputs[1].sum().backward()
        return seen, [output.requires_grad for output in outputs]

    agree(program)


@pytest.mark.parametrize("returned", [lambda x: x, lambda x: x.view_as(x), lambda x: x[:]])
def test_returning_an_input_keeps_the_custom_backward(returned):
    def program(lib, write=False):
        x = sample(lib, 2, requires_grad=True)
        h = x * 1
        y = define(lib, lambda ctx, x: returned(x), lambda ctx, grad: -grad).apply(h)
        if write:
            y.mul_(2)
        (y[0] + h.sum() * 10).backward()
        return x.grad, y is h

    agree(program)
    both_raise(lambda lib: program(lib, write=True))


@pytest.mark.parametrize("part", [lambda h: h, lambda h: h[1:]])
def test_a_dirty_input_is_returned_with_the_new_node(part):
    def program(lib):
        def forward(ctx, x):
            ctx.mark_dirty(x)
            return x.mul_(2)

        x = sample(lib, 3, requires_grad=True)
        h = x * 1
        target = part(h)
        same = define(lib, forward, lambda ctx, grad: grad * 7).apply(target) is target
        h.sum().backward()
        return same, h, x.grad

    agree(program)


def test_a_backward_runs_even_if_only_none_reaches_it():
    def program(lib):
        x = sample(lib, 2, requires_grad=True)
        h = define(lib, lambda ctx, x: x * 1, lambda ctx, grad: grad + 3).apply(x)
        define(lib, lambda ctx, x: x * 1, lambda ctx, grad: None).apply(h).sum().backward()
        return x.grad

    agree(program)


def test_setup_context_numpy_and_a_nested_backward():
    def program(lib):
        def backward(ctx, grad):
            with lib.enable_grad():
                x = ctx.saved_tensors[0].detach().requires_grad_()
                (x.sin() * ctx.scale).backward(grad)
            return x.grad, None

        def setup_context(ctx, inputs, output):
            ctx.save_for_backward(inputs[0])
            ctx.scale = inputs[1]

        def forward(x, scale=3):
            return lib.from_numpy(np.sin(x.numpy()) * scale)

        x = sample(lib, 3, requires_grad=True)
        y = define(lib, forward, backward, setup_context=setup_context).apply(x)
        y.sum().backward()
        return y, x.grad

    agree(program)


@pytest.mark.parametrize("backward", [lambda ctx, g: (g, g), lambda ctx, g: (), lambda ctx, g: g[:2]])
def test_wrong_gradients_name_the_function(backward):
    def program(lib):
        define(lib, lambda ctx, x: x * 1, backward, "Broken").apply(sample(lib, 3, requires_grad=True)).sum().backward()

    assert "BrokenBackward" in str(both_raise(program))


def test_once_differentiable_refuses_a_second_derivative():
    def program(lib):
        backward = lib.autograd.function.once_differentiable(lambda ctx, grad: grad * 2)
        x = sample(lib, 2, requires_grad=True)
        y = define(lib, lambda ctx, x: x * 2, backward).apply(x)
        lib.autograd.grad((y * y).sum(), x, create_graph=True)[0].sum().backward()

    assert "once_differentiable" in str(both_raise(program))


def test_functions_and_hooks_do_not_split_the_step():
    x = facade.tensor([1.0, 2.0], requires_grad=True)
    x.register_hook(lambda grad: grad * 2)
    before = facade.stats().launches
    with tiers.forced("fused"):
        exp_of(facade).apply(x).sum().backward()
        assert x.grad.tolist() == pytest.approx(2 * np.exp([1, 2]))
    assert facade.stats().launches == before + 1


def test_a_function_forms_no_cycle():
    apply = exp_of(facade).apply
    gc.disable()
    try:
        x = facade.ones(2, requires_grad=True)
        y = apply(x)
        watched = [weakref.ref(each) for each in (x, y, y.grad_fn, y._value())]
        del x, y
        assert [reference() for reference in watched] == [None] * 4
    finally:
        gc.enable()


def test_gradcheck_catches_a_wrong_backward():
    x = sample(facade, 2, dtype="float64", requires_grad=True)
    for backward in (lambda ctx, grad: grad * 3, lambda ctx, grad: (grad != 0) * 2.0):
        wrong = define(facade, lambda ctx, x: x * 2, backward).apply
        assert not facade.autograd.gradcheck(wrong, x, raise_exception=False)
    with pytest.raises(facade.autograd.GradcheckError):
        facade.autograd.gradcheck(lambda x: x.detach() * x, x)
    assert facade.autograd.gradcheck(
        lambda z: z * z.abs(), facade.tensor([1 + 2j], dtype=facade.cdouble).requires_grad_()
    )
