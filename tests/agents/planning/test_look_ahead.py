"""The look-ahead: its values against brute force, what it may know, and what it takes."""

import itertools
import pickle

import numpy as np
import pytest
from models import new_network, with_critic
from own_agents import Cycler, PredictingSaver, batch_saver, view_saver
from playing import rearranged, records_along, run_python

import war_env
from war_env import AgentError, Game, InputError, Rules, evaluate, look_ahead, make_agent
from war_env.agents.planning.worlds import Knowledge
from war_env.envs.vector import WarVectorEnv

LEAD = {"reward": "lead", "gamma": 0.998}
SMALL = Rules(ranks=4, suits=2, face_down=1, max_turns=9)


def nothing_to_come(obs):
    return np.zeros(len(obs))


def probs_of(agent, records, seat=0):
    return agent.ask(records, np.arange(len(records)), seat).probs


@pytest.mark.parametrize(("seat", "reward"), [(0, "lead"), (1, "lead"), (1, "outcome")])
def test_its_value_is_the_mean_over_deals_and_replies_of_reward_and_critic(seat, reward):
    network, records = with_critic(new_network(SMALL), reward), records_along(SMALL, range(4), 9)
    assert (records["table"]["pile_size"] == 0).any()
    assert records["table"]["at_war"].any()
    rows, target = np.arange(len(records)), make_agent(new_network(SMALL))
    agent = look_ahead(target, SMALL, network, 1024, temperature=1e9)
    found = agent.ask(records, rows, seat)

    worlds = Knowledge(SMALL, records, rows, seat, 1).sample(1000)
    replies, q_values = target.probabilities(worlds.observe(1)), np.zeros((len(rows), 3))
    for mine, theirs in itertools.product(range(3), repeat=2):
        after = worlds.step(mine, theirs)
        values = after.rewards if reward == "lead" else after.results
        values = values + 0.9 * ~after.over * make_agent(network).value(after.observe(0))
        q_values[:, mine] += (replies[:, theirs] * values).reshape(len(rows), -1).mean(1)
    expected = (found.probs * q_values).sum(1)
    assert expected.std() > 0.1
    assert np.abs(found.values - expected).mean() < 0.01


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])
@pytest.mark.parametrize("seat", [0, 1])
def test_rearranging_hidden_cards_changes_no_probability_on_any_turn(rules, seat):
    records, agent = records_along(rules, [1], 90), look_ahead("champion", rules)
    twins, untouched = rearranged(rules, records, seat), records.tobytes()
    assert records["table"]["at_war"].any()
    found = []
    for games in (records, twins):
        answers = [agent.ask(games[:1], np.arange(1), seat)]
        for game in games[1:, None]:
            answers.append(agent.ask(game, np.arange(1), seat, answers[-1].carry))
        found.append(np.concatenate([answer.probs for answer in answers]))
    np.testing.assert_array_equal(*found)
    assert set(found[0].argmax(1)) == {0, 1, 2}
    assert records.tobytes() == untouched


def test_a_card_that_the_target_played_rules_out_hands_with_which_it_would_not_have():
    rules, row = Rules(ranks=5, suits=2), np.arange(1)
    game = Game(rules, deal=(["2C", "2D", "6D", "6C", "3C"], ["4C", "5C", "5D", "4D", "3D"]))
    agent = look_ahead("lowest", rules, nothing_to_come, 512, **LEAD)
    carry = agent.ask(game.records, row, 0).carry
    game.step(2, 0)  # it plays a four as its lowest, so it kept no three
    _, _, (count,), (hands,), (likelihoods,) = agent.ask(game.records, row, 0, carry).carry[0]
    two_threes = np.bitwise_count(hands[:count] & 0xF0) == 2
    weights = likelihoods[:count].sum(1)
    assert 0 < two_threes.sum() < count
    assert weights[two_threes].max() < 0.01 < 0.2 < weights[~two_threes].min()


@pytest.mark.parametrize("target", ["steady", "random", "counter"])
def test_it_gains_on_tiny_and_never_passes_the_exact_best_response(target):
    rules = Rules.tiny()
    exact = war_env.best_response(target, rules).score
    match = evaluate(
        look_ahead(target, rules, nothing_to_come, 32, **LEAD), target, 4000, rules=rules
    )
    assert 0.55 < match.score < exact + 0.03


@pytest.mark.slow
@pytest.mark.parametrize(("rules", "least"), [(Rules(), 0.72), (Rules.three_wars(), 0.53)])
def test_as_shipped_it_beats_the_champion(rules, least):
    assert evaluate(look_ahead("champion-v1"), "champion-v1", 300, rules=rules).score > least


def test_every_form_of_one_target_gets_the_same_response():
    records = records_along(Rules(), [0], 40)
    saver, *others = (
        probs_of(look_ahead(target), records)
        for target in ("saver", batch_saver, view_saver, PredictingSaver())
    )
    for found in others:
        np.testing.assert_array_equal(found, saver)
    assert np.abs(probs_of(look_ahead("highest"), records) - saver).max() > 0.5


