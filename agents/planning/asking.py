"""What the compiled planners share: asking networks about made-up positions, block by block."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import numpy as np

from war_env.agents.base import ActorCriticAgent, ObservingAgent, PolicyInput
from war_env.engine.state import Array

Result = TypeVar("Result")


def policy_of(agent: ObservingAgent, obs: Array, masks: Array) -> Array:
    probs, _ = agent.answer(_batch(obs, masks), None, agent.deterministic)
    return np.array(probs, np.float64, order="C")


def values_of(critic: ActorCriticAgent, obs: Array, slots: int) -> Array:
    return np.array(critic.values(_batch(obs, np.ones((len(obs), slots), np.bool_))), np.float64)


def in_blocks(
    work: Callable[..., Result], largest: float, smallest: float, threads: int, *arrays: Array
) -> list[Result]:
    """`work` on even blocks of the arrays' rows. Each thread gets `smallest` rows or more."""
    rows = len(arrays[0])
    threads = max(min(threads, int(rows / smallest)), 1)
    count = min(threads * math.ceil(rows / (threads * largest)), rows)
    blocks = (np.array_split(array, count) for array in arrays)
    if threads == 1:
        return list(map(work, *blocks))
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(work, *blocks))


def _batch(obs: Array, masks: Array) -> PolicyInput:
    return PolicyInput(obs, masks, np.zeros(len(obs)), np.ones(len(obs), np.bool_))
