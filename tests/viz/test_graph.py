import gc
import re
import sys
import weakref
from xml.etree import ElementTree

import pytest

import facade
from facade import nn
from facade.viz import graph

SVG = "{http://www.w3.org/2000/svg}"


def boxes(picture):
    """The lines of each box, read back from the SVG."""
    groups = ElementTree.fromstring(picture.svg).iter(f"{SVG}g")
    return [[text.text for text in group.iter(f"{SVG}text")] for group in groups]


def arrows(picture):
    rows = str(picture).splitlines()
    return {(rows[int(source)].split()[1], row.split()[1]) for row in rows for source in re.findall(r"←#(\d+)", row)}


def test_a_picture_has_shapes_names_and_attributes_and_runs_no_work():
    model = nn.Sequential(nn.Conv2d(1, 4, 3, stride=2), nn.LeakyReLU(0.25))
    loss = model(facade.ones(2, 1, 9, 9)).sum()
    before = facade.stats()
    picture = graph(loss, model)
    found = {lines[0]: lines[1:] for lines in boxes(picture)}
    assert found["0.weight"] == ["float32[4, 1, 3, 3]"]
    assert {"stride=(2, 2)", "input: float32[2, 1, 9, 9]", "→ float32[2, 4, 4, 4]"} <= {*found["ConvolutionBackward0"]}
    assert "negative_slope=0.25" in found["LeakyReluBackward0"]
    assert arrows(picture) == {
        ("0.weight", "ConvolutionBackward0"),
        ("0.bias", "ConvolutionBackward0"),
        ("ConvolutionBackward0", "LeakyReluBackward0"),
        ("LeakyReluBackward0", "SumBackward0"),
    }
    assert facade.stats() == before
    loss.backward()
    assert graph(loss.grad_fn, model).svg == picture.svg


def test_a_custom_function_shows_its_context_without_reading_it():
    class Scale(facade.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            ctx.factor, ctx.kept, ctx.table = 3, [x * 2], {"x": x * 2}
            return x * 3

    y = Scale.apply(facade.ones(2, requires_grad=True))
    before = facade.stats()
    assert ["ScaleBackward", "factor=3", "kept=(float32[2],)", "table=<dict>", "→ float32[2]"] in boxes(graph(y))
    assert facade.stats() == before


def test_every_kind_of_node_can_be_drawn():
    x = facade.ones(4, 4, requires_grad=True)
    y = facade.cat(nn.functional.dropout(x).split(2)) * 1
    y[1:, 0] = facade.jit.traced(facade.sin)(x[0, 1:]) + facade.wrap_jax(lambda a: a * 2)(x[0, 0])
    (slope,) = facade.autograd.grad(y.max(1).values.square().sum(), x, create_graph=True)
    picture = graph([slope, y, x], {"x": x}, max_nodes=100)
    assert {"x", "CatBackward0", "CopySlices"} <= {lines[0] for lines in boxes(picture)}


@pytest.mark.parametrize("name", ['<script>alert("x")</script>', r"a\N\G\n\\", "&amp; &#60; & -->", "}] ; é 名"])
def test_names_stay_text(name):
    x = facade.ones(1, requires_grad=True)
    assert [name, "float32[1]"] in boxes(graph(x * 2, {name: x}))


def test_unprintable_and_long_names_are_tamed():
    x, y = facade.ones(1, requires_grad=True), facade.ones(1, requires_grad=True)
    titles = [lines[0] for lines in boxes(graph(x * y, {"a\0\n\ud800": x, "b" * 500 + ".weight": y}))]
    assert "a\ufffd\ufffd\ufffd" in titles and any(t.endswith("b.weight") and len(t) < 50 for t in titles)


def test_a_deep_model_is_folded_by_submodule():
    model = nn.Sequential(*(nn.Sequential(nn.Linear(2, 3), nn.Tanh(), nn.Linear(3, 2)) for _ in range(12)))
    found = boxes(graph(model(facade.ones(1, 2)).sum(), model, max_nodes=20))
    assert [lines[0] for lines in found] == [*map(str, range(12)), "SumBackward0"]
    assert {"3 operations", "1 × TanhBackward0", "17 parameters", "→ float32[1, 2]"} <= {*found[5]}


@pytest.mark.parametrize("limit", [1, 2, 5, 40])
def test_long_and_wide_graphs_are_folded_to_the_limit_and_lose_no_operation(limit):
    y = facade.stack([facade.ones((), requires_grad=True) for _ in range(100)])
    for _ in range(3000):
        y = y * 1.0
    titles = [lines[0] for lines in boxes(graph(y, max_nodes=limit))]
    counts = [int(t.split()[0].replace(",", "")) if t.endswith("operations") else t != "leaf" for t in titles]
    assert len(titles) <= limit and sum(counts) == 3001


def test_a_picture_keeps_nothing_alive():
    y = facade.ones(1, requires_grad=True) * 2
    picture, node = graph(y), weakref.ref(y.grad_fn)
    gc.disable()
    try:
        del y
        assert node() is None and len(boxes(picture)) == 2
    finally:
        gc.enable()


def test_a_picture_is_saved_as_svg(tmp_path):
    picture = graph(facade.ones(1, requires_grad=True).exp())
    picture.save(tmp_path / "a.svg")
    assert (tmp_path / "a.svg").read_text(encoding="utf-8") == picture.svg
    with pytest.raises(ValueError, match=r"must end in \.svg"):
        picture.save(tmp_path / "a.png")


def test_without_the_layout_library_a_picture_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "pygraphviz", None)
    picture = graph(facade.ones(1, requires_grad=True).exp())
    assert picture._repr_svg_() is None and "pygraphviz" in repr(picture) and "ExpBackward0" in repr(picture)
    with pytest.raises(ImportError, match="viz"):
        _ = picture.svg


def test_bad_arguments_are_named():
    x = facade.ones(1, requires_grad=True)
    with pytest.raises(ValueError, match="does not require gradients"):
        graph(x.detach())
    with pytest.raises(TypeError, match="not float"):
        graph(1.5)
    with pytest.raises(TypeError, match="Module or a dict"):
        graph(x, [x])
    with pytest.raises(ValueError, match="max_nodes"):
        graph(x, max_nodes=0)
