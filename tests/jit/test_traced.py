import copy
import types

import pytest

import facade
from facade import nn
from facade.jit import TraceError, traced
from facade.runtime import tiers
from tests.oracle import sample

F = nn.functional


def close(ours, theirs):
    facade.testing.assert_close(ours, theirs, rtol=1e-4, atol=1e-5)


def network():
    return nn.Sequential(nn.Linear(4, 6, bias=False), nn.BatchNorm1d(6), nn.Tanh(), nn.Dropout(0.3), nn.Linear(6, 3))


def batch(seed):
    return sample(facade, 5, 4, seed=seed), facade.tensor([0, 1, 2, 1, seed % 3])


def test_the_python_runs_once_for_each_signature():
    calls = []

    @traced
    def f(pair, scale=1):
        calls.append(1)
        return {"z": pair[0] * scale, "a": [pair[1].sum(), "text"]}

    for seed in range(3):
        x = sample(facade, 2, seed=seed)
        result = f((x, x * 2), scale=3)
        assert list(result) == ["z", "a"] and result["a"][1] == "text"
        close((result["z"], result["a"][0]), (x * 3, x.sum() * 2))
    assert len(calls) == 1
    f((x, x), scale=3), f((x, x * 2), scale=4), f((x[:1], x), scale=3)
    assert len(calls) == 4


@pytest.mark.parametrize("options", [{}, {"optimize": False}, {"verify": True}, {"enabled": False}], ids=str)
def test_a_module_behaves_as_it_does_untraced(options):
    def run(model, call):
        facade.manual_seed(3)
        found = []
        for step, training in enumerate([True, True, False, True]):
            model.train(training)
            x = batch(step)[0].requires_grad_()
            output = call(x)
            output.square().sum().backward()
            with facade.no_grad():
                model[0].weight -= 0.1 * model[0].weight.grad
                found += [output, x.grad, call(x).requires_grad]
        return found, model.state_dict(), [p.grad for p in model.parameters()], facade.rand(1)

    model = network()
    twin = copy.deepcopy(model)
    with tiers.forced("host"):
        close(run(model, traced(model, **options)), run(twin, twin))


def test_detach_hooks_and_custom_functions_keep_their_meaning_to_second_order():
    class Reversed(facade.autograd.Function):
        forward = staticmethod(lambda ctx, x: x * 1)
        backward = staticmethod(lambda ctx, grad: -grad)

    weight = sample(facade, 3, seed=1, requires_grad=True)
    weight.register_hook(lambda grad: grad * 2)

    def f(x):
        h = x * weight
        h.register_hook(lambda grad: grad * 3)
        return (Reversed.apply(h).sin() * x.detach() * x).sum()

    def derivatives(function):
        x = sample(facade, 3, requires_grad=True)
        first = facade.autograd.grad(function(x), (x, weight), create_graph=True)
        return first, facade.autograd.grad(first[0].square().sum(), (x, weight))

    close(derivatives(traced(f)), derivatives(f))


@pytest.mark.parametrize("verify", [False, True])
@pytest.mark.parametrize("optimizer_class", [facade.optim.Adam, facade.optim.SGD])
def test_a_whole_step_follows_a_changing_rate(optimizer_class, verify):
    def train(model, wrap):
        optimizer, calls = optimizer_class(model.parameters(), lr=0.1), []

        @wrap
        def step(x, y):
            calls.append(1)
            optimizer.zero_grad()
            loss = F.cross_entropy(model(x), y)
            loss.backward()
            optimizer.step()
            return loss

        facade.manual_seed(1)
        losses = []
        for number, rate in enumerate([0, 0.1, 0.05, 0.02, 0.1, 0]):
            optimizer.param_groups[0]["lr"] = rate
            before = facade.stats()
            losses.append(step(*batch(number)).item())
        after = facade.stats()
        return (
            (losses, model.state_dict()),
            len(calls),
            (after.compiles - before.compiles, after.launches - before.launches),
        )

    model = network()
    twin = copy.deepcopy(model)
    with tiers.forced("host" if verify else "fused"):
        ours, calls, last_step = train(model, traced(verify=verify))
    with tiers.forced("host"):
        close(ours, train(twin, lambda step: step)[0])
    assert verify or (calls, last_step) == (2, (0, 1))


shared = nn.Linear(1, 1)
shared_optimizer = facade.optim.SGD(shared.parameters(), lr=0.1)


@traced
def step():
    shared_optimizer.zero_grad()
    shared(facade.ones(1)).sum().backward()
    shared_optimizer.step()


