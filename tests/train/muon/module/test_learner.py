"""A user's module in a run: its files, resuming, the league, `init`, and what is refused."""

import contextlib
import json
import shutil
import sys
import types
import zipfile
from pathlib import Path

import numpy as np
import pytest
import torch
import trained_modules
from tiny_learners import new_module_learner, taught
from tiny_runs import RULES, contents, progress_in, tiny_module, updates_in
from trained_modules import named

import war_env
from war_env import InputError
from war_env.agents.base import Facts, ValueMeaning
from war_env.train.muon.module.saved import ModuleWeights
from war_env.train.recipes import make_settings
from war_env.train.run_folder import Run
from war_env.train.runs.warm_start import fitted, load_start
from war_env.train.training import train

pytestmark = [pytest.mark.usefixtures("no_plots"), pytest.mark.slow]

LEAGUE = {"league": True, "snapshot_every": 256, "exploiter_every": 256, "exploiter_steps": 1}
OBS = np.array([war_env.Game(RULES, seed).observe(0) for seed in range(9)])


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    settings = tiny_module("Elaborate", steps=256)
    return train(settings, tmp_path_factory.mktemp("finished"))


def probabilities(spec):
    return war_env.make_agent(spec).probabilities(OBS)


def test_a_runs_agent_and_zips_play_as_its_module_with_its_weights(finished):
    assert finished.agent.name == "agent.onnx"
    module = trained_modules.Elaborate(135, 3).eval()
    module.load_state_dict(finished.state_dict())
    assert module.trunk[2].running_mean.any()
    expected = module(torch.tensor(OBS))[0].softmax(1).detach()
    for path in (finished.folder, finished.agent, finished.model, finished.checkpoint):
        np.testing.assert_allclose(probabilities(path), expected, atol=1e-5)
    with zipfile.ZipFile(finished.checkpoint) as archive:
        assert {Path(name).suffix for name in archive.namelist()} == {".npz", ".onnx", ".json"}


def test_a_checkpoint_restores_all_that_the_learner_has(tmp_path):
    first, second = taught(new_module_learner("Elaborate"), 128), new_module_learner("Elaborate")
    second.model.replicas[0].module.trunk[-1].weight.zero_()
    with (tmp_path / "model.zip").open("w+b") as file:
        first.save(file)
    second.set_parameters(str(tmp_path / "model.zip"))
    second.num_timesteps = first.num_timesteps
    for learner in (first, second):
        learner.set_random_seed(5)
        taught(learner, 256)
    assert first.snapshot().content == second.snapshot().content


def test_a_recurrent_league_resumes_with_its_past_copies_and_exploiters(tmp_path):
    settings = tiny_module("Recurrent", opponents="self,saver", num_envs=32, steps=512, **LEAGUE)
    run = train(settings.changed({"self_share": 0.2}), tmp_path)
    before = updates_in(run.checkpoint)
    train(
        run.settings().changed({"steps": 1024, "module": named("Recurrent")}), tmp_path, resume=True
    )
    games = {member["name"]: member["games"] for member in progress_in(run.checkpoint)["league"]}
    assert games["past-256"] + games["exploiter-256"] > 0
    assert "exploiter-768" in games
    assert updates_in(run.checkpoint) == 2 * before
    with zipfile.ZipFile(run.checkpoint) as archive:
        past = archive.extract("war_env/past-256.onnx", tmp_path / "unpacked")
    assert war_env.make_agent(past).carries_state


def test_code_that_a_runs_files_name_is_never_imported(finished, tmp_path):
    run = Run(shutil.copytree(finished.folder, tmp_path / "run"))
    (tmp_path / "theirs.py").write_text(f"open({str(tmp_path / 'ran')!r}, 'w').close()")
    record = run.read_record()
    record["settings"]["module"] = f"{tmp_path / 'theirs.py'}:Net"
    run.record.write_text(json.dumps(record))
    before, longer = contents(run.folder), run.settings().changed({"steps": 512})
    probabilities(run.folder)
    for out, options in ((run.folder, {"resume": True}), (tmp_path / "new", {"init": run.folder})):
        with pytest.raises(InputError, match=r"never imported.*--set module=.*theirs\.py:Net"):
            train(longer, out, **options)
    assert contents(run.folder) == before
    assert sorted(path.name for path in tmp_path.iterdir()) == ["run", "theirs.py"]


