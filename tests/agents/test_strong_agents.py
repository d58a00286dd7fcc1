"""The champions' shipped weights, and the strength of the three strong built-in agents."""

import hashlib
from importlib.resources import files

import gymnasium as gym
import numpy as np
import pytest
import torch

import war_env
from war_env.engine.rules import GAMES

# Results cite these. New weights need a new name, never a new hash here.
PUBLISHED = {
    ("champion-v0", "arneson"): "55041702b65668e9",
    ("champion-v0", "three-wars"): "1e6a3c015f764dd0",
    ("champion-v1", "arneson"): "f0d918ab9a654369",
    ("champion-v1", "three-wars"): "161ccc45a6ba44ee",
    ("champion-v2", "arneson"): "b9cc65069243450a",
    ("champion-v2", "three-wars"): "17e7f2c68a5d80ab",
}

each_champion = pytest.mark.parametrize(("name", "game"), PUBLISHED)


def weights_file(name, game):
    return files("war_env.agents.weights") / f"{name}-{game}.npz"


@each_champion
def test_the_published_weights_never_change(name, game):
    content = weights_file(name, game).read_bytes()
    assert hashlib.sha256(content).hexdigest().startswith(PUBLISHED[name, game])
    assert len(content) < 2_000_000


@each_champion
def test_a_champion_matches_a_torch_network_with_its_weights(name, game):
    env = gym.make_vec(
        "war_env:ArnesonWar-v0", num_envs=256, rules=GAMES[game], observation="recall"
    )
    env.reset(seed=0)
    env.action_space.seed(0)
    obs = np.concatenate([env.step(env.action_space.sample())[0] for _ in range(60)])
    agent = war_env.make_agent(name, GAMES[game])
    values = torch.from_numpy(obs[:, : agent.observation_size]).double()
    with np.load(weights_file(name, game), allow_pickle=False) as arrays:
        for layer in range(len(agent.network.dense)):
            weights, biases = (arrays[f"dense_{layer}_{part}"] for part in ("weights", "biases"))
            values = (values.relu() if layer else values) @ torch.tensor(weights).double()
            values += torch.tensor(biases)
    ours = agent.probabilities(obs)
    error = 1e-5 if name == "champion-v0" else 1e-4  # larger weights, so more rounding
    np.testing.assert_allclose(ours, values.softmax(1), atol=error, rtol=0)
    newest = war_env.make_agent("champion", GAMES[game]).probabilities(obs)
    assert np.array_equal(ours, newest) == (name == "champion-v2")


@pytest.mark.slow
@pytest.mark.parametrize(("game", "games"), [("arneson", 400), ("three-wars", 4000)])
def test_the_newest_champion_beats_the_first(game, games):
    assert war_env.evaluate("champion", "champion-v0", games, rules=GAMES[game]).interval[0] > 0.5


def test_the_champion_is_refused_by_name_under_other_rules():
    with pytest.raises(war_env.InputError, match=r"'champion'.*face_down=3, not 1"):
        war_env.make_agent("champion", {"face_down": 1})


@pytest.mark.slow
@pytest.mark.parametrize(
    ("agent", "opponent", "games", "least"),
    [
        ("champion", "saver", 400, 0.8),
        ("champion", "steady", 400, 0.8),
        ("champion", "cashier", 400, 0.8),
        ("champion", "counter", 200, 0.6),
        ("champion", "search", 100, 0.6),
        ("counter", "saver", 2000, 0.85),
        ("counter", "cashier", 400, 0.65),
        ("search", "saver", 200, 0.85),
        ("search", "cashier", 200, 0.65),
    ],
)
def test_the_hardest_whole_deck_matchups(agent, opponent, games, least):
    assert war_env.evaluate(agent, opponent, games).score >= least


@pytest.mark.slow
@pytest.mark.parametrize("opponent", [*war_env.SIMPLE, "counter", "search"])
def test_the_three_wars_champion_beats_every_heuristic(opponent):
    games = 600 if opponent == "search" else 2000  # it is slow, and is beaten widely
    match = war_env.evaluate("champion", opponent, games, rules=GAMES["three-wars"])
    assert match.interval[0] > 0.5
