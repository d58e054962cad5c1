import gc
import weakref

import pytest

import facade
from tests.oracle import agree, both_raise, sample


def leaf(lib, *shape, seed=0, dtype="float32"):
    return sample(lib, *shape, seed=seed, dtype=dtype, requires_grad=True)


def test_gradients_accumulate_over_uses_and_passes(tier):
    def program(lib):
        x, w = leaf(lib, 3), leaf(lib, 3, seed=1)
        sum((x * w * n).tanh() for n in range(20)).sum().backward()
        grad = x.grad
        (x * x).backward(lib.ones(3))
        return x.grad, w.grad, x.grad is grad

    agree(program, atol=1e-5)


def test_grad_does_not_alias_the_callers_gradient():
    x, g = facade.ones(2, requires_grad=True), facade.ones(2)
    x.backward(g)
    x.grad.zero_()
    assert g.tolist() == [1, 1]


def test_derivatives_of_any_order():
    def program(lib):
        x = leaf(lib, 2, dtype="float64")
        found = [(x.sin() * x**3).sum()]
        for _ in range(4):
            found.append(lib.autograd.grad(found[-1].sum(), x, create_graph=True)[0])
        return found, x.grad, lib.autograd.grad((x * 2).sum(), x, create_graph=True)[0].requires_grad

    agree(program)


def test_inputs_unused_and_materialised():
    def program(lib):
        x, y, unused = leaf(lib, 2), leaf(lib, 2, seed=1), leaf(lib, 3)
        h = x * y
        loss = h.exp().sum()
        loss.backward(inputs=[x, h], retain_graph=True)
        grads = lib.autograd.grad(loss, [h, unused], allow_unused=True, retain_graph=True)
        batched = lib.autograd.grad(x * y, x, lib.eye(2), is_grads_batched=True)
        return x.grad, y.grad, h.grad, grads, batched, lib.autograd.grad(loss, unused, materialize_grads=True)

    agree(program)


def test_complex_gradients_follow_pytorchs_convention():
    def program(lib):
        z, r = lib.tensor([3 + 4j, 1 - 2j], requires_grad=True), leaf(lib, 2)
        ((z * z * r).exp().abs() + z.abs() ** 2).sum().backward()
        return z.grad, r.grad

    agree(program, rtol=1e-4)


def backward_twice(lib):
    y = leaf(lib, 2).exp().sum()
    y.backward()
    y.backward()


@pytest.mark.parametrize(
    "program",
    [
        backward_twice,
        lambda lib: lib.ones(1).backward(),
        lambda lib: leaf(lib, 2).backward(),
        lambda lib: leaf(lib, 2).backward(lib.ones(3)),
        lambda lib: lib.autograd.grad(leaf(lib, 2).sum(), leaf(lib, 2)),
        lambda lib: lib.autograd.grad(leaf(lib, 2).sum(), lib.ones(2)),
        lambda lib: leaf(lib, 2).sum().backward(inputs=[]),
        lambda lib: (leaf(lib, 2) * 2).requires_grad_(False),
        lambda lib: lib.ones(2).register_hook(print),
        lambda lib: setattr(leaf(lib, 2), "grad", lib.ones(3)),
    ],
)
def test_misuse_raises_as_in_pytorch(program):
    both_raise(program)


def test_a_graph_that_saved_nothing_can_run_twice():
    def program(lib):
        x = leaf(lib, 2, 2)
        y = (x.t() + 1).sum()
        y.backward()
        y.backward()
        return x.grad

    agree(program)


def test_retain_grad_follows_a_tensor_through_a_write():
    def program(lib):
        h = leaf(lib, 2) * 2
        h.retain_grad()
        h.mul_(3)
        (h * h).sum().backward()
        return h.grad, h.retains_grad

    agree(program)


def test_hooks_run_in_pytorchs_order_and_can_replace_gradients():
    def program(lib):
        log, x, w = [], leaf(lib, 2), leaf(lib, 2, seed=1)
        h = x.exp()
        y = h * w
        for name, tensor in {"x": x, "w": w, "h": h, "y": y}.items():
            tensor.register_hook(lambda grad, name=name: log.append(name) or grad * 2)
        h.retain_grad()
        w.register_post_accumulate_grad_hook(lambda tensor: log.append(tensor.grad.clone()))
        y.grad_fn.register_prehook(lambda grads: log.append("pre") or (grads[0] + 1,))
        y.grad_fn.register_hook(lambda inputs, outputs: log.append(outputs) or (inputs[0] * 5, inputs[1]))
        y.sum().backward()
        return log, x.grad, h.grad

    agree(program)


