"""Reading a loss before `backward()` runs the backward pass ahead of time."""

import weakref

import jax
import pytest

import facade
from facade.core import anticipation
from facade.runtime.pending import current
from tests.counting import compiles
from tests.oracle import agree, sample


@pytest.fixture(autouse=True)
def trusting():
    anticipation.forget()


def setting(lib):
    weights = [sample(lib, *shape, seed=n).requires_grad_() for n, shape in enumerate([(4, 6), (6,), (6, 3)])]
    optimizer = lib.optim.SGD(weights, lr=0.1)

    def forward(seed):
        hidden = (sample(lib, 5, 4, seed=seed) @ weights[0] + weights[1]).tanh()
        return hidden, lib.nn.functional.cross_entropy(hidden @ weights[2], lib.tensor([0, 1, 2, 1, 0]))

    return weights, optimizer, forward


def with_a_hook(lib, weights, hidden, loss):
    hidden.register_hook(lambda grad: -grad)
    loss.backward()


def with_a_hook_on_a_multiple(lib, weights, hidden, loss):
    multiple = loss * 3
    multiple.register_hook(lambda grad: grad + 1)
    (multiple / 2).backward()


def after_a_write(lib, weights, hidden, loss):
    weights[1].data.add_(1)
    loss.backward()


def second_order(lib, weights, hidden, loss):
    (grad,) = lib.autograd.grad(loss, weights[0], create_graph=True)
    grad.square().sum().backward()


SEQUELS = {
    "plain": lambda lib, weights, hidden, loss: loss.backward(),
    "nothing": lambda lib, weights, hidden, loss: None,
    "scaled": lambda lib, weights, hidden, loss: (loss / 4).backward(),
    "seeded": lambda lib, weights, hidden, loss: loss.backward(lib.tensor(3.0)),
    "scaled in place": lambda lib, weights, hidden, loss: loss.div_(3).mul_(lib.tensor(2.0)).backward(),
    "bent": lambda lib, weights, hidden, loss: (1 - loss.mean().sqrt()).double().backward(),
    "squared": lambda lib, weights, hidden, loss: (loss * loss).backward(),
    "zeroed": lambda lib, weights, hidden, loss: (loss * 0).backward(),
    "scaled and read": lambda lib, weights, hidden, loss: [(half := loss / 2).item(), half.backward()],
    "scaled twice": lambda lib, weights, hidden, loss: [(loss * n).backward(retain_graph=True) for n in (2, 3)],
    "hooked loss": lambda lib, weights, hidden, loss: [loss.register_hook(lambda g: g * g), (loss * 3).backward()],
    "hooked multiple": with_a_hook_on_a_multiple,
    "extended": lambda lib, weights, hidden, loss: (loss + hidden.sum()).backward(),
    "twice": lambda lib, weights, hidden, loss: [loss.backward(retain_graph=True), loss.backward()],
    "some inputs": lambda lib, weights, hidden, loss: loss.backward(inputs=weights[:1]),
    "frozen": lambda lib, weights, hidden, loss: [weights[0].requires_grad_(False), loss.backward()],
    "retained": lambda lib, weights, hidden, loss: [hidden.retain_grad(), loss.backward(), hidden.grad + 0],
    "hooked": with_a_hook,
    "written": after_a_write,
    "second order": second_order,
}


def accuracy_without_gradients(lib, hidden, loss):
    with lib.no_grad():
        return (hidden.argmax(1) == 2).sum().item()


READS_OF_THE_LOSS = {
    "detached": lambda lib, hidden, loss: loss.detach().item(),
    "data": lambda lib, hidden, loss: float(loss.data),
    "numpy": lambda lib, hidden, loss: float(loss.detach().cpu().numpy()),
    "tolist": lambda lib, hidden, loss: loss.tolist(),
    "printed": lambda lib, hidden, loss: "grad_fn" in repr(loss),
}
OTHER_READS = {
    "finite": lambda lib, hidden, loss: bool(loss.isfinite()),
    "accuracy": accuracy_without_gradients,
    "on the tape": lambda lib, hidden, loss: [hidden.max(1).values.tolist(), loss.item()],
}
READS = READS_OF_THE_LOSS | OTHER_READS