def test_a_module_that_has_changed_cannot_resume(finished):
    with pytest.raises(ValueError, match=r"has changed: .*Unexpected key.*trunk\.2\."):
        new_module_learner("Plain").set_parameters(str(finished.checkpoint))


SOURCE = """
import torch
from torch import nn

class Net(nn.Module):
    def __init__(self, size, actions):
        super().__init__()
        self.cell, self.head = nn.GRUCell(size, 16), nn.Linear(16, actions + 1)

    def initial_state(self, n):
        return torch.zeros(n, 16)

    def forward(self, obs, state):
        state = self.cell(obs, state)
        outputs = self.head(state.relu())
        return outputs[:, 1:], outputs[:, 0], state
"""


@pytest.fixture(scope="module")
def edited(tmp_path_factory):
    """A run, and a function that gives its settings with the module's source edited."""
    settings = tiny_module("Plain").changed({"module": "edited:Net"})

    def with_edit(old="", new=""):
        assert old in SOURCE
        exec(SOURCE.replace(old, new), vars(sys.modules["edited"]))
        return settings

    sys.modules["edited"] = types.ModuleType("edited")
    yield train(with_edit(), tmp_path_factory.mktemp("edited")), with_edit
    del sys.modules["edited"]


@pytest.mark.parametrize(
    "edit",
    [
        ("state.relu()", "state.tanh()"),
        ("outputs[:, 0]", "-outputs[:, 0]"),
        ("0], state", "0], state / 2"),  # which a game's first turn does not show
        ("torch.zeros", "torch.ones"),
    ],
)
def test_an_edited_forward_cannot_resume_or_start_from_the_run(edit, edited, tmp_path):
    run, with_edit = edited
    before, settings = contents(run.folder), with_edit(*edit).changed({"steps": 256})
    with pytest.raises(InputError, match=r"does not play as the saved agent\. Undo the edit"):
        train(settings, run.folder, resume=True)
    with pytest.raises(InputError, match="does not play as the saved agent"):
        train(settings, tmp_path / "new", init=run.folder)
    assert contents(run.folder) == before
    assert not (tmp_path / "new").exists()


def test_a_released_run_is_not_resumed_with_an_edited_forward(tmp_path):
    released = Path(__file__).parents[3] / "released" / "d44fe47"
    run = Run(shutil.copytree(released / "module-run", tmp_path / "run"))
    run.record.write_text(run.record.read_text().replace("nets.py", "edited_nets.py"))
    source = (released / "nets.py").read_text()
    (tmp_path / "edited_nets.py").write_text(
        source.replace("policy(state)", "policy(state.relu())")
    )
    before, longer = contents(run.folder), {"steps": 192, "module": "edited_nets.py:Net"}
    with contextlib.chdir(tmp_path), pytest.raises(InputError, match="does not play as"):
        train(run.settings().changed(longer), run.folder, resume=True)
    assert contents(run.folder) == before


def test_an_edit_that_changes_only_the_rounding_resumes(edited, tmp_path):
    run, with_edit = edited
    settings = with_edit("self.cell(obs, state)", "(self.cell(obs / 3 * 3, state) + 7) - 7")
    folder = shutil.copytree(run.folder, tmp_path / "run")
    assert train(settings.changed({"steps": 256}), folder, resume=True).steps_taken() == 256


def test_the_agent_carries_its_facts(tmp_path):
    run = train(tiny_module("Plain", reward="outcome", gamma=0.9), tmp_path / "run")
    facts = war_env.make_agent(shutil.copy(run.agent, tmp_path)).facts
    value = ValueMeaning("outcome", 0.9)
    assert facts == Facts(RULES, "memory", "logits", value, ("saver", "random"))


