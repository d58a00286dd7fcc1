"""The memory that a run's settings need together, estimated before any is taken."""

import itertools
from collections import Counter
from collections.abc import Sequence

from war_env.agents.network.saved import check_size
from war_env.engine.layout import observation_size
from war_env.errors import InputError
from war_env.machine import memory_limit
from war_env.train.settings import Settings

_PROCESS = 2**29  # Python with torch loaded
_GAME = 8192  # its record, and the observations on their way to the learner
_WEIGHT = 64  # with its gradient, the optimiser's state, and the copies that are saved or played
_MINIBATCH = 256  # its losses, which SB3 keeps until the update ends


def require_room(runs: Sequence[Settings], fewer: str = "--workers") -> None:
    """Refuse runs that this machine cannot hold at once."""
    needed = sum(map(memory_needed, runs))
    if needed > (there := memory_limit()):
        advice = f"fewer {fewer}, or " if len(runs) > 1 else ""
        raise InputError(
            f"training would need about {needed / 2**30:,.1f} GiB of memory, and may have "
            f"{there / 2**30:,.1f} here: use {advice}smaller layers, num_envs, n_steps, "
            "n_epochs, buffer_size or lstm_size, or another batch_size"
        )
    for run in runs:
        check_size((*run.layers, getattr(run, "lstm_size", 1)))


def memory_needed(settings: Settings) -> int:
    """In bytes. It goes by SB3's names for sizes, so it covers a user's recipe too."""
    size = Counter({name: value for name, value in vars(settings).items() if type(value) is int})
    obs, lstm = observation_size(settings.rules, settings.observation), size["lstm_size"]
    weights, units = 8 * lstm * (obs + lstm), obs + 8 * lstm
    for layers in (settings.layers, getattr(settings, "critic_layers", settings.layers)):
        sizes = itertools.pairwise((lstm or obs, *layers))
        weights += sum((inputs + 1) * outputs for inputs, outputs in sizes)
        units += sum(layers)
    stored = size["buffer_size"] + size["n_steps"] * settings.num_envs
    batch = size["batch_size"] if size["buffer_size"] else min(size["batch_size"], stored)
    return (
        _PROCESS
        + _GAME * settings.num_envs
        + _WEIGHT * weights
        + 8 * (obs + 4 * lstm + 8) * stored
        + 12 * units * max(batch, settings.num_envs)
        + _MINIBATCH * size["n_epochs"] * stored // max(batch, 1)
    )