@pytest.mark.parametrize("name", READS)
def test_any_read_runs_ahead_once_its_line_is_trusted(name):
    ran_ahead = []

    def program(lib):
        weights, optimizer, forward = setting(lib)
        found = []
        for seed in range(4):
            optimizer.zero_grad()
            hidden, loss = forward(seed)
            found.append(READS[name](lib, hidden, loss))
            loss.backward()
            if lib is facade:
                ran_ahead.append(weights[0].grad._value().recorder is None)
            optimizer.step()
        return found, weights

    agree(program)
    assert ran_ahead == [name in READS_OF_THE_LOSS, True, True, True]


@pytest.mark.parametrize("name", SEQUELS)
def test_whatever_follows_a_trusted_read_of_an_accuracy_gives_pytorchs_numbers(name):
    def program(lib):
        weights, optimizer, forward = setting(lib)
        for seed, sequel in enumerate(["plain", "plain", name]):
            hidden, loss = forward(seed)
            accuracy_without_gradients(lib, hidden, loss)
            SEQUELS[sequel](lib, weights, hidden, loss)
            optimizer.step()
        return weights

    agree(program)


def test_a_read_of_an_action_does_not_run_the_pass_of_its_chance():
    weights, _, _ = setting(facade)
    for seed in range(4):
        chances = (sample(facade, 4, seed=seed) @ weights[0]).log_softmax(0)
        action, chance = chances.argmax(), chances.max()
        action.item()
        assert chance.grad_fn._guess.seed is None
        (chance + chances.mean()).backward()


def test_a_scalar_that_no_optimizer_trains_is_read_without_compiling():
    weight = sample(facade, 13, 3, requires_grad=True)
    assert compiles(lambda: ((weight * 2 + 1).tanh() ** 2).mean().item()) == 0


@pytest.mark.parametrize("name", SEQUELS)
def test_whatever_follows_the_read_gives_pytorchs_numbers(name):
    def program(lib):
        weights, optimizer, forward = setting(lib)
        losses = []
        for seed in range(2):
            hidden, loss = forward(seed)
            losses.append(loss.item())
            SEQUELS[name](lib, weights, hidden, loss)
            optimizer.step()
        return lib.tensor(losses), weights

    agree(program)


def test_a_loss_that_is_scaled_after_the_read_is_not_differentiated_again():
    weights, optimizer, forward = setting(facade)
    scaler = facade.amp.GradScaler("cpu")

    def step(count):
        optimizer.zero_grad()
        loss = forward(0)[1]
        loss.item()
        loss /= count
        scaler.scale(loss).backward()
        assert current.recorder.inner_steps == len(weights)  # One product for each, and no backward pass.
        scaler.step(optimizer)
        scaler.update()

    for count in range(2, 8):
        step(count)
    assert compiles(lambda: [step(count) for count in range(8, 12)]) == 0


@pytest.mark.parametrize("dtype", ["float32", "float16"])
def test_a_line_expects_the_factor_that_it_had_last(dtype):
    found = []

    def program(lib):
        weight = sample(lib, 4, 4).to(getattr(lib, dtype)).requires_grad_()
        optimizer, grads = lib.optim.SGD([weight], lr=0.01), []
        for factor in (0.25, 0.25, 0.25, None, 3, 3, 0, 3, None, None):
            optimizer.zero_grad()
            loss = (weight @ weight).tanh().float().sum()
            loss.item()
            (loss if factor is None else loss * factor).backward()
            found.append(lib is facade and weight.grad._value().recorder is None)
            grads.append(weight.grad.clone())
            optimizer.step()
        return grads

    agree(program, **({"rtol": 0.02, "atol": 0.05} if dtype == "float16" else {"rtol": 1e-4, "atol": 1e-5}))
    assert found[2] and (dtype == "float16" or [n for n, was_ready in enumerate(found) if was_ready] == [1, 2, 5, 9])


def test_a_scaled_loss_frees_its_tape():
    loss = setting(facade)[2](0)[1]
    loss.item()
    (loss / 2).backward()
    with pytest.raises(RuntimeError, match="second time"):
        (loss / 2).backward()


