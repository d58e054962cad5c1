import copy
from collections import defaultdict, deque

import pytest

import facade
from tests.oracle import agree, both_raise, sample

TOLERANCES = {"rtol": 1e-4, "atol": 1e-5}


def loss(params, x):
    return (x @ params["w"] + params["b"]).tanh().square().sum()


def params_of(lib, requires_grad=False):
    return {"w": sample(lib, 3, 2, seed=1, requires_grad=requires_grad), "b": sample(lib, 2, seed=2)}


def pair(x, y):
    return (x * y.sum()).sin(), {"cube": y**3}


PROGRAMS = {
    "grad": lambda lib, f: f.grad(loss, argnums=(0, 1))(params_of(lib), sample(lib, 3)),
    "grad_and_value": lambda lib, f: f.grad_and_value(lambda x: (x.exp().sum(), x * 2), has_aux=True)(sample(lib, 3)),
    "grad of grad": lambda lib, f: f.grad(f.grad(lambda x: x.sin() * x))(sample(lib)),
    "perturbations stay apart": lambda lib, f: f.grad(lambda x: x * f.grad(lambda y: x * y)(x))(sample(lib)),
    "vjp": lambda lib, f: f.vjp(pair, sample(lib, 3), sample(lib, 2))[1]((lib.ones(3), {"cube": lib.ones(2)})),
    "jvp": lambda lib, f: f.jvp(pair, (sample(lib, 3), sample(lib, 2)), (sample(lib, 3, seed=5), lib.ones(2))),
    "jacrev": lambda lib, f: f.jacrev(pair, argnums=(0, 1), chunk_size=3)(sample(lib, 2, 2), sample(lib, 3)),
    "jacfwd": lambda lib, f: f.jacfwd(pair, argnums=(0, 1))(sample(lib, 2, 2), sample(lib, 3)),
    "hessian": lambda lib, f: f.hessian(loss)(params_of(lib), sample(lib, 3)),
    "jacfwd of jacrev": lambda lib, f: f.jacfwd(f.jacrev(lambda x: x.sin() * x.sum()))(sample(lib, 2)),
    "vmap dims": lambda lib, f: f.vmap(lambda a, b: (a @ b, b), (1, None), (-1, None))(
        sample(lib, 3, 4), sample(lib, 3, 2)
    ),
    "nested vmap": lambda lib, f: f.vmap(lambda a: f.vmap(lambda b: a * b[0])(sample(lib, 2, 1)))(sample(lib, 3)),
    "vmap index": lambda lib, f: f.vmap(lambda row, i: row[i[None]])(sample(lib, 2, 3), lib.tensor([2, 0])),
    "per-sample gradients": lambda lib, f: f.vmap(f.grad(loss), (None, 0))(params_of(lib), sample(lib, 4, 3)),
    "grad of vmap": lambda lib, f: f.grad(lambda p, x: f.vmap(loss, (None, 0))(p, x).prod(), (0, 1))(
        params_of(lib), sample(lib, 4, 3)
    ),
    "jvp with integer outputs": lambda lib, f: f.jvp(lambda x: x.max(0), (sample(lib, 3),), (lib.ones(3),)),
    "vjp options": lambda lib, f: f.vjp(lib.sin, sample(lib, 3))[1](lib.ones(3), retain_graph=True, create_graph=False),
    "vmap passes other outputs on": lambda lib, f: f.vmap(lambda x: (None, x, 3), 0, (None, 0, None))(sample(lib, 3)),
    "vmap of hessian": lambda lib, f: f.vmap(f.hessian(lambda x: x.prod().exp()))(sample(lib, 2, 2)),
}


@pytest.mark.parametrize("name", PROGRAMS)
def test_transforms_are_pytorchs(name):
    agree(lambda lib: PROGRAMS[name](lib, lib.func), **TOLERANCES)


def test_transforms_compose_with_backward():
    def program(lib):
        params, x = params_of(lib, requires_grad=True), sample(lib, 4, 3, requires_grad=True)
        doubled = params["w"] * 2
        grads = lib.func.vmap(lib.func.grad(lambda row: loss(params, row) + (row @ doubled).sum()))(x)
        grads.square().sum().backward()
        plain = lib.func.grad(loss)(params_of(lib), x.detach())
        with lib.no_grad():
            quiet = lib.func.grad(loss)(params, x)
        return params["w"].grad, x.grad, plain["w"].requires_grad, quiet, quiet["w"].requires_grad

    agree(program, **TOLERANCES)


def test_a_custom_backward_is_respected():
    class Clipped(facade.autograd.Function):
        forward = staticmethod(lambda ctx, x: x.round())
        backward = staticmethod(lambda ctx, grad: grad * 5)

    x, func = facade.ones(2, requires_grad=True), facade.func
    func.vmap(Clipped.apply)(x).sum().backward()
    assert x.grad.tolist() == func.vmap(func.grad(Clipped.apply))(x).tolist() == [5, 5]
    assert func.jacfwd(Clipped.apply)(x).tolist() == func.jacrev(Clipped.apply)(x).tolist() == [[5, 0], [0, 5]]


def test_an_ensemble_runs_through_functional_call():
    def program(lib):
        models = [lib.nn.Sequential(lib.nn.Linear(3, 2), lib.nn.BatchNorm1d(2)) for _ in range(2)]
        for seed, model in enumerate(models):
            model[0].weight.data, model[0].bias.data = sample(lib, 2, 3, seed=seed), lib.ones(2)
        state, weight = lib.func.stack_module_state(models), models[0][0].weight
        outputs = lib.func.vmap(lambda *state: lib.func.functional_call(models[0], state, sample(lib, 4, 3)))(*state)
        (outputs * sample(lib, 2, 4, 2)).sum().backward()
        return outputs, state[1], state[0]["0.weight"].grad, models[0][0].weight is weight

    agree(program, rtol=1e-3, atol=1e-4)


