import copy
from dataclasses import replace

import numpy as np
import pytest

from war_env import AgentError, Rules, look_ahead, make_agent, policy, replay
from war_env.agents.network import Critic, Network
from war_env.arena.replay.coaching import Critique
from war_env.arena.replay.positions import History
from war_env.engine.game import Game
from war_env.engine.layout import observation_size

LEAD = {"reward": "lead", "gamma": 0.998}
RULES = Rules.three_wars(max_turns=40)


def coach(rules, value=0.0, reward="lead", gamma=1.0):
    """It plays its highest card, and its critic gives every position the same value."""
    size = observation_size(rules)
    actor = np.zeros((size, 3), "f4"), np.array([0, 0, 30], "f4")
    critic = Critic(((np.zeros((size, 1), "f4"), np.full(1, value, "f4")),), reward, gamma)
    return make_agent(replace(Network((actor,), "ReLU", "softmax"), critic=critic), rules)


def champion():
    return make_agent("champion-v1", RULES, allow_other_rules=True)


@pytest.mark.parametrize("index", [0, 1])
@pytest.mark.parametrize("reward", ["lead", "outcome"])
def test_the_value_is_the_reward_so_far_and_the_critics_rest(index, reward):
    game = replay("saver", "random", rules=RULES, index=index, coach=coach(RULES, 0.25, reward))
    leads = [(at.wars_won[index] - at.wars_won[1 - index]) / 3 for at in game.scenes[:-1]]
    assert any(leads)
    so_far = np.array(leads) * (reward == "lead")
    assert game.coach_values == pytest.approx([*(so_far + 0.25), game.result])


def test_the_value_is_the_critics_of_the_agents_own_observations():
    game = replay("lowest", "saver", rules=RULES, index=1, coach=champion())
    seen = np.array([at.observe(1, "memory") for at in game.scenes.positions()])[:-1]
    leads = [(at.wars_won[1] - at.wars_won[0]) / 3 for at in game.scenes[:-1]]
    unbounded = leads + champion().value(seen)
    assert unbounded.min() < -1
    assert game.coach_values[:-1] == pytest.approx(unbounded.clip(-1, 1), abs=1e-5)


@pytest.mark.parametrize("seat", [0, 1])
def test_a_cost_is_the_difference_of_the_two_cards_values(seat):
    """With both piles empty the other hand is known, and its highest card is the 6."""
    rules, hands = Rules(ranks=6, suits=1), ["2C 3C 7C", "4C 5C 6C"]
    dealt = Game(rules, 0, deal=[hand.split() for hand in (hands[::-1] if seat else hands)])
    history = History(dealt, np.zeros((1, 2), np.int8), seat, reveal=False)
    critique = Critique.by(coach(rules, 0.5, gamma=0.9), history)
    # The 7 wins a card and the 2 loses one. Each moves the margin by 2 of the 6 cards.
    assert critique.costs({0: 2}, 8) == pytest.approx({0: 4 / 6})
    assert critique.costs({0: 1}, 8) == pytest.approx({0: 0})


def test_cards_that_the_seat_cannot_know_change_no_cost_and_no_value():
    dealt, moves = Game(RULES, 3), np.zeros((1, 2), np.int8)
    games = [copy.copy(dealt), *(dealt.resample(0, seed) for seed in range(3))]
    assert len({tuple(game.hand(1)) for game in games}) == 4
    for game in games:  # the seat's own random draws are among what it knows
        game.records["seats"]["key"][0, 0] = dealt.records["seats"]["key"][0, 0]
    critiques = [Critique.by(champion(), History(game, moves, 0, reveal=True)) for game in games]
    (cost,) = {critique.costs({0: 2}, 64)[0] for critique in critiques}
    assert cost != 0
    assert len({critique.values()[0] for critique in critiques}) == 1


@pytest.mark.slow
def test_the_marks_are_the_costliest_disagreements():
    game = replay("highest", "saver", rules=RULES, coach=champion())
    advised = {}
    for scene, advice in zip(game.scenes, game.coach_probabilities, strict=False):
        ranks = np.array([card[:-1] for card in scene.hands[0]])
        by_rank = np.array([advice[: len(ranks)][ranks == rank].sum() for rank in ranks])
        if round(by_rank.max() - by_rank[-1], 2) >= 0.05:
            advised[scene.turns] = np.where(by_rank == by_rank.max(), advice, 0).argmax()
    costs = Critique.by(champion(), game.scenes).costs(advised, 1024)
    worst = [row for row in sorted(costs, key=costs.get, reverse=True) if costs[row] >= 0.001]
    assert len(worst) > 5
    assert game.disagreements == list(game.costs) == worst[:10]
    assert game.costs == pytest.approx({row: costs[row] for row in worst[:10]})


def test_a_coach_that_agrees_marks_nothing():
    game = replay("highest", "saver", rules=RULES, coach=coach(RULES))
    assert (game.disagreements, game.costs, len(game.coach_values)) == ([], {}, game.turns + 1)


def test_a_coach_without_a_critic_gives_no_values():
    game = replay("highest", "saver", rules=RULES, coach="lowest")
    assert (game.coach_values, game.costs, len(game.disagreements)) == (None, {}, 10)


@pytest.mark.slow
def test_a_coach_that_plans_is_judged_by_its_critic():
    plain, planning = (
        replay("highest", "saver", rules=RULES, coach=each)
        for each in (champion(), look_ahead("saver", RULES, critic=champion()))
    )
    assert planning.coach_values == pytest.approx(plain.coach_values)
    assert planning.costs
    by_function = look_ahead("saver", RULES, critic=lambda obs: obs[:, 0], **LEAD)
    assert replay("highest", "saver", rules=RULES, coach=by_function).coach_values is None


def test_a_users_function_with_a_value_coaches_as_the_network_does():
    def function(obs):
        return np.tile([0.0, 0, 30], (len(obs), 1)), np.full(len(obs), 0.25)

    rules = Rules(max_turns=4)
    own, saved = (
        replay("lowest", "saver", rules=rules, coach=each)
        for each in (policy(function, rules, **LEAD), coach(rules, 0.25, gamma=0.998))
    )
    assert own.coach_values == pytest.approx(saved.coach_values)
    assert own.costs == pytest.approx(saved.costs)
    assert own.costs
    assert replay("lowest", "saver", coach=policy(function, rules)).coach_values is None


def test_a_value_that_is_no_number_is_blamed_on_the_coach():
    broken = policy(
        lambda obs: (obs[:, :3], np.full(len(obs), np.nan)), RULES, name="broken", **LEAD
    )
    with pytest.raises(AgentError, match="'broken'"):
        replay("lowest", "saver", rules=RULES, coach=broken).to_html()


@pytest.mark.slow
def test_a_recurrent_coach_charts_its_value_and_prices_nothing():
    import torch

    class Counting(torch.nn.Module):
        def initial_state(self, games):
            return torch.zeros(games, 1)

        def forward(self, obs, state):
            return torch.tensor([0.0, 0, 30]).expand(len(obs), 3), state[:, 0] / 100, state + 1

    game, level = (
        replay("lowest", "saver", rules=RULES, coach=each)
        for each in (policy(Counting(), RULES, **LEAD), coach(RULES))
    )
    assert (game.coach_values - level.coach_values)[:-1] == pytest.approx(
        np.arange(game.turns) / 100, abs=1e-6
    )
    assert (game.costs, len(game.disagreements)) == ({}, 10)
    assert "Sharpest disagreements" in game.to_html()
