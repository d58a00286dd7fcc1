"""Where each field lies in each kind of observation, and how to read one back."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from war_env.engine import encode
from war_env.engine.encode import COUNT_CAP, RANK_COUNT, TURNS_LEFT, WARS_WON
from war_env.engine.rules import MAX_HAND, Rules, RulesLike, resolve_rules
from war_env.engine.state import USUAL_HAND, Array, Record
from war_env.errors import InputError, one_of
from war_env.jit.compiled import inline, unroll_in_caller

_RULES_BY_HAND = [Rules(hand_size=size) for size in range(MAX_HAND, -1, -1)]
_GIVE_RULES = "pass the game's own to decode(obs, rules), or use env.unwrapped.decode(obs)"


@dataclass(frozen=True, eq=False)
class Kind:
    """A kind of observation: the values of the kind that it `extends`, then its own fields."""

    name: str
    extends: "Kind | None"
    own_fields: Mapping[str, encode.Field]
    encoder: Callable[..., None]
    needs_memory: bool

    def __reduce__(self) -> tuple[object, ...]:
        return kind_named, (self.name,)

    @functools.cached_property
    def fields(self) -> dict[str, encode.Field]:
        return {**(self.extends.fields if self.extends else {}), **self.own_fields}

    @functools.cached_property
    def number(self) -> int:
        """Its position in `KINDS`, by which compiled code tells kinds apart."""
        return list(KINDS).index(self.name)

    def size(self, rules: Rules) -> int:
        return _width(self, rules.hand_size)

    def begins_with(self, other: "Kind") -> bool:
        """Whether its first values are `other`, and so serve an agent that takes `other`."""
        return self is other or bool(self.extends and self.extends.begins_with(other))


TABLE = Kind("table", None, encode.TABLE_FIELDS, encode.encode_table, needs_memory=False)
MEMORY = Kind("memory", TABLE, encode.MEMORY_FIELDS, encode.encode_memory, needs_memory=True)
RECALL = Kind("recall", MEMORY, encode.RECALL_FIELDS, encode.encode_recall, needs_memory=True)

# Each kind comes after the one that it extends.
KINDS = {kind.name: kind for kind in (TABLE, MEMORY, RECALL)}


def kind_named(observation: object) -> Kind:
    return KINDS[one_of("observation", observation, sorted(KINDS))]


def kinds_of_width(size: int, rules: Rules) -> list[Kind]:
    """The kinds that have `size` values, for an array or a model that does not name its kind."""
    return [kind for kind in KINDS.values() if kind.size(rules) == size]


def observation_kind(size: int, rules: Rules) -> str | None:
    """The name of the first kind that has `size` values, if there is one."""
    return next((kind.name for kind in kinds_of_width(size, rules)), None)


def fields(rules: Rules, observation: str = "memory") -> dict[str, slice]:
    """The index range of each field of this kind of observation under `rules`, in order."""
    spans, start = {}, 0
    for name, field in kind_named(observation).fields.items():
        spans[name] = slice(start, start := start + field.width(rules.hand_size))
    return spans


def observation_size(rules: Rules, observation: str = "memory") -> int:
    return kind_named(observation).size(rules)


def lower_bounds(rules: Rules, observation: str) -> NDArray[np.float32]:
    """The least value of each entry. The greatest is always 1."""
    own = kind_named(observation).fields.values()
    lows = np.array([field.low for field in own], np.float32)
    return lows.repeat([field.width(rules.hand_size) for field in own])


@functools.cache
def _width(kind: Kind, hand_size: int) -> int:
    return sum(field.width(hand_size) for field in kind.fields.values())


@inline
def _encode_table(
    kind: int, table: Record, seat: int, hand: int, row: Array, size: int, theirs: int
) -> None:
    unroll_in_caller()
    encode.encode_table(table, seat, hand, row, size, theirs)


def _followed_by(earlier: Callable[..., None], part: Kind) -> Callable[..., None]:
    """Numba cannot loop over functions, so the encoders are chained as it compiles."""
    assert part.extends, "every kind but the table extends another"
    encoder, fixed = part.encoder, _width(part.extends, 0)
    per_slot = _width(part.extends, 1) - fixed
    wanted_by = sum(kind.begins_with(part) << kind.number for kind in KINDS.values())

    def encode_parts(
        kind: int, table: Record, seat: int, hand: int, row: Array, size: int, theirs: int
    ) -> None:
        unroll_in_caller()
        earlier(kind, table, seat, hand, row, size, theirs)
        if wanted_by >> (kind & 63) & 1:
            encoder(table, seat, hand, row[fixed + per_slot * size :], size, theirs)

    encode_parts.__qualname__ = f"encode_up_to_{part.number}"
    return inline(encode_parts)


_encode = functools.reduce(_followed_by, list(KINDS.values())[1:], _encode_table)


@inline
def observe(table: Record, seat: int, hand: int, row: Array, kind: int) -> None:
    """Fill `row` with the observation of the kind that has this number."""
    size, theirs = table.rules.hand_size, table.held[seat ^ 1]
    if size == USUAL_HAND and theirs == USUAL_HAND:
        _encode(kind, table, seat, hand, row, USUAL_HAND, USUAL_HAND)
    else:
        _encode(kind, table, seat, hand, row, size & 7, theirs & 7)


def as_observations(obs: ArrayLike, rules: Rules) -> NDArray[np.float32]:
    """`obs` as float32, refused unless its last axis is an observation under these rules."""
    values = _as_floats(obs)
    if not kinds_of_width(values.shape[-1], rules):
        sizes = " or ".join(f"{KINDS[name].size(rules)} ({name})" for name in sorted(KINDS))
        raise InputError(
            f"with hand_size={rules.hand_size} an observation has {sizes} values, "
            f"but this one has shape {values.shape}"
        )
    return values


def _as_floats(obs: ArrayLike) -> NDArray[np.float32]:
    array: Any = obs.get("observation", obs) if isinstance(obs, Mapping) else obs
    try:
        values = np.atleast_1d(np.asarray(array, np.float32))
    except (TypeError, ValueError, RuntimeError) as error:
        raise InputError(f"an observation is an array of numbers: {error}") from error
    if not np.isfinite(values).all():
        raise InputError("an observation holds finite numbers, but this one has NaN or infinity")
    return values


def could_come_from(obs: NDArray[np.float32], rules: Rules) -> bool:
    """False where these rules cannot give the counts shown. First turns look alike in any game."""
    rest = obs[..., RANK_COUNT * rules.hand_size :]
    shown = rest[..., : encode.LAST_CARDS].reshape(-1, encode.LAST_CARDS)
    scales = _scales(rules)
    counts = shown * scales
    is_half = (shown.clip(-1, 1).astype(np.float16) == shown).all()  # as some buffers store them
    rounding = 0.01 + (2**-12 if is_half else 1e-6) * scales
    if (np.abs(counts - np.rint(counts)) > rounding).any():
        return False
    left = counts[:, TURNS_LEFT] if rules.max_turns else np.inf
    slack = rounding[TURNS_LEFT]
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
        return type(self)(**{name: _plain(values[index]) for name, values in vars(self).items()})


class ViewWithoutRules(View):
    """It lacks the counts: an observation holds them as shares of totals that the rules set."""

    COUNTS = "pile_sizes", "wars_won", "pot", "turns_left"

    def __init__(self, **values: Any) -> None:
        vars(self).update((name, values[name]) for name in values if name not in self.COUNTS)

    def __getattr__(self, name: str) -> Any:
        if name not in self.COUNTS:
            raise AttributeError(f"a view has no field {name!r}")
        raise InputError(f"{name} depends on the rules, so {_GIVE_RULES}")

    def __repr__(self) -> str:
        return f"View({', '.join(f'{name}={value!r}' for name, value in vars(self).items())})"


def decode(obs: ArrayLike, rules: RulesLike = None) -> View:
    """Read one observation or a batch, of any kind. The counts need the `rules` of its game."""
    if rules is None:
        values = _as_floats(obs)
        return ViewWithoutRules(**vars(view_of(values, _rules_of_hand_in(values))))
    rules = resolve_rules(rules)
    values = as_observations(obs, rules)
    if not could_come_from(values, rules):
        raise InputError(
            f"these observations were rescaled, or come from other rules: {_GIVE_RULES}"
        )
    return view_of(values, rules)


def _rules_of_hand_in(values: NDArray[np.float32]) -> Rules:
    """Rules with this observation's hand size. Where two fit its width, its values decide."""
    for rules in _RULES_BY_HAND:
        flags = values[..., : RANK_COUNT * rules.hand_size + 1]  # the hand, and `at_war`
        if kinds_of_width(values.shape[-1], rules) and ((flags == 0) | (flags == 1)).all():
            return rules
    raise InputError(f"this array of shape {values.shape} is not an observation as envs give it")


def view_of(values: NDArray[np.float32], rules: Rules) -> View:
    """`decode`, for observations that need no check."""
    spans, scales = fields(rules, "table"), _scales(rules)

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
