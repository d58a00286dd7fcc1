"""A checkpoint: SB3's zip with our progress added, so that one rename commits all of it."""

import io
import json
import zipfile
from pathlib import Path

from war_env.agents.saved_files import ONNX_IN_A_ZIP
from war_env.errors import whole_number
from war_env.files import write_bytes
from war_env.train.league import KEPT, League, Member
from war_env.train.learners.base import Learner
from war_env.train.run_folder import PROGRESS, opened_checkpoint
from war_env.train.runs.curves import Scores


def save_model(path: Path, model: Learner) -> None:
    write_bytes(path, _zipped(model).getvalue())


def save_checkpoint(path: Path, model: Learner, scores: Scores, league: League | None) -> None:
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
                archive.writestr(_file_of(member, archive), weights.getvalue())
    write_bytes(path, buffer.getvalue())


def load_checkpoint(path: Path, model: Learner, league: League | None) -> Scores:
    """Restore the weights, the optimiser, the step count and the league. Nothing is unpickled."""
    with opened_checkpoint(path) as (archive, progress):
        model.set_parameters(str(path))
        model.num_timesteps = progress["steps"]
        if league:
            members = [Member(**standing) for standing in progress["league"]]
            for member in members:
                if member.kind in KEPT:  # the others' names are the user's, and may be any of ours
                    weights = archive.read(_file_of(member, archive))
                    member.network = model.read_snapshot(io.BytesIO(weights))
            league.restore(members)
        return [
            {
                "steps": whole_number("a score's steps", point["steps"], 0),
                "scores": {name: float(point["scores"][name]) for name in last["scores"]},
            }
            for last in progress["scores"][-1:]
            for point in progress["scores"]
        ]


def _file_of(member: Member, archive: zipfile.ZipFile) -> str:
    """A league's networks are of the same kind as the learner's."""
    return f"war_env/{member.name}.{'onnx' if ONNX_IN_A_ZIP in archive.namelist() else 'npz'}"


def _zipped(model: Learner) -> io.BytesIO:
    buffer = io.BytesIO()
    model.save(buffer)
    return buffer