def test_a_global_function_that_can_reach_itself_is_not_traced_again():
    with facade.explain() as report:
        for _ in range(4):
            step()
    assert step.stats.traces == 2 and report.cuts[-1].fused


def test_python_state_in_a_step_is_never_skipped():
    weight = nn.Parameter(facade.zeros(1))
    optimizer = facade.optim.SGD([weight], lr=1.0)
    scheduler = facade.optim.lr_scheduler.StepLR(optimizer, 3, 0.5)

    @traced
    def step():
        optimizer.zero_grad()
        weight.sum().backward()
        optimizer.step()
        scheduler.step()

    for _ in range(6):
        step()
    assert weight.item() == -4.5


def test_a_closed_over_tensor_never_goes_stale():
    scale, holder = facade.ones(2), types.SimpleNamespace(items=[facade.zeros(2)])
    view = scale[:1]
    f = traced(lambda x: x * scale + holder.items[0] + view)
    x = facade.ones(2)
    assert f(x).tolist() == [2, 2]
    scale.mul_(2)
    assert f(x).tolist() == [4, 4]
    scale.data = facade.full((2,), 3.0)
    assert f(x).tolist() == [5, 5]
    scale = facade.full((2,), 4.0)
    assert f(x).tolist() == [6, 6]
    holder.items = [facade.ones(2)]
    assert f(x).tolist() == [7, 7]


def test_a_tensor_that_cannot_be_found_must_be_named():
    hidden = types.ModuleType("hidden")
    hidden.weight = facade.ones(1)
    with pytest.raises(TraceError, match="parameters="):
        traced(lambda x: x * hidden.weight)(facade.ones(1))
    f = traced(lambda x: x * hidden.weight, parameters=[hidden.weight])
    f(facade.ones(1))
    hidden.weight += 1
    assert f(facade.ones(1)).item() == 2


def test_writes_reach_arguments_and_gradients_accumulate():
    weight, data = facade.ones(2, requires_grad=True), facade.zeros(2, 2)

    @traced
    def f(row):
        row.add_(1)
        (weight * row).sum().backward()

    for number in (0, 1, 1, 1):
        f(data[number])
    assert (data.tolist(), weight.grad.tolist()) == ([[1, 1], [3, 3]], [7, 7])


def test_reading_a_value_names_the_line_and_leaves_tensors_usable():
    total = facade.ones(())

    @traced
    def f(x):
        total.add_(1)
        return x if x.sum() > 0 else -x

    with pytest.raises(TraceError, match=rf"{__file__}:\d+.*where\(\)"):
        f(facade.ones(2))
    assert total.item() == 1


def test_an_index_out_of_range_still_raises():
    f = traced(lambda x, index: x[index])
    assert f(facade.arange(3), facade.tensor([2])).item() == 2
    with pytest.raises(IndexError, match="index 3"):
        f(facade.arange(3), facade.tensor([3])).item()


def test_verify_notices_changed_python_state():
    settings = {"scale": 2.0}
    f = traced(lambda x: x * settings["scale"], verify=True)
    f(facade.tensor([1.0, float("nan")]))
    settings["scale"] = 3.0
    with pytest.raises(RuntimeError, match="output 0 differs"):
        f(facade.tensor([1.0, float("nan")]))


def test_statistics_graph_and_stablehlo():
    f = traced(lambda x: x.sin() + 1, time=True)
    for _ in range(4):
        f(facade.ones(2))
    assert (f.stats.traces, f.stats.compiles + f.stats.runs) == (1, 4) and f.stats.run_seconds > 0
    assert "= sin(%0)" in f.graph and "stablehlo.sine" in f.stablehlo
    model = network().eval()
    close(facade.jit.trace(model, batch(0)[0])(batch(1)[0]), model(batch(1)[0]))


def test_a_bad_label_in_a_traced_step_leaves_weights_and_snapshots_as_they_were():
    model = nn.Linear(4, 3)
    optimizer = facade.optim.Adam(model.parameters())

    @traced
    def step(x, y):
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x), y)
        loss.backward()
        optimizer.step()
        return loss, x

    x, y = batch(0)
    for _ in range(3):
        snapshot, numbers = model.weight.detach().clone(), model.weight.tolist()
        assert step(x, y)[1].tolist() == x.tolist()
        assert snapshot.tolist() == numbers != model.weight.tolist()
    numbers = model.weight.tolist()
    with pytest.raises(IndexError):
        step(x, y + 5)[0].item()
    assert model.weight.tolist() == numbers and optimizer.state[model.bias]["step"].item() == 3
