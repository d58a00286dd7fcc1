"""Stable-Baselines3's zips and live models as agents, checked against torch."""

import io
import pickle
import sys
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from models import ALGORITHMS, new_model, opinionated
from playing import global_generators
from stable_baselines3 import PPO
from stable_baselines3.common.torch_layers import FlattenExtractor
from stable_baselines3.common.vec_env import VecNormalize

import war_env
from war_env import InputError, Rules, make_agent
from war_env.agents.network import ACTIVATIONS
from war_env.agents.network.from_sb3 import network_from_policy
from war_env.envs.sb3 import WarVecEnv

SHORT = Rules(ranks=4, suits=2, max_turns=6)


@pytest.fixture(scope="module")
def turns():
    """Observations, masks and starts of eight short games at a time, some with short hands."""
    env, seen = WarVecEnv(8, rules=SHORT), []
    env.seed(0)
    obs, starts = env.reset(), np.ones(8, bool)
    for _ in range(15):
        seen.append((obs, env.action_masks(), starts))
        obs, _, starts, _ = env.step(np.zeros(8, int))
    assert not all(masks.all() for _, masks, _ in seen)
    return seen


def model_of(name, observation="memory", **policy):
    return opinionated(
        new_model(name, WarVecEnv(2, rules=SHORT, observation=observation), **policy)
    )


def zipped(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


@torch.no_grad()
def torch_probabilities(model, obs, masks=None):
    policy, obs = model.policy, torch.as_tensor(obs)
    if hasattr(policy, "q_net"):
        return np.eye(3)[policy.q_net(obs).argmax(1)]
    if hasattr(policy, "lstm_actor"):
        layers, _, units = policy.lstm_hidden_state_shape
        blank = torch.zeros(layers, len(obs), units)
        chosen, _ = policy.get_distribution(obs, (blank, blank), torch.zeros(len(obs)))
    elif type(model).__name__ == "MaskablePPO":
        chosen = policy.get_distribution(obs, masks)
    else:
        chosen = policy.get_distribution(obs)
    return chosen.distribution.probs.numpy()


@pytest.mark.parametrize("observation", ["memory", "table"])
@pytest.mark.parametrize("name", ALGORITHMS)
def test_zips_live_models_and_frozen_copies_match_torch(name, observation, turns, tmp_path):
    model = model_of(name, observation)
    obs, masks, _ = map(np.concatenate, zip(*turns, strict=True))
    fitted = obs[:, : model.observation_space.shape[0]]
    if name == "DQN":  # level its values, or one action is always best
        model.q_net.q_net[-1].bias.data -= model.q_net(torch.as_tensor(fitted)).mean(0).detach()
    expected = torch_probabilities(model, fitted, masks)
    assert expected.std(0).max() > 0.002
    frozen = network_from_policy(model.policy, SHORT)
    for spec in (zipped(model, tmp_path), tmp_path / "model", model, model.policy, frozen):
        before = global_generators()
        agent = make_agent(spec)
        assert agent.observation == observation
        np.testing.assert_allclose(agent.probabilities(obs), expected, rtol=0, atol=1e-5)
        agent.predict(obs)
        assert global_generators() == before


@pytest.mark.parametrize(
    "policy",
    [
        *({"activation_fn": getattr(torch.nn, name)} for name in ACTIVATIONS),
        {"net_arch": []},
        {"net_arch": {"pi": [8] * 6, "vf": [4]}},
        {"share_features_extractor": False, "features_extractor_class": FlattenExtractor},
    ],
)
def test_a_zip_matches_torch_whatever_its_layers(policy, turns, tmp_path):
    model, obs = model_of("PPO", **policy), turns[3][0]
    probs = make_agent(zipped(model, tmp_path)).probabilities(obs)
    np.testing.assert_allclose(probs, torch_probabilities(model, obs), rtol=0, atol=1e-5)


@pytest.mark.parametrize("live", [False, True])
def test_a_recurrent_model_carries_and_resets_its_state_as_sb3_does(live, turns, tmp_path):
    model = model_of("RecurrentPPO", n_lstm_layers=2)
    agent = make_agent(model if live else zipped(model, tmp_path))
    ours = theirs = None
    for obs, _, starts in turns:
        actions, ours = agent.predict(obs, ours, starts, deterministic=True)
        expected, theirs = model.predict(obs, theirs, starts, deterministic=True)
        assert actions.tolist() == expected.tolist()
        np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-5)


@pytest.mark.parametrize("live", [False, True])
def test_dqn_never_explores(live, turns, tmp_path):
    model, obs = model_of("DQN"), turns[3][0]
    model.exploration_rate = 1.0
    actions, _ = make_agent(model if live else zipped(model, tmp_path)).predict(obs)
    assert actions.tolist() == model.predict(obs, deterministic=True)[0].tolist()


def test_a_live_model_follows_its_learning_and_keeps_its_mode(turns):
    model, obs = new_model("PPO", WarVecEnv(2, rules=SHORT)), turns[0][0]
    agent = make_agent(model)
    before = agent.probabilities(obs)
    opinionated(model).policy.set_training_mode(True)
    assert np.abs(agent.probabilities(obs) - before).max() > 0.05
    assert model.policy.training


def test_a_live_model_does_not_need_sb3_contrib(turns, monkeypatch):
    model = model_of("PPO")
    for name in [name for name in sys.modules if name.startswith("sb3_contrib")]:
        monkeypatch.setitem(sys.modules, name, None)
    assert make_agent(model).predict(turns[0][0])[0].shape == (8,)


