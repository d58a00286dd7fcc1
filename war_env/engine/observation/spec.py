"""The table of the kinds of observation. A new kind is a row here, and an encoder in `encode`."""

import functools
from collections.abc import Callable, Mapping
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from war_env.engine.observation import encode
from war_env.engine.rules import Rules
from war_env.engine.state import USUAL_HAND, Array, Record
from war_env.errors import one_of
from war_env.jit.compiled import inline, unroll_in_caller


@dataclass(frozen=True, eq=False)
class Kind:
    """The values of the kind that it `extends`, and then fields of its own."""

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
        """What `observe` knows it by."""
        return list(KINDS).index(self.name)

    def spans(self, rules: Rules) -> dict[str, slice]:
        spans, start = {}, 0
        for name, field in self.fields.items():
            spans[name] = slice(start, start := start + field.width(rules.hand_size))
        return spans

    def size(self, rules: Rules) -> int:
        return _width(self, rules.hand_size)

    def begins_with(self, other: "Kind") -> bool:
        """If so, its first values serve an agent that takes `other`."""
        return self is other or bool(self.extends and self.extends.begins_with(other))


TABLE = Kind("table", None, encode.TABLE_FIELDS, encode.encode_table, needs_memory=False)
MEMORY = Kind("memory", TABLE, encode.MEMORY_FIELDS, encode.encode_memory, needs_memory=True)
RECALL = Kind("recall", MEMORY, encode.RECALL_FIELDS, encode.encode_recall, needs_memory=True)

# Each kind comes after the one that it extends.
KINDS = {kind.name: kind for kind in (TABLE, MEMORY, RECALL)}


def kind_named(observation: object) -> Kind:
    return KINDS[one_of("observation", observation, sorted(KINDS))]


def kinds_of_width(size: int, rules: Rules) -> list[Kind]:
    """For an array or a model that does not say what it is."""
    return [kind for kind in KINDS.values() if kind.size(rules) == size]


def observation_kind(size: int, rules: Rules) -> str | None:
    """The name of the first of those, if there is one."""
    return next((kind.name for kind in kinds_of_width(size, rules)), None)


def fields(rules: Rules, observation: str = "memory") -> dict[str, slice]:
    """The index range of each field of this kind of observation under `rules`, in order."""
    return kind_named(observation).spans(rules)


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
