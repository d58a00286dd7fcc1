"""`train`: the way in to every recipe."""

import contextlib
import os
import warnings
from collections.abc import Sequence
from typing import Any, Literal

from war_env.agents.loading import make_agents
from war_env.envs.core import SELF, is_self
from war_env.errors import InputError, true_or_false
from war_env.files import PathLike
from war_env.train.learners.base import chosen_device, torch_tuned
from war_env.train.run_folder import Run
from war_env.train.runs.advice import divergence_explained, warn_of_idle
from war_env.train.runs.generators import Progress as Progress
from war_env.train.runs.generators import borrowed_generators
from war_env.train.runs.memory_budget import require_room
from war_env.train.runs.metrics import OnMetrics
from war_env.train.runs.opponents import checked_marks
from war_env.train.runs.ranks import for_this_rank, joined, ranks_here
from war_env.train.runs.warm_start import checked_start
from war_env.train.settings import Settings


def train(
    settings: Settings,
    out: PathLike,
    *,
    resume: bool | Literal["auto"] = False,
    opponents: Sequence[Any] | None = None,
    init: Any = None,
    progress: Progress | None = None,
    same_opponents: bool = False,
    on_metrics: OnMetrics | None = None,
) -> Run:
    """Train in the folder `out`, and leave `agent.npz` (a module's `agent.onnx`) there.

    Under `torchrun` every rank calls this, and they share the run.

    Args:
        settings: a recipe's settings, such as `MuonPPOSettings(steps=1_000_000)`.
        out: a new or empty folder; with `resume`, the folder of the run to go on with.
        resume: go on from the last checkpoint. With "auto", start the run if there is none.
        opponents: agents to meet in place of `settings.opponents`, for those that have no name.
        init: a network to start from in place of `settings.init`, for one that has no name.
        progress: called with the steps done and a short note.
        same_opponents: refuse to resume against one that plays otherwise under the same name.
        on_metrics: called with each row of `metrics.csv` as a dict. If it returns True or raises,
            the run is saved and ends there.
    """
    run, start = Run(out), None
    resume = run.started if resume == "auto" else true_or_false("resume", resume or False)
    for name, function in (("progress", progress), ("on_metrics", on_metrics)):
        if function and not callable(function):
            raise InputError(f"{name} must be a function, not {function!r:.80}")
    for_this_rank(settings)  # refuses another recipe, without waiting for the other ranks
    ranks = joined()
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
    # A checkpoint has outgrown its start, whose file may be gone by now.
    if init is not None or not ranks.first(resume and run.has_checkpoint):
        settings, start = checked_start(settings, init)
    require_room([settings] * ranks_here(), fewer="ranks on this machine")
    check_device(settings.device)
    settings.check()
    ranks.require_alike(settings)
    with contextlib.ExitStack() as stack:
        if ranks.is_first:
            stack.enter_context(run.claimed(settings, resume))
            marks = checked_marks(run, agents, same_opponents)
            warn_of_idle(settings, run.steps_taken())
            device = chosen_device(settings.device)
            run.add_to_start(device=device, opponents=marks, ranks=ranks.size)
        # Torch takes seconds to import. By now a kill leaves a run that can be resumed.
        from war_env.train.runs.loop import Trainer

        outside = stack.enter_context(borrowed_generators())
        show = outside(progress if ranks.is_first else None)
        with torch_tuned(settings.torch_threads()), divergence_explained(settings):
            Trainer(run, settings, agents, show, start, on_metrics and outside(on_metrics)).train()
    return run


def check_device(device: str) -> None:
    if device in ("cpu", "auto"):
        return
    import torch

    try:
        torch.zeros(1, device=device).cpu()
    except (AssertionError, RuntimeError, ImportError) as error:
        reason = str(error).splitlines()[0][:160]
        raise InputError(f"device {device!r} cannot be used: {reason}") from error
