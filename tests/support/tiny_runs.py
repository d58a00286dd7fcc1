"""Training runs that take a moment, and ways of looking into their folders."""

import csv
import io
import json
import zipfile
from pathlib import Path

import numpy as np
import torch

from war_env import Rules
from war_env.train.recipes import make_settings
from war_env.train.run_folder import PROGRESS

# Autograd counts the devices once. After an export a CUDA build of torch would find a fake one,
# and then refuse to run in the children that tests fork.
torch.zeros(1, requires_grad=True).backward()

RULES = Rules(max_turns=12)
SMALL = {"num_envs": 8, "layers": 8, "score_points": 1, "score_games": 4}
_OWN = {
    "muon-ppo": {"threads": 2, "n_steps": 8, "n_epochs": 2, "learn_share": 1},
    "dqn": {"learning_starts": 16, "batch_size": 16, "buffer_size": 512},
    "recurrent-ppo": {"n_steps": 8, "lstm_size": 8},
}
SMALL_FLAGS = ["--rule", "max_turns=12"] + [
    word for name, value in {**SMALL, "n_steps": 8}.items() for word in ("--set", f"{name}={value}")
]

# A game that is learnt in a second. Against `random` or `lowest` no fixed slot scores 60%,
# and saving the highest card for the war scores over 90%.
ONE_WAR = {"ranks": 6, "wars_to_win": 1, "max_turns": 60}
QUICK_STUDY = {
    "observation": "table",
    "num_envs": 256,
    "batch_size": 1024,
    "n_steps": 16,
    "layers": 32,
    "learning_rate": 0.02,
    "gamma": 0.9,
    "score_points": 1,
}


def tiny(algo="ppo", **changes):
    """128 steps, which for the PPO family are two updates."""
    shared = {"steps": 128, "rules": RULES, "opponents": ["saver", "random"], **SMALL}
    return make_settings(algo, shared | _OWN.get(algo, {"n_steps": 8}) | changes)


def tiny_module(name, **changes):
    """The same for a class of `trained_modules`."""
    module = f"{Path(__file__).with_name('trained_modules.py')}:{name}"
    return tiny("muon-ppo", **changes | {"module": module, "layers": (64, 64)})


def contents(folder):
    """Every file under a folder, but for the lock."""
    files = (file for file in folder.rglob("*") if file.is_file() and file.name != ".lock")
    return {file.relative_to(folder).as_posix(): file.read_bytes() for file in files}


def metrics_in(run):
    """The rows of its table, without their empty cells."""
    rows = csv.DictReader(run.metrics.read_text("utf-8").splitlines())
    return [{name: float(cell) for name, cell in row.items() if cell != ""} for row in rows]


def progress_in(checkpoint):
    with zipfile.ZipFile(checkpoint) as archive:
        return json.loads(archive.read(PROGRESS))


def replace_member(file, member, content):
    with zipfile.ZipFile(file) as archive:
        parts = {name: archive.read(name) for name in archive.namelist()} | {member: content}
    with zipfile.ZipFile(file, "w") as archive:
        for name, part in parts.items():
            archive.writestr(name, part)


def tensors_in(checkpoint, member):
    import torch

    with zipfile.ZipFile(checkpoint) as archive:
        return torch.load(io.BytesIO(archive.read(member)), weights_only=True)


def updates_in(checkpoint):
    """How many steps the optimiser has taken."""
    with zipfile.ZipFile(checkpoint) as archive:
        if "war_env/muon.npz" in archive.namelist():
            return int(np.load(archive.open("war_env/muon.npz"))["steps"][0])
    return int(tensors_in(checkpoint, "policy.optimizer.pth")["state"][0]["step"])
