import copy
import inspect

import pytest
import torch

import facade
from facade.runtime import tiers
from tests.optim.problems import cost, parameters, train_step
from tests.oracle import agree, assert_same, both_raise

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

SIMPLE = [
    ("LambdaLR", dict(lr_lambda=[lambda epoch: epoch / 5, lambda epoch: 0.9**epoch])),
    ("MultiplicativeLR", dict(lr_lambda=lambda epoch: 0.9)),
    ("StepLR", dict(step_size=3)),
    ("MultiStepLR", dict(milestones=[0, 2, 6, 6, 9], gamma=0.5)),
    ("ExponentialLR", dict(gamma=0.8)),
    ("ConstantLR", dict(total_iters=6)),
    ("LinearLR", dict(start_factor=0.1, end_factor=0.8, total_iters=8)),
    ("LinearLR", dict(start_factor=1.0, end_factor=0.0, total_iters=8)),
    ("PolynomialLR", dict(total_iters=9, power=2)),
    ("CosineAnnealingLR", dict(T_max=4, eta_min=0.01)),
    ("CosineAnnealingWarmRestarts", dict(T_0=2, T_mult=2, eta_min=0.01)),
    ("CosineAnnealingWarmRestarts", dict(T_0=4)),
    ("CyclicLR", dict(base_lr=[0.01, 0.02], max_lr=0.5, step_size_up=2, step_size_down=3, mode="triangular2")),
    ("CyclicLR", dict(base_lr=0.01, max_lr=0.5, step_size_up=3, mode="exp_range", gamma=0.9, cycle_momentum=False)),
    ("CyclicLR", dict(base_lr=0.01, max_lr=0.5, step_size_up=3, scale_fn=lambda cycle: 1 / cycle)),
    ("OneCycleLR", dict(max_lr=[1.0, 2.0], total_steps=14)),
    ("OneCycleLR", dict(max_lr=1.0, epochs=2, steps_per_epoch=7, three_phase=True, anneal_strategy="linear")),
]


def simple(name, options):
    return lambda s, o, **more: getattr(s, name)(o, **options, **more)


COMBINED = [
    lambda s, o: s.SequentialLR(o, [s.LinearLR(o, 0.1, total_iters=3), s.CosineAnnealingLR(o, 8)], [3]),
    lambda s, o: s.SequentialLR(o, [s.ConstantLR(o), s.ExponentialLR(o, 0.5), s.StepLR(o, 2)], [2, 7]),
    lambda s, o: s.SequentialLR(o, [s.LambdaLR(o, lambda e: e / 3), s.CosineAnnealingWarmRestarts(o, 3)], [3]),
    lambda s, o: s.ChainedScheduler([s.ConstantLR(o), s.ExponentialLR(o, 0.9), s.CosineAnnealingLR(o, 20)]),
    lambda s, o: s.ChainedScheduler([s.SequentialLR(o, [s.ConstantLR(o), s.StepLR(o, 2)], [4]), s.StepLR(o, 3)]),
]
each_simple = pytest.mark.parametrize("make", [simple(*case) for case in SIMPLE], ids=[name for name, _ in SIMPLE])
each_scheduler = pytest.mark.parametrize("make", [simple(*case) for case in SIMPLE] + COMBINED)


def two_groups(lib, name="SGD"):
    a, b, _ = parameters(lib)
    return getattr(lib.optim, name)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.1)


def follow(scheduler, steps):
    """The rates and the groups' options now, and after each step."""

    def snapshot():
        groups = [sorted(group.items())[::-1] for group in scheduler.optimizer.state_dict()["param_groups"]]
        return scheduler.get_last_lr(), groups

    history = [snapshot()]
    for arguments in steps:
        scheduler.optimizer.step()
        scheduler.step(*arguments)
        history.append(snapshot())
    return history


@each_scheduler
@pytest.mark.parametrize("optimizer", ["SGD", "Adam"])
def test_rates_and_momenta_match(make, optimizer):
    agree(
        lambda lib: follow(make(lib.optim.lr_scheduler, two_groups(lib, optimizer)), [()] * 14), rtol=1e-12, atol=1e-15
    )


@each_simple
def test_stepping_to_a_given_epoch_matches(make):
    epochs = [(0,), (5,), (2,), (), (12,), (6.5,)]
    agree(lambda lib: follow(make(lib.optim.lr_scheduler, two_groups(lib)), epochs), rtol=1e-12, atol=1e-15)


@each_simple
def test_resuming_with_last_epoch_matches(make):
    def program(lib):
        optimizer = two_groups(lib)
        follow(make(lib.optim.lr_scheduler, optimizer), [()] * 5)
        return follow(make(lib.optim.lr_scheduler, optimizer, last_epoch=5), [()] * 5)

    agree(program, rtol=1e-12, atol=1e-15)


