"""A game as one seat sees it, in plain values, for whatever draws or narrates it."""

from dataclasses import dataclass

from war_env.engine.rules import Rules

Cards = tuple[str | None, ...]  # None is a card that this seat cannot see


@dataclass(frozen=True)
class Scene:
    """Pairs are indexed by seat. It holds no card that `seat` cannot see, unless revealed."""

    rules: Rules
    seat: int
    hands: tuple[Cards, Cards]
    pile_sizes: tuple[int, int]
    # What each seat has laid, in order, in the open war or else in the round just finished.
    laid: tuple[Cards, Cards]
    at_war: bool
    taker: int | None  # who won the last turn; None after a tie and before the first turn
    taken: tuple[int, int]  # how many cards each seat took in the last turn
    turns: int
    wars_won: tuple[int, int]
    ending: str | None  # as `Game.ending`
    winner: int | None
