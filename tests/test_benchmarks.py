"""The benchmarks import, and give the right verdicts. Nothing here is timed or trained."""

import ast
import importlib
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

BENCHMARKS = Path(__file__).parents[1] / "benchmarks"


@pytest.fixture(autouse=True)
def importable(monkeypatch):
    monkeypatch.syspath_prepend(BENCHMARKS)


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
    ("low", "score", "high", "met"),
    [(0.73, 0.735, 0.74, True), (0.72, 0.725, 0.73, False), (0.751, 0.756, 0.76, False)],
)
def test_an_attack_must_come_near_the_exact_value_and_never_clear_it(low, score, high, met):
    match = SimpleNamespace(score=score, interval=(low, high))
    assert importlib.import_module("calibration").is_calibrated(0.75, match, match) == met
