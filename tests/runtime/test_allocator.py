from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from facade.runtime import allocator


@pytest.fixture
def glibc(monkeypatch):
    monkeypatch.setattr(allocator, "_kept", 1 << 20)
    monkeypatch.setattr(allocator, "_glibc", Mock())
    return allocator._glibc()


def program(megabytes):
    usage = SimpleNamespace(temp_size_in_bytes=megabytes << 20, output_size_in_bytes=8, alias_size_in_bytes=8)
    return Mock(memory_analysis=lambda: usage)


def test_thresholds_rise_only_for_a_program_that_needs_more(glibc):
    for megabytes in (0, 100, 50):
        allocator.fitted(program(megabytes))
    assert [call.args[1] >> 20 for call in glibc.mallopt.call_args_list] == [101, 266]


def test_a_huge_program_gives_memory_back_instead(glibc):
    huge = program(1000)
    assert allocator.fitted(huge)(1, 2) is huge(1, 2)
    assert glibc.malloc_trim.call_count == 1 and not glibc.mallopt.called


@pytest.mark.parametrize("name, value", [("MALLOC_ARENA_MAX", "4"), ("GLIBC_TUNABLES", "glibc.malloc.top_pad=1")])
def test_a_users_own_settings_are_left_alone(monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    assert allocator._glibc.__wrapped__() is None
