"""Uses each part of war-env that needs no extra. check_package.py runs this on a clean install."""

import importlib.util
import subprocess
import sys
from pathlib import Path

import gymnasium
import numpy as np

import war_env

assert importlib.util.find_spec("torch") is None, "torch came in without its extra"
assert "site-packages" in war_env.__file__, war_env.__file__

for name in ("ArnesonWar-v0", "ArnesonThreeWars-v0"):
    env = gymnasium.make(f"war_env:{name}", opponent="champion", render_mode="rgb_array")
    env.reset(seed=0)
    env.step(0)
    assert env.render().ndim == 3

for observation in ("memory", "recall", "table"):
    envs = gymnasium.make_vec("war_env:ArnesonWar-v0", num_envs=4, observation=observation)
    envs.reset(seed=0)
    assert len(envs.step(np.zeros(4, np.int64))[0]) == 4

short, tiny = war_env.Rules(max_turns=12), war_env.Rules.tiny().changed({"max_turns": 2})
assert war_env.evaluate("search", "counter", games=2, rules=short).games == 2
assert war_env.record("counter", "saver", games=2, rules=short).games == 2
assert "<script" in war_env.replay("steady", "saver", rules=short, coach="counter").to_html()
assert war_env.simulate(war_env.Rules.classic(), games=2).rounds.size == 2
war_env.solve(tiny, iterations=2).agent.save("solution.npz")
assert war_env.best_response(Path("solution.npz"), tiny).score >= 0.5
assert war_env.evaluate(war_env.mixture(["saver", "random"]), "saver", 2, rules=short).games == 2

recipes = "muon_ppo", "ppo", "maskable_ppo", "dqn", "recurrent_ppo"
programs = "arena.coverage", *(f"train.{name}" for name in (*recipes, "champion", "tune"))
for program in programs:
    help_ = [sys.executable, "-m", f"war_env.{program}", "--help"]
    assert "usage:" in subprocess.check_output(help_, text=True).lower(), program
