"""The command that retrains the champion, at a size that takes a moment."""

import pytest

from war_env import InputError, make_agent
from war_env.engine.rules import GAMES
from war_env.train import champion
from war_env.train.run_folder import Run

pytestmark = pytest.mark.usefixtures("no_plots")

BRIEF = {"steps": 64, "num_envs": 8, "n_steps": 4, "score_points": 1, "score_games": 2}


@pytest.fixture
def retrain(monkeypatch, tmp_path):
    for game, stages in champion.STAGES.items():
        monkeypatch.setitem(champion.STAGES, game, [stage | BRIEF for stage in stages])

    def command(game):
        monkeypatch.setattr("sys.argv", ["champion", "--game", game, "--out", str(tmp_path)])
        champion.main()
        return sorted(tmp_path.iterdir())

    return command


@pytest.mark.parametrize("game", champion.STAGES)
@pytest.mark.slow
def test_it_gives_a_network_of_the_champions_shape_and_is_not_redone(game, retrain, monkeypatch):
    stages = retrain(game)
    ours, shipped = (make_agent(spec, GAMES[game]).network for spec in (stages[-1], "champion-v1"))
    assert [each.shape for each, _ in ours.dense] == [each.shape for each, _ in shipped.dense]
    assert [Run(stage).settings().init for stage in stages] == ["", *map(str, stages[:-1])]

    # A seeded run that was done again would give the same weights.
    monkeypatch.delattr("war_env.train.muon.algorithm.PPO.iterate")
    assert retrain(game) == stages
    assert (make_agent(stages[-1]).network.dense[0][0] == ours.dense[0][0]).all()


def test_another_games_folder_is_refused(retrain):
    retrain("three-wars")
    with pytest.raises(SystemExit, match="cannot be resumed"):
        retrain("arneson")


@pytest.mark.slow
@pytest.mark.parametrize(("game", "refit_prior"), [("arneson", False), ("three-wars", True)])
def test_one_command_trains_champion_v2_and_then_refits_it_for_the_solver(
    game, refit_prior, monkeypatch, tmp_path
):
    for table in (champion.V2_STAGES, champion.SOLVER_STAGES):
        monkeypatch.setitem(table, game, [stage | BRIEF for stage in table[game]])
    last = make_agent(champion.retrain(game, tmp_path, "solver", refit_prior).agent).network
    v2 = champion.retrain(game, tmp_path, "champion-v2")
    before, shipped = make_agent(v2.agent).network, make_agent("champion-v2", GAMES[game]).network
    assert (before.layers, before.input_size) == (shipped.layers, shipped.input_size)
    assert before.critic.opponents == shipped.critic.opponents == ("self",)
    assert Run(tmp_path / "solver-round-1").read_record()["settings"]["init"] == str(v2.folder)
    assert 0 < abs(last.critic.dense[0][0] - before.critic.dense[0][0]).max() < 0.1
    assert (last.dense[0][0] != before.dense[0][0]).any() == refit_prior

    monkeypatch.delattr("war_env.train.muon.algorithm.PPO.iterate")
    again = make_agent(champion.retrain(game, tmp_path, "solver", refit_prior).agent).network
    assert (again.critic.dense[0][0] == last.critic.dense[0][0]).all()


def test_only_the_solver_has_a_prior_to_refit(tmp_path):
    with pytest.raises(InputError, match="give --agent solver"):
        champion.retrain("arneson", tmp_path, "champion-v2", refit_prior=True)
