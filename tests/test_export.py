import subprocess
import sys
from pathlib import Path

import pytest

import facade
from facade import export, nn
from tests.oracle import sample

TESTS = Path(__file__).parent


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.norm, self.head = nn.Embedding(7, 4), nn.BatchNorm1d(12), nn.Linear(12, 2)

    def forward(self, tokens):
        logits = self.head(self.norm(self.words(tokens).view(len(tokens), -1)))
        return {"logits": logits, "best": logits.argmax(1)}


def test_a_saved_module_runs_at_any_batch_size_in_a_process_without_its_source(tmp_path):
    model, tokens = Tagger().eval(), [[0, 1, 2], [3, 4, 5], [6, 6, 0]]
    program = export.export(model, (facade.tensor(tokens[:2]),))
    export.save(program, tmp_path / "tagger.pt2")
    code = (
        f"import facade, sys; print(*facade.export.load(sys.argv[1])(facade.tensor({tokens}))['logits'][:, 0].tolist())"
    )
    printed = subprocess.check_output([sys.executable, "-c", code, tmp_path / "tagger.pt2"], cwd=TESTS.parent)
    assert [*map(float, printed.split())] == pytest.approx(
        model(facade.tensor(tokens))["logits"][:, 0].tolist(), abs=1e-5
    )

    with pytest.raises(IndexError, match="index 9"):
        program(facade.tensor([[0, 0, 9]]))["best"].item()
    with pytest.raises(RuntimeError, match=r"\[batch, 3\]"):
        program(facade.tensor([[0, 0]]))


def test_a_module_that_mixes_examples_needs_a_fixed_batch():
    x = sample(facade, 3, 2)
    for mixing, example in [(nn.Softmax(0), x[:1]), (lambda x: x - x.mean(0), facade.zeros(2, 2))]:
        with pytest.raises(ValueError, match="mixes"):
            export.export(mixing, (example,))
    facade.testing.assert_close(export.export(nn.Softmax(0), (x,), dynamic_batch=False).module()(x), x.softmax(0))


def test_other_files_and_newer_versions_are_named(tmp_path):
    for contents, cause in [
        ({"a": 1}, "not an exported program"),
        ({"format": "facade.export", "version": 99}, "newer"),
    ]:
        facade.save(contents, tmp_path / "file")
        with pytest.raises(ValueError, match=cause):
            export.load(tmp_path / "file")


def test_format_version_1_still_opens():
    program = export.load(TESTS / "fixtures" / "linear-v1.pt2")
    assert program(facade.tensor([[1.0, 1.0], [2.0, 0.0], [0.0, 0.0]])).tolist() == [[3.5], [2.5], [0.5]]
