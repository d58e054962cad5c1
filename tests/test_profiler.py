import json

import pytest

import facade
from facade import profiler
from facade.runtime import tiers


def test_a_trace_names_modules_and_blocks(tmp_path):
    model = facade.nn.Linear(2, 3)
    with facade.autograd.profiler.profile(record_shapes=True) as trace, profiler.record_function("my block"):
        model(facade.ones(1, 2))
    assert {"my block", "nn.Linear [[1, 2]]"} <= {event.key for event in trace.key_averages()}
    assert "my block" in trace.key_averages().table(sort_by="self_cpu_time_total", row_limit=-1)
    trace.export_chrome_trace(tmp_path / "trace.json")
    assert json.loads((tmp_path / "trace.json").read_text())["traceEvents"]


def test_a_schedule_chooses_the_steps():
    seen = []
    plan = profiler.schedule(wait=1, warmup=1, active=2, repeat=2)

    def ready(trace):
        seen.append(sorted(event.key for event in trace.key_averages() if event.key.startswith("step ")))

    with profiler.profile(schedule=plan, on_trace_ready=ready) as trace:
        for step in range(12):
            with profiler.record_function(f"step {step}"):
                pass
            trace.step()
    assert seen == [["step 2", "step 3"], ["step 6", "step 7"]]


def test_explain_gives_each_cut_its_cause_and_line():
    with facade.explain() as report, tiers.forced("fused"):
        for size in (17, 19):
            facade.ones(size).cos().sum().item()
    first, second = str(report).splitlines()
    assert first.startswith(__file__) and "a value was read, so 3 operations ran as one program" in first
    assert "after 1 compilation. The first difference is" in second


def test_a_table_sorts_by_the_named_column_and_refuses_others():
    events = profiler.EventList([profiler.EventAverage("often", 10, 20.0), profiler.EventAverage("slow", 1, 5.0)])
    first = [events.table(sort_by=key).splitlines()[1].split()[0] for key in ("cuda_time_total", "cpu_time", "count")]
    assert first == ["often", "slow", "often"]
    with pytest.raises(AttributeError, match="cpu_time_totl"):
        events.table(sort_by="cpu_time_totl")
