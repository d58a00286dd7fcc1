"""`train`: the way in to every recipe."""

import json
import os
import warnings
from collections.abc import Sequence
from typing import Any

from war_env.agents.loading import make_agents
from war_env.envs.core import SELF, is_self
from war_env.errors import InputError, true_or_false
from war_env.files import PathLike, write_text
from war_env.train.advice import divergence_explained, warn_of_idle
from war_env.train.generators import Progress as Progress
from war_env.train.generators import own_generators
from war_env.train.learners.base import chosen_device, torch_tuned
from war_env.train.runs.folder import Run
from war_env.train.runs.memory_budget import require_room
from war_env.train.runs.opponents import checked_marks
from war_env.train.settings import Settings
from war_env.train.warm_start import checked_start


def train(
    settings: Settings,
    out: PathLike,
    *,
    resume: bool = False,
    opponents: Sequence[Any] | None = None,
    init: Any = None,
    progress: Progress | None = None,
    same_opponents: bool = False,
) -> Run:
    """Train in the folder `out`, and leave `agent.npz` and SB3's `model.zip` there.

    Args:
        settings: a recipe's settings, such as `MuonPPOSettings(steps=1_000_000)`.
        out: a new or empty folder; with `resume`, the folder of the run to go on with.
        resume: go on from the last checkpoint.
        opponents: agents to meet in place of `settings.opponents`, for those that have no name.
        init: a network to start from in place of `settings.init`, for one that has no name.
        progress: called with the steps done and a short note.
        same_opponents: refuse to resume against one that plays otherwise under the same name.
    """
    resume = true_or_false("resume", resume or False)
    specs = settings.opponents if opponents is None else opponents
    specs = specs if isinstance(specs, list | tuple) else [specs]
    others = [spec for spec in specs if not is_self(spec)]
    agents = make_agents(others, settings.rules) if others or not specs else []
    if any(agent.name == SELF for agent in agents):
        raise InputError(f"an opponent cannot be named {SELF!r}, which stands for self-play")
    named: dict[str, object] = {}
    for spec, agent in zip(others, agents, strict=True):
        source = str(spec) if isinstance(spec, str | os.PathLike) else id(spec)
        if named.setdefault(agent.name, source) != source:
            warnings.warn(
                f"several opponents are named {agent.name!r}, and the curves show only the last: "
                "name them with make_agent(..., name=...)",
                stacklevel=2,
            )
    # The record names whom the run really met, so that a resume against others is refused.
    names = (agent.name for agent in agents)
    met = [SELF if is_self(spec) else next(names) for spec in specs]
    settings = settings.changed({"opponents": met})
    run, start = Run(out), None
    # A checkpoint has outgrown its start, whose file may be gone by now.
    if init is not None or not (resume and run.has_checkpoint):
        settings, start = checked_start(settings, init)
    require_room([settings])
    check_device(settings.device)
    with run.claimed(settings, resume):
        marks = checked_marks(run, agents, same_opponents)
        warn_of_idle(settings, run.steps_taken())
        # Torch takes seconds to import. By now a kill leaves a run that can be resumed.
        from war_env.train.loop import Trainer

        _add_to_start(run, device=chosen_device(settings.device), opponents=marks)
        with (
            own_generators(progress) as show,
            torch_tuned(settings.torch_threads()),
            divergence_explained(settings),
        ):
            Trainer(run, settings, agents, show, start).train()
    return run


def _add_to_start(run: Run, **facts: Any) -> None:
    record = run.read_record()
    record["starts"][-1] |= facts
    write_text(run.record, json.dumps(record, indent=2) + "\n")


def check_device(device: str) -> None:
    if device in ("cpu", "auto"):
        return
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, RuntimeError, ImportError) as error:
        reason = str(error).splitlines()[0][:160]
        raise InputError(f"device {device!r} cannot be used: {reason}") from error
