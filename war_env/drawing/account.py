"""A scene in words. All is in the past tense, which reads alike after "You" and after a name."""

from war_env.drawing.names import short_names
from war_env.engine.scene import Cards, Scene
from war_env.errors import InputError
from war_env.text import counted, printable

Names = tuple[str, str]  # by seat

MAX_DRAWN_TURNS = 10_000  # in a GIF, which then takes 150 MB, or in a page
PLAYERS: Names = ("Player 0", "Player 1")
_SYMBOLS = str.maketrans("CDHS", "♣♦♥♠")
_RANK_NAMES = {"J": "jack", "Q": "queen", "K": "king", "A": "ace"}


def require_drawable(turns: int, medium: str) -> None:
    if turns > MAX_DRAWN_TURNS:
        raise InputError(
            f"{medium} holds at most {MAX_DRAWN_TURNS:,} turns, and this game reaches {turns:,}: "
            "end it sooner, as with --rule max_turns=1000, or watch it as text"
        )


def card_label(card: str, symbols: bool) -> str:
    return card.translate(_SYMBOLS) if symbols else card


def shown_names(names: Names, width: int, symbols: bool = True) -> Names:
    """Names that are safe to show, fit `width` and differ."""
    first, second = map(printable, names)
    if not symbols:
        first, second = (n.encode("ascii", "backslashreplace").decode() for n in (first, second))
    if first == second:
        first, second = f"{first} (0)", f"{second} (1)"
    first, second = short_names((first, second), width, "...")
    return first, second


def goal(scene: Scene) -> str:
    wars = scene.rules.wars_to_win
    return "Win all the cards" if wars is None else f"First to win {counted(wars, 'war')}"


def clock(scene: Scene) -> str:
    """The turn just played."""
    limit = scene.rules.max_turns
    return f"Turn {scene.turns:,}" + ("" if limit is None else f" of {limit:,}")


def cards_owned(scene: Scene, seat: int) -> int:
    """A seat's pile and hand, without what it has in an open war."""
    return scene.pile_sizes[seat] + len(scene.hands[seat])


def pot_size(scene: Scene) -> int:
    return len(scene.laid[0]) + len(scene.laid[1]) if scene.at_war else 0


def war_just_ended(scene: Scene) -> bool:
    return scene.taker is not None and len(scene.laid[0]) > 1


def taker_of(scene: Scene, position: int) -> int | None:
    """Who took the cards at this position of `scene.laid`. None while they are in the pot."""
    if scene.taker is None:
        return None
    loser = 1 - scene.taker
    return loser if position == 0 and scene.taken[loser] else scene.taker


def turn_account(scene: Scene, names: Names, symbols: bool | None = True) -> list[str]:
    """What happened in the last turn. With `symbols=None` a card is named by its rank alone."""
    if scene.turns == 0:
        return ["The cards are dealt."]

    def label(card: str) -> str:
        return _rank_in_words(card) if symbols is None else card_label(card, symbols)

    near, far = scene.seat, 1 - scene.seat
    faces = [[card for card in laid if card] for laid in scene.laid]
    played = (
        f"{names[near]} played {label(faces[near][-1])}, "
        f"{names[far]} played {label(faces[far][-1])}."
    )
    if scene.taker is None:
        tie = "A tie: war!" if len(faces[near]) == 1 else "Another tie: the war goes on."
        return [f"{played} {tie}", *_stakes(scene, names)]
    taker, loser = scene.taker, 1 - scene.taker
    if not war_just_ended(scene):
        return [f"{played} {names[taker]} took both."]
    spoils = f"{names[taker]} won the war and took {counted(scene.taken[taker], 'card')}."
    if scene.taken[loser]:
        pair = "" if symbols is None else f", {label(faces[near][0])} and {label(faces[far][0])}"
        spoils += f" {names[loser]} took the tied pair{pair}."
    return [played, spoils]


def result_account(scene: Scene, names: Names) -> str | None:
    """Who won the game and why, once it is over."""
    if scene.ending is None:
        return None
    if scene.winner is None:
        if scene.ending == "limit":
            return "The game is a draw: the players were level at the turn limit."
        who = "a player" if scene.rules.short_pile == "draw" else "both players"
        return f"The game is a draw: {who} ran short of cards in the war."
    winner, loser = scene.winner, 1 - scene.winner
    wars = f"{counted(scene.wars_won[winner], 'war')} to {scene.wars_won[loser]}"
    cards = f"{counted(cards_owned(scene, winner), 'card')} to {cards_owned(scene, loser)}"
    by_wars = scene.rules.wars_to_win is not None and scene.wars_won[0] != scene.wars_won[1]
    reasons = {
        "cards": " with all the cards",
        "wars": f", {wars}",
        "short": f": {names[loser]} ran short of cards in the war",
        "limit": f" at the turn limit, {wars if by_wars else cards}",
    }
    return f"{names[winner]} won the game{reasons[scene.ending]}."


def _stakes(scene: Scene, names: Names) -> list[str]:
    if scene.ending is not None:
        return []
    near, far = scene.seat, 1 - scene.seat
    mine, theirs = _just_staked(scene.laid[near]), _just_staked(scene.laid[far])
    pot = f"The pot holds {counted(pot_size(scene), 'card')}."
    if mine != theirs:
        return [f"{names[near]} staked {mine} face down, {names[far]} {theirs}. {pot}"]
    return [f"Each staked {counted(mine, 'card')} face down. {pot}" if mine else pot]


def _just_staked(laid: Cards) -> int:
    return next(count for count, card in enumerate(reversed(laid)) if card)


def _rank_in_words(card: str) -> str:
    rank = _RANK_NAMES.get(card[:-1], card[:-1])
    return f"{'an' if rank in ('8', 'ace') else 'a'} {rank}"
