"""What every env class offers, and what it refuses."""

import functools

import gymnasium as gym
import numpy as np
import pytest
from models import new_network
from playing import IDS, positions

from war_env import Game, InputError, Rules, decode, heuristic, make_agent
from war_env.agents.loading import BUILT_IN
from war_env.envs import pettingzoo
from war_env.envs.sb3 import WarVecEnv
from war_env.envs.single import WarEnv

pytestmark = pytest.mark.filterwarnings("error")

ENVS = {
    "single": lambda **options: gym.make(IDS[1], **options).unwrapped,
    "vector": lambda **options: gym.make_vec(IDS[1], 2, **options),
    "sb3": lambda **options: WarVecEnv(2, game="three-wars", **options),
    "parallel": lambda **options: pettingzoo.parallel_env(game="three-wars", **options),
    "aec": lambda **options: pettingzoo.env(game="three-wars", **options),
}
each_env = pytest.mark.parametrize("make", ENVS.values(), ids=ENVS)


def observations(rules):
    return np.array([game.observe(0, "recall") for game in positions(rules, 0, 120)])


@each_env
def test_an_env_makes_agents_and_decodes_under_its_own_rules(make):
    env, obs = make(), observations(Rules.three_wars())
    wars_won = [list(game.wars_won) for game in positions(Rules.three_wars(), 0, 60)][-1]
    assert sum(wars_won) > 0
    expected = make_agent("champion", Rules.three_wars()).probabilities(obs)
    assert np.array_equal(env.make_agent("champion").probabilities(obs), expected)
    assert env.make_agent("saver", name="mine").name == "mine"
    assert env.decode(obs[60]).wars_won.tolist() == wars_won
    assert env.decode({"observation": obs[1], "action_mask": None}).turns_left == 299


@pytest.mark.parametrize(
    ("made_for", "played"),
    [
        (Rules(), Rules.three_wars()),
        (Rules.three_wars(), Rules()),
        (Rules(), Rules(suits=3, ranks=12)),
    ],
)
def test_observations_of_another_game_are_refused(made_for, played):
    obs = observations(played)
    with pytest.raises(InputError, match=r"other rules.*env\.unwrapped\.decode"):
        decode(obs, made_for)
    for spec in ("champion", "counter", heuristic(lambda view: 0)):
        with pytest.raises(InputError, match=r"other rules.*env\.unwrapped\.make_agent"):
            make_agent(spec, made_for).predict(obs)
    make_agent("saver", made_for).predict(obs)  # it plays any game alike


@pytest.mark.parametrize(
    "rules",
    [
        Rules(),
        Rules.three_wars(),
        Rules.classic(),
        Rules(max_turns=None),
        Rules(max_turns=1),
        Rules(max_turns=10**9, wars_to_win=10**8),
        Rules(max_turns=10**30),
        Rules(hand_size=5, ranks=5, max_turns=7),
        Rules(hand_size=1, face_down=0, wars_to_win=7, max_turns=None),
    ],
    ids=range(9),
)
def test_a_games_own_observations_never_are(rules):
    obs = observations(rules)
    assert decode(obs, rules).pot[0] == 0
    assert make_agent("counter", rules).predict(obs)[0].shape == (len(obs),)


@pytest.mark.parametrize(
    "name", [name for name in BUILT_IN if name not in ("search", "solver", "adaptive")]
)
def test_built_in_agents_play_by_their_probabilities(name):
    agent, short = make_agent(name, seed=0), Game(deal=(["2C", "3C"], ["4C"]))
    obs = [game.observe(0, "recall") for game in positions(Rules(), 0, 39)]
    obs = np.array([*obs, short.observe(0, "recall")])
    actions = agent.predict(np.tile(obs, (1000, 1, 1)))[0]
    np.testing.assert_allclose(np.eye(3)[actions].mean(0), agent.probabilities(obs), atol=0.09)
    assert agent.probabilities(obs[0]).shape == (3,)


@pytest.mark.parametrize("bad", [np.nan, np.inf])
def test_an_observation_that_is_not_finite_is_refused(bad):
    obs = Game(seed=0).observe(0)
    obs[100] = bad
    for call in (decode, make_agent("saver").predict, make_agent("champion").probabilities):
        with pytest.raises(InputError, match="NaN or infinity"):
            call(obs)


