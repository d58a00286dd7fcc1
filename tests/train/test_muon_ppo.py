"""`muon-ppo`'s settings."""

import pytest
from tiny_runs import RULES, SMALL

from war_env import SIMPLE, InputError, Rules
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.training import train


@pytest.mark.parametrize(
    ("features", "changes", "chosen"),
    [
        ("", {}, ("float32", "torch")),
        ("avx2", {}, ("float32", "sparse")),
        ("avx2 avx512f", {"layers": (256, 64)}, ("float32", "sparse")),
        ("avx2", {"layers": (100,)}, ("float32", "torch")),
        ("avx2", {"critic_layers": (512,)}, ("float32", "torch")),
        ("avx2", {"threads": 4}, ("float32", "torch")),
        ("avx2 avx512bf16", {}, ("float32", "sparse")),
        ("avx2 avx512bf16", {"layers": (192,)}, ("bfloat16", "torch")),
        ("avx2 avx512bf16", {"layers": (192,), "precision": "float32"}, ("float32", "sparse")),
        ("avx2 avx512bf16", {"layers": (512,), "library": "sparse"}, ("float32", "sparse")),
        ("avx2 avx512bf16", {"precision": "bfloat16"}, ("bfloat16", "torch")),
        ("avx2 avx512bf16", {"module": "nets.py:Net"}, ("float32", "torch")),
        ("avx2 avx512bf16", {"device": "cuda"}, ("float32", "torch")),
        ("avx2", {"library": "onednn"}, ("float32", "torch")),  # as stored runs may name it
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


@pytest.mark.parametrize("preset", [{}, *MuonPPOSettings.presets.values()])
def test_the_mix_is_self_play_and_heuristics_with_no_stranger_or_champion(preset):
    settings = MuonPPOSettings().changed(preset)
    assert set(settings.opponents) == {"self", *SIMPLE, "counter"}
    assert 0 < settings.self_rows() < settings.num_envs
    assert not [*settings.idle(0)]


@pytest.mark.parametrize(("opponents", "rows"), [("saver", 0), ("self", 2048)])
def test_a_share_of_self_play_is_idle_without_a_mix(opponents, rows):
    settings = MuonPPOSettings(opponents=opponents)
    assert settings.self_rows() == rows
    assert not [*settings.idle(0)]
    (warning,) = settings.changed({"self_share": 0.8}).idle(0)
    assert "nothing uses self_share" in warning
    assert not [*settings.changed({"self_share": 0.8}).idle(1)], "a stored run has an old default"


@pytest.mark.slow
@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(
    "rules",
    [Rules.tiny(), Rules.three_wars(), Rules(hand_size=2), Rules(hand_size=5, face_down=0)],
)
def test_the_mix_trains_under_any_rules(rules, tmp_path):
    sizes = SMALL | {"steps": 1024, "num_envs": 31, "layers": 64}
    run = train(MuonPPOSettings(rules=rules, **sizes), tmp_path)
    assert run.steps_taken() >= 1024
