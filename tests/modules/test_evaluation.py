import pytest

import facade
from facade import nn
from facade.modules.evaluation import eval


@pytest.fixture
def net():
    net = nn.Sequential(nn.Dropout(), nn.BatchNorm1d(2))
    net[1].eval()
    return net


def flags(net):
    return [facade.is_grad_enabled(), *(module.training for module in net.modules())]


OUTSIDE, INSIDE = [True, True, True, False], [False] * 4


def test_a_block_gives_each_submodule_its_own_flag_back_even_after_an_error(net):
    other = nn.Dropout()
    with pytest.raises(KeyError), eval(net, other, net[0]):
        assert flags(net) == INSIDE and not other.training
        raise KeyError
    assert flags(net) == OUTSIDE and other.training


def test_a_decorator_takes_given_modules_or_those_among_the_arguments(net):
    assert eval(net)(lambda: flags(net))() == eval(flags)(net) == eval(flags)(net=net) == INSIDE
    assert flags(net) == OUTSIDE


def test_a_decorated_method_evaluates_its_own_module():
    class Net(nn.Module):
        @eval
        def predict(self):
            return flags(self)

    assert Net().predict() == [False, False]


def test_a_generator_is_evaluating_only_while_it_runs(net):
    @eval
    def watch(model):
        yield flags(model)

    assert [(inside, flags(net)) for inside in watch(net)] == [(INSIDE, OUTSIDE)]


def test_an_overridden_train_sees_both_switches():
    class Merging(nn.Module):
        def train(self, mode=True):
            log.append(mode)
            return super().train(mode)

    log = []
    with eval(nn.Sequential(Merging())):
        assert log == [False]
    assert log == [False, True]


def test_only_modules_are_accepted(net):
    with pytest.raises(TypeError, match="takes Modules"):
        eval([net])
