import copy
import importlib
import pickle

import pytest

import facade
from facade.runtime import tiers
from tests.optim.problems import cost, descend, give_gradients, parameters, train_step
from tests.oracle import agree, both_raise


def lion(lib):
    class Lion(lib.optim.Optimizer):
        def __init__(self, params, lr=0.1):
            super().__init__(params, dict(lr=lr))

        def step(self, closure=None):
            for group in self.param_groups:
                for p in group["params"]:
                    state = self.state[p]
                    if not state:
                        state.update(step=0, mean=lib.zeros_like(p.data))
                    state["step"] += 1
                    p.data.mul_(1 - group["lr"] * 0.1)
                    direction = (state["mean"] * 0.9 + p.grad.data * 0.1).tanh()
                    p.data.add_(direction, alpha=-group["lr"] / state["step"])
                    state["mean"].mul_(0.99).add_(p.grad.data, alpha=0.01)

    return Lion


def test_a_users_optimizer_matches():
    with tiers.forced("host"):
        agree(lambda lib: descend(lib, lion(lib)(parameters(lib)), range(3)))


def test_a_users_optimizer_is_fused_and_stops_compiling():
    tiers.forget()
    optimizer = lion(facade)(parameters(facade))
    assert [cost(lambda: train_step(optimizer)) for _ in range(5)] == [(1, 1)] * 2 + [(0, 1)] * 3


def test_a_step_that_calls_its_parents_is_one_launch_with_its_hooks():
    class Shrinking(facade.optim.SGD):
        def step(self):
            super().step()
            params[0].data.mul_(0.5)

    tiers.forget()
    params, calls = parameters(facade), []
    optimizer = Shrinking(params)
    optimizer.register_step_post_hook(lambda *_: calls.append(params[1].data.mul_(0.5).shape))
    assert [cost(lambda: train_step(optimizer)) for _ in range(2)] == [(1, 1), (0, 1)]
    assert len(calls) == 2


def test_a_wrapper_need_not_call_the_base_constructor():
    class Wrapper(facade.optim.Optimizer):
        def __init__(self, inner):
            self.inner, self.param_groups = inner, inner.param_groups

        def step(self):
            self.inner.step()

    param = facade.ones(1, requires_grad=True)
    train_step(Wrapper(facade.optim.SGD([param], lr=0.25)))
    assert param.item() == 0.5


def test_hooks_run_in_pytorchs_order_and_can_be_removed():
    def program(lib):
        module, log = importlib.import_module(f"{lib.__name__}.optim.optimizer"), []
        optimizer = lib.optim.SGD(parameters(lib))
        handles = [
            module.register_optimizer_step_post_hook(lambda *_: log.append("global post")),
            optimizer.register_step_post_hook(lambda *_: log.append("post")),
            optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"closure": lambda: log.append("new")})),
            module.register_optimizer_step_pre_hook(lambda *_: log.append("global pre")),
            optimizer.register_state_dict_pre_hook(lambda _: log.append("saving")),
            optimizer.register_state_dict_pre_hook(lambda _: log.append("saving first"), prepend=True),
            optimizer.register_state_dict_post_hook(lambda _, saved: saved | {"extra": 1}),
            optimizer.register_load_state_dict_pre_hook(lambda _, saved: log.append(list(saved))),
            optimizer.register_load_state_dict_post_hook(lambda _: log.append("loaded")),
        ]
        for _ in range(2):
            optimizer.step()
            optimizer.load_state_dict(optimizer.state_dict())
            for handle in handles:
                handle.remove()
        return log

    agree(program)


def test_a_closure_runs_with_gradients_on_and_its_loss_is_returned():
    def program(lib):
        params = parameters(lib)

        def closure():
            loss = (params[0] * params[0]).sum()
            loss.backward()
            return loss

        with lib.no_grad():
            return lib.optim.SGD(params, lr=0.1).step(closure), params

    agree(program)


