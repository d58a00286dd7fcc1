"""Starting a recipe from a saved network."""

import shutil
import zipfile
from dataclasses import replace

import numpy as np
import pytest
from commands import war_env_prints
from models import new_network
from tiny_runs import RULES, tensors_in, tiny, tiny_module

from war_env import Game, InputError, make_agent
from war_env.agents.heuristics.strangers import STRANGERS
from war_env.train.run_folder import Run
from war_env.train.runs.warm_start import fitted, load_start
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")

STRANGER = next(iter(STRANGERS))
OBS = np.array([Game(RULES, seed=seed).observe(0) for seed in range(20)])
BRIEF = ["--steps", 64, "--rule", "max_turns=12", "--set", "num_envs=8", "--set", "n_steps=8"]


@pytest.fixture(autouse=True)
def starts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    kinds = {
        "plain": {},
        "table": {"observation": "table"},
        "greedy": {"head": "greedy"},
        "lstm": {"observation": "table", "recurrent": True},
    }
    for name, options in kinds.items():
        replace(new_network(RULES, **options), activation="ReLU").save(f"{name}.npz")
    new_network(RULES).save("tanh.npz")


@pytest.mark.parametrize(
    ("algo", "init"),
    [
        ("ppo", "champion-v0"),
        ("muon-ppo", "champion-v0"),
        ("maskable-ppo", "table.npz"),
        ("recurrent-ppo", "lstm.npz"),
    ],
)
def test_a_run_that_learns_nothing_plays_as_its_start(algo, init):
    still = ["--set", "learning_rate=0", "--set", "score_games=2"]
    war_env_prints("train", "--out", "run", "--algo", algo, "--init", init, *BRIEF, *still)
    expected = make_agent(init, RULES, allow_other_rules=True).probabilities(OBS)
    np.testing.assert_allclose(make_agent("run").probabilities(OBS), expected, atol=1e-5)
    assert Run("run").settings().init == init


@pytest.mark.parametrize(("warmup", "moves"), [(2, False), (1, True)])
def test_the_actor_waits_for_its_new_critic(warmup, moves):
    run = train(tiny("muon-ppo", init="plain.npz", critic_warmup=warmup), "run")
    before, after = (make_agent(spec).network.dense[0][0] for spec in ("plain.npz", run.agent))
    assert (np.abs(after - before).max() > 1e-5) == moves


def critic_of(run):
    return tensors_in(run.model, "policy.pth")["mlp_extractor.value_net.0.weight"].numpy()


STILL = {"muon_rate": 0, "learning_rate": 0, "seed": 1}


def without_critic(run):
    replace(make_agent(run.agent).network, critic=None).save(run.agent)
    return run


def test_the_saved_critic_is_the_one_that_was_trained():
    from stable_baselines3 import PPO

    run = train(tiny("muon-ppo", reward="outcome", gamma=0.9), "run")
    policy, agent = PPO.load(run.model).policy, make_agent("run")
    trained = policy.predict_values(policy.obs_to_tensor(OBS)[0]).detach()[:, 0]
    np.testing.assert_allclose(agent.value(OBS), trained, atol=1e-5)
    critic = agent.network.critic
    assert (critic.reward, critic.gamma, critic.opponents) == ("outcome", 0.9, ("saver", "random"))


@pytest.mark.parametrize(("saved", "keep"), [(True, False), (False, True), (False, False)])
def test_a_second_stage_takes_a_saved_critic_or_else_can_keep_the_runs(saved, keep):
    first = train(tiny("muon-ppo"), "first")
    init = str((first if saved else without_critic(first)).folder)
    second = train(tiny("muon-ppo", init=init, keep_critic=keep, **STILL), "second")
    assert np.allclose(critic_of(first), critic_of(second), atol=1e-6) == (saved or keep)


def test_champion_is_the_newest_and_is_refused_for_memory_with_both_cures():
    for spec in ("champion", make_agent("champion", RULES, allow_other_rules=True)):
        start = load_start(spec, tiny("muon-ppo"))
        assert fitted(tiny("muon-ppo"), start).init == "champion-v2"
        with pytest.raises(
            InputError, match=r"--set observation=recall.* or start from champion-v1"
        ):
            train(tiny("muon-ppo"), "run", init=spec)


