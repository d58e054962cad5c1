"""A read in a forward pass that does not depend on the model's layers leaves the step in one piece."""

import random

import numpy as np
import pytest

import facade
from facade.core import anticipation
from facade.runtime import questions, recording, tiers
from tests.counting import compiles, cuts_of
from tests.oracle import agree, sample

QUESTIONS = {
    "a draw": "h = h * (3 if lib.rand([]) < 0 else 2)",
    "a draw in place": "h = h * len([p for p in lib.empty(3).uniform_() if p < 2])",
    "a mask's sum": "m = (x > 0).float(); h = h * m[:, :1] / m.sum() if m.sum() > 0 else h",
    "a fixed mask": "m = ~lib.eye(6, dtype=lib.bool); k = m.float()[m].view(6, 5); h = h[m].view(6, 5)[k > 0]",
    "a length": "h = h[: (labels * 0 + 4).max().item()]",
    "a further result": "values, places = x.sort(1); h = h * values[:, :1] * places[0].tolist()[0]",
    "counts": "h = h * lib.bincount(labels + 0, minlength=6) * (2 if 9 in labels else 3)",
    "a counter": "calls.add_(1); h = h * calls.item(); calls.mul_(2)",
    "a write through a view": "x2 = x.clone(); x2[0] = 5; h = h * x2.mean().item(); x2[1] += 1; h = h + x2.sum()",
    "a weight": "scale = bias.exp(); h = h * scale / (scale.detach().max().item() + 1)",
}


class Loop:
    def __init__(self, lib, question):
        self.lib, self.question, self.numbers = lib, question, np.random.default_rng(0)
        self.weights = [sample(lib, *shape, seed=1).double().requires_grad_() for shape in ((4, 6), (6,))]
        self.optimizer, self.calls = lib.optim.SGD(self.weights, lr=0.01), lib.zeros(())

    def step(self):
        lib, (weight, bias) = self.lib, self.weights
        x, labels = lib.tensor(self.numbers.normal(size=(6, 4))), lib.tensor(self.numbers.integers(0, 6, 6))
        names = dict(lib=lib, x=x, labels=labels, bias=bias, calls=self.calls, h=(x @ weight + bias).tanh())
        exec(self.question, names)
        self.optimizer.zero_grad()
        names.pop("h").sin().mean().backward()
        del names
        self.optimizer.step()

    def results(self, steps=3):
        for _ in range(steps):
            self.step()
        return self.weights, self.calls


@pytest.mark.parametrize("name", QUESTIONS)
def test_the_step_is_one_program_with_pytorchs_numbers(name):
    tiers.forget()
    agree(lambda lib: Loop(lib, QUESTIONS[name]).results())
    loop = Loop(facade, QUESTIONS[name])
    loop.results()
    assert [(cut.fused, cut.compiles) for cut in cuts_of(loop.step)] == [(True, 0)]


@pytest.mark.parametrize("seed", range(20))
def test_questions_in_any_order(seed):
    chosen = random.Random(seed).choices([text for name, text in QUESTIONS.items() if name != "a fixed mask"], k=5)
    with tiers.forced("host"):
        agree(lambda lib: Loop(lib, "\n".join(text for text in chosen if "h[:" not in text)).results(2))


@pytest.mark.parametrize(
    "question", ["h.argmax().item()", "lib.ones(1024, 1024).sum().item()", "sum(x * n for n in range(60)).sum().item()"]
)
def test_a_read_of_a_layer_or_of_much_work_still_cuts(question):
    loop = Loop(facade, question)
    facade.sync()
    with tiers.forced("host"):
        assert len(cuts_of(loop.step)) == 2


def test_the_loss_of_a_model_without_products_is_no_question():
    anticipation.forget()
    table = sample(facade, 9, 4, requires_grad=True)
    optimizer, unrelated = facade.optim.SGD([table], lr=0.1), facade.ones(2) + 1
    loss = (table[:4] * table[5:]).sum()
    assert [cut.cause for cut in cuts_of(loss.item)] == ["a loss was read"]
    loss.backward()
    optimizer.step()
    assert unrelated.tolist() == [2, 2]


def test_a_draw_is_the_same_as_with_a_cut_and_keeps_the_value_that_was_read():
    def run():
        facade.manual_seed(3)
        weight = facade.ones(3, 3, requires_grad=True)
        total, drawn = weight @ weight, facade.randn(3)
        seen = drawn.tolist()
        (total * drawn * facade.rand(3)).sum().backward()
        assert drawn.tolist() == seen
        return weight.grad.numpy()

    found = run()
    with tiers.forced("xla"):
        np.testing.assert_allclose(found, run(), rtol=1e-5)


def test_a_failed_question_names_its_line():
    loop = Loop(facade, "")
    hidden = facade.ones(6, 4).double() @ loop.weights[0]
    picked = facade.arange(3)[facade.tensor([7])]
    with pytest.raises(IndexError, match=r"7.*test_questions\.py"):
        picked.item()
    assert hidden.isfinite().all()


def test_a_question_about_a_failed_steps_result_raises():
    weight = sample(facade, 4, 4, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0.1)
    with tiers.forced("fused"):
        loss = facade.nn.functional.cross_entropy(weight @ weight, facade.tensor([0, 1, 2, 9]))
        loss.backward()
        optimizer.step()
    hidden = weight @ weight
    with pytest.raises(IndexError, match="9"):
        bool(loss.detach() > 0)
    assert hidden.isfinite().all()


def test_endless_questions_hold_a_bounded_amount_of_memory(monkeypatch):
    monkeypatch.setattr(questions, "MAX_ELEMENTS", 1 << 17)
    weight = facade.ones(2, 2, requires_grad=True)
    hidden = weight @ weight

    def ask():
        total = facade.ones(1 << 14).sum()
        assert (total + 1).shape == () and total.item() == 1 << 14

    assert 0 < len(cuts_of(lambda: [ask() for _ in range(10)])) < 10
    assert hidden.tolist() == [[2, 2]] * 2


@pytest.mark.parametrize("draw", ["lib.rand([])", "lib.bernoulli(chances[n])", "chances[n].mul_(1)"])
def test_one_program_serves_whichever_layer_a_draw_skips(draw):
    tiers.forget()
    lib, chances = facade, [facade.tensor(0.5) for _ in range(4)]
    weight = sample(facade, 4, 4, requires_grad=True)
    optimizer = facade.optim.SGD([weight], lr=0.1)

    def step(skipped):
        x = weight * 2
        for n in range(4):
            drawn = eval(draw, {"lib": lib, "chances": chances, "n": n})
            x = x if drawn < (2 if n == skipped else -1) else (x @ weight).tanh()
        optimizer.zero_grad()
        x.sum().backward()
        optimizer.step()

    step(0), step(0)
    assert compiles(lambda: [*map(step, range(4))]) == 0
    assert [chance.item() for chance in chances] == [0.5] * 4


def test_a_question_from_a_signals_handler_leaves_a_half_recorded_operation_sound(monkeypatch):
    weight = facade.ones(2, requires_grad=True)
    hidden, other, usual = weight * 3, facade.tensor([1.0, 2.0]), recording._input_slot
    newest = facade.full((2,), 5.0)

    def interrupted(*arguments):
        assert newest.tolist() == [5, 5]
        return usual(*arguments)

    monkeypatch.setattr(recording, "_input_slot", interrupted)
    total = newest + other
    assert (total.tolist(), hidden.tolist()) == ([6, 7], [3, 3])
