import copy
import gc
import pickle
import weakref
from collections import OrderedDict

import pytest

import facade
from facade import nn
from tests.modules.twins import seeded
from tests.oracle import agree, both_raise, sample


def model(lib):
    net = lib.nn.Module()
    net.scale = lib.nn.Parameter(lib.ones(2))
    net.first, net.second = lib.nn.Linear(2, 2), lib.nn.Linear(2, 2, bias=False)
    net.second.weight = net.first.weight
    net.again = net.first
    net.blocks = lib.nn.ModuleList([lib.nn.BatchNorm1d(2), lib.nn.ReLU(), lib.nn.ReLU()])
    net.count = lib.nn.Buffer(lib.tensor(3))
    net.scratch = lib.nn.Buffer(lib.zeros(1), persistent=False)
    net.register_buffer("absent", None)
    return seeded(lib, net)


def test_members_are_listed_as_in_pytorch():
    def program(lib):
        net = model(lib)
        listings = [net.named_parameters, net.named_buffers, net.named_modules]
        names = [[name for name, _ in each(remove_duplicate=once)] for each in listings for once in (True, False)]
        visited = []
        net.apply(lambda module: visited.append(type(module).__name__))
        own = dict(net.named_parameters("top", recurse=False))
        return names, visited, own, list(dict(net.named_children())), dict(net.state_dict()), repr(net)

    agree(program)


def test_assignment_moves_a_name_between_tables():
    def program(lib):
        net, seen = lib.nn.Module(), []
        for value in (lib.nn.Buffer(lib.ones(1)), lib.zeros(1), lib.nn.ReLU(), None, lib.nn.Parameter(lib.ones(1))):
            net.x = value
            seen.append([net.x is value, *("x" in t for t in (vars(net), net._buffers, net._modules, net._parameters))])
        del net.x
        return seen, hasattr(net, "x")

    agree(program)


def test_direct_writes_to_the_tables_show_at_once():
    layer, other = nn.Linear(2, 2), facade.ones(2, 2)
    assert layer.weight is layer.weight
    layer._parameters["weight"] = other
    assert layer.weight is other and copy.copy(layer).weight is other
    layer._buffers["weight"] = layer._parameters.pop("weight")
    assert layer.weight is other
    layer._buffers = {}
    assert not hasattr(layer, "weight") and "weight" not in dir(layer) and not hasattr(nn.Linear, "weight")


def test_subclasses_can_intercept_members_that_their_base_has_looked_up():
    class Doubled(nn.Linear):
        def __getattr__(self, name):
            return super().__getattr__(name) * (2 if name == "bias" else 1)

    class Defaults:
        bias = "default"

    class Mixed(nn.Linear, Defaults):
        pass

    assert nn.Linear(1, 1).bias is not None
    layer = Doubled(1, 1)
    assert layer.bias.item() == layer.bias.item() == 2 * layer._parameters["bias"].item()
    assert Mixed.bias == "default"


@pytest.mark.parametrize(
    "misuse",
    [
        lambda lib, net: setattr(net, "scale", lib.ones(2)),
        lambda lib, net: setattr(net, "first", 3),
        lambda lib, net: setattr(net, "count", 3),
        lambda lib, net: net.register_buffer("scale", lib.ones(1)),
        lambda lib, net: net.register_parameter("a.b", None),
        lambda lib, net: net.add_module("x", lambda x: x),
        lambda lib, net: net.get_submodule("blocks.7"),
        lambda lib, net: net.get_parameter("count"),
        lambda lib, net: net.get_buffer("scale"),
        lambda lib, net: net.set_submodule("blocks.x", lib.nn.ReLU(), strict=True),
        lambda lib, net: net.to(lib.int64),
        lambda lib, net: net.train("yes"),
        lambda lib, net: net(1),
        lambda lib, net: net.load_state_dict([]),
        lambda lib, net: net.load_state_dict({}),
        lambda lib, net: net.load_state_dict({"scale": lib.ones(3)}, strict=False),
        lambda lib, net: net.load_state_dict({"scale": [1.0, 2.0]}, strict=False),
        lambda lib, net: setattr(object.__new__(lib.nn.Module), "x", net),
        lambda lib, net: object.__new__(lib.nn.ReLU)(1),
    ],
)
def test_misuse_raises(misuse):
    both_raise(lambda lib: misuse(lib, model(lib)))


def test_conversion_keeps_parameters_and_converts_their_gradients():
    def program(lib):
        net = model(lib)
        weight = net.get_parameter("first.weight")
        net.first(sample(lib, 2)).sum().backward()
        grad = weight.grad
        net.to("cpu", lib.float64)
        return net.second.weight is weight, weight.grad is grad, grad, dict(net.state_dict()), net.half().scale

    agree(program)


