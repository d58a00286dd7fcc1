"""What the six simple heuristics play."""

import gymnasium as gym
import numpy as np
import pytest
from plain_war import rank
from playing import IDS

import war_env
from war_env import Game, Rules, make_agent

IN_PEACE = {
    "highest": lambda ranks: len(ranks) - 1,
    "lowest": lambda ranks: 0,
    "saver": lambda ranks: 0,
    "steady": lambda ranks: (len(ranks) - 1) // 2,
    "cashier": lambda ranks: int(len(ranks) >= 3 and ranks[1] >= 11),
}


def expected_slot(name, game, seat):
    ranks = [rank(card) for card in game.hand(seat)]
    return len(ranks) - 1 if game.at_war and name != "lowest" else IN_PEACE[name](ranks)


def test_simple_names_the_six():
    assert list(war_env.SIMPLE) == ["random", *IN_PEACE]


@pytest.mark.parametrize("hand_size", range(1, 6))
@pytest.mark.parametrize("name", IN_PEACE)
def test_a_simple_heuristic_plays_its_rule_in_an_env_and_through_predict(name, hand_size):
    rules = Rules(hand_size=hand_size, suits=2, max_turns=60)
    env, agent = gym.make(IDS[0], opponent=name, rules=rules), make_agent(name, rules)
    env.reset(seed=0)
    met = set()
    for turn in range(300):
        game = env.unwrapped.game
        slot = expected_slot(name, game, 1)
        met.add((game.at_war, len(game.hand(1)) == hand_size))
        assert agent.predict(game.observe(1))[0] == slot
        _, _, over, _, info = env.step(hand_size - 1 if turn % 3 else 0)
        assert info["opponent_action"] == slot
        if over:
            env.reset()
    assert {(False, True), (True, True)} <= met


@pytest.mark.parametrize(
    ("hand", "slot"), [("2C 10C AC", 0), ("2C JC QC", 1), ("AC AD AH", 1), ("QC AC", 0)]
)
def test_cashier_needs_three_cards_and_a_jack(hand, slot):
    game = Game(deal=(hand.split(), ["5D"]))
    assert make_agent("cashier").predict(game.observe(0))[0] == slot


@pytest.mark.parametrize("held", [1, 2, 3])
def test_random_plays_each_card_held_equally_often(held):
    deal = ["2C", "3C", "4C"][:held], ["5D", "6D", "7D"][:held]
    env = gym.make_vec(IDS[0], num_envs=12_000, opponent="random")
    obs, _ = env.reset(seed=0, options={"deal": deal})
    in_env = env.step(np.zeros(12_000, int))[4]["opponent_action"]
    for slots in (in_env, make_agent("random", seed=0).predict(obs)[0]):
        assert np.bincount(slots) / 12_000 == pytest.approx([1 / held] * held, abs=0.025)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("opponent", "score"), [("random", 0.990), ("steady", 0.829), ("cashier", 0.810)]
)
def test_saver_scores_its_reference_figures(opponent, score):
    result = war_env.evaluate("saver", opponent, games=60_000, num_threads=1)
    assert result.score == pytest.approx(score, abs=0.005)
