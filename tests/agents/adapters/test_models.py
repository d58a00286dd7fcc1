"""A model plays as it does in SB3 whatever wraps it or its env, or is refused with the cause."""

import base64
import contextlib
import io
import json
import pickle
import zipfile

import gymnasium as gym
import numpy as np
import pytest
import torch
from models import algorithm, new_model, opinionated
from playing import IDS
from sb3_contrib import MaskablePPO
from sb3_contrib.common.wrappers import ActionMasker
from stable_baselines3 import DQN, PPO
from stable_baselines3.common.distributions import CategoricalDistribution
from stable_baselines3.common.policies import ActorCriticPolicy, BasePolicy
from stable_baselines3.common.vec_env import (
    DummyVecEnv,
    SubprocVecEnv,
    VecCheckNan,
    VecEnvWrapper,
    VecExtractDictObs,
    VecFrameStack,
    VecMonitor,
    VecNormalize,
)

import war_env
from war_env import Game, InputError, Rules, make_agent
from war_env.agents.network.from_sb3 import network_from_policy
from war_env.engine.layout import fields
from war_env.envs.sb3 import WarVecEnv

pytestmark = pytest.mark.filterwarnings("error")

SHORT = Rules(ranks=4, suits=2, max_turns=6)
OBS = np.tile(Game(SHORT, seed=0).observe(0), (6000, 1))


class WithMask(gym.ObservationWrapper):
    """The PettingZoo envs' dict form, on the single env."""

    def __init__(self, env):
        super().__init__(env)
        mask = gym.spaces.Box(0, 1, (3,), np.int8)
        self.observation_space = gym.spaces.Dict(
            observation=env.observation_space, action_mask=mask
        )

    def observation(self, obs):
        return {"observation": obs, "action_mask": (obs[:39:13] > 0).astype(np.int8)}


class Squashing(VecNormalize):
    def _normalize_obs(self, obs, obs_rms):
        return np.tanh(super()._normalize_obs(obs, obs_rms))


class Doubling(VecEnvWrapper):
    def reset(self):
        return 2 * self.venv.reset()

    def step_wait(self):
        obs, *rest = self.venv.step_wait()
        return 2 * obs, *rest


class Swapping(gym.Wrapper):
    def reset(self, **options):
        self.unwrapped.set_opponent("lowest")
        return super().reset(**options)


class SwappingMonitor(VecMonitor):
    def reset(self):
        self.env_method("set_opponent", "lowest")
        return super().reset()


def native(observation="memory"):
    return WarVecEnv(6, rules=SHORT, observation=observation)


def singles(wrap, observation="memory"):
    return DummyVecEnv([lambda: wrap(gym.make(IDS[0], rules=SHORT, observation=observation))] * 6)


def trained(name, env):
    return opinionated(new_model(name, env).learn(1))


def zipped(model, folder):
    model.save(folder / "model.zip")
    return folder / "model.zip"


def assert_plays_as(model, *agents):
    """Over several games in the model's own env, with the agents shown the raw observations."""
    env, played = model.get_env(), []
    if statistics := model.get_vec_normalize_env():
        statistics.training = False
    obs, starts, theirs, ours = env.reset(), np.ones(6, bool), None, [None] * len(agents)
    for turn in range(15):
        games = env.get_attr("game")
        raw, masks = [game.observe(0) for game in games], [game.action_mask(0) for game in games]
        masked = {"action_masks": np.array(masks)} if isinstance(model, MaskablePPO) else {}
        expected, theirs = model.predict(obs, theirs, starts, deterministic=True, **masked)
        played.append(expected)
        if type(model) is PPO:
            chosen = model.policy.get_distribution(model.policy.obs_to_tensor(obs)[0])
            played[-1] = chosen.distribution.probs.detach().numpy()
        for index, agent in enumerate(agents):
            if type(model) is PPO:
                probs = agent.probabilities(raw, ours[index], starts)
                np.testing.assert_allclose(probs, played[-1], atol=1e-4)
            actions, ours[index] = agent.predict(raw, ours[index], starts, deterministic=True)
            assert actions.tolist() == expected.tolist()
        obs, _, starts, _ = env.step(np.arange(turn, turn + 6) % 3)
    assert np.concatenate(played).std(0).max() > 0.005, "it heeds what it sees"


