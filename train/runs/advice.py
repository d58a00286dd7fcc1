"""What to tell a user about their settings: those that do nothing, and those that diverged."""

import contextlib
import math
import warnings
from collections.abc import Iterator
from dataclasses import fields
from typing import Any

from war_env.errors import InputError
from war_env.machine import rank_count
from war_env.train.dqn import DQNSettings
from war_env.train.learners.base import DivergedError
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.settings import Settings

_OF_THE_LEAGUE = ("snapshot_every", "exploiter_every", "exploiter_steps", "sparring_weight")
_OF_THE_BUILT_IN = (
    "layers",
    "critic_layers",
    "critic_warmup",
    "critic_pace",
    "keep_critic",
    "library",
)
# Numbers that scale no gradient and no step, however large they are.
_HARMLESS = ("checkpoint_seconds", "sparring_weight", "self_share", "average_", "exploration_")
_FAR = 10  # times a default


def warn_of_idle(settings: Settings, taken: int) -> None:
    """`taken` counts the steps that a resumed run has behind it."""
    for words in _idle(settings, taken):
        warnings.warn(words, stacklevel=3)


def _idle(settings: Settings, taken: int) -> Iterator[str]:
    changed = _changed(settings)
    if not settings.league and (unused := [name for name in _OF_THE_LEAGUE if name in changed]):
        yield f"without --league nothing uses {', '.join(unused)}"
    if isinstance(settings, MuonPPOSettings) and settings.module:
        if unused := [name for name in _OF_THE_BUILT_IN if name in changed]:
            yield f"a module is its own network, so nothing uses {', '.join(unused)}"
    elif isinstance(settings, MuonPPOSettings):
        if "vf_coef" in changed:
            yield "without a module nothing uses vf_coef: the built-in critic has critic_pace"
        warmup = settings.critic_warmup * settings.num_envs * settings.n_steps * rank_count()
        if not settings.init and "critic_warmup" in changed and warmup:
            yield "without --init nothing uses critic_warmup"
        if settings.init and settings.steps <= warmup:
            yield (
                f"only the critic will learn, and the agent will play as {settings.init} does: "
                f"critic_warmup={settings.critic_warmup} takes {warmup:,} steps, and the run has "
                f"{settings.steps:,}. To train the policy, raise steps or lower critic_warmup"
            )
    if isinstance(settings, DQNSettings):
        left = math.ceil((settings.steps - taken) / settings.num_envs) * settings.num_envs
        if 0 < left <= settings.learning_starts:
            yield (
                f"nothing will be learnt: the {left:,} steps to come only fill the replay buffer. "
                f"Raise steps, or lower learning_starts={settings.learning_starts}"
            )


@contextlib.contextmanager
def divergence_explained(settings: Settings) -> Iterator[None]:
    """Name the settings that were raised, the furthest above its default first."""
    try:
        yield
    except DivergedError as error:
        times = {
            name: value / (default or 1)
            for name, default in _changed(settings).items()
            if isinstance(value := getattr(settings, name), float)
            and isinstance(default, int | float)
            and value > default
            and not name.startswith(_HARMLESS)
        }
        raised = sorted(times, key=times.__getitem__, reverse=True)
        suspects = [name for name in raised if times[name] >= _FAR] or raised
        listed = " or ".join(f"{name}={getattr(settings, name):g}" for name in suspects)
        advice = "no setting is above its default, so try another seed or a lower learning_rate"
        raise InputError(f"{error}: {f'lower {listed}' if listed else advice}") from error


def _changed(settings: Settings) -> dict[str, Any]:
    """The defaults of the settings that have other values."""
    defaults = {setting.name: setting.default for setting in fields(settings)}
    return {name: value for name, value in defaults.items() if getattr(settings, name) != value}
