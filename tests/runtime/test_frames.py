"""Busy code must not map a chunk of CPython's stack for each call, however deep the user's own stack is."""

import resource

import pytest

import facade
from facade.runtime import frames

# Frames of `at_depth` take over 80 bytes, so this passes the end of a chunk from anywhere.
DEPTHS = range(210)


def at_depth(depth, action):
    return at_depth(depth - 1, action) if depth else action()


def page_faults(action):
    before = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
    action()
    return resource.getrusage(resource.RUSAGE_SELF).ru_minflt - before


def most_faults(prepare):
    """At the worst depth. The best of three leaves out what the heap and other threads add."""

    def faults_at(depth):
        action = prepare()
        return page_faults(lambda: at_depth(depth, action))

    return max(next((n for n in map(faults_at, [depth] * 3) if n < 100), 100) for depth in DEPTHS)


def test_a_roomy_function_passes_on_arguments_results_and_errors():
    rounded = frames.roomy(round)
    assert rounded(1.26, ndigits=1) == 1.3
    with pytest.raises(TypeError, match="__round__"):
        rounded("1")


def test_a_roomy_function_calls_others_at_no_cost_in_pages():
    def busy():
        for _ in range(500):
            at_depth(20, int)

    assert most_faults(lambda: frames.roomy(busy)) < 100


def test_a_long_graph_on_numpy_costs_no_page_for_each_call():
    def prepare():
        counts = facade.zeros(9, 9)
        for i in range(120):
            counts[i % 9, i % 7] += 1
        return counts.tolist

    before = facade.stats().compiles
    assert most_faults(prepare) < 100
    assert facade.stats().compiles == before
