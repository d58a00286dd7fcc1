"""`make_agent`, with names, paths and users' own code."""

import sys
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import own_agents
import pytest
from models import new_network
from playing import global_generators, positions, run_python

import war_env
from war_env import AgentError, Game, InputError, Rules, make_agent
from war_env.agents.loading import BUILT_IN

LOWEST = "def act(obs, masks):\n    return [0] * len(obs)\n"
HIGHEST = "def act(obs, masks):\n    return [2] * len(obs)\n"


@pytest.fixture(scope="module")
def observations():
    return np.array([game.observe(0) for game in positions(Rules(), 0, 150) if not game.over])


@pytest.fixture
def folder(tmp_path, monkeypatch):
    """A user's own folder, whose modules are forgotten afterwards."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "path", list(sys.path))
    before = set(sys.modules)
    yield tmp_path
    for name in set(sys.modules) - before:
        if str(tmp_path) in str(vars(sys.modules[name]).get("__file__")):
            del sys.modules[name]


def first_move(spec, **options):
    return make_agent(spec, **options).predict(Game(seed=0).observe(0))[0]


@pytest.mark.parametrize(
    "spec",
    [
        own_agents.batch_saver,
        own_agents.view_saver,
        own_agents.PredictingSaver(),
        own_agents.MaskedSaver(),
        own_agents.PredictingSaver,
        "own_agents:batch_saver",
        "own_agents:view_saver",
        "own_agents:MaskedSaver",
        f"{own_agents.__file__}:batch_saver",
    ],
    ids=range(9),
)
def test_every_way_of_writing_saver_plays_as_saver(spec, observations):
    agent, expected = make_agent(spec), make_agent("saver").predict(observations)[0]
    assert set(expected) >= {0, 2}
    assert agent.predict(observations)[0].tolist() == expected.tolist()
    single, state = agent.predict(observations[0])
    assert (single.shape, single, state) == ((), expected[0], None)


@pytest.mark.parametrize("observation", [None, "memory", "table"])
def test_a_callable_gets_the_observation_asked_for_and_a_bool_mask(observation):
    game, shown = Game(deal=(["2C", "3C"], ["4C"])), []

    def record(obs, masks):
        shown.extend([obs, masks])
        return [0]

    make_agent(record, observation=observation).predict(game.observe(0))
    assert shown[0].tolist() == [game.observe(0, observation or "memory").tolist()]
    assert (shown[1].dtype, shown[1].tolist()) == (bool, [[True, True, False]])


def test_predict_passes_on_state_starts_and_determinism(observations):
    class Echo:
        def predict(self, obs, **given):
            return [0] * len(obs), given

    _, given = make_agent(Echo(), deterministic=True).predict(observations[:2], "old", [1, 0])
    assert given.pop("episode_start").tolist() == [True, False]
    assert given == {"state": "old", "deterministic": True}


def test_a_seed_repeats_the_samples(observations):
    first, again, other = (
        make_agent("random", seed=seed).predict(observations)[0].tolist() for seed in (1, 1, 2)
    )
    assert first == again != other


def test_an_agent_passes_through_and_options_make_a_copy():
    agent = make_agent(new_network())
    assert make_agent(agent, Rules()) is agent
    renamed = make_agent(agent, deterministic=True, name="greedy")
    assert (renamed.name, renamed.deterministic) == ("greedy", True)
    assert (agent.name, agent.deterministic) == ("Network", False)


def test_an_agent_is_made_again_for_other_rules_with_its_options():
    agent = make_agent("saver", name="mine", deterministic=True)
    remade = make_agent(agent, {"hand_size": 5})
    assert (remade.name, remade.deterministic, remade.rules.hand_size) == ("mine", True, 5)
    assert remade.predict(Game({"hand_size": 5}).observe(0))[0] == 0


def test_an_agent_is_made_again_for_another_observation():
    agent = make_agent(make_agent(own_agents.batch_saver, name="mine"), observation="table")
    assert (agent.name, make_agent(agent, {"hand_size": 2}).observation_size) == ("mine", 37)


class Unbending:
    def predict(self, obs):
        return [0] * len(obs), None


@pytest.mark.parametrize(
    "spec", [own_agents.batch_saver, own_agents.view_saver, Unbending, "random", "search"]
)
def test_deterministic_is_warned_of_and_not_recorded_where_it_can_do_nothing(spec):
    with pytest.warns(UserWarning, match="deterministic=True does nothing for agent 'mine'"):
        agent = make_agent(spec, deterministic=True, name="mine")
    assert agent.deterministic is False
    if spec != "search":
        with pytest.warns(UserWarning, match="does nothing"):
            agent.predict(Game(seed=0).observe(0), deterministic=True)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("spec", [own_agents.PredictingSaver, "champion", "saver", "counter"])
def test_deterministic_is_recorded_where_it_holds(spec):
    assert make_agent(spec, deterministic=True).deterministic is True


@pytest.mark.parametrize("spec", ["counter", "search", "solver", "champion-v1"])
def test_an_observation_that_would_be_ignored_is_refused(spec):
    with pytest.raises(InputError, match="not 'table'"):
        make_agent(spec, observation="table")
    assert make_agent("saver", observation="recall").observation == "table"


def test_a_seed_reaches_code_that_samples_from_the_global_generators(observations):
    def sampler(obs, masks):
        return np.random.randint(3, size=len(obs))

    def plays(seed):
        agent = make_agent(make_agent(sampler, seed=seed), {"face_down": 1})
        return [agent.predict(observations)[0].tolist() for _ in range(2)]

    before = global_generators()
    assert plays(1) == plays(1) != plays(2)
    assert plays(1)[0] != plays(1)[1]
    assert global_generators() == before


def test_leave_to_play_other_rules_stays_with_an_agent_that_is_given_it_later():
    agent = make_agent(new_network(Rules()))
    assert (
        make_agent(make_agent(agent, allow_other_rules=True), {"face_down": 1}).rules.face_down == 1
    )
    with pytest.raises(InputError, match="pass allow_other_rules"):
        make_agent(agent, {"face_down": 1})
    agent.origin = None
    with pytest.raises(InputError, match="built by hand"):
        make_agent(agent, {"face_down": 1}, allow_other_rules=True)


@pytest.mark.filterwarnings("error")
def test_a_mask_that_forbids_a_held_card_is_refused():
    agent, game = make_agent("saver"), Game(seed=0)
    agent.predict(game.observe(0), action_masks=game.action_mask(0))
    with pytest.raises(InputError, match="action_masks forbids a card that is held"):
        agent.predict(game.observe(0), action_masks=[0, 1, 1])


def test_evaluations_on_several_threads_repeat_when_agents_use_the_global_generators():
    def sampler(obs, masks):
        time.sleep(1e-4)  # so that the threads interleave
        return np.random.randint(3, size=len(obs))

    def turns(seed):
        rules = {"ranks": 3, "max_turns": 20}
        return war_env.evaluate(sampler, "saver", 20, seed, rules, per_game=True).turns.tolist()

    before = global_generators()
    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(turns, range(6))) == list(map(turns, range(6)))
    assert global_generators() == before


class TestOwnFolder:
    def test_a_module_and_its_neighbours_are_found(self, folder):
        (folder / "my_helper.py").write_text(HIGHEST)
        (folder / "my_policy.py").write_text("from my_helper import act\nNAME = 'lowest'\n")
        assert (first_move("my_policy:act"), first_move("my_policy:NAME")) == (2, 0)

    def test_files_of_the_same_name_are_different_agents(self, folder):
        for name, source in (("old", LOWEST), ("new", HIGHEST)):
            (folder / name).mkdir()
            (folder / name / "policy.py").write_text(source)
        assert [first_move(f"{name}/policy.py:act") for name in ("old", "new", "old")] == [0, 2, 0]
        with pytest.raises(InputError, match="No such file"):
            make_agent("missing/policy.py:act")

    @pytest.mark.parametrize(
        "spec", ["random:act", "random.py:act", "policy.v2.py:act", "POLICY.PY:act"]
    )
    def test_a_file_whose_name_cannot_be_imported_is_still_found(self, folder, spec):
        for name in ("random.py", "policy.v2.py", "POLICY.PY"):
            (folder / name).write_text(HIGHEST)
        assert first_move(spec) == 2
        assert hasattr(sys.modules["random"], "shuffle")

    def test_a_ready_made_agent_serves_any_rules_and_is_left_alone(self, folder):
        (folder / "ready.py").write_text("import war_env\nagent = war_env.make_agent('saver')\n")
        for rules in (Rules(), Rules.three_wars(), Rules()):
            agent = make_agent("ready:agent", rules)
            assert (agent.name, agent.rules) == ("ready:agent", rules)
        assert sys.modules["ready"].agent.name == "saver"

    def test_a_module_that_reseeds_leaves_the_global_generators_alone(self, folder):
        reseed = "import random, numpy\nrandom.seed(1)\nnumpy.random.seed(1)\n"
        (folder / "reseeding.py").write_text(reseed + LOWEST)
        before = global_generators()
        make_agent("reseeding:act")
        assert global_generators() == before

    def test_a_module_that_fails_is_named_with_its_error(self, folder):
        (folder / "broken.py").write_text("1 / 0\n")
        with pytest.raises(InputError, match=r"'broken:act'.*ZeroDivisionError"):
            make_agent("broken:act")


@pytest.mark.parametrize(
    ("spec", "options", "cause"),
    [
        ("savr", {}, "unknown agent 'savr'.*" + ", ".join(war_env.SIMPLE)),
        ("", {}, "unknown agent"),
        ("x" * 5000, {}, "unknown agent"),
        ("nowhere/agent.npz", {}, "no such agent file"),
        ("no_such_module:act", {}, "No module named"),
        ("own_agents:nothing", {}, "no attribute 'nothing'"),
        (42, {}, "42 is not an agent"),
        (None, {}, "None is not an agent"),
        ("saver", {"observation": "pixels"}, "memory, recall, table"),
        ("saver", {"rules": {"hand_size": 9}}, "hand_size"),
        ("search", {"seed": -1}, "seed"),
        ("saver", {"deterministic": "maybe"}, "deterministic"),
        (
            new_network(Rules()),
            {"rules": {"face_down": 1}, "allow_other_rules": "no"},
            "other rules",
        ),
        ("saver", {"normalize": "stats.pkl"}, "not a model"),
        (new_network(), {"normalize": True}, "a function or False, not True"),
        (own_agents.view_saver, {"normalize": "stats.pkl"}, "not a model"),
        (new_network(), {"observation": "table"}, "takes 'memory'"),
        (make_agent(new_network()), {"observation": "table"}, "takes 'memory'"),
        (new_network(), {"rules": {"hand_size": 2}}, "do not fit"),
    ],
    ids=range(19),
)
def test_what_is_not_an_agent_is_refused_with_the_cause(spec, options, cause):
    with pytest.raises(InputError, match=cause):
        make_agent(spec, **options)


@pytest.mark.parametrize("answer", [3, -1, 0.5, np.nan, "0", True, KeyError("oops")])
def test_an_agent_that_fails_is_named(answer):
    flaky = own_agents.Flaky()
    flaky.answer = answer
    with pytest.raises(AgentError, match="'mine'"):
        first_move(flaky, name="mine")


def test_answers_of_the_wrong_form_are_explained():
    class Stateless:
        def predict(self, obs):
            return np.zeros(len(obs), int)

    with pytest.raises(AgentError, match=r"\(actions, state\)"):
        first_move(Stateless())
    with pytest.raises(AgentError, match=r"shape \(1,\), not \(1, 3\)"):
        first_move(lambda obs, masks: masks)
    with pytest.raises(AgentError, match="not None"):
        first_move(war_env.heuristic(lambda view: None))


def test_predict_refuses_what_it_cannot_read(observations):
    agent = make_agent("counter")
    with pytest.raises(InputError, match="takes 'memory'"):
        agent.predict(Game().observe(0, "table"))
    with pytest.raises(InputError, match="shape"):
        agent.predict(observations[:, 1:])
    with pytest.raises(InputError, match="2 flags for 3 games"):
        agent.predict(observations[:3], episode_start=[True, False])


@pytest.mark.slow
def test_the_envs_and_our_agents_never_import_torch(tmp_path):
    new_network(Rules()).save(tmp_path / "agent.npz")
    script = """
        import sys, gymnasium as gym, war_env

        pool = [*war_env.SIMPLE, "counter", "search", "champion", "agent.npz"]
        env = gym.make_vec("ArnesonWar-v0", num_envs=64, opponent=pool)
        env.reset(seed=0)
        env.step(env.action_space.sample())
        war_env.evaluate("champion", "saver", 2)
        assert "war_env.agents.network" in sys.modules
        print({"torch", "stable_baselines3", "pettingzoo"} & set(sys.modules))
    """
    assert run_python(script, tmp_path) == "set()\n"


@pytest.mark.parametrize("rules", [Rules(), Rules.three_wars()], ids=["deck", "three-wars"])
@pytest.mark.parametrize("name", BUILT_IN)
def test_every_built_in_name_plays_both_games(name, rules):
    result = war_env.evaluate(name, "lowest", games=4, rules=rules)
    assert (result.agent, result.games) == (name, 4)
