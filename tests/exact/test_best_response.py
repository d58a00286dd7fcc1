"""Exact values, against published ones, a plain solver and many games."""

import numpy as np
import pytest
from plain_response import STYLES, best_response_score

import war_env
from war_env import InputError, Rules, best_response, evaluate, exact_score
from war_env.agents.history_keys import Detail
from war_env.agents.network import Network
from war_env.exact.walk import walk

TINY = Rules.tiny()
SIX = Rules.tiny(ranks=3, hand_size=2)
OTHER_GAMES = [
    SIX,
    SIX.changed({"pickup": "seat_order", "max_turns": 5, "tied_pair": "winner"}),
    SIX.changed({"pickup": "loser_first", "max_turns": 4, "wars_to_win": 1, "face_down": 0}),
    SIX.changed({"hand_size": 5, "wars_to_win": 2, "face_down": 2}),
    Rules.tiny(hand_size=2, pickup="taker_first", short_pile="lose", face_down=2),
    Rules.tiny(hand_size=4, pickup="seat_order", short_pile="draw", max_turns=2),
    Rules.tiny(ranks=2, suits=4, hand_size=2, repeat_tie="full_war", max_turns=2),
    Rules.tiny(ranks=2, suits=3, hand_size=2, face_down=0, max_turns=4),
    Rules.tiny(ranks=6, suits=1, hand_size=2, max_turns=2),
]


def agrees_with_play(score, agent, opponent, rules):
    """To five standard errors at the very least."""
    return abs(evaluate(agent, opponent, 40_000, rules=rules).score - score) < 0.0125


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "score"),
    [
        ("random", 0.754828),
        ("highest", 0.711161),
        ("lowest", 0.95),
        ("saver", 0.95),
        ("cashier", 0.95),
        ("steady", 0.830357),
        ("champion-v0", 0.731196),
    ],
)
def test_the_known_values_of_tiny(agent, score):
    assert best_response(agent, TINY, allow_other_rules=True).score == pytest.approx(
        score, abs=1e-6
    )


def test_the_known_size_and_score_of_tiny():
    tree = walk(TINY, Detail(suits=False, seats=False))
    assert (tree.histories, len(tree.sets) - 2) == (87_436, 20_728)
    assert exact_score("saver", "random", TINY) == pytest.approx(0.287103, abs=1e-6)
    assert exact_score("random", "saver", TINY) == pytest.approx(1 - 0.287103, abs=1e-6)


@pytest.mark.slow
@pytest.mark.parametrize("rules", OTHER_GAMES)
def test_other_games_agree_with_a_plain_solver_and_with_play(rules):
    for style in STYLES:
        response = best_response(style, rules)
        assert response.score == pytest.approx(best_response_score(style, rules), abs=1e-12)
        assert exact_score(response.agent, style, rules) == pytest.approx(response.score, abs=1e-12)
    assert agrees_with_play(response.score, response.agent, style, rules)
    assert agrees_with_play(exact_score("counter", "random", rules), "counter", "random", rules)


@pytest.mark.parametrize("hand_size", [0, 1])
def test_without_a_choice_nobody_gains(hand_size):
    response = best_response("counter", Rules.tiny(hand_size=hand_size))
    assert response.score == pytest.approx(0.5)
    assert agrees_with_play(0.5, response.agent, "random", response.agent.rules)


def network(rules, lstm=False):
    """Large weights, so that every value of the observation sways it."""
    generator, size = np.random.default_rng(0), war_env.Game(rules).observe(0).size

    def layer(inputs, outputs):
        weights = generator.normal(size=(inputs, outputs)).astype(np.float32)
        return weights, np.zeros(outputs, np.float32)

    memory = (layer(size + 4, 16),) if lstm else ()
    return Network((layer(4 if lstm else size, rules.action_count),), "Tanh", "softmax", memory)


@pytest.mark.slow
@pytest.mark.parametrize("deterministic", [False, True])
def test_a_network_is_met_as_it_really_plays(deterministic):
    agent = war_env.make_agent(network(TINY), TINY, deterministic=deterministic)
    response = best_response(agent, TINY)
    assert response.score <= response.score_picking_suits
    assert exact_score(response.agent, agent, TINY) == pytest.approx(response.score, abs=1e-12)
    assert agrees_with_play(response.score, response.agent, agent, TINY)


@pytest.mark.slow
def test_a_live_model_is_met_with_its_options():
    from stable_baselines3 import PPO
    from stable_baselines3.common.vec_env import VecNormalize

    from war_env.envs.sb3 import WarVecEnv

    env = VecNormalize(WarVecEnv(2, rules=SIX))
    env.obs_rms.mean[:], env.obs_rms.var[:] = 0.4, 0.01
    model = PPO("MlpPolicy", env, seed=0, n_steps=32)
    model.policy.action_net.weight.data *= 200
    scores = set()
    for source, options in [
        (model, {}),
        (model, {"deterministic": True}),
        (model.policy, {}),
        (model.policy, {"normalize": env}),
    ]:
        agent = war_env.make_agent(source, SIX, **options)
        response = best_response(agent, SIX)
        assert agrees_with_play(response.score, response.agent, agent, SIX)
        scores.add(round(response.score, 7))
    assert len(scores) == 3  # the model's own statistics are those of `env`


class Uniform:
    def __init__(self, state=None, total=1):
        self.state, self.total, self.generator = state, total, np.random.default_rng(0)

    def predict(self, obs, deterministic=False):
        return self.generator.integers(2, size=len(obs)), self.state

    def probabilities(self, obs):
        return np.full((len(obs), 2), self.total / 2)


def test_a_users_object_may_give_its_own_probabilities():
    score = best_response(Uniform(), SIX).score
    assert score == pytest.approx(best_response("random", SIX).score)
    with pytest.raises(InputError, match="carries a state"):
        best_response(Uniform(state=0), SIX)
    with pytest.raises(InputError, match="do not add up to 1"):
        best_response(Uniform(total=3), SIX)
    with pytest.raises(InputError, match="samples although"):
        best_response(Uniform(), SIX, deterministic=True)


@pytest.mark.filterwarnings("ignore:deterministic=True does nothing")
def test_random_stays_random_when_told_to_be_deterministic():
    assert (
        best_response("random", SIX, deterministic=True).score == best_response("random", SIX).score
    )


@pytest.mark.parametrize(
    ("agent", "cause"),
    [
        ("search", "can only be sampled"),
        (lambda obs, masks: masks.argmax(1), "can only be sampled"),
        (network(TINY, lstm=True), "carries a state"),
        ("champion", "other rules"),
    ],
)
def test_an_agent_that_cannot_be_followed_is_refused(agent, cause):
    with pytest.raises(InputError, match=cause):
        best_response(agent, TINY)
    with pytest.raises(InputError, match=cause):
        exact_score("saver", agent, TINY)
