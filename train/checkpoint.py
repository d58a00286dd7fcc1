"""A checkpoint: SB3's zip with our progress added, so that one rename commits all of it."""

import io
import json
import pickle
import zipfile
from pathlib import Path
from typing import Any

from stable_baselines3.common.base_class import BaseAlgorithm
from stable_baselines3.common.save_util import load_from_zip_file

from war_env.agents.network import Network
from war_env.errors import InputError
from war_env.files import atomic_write
from war_env.train.curves import Scores
from war_env.train.league import League, Member
from war_env.train.run_folder import PROGRESS


def save_model(path: Path, model: BaseAlgorithm) -> None:
    with atomic_write(path) as file:
        file.write(_zipped(model).getvalue())


def save_checkpoint(
    path: Path, model: BaseAlgorithm, scores: Scores, league: League | None
) -> None:
    members = league.members if league else []
    progress = {
        "steps": model.num_timesteps,
        "scores": scores,
        "league": [member.standing() for member in members],
    }
    buffer = _zipped(model)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(PROGRESS, json.dumps(progress))
        for member in members:
            if member.network:
                weights = io.BytesIO()
                member.network.write(weights)
                archive.writestr(_weights_of(member.name), weights.getvalue())
    with atomic_write(path) as file:
        file.write(buffer.getvalue())


def load_checkpoint(path: Path, model: BaseAlgorithm, league: League | None) -> Scores:
    """Restore the weights, the optimiser, the step count and the league. Nothing is unpickled."""
    try:
        with zipfile.ZipFile(path) as archive:
            progress = json.loads(archive.read(PROGRESS))
            members = [_member(archive, standing) for standing in progress["league"]]
        model.set_parameters(load_from_zip_file(path, False, device=model.device)[1])
    except (
        OSError,
        LookupError,
        ValueError,
        RuntimeError,
        pickle.PickleError,
        zipfile.BadZipFile,
    ) as error:
        raise InputError(f"cannot resume from {path}: {error}") from error
    model.num_timesteps = progress["steps"]
    if league:
        league.restore(members)
    scores: Scores = progress["scores"]
    return scores


def _zipped(model: BaseAlgorithm) -> io.BytesIO:
    buffer = io.BytesIO()
    model.save(buffer)
    return buffer


def _weights_of(name: str) -> str:
    return f"war_env/{name}.npz"


def _member(archive: zipfile.ZipFile, standing: dict[str, Any]) -> Member:
    member = Member(**standing)
    if _weights_of(member.name) in archive.namelist():
        member.network = Network.load(io.BytesIO(archive.read(_weights_of(member.name))))
    return member