@pytest.mark.parametrize(
    ("dtype", "size", "factor"), [("float16", 1e-4, 65536), ("float32", 1e30, 0), ("float32", 1e20, 1e-20)]
)
def test_a_factor_that_keeps_gradients_in_range_is_applied_first(dtype, size, factor):
    def program(lib):
        weight = lib.full((3,), min(1 / size, 1.0), dtype=getattr(lib, dtype), requires_grad=True)
        optimizer = lib.optim.SGD([weight], lr=0)
        loss = ((weight * size).float() * size).sum()
        loss.item()
        (loss * factor).backward()
        del optimizer
        return weight.grad

    agree(program, rtol=1e-2, atol=0)


@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "complex64"])
def test_gradients_of_any_type_are_rescaled(dtype):
    def program(lib):
        weight = sample(lib, 3).to(getattr(lib, dtype)).requires_grad_()
        optimizer = lib.optim.SGD([weight], lr=0)
        for count in (3, 3, 7):
            loss = (weight * weight).abs().sum()
            loss.item()
            (loss / count).backward()
            optimizer.step()
        return weight.grad

    agree(program, rtol={"bfloat16": 2e-2, "float64": 1e-13}.get(dtype, 1e-5), atol=0)


def test_a_users_backward_rule_that_is_not_linear_gets_the_scaled_gradient():
    clipping = jax.custom_vjp(lambda x: x)
    clipping.defvjp(lambda x: (x, None), lambda _, grad: (grad.clip(-1, 1),))
    weight = facade.ones(2, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=1)
    loss = (facade.wrap_jax(lambda x: clipping(x))(weight) * 4).sum()
    loss.item()
    (loss / 8).backward()
    optimizer.step()
    assert weight.grad.tolist() == [0.5, 0.5]


def test_a_tape_that_another_pass_has_freed_is_not_used():
    _, _, forward = setting(facade)
    hidden, loss = forward(0)
    loss.item()
    hidden.sum().backward()
    with pytest.raises(RuntimeError, match="second time"):
        loss.backward()


def test_a_line_is_trusted_only_while_backward_follows_it():
    weights, optimizer, forward = setting(facade)

    def ran_ahead(train):
        optimizer.zero_grad()
        loss = forward(0)[1]
        loss.item()
        ahead = loss.grad_fn._guess.seed is not None
        if train:
            loss.backward()
            assert (weights[0].grad._value().recorder is None) == ahead
            optimizer.step()
        return ahead

    trains = [True, True, False, False, True, True]
    assert [*map(ran_ahead, trains)] == [True, True, True, False, False, True]


def test_a_line_that_keeps_being_wrong_is_given_up():
    _, _, forward = setting(facade)
    guesses = 0
    for _ in range(10):
        loss = forward(0)[1]
        loss.item()
        guesses += loss.grad_fn._guess.seed is not None
        loss.backward(facade.tensor(0.0))
    assert guesses == anticipation.MAX_MISSES


def test_nothing_is_run_ahead_without_an_optimizer():
    loss = facade.ones(3, requires_grad=True).exp().sum()
    loss.item()
    assert loss.grad_fn._guess.seed is None


def test_a_kept_loss_does_not_keep_the_activations_of_a_wrong_guess():
    _, _, forward = setting(facade)
    loss = forward(0)[1]
    loss.item()
    activations = weakref.ref(loss.grad_fn._saved[0])
    (loss * loss).backward()
    facade.sync()
    assert activations() is None and loss.grad_fn._guess


def test_eigenvectors_that_are_used_after_the_read_get_their_own_gradient():
    weight = sample(facade, 24, 24, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0)

    def matrix(x):
        return (weight * x + weight * weight * 0.1 + x).tanh() * 1.3 + x * 0.7

    def total(values, vectors):
        return (vectors * values @ vectors.inverse()).real.sum()

    for seed in range(1, 5):
        anticipation.forget()
        optimizer.zero_grad()
        x = sample(facade, 24, 24, seed=seed)
        pairs = facade.linalg.eig(matrix(x))
        loss = total(*pairs)
        loss.item()
        (loss + total(*pairs)).backward()
        optimizer.step()
        assert weight.grad.allclose(facade.autograd.grad(2 * matrix(x).sum(), weight)[0], atol=0.05)
