"""A container's limits, as `proclimits` reports them, come before the host's size."""

import os
from types import SimpleNamespace

import proclimits
import psutil
import pytest

from war_env.jit.threads import thread_count
from war_env.machine import cpu_count, memory_limit


@pytest.mark.parametrize(("quota", "cores"), [(None, 8), (0.25, 1), (2.5, 3), (64.0, 8)])
def test_a_cpu_quota_caps_the_cores(quota, cores, monkeypatch):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: range(8), raising=False)
    monkeypatch.setattr(os, "cpu_count", lambda: 8)
    monkeypatch.setattr(proclimits, "get_cpu_limit", lambda: quota)
    assert cpu_count() == thread_count(None) == cores


def test_a_memory_limit_comes_before_the_hosts_memory(monkeypatch):
    assert 0 < memory_limit() <= psutil.virtual_memory().total
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: None)
    assert memory_limit() == psutil.virtual_memory().total
    monkeypatch.setattr(proclimits, "get_memory_budget", lambda: SimpleNamespace(limit=2**30))
    assert memory_limit() == 2**30
