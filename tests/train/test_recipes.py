"""The recipes and their settings."""

import re
from pathlib import Path

import numpy as np
import pytest
from models import algorithm
from tiny_runs import ONE_WAR, QUICK_STUDY, RULES, tiny, updates_in

import war_env
from war_env import InputError, Rules
from war_env.agents.network import Network
from war_env.envs.core import Core
from war_env.envs.sb3 import WarVecEnv
from war_env.train.learners.sb3 import TrainingEnv
from war_env.train.ppo import PPOSettings
from war_env.train.recipes import RECIPES, make_settings, recipe_named
from war_env.train.settings import format_value
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")

IN_SB3 = {
    "muon-ppo": ("PPO", "softmax", "memory"),
    "ppo": ("PPO", "softmax", "memory"),
    "maskable-ppo": ("MaskablePPO", "masked", "memory"),
    "dqn": ("DQN", "greedy", "memory"),
    "recurrent-ppo": ("RecurrentPPO", "softmax", "table"),
}


@pytest.mark.parametrize("algo", RECIPES)
def test_the_saved_agent_plays_as_the_model_that_sb3_loads(algo, tmp_path):
    name, head, observation = IN_SB3[algo]
    run = train(tiny(algo, learning_rate=0.1), tmp_path)
    model = algorithm(name).load(run.model)
    saved, live = war_env.make_agent(run.agent), war_env.make_agent(model, RULES)
    assert (saved.network.head, saved.observation, saved.rules) == (head, observation, RULES)
    assert model.num_timesteps == 128
    assert updates_in(run.model) >= 4
    from_checkpoint = war_env.make_agent(run.checkpoint).network
    np.testing.assert_array_equal(from_checkpoint.dense[0][0], saved.network.dense[0][0])

    env = WarVecEnv(16, rules=RULES, observation=observation)
    env.seed(0)
    obs, starts, ours, theirs = env.reset(), np.ones(16, bool), None, None
    for _ in range(15):
        batch, _ = saved.read(obs, starts)
        probs, ours = saved.distribution(batch, ours)
        expected, theirs = live.distribution(batch, theirs)
        np.testing.assert_allclose(probs, expected, atol=1e-5)
        obs, _, starts, _ = env.step(probs.argmax(1))
    assert np.abs(probs - 1 / 3).max() > 0.01, "a uniform policy would match any copy"


@pytest.mark.parametrize(
    ("algo", "changes"),
    [
        *((algo, {}) for algo in RECIPES),
        ("ppo", {"league": True, "steps": 256, "exploiter_every": 128, "exploiter_steps": 64}),
        ("muon-ppo", {"league": True, "steps": 512, "opponents": "self,counter,saver"}),
    ],
)
@pytest.mark.slow
def test_a_seed_repeats_a_run_exactly_and_another_does_not(algo, changes, tmp_path):
    def weights(folder, **more):
        run = train(tiny(algo, **changes, **more), tmp_path / folder)
        return [part.tolist() for layer in Network.load(run.agent).dense for part in layer]

    first = weights("first", seed=1)
    assert weights("other", seed=2) != first
    assert weights("again", seed=1, checkpoint_seconds=0 if algo != "dqn" else 15) == first


@pytest.mark.slow
def test_ppo_learns_to_beat_random(tmp_path):
    task = {"steps": 100_000, "rules": ONE_WAR, "opponents": "random"}
    agent = train(make_settings("ppo", task | QUICK_STUDY), tmp_path).agent
    assert war_env.evaluate(agent, "random", 4000, rules=ONE_WAR).interval[0] > 0.8


def test_the_limit_penalty_comes_off_wins_by_the_limit_alone():
    envs = [TrainingEnv(64, RULES, "memory", "lead", cost, ["random"]) for cost in (0, 0.25)]
    for env in envs:
        env.seed(0)
        env.reset()
    for _ in range(RULES.max_turns):
        (_, plain, _, infos), (_, taxed, _, _) = (env.step(np.zeros(64, int)) for env in envs)
        won = np.array([info.get("result") == 1 for info in infos])
        np.testing.assert_allclose(plain - taxed, 0.25 * won, atol=1e-6)
    assert 0 < won.sum() < 64


@pytest.mark.parametrize("algo", RECIPES)
def test_a_run_that_diverges_says_so_and_saves_no_agent(algo, tmp_path, monkeypatch):
    def poisoned(core, *args, reset=Core.reset):
        reset(core, *args)
        core.episodes["paid"] = np.nan  # and so is each game's last reward

    monkeypatch.setattr(Core, "reset", poisoned)
    with pytest.raises(InputError, match=r"diverged.*learning_rate"):
        train(tiny(algo, steps=256), tmp_path)
    assert not (tmp_path / "agent.npz").exists()


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"steps": 0}, "steps must be a whole number of 1 or more"),
        ({"steps": 1.5}, "steps must be a whole number"),
        ({"seed": 2**32}, "seed must be a whole number from 0 to"),
        ({"gamma": 1.1}, "gamma must be a number from 0 to 1"),
        ({"learning_rate": float("nan")}, "learning_rate must be a number"),
        ({"learning_rate": "fast"}, "learning_rate must be a number"),
        ({"learning_rate": 1e38}, "learning_rate must be a number from 0 to 1"),
        ({"league": 2}, "league must be true or false"),
        ({"layers": "64,wide"}, "layers must be a whole number"),
        ({"layers": []}, "layers must not be empty"),
        ({"threads": 10**12}, "threads must be a whole number from 1 to"),
        ({"observation": "all"}, "observation must be one of"),
        ({"reward": "gold"}, "reward must be one of"),
        ({"rules": Rules.classic()}, "nothing to learn"),
        ({"rules": {"max_turns": None}}, "max_turns"),
        ({"num_envs": 3, "n_steps": 3, "batch_size": 4}, "leaves a batch of one step"),
        ({"buffer_size": 5}, "a setting of maskable-ppo must be one of steps"),
    ],
)
def test_bad_settings_are_refused(changes, message):
    with pytest.raises(InputError, match=message):
        make_settings("maskable-ppo", changes)


def test_settings_take_what_a_command_line_or_json_gives():
    typed = make_settings("ppo", {"steps": 2e6, "layers": "32, 16", "opponents": ["saver"]})
    assert typed == PPOSettings(steps=2_000_000, layers=(32, 16), opponents=("saver",))
    assert [recipe_named(name).algo for name, _, _ in IN_SB3.values()][1:] == [*IN_SB3][1:]


@pytest.mark.parametrize("algo", RECIPES)
def test_the_manual_gives_each_recipes_settings_and_defaults(algo):
    page = (Path(__file__).parents[2] / "docs" / "training.md").read_text()
    section = page.partition("## Settings\n")[2].partition("\n## ")[0]
    listed = {}
    for table in re.findall(r"^\| Setting.*?\n\n", section, re.MULTILINE | re.DOTALL):
        head, _, *rows = (line.split("|") for line in table.strip().splitlines())
        for column, title in enumerate(head):
            if f"`{algo}`" in title or "Every recipe" in title:
                listed |= {row[1].strip(" `"): at for row in rows if (at := row[column].strip())}
    defaults = {name: format_value(value).lower() for name, value in vars(RECIPES[algo]()).items()}
    words = {"simple": ",".join(war_env.SIMPLE), "none": ""}
    words["mix"] = f"self,{words['simple']},steady,steady,cashier,cashier,cashier,counter"
    assert {
        name: words.get(cell, cell.replace("_", "")) for name, cell in listed.items()
    } == defaults
