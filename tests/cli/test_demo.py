"""`war-env demo`."""

from pathlib import Path

import pytest
from commands import war_env_prints
from tiny_runs import RULES, contents

import war_env
from war_env.arena.reports.text import benchmark_text
from war_env.train.recipes.muon_ppo import MuonPPOSettings
from war_env.train.runs.folder import Run


@pytest.mark.slow
def test_it_trains_in_a_new_folder_and_benchmarks_that_agent(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("runs/demo").mkdir(parents=True)
    Path("runs/demo/agent.npz").write_text("an earlier one")
    printed = war_env_prints("demo", "--steps", 1, "--games", 20, "--rule", "max_turns=12")

    run = Run("runs/demo-2")
    assert run.settings() == MuonPPOSettings(steps=1, rules=RULES)
    agents = [war_env.make_agent(run.agent, name="trained"), *war_env.SIMPLE]
    assert benchmark_text(war_env.benchmark(agents, 20, 0, RULES)) in printed
    assert printed.endswith("The trained agent is runs/demo-2/agent.npz\n")
    assert contents(Path("runs/demo")) == {"agent.npz": b"an earlier one"}
