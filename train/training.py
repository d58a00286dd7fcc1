"""`train`: the way in to every recipe."""

from collections.abc import Callable, Sequence
from typing import Any

from war_env.agents.loading import make_agents
from war_env.envs.core import SELF, is_self
from war_env.errors import InputError
from war_env.files import PathLike
from war_env.train.learners.base import torch_tuned
from war_env.train.runs.folder import Run
from war_env.train.runs.memory_budget import require_room
from war_env.train.settings import Settings
from war_env.train.warm_start import checked_start

Progress = Callable[[int, str], None]


def train(
    settings: Settings,
    out: PathLike,
    *,
    resume: bool = False,
    opponents: Sequence[Any] | None = None,
    init: Any = None,
    progress: Progress | None = None,
) -> Run:
    """Train in the folder `out`, and leave `agent.npz` and SB3's `model.zip` there.

    Args:
        settings: a recipe's settings, such as `MuonPPOSettings(steps=1_000_000)`.
        out: a new or empty folder; with `resume`, the folder of the run to go on with.
        resume: go on from the last checkpoint.
        opponents: agents to meet in place of `settings.opponents`, for those that have no name.
        init: a network to start from in place of `settings.init`, for one that has no name.
        progress: called with the steps done and a short note.
    """
    specs = settings.opponents if opponents is None else opponents
    specs = specs if isinstance(specs, list | tuple) else [specs]
    others = [spec for spec in specs if not is_self(spec)]
    agents = make_agents(others, settings.rules) if others or not specs else []
    if any(agent.name == SELF for agent in agents):
        raise InputError(f"an opponent cannot be named {SELF!r}, which stands for self-play")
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
        # Torch takes seconds to import. By now a kill leaves a run that can be resumed.
        from war_env.train.loop import Trainer

        with torch_tuned(settings.torch_threads()):
            Trainer(run, settings, agents, progress or (lambda *_: None), start).train()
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
