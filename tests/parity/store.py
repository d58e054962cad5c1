"""Keeps outcomes between runs, one JSON object on each line, so that long runs can be resumed and merged."""

import json
from pathlib import Path

from tests.parity.harness import Outcome

PATH = Path(__file__).parents[2] / "build" / "parity.jsonl"


def save(outcomes):
    PATH.parent.mkdir(exist_ok=True)
    with PATH.open("a") as file:
        file.write("".join(json.dumps(vars(outcome)) + "\n" for outcome in outcomes))


def load():
    """The latest outcome for each entry, dtype, check, tier and sample limit."""
    outcomes = [Outcome(**json.loads(line)) for line in PATH.read_text().splitlines()] if PATH.exists() else []
    return {(o.name, o.dtype, o.check, o.tier, o.limit): o for o in outcomes}