def test_a_users_own_predict_is_not_bypassed_for_the_policy_behind_it(turns):
    class Wrapper:
        policy = model_of("PPO").policy

        def predict(self, obs):
            return np.ones(len(obs), int), None

    assert set(make_agent(Wrapper()).predict(np.tile(turns[0][0], (20, 1)))[0]) == {1}


class TestNormalize:
    @pytest.fixture
    def model(self):
        return opinionated(
            new_model("PPO", VecNormalize(WarVecEnv(4, rules=SHORT), clip_obs=2)).learn(128)
        )

    def test_the_statistics_are_applied_from_a_file_a_wrapper_or_the_model(
        self, model, turns, tmp_path
    ):
        wrapper, obs, path = model.get_env(), turns[3][0], zipped(model, tmp_path)
        wrapper.save(tmp_path / "stats.pkl")
        expected = torch_probabilities(model, wrapper.normalize_obs(obs))
        with pytest.raises(InputError, match="trained on normalised"):
            make_agent(path).probabilities(obs)
        assert np.abs(make_agent(path, normalize=False).probabilities(obs) - expected).max() > 0.05
        before = global_generators()
        from_file = make_agent(path, normalize=tmp_path / "stats.pkl")
        remade = make_agent(from_file, SHORT)
        for agent in (from_file, remade, make_agent(path, normalize=wrapper), make_agent(model)):
            np.testing.assert_allclose(agent.probabilities(obs), expected, rtol=0, atol=1e-5)
            assert agent.predict(obs, deterministic=True)[0].tolist() == expected.argmax(1).tolist()
        assert global_generators() == before

    def test_a_torch_copy_includes_them(self, model, turns, tmp_path):
        agent, obs = make_agent(zipped(model, tmp_path), normalize=model.get_env()), turns[3][0]
        probs = agent.to_torch()(torch.as_tensor(obs)).softmax(1).detach()
        np.testing.assert_allclose(probs, agent.probabilities(obs), rtol=0, atol=1e-4)
        with pytest.raises(InputError, match="a function of the observations"):
            make_agent(agent, normalize=np.square).to_torch()

    def test_a_wrapper_that_scales_only_rewards_changes_nothing(self, turns):
        model, obs = model_of("PPO"), turns[3][0]
        agent = make_agent(model, normalize=VecNormalize(WarVecEnv(1), norm_obs=False))
        assert np.array_equal(agent.probabilities(obs), make_agent(model).probabilities(obs))

    def test_the_wrong_statistics_are_refused(self, model, tmp_path):
        (tmp_path / "list.pkl").write_bytes(pickle.dumps([]))
        for source, cause in [
            (tmp_path / "missing.pkl", "cannot read"),
            (tmp_path / "list.pkl", "not a VecNormalize"),
            (VecNormalize(WarVecEnv(1, observation="table")), "shape"),
        ]:
            with pytest.raises(InputError, match=cause):
                make_agent(model, normalize=source)


class DoublingFlattenExtractor(FlattenExtractor):
    def forward(self, observations):
        return 2 * observations


class Tanh(torch.nn.Softsign):
    """Not torch's, though it has the name."""


@pytest.mark.parametrize(
    "policy",
    [
        {"features_extractor_class": DoublingFlattenExtractor},
        {"activation_fn": Tanh},
        {"activation_fn": torch.nn.Mish},
    ],
)
def test_a_custom_policy_plays_live_and_is_never_copied_wrongly(policy, turns, tmp_path):
    model, obs = model_of("PPO", **policy), turns[3][0]
    assert np.array_equal(make_agent(model).probabilities(obs), torch_probabilities(model, obs))
    with pytest.raises(InputError, match=r"custom policy.*load\(\)"):
        make_agent(zipped(model, tmp_path))
    with pytest.raises(InputError, match=r"custom policy|activation"):
        network_from_policy(model.policy, Rules())


@pytest.mark.parametrize("env_id", ["CartPole-v1", "Pendulum-v1", "FrozenLake-v1"])
def test_a_model_of_another_env_is_refused(env_id, tmp_path):
    model = PPO("MlpPolicy", gym.make(env_id), device="cpu")
    for spec in (model, zipped(model, tmp_path)):
        with pytest.raises(InputError, match="do not fit"):
            make_agent(spec)


def stored(value):
    torch.save(value, file := io.BytesIO())
    return file.getvalue()


@pytest.mark.parametrize(
    ("member", "contents"),
    [
        ("data", None),
        ("data", b"{"),
        ("data", b"[]"),
        ("policy.pth", None),
        ("policy.pth", b"text"),
        ("policy.pth", stored(Rules())),
        ("policy.pth", stored({})),
        ("policy.pth", stored([1])),
    ],
    ids=range(8),
)
def test_a_zip_with_a_wrong_member_is_refused_by_name(member, contents, tmp_path):
    path = zipped(model_of("PPO"), tmp_path)
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()} | {member: contents}
    with zipfile.ZipFile(path, "w") as archive:
        for name, data in members.items():
            if data is not None:
                archive.writestr(name, data)
    with pytest.raises(InputError, match=r"model\.zip"):
        make_agent(path)


def test_a_cut_zip_is_refused(tmp_path):
    path = zipped(model_of("PPO"), tmp_path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(InputError, match="not a whole"):
        make_agent(path)


def test_a_zip_and_its_live_model_play_the_same_games(tmp_path):
    model, rules = model_of("MaskablePPO"), SHORT
    live, loaded = (
        war_env.evaluate(spec, "random", 100, rules=rules, per_game=True)
        for spec in (model, zipped(model, tmp_path))
    )
    assert live.results.tolist() == loaded.results.tolist()