def test_modules_serve_as_target_and_as_critic():
    import torch

    records, champion = records_along(Rules(), [0], 20), make_agent("champion-v1")
    expected = probs_of(look_ahead(champion, critic=champion, temperature=0.02), records)
    layers = [torch.nn.Linear(*weights.shape) for weights, _ in champion.network.critic.dense]
    for layer, (weights, biases) in zip(layers, champion.network.critic.dense, strict=True):
        layer.load_state_dict({"weight": torch.tensor(weights.T), "bias": torch.tensor(biases)})
    module = torch.nn.Sequential(*(part for each in layers for part in (each, torch.nn.ReLU())))[
        :-1
    ]
    for critic in (module, champion.value):
        target = war_env.policy(champion.to_torch())
        agent = look_ahead(target, critic=critic, prior=champion, temperature=0.02, **LEAD)
        assert agent.runs_user_code
        np.testing.assert_allclose(probs_of(agent, records), expected, atol=0.01)


def test_threads_and_batches_change_nothing_and_a_game_replays_alone():
    rules = Rules.three_wars(max_turns=12)
    agent = look_ahead("counter", rules, deals=64, allow_other_rules=True)
    match = {"opponent": "counter", "games": 200, "rules": rules}
    one, two = (war_env.record(agent, num_threads=threads, **match) for threads in (1, 2))
    np.testing.assert_array_equal(one.actions, two.actions)
    game = war_env.replay(pickle.loads(pickle.dumps(agent)), index=151, **match)
    np.testing.assert_array_equal(game.actions, one.actions[one.game == 151])
    assert (game.probabilities[np.arange(game.turns), game.actions] > 0).all()


@pytest.mark.parametrize("hand_size", [1, 2, 5])
def test_it_is_an_envs_opponent_with_any_hand(hand_size):
    rules = Rules(hand_size=hand_size, ranks=4, max_turns=10)
    env = WarVectorEnv(6, [look_ahead("lowest", rules, nothing_to_come, **LEAD), "saver"], rules)
    env.reset(seed=0)
    steps = [env.step(np.zeros(6, int)) for _ in range(40)]
    assert sum(step[2].sum() for step in steps) >= 12
    assert len({slot for step in steps for slot in step[4]["opponent_action"]} - {-1}) >= min(
        hand_size, 2
    )


@pytest.mark.slow
def test_it_needs_no_torch(tmp_path):
    source = """
        import sys, war_env
        war_env.evaluate(war_env.look_ahead("champion-v1"), "highest", 2)
        value = war_env.make_agent("champion-v1").value(war_env.Game().observe(0))
        print(value.shape, "torch" in sys.modules)
    """
    assert run_python(source, tmp_path) == "() False\n"


class RemembersInItself:
    turns = 0

    def predict(self, obs, episode_start):
        self.turns = np.where(episode_start, 0, self.turns + 1)
        return self.turns % 2 * 2, None


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"target": "search"}, "'search' plays from more than an observation.*war-env exploit"),
        ({"target": Cycler()}, "carries a state.*war-env exploit"),
        ({"target": RemembersInItself()}, "not always play one observation alike.*war-env exploit"),
        ({"target": new_network(recurrent=True)}, "carries a state"),
        ({"critic": "champion-v0"}, "'champion-v0' has no critic.*muon-ppo"),
        ({"critic": "saver"}, "'saver' has no critic"),
        ({"critic": 3}, "3 is not a critic"),
        ({"rules": Rules.tiny()}, "its critic.*made for other rules.*allow_other_rules.*muon-ppo"),
        ({"rules": Rules.classic()}, "a game with a hand"),
        ({"prior": "search"}, "cannot ask"),
        ({"deals": 0}, "deals must be a whole number from 1 to 1024"),
        ({"temperature": 0}, "temperature must be"),
        ({"temperature": float("nan")}, "temperature must be"),
    ],
)
def test_what_cannot_work_is_refused_with_what_can(arguments, message):
    with pytest.raises(InputError, match=message):
        look_ahead(**{"target": "saver"} | arguments)


def test_a_solution_cannot_be_asked():
    solution = war_env.solve(Rules.tiny(max_turns=1)).agent
    with pytest.raises(InputError, match="carries a state"):
        look_ahead(solution, critic=nothing_to_come)


@pytest.mark.parametrize(
    "critic", [lambda obs: obs, lambda obs: obs[:, 0] * np.nan, lambda obs: 1 / 0]
)
def test_a_critic_that_fails_is_named(critic):
    with pytest.raises(AgentError, match="look-ahead's critic"):
        evaluate(look_ahead("saver", critic=critic, **LEAD), "saver", 2)
