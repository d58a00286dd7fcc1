"""How likely an agent is to play each card, turn after turn of a finished game."""

import itertools
from collections.abc import Iterator

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agent
from war_env.arena.history import History
from war_env.arena.match import seeded_globals
from war_env.engine.game import Game
from war_env.engine.state import Array
from war_env.errors import InputError

_BATCH = 1024  # turns asked about at a time


def by_card(chances: Array, masks: Array) -> Array:
    """An empty slot plays the highest card held, so its probability is added to that card's."""
    highest = np.arange(masks.shape[-1]) == masks.sum(-1, keepdims=True) - 1
    summed: Array = chances * masks + highest * (chances * (masks == 0)).sum(-1, keepdims=True)
    return summed


def chances_along(history: History, agent: Agent, seat: int) -> Array | None:
    """By [turn, slot], for an agent that has probabilities and a hand to choose from."""
    if not (hasattr(agent, "probabilities") and agent.rules.hand_size):
        return None
    asked = make_agent(agent, seed=0)  # a copy, so that the caller's generator is left alone
    stateful = getattr(agent, "keeps_rows", False)
    seen = ((game.observe(seat), game.action_mask(seat)) for game in _before_turns(history))
    found: list[Array] = []
    state = None
    with seeded_globals(0, agent):
        while batch := list(itertools.islice(seen, 1 if stateful else _BATCH)):
            obs, masks = map(np.array, zip(*batch, strict=True))
            try:
                chances = asked.probabilities(obs, state)
            except InputError:  # it can play, but cannot say this from an observation
                return None
            if stateful:
                state = asked.predict(obs, state, episode_start=not found)[1]
            found.append(by_card(chances, masks).astype(np.float32))
    return np.concatenate(found)


def advice_along(history: History, coach: Agent) -> Array:
    """The coach's probabilities in the agent's seat, or else all on the card that it picks."""
    if (chances := chances_along(history, coach, history.seat)) is not None:
        return chances
    advice, carry = np.zeros((len(history.moves), coach.rules.action_count), np.float32), None
    with seeded_globals(0, coach):
        for turn, game in enumerate(_before_turns(history)):
            picked, carry = coach.choose(game.records, np.arange(1), history.seat, carry)
            advice[turn, picked] = 1
            advice[turn] = by_card(advice[turn], game.action_mask(history.seat))
    return advice


def _before_turns(history: History) -> Iterator[Game]:
    return itertools.islice(history.positions(), len(history.moves))
