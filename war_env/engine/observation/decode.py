"""Reading observations back. Every kind begins with the table's fields, so these take any."""

import functools
import warnings
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from war_env.engine.observation import encode
from war_env.engine.observation.encode import COUNT_CAP, RANK_COUNT, TURNS_LEFT, WARS_WON
from war_env.engine.observation.spec import KINDS, TABLE, observation_kind
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import InputError


def as_observations(obs: ArrayLike, rules: Rules) -> NDArray[np.float32]:
    """`obs` as float32, refused unless its last axis is an observation under these rules."""
    array: Any = obs.get("observation", obs) if isinstance(obs, Mapping) else obs
    try:
        values = np.asarray(array, np.float32)
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"an observation is an array of numbers: {error}") from error
    if values.ndim == 0 or observation_kind(values.shape[-1], rules) is None:
        sizes = " or ".join(f"{KINDS[name].size(rules)} ({name})" for name in sorted(KINDS))
        raise InputError(
            f"with hand_size={rules.hand_size} an observation has {sizes} values, "
            f"but this one has shape {values.shape}"
        )
    if not np.isfinite(values).all():
        raise InputError("an observation holds finite numbers, but this one has NaN or infinity")
    return values


def could_come_from(obs: NDArray[np.float32], rules: Rules) -> bool:
    """False where these rules cannot give the counts shown. First turns look alike in any game."""
    rest = obs[..., RANK_COUNT * rules.hand_size :]
    shown = rest[..., : encode.LAST_CARDS].reshape(-1, encode.LAST_CARDS)
    scales = _scales(rules)
    counts = shown * scales
    if (np.abs(counts - np.rint(counts)) > 0.01 + 1e-6 * scales).any():
        return False
    left = counts[:, TURNS_LEFT] if rules.max_turns else np.inf
    slack = 0.01 + 1e-6 * scales[TURNS_LEFT]
    endgame = np.maximum(encode.ENDGAME_TURNS - left, 0)
    if (np.abs(counts[:, encode.ENDGAME] - endgame) > slack).any():
        return False
    # An open war is fought on past the limit.
    played = np.where(left > slack, scales[TURNS_LEFT] - left, np.inf) if rules.max_turns else left
    return bool((counts[:, WARS_WON] + counts[:, WARS_WON + 1] <= played / 2 + slack).all())


@functools.cache
def _scales(rules: Rules) -> NDArray[np.float64]:
    """What each count of the table part is divided by."""
    scales = np.ones(encode.LAST_CARDS)
    scales[encode.POT : encode.THEIR_HAND_SIZE] = rules.deck_size
    scales[encode.THEIR_HAND_SIZE] = rules.action_count
    scales[WARS_WON:TURNS_LEFT] = min(rules.wars_to_win or rules.max_turns or COUNT_CAP, COUNT_CAP)
    scales[TURNS_LEFT] = min(rules.max_turns or 1, 2**62)
    scales[encode.ENDGAME] = encode.ENDGAME_TURNS
    return scales


def action_masks(obs: NDArray[np.float32], rules: Rules) -> NDArray[np.bool_]:
    """The slots that hold a card, read from a batch of observations."""
    if rules.hand_size == 0:
        return np.ones((len(obs), 1), np.bool_)
    return obs[:, : RANK_COUNT * rules.hand_size : RANK_COUNT] > 0.5


@dataclass(frozen=True)
class View:
    """The fields of an observation, with a leading axis for a batch. Pairs are (mine, theirs)."""

    hand: Any  # ranks 2 to 14, lowest first, with 0 for an empty slot
    at_war: Any
    last_cards: Any  # ranks, 0 before the first turn
    pile_sizes: Any  # without the hands
    wars_won: Any
    pot: Any  # all the cards on the table
    turns_left: Any  # never below 0, and inf with no limit
    their_hand_size: Any

    def row(self, index: int) -> "View":
        """One observation of a batch."""
        return View(*(_plain(values[index]) for values in vars(self).values()))


def decode(obs: ArrayLike, rules: RulesLike = None) -> View:
    """Read one observation or a batch, of any kind, made under `rules`."""
    rules = resolve_rules(rules)
    values = as_observations(obs, rules)
    if not could_come_from(values, rules):
        warnings.warn(
            "these observations were made under other rules than decode was given, so its counts "
            "are wrong: use env.unwrapped.decode(obs), or pass the rules",
            stacklevel=2,
        )
    return view_of(values, rules)


def view_of(values: NDArray[np.float32], rules: Rules) -> View:
    """`decode`, for observations that need no check."""
    spans, scales = TABLE.spans(rules), _scales(rules)

    def counts(name: str, scale: float) -> NDArray[np.int64]:
        return np.rint(values[..., spans[name]].astype(np.float64) * scale).astype(np.int64)

    def ranks(heights: NDArray[np.int64]) -> NDArray[np.int64]:
        return np.where(heights > 0, heights + 1, 0)

    batch = values.shape[:-1]
    turns_left = counts("turns_left", scales[TURNS_LEFT])[..., 0]
    return View(
        hand=ranks(counts("hand", 1).reshape(*batch, rules.hand_size, RANK_COUNT).sum(-1)),
        at_war=_plain(counts("at_war", 1)[..., 0] > 0),
        last_cards=ranks(counts("last_cards", RANK_COUNT)),
        pile_sizes=counts("pile_sizes", rules.deck_size),
        wars_won=counts("wars_won", scales[WARS_WON]),
        pot=_plain(counts("pot", rules.deck_size)[..., 0]),
        turns_left=_plain(turns_left if rules.max_turns else np.full(batch, np.inf)),
        their_hand_size=_plain(counts("their_hand_size", rules.action_count)[..., 0]),
    )


def _plain(value: Any) -> Any:
    return value if np.ndim(value) else value.item()