def test_randomness_is_refused_shared_or_separate():
    def noise(randomness, chunk_size=None):
        noisy = facade.vmap(lambda x: x + facade.rand(()), randomness=randomness, chunk_size=chunk_size)
        return noisy(facade.zeros(8)).tolist()

    assert len({*noise("same", 4), *noise("same", 4)}) == 2
    assert (len(set(noise("same"))), len(set(noise("different")))) == (1, 8)
    with pytest.raises(RuntimeError, match="randomness"):
        noise("error")


@pytest.mark.parametrize(
    "program",
    [
        lambda lib: lib.vmap(lib.add)(lib.ones(2), lib.ones(3)),
        lambda lib: lib.vmap(lambda x: x.item())(lib.ones(2)),
        lambda lib: lib.vmap(lambda x: 1)(lib.ones(2)),
        lambda lib: lib.vmap(lib.sin, out_dims=None)(lib.ones(2)),
        lambda lib: lib.vmap(lib.zeros(()).add_)(lib.ones(2)),
        lambda lib: lib.func.jvp(lambda x: lib.ones(2), (lib.ones(2),), (lib.ones(2),), strict=True),
        lambda lib: lib.func.functional_call(lib.nn.Linear(1, 1), iter([]), lib.ones(1)),
        lambda lib: lib.vmap(lib.sin, out_dims="first")(lib.ones(2)),
        lambda lib: lib.func.grad(lib.sin)(lib.ones(2)),
        lambda lib: lib.func.grad(lib.sum)(lib.arange(2)),
    ],
)
def test_misuse_raises_as_in_pytorch(program):
    both_raise(program)


def test_an_index_out_of_range_in_one_example_raises():
    with pytest.raises(IndexError, match="index 7"):
        facade.vmap(lambda row, i: row[i])(facade.ones(2, 3), facade.tensor([0, 7])).tolist()


def test_forward_mode_calls_a_functions_jvp():
    def program(lib):
        class Scaled(lib.autograd.Function):
            forward = staticmethod(lambda x, y, power: x * y)
            setup_context = staticmethod(lambda ctx, inputs, output: ctx.save_for_forward(inputs[0], output))
            jvp = staticmethod(lambda ctx, dx, dy, _: dx * ctx.saved_tensors[0] + dy + ctx.saved_tensors[1] * dx)

        x = sample(lib, 3)
        return lib.func.jvp(lambda x: Scaled.apply(x.sin(), lib.ones(3), 2).exp(), (x,), (x + 1,))

    agree(program, **TOLERANCES)


def test_forward_mode_refuses_a_backward_that_leaves_the_tape():
    class Square(facade.autograd.Function):
        forward = staticmethod(lambda ctx, x: ctx.save_for_backward(x) or x * x)
        backward = staticmethod(lambda ctx, grad: grad.detach() * 2 * ctx.saved_tensors[0])

    with pytest.raises(NotImplementedError, match="jvp method"):
        facade.func.jacfwd(Square.apply)(facade.ones(2))


def test_a_linearized_function_takes_many_tangents():
    output, push_forward = facade.func.linearize(facade.square, facade.tensor(3.0))
    assert [output.item(), *(push_forward(facade.tensor(t)).item() for t in (1.0, 2.0))] == [9, 6, 12]


def test_batch_norm_without_running_statistics_can_be_mapped():
    def program(lib):
        return lib.vmap(lib.func.replace_all_batch_norm_modules_(lib.nn.BatchNorm1d(2)))(sample(lib, 2, 3, 2))

    agree(program, **TOLERANCES)


def test_functional_call_lends_a_module_a_new_attribute():
    class Scale(facade.nn.Module):
        def forward(self, x):
            return x * self.factor

    module = Scale()
    assert facade.func.functional_call(module, {"factor": facade.tensor(2)}, 3) == 6 and not hasattr(module, "factor")


def test_an_ensemble_runs_through_a_module_on_the_meta_device():
    def program(lib):
        models = [lib.nn.Linear(3, 2) for _ in range(2)]
        for seed, model in enumerate(models):
            model.load_state_dict({"weight": sample(lib, 2, 3, seed=seed), "bias": sample(lib, 2, seed=seed)})
        base, x = copy.deepcopy(models[0]).to("meta"), sample(lib, 4, 3)
        assert base.weight.is_meta and base.weight.requires_grad and base.weight.shape == (2, 3)
        return lib.vmap(lambda state: lib.func.functional_call(base, state, (x,)))(lib.func.stack_module_state(models))

    agree(program)


def test_a_meta_tensor_cannot_be_computed_with_or_read():
    empty = facade.ones(2).to("meta")
    for use in (empty.exp, empty.tolist, empty.cpu):
        with pytest.raises(NotImplementedError, match="meta device"):
            use()
    assert (facade.ones(2) + 1).tolist() == [2, 2]


def test_defaultdicts_and_deques_are_trees():
    x = facade.ones(2)
    grads = facade.func.grad(lambda tree: (tree["a"][0] * 3).sum())(defaultdict(list, a=deque([x], 5)))
    assert (grads.default_factory, grads["a"].maxlen, grads["a"][0].tolist()) == (list, 5, [3, 3])