@pytest.mark.parametrize("part", ["folder", "agent", "checkpoint"])
def test_init_finds_the_weights_of_a_run(part, finished, tmp_path):
    settings = tiny_module("Elaborate", observation="table")
    agent = load_start(getattr(finished, part), settings)
    assert fitted(settings, agent).observation == "memory"
    with pytest.raises(InputError, match="--set observation=memory"):
        train(settings, tmp_path, init=agent)


def test_a_run_begins_with_the_weights_of_its_init(finished, tmp_path):
    still = {"muon_rate": 0, "learning_rate": 0, "seed": 1, "init": finished.folder}
    run = train(tiny_module("Elaborate", **still), tmp_path)
    ours, theirs = run.state_dict(), finished.state_dict()
    for name, _ in trained_modules.Elaborate(135, 3).named_parameters():
        torch.testing.assert_close(ours[name], theirs[name])


def test_a_start_that_does_not_fit_is_refused(finished, tmp_path):
    alone = shutil.copy(finished.agent, tmp_path)
    for settings, start, cause in [
        (tiny_module("Plain"), finished.folder, r"Unexpected key.*trunk\.2\."),
        (tiny_module("Plain"), "champion-v0", "holds no module's weights"),
        (tiny_module("Elaborate"), alone, "holds no module's weights"),
        (make_settings("muon-ppo", {}), finished.folder, "--set module="),
    ]:
        with pytest.raises(InputError, match=cause):
            train(settings, tmp_path / "out", init=start)
    assert not (tmp_path / "out").exists()


def test_damaged_weights_are_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "model.zip", "w") as archive:
        for name in ("agent.onnx", "module.npz"):
            archive.writestr(f"war_env/{name}", "rubbish")
    with pytest.raises(InputError, match="cannot read a module's weights from"):
        ModuleWeights.load(tmp_path / "model.zip")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("Missing", "cannot load module .*AttributeError"),
        ("instance", "is an instance"),
        ("named", r"called with \(observation_size, action_count\)"),
        ("NoArguments", r"called with \(observation_size, action_count\).*TypeError"),
        ("NoParameters", "no parameter"),
        ("NoValue", r"must return \(logits, value\)"),
        ("NoState", "takes 2 positional arguments"),
        ("TooWide", r"logits of shape \(\d, 3\), not \(\d, 4\)"),
        ("WrongInput", "shapes cannot be multiplied"),
        ("NanLogits", "its logits are NaN"),
        ("NanValue", "its value is NaN or infinite"),
        ("NanGradient", "its gradient is NaN"),
        ("Detached", "depend on its parameters"),
        ("InPlace", "in place"),
        ("Noisy", "cannot be exported"),
        ("Softmax", "ends in a softmax.*leave out the softmax"),
        ("SoftmaxByHand", "ends in a softmax"),
        ("SoftmaxSmoothed", "ends in a softmax"),
        ("SoftmaxInPlay", "ends in a softmax"),
        ("SoftmaxTwice", "ends in a softmax"),
        ("SoftmaxMasked", "ends in a softmax"),
        ("Sigmoid", "leave out the sigmoid"),
        ("Tanh", "leave out the tanh"),
        ("AcrossGames", "depends on the other games"),
        ("Actions", r"logits of shape \(\d, 3\), not \(\d,\)"),
        ("CleanRL", r"\(logits, value\), not a tuple of 4"),
        ("Named", r"\(logits, value\)"),
        ("Unsaved", "a checkpoint could not restore it.*persistent buffer"),
    ],
)
def test_a_faulty_module_is_refused_before_a_folder_is_made(name, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        train(tiny_module(name), tmp_path / "out")
    assert not (tmp_path / "out").exists()


@pytest.mark.parametrize("name", ["nets.py", "nets.py:", ":Net"])
def test_a_modules_name_has_two_parts(name):
    with pytest.raises(InputError, match=r"as nets\.py:Net"):
        make_settings("muon-ppo", {"module": name})


def test_a_class_in_place_of_its_name_is_told_that_name():
    with pytest.raises(InputError, match="give 'trained_modules:Plain'"):
        make_settings("muon-ppo", {"module": trained_modules.Plain})