@each_scheduler
def test_checkpoints_cross_both_ways(make):
    expected = follow(make(torch.optim.lr_scheduler, two_groups(torch)), [()] * 12)[5:]
    for first, second in [(torch, facade), (facade, torch)]:
        scheduler, resumed = (make(lib.optim.lr_scheduler, two_groups(lib)) for lib in (first, second))
        follow(scheduler, [()] * 5)
        assert set(scheduler.state_dict()) == set(resumed.state_dict())
        resumed.optimizer.load_state_dict(scheduler.optimizer.state_dict())
        resumed.load_state_dict(copy.deepcopy(scheduler.state_dict()))
        assert_same(follow(resumed, [()] * 7), expected, rtol=1e-12, atol=1e-15)


@pytest.mark.parametrize(
    "options",
    [
        dict(patience=1),
        dict(patience=0, cooldown=2, factor=0.5, min_lr=[0.04, 0]),
        dict(mode="max", patience=1, threshold=0.2),
        dict(patience=0, threshold=0.6, threshold_mode="abs", eps=0.005),
    ],
)
def test_reducing_on_a_plateau_matches(options):
    def program(lib):
        scheduler = lib.optim.lr_scheduler.ReduceLROnPlateau(two_groups(lib), **options)
        metrics = [5, 4, 4, 4.5, lib.tensor(3.5), 6, 7, float("nan"), 7.5, 1, 1, 1, 1]
        return follow(scheduler, [(metric,) for metric in metrics]), sorted(scheduler.state_dict().items())

    agree(program)


def test_a_users_scheduler_works():
    def program(lib):
        class Noam(lib.optim.lr_scheduler._LRScheduler):
            def get_lr(self):
                return [base * min(self._step_count**-0.5, self._step_count / 8) for base in self.base_lrs]

        return follow(Noam(two_groups(lib)), [()] * 6)

    agree(program)


def test_a_nested_scheduler_starts_afresh_at_its_milestone():
    s, optimizer = facade.optim.lr_scheduler, facade.optim.SGD(parameters(facade), lr=1.0)
    inner = s.ChainedScheduler([s.ConstantLR(optimizer, 0.5, 2), s.ExponentialLR(optimizer, 0.5)])
    scheduler = s.SequentialLR(optimizer, [s.ConstantLR(optimizer, 0.1), inner], [2])
    assert [rates[0] for rates, _ in follow(scheduler, [()] * 4)] == [0.1, 0.1, 0.5, 0.25, 0.25]


@pytest.mark.parametrize("make", [simple("OneCycleLR", dict(max_lr=0.1, total_steps=9)), COMBINED[0]])
@pytest.mark.parametrize("kind", [float, facade.tensor])
def test_a_schedule_adds_no_compile_and_no_launch(make, kind):
    tiers.forget()
    lr = kind(0.1)
    optimizer = facade.optim.AdamW(parameters(facade)[:1], lr=lr)
    scheduler = make(facade.optim.lr_scheduler, optimizer)
    assert [cost(lambda: (train_step(optimizer), scheduler.step())) for _ in range(6)] == [(1, 1)] + [(0, 1)] * 5
    assert kind is float or (optimizer.param_groups[0]["lr"] is lr and lr.item() < 0.09)


@pytest.mark.parametrize("name", torch.optim.lr_scheduler.__all__)
def test_signatures_match(name):
    ours, theirs = (inspect.signature(getattr(lib.optim.lr_scheduler, name)).parameters for lib in (facade, torch))
    assert [(p.name, p.default) for p in ours.values()] == [(p.name, p.default) for p in theirs.values()]


@pytest.mark.parametrize(
    "program",
    [
        lambda s, o: s.StepLR(None, 1),
        lambda s, o: s.StepLR(o, 1, last_epoch=3),
        lambda s, o: s.LambdaLR(o, [abs]),
        lambda s, o: s.MultiplicativeLR(o, 0.5),
        lambda s, o: s.LinearLR(o, start_factor=0),
        lambda s, o: s.ConstantLR(o, factor=2),
        lambda s, o: s.CosineAnnealingWarmRestarts(o, 1.5),
        lambda s, o: s.CyclicLR(o, 0.1, 1, mode="square"),
        lambda s, o: s.OneCycleLR(o, 1),
        lambda s, o: follow(s.OneCycleLR(o, 1, total_steps=5), [()] * 6),
        lambda s, o: s.ReduceLROnPlateau(o, factor=1),
        lambda s, o: s.SequentialLR(o, [s.StepLR(o, 1)], [1]),
        lambda s, o: s.ChainedScheduler([s.ReduceLROnPlateau(o)]),
        lambda s, o: s.ChainedScheduler([s.StepLR(o, 1), s.StepLR(copy.deepcopy(o), 1)]),
    ],
)
def test_misuse_raises_pytorchs_error(program):
    both_raise(lambda lib: program(lib.optim.lr_scheduler, two_groups(lib)))


def test_stepping_before_the_optimizer_warns():
    with pytest.warns(UserWarning, match="before `optimizer.step"):
        facade.optim.lr_scheduler.StepLR(two_groups(facade), 1).step()
