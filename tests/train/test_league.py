"""The league: who is in it, and how often each is met."""

import numpy as np
import pytest
from models import new_network
from tiny_runs import RULES, progress_in, tiny

from war_env import decode
from war_env.agents.heuristics.sparring import FAMILIES
from war_env.agents.loading import make_agents
from war_env.train.league import KEPT, SHARES, League
from war_env.train.run_folder import Run
from war_env.train.runs.loop import Trainer
from war_env.train.training import train


@pytest.fixture
def league():
    return League(make_agents(["random", "saver", "steady"], RULES), RULES)


def play(league, index, result, turns=200):
    for _ in range(100):
        league.record(index, result, turns)


def test_the_worst_matchups_are_met_most_and_none_is_dropped(league):
    for index, result in enumerate([1, -1, 0]):
        play(league, index, result)
    won, lost, drawn = league.weights()[:3]
    assert lost > 2 * drawn > 4 * won > 0
    assert sum(league.weights()) == pytest.approx(1)


@pytest.mark.parametrize("sparring_weight", [1, 5])
def test_each_kind_gets_its_share_of_the_steps_however_long_its_games(sparring_weight, tmp_path):
    settings = tiny("muon-ppo", league=True, sparring_weight=sparring_weight)
    league = Trainer(Run(tmp_path), settings, make_agents("saver", RULES), print).league
    for kind in ("past", "past", "exploiter"):
        league.admit(kind, len(league.members), new_network(RULES))
    play(league, 0, 1, turns=20)
    play(league, len(league.members) - 1, -1, turns=900)
    steps = np.array(league.weights()) * [member.turns for member in league.members]
    kinds = np.array([member.kind for member in league.members])
    shares = {kind: steps[kinds == kind].sum() / steps[0] * SHARES["given"] for kind in SHARES}
    assert shares == pytest.approx(SHARES | {"sparring": 0.15 * sparring_weight})


@pytest.mark.parametrize("kind", KEPT)
def test_a_newcomer_to_a_full_kind_replaces_the_easiest(league, kind):
    for steps in range(KEPT[kind]):
        league.admit(kind, steps, new_network(RULES))
    names = [member.name for member in league.members]
    easiest = names.index(f"{kind}-1")
    play(league, easiest, 1)
    league.admit(kind, 99, new_network(RULES))
    names[easiest] = f"{kind}-99"
    assert [member.name for member in league.members] == names
    assert [agent.name for agent in league.agents] == names


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize(
    ("algo", "exploiter_steps"), [("ppo", 64), ("ppo", 0), ("recurrent-ppo", 64), ("muon-ppo", 64)]
)
@pytest.mark.slow
def test_past_versions_and_exploiters_join_and_are_played(algo, exploiter_steps, tmp_path):
    schedule = {"snapshot_every": 1280, "exploiter_every": 1280, "exploiter_steps": exploiter_steps}
    run = train(tiny(algo, league=True, steps=2560, num_envs=32, **schedule), tmp_path)
    games = {member["name"]: member["games"] for member in progress_in(run.checkpoint)["league"]}
    joined = ["past-1280", "exploiter-1280"] if exploiter_steps else ["past-1280"]
    assert list(games) == ["saver", "random", *FAMILIES, *joined]
    assert all(games[name] for name in joined)
    assert sum(games.values()) == 32 * (2560 // 32 // RULES.max_turns)
    assert run.steps_taken() == 2560, "an exploiter's steps are not the learner's"


@pytest.mark.usefixtures("no_plots")
@pytest.mark.parametrize("algo", ["ppo", "muon-ppo"])
def test_an_opponent_keeps_its_state_from_update_to_update(algo, tmp_path):
    class Counting:
        wiped = midway = 0

        def predict(self, obs, state=None, episode_start=None):
            begun = decode(obs, RULES).turns_left < RULES.max_turns
            self.midway += begun.sum()
            self.wiped += (begun & episode_start).sum()
            return np.zeros(len(obs), int), 1

    opponent = Counting()
    train(tiny(algo, league=True, steps=768, num_envs=32), tmp_path, opponents=[opponent])
    assert opponent.midway > 100
    assert opponent.wiped == 0