WRAPPED = {
    "stack": lambda: VecFrameStack(native(), 3),
    "stack of table": lambda: VecFrameStack(native("table"), 4, "first"),
    "27 of table": lambda: VecFrameStack(native("table"), 27),  # as wide as the next
    "10 of memory": lambda: VecFrameStack(native(), 10),
    "normalise, stack": lambda: VecFrameStack(VecNormalize(native()), 2),
    "stack, normalise": lambda: VecCheckNan(VecNormalize(VecFrameStack(native(), 2))),
    "own statistics": lambda: Squashing(native()),
    "rewards alone": lambda: VecNormalize(native(), norm_obs=False),
    "dict": lambda: singles(WithMask),
    "dict of table": lambda: singles(WithMask, "table"),
    "dict, normalise": lambda: VecNormalize(singles(WithMask), norm_obs_keys=["observation"]),
    "dict, both": lambda: VecNormalize(VecFrameStack(singles(WithMask), 2)),
    "dict, extract": lambda: VecExtractDictObs(VecNormalize(singles(WithMask)), "observation"),
    "own reset": lambda: SwappingMonitor(singles(Swapping)),
    "harmless": lambda: singles(
        lambda env: gym.wrappers.ClipReward(gym.wrappers.FlattenObservation(env), -1, 1)
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "wrapped"),
    [
        *(("PPO", wrapped) for wrapped in WRAPPED),
        *((name, "dict, both") for name in ("DQN", "MaskablePPO", "RecurrentPPO")),
    ],
)
def test_a_model_and_its_zip_play_as_in_their_env(name, wrapped, tmp_path):
    model = trained(name, WRAPPED[wrapped]())
    path, statistics = zipped(model, tmp_path), model.get_vec_normalize_env()
    from_zip = make_agent(path, SHORT, normalize=statistics)
    from_zip.network.save(tmp_path / "agent.npz")
    saved = make_agent(tmp_path / "agent.npz", SHORT, normalize=statistics)
    loaded = make_agent(algorithm(name).load(path, device="cpu"), SHORT, normalize=statistics)
    assert_plays_as(model, make_agent(model), from_zip, saved, loaded)


def test_each_game_of_an_env_has_its_own_stack():
    class Watcher:
        observation_space = VecFrameStack(native(), 2).observation_space

        def predict(self, obs):
            self.shown = obs
            return np.zeros(len(obs), int), None

    watcher = Watcher()
    env = gym.make_vec(
        IDS[0], 8, opponent=[watcher, "saver"], rules=SHORT, autoreset_mode="SameStep"
    )
    _, info = env.reset(seed=0)
    before, checked = np.zeros((8, 135), np.float32), 0
    for turn in range(30):
        now, rows = np.array([game.observe(1) for game in env.games]), info["opponent_index"] == 0
        _, _, over, _, info = env.step(np.arange(turn, turn + 8) % 3)
        assert np.array_equal(watcher.shown[rows], np.hstack([before, now])[rows])
        before, checked = now * ~over[:, None], checked + (over & rows).sum()
    assert checked > 5


@pytest.mark.slow
def test_compiling_or_subclassing_changes_nothing(tmp_path):
    class Logging(MaskablePPO):
        def predict(self, *args, **kwargs):
            return super().predict(*args, **kwargs)

    class Proxy:
        def __getattr__(self, name):
            return getattr(model, name)

    model = trained("MaskablePPO", VecFrameStack(VecNormalize(native()), 2))
    model.policy = torch.compile(model.policy, backend="eager")
    agents = [make_agent(spec) for spec in (model, model.predict, Proxy())]
    for spec in (zipped(model, tmp_path), network_from_policy(model.policy, SHORT)):
        agents.append(make_agent(spec, normalize=model.get_env()))
    model.__class__ = Logging
    assert_plays_as(model, *agents, make_agent(model))


def shares_of(agent):
    torch.manual_seed(0)
    return np.bincount(agent.predict(OBS)[0], minlength=3) / len(OBS)


def draw(rows, deterministic):
    probs = torch.tensor([0.5, 0.3, 0.2]).expand(rows, 3)
    return probs.argmax(1) if deterministic else torch.multinomial(probs, 1)[:, 0]


class Sampling(BasePolicy):
    def _predict(self, observation, deterministic=False):
        return draw(len(observation), deterministic)


class OwnChoice(ActorCriticPolicy):
    _predict = Sampling._predict


class OwnSample(CategoricalDistribution):
    def get_actions(self, deterministic=False):
        return draw(len(self.distribution.probs), deterministic)


def test_a_policys_own_methods_decide():
    env = native()
    own_sample, own_network = new_model("PPO", env), new_model("DQN", env)
    own_sample.policy.action_dist = OwnSample(3)
    own_network.policy.q_net._predict = lambda obs, deterministic: draw(len(obs), deterministic)
    own_network.exploration_rate = 1.0
    bare = Sampling(env.observation_space, env.action_space)
    for spec in (bare, PPO(OwnChoice, env, n_steps=32, device="cpu"), own_sample, own_network):
        assert shares_of(make_agent(spec)) == pytest.approx([0.5, 0.3, 0.2], abs=0.04)
        assert shares_of(make_agent(spec, deterministic=True))[0] == 1


