from xml.etree import ElementTree

import facade
from facade import nn
from facade.viz import module_html


def parsed(module):
    return ElementTree.fromstring(module_html(module))


def text_of(element):
    return " ".join("".join(element.itertext()).split())


def summaries(module):
    return [text_of(summary) for summary in parsed(module).iter("summary")]


def test_the_tree_has_shapes_and_counts_and_only_its_root_is_open():
    model = nn.Sequential(nn.Linear(100, 20), nn.ReLU(), nn.BatchNorm1d(20).requires_grad_(False))
    before = facade.stats()
    assert summaries(model)[:2] == [
        "Sequential 2,060 parameters, 40 frozen",
        "0: Linear(in_features=100, out_features=20, bias=True) 2,020 parameters",
    ]
    text = text_of(parsed(model))
    assert all(row in text for row in ("weight: float32[20, 100]", "1: ReLU", "running_mean: float32[20] buffer"))
    assert ["open" in details.attrib for details in parsed(model).iter("details")] == [True, False, False]
    assert facade.stats() == before


def test_repeated_layers_are_shown_once_and_tied_parameters_count_once():
    layers = nn.ModuleList(nn.Linear(2, 2, bias=False) for _ in range(50))
    layers[1].weight = layers[0].weight
    assert summaries(layers) == [
        "ModuleList 196 parameters",
        "0–49: 50 × Linear(in_features=2, out_features=2, bias=False) 4 parameters",
    ]


def test_lazy_and_circular_modules_can_be_shown():
    model = nn.Sequential(nn.LazyLinear(3))
    model[0].owner = model
    text = text_of(parsed(model))
    assert "weight: uninitialized" in text and "owner: Sequential contains itself" in text


def test_names_stay_text():
    markup = '<img src="x" onerror="alert(1)"/>'
    child = type(markup, (nn.Module,), {"extra_repr": lambda self: markup})()
    child.register_parameter(markup, nn.Parameter(facade.ones(1)))
    child.register_buffer(markup + "2", facade.ones(1))
    tree = parsed(nn.ModuleDict({markup: child}))
    assert not list(tree.iter("img")) and text_of(tree).count(markup) == 5
