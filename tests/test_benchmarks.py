"""The benchmarks import, and give the right verdicts. Nothing here is timed or trained."""

import ast
import dataclasses
import importlib
from pathlib import Path

import numpy as np
import pytest

import war_env

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


@pytest.fixture
def benchmark():
    return importlib.import_module("champion")


@pytest.mark.parametrize("file", sorted(BENCHMARKS.glob("*.py")), ids=lambda file: file.name)
def test_all_that_a_benchmark_imports_from_war_env_is_there(file):
    """Many imports are inside functions, which only a run of the benchmark would reach."""
    importlib.import_module(file.stem)
    for node in ast.walk(ast.parse(file.read_text())):
        if isinstance(node, ast.ImportFrom) and node.module.startswith("war_env"):
            exec(ast.unparse(node), {})


@pytest.mark.parametrize(("rate", "met"), [(96, True), (94, False)])
def test_a_speed_beside_a_release_is_judged_by_its_median_ratio(rate, met):
    pairs = [[100, rate], [100, 50], [10, 20]]
    assert importlib.import_module("beside_release").speed_row("", pairs)[-1] == met


def test_a_digest_notices_a_changed_bit_type_or_shape():
    digest, ones = importlib.import_module("beside_release").digest, np.ones(4, np.float32)
    others = [np.nextafter(ones, 2), ones.view(np.int32), ones.reshape(2, 2)]
    assert digest([ones]) == digest([ones.copy()])
    assert len({digest([array]) for array in [ones, *others]}) == 4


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
