"""`war-env demo`."""

from pathlib import Path

import pytest
from commands import war_env_prints
from tiny_runs import RULES, contents

import war_env
from war_env.arena.report_text import evaluation_text, grade_text
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run


@pytest.mark.slow
def test_it_trains_in_a_new_folder_and_scores_that_agent_under_rules_without_a_suite(
    tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    Path("runs/demo").mkdir(parents=True)
    Path("runs/demo/agent.npz").write_text("an earlier one")
    printed = war_env_prints("demo", "--steps", 1, "--games", 20, "--rule", "max_turns=12")

    run = Run("runs/demo-2")
    assert run.settings() == MuonPPOSettings(steps=1, rules=RULES)
    trained = war_env.make_agent(run.agent, name="trained")
    matches = [war_env.evaluate(trained, name, 20, 0, RULES) for name in war_env.SIMPLE]
    assert f"no suite, so there is no grade.\n\n{evaluation_text(matches)}" in printed
    assert printed.endswith("The trained agent is runs/demo-2/agent.npz\n")
    assert contents(Path("runs/demo")) == {"agent.npz": b"an earlier one"}


@pytest.mark.slow
def test_it_ends_with_its_agents_grade_on_one_screen(tmp_path):
    out = tmp_path / "run"
    printed = war_env_prints(
        "demo", "--steps", 1, "--games", 4, "--game", "three-wars", "--out", out
    )
    found = war_env.grade(war_env.make_agent(out, name="trained"), games=4, rules="three-wars")
    assert printed.endswith(f"{grade_text([found])}\n\nThe trained agent is {out}/agent.npz\n")
    assert len(grade_text([found]).splitlines()) < 20
