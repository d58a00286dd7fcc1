"""`train`: the way in to every recipe."""

import contextlib
import warnings
from collections.abc import Sequence
from typing import Any

from war_env.errors import InputError, true_or_false
from war_env.files import PathLike
from war_env.machine import rank_count
from war_env.train.learners.base import chosen_device, torch_tuned, use_gpu
from war_env.train.run_folder import Run
from war_env.train.runs.advice import divergence_explained
from war_env.train.runs.claim import Resume, claimed, record_start
from war_env.train.runs.generators import Progress as Progress
from war_env.train.runs.generators import borrowed_generators
from war_env.train.runs.memory_budget import require_room
from war_env.train.runs.metrics import OnMetrics
from war_env.train.runs.opponents import checked_fingerprints, load_opponents, with_version
from war_env.train.runs.ranks import joined
from war_env.train.runs.warm_start import checked_start
from war_env.train.settings import Settings


def train(
    settings: Settings,
    out: PathLike,
    *,
    resume: Resume = False,
    opponents: Sequence[Any] | None = None,
    init: Any = None,
    progress: Progress | None = None,
    same_opponents: bool = True,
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
        same_opponents: if False, a resume may meet one that has changed under the same name.
        on_metrics: called with each row of `metrics.csv` as a dict. If it returns True or raises,
            the run is saved and ends there.
    """
    run, start = Run(out), None
    resume = "auto" if resume == "auto" else true_or_false("resume", resume or False)
    same_opponents = true_or_false("same_opponents", same_opponents)
    for name, function in (("progress", progress), ("on_metrics", on_metrics)):
        if function and not callable(function):
            raise InputError(f"{name} must be a function, not {function!r:.80}")
    settings.for_ranks(rank_count())  # refuses another recipe, without waiting for the other ranks
    ranks = joined()
    champions = ranks.first(run.champions() if ranks.is_first else ("", ""))
    settings, agents = load_opponents(settings.versioned(*champions), opponents, champions[0])
    # A checkpoint has outgrown its start, whose file may be gone by now.
    if init is not None or not ranks.first(resume and run.has_checkpoint):
        settings, start = checked_start(settings, with_version(init, champions[1]))
    require_room([settings] * ranks.local_size, fewer="ranks on this machine")
    if ranks.size > 1:
        use_gpu(settings.device, ranks.local_rank)
    own = settings.changed({"device": check_device(settings.device)})
    own.check()
    ranks.require_alike(settings)
    with contextlib.ExitStack() as stack:
        if ranks.is_first:
            stack.enter_context(claimed(run, settings, resume))
            fingerprints = checked_fingerprints(run, agents, same_opponents)
            for words in settings.idle(run.steps_taken()):
                warnings.warn(words, stacklevel=2)
            device = chosen_device(settings.device)
            record_start(run, settings, device=device, opponents=fingerprints, ranks=ranks.size)
        # Torch takes seconds to import. By now a kill leaves a run that can be resumed.
        from war_env.train.runs.loop import Trainer

        outside = stack.enter_context(borrowed_generators())
        show = outside(progress if ranks.is_first else None)
        with torch_tuned(settings.torch_threads()), divergence_explained(settings):
            Trainer(run, own, agents, show, start, on_metrics and outside(on_metrics)).train()
    return run


def check_device(device: str) -> str:
    """Its full name, since plain "cuda" is GPU 0 again on each new thread."""
    if device == "cpu":
        return device
    import torch

    try:
        probe = torch.zeros(1, device=chosen_device(device))
        probe.cpu()
    except (AssertionError, RuntimeError, ImportError) as error:
        reason = str(error).splitlines()[0][:160]
        raise InputError(f"device {device!r} cannot be used: {reason}") from error
    return str(probe.device)
