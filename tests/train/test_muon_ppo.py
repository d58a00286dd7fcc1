"""`muon-ppo`'s settings."""

import pytest
from tiny_runs import RULES

from war_env import InputError
from war_env.train.muon_ppo import MuonPPOSettings


@pytest.mark.parametrize(
    ("features", "changes", "chosen"),
    [
        ("sse4a", {}, ("float32", "torch")),
        ("avx2", {}, ("float32", "sparse")),
        ("avx2 avx512f", {"layers": (256, 64)}, ("float32", "sparse")),
        ("avx2", {"layers": (100,)}, ("float32", "torch")),
        ("avx2", {"critic_layers": (512,)}, ("float32", "torch")),
        ("avx2", {"threads": 4}, ("float32", "torch")),
        ("avx2 avx512f avx512bf16", {"library": "sparse"}, ("float32", "sparse")),
        ("avx2 avx512f avx512bf16 sse4a", {}, ("bfloat16", "torch")),
        ("avx2 avx512f sse4a", {"layers": (512,)}, ("float32", "onednn")),
        ("avx512f avx512bf16", {"device": "cuda"}, ("float32", "torch")),
        ("", {"precision": "bfloat16", "library": "onednn"}, ("bfloat16", "onednn")),
    ],
)
def test_the_arithmetic_follows_the_processor_unless_forced(features, changes, chosen, monkeypatch):
    found = dict.fromkeys(features.split(), True)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: found)
    assert tuple(MuonPPOSettings(**changes).arithmetic().values()) == chosen


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"opponents": "self", "num_envs": 7}, "must be even: use 8"),
        ({"opponents": "self,saver", "num_envs": 2}, "num_envs of 3 or more"),
        ({"self_share": 0.5}, "give --opponent self beside another"),
        ({"opponents": "self", "self_share": 0.5}, "give --opponent self beside another"),
        ({"precision": "half"}, "precision must be one of"),
        ({"library": "mine"}, "library must be one of"),
        ({"library": "sparse", "layers": 100}, "multiples of 64"),
        ({"library": "sparse", "precision": "bfloat16"}, "needs the CPU, float32"),
        ({"library": "sparse", "device": "cuda"}, "needs the CPU"),
        ({"learn_share": 0}, "learn_share must be a number from 0.01 to 1"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        MuonPPOSettings(rules=RULES).changed(changes)
