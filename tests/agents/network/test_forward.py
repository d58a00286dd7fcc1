"""The compiled forward pass, against plain NumPy."""

import functools
import itertools

import gymnasium as gym
import numpy as np
import pytest
import torch
from models import new_network
from playing import IDS

from war_env import AgentError, Rules, make_agent
from war_env.agents.network import ACTIVATIONS, Network
from war_env.agents.network.forward import HEADS, CompiledMLP
from war_env.envs.core import Core


def softmax(outputs):
    exps = np.exp(outputs - outputs.max(1, keepdims=True))
    return exps / exps.sum(1, keepdims=True)


def random_layers(sizes, rng):
    return tuple(
        (rng.normal(0, inputs**-0.5, (inputs, outputs)), rng.normal(0, 1, outputs))
        for inputs, outputs in itertools.pairwise(sizes)
    )


@functools.cache
def under_way(rules, observation="memory"):
    core = Core(777, rules, observation, "lead")
    core.set_opponent("random")
    core.reset(core.rows, range(777))
    for actions in np.random.default_rng(0).integers(rules.action_count, size=(60, 777)):
        core.step_and_reset(actions)
    return core


def logits_of(layers, activation, obs):
    values = obs.astype(np.float64)
    for weights, biases in layers[:-1]:
        values = getattr(torch.nn, activation)()(torch.tensor(values @ weights + biases)).numpy()
    return values @ layers[-1][0] + layers[-1][1]


@pytest.mark.parametrize("activation", ACTIVATIONS)
@pytest.mark.parametrize("sizes", [(50, 3), (135, 7, 2), (64, 64, 65, 130, 5)])
@pytest.mark.parametrize("scale", [1e-3, 1, 20])
def test_it_agrees_with_torch_in_double_precision(activation, sizes, scale):
    rng = np.random.default_rng(0)
    layers = random_layers(sizes, rng)
    obs = scale * rng.normal(size=(75, sizes[0])) * (rng.random((75, sizes[0])) < 0.5)
    expected = softmax(logits_of(layers, activation, obs))
    found = CompiledMLP(layers, activation, "softmax").probabilities(
        obs, np.ones(expected.shape, bool)
    )
    np.testing.assert_allclose(found, expected, atol=3e-6 * max(scale, 2))


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()])
def test_champion_v0_keeps_its_probabilities(rules):
    agent, core = make_agent("champion-v0", rules), under_way(rules)
    obs = core.observe(core.rows)[0]
    expected = softmax(logits_of(agent.network.dense, agent.network.activation, obs))
    np.testing.assert_allclose(agent.probabilities(obs), expected, atol=1e-5)


def test_a_row_gets_the_same_bits_in_any_batch_and_on_any_threads():
    rng = np.random.default_rng(0)
    mlp = CompiledMLP(random_layers((135, 128, 128, 3), rng), "ReLU", "softmax")
    obs, masks = rng.normal(size=(2001, 135)).clip(0), np.ones((2001, 3), bool)
    together = mlp.probabilities(obs, masks)
    for threads in (2, 5):
        assert np.array_equal(mlp.probabilities(obs, masks, threads), together)
    for rows in (slice(0, 1), slice(7, 40), slice(None, None, -1)):
        assert np.array_equal(mlp.probabilities(obs[rows], masks[rows]), together[rows])


@pytest.mark.parametrize("head", HEADS)
@pytest.mark.parametrize("deterministic", [False, True])
@pytest.mark.parametrize(("hand_size", "observation"), [(3, "memory"), (5, "recall"), (2, "table")])
def test_choosing_from_the_game_is_choosing_from_its_observation(
    head, deterministic, hand_size, observation
):
    rules = Rules(hand_size=hand_size, ranks=4)
    agent = make_agent(new_network(rules, observation, head), deterministic=deterministic)
    core = under_way(rules, observation)
    for seat, rows in enumerate([core.rows, core.rows[5::2].copy()]):
        expected, _ = agent.choose(core.games, rows, seat, None)
        assert np.array_equal(agent.choose_on(3, core.games, rows, seat, None)[0], expected)


def test_an_env_with_a_network_opponent_is_the_same_on_any_threads():
    def actions_of_opponent(threads):
        env = gym.make_vec(IDS[0], 1000, opponent=["champion-v0", "saver"], num_threads=threads)
        env.reset(seed=0)
        return [env.step(np.full(1000, turn % 3))[4]["opponent_action"] for turn in range(50)]

    assert np.array_equal(actions_of_opponent(1), actions_of_opponent(3))


@pytest.mark.filterwarnings("ignore:overflow")
def test_sums_that_overflow_are_an_error_and_no_game_moves():
    huge = np.full((135, 3), 3e38, np.float32), np.zeros(3, np.float32)
    env = gym.make_vec(IDS[0], 2, opponent=Network((huge,), "ReLU", "softmax"))
    env.reset(seed=0)
    with pytest.raises(AgentError, match="not finite"):
        env.step([0, 0])
    assert [game.turns for game in env.games] == [0, 0]
