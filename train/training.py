"""`train`: the way in to every recipe."""

from collections.abc import Callable, Sequence
from typing import Any

from war_env.agents.loading import make_agents
from war_env.errors import InputError
from war_env.files import PathLike
from war_env.train.run_folder import Run
from war_env.train.settings import Settings

Progress = Callable[[int, str], None]


def train(
    settings: Settings,
    out: PathLike,
    *,
    resume: bool = False,
    opponents: Sequence[Any] | None = None,
    progress: Progress | None = None,
) -> Run:
    """Train in the folder `out`, and leave `agent.npz` and SB3's `model.zip` there.

    Args:
        settings: a recipe's settings, such as `PPOSettings(steps=1_000_000)`.
        out: a new or empty folder; with `resume`, the folder of the run to go on with.
        resume: go on from the last checkpoint.
        opponents: agents to meet in place of `settings.opponents`, for those that have no name.
        progress: called with the steps done and a short note.
    """
    agents = make_agents(settings.opponents if opponents is None else opponents, settings.rules)
    # The record names whom the run really met, so that a resume against others is refused.
    settings = settings.changed({"opponents": [agent.name for agent in agents]})
    check_device(settings.device)
    run = Run(out)
    with run.claimed(settings, resume):
        # Torch takes seconds to import. By now a kill leaves a run that can be resumed.
        from war_env.train.learners.sb3 import torch_tuned
        from war_env.train.loop import Trainer

        with torch_tuned(settings.threads):
            Trainer(run, settings, agents, progress or (lambda steps, note: None)).train()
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