@pytest.mark.slow
@pytest.mark.parametrize("settings", [tiny("ppo"), tiny("muon-ppo"), tiny_module("Recurrent")])
def test_each_saved_file_carries_its_rules_and_all_whom_it_trained_against(settings, tmp_path):
    first = train(settings.changed({"opponents": STRANGER}), "first")
    second = settings.changed({"init": "first", "opponents": "saver", "league": True})
    train(second, "second")
    shutil.rmtree(first.folder)
    run = train(second.changed({"steps": 192}), "second", resume=True)
    for file in (run.agent, run.model, run.checkpoint):
        facts = make_agent(shutil.copy(file, tmp_path / f"copy{file.suffix}")).facts
        assert (facts.rules, set(facts.trained_against)) == (RULES, {STRANGER, "saver", "league"})


def test_the_command_takes_the_champions_critic_and_widens_both_without_a_change():
    still = ["--set", "learning_rate=0", "--set", "muon_rate=0", "--set", "score_games=2"]
    start = ["--algo", "muon-ppo", "--init", "champion-v1", "--observation", "recall"]
    war_env_prints("train", "--out", "run", *start, *BRIEF, *still)
    obs = np.array([Game(RULES, seed=seed).observe(0, "recall") for seed in range(20)])
    champion, wider = make_agent("champion-v1", RULES, allow_other_rules=True), make_agent("run")
    assert wider.observation == "recall"
    np.testing.assert_allclose(wider.probabilities(obs), champion.probabilities(OBS), atol=1e-4)
    np.testing.assert_allclose(wider.value(obs), champion.value(OBS), atol=1e-4)


def test_a_saved_critic_that_does_not_fit_is_not_dropped_in_silence():
    train(tiny("muon-ppo"), "first")
    with pytest.warns(UserWarning, match=r"the critic starts anew.*critic_layers=64,64"):
        second = train(tiny("muon-ppo", init="first", critic_layers=8), "second")
    assert make_agent(second.agent).network.critic.layers == (8,)


@pytest.mark.parametrize(
    ("source", "changes", "message"),
    [
        ("muon-ppo", {"init": ""}, "the folder of a finished muon-ppo run"),
        ("muon-ppo", {"init": "plain.npz"}, "the folder of a finished muon-ppo run"),
        ("ppo", {}, "needs a muon-ppo run, and first is ppo"),
        ("muon-ppo", {"critic_layers": 8}, "use --set critic_layers=64,64"),
    ],
)
def test_a_critic_that_cannot_be_kept_is_refused_first(source, changes, message, tmp_path):
    train(tiny(source), "first")
    with pytest.raises(InputError, match=message):
        train(tiny("muon-ppo", **{"init": "first", "keep_critic": True} | changes), "second")
    assert not (tmp_path / "second").exists()


def test_a_damaged_critic_is_refused():
    with zipfile.ZipFile(without_critic(train(tiny("muon-ppo"), "first")).model, "w") as archive:
        archive.writestr("war_env/muon.npz", "nonsense")
    with pytest.raises(InputError, match=r"model\.zip is damaged"):
        train(tiny("muon-ppo", init="first", keep_critic=True), "second")


def test_a_run_resumes_without_the_file_that_it_started_from(tmp_path):
    train(tiny(init="plain.npz"), "run")
    (tmp_path / "plain.npz").unlink()
    war_env_prints("train", "--out", "run", "--resume", "--steps", 192, "--init", "plain.npz")
    assert Run("run").steps_taken() == 192


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("--init champion-v0 --set layers=64,64", "use --set layers=128,128"),
        ("--init champion --observation memory", "observation=recall, or start from champion-v1"),
        ("--init plain.npz --observation table", "use --set observation=memory"),
        ("--init lstm.npz --algo recurrent-ppo --observation memory", "observation=table"),
        ("--init plain.npz --algo dqn", "only the PPO recipes can"),
        ("--init saver", "not a plain saved network"),
        ("--init tanh.npz", "hidden ReLU layers"),
        ("--init greedy.npz", "not a policy"),
        ("--init lstm.npz", "use --algo recurrent-ppo"),
        ("--init plain.npz --algo recurrent-ppo", "use --algo muon-ppo"),
        ("--init plain.npz --rule hand_size=2", "do not fit"),
        ("--init gone.npz", "no such agent file"),
        ("--algo ppo --opponent self", "ppo cannot play itself: use --algo muon-ppo"),
    ],
)
def test_a_start_that_does_not_fit_is_refused_before_a_folder_is_made(words, message, tmp_path):
    with pytest.raises(InputError, match=message):
        war_env_prints("train", "--out", "run", *words.split())
    assert not (tmp_path / "run").exists()


def test_settings_in_python_are_never_changed_to_fit():
    with pytest.raises(InputError, match="use --set layers=128,128"):
        train(tiny(init="champion-v0"), "run")
