"""Any agent as the opponent of any env."""

import copy

import gymnasium as gym
import numpy as np
import own_agents
import pytest
from models import new_model, new_network, opinionated
from playing import IDS, plain, snapshot

import war_env
from war_env import AgentError, InputError, Rules, decode, make_agent
from war_env.agents.network.from_sb3 import network_from_policy
from war_env.envs.sb3 import WarVecEnv

RULES = Rules(ranks=5, max_turns=12)
each_env = pytest.mark.parametrize("kind", ["single", "vector", "sb3"])


class Table:
    """The three envs behind one face."""

    def __init__(self, kind, opponent):
        self.kind, options = kind, {"opponent": opponent, "rules": RULES}
        if kind == "sb3":
            self.env = WarVecEnv(4, **options)
            self.env.seed(0)
            self.env.reset()
        else:
            make = gym.make if kind == "single" else gym.make_vec
            sized = {} if kind == "single" else {"num_envs": 4}
            self.env = make(IDS[0], **sized, **options).unwrapped
            self.env.reset(seed=0)

    def play(self, turns):
        """The observations, which show the opponent's cards."""
        seen = []
        for turn in range(turns):
            step = self.env.step(turn % 3 if self.kind == "single" else np.full(4, turn % 3))
            seen.append(step[0].tolist())
            if self.kind == "single" and step[2]:
                self.env.reset()
        return seen


@each_env
@pytest.mark.parametrize(
    "saver",
    [
        own_agents.batch_saver,
        own_agents.view_saver,
        own_agents.PredictingSaver(),
        "own_agents:MaskedSaver",
    ],
    ids=["callable", "heuristic", "predict", "masked"],
)
def test_a_users_saver_plays_the_same_games_as_ours(kind, saver):
    expected = Table(kind, ["highest", "saver"]).play(80)
    assert Table(kind, ["highest", saver]).play(80) == expected != Table(kind, "highest").play(80)


@each_env
@pytest.mark.parametrize("name", ["PPO", "RecurrentPPO"])
def test_a_model_plays_the_same_games_live_zipped_or_saved(kind, name, tmp_path):
    model = opinionated(new_model(name, WarVecEnv(1, rules=RULES, observation="table")))
    model.save(tmp_path / "model.zip")
    network_from_policy(model.policy, RULES).save(tmp_path / "agent.npz")
    live, *others = (
        Table(kind, spec).play(30) for spec in (model, tmp_path / "model.zip", tmp_path)
    )
    assert others == [live, live]


@each_env
@pytest.mark.parametrize("name", ["counter", "search"])
def test_a_strong_heuristic_plays_in_every_env(kind, name):
    assert (
        Table(kind, name).play(30) == Table(kind, name).play(30) != Table(kind, "lowest").play(30)
    )


def test_the_opponent_is_asked_once_a_step_and_given_only_its_own_seat():
    calls = []

    def spy(obs, masks):
        calls.append((obs, masks))
        return np.zeros(len(obs), int)

    env = gym.make_vec(IDS[0], 8, opponent=spy, observation="table")
    env.reset(seed=0)
    for turn in range(30):
        games = env.games
        expected = [[game.observe(1) for game in games], [game.action_mask(1) for game in games]]
        env.step(np.full(8, turn % 3))
        assert plain(calls.pop()) == plain(expected)
        assert not calls


@pytest.mark.parametrize("opponent", ["random", "counter", "search", new_network()])
def test_the_opponent_chooses_without_seeing_the_learners_choice(opponent):
    env = gym.make(IDS[0], opponent=opponent).unwrapped
    env.reset(seed=0)
    for _ in range(25):
        twins = [env, copy.deepcopy(env), copy.deepcopy(env)]
        answers = {twin.step(action)[4]["opponent_action"] for action, twin in enumerate(twins)}
        assert len(answers) == 1


@pytest.mark.parametrize("mode", ["NextStep", "SameStep"])
def test_a_stateful_opponent_keeps_each_games_state_in_a_mixed_pool(mode):
    pool = [own_agents.Cycler(), "saver", own_agents.Cycler()]
    env = gym.make_vec(IDS[0], 12, opponent=pool, rules=RULES, autoreset_mode=mode)
    env.reset(seed=0)
    checked = 0
    for _ in range(60):
        turns = np.array([game.turns for game in env.games])
        info = env.step(np.zeros(12, int))[4]
        cycling = (info["opponent_index"] != 1) & (info["opponent_action"] >= 0)
        assert info["opponent_action"][cycling].tolist() == (turns[cycling] % 3).tolist()
        checked += cycling.sum()
    assert checked > 300


def test_a_new_opponent_is_never_shown_a_finished_game():
    env = gym.make_vec(IDS[0], 2)
    env.reset(seed=0)
    env.reset(options={"reset_mask": np.array([True, False]), "deal": (["AC"], ["2C"])})
    assert env.step([0, 0])[2].tolist() == [True, False]
    env.set_opponent(own_agents.MaskedSaver())
    assert env.step([0, 0])[4]["opponent_action"][0] == -1


