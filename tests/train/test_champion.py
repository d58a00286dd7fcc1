"""The command that trains a champion or the solver's critic, at a size that takes a moment."""

import pytest

from war_env import make_agent
from war_env.engine.rules import GAMES
from war_env.train import champion
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.run_folder import Run

pytestmark = pytest.mark.usefixtures("no_plots")

BRIEF = {"steps": 64, "num_envs": 8, "n_steps": 4, "score_points": 1, "score_games": 2}


@pytest.fixture
def command(monkeypatch, tmp_path):
    presets = MuonPPOSettings.presets
    monkeypatch.setitem(presets, "champion", presets["champion"] | BRIEF)
    for game, rounds in champion.SOLVER_ROUNDS.items():
        monkeypatch.setitem(champion.SOLVER_ROUNDS, game, [each | BRIEF for each in rounds])

    def run(*words):
        monkeypatch.setattr("sys.argv", ["champion", "--out", str(tmp_path), *words])
        champion.main()

    return run


@pytest.mark.slow
def test_it_trains_the_preset_once_and_for_one_game(command, monkeypatch, tmp_path):
    command("--game", "three-wars")
    agent = make_agent(tmp_path)
    assert (agent.rules, agent.observation) == (GAMES["three-wars"], "recall")

    # A seeded run that was done again would give the same weights.
    monkeypatch.delattr("war_env.train.muon.algorithm.PPO.iterate")
    command("--game", "three-wars")
    assert (make_agent(tmp_path).network.dense[0][0] == agent.network.dense[0][0]).all()
    with pytest.raises(SystemExit, match="cannot be resumed"):
        command("--game", "arneson")


@pytest.mark.slow
@pytest.mark.parametrize(("game", "flags"), [("arneson", []), ("three-wars", ["--refit-prior"])])
def test_it_refits_champion_v2_for_the_solver(game, flags, command, monkeypatch, tmp_path):
    command("--agent", "solver", "--game", game, *flags)
    rounds = sorted(tmp_path.iterdir())
    starts = [Run(each).read_record()["settings"]["init"] for each in rounds]
    assert starts == ["champion-v2", *map(str, rounds[:-1])]
    last, before = (make_agent(each, GAMES[game]).network for each in (rounds[-1], "champion-v2"))
    assert 0 < abs(last.critic.dense[0][0] - before.critic.dense[0][0]).max() < 0.1
    assert (last.dense[0][0] != before.dense[0][0]).any() == bool(flags)

    monkeypatch.delattr("war_env.train.muon.algorithm.PPO.iterate")
    command("--agent", "solver", "--game", game, *flags)
    assert (make_agent(rounds[-1]).network.critic.dense[0][0] == last.critic.dense[0][0]).all()


def test_only_the_solver_has_a_prior_to_refit(command):
    with pytest.raises(SystemExit, match="give --agent solver"):
        command("--refit-prior")