def test_a_subclass_of_dqn_does_not_explore_either():
    class Logging(DQN):
        def predict(self, observation, state=None, episode_start=None, deterministic=False):
            return super().predict(observation, state, episode_start, deterministic)

    model = Logging("MlpPolicy", native(), buffer_size=10, device="cpu")
    model.exploration_rate = 1.0
    assert shares_of(make_agent(model)).max() == 1


@pytest.mark.parametrize(
    ("env", "cause"),
    [
        (lambda: singles(gym.wrappers.NormalizeObservation), "NormalizeObservation"),
        (
            lambda: singles(lambda env: gym.wrappers.TransformObservation(env, np.square, None)),
            "TransformObservation",
        ),
        (
            lambda: singles(
                lambda env: gym.wrappers.TransformAction(env, lambda slot: 2 - slot, None)
            ),
            "TransformAction",
        ),
        (lambda: singles(lambda env: gym.wrappers.StickyAction(env, 0.5)), "StickyAction"),
        (lambda: singles(lambda env: gym.wrappers.FrameStackObservation(env, 2)), r"\(2, 135\)"),
        (
            lambda: singles(
                lambda env: gym.wrappers.FlattenObservation(
                    gym.wrappers.FrameStackObservation(env, 2)
                )
            ),
            "VecFrameStack",
        ),
        (lambda: VecFrameStack(VecFrameStack(native(), 2), 2), "a second VecFrameStack"),
        (lambda: VecNormalize(VecNormalize(native())), "a second VecNormalize"),
        (lambda: Doubling(native()), "changed observations"),
    ],
    ids=range(9),
)
def test_a_wrapper_that_cannot_be_followed_is_refused_by_name(env, cause):
    with pytest.raises(InputError, match=cause):
        war_env.evaluate(trained("PPO", env()), "saver", 2, rules=SHORT)


def test_an_unknown_wrapper_is_refused_until_a_function_stands_in_for_it():
    model = opinionated(new_model("PPO", Doubling(native())))
    with pytest.raises(InputError, match="without its env's Doubling"):
        make_agent(model, SHORT)
    make_agent(model, SHORT, normalize=False)
    make_agent(model, SHORT, allow_other_rules=True)
    assert_plays_as(model, make_agent(model, SHORT, normalize=lambda obs: 2 * obs))


def test_a_reset_of_its_own_does_not_hide_what_a_wrapper_does_to_observations():
    class Masking(Swapping, WithMask):
        pass

    class Squaring(Swapping, gym.ObservationWrapper):
        observation = staticmethod(np.square)

    with pytest.raises(InputError, match="without its env's Masking"):
        make_agent(new_model("PPO", singles(Masking)), SHORT)
    with pytest.raises(InputError, match="its env has Squaring"):
        make_agent(new_model("PPO", singles(Squaring)), SHORT)


@pytest.mark.parametrize("field", ["at_war", "wars_won", "endgame"])
def test_a_wrapper_that_changes_only_later_turns_is_refused(field):
    span = fields(Rules())[field]

    class Hiding(gym.ObservationWrapper):
        def observation(self, obs):
            obs[span] = 0
            return obs

    with pytest.raises(InputError, match="its env has Hiding"):
        make_agent(new_model("PPO", DummyVecEnv([lambda: Hiding(gym.make(IDS[0]))])), Rules())


def test_a_wrapper_that_changes_actions_only_in_some_positions_is_refused():
    class Fighting(gym.ActionWrapper):
        def action(self, slot):
            return 2 if self.unwrapped.game.at_war else slot

    model = new_model("PPO", singles(Fighting))
    model.get_env().reset()
    with pytest.raises(InputError, match="without its env's Fighting"):
        make_agent(model, SHORT)


def test_the_cure_for_a_harmless_wrapper_keeps_the_statistics():
    class Shaping(gym.Wrapper):
        def step(self, action):
            obs, reward, *rest = self.env.step(action)
            return obs, 2 * reward, *rest

    model = trained("PPO", VecNormalize(singles(Shaping)))
    with pytest.raises(InputError, match=r"If not, pass normalize=its VecNormalize$"):
        make_agent(model, SHORT)
    assert_plays_as(model, make_agent(model, SHORT, normalize=model.get_env()))


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["ActionWrapper", "ObservationWrapper", None])
def test_a_wrapper_in_another_process_is_not_overlooked(kind):
    def make():
        env = gym.make(IDS[0], rules=SHORT)
        return getattr(gym, kind)(env) if kind else env

    with contextlib.closing(SubprocVecEnv([make])) as env:
        model = new_model("PPO", env)
        with pytest.raises(InputError, match=kind) if kind else contextlib.nullcontext():
            make_agent(model, SHORT)


