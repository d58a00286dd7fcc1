"""A checkpoint: SB3's zip with our progress added, so that one rename commits all of it."""

import io
import json
import zipfile
from pathlib import Path

from war_env.agents.base import Facts
from war_env.agents.loading import make_agent
from war_env.agents.saved_files import FACTS_IN_A_ZIP, ONNX_IN_A_ZIP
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


def load_checkpoint(path: Path, model: Learner, league: League | None, champion: str) -> Scores:
    """Restore the weights, the optimiser, the step count and the league. Nothing is unpickled.

    The first releases wrote "champion" for the opponent that the run now calls `champion`.
    """
    with opened_checkpoint(path) as (archive, progress):
        if FACTS_IN_A_ZIP in archive.namelist():
            facts, renamed = Facts.from_data(json.loads(archive.read(FACTS_IN_A_ZIP))), {}
        else:
            facts, renamed = make_agent(path).facts, {"champion": champion}
        met = (renamed.get(name, name) for name in facts.trained_against)
        model.trained_against = tuple(dict.fromkeys((*model.trained_against, *met)))
        model.set_parameters(str(path))
        model.num_timesteps = progress["steps"]
        if league:
            members = [Member(**standing) for standing in progress["league"]]
            for member in members:
                if member.kind in KEPT:  # the others' names are the user's, and may be any of ours
                    weights = archive.read(_file_of(member, archive))
                    member.network = model.read_snapshot(io.BytesIO(weights))
            league.restore(members)
        scores = Scores()
        for point in progress["scores"]:
            named = {renamed.get(name, name): float(at) for name, at in point["scores"].items()}
            scores.append({"steps": whole_number("steps", point["steps"], 0), "scores": named})
        return scores


def _file_of(member: Member, archive: zipfile.ZipFile) -> str:
    """A league's networks are of the same kind as the learner's."""
    return f"war_env/{member.name}.{'onnx' if ONNX_IN_A_ZIP in archive.namelist() else 'npz'}"


def _zipped(model: Learner) -> io.BytesIO:
    buffer = io.BytesIO()
    saved = model.snapshot().facts  # which refuses weights that have diverged
    facts = Facts(saved.rules, saved.observation, trained_against=saved.trained_against)
    model.save(buffer)
    with zipfile.ZipFile(buffer, "a") as archive:
        archive.writestr(FACTS_IN_A_ZIP, json.dumps(facts.to_data()))
    return buffer
