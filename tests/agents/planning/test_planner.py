"""A user's planner works wherever an agent does."""

import numpy as np
import pytest
from playing import plain, rollout

import war_env
from war_env import AgentError, Rules
from war_env.envs.single import WarEnv
from war_env.envs.vector import WarVectorEnv

RULES = Rules.three_wars(max_turns=30)
MATCH = {"games": 12, "seed": 3, "rules": RULES}


@war_env.planner
def saver(knowledge):
    at_war = war_env.decode(knowledge.observe("table"), knowledge.rules).at_war
    return np.where(at_war, knowledge.masks.sum(1) - 1, 0)


@war_env.planner
def guesser(knowledge):
    """Its choice hangs on the redrawn cards and the coming shuffles."""
    worlds = knowledge.sample(1).step(0, 1).step(1, 0)
    return (worlds.observe(1).sum(1) * 100).astype(int) % 3


def test_it_plays_either_seat_as_the_agent_that_it_copies():
    for ours, theirs in (
        ((saver, "random"), ("saver", "random")),
        (("random", saver), ("random", "saver")),
    ):
        found, expected = (
            war_env.evaluate(*pair, per_game=True, **MATCH) for pair in (ours, theirs)
        )
        assert plain([found.results, found.turns]) == plain([expected.results, expected.turns])


def test_it_is_an_envs_opponent():
    envs = [WarEnv(opponent, RULES) for opponent in (saver, "saver")]
    for env in envs:
        env.reset(seed=0)
    assert plain(rollout(envs[0], 80)) == plain(rollout(envs[1], 80))


def test_its_games_repeat_in_evaluations_recordings_and_replays():
    one, two = (war_env.evaluate(guesser, "saver", num_threads=n, **MATCH) for n in (1, 2))
    assert one == two != war_env.evaluate(guesser, "saver", **MATCH | {"seed": 4})
    recording = war_env.record(guesser, "saver", **MATCH)
    assert recording.score == one.score
    assert set(recording.actions) == {0, 1, 2}
    game = war_env.replay(guesser, "saver", index=5, coach=guesser, **MATCH)
    np.testing.assert_array_equal(game.actions, recording.actions[recording.game == 5])
    np.testing.assert_array_equal(game.coach_probabilities.argmax(1), game.actions)


@pytest.mark.parametrize(
    ("plan", "message"),
    [
        (lambda knowledge: 1 / 0, "raised ZeroDivisionError"),
        (lambda knowledge: knowledge.sample(10**7), "the limit is 4,000,000"),
        (lambda knowledge: np.full(len(knowledge), 3), "returned a bad action"),
        (lambda knowledge: [0], r"shape \(4,\)"),
        (lambda knowledge: None, "returned a bad action"),
    ],
)
def test_one_that_fails_is_named_and_no_game_moves(plan, message):
    env = WarVectorEnv(4, war_env.make_agent(war_env.planner(plan), name="mine"))
    env.reset(seed=0)
    with pytest.raises(AgentError, match=f"agent 'mine' .*{message}"):
        env.step(np.zeros(4, int))
    assert [game.turns for game in env.games] == [0] * 4