def test_a_model_that_was_loaded_into_a_plain_env_still_needs_its_statistics(tmp_path):
    statistics = VecNormalize(native())
    model = PPO.load(zipped(trained("PPO", statistics), tmp_path), native(), "cpu")
    with pytest.raises(InputError, match="Pass its VecNormalize"):
        make_agent(model, SHORT)
    make_agent(model, SHORT, normalize=statistics)
    make_agent(PPO.load(zipped(trained("PPO", native()), tmp_path), native(), "cpu"), SHORT)


def test_a_mask_of_the_users_own_is_refused_unless_it_is_ours():
    def masked(change):
        def mask(env):
            return change(env.unwrapped.action_masks(), env.unwrapped.game)

        return new_model("MaskablePPO", singles(lambda env: ActionMasker(env, mask)))

    make_agent(masked(lambda mask, _: mask), SHORT)
    with pytest.raises(InputError, match="without its env's ActionMasker"):
        make_agent(masked(lambda mask, game: mask & [True, True, not game.at_war]), SHORT)


def test_a_zip_without_its_statistics_is_refused_a_game(tmp_path):
    path = zipped(trained("PPO", VecNormalize(native())), tmp_path)
    for spec in (path, PPO.load(path, device="cpu"), make_agent(path)):
        with pytest.raises(InputError, match=r"normalised.*--normalize"):
            gym.make(IDS[0], opponent=spec, rules=SHORT)
    with pytest.raises(InputError, match="cannot play as it was trained"):
        make_agent(path).predict(OBS[0])
    assert war_env.evaluate(make_agent(path, normalize=False), "saver", 2, rules=SHORT).games == 2


def test_a_model_of_another_game_is_refused(tmp_path):
    model = trained("PPO", WarVecEnv(6, game="three-wars"))
    assert make_agent(model).rules == Rules.three_wars()
    for spec in (model, zipped(model, tmp_path), make_agent(model)):
        with pytest.raises(InputError, match=r"other rules.*allow_other_rules"):
            make_agent(spec, Rules())
        make_agent(spec, Rules.three_wars())
        make_agent(spec, Rules(), allow_other_rules=True)


def test_a_layer_put_into_a_stock_policy_is_never_dropped(tmp_path):
    model = trained("PPO", native())
    model.policy.pi_features_extractor = torch.nn.LayerNorm(135)
    assert_plays_as(opinionated(model), make_agent(model))
    with pytest.raises(InputError, match=r"pi_features_extractor.*load\(\)"):
        make_agent(zipped(model, tmp_path))


def test_a_file_is_known_by_its_contents(tmp_path):
    model = trained("PPO", native())
    model.save(tmp_path / "ppo_gamma_0.99")
    make_agent(tmp_path / "ppo_gamma_0.99").network.save(tmp_path / "ours.zip")
    zipped(model, tmp_path).rename(tmp_path / "theirs.npz")
    names = "ppo_gamma_0.99", "ours.zip", "theirs.npz"
    assert_plays_as(model, *(make_agent(str(tmp_path / name)) for name in names))
    model.policy.save(tmp_path / "policy.pt")
    with pytest.raises(InputError, match="is a torch file"):
        make_agent(tmp_path / "policy.pt")


def rewritten(path, name, change):
    with zipfile.ZipFile(path) as archive:
        members = {each: archive.read(each) for each in archive.namelist()}
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for each, contents in members.items():
            archive.writestr(each, change(contents) if each == name else contents)
    return path


def test_reading_a_zips_spaces_calls_nothing(tmp_path):
    class Touching:
        def __reduce__(self):
            return open, (str(tmp_path / "touched"), "w")

    def plant(text):
        planted = {":serialized:": base64.b64encode(pickle.dumps(Touching())).decode()}
        return json.dumps(json.loads(text) | {"observation_space": planted, "_last_obs": planted})

    model = trained("PPO", native())
    assert_plays_as(model, make_agent(rewritten(zipped(model, tmp_path), "data", plant)))
    assert not (tmp_path / "touched").exists()


def test_a_zip_that_inflates_is_refused(tmp_path, monkeypatch):
    def stored(size):
        torch.save({"action_net.weight": torch.zeros(1).expand(size, size)}, file := io.BytesIO())
        return file.getvalue()

    monkeypatch.setattr("war_env.agents.archives.MAX_UNPACKED_BYTES", 2**20)
    model = new_model("PPO", native())
    for name, contents in (("data", bytes(2**21)), ("policy.pth", stored(10**5))):
        with pytest.raises(InputError, match=r"model\.zip would inflate"):
            make_agent(rewritten(zipped(model, tmp_path), name, lambda _, new=contents: new))