def test_an_opponent_that_stays_in_the_pool_keeps_its_games_and_its_state():
    cycler = make_agent(own_agents.Cycler())
    env = gym.make_vec(IDS[0], 6, opponent=cycler)
    env.reset(seed=0)
    env.step([0] * 6)
    env.set_opponent([cycler, "highest"])
    info = env.step([0] * 6)[4]
    assert info["opponent_index"].tolist() == [0] * 6
    assert info["opponent_action"].tolist() == [1] * 6


@each_env
@pytest.mark.parametrize("made", [False, True])
def test_setting_the_same_opponent_again_changes_nothing(kind, made):
    cycler = make_agent(own_agents.Cycler(), RULES) if made else own_agents.Cycler()
    table, undisturbed = Table(kind, cycler), Table(kind, cycler)
    for _ in range(8):
        assert table.play(2) == undisturbed.play(2)
        table.env.set_opponent(cycler)


@pytest.mark.parametrize("first", [0, 1])
def test_an_opponent_starts_afresh_in_the_games_that_it_takes_over_and_in_no_other(first):
    cycler = make_agent(own_agents.Cycler())
    env = gym.make_vec(IDS[0], 12, opponent=["saver", cycler] if first else [cycler, "saver"])
    own = env.reset(seed=0)[1]["opponent_index"] == first
    assert 0 < own.sum() < 12
    env.step([0] * 12)
    for _ in range(2):
        env.set_opponent(cycler)
    for turn in (1, 2):
        actions = env.step([0] * 12)[4]["opponent_action"]
        assert actions.tolist() == np.where(own, turn, turn - 1).tolist()


def test_by_default_one_of_the_six_is_drawn_evenly_for_each_game():
    env = gym.make_vec(IDS[0], 10_000, rules={"max_turns": 3})
    first = env.reset(seed=0)[1]["opponent_index"]
    assert np.bincount(first) / 10_000 == pytest.approx([1 / 6] * 6, abs=0.025)
    for _ in range(3):
        obs, *_, info = env.step(np.zeros(10_000, int))
        assert np.array_equal(info["opponent_index"], first)
        assert set(info["opponent_action"][first == war_env.SIMPLE.index("highest")]) == {2}
    assert not decode(obs, env.rules).turns_left.any()
    assert (env.reset()[1]["opponent_index"] == first).mean() == pytest.approx(1 / 6, abs=0.025)


def test_weights_set_each_opponents_share():
    env = gym.make_vec(IDS[0], 10_000)
    env.set_opponent(["lowest", "saver", "highest"], weights=[3, 0, 1])
    shares = np.bincount(env.reset(seed=0)[1]["opponent_index"]) / 10_000
    assert shares == pytest.approx([0.75, 0, 0.25], abs=0.025)
    assert shares[1] == 0


@each_env
def test_set_opponent_changes_play_from_the_next_turn(kind):
    table = Table(kind, "lowest")
    table.env.set_opponent("highest")
    assert table.play(30) == Table(kind, "highest").play(30)


@each_env
@pytest.mark.parametrize(
    ("opponent", "weights", "cause"),
    [
        (["saver", "nobody"], None, "unknown agent"),
        (new_network(Rules()), None, "other rules"),
        (["saver", "lowest"], [1], "weights"),
        (["saver", "lowest"], [2, -1], "weights"),
        (["saver", "lowest"], [0, 0], "weights"),
        (["saver", "lowest"], [1, np.nan], "weights"),
    ],
)
def test_a_refused_swap_keeps_the_old_opponent(kind, opponent, weights, cause):
    table = Table(kind, "highest")
    with pytest.raises(InputError, match=cause):
        table.env.set_opponent(opponent, weights)
    assert table.play(20) == Table(kind, "highest").play(20)


@each_env
@pytest.mark.parametrize("answer", [3, -1, 0.5, ZeroDivisionError("oops")])
def test_a_failing_opponent_is_named_and_moves_no_game(kind, answer):
    flaky = own_agents.Flaky()
    table, healthy = Table(kind, flaky), Table(kind, "lowest")
    assert table.play(3) == healthy.play(3)
    flaky.answer = answer
    with pytest.raises(AgentError, match="'Flaky'"):
        table.play(1)
    flaky.answer = None
    assert table.play(30) == healthy.play(30)


def test_a_failure_leaves_the_other_opponents_state_as_it_was():
    flaky = own_agents.Flaky()
    env = gym.make_vec(IDS[0], 10, opponent=[own_agents.Cycler(), flaky])
    cycling = env.reset(seed=0)[1]["opponent_index"] == 0
    env.step([0] * 10)
    before, flaky.answer = [snapshot(game) for game in env.games], 7
    with pytest.raises(AgentError):
        env.step([0] * 10)
    assert [snapshot(game) for game in env.games] == before
    flaky.answer = None
    assert set(env.step([0] * 10)[4]["opponent_action"][cycling]) == {1}