def test_hooks_are_removed_by_handle_by_block_and_by_themselves():
    log, x = [], facade.ones(1, requires_grad=True)

    def hook(grad):
        log.append("same")

    first, _ = x.register_hook(hook), x.register_hook(hook)
    once = x.register_hook(lambda grad: (log.append("once"), once.remove())[1])
    with x.register_hook(lambda grad: log.append("block")):
        x.sum().backward()
    first.remove()
    x.sum().backward()
    assert log == ["same", "same", "once", "block", "same"]
    assert isinstance(first, facade.utils.hooks.RemovableHandle)


def test_a_hook_cannot_change_a_gradients_shape():
    def program(lib):
        x = leaf(lib, 2)
        x.register_hook(lambda grad: grad.sum())
        x.sum().backward()

    both_raise(program)


def test_the_graph_can_be_walked():
    def walk(node):
        return node and (node.name(), [(walk(earlier), number) for earlier, number in node.next_functions])

    def program(lib):
        x = leaf(lib, 4)
        second = x.split(2)[1]
        y = (second * 2).exp() + second[lib.tensor([0])]
        return walk(y.sum().grad_fn), second.output_nr, (x + 1).grad_fn.next_functions[0][0].variable is x

    agree(program)


def test_nodes_expose_their_operators_arguments():
    x, weight = leaf(facade, 1, 2, 5, 5), leaf(facade, 4, 1, 3, 3)
    node = facade.nn.functional.conv2d(x, weight, stride=2, padding=(1, 0), groups=2).grad_fn
    assert (node.stride, node.padding, node.dilation, node.groups) == ((2, 2), (1, 0), (1, 1), 2)
    assert node._saved_stride == (2, 2) and node._saved_weight is weight and "stride" in dir(node)
    agree(lambda lib: (leaf(lib, 2).exp().grad_fn._saved_result, (leaf(lib, 2) ** 4).grad_fn._saved_exponent))


@pytest.mark.filterwarnings("ignore:Error detected")
def test_anomaly_mode_names_the_forward_line():
    with facade.autograd.detect_anomaly():
        root_of_zero = facade.zeros(1, requires_grad=True).sqrt()
        with pytest.raises(RuntimeError, match=r"(?s)SqrtBackward0.*nan.*root_of_zero = "):
            (root_of_zero * 0).backward()
    assert not facade.is_anomaly_enabled()


@pytest.fixture
def no_collector():
    gc.disable()
    yield
    gc.enable()


def test_dropping_the_last_name_frees_tensor_graph_and_buffer(no_collector, tier):
    x = facade.tensor([1.0, 2.0], requires_grad=True)
    h = x.exp()
    h.retain_grad()
    h[0].mul_(2)
    x.register_hook(lambda grad: grad)
    loss = (h * h).sum()
    loss.backward(retain_graph=True)
    facade.sync()
    watched = [weakref.ref(each) for each in (x, x.grad, h, h.grad_fn, h._value().buffer, loss.grad_fn)]
    del x, h, loss
    assert [reference() for reference in watched] == [None] * 6


def test_backward_frees_saved_values(no_collector):
    h = facade.ones(2, requires_grad=True).exp()
    loss, saved = (h * h).sum(), weakref.ref(h._value())
    del h
    assert saved() is not None
    loss.backward()
    assert saved() is None


def test_anomaly_mode_ends_after_a_nested_use_of_one_context():
    context = facade.autograd.detect_anomaly()
    with context, context:
        assert facade.is_anomaly_enabled()
    assert not facade.is_anomaly_enabled()


def test_a_modules_zero_grad_fills_gradients_that_are_views():
    layer, flat = facade.nn.Linear(2, 1), facade.ones(3)
    layer.weight.grad, layer.bias.grad = flat[:2].view(1, 2), flat[2:]
    layer.zero_grad(set_to_none=False)
    assert flat.tolist() == [0, 0, 0]


def test_set_detect_anomaly_as_a_decorator_acts_only_inside_the_function():
    enabled = facade.autograd.anomaly_mode.is_anomaly_enabled
    decorated = facade.autograd.set_detect_anomaly(True)(enabled)
    assert [enabled(), decorated(), enabled(), decorated()] == [False, True, False, True]
