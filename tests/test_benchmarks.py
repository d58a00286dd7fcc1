"""The verdicts that the champion's benchmark gives. Nothing here is timed or trained."""

import dataclasses
import importlib
from pathlib import Path

import pytest

import war_env


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[1] / "benchmarks")
    return importlib.import_module("champion")


@pytest.mark.parametrize(
    ("scores", "result", "met"),
    [
        ((0.42, 0.499), "not shown: every attack failed", False),
        ((0.42, 0.53), "53.0%", True),
        ((0.55, 0.51), "55.0%", False),
    ],
)
def test_a_budget_is_judged_by_its_best_attack_if_that_succeeded(benchmark, scores, result, met):
    attacks = {("champion-v1", 30, seed): score for seed, score in enumerate(scores)}
    attacks |= {("champion-v1", 100, 0): 0.58, ("champion-v0", 30, 0): 0.88}
    results = {
        benchmark.Attack("arneson", *attack): {"score": score, "limit_share": 0, "still_rising": 0}
        for attack, score in attacks.items()
    }
    judged = [row[1:] for row in benchmark.attack_rows("arneson", results) if row[2]]
    assert judged == [(result, "54% or less", met), ("58.0%", "60% or less", True)]


def test_a_kept_report_belongs_to_its_weights_and_settings(benchmark, tmp_path, monkeypatch):
    network, path = war_env.make_agent("champion-v1").network, tmp_path / "agent.npz"
    attack = benchmark.Attack("arneson", str(path), 30)
    network.save(path)
    digests = [attack.digest(), attack.digest()]
    dataclasses.replace(network, dense=tuple((-w, b) for w, b in network.dense)).save(path)
    digests.append(attack.digest())
    monkeypatch.setitem(benchmark.KINDS, "default", {"gamma": 0.5})
    assert digests[0] == digests[1] != digests[2] != attack.digest()
