"""The command that retrains the champion, at a size that takes a moment."""

import pytest

from war_env import make_agent
from war_env.engine.rules import GAMES
from war_env.train.recipes import champion
from war_env.train.runs.folder import Run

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
    monkeypatch.delattr("war_env.train.ppo.algorithm.PPO.iterate")
    assert retrain(game) == stages
    assert (make_agent(stages[-1]).network.dense[0][0] == ours.dense[0][0]).all()


def test_another_games_folder_is_refused(retrain):
    retrain("three-wars")
    with pytest.raises(SystemExit, match="cannot be resumed"):
        retrain("arneson")
