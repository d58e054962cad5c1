"""The pretrained examples give PyTorch's logits. These tests download the models."""

from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import facade

pytestmark = pytest.mark.slow


def example(name, lib):
    source = (Path(__file__).parents[1] / "examples" / f"pretrained_{name}.py").read_text()
    scope = {"__name__": name}
    exec(source.replace("facade", lib.__name__), scope)
    return SimpleNamespace(**scope)


def largest_difference(ours, theirs):
    difference = np.abs(ours - theirs).max()
    print(f"largest difference: {difference:.2g}, among logits up to {np.abs(theirs).max():.3g}")
    return difference


def test_gpt2_gives_pytorchs_logits_and_text_without_recompiling():
    def run(lib):
        gpt2 = example("gpt2", lib)
        model, tokenizer = gpt2.pretrained()
        prompt = tokenizer.encode("One, two, three, four, five,").ids
        with lib.no_grad():
            logits = model(lib.tensor([prompt])).numpy()
        steps = [(token, facade.stats().compiles) for token in gpt2.generate(model, prompt, 6, top_k=1)]
        assert steps[2][1] == steps[-1][1]
        return logits, tokenizer.decode([token for token, _ in steps])

    (ours, our_text), (theirs, their_text) = run(facade), run(torch)
    assert largest_difference(ours, theirs) < 1e-3
    assert our_text == their_text and our_text.startswith(" six, seven")


def test_resnet_gives_pytorchs_logits():
    def run(lib):
        resnet = example("resnet", lib)
        with lib.no_grad():
            return resnet.pretrained()(resnet.photograph()).numpy()

    assert largest_difference(run(facade), run(torch)) < 1e-3