@each_env
@pytest.mark.parametrize(
    "option",
    [
        {"opponent": "highest"},
        {"rules": Rules()},
        {"game": "classic"},
        {"observation": "table"},
        {"reward": "outcome"},
        {"dict_observation": True},
        {"num_envs": 4},
        {"num_threads": 3},
        {"max_episode_steps": 5},
    ],
    ids=lambda option: next(iter(option)),
)
def test_an_option_that_cannot_be_applied_is_refused(make, option):
    ((name, value),) = option.items()
    env = make()
    for target in (env, env.unwrapped):
        with pytest.raises(InputError, match=f"{name} cannot be set"):
            setattr(target, name, value)
    env.rules = Rules.three_wars()


def test_setting_through_gymnasiums_wrappers_is_refused_too():
    env = gym.make(IDS[0], opponent="saver")
    assert [agent.name for agent in env.get_wrapper_attr("opponent")] == ["saver"]
    for name, value in (("opponent", "highest"), ("reward", "outcome"), ("observation", "table")):
        with pytest.raises(InputError, match="cannot be set"):
            env.set_wrapper_attr(name, value)


@each_env
def test_a_render_mode_that_is_set_is_applied(make):
    env = make()
    env.reset()
    env.render_mode = "ansi"
    with pytest.raises(InputError, match="render_mode must be one of"):
        env.render_mode = "svg"
    assert env.render_mode == env.unwrapped.render_mode == "ansi"
    frames = env.env_method("render") if isinstance(env, WarVecEnv) else env.render()
    assert "Turn 0 of 300" in "".join(frames)


def test_an_autoreset_mode_that_is_set_is_applied():
    env = gym.make_vec(IDS[0], 2, rules={"max_turns": 1}, opponent="highest")
    env.autoreset_mode = "SameStep"
    env.reset(seed=0)
    assert "final_obs" in env.step([0, 0])[4]
    assert env.metadata["autoreset_mode"] is gym.vector.AutoresetMode.SAME_STEP


@pytest.mark.parametrize("make", [functools.partial(gym.make_vec, IDS[0]), WarVecEnv])
def test_sizes_past_the_limits_are_refused_at_once(make):
    for count in (10**7, 10**10, 10**30):
        with pytest.raises(InputError, match=r"num_envs.*16 GiB.*the limit is 3,"):
            make(count)
    with pytest.raises(InputError, match="num_threads must be a whole number from 1 to 512"):
        make(2, num_threads=4096)
    env = make(10_000)
    with pytest.raises(InputError, match="16 GiB"):  # each is given every row
        env.set_opponent([make_agent(new_network(recurrent=True))] * 1000)


def test_a_subclass_cannot_set_an_option_either():
    class Mine(WarEnv):
        def __init__(self):
            super().__init__()
            self.opponent = "saver"

    with pytest.raises(InputError, match=r"opponent cannot be set.*set_opponent"):
        Mine()


@each_env
@pytest.mark.parametrize("key", ["deals", "opponent", "options"])
def test_an_unknown_key_in_a_resets_options_is_refused(make, key):
    def reset(options):
        if isinstance(env, WarVecEnv):
            env.set_options(options)
            return env.reset()
        return env.reset(options=options)

    env, deal = make(), (["2C"], ["3C"])
    reset({"deal": deal})
    before = env.unwrapped._core.state()
    with pytest.raises(InputError, match=f"options must be one of deal.*not '{key}'"):
        reset({key: deal})
    assert np.array_equal(env.unwrapped._core.state(), before)


def test_options_that_could_apply_only_in_part_are_refused():
    mask = {"reset_mask": np.array([True, False])}
    with pytest.raises(InputError, match="one of deal, not 'reset_mask'"):
        gym.make(IDS[0]).reset(options=mask)
    with pytest.raises(InputError, match="env_id and reset_mask"):
        gym.make_vec(IDS[0], 2).reset(options=mask, env_id=[1])
    env = WarVecEnv(2)
    for count in (1, 3):
        env.set_options([{"deal": (["2C"], ["3C"])}] * count)
        with pytest.raises(InputError, match=f"one dict or 2, not {count}"):
            env.reset()
