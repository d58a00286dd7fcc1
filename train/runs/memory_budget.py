"""The memory that a run's settings need together, estimated before any is taken."""

import functools
import itertools
from collections.abc import Sequence

from war_env.agents.network.saved import check_size
from war_env.engine.layout import observation_size
from war_env.errors import InputError
from war_env.machine import memory_limit
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.settings import Settings

_PROCESS = 2**29  # Python with torch loaded
_GAME = 8192  # its record, and the observations on their way to the learner
_WEIGHT = 64  # with its gradient, the optimiser's state, and the copies that are saved or played
# Kept for each minibatch of every epoch, until the update ends.
_LOSSES, _ORDER = 256, 16  # by SB3, and by muon-ppo


def require_room(runs: Sequence[Settings], fewer: str = "--workers") -> None:
    """Refuse runs that this machine cannot hold at once."""
    needed = sum(map(memory_needed, runs))
    if needed > (there := memory_limit()):
        advice = f"fewer {fewer}, or " if len(runs) > 1 else ""
        raise InputError(
            f"training would need about {needed / 2**30:,.1f} GiB of memory, and may have "
            f"{there / 2**30:,.1f} here: use {advice}{_cure(max(runs, key=memory_needed))}"
        )
    for run in runs:
        check_size((*run.layers, getattr(run, "lstm_size", 1)))


def _cure(settings: Settings) -> str:
    if 2 * _for_minibatches(settings) > memory_needed(settings):
        return "fewer n_epochs or a larger batch_size"
    return "smaller layers, num_envs, n_steps, batch_size, buffer_size or lstm_size"


def memory_needed(settings: Settings) -> int:
    """In bytes. It goes by SB3's names for sizes, so it covers a user's recipe too."""
    size = functools.partial(_size, settings)
    obs, lstm = observation_size(settings.rules, settings.observation), size("lstm_size")
    weights, units = 8 * lstm * (obs + lstm), obs + 8 * lstm
    for layers in (settings.layers, getattr(settings, "critic_layers", settings.layers)):
        sizes = itertools.pairwise((lstm or obs, *layers))
        weights += sum((inputs + 1) * outputs for inputs, outputs in sizes)
        units += sum(layers)
    stored = size("buffer_size") + size("n_steps") * settings.num_envs
    batch = size("batch_size") if size("buffer_size") else min(size("batch_size"), stored)
    return (
        _PROCESS
        + _GAME * settings.num_envs
        + _WEIGHT * weights
        + 8 * (obs + 4 * lstm + 8) * stored
        + 12 * units * max(batch, settings.num_envs)
        + _for_minibatches(settings)
    )


def _for_minibatches(settings: Settings) -> int:
    size = functools.partial(_size, settings)
    steps = size("n_steps") * settings.num_envs
    in_epoch = steps // max(size("batch_size"), 1) + 1
    if not isinstance(settings, MuonPPOSettings):
        return size("n_epochs") * in_epoch * _LOSSES
    return settings.n_epochs * min(in_epoch, settings.num_envs) * _ORDER  # no env is split


def _size(settings: Settings, name: str) -> int:
    value = getattr(settings, name, 0)
    return value if isinstance(value, int) else 0