def test_zero_grad_and_freezing():
    layer = nn.Linear(2, 1)
    layer(facade.ones(2)).backward()
    layer.zero_grad(set_to_none=False)
    assert layer.bias.grad.tolist() == [0]
    layer.zero_grad()
    assert layer.bias.grad is None and not layer.requires_grad_(False)(facade.ones(2)).requires_grad


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda net: pickle.loads(pickle.dumps(net))])
def test_a_copy_is_independent_and_keeps_ties(duplicate):
    net = model(facade)
    net.layer = nn.TransformerEncoderLayer(2, 1, 2)
    twin = duplicate(net)
    assert twin.second.weight is twin.first.weight and type(twin.scale) is nn.Parameter and repr(twin) == repr(net)
    twin.first.weight.data.zero_()
    assert net.first.weight.any() and list(twin.state_dict()) == list(net.state_dict())


def test_loading_reports_keys_and_copies_or_assigns():
    def program(lib):
        net, value = model(lib), sample(lib, 2, dtype="float64")
        scale = net.scale
        extras = dict.fromkeys(["nope", "first.nope", "first.bias.x", "scratch", "absent", "blocks"], value)
        keys = net.load_state_dict({"scale": value, **extras}, strict=False)
        copied = net.scale is scale, net.scale.clone()
        net.load_state_dict({"scale": value}, strict=False, assign=True)
        return repr(keys), copied, net.scale is scale, net.scale, net.scale.requires_grad

    agree(program)


def test_a_state_dict_aliases_the_model():
    layer = nn.Linear(1, 1)
    state = layer.state_dict()
    nn.init.ones_(layer.bias)
    assert state["bias"].item() == 1 and layer.state_dict(keep_vars=True)["bias"] is layer.bias


def test_state_hooks_and_extra_state():
    def program(lib):
        class Noted(lib.nn.Linear):
            def get_extra_state(self):
                return "note"

            def set_extra_state(self, state):
                log.append(state)

        log, net = [], lib.nn.Sequential(Noted(1, 1))
        net[0].register_state_dict_pre_hook(lambda module, prefix, keep_vars: log.append(prefix))
        net[0].register_state_dict_post_hook(lambda module, state, prefix, meta: state.update(b=state.pop("0.bias")))
        net.register_load_state_dict_pre_hook(lambda module, state, *rest: state.update({"0.bias": state.pop("b")}))
        net.register_load_state_dict_post_hook(lambda module, keys: log.append(repr(keys)))
        state = net.state_dict()
        net.load_state_dict(state)
        return log, list(state), list(state._metadata)

    agree(program)


def test_a_model_is_freed_without_the_collector():
    gc.disable()
    try:
        net = nn.Sequential(nn.LazyLinear(2), nn.utils.parametrizations.weight_norm(nn.Linear(2, 2)), nn.LazyLinear(1))
        net[1].register_full_backward_hook(lambda *args: None)
        net[:2](facade.ones(2)).sum().backward()
        references = [weakref.ref(part) for part in (*net.modules(), *net.parameters())]
        del net
        assert not any(reference() is not None for reference in references)
    finally:
        gc.enable()


def test_a_parameter_subclass_can_override_new():
    class Tagged(nn.Parameter):
        def __new__(cls, data, tag):
            self = super().__new__(cls, data, requires_grad=False)
            self.tag = tag
            return self

    layer = nn.Module()
    layer.weight = Tagged(facade.ones(1), "frozen")
    assert [(p.tag, p.requires_grad) for p in copy.deepcopy(layer).parameters()] == [("frozen", False)]


def test_sequences_of_modules_edit_like_lists():
    def program(lib):
        parts = [lib.nn.Flatten(n) for n in range(5)]
        named = lib.nn.Sequential(OrderedDict(a=parts[0], b=parts[1], c=parts[2]))
        seen = [repr(named[1:]), repr(named + named), repr(2 * named)]
        for items in (lib.nn.Sequential(*parts[:3]), lib.nn.ModuleList(parts[:3])):
            items.insert(1, parts[3])
            items.append(parts[4])
            items[-2] = parts[4]
            seen += [repr(items), repr(items.pop(0)), repr(items[::2])]
            del items[:2]
            items += items[:1]
            seen.append(repr(items))
        return seen

    agree(program)
    both_raise(lambda lib: lib.nn.Sequential(lib.nn.ReLU())[1])
    both_raise(lambda lib: lib.nn.ModuleList(lib.nn.ReLU()))


def test_dicts_and_parameter_containers():
    def program(lib):
        modules = lib.nn.ModuleDict({"b": lib.nn.ReLU(), "a": lib.nn.Tanh()})
        modules.update([("c", lib.nn.Sigmoid())])
        listed = lib.nn.ParameterList([lib.ones(2, 3), "text"]).append(lib.nn.Parameter(lib.zeros(1)))
        keyed = lib.nn.ParameterDict({"b": lib.ones(1), "a": lib.ones(2), "c": None})
        return [
            *map(repr, (modules.pop("b"), modules, listed, listed[1:], keyed, keyed | {"d": 1})),
            (dict(listed.state_dict()), listed[-1], keyed.popitem(), list(keyed.copy()), keyed.get("z", 4)),
        ]

    agree(program)
