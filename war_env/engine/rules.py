"""The settings that tell one game of War from another."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, fields, replace
from typing import Any, Literal, get_args, get_origin

from war_env.errors import InputError, is_none, one_of, whole_number

Pickup = Literal["shuffled", "taker_first", "seat_order", "loser_first"]
ShortPile = Literal["stake_remaining", "lose", "draw"]
PICKUPS, SHORT_PILES = get_args(Pickup), get_args(ShortPile)
MAX_HAND = 5

_RANGES = {"hand_size": (0, MAX_HAND), "face_down": (0, 5), "ranks": (2, 13), "suits": (1, 4)}


@dataclass(frozen=True)
class Rules:
    """The rules of a game, Arneson's by default. docs/rules.md has them in full.

    Args:
        hand_size: cards to choose from, 0 to 5. With 0 a seat turns up its top card.
        tied_pair: who takes the two cards that began a war.
        face_down: cards that each seat stakes in a war, 0 to 5.
        repeat_tie: whether a tie within a war calls for one more card, or for new stakes too.
        wars_to_win: the wars that win the game. None plays for the whole deck.
        pickup: the order in which taken cards go under a pile.
        short_pile: what becomes of a seat that cannot make its stake.
        max_turns: when the game is scored as it stands. None is never.
        ranks, suits: the deck, up to 13 by 4.
    """

    hand_size: int = 3
    tied_pair: Literal["loser", "winner"] = "loser"
    face_down: int = 3
    repeat_tie: Literal["one_card", "full_war"] = "one_card"
    wars_to_win: int | None = None
    pickup: Pickup = "shuffled"
    short_pile: ShortPile = "stake_remaining"
    max_turns: int | None = 1000
    ranks: int = 13
    suits: int = 4

    def __post_init__(self) -> None:
        # Stored as plain ints and strings, so that rules always hash and serialise alike.
        for field in fields(self):
            name, value = field.name, getattr(self, field.name)
            if get_origin(field.type) is Literal:
                value = one_of(name, value, get_args(field.type))
            elif name in _RANGES:
                value = whole_number(name, value, *_RANGES[name])
            else:
                value = None if is_none(value) else whole_number(name, value, 1)
            object.__setattr__(self, name, value)
        if self.deck_size % 2:
            raise InputError(
                f"ranks times suits must be even to deal two equal piles, "
                f"not {self.ranks} x {self.suits}"
            )
        if self.wars_to_win is not None and self.suits == 1:
            raise InputError("wars_to_win needs 2 suits or more: with one suit nothing can tie")

    @classmethod
    def classic(cls, **changes: Any) -> "Rules":
        """The children's game: no hand, and a war's winner takes everything."""
        return cls(hand_size=0, tied_pair="winner", max_turns=100_000).changed(changes)

    @classmethod
    def three_wars(cls, **changes: Any) -> "Rules":
        """Arneson's game, won by the first seat to win three wars."""
        return cls(wars_to_win=3, max_turns=300).changed(changes)

    @classmethod
    def tiny(cls, **changes: Any) -> "Rules":
        """Arneson's game with eight cards and three turns, small enough to solve in a moment."""
        return cls(ranks=4, suits=2, face_down=1, max_turns=3).changed(changes)

    @property
    def deck_size(self) -> int:
        return self.ranks * self.suits

    @property
    def action_count(self) -> int:
        """One action per hand slot. Without a hand there is one: turn the top card."""
        return max(self.hand_size, 1)

    def changed(self, changes: Mapping[str, Any]) -> "Rules":
        """These rules with some fields replaced."""
        for name in changes:
            one_of("a rule's name", name, [field.name for field in fields(self)])
        return replace(self, **changes)

    def differences(self, base: "Rules") -> dict[str, Any]:
        """The fields that must be laid over `base` to give these rules."""
        return {name: own for name, own in asdict(self).items() if own != getattr(base, name)}


RulesLike = Rules | Mapping[str, Any] | str | None

GAMES = {
    "arneson": Rules(),
    "three-wars": Rules.three_wars(),
    "classic": Rules.classic(),
    "tiny": Rules.tiny(),
}


def resolve_rules(rules: RulesLike, game: str = "arneson") -> Rules:
    """`Rules` or a game's name stand as they are; a mapping is laid over the rules of `game`."""
    base = GAMES[one_of("game", game, GAMES)]
    if rules is None:
        return base
    if isinstance(rules, Rules):
        return rules
    if isinstance(rules, Mapping):
        return base.changed(rules)
    if isinstance(rules, str) and rules in GAMES:
        return GAMES[rules]
    raise InputError(
        f"rules must be a Rules, a mapping of its fields or one of {', '.join(GAMES)}, "
        f"not {rules!r}"
    )