def test_groups_names_and_repr_match():
    def program(lib):
        a, b, c = parameters(lib)
        optimizer = lib.optim.AdamW([{"params": [("a", a)], "lr": 0.5, "note": "x"}, {"params": iter([("b", b)])}])
        optimizer.add_param_group({"params": [("c", c)], "weight_decay": 0})
        return repr(optimizer), optimizer.state_dict(), optimizer.defaults

    agree(program)


def test_zero_grad_can_keep_the_gradient_tensors():
    params = parameters(facade)
    give_gradients(facade, params, 0)
    grad, optimizer = params[0].grad, facade.optim.SGD(params)
    optimizer.zero_grad(set_to_none=False)
    assert params[0].grad is grad and grad.tolist() == [[0, 0]] * 3
    optimizer.zero_grad()
    assert params[0].grad is None


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda item: pickle.loads(pickle.dumps(item))])
def test_a_copy_continues_alike_and_apart(duplicate):
    with tiers.forced("host"):
        optimizer = facade.optim.Adam(parameters(facade), lr=0.1)
        optimizer.register_step_post_hook(lambda *_: None)
        descend(facade, optimizer, range(2))
        twin = duplicate(optimizer)
        ends = [[param.tolist() for param in descend(facade, each, range(2))] for each in (optimizer, twin)]
    assert ends[0] == ends[1]


def test_loading_converts_state_to_the_parameters_dtype_and_accepts_old_checkpoints():
    def program(lib):
        state = {7: {"step": 3, "exp_avg": lib.ones(3, 2), "exp_avg_sq": lib.ones(3, 2)}}
        group = {"params": [7], "lr": 0.1, "betas": (0.9, 0.99), "eps": 1e-8, "weight_decay": 0}
        optimizer = lib.optim.Adam(parameters(lib, "float64")[:1])
        optimizer.load_state_dict({"state": state, "param_groups": [group]})
        return descend(lib, optimizer, [0]), optimizer.state_dict()["state"]

    with tiers.forced("host"):
        agree(program)


@pytest.mark.parametrize(
    "program",
    [
        lambda lib, p: lib.optim.SGD(p[0]),
        lambda lib, p: lib.optim.SGD([]),
        lambda lib, p: lib.optim.SGD([1.0]),
        lambda lib, p: lib.optim.SGD([p[0] * 2]),
        lambda lib, p: lib.optim.SGD([{"params": set(p)}]),
        lambda lib, p: lib.optim.SGD([{"params": p}, {"params": p[0]}]),
        lambda lib, p: lib.optim.SGD([("a", p[0]), p[1]]),
        lambda lib, p: lib.optim.SGD([{"params": [("a", p[0])]}, {"params": p[1]}]),
        lambda lib, p: lib.optim.SGD(p).add_param_group(p),
        lambda lib, p: lib.optim.Optimizer(p, {}).step(),
        lambda lib, p: lib.optim.Optimizer(p, {"lr": importlib.import_module(lib.optim.Optimizer.__module__).required}),
        lambda lib, p: lib.optim.SGD(p).load_state_dict(lib.optim.SGD(p[:1]).state_dict()),
        lambda lib, p: lib.optim.SGD(p).load_state_dict(lib.optim.SGD([{"params": x} for x in p]).state_dict()),
    ],
)
def test_misuse_raises_pytorchs_error(program):
    both_raise(lambda lib: program(lib, parameters(lib)))


def test_a_repeated_parameter_warns():
    with pytest.warns(UserWarning, match="duplicate parameters"):
        facade.optim.SGD(parameters(facade) * 2)


def test_each_optimizer_has_pytorchs_submodule():
    for name in ("Optimizer", "SGD", "Adam", "AdamW", "RMSprop", "LBFGS"):
        assert getattr(importlib.import_module(f"facade.optim.{name.lower()}"), name) is getattr(facade.optim, name)
