import copy
import pickle

import pytest

import facade
from tests.oracle import sample


def test_a_function_comes_back_as_it_is():
    assert facade.compile(abs) is abs
    assert facade.compile(mode="reduce-overhead", fullgraph=True)(abs) is abs


def test_a_module_keeps_its_results_parameters_and_hooks():
    model, x = facade.nn.Linear(2, 2), sample(facade, 2)
    model.register_forward_hook(lambda module, args, output: output + 1)
    compiled = facade.compile(model)
    assert compiled(x).tolist() == model(x).tolist()
    assert compiled._orig_mod is model and compiled.weight is next(compiled.parameters()) is model.weight
    assert facade.compile(compiled) is compiled and facade.compile(model, disable=True) is model


def test_checkpoint_keys_have_pytorchs_prefix():
    assert list(facade.compile(facade.nn.Linear(1, 1)).state_dict()) == ["_orig_mod.weight", "_orig_mod.bias"]


@pytest.mark.parametrize("duplicate", [lambda m: m, copy.deepcopy, lambda m: pickle.loads(pickle.dumps(m))])
def test_attributes_and_the_mode_are_the_modules(duplicate):
    compiled = duplicate(facade.compile(facade.nn.Dropout(0.5).eval()))
    model = compiled._orig_mod
    assert not compiled.training
    compiled.p = 0.25
    assert compiled.train() is compiled and (model.training, model.p) == (True, 0.25)
    model.eval()
    del compiled.p
    assert not compiled.training and not hasattr(model, "p")


def test_what_cannot_be_honoured_is_refused():
    with pytest.raises(TypeError, match="a function or a Module"):
        facade.compile(3)
    with pytest.raises(NotImplementedError, match="backend"):
        facade.compile(abs, backend=lambda graph, inputs: graph)
