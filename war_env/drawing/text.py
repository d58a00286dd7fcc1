"""A scene as text: the whole table, or a few lines of a game's transcript."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from rich.text import Text

from war_env.drawing import account
from war_env.drawing.account import PLAYERS, Names
from war_env.engine.scene import Cards, Scene
from war_env.text import counted

_WIDTH = 78
NAME_WIDTH = 24
_MARGIN = 9
_CARDS_PER_ROW = 13
_ASCII = str.maketrans("┌┐└┘─│░", "++++-|#")
_RED_CARD = r"\b(?:10|[2-9JQKA])(?:[♦♥]|[DH]\b)"


def table_text(
    scene: Scene, names: Names = PLAYERS, *, symbols: bool = True, keys: bool = False
) -> Text:
    """The table from the scene's seat. `keys` numbers its hand from 1; `symbols=False` is ASCII."""
    names = account.shown_names(names, NAME_WIDTH, symbols)
    near, far = scene.seat, 1 - scene.seat
    title = f"── {account.clock(scene)} ── {account.goal(scene)} ".ljust(_WIDTH, "─")
    laid = "pot" if scene.at_war else "played"
    lines = [
        Text(title if symbols else title.translate(_ASCII), "dim"),
        _standing(scene, far, names),
        *_card_rows("hand", scene.hands[far], symbols),
        *_card_rows(laid, scene.laid[far], symbols),
        *_card_rows(laid, scene.laid[near], symbols),
        _standing(scene, near, names),
        *_card_rows("hand", scene.hands[near], symbols),
    ]
    if keys and scene.hands[near] and scene.ending is None:
        numbers = "".join(f"{slot + 1:^5}" for slot in range(len(scene.hands[near])))
        lines.append(Text("  key".ljust(_MARGIN) + numbers.rstrip(), "bold"))
    return Text("\n").join([*lines, *_told(scene, names, symbols)])


def transcript(scenes: Sequence[Scene], names: Names, *, symbols: bool = True) -> Iterator[Text]:
    """Each turn of a game: what both seats had to choose from, and what came of it."""
    names = account.shown_names(names, NAME_WIDTH, symbols)
    width = max(map(len, names))
    for before, scene in pairwise(scenes):
        lines = [Text(f"Turn {scene.turns:,}", "bold")]
        for seat in (scene.seat, 1 - scene.seat):
            hand = " ".join(_label(card, symbols) for card in before.hands[seat])
            line = f"  {names[seat]:{width}}  pile {before.pile_sizes[seat]:2}"
            line += f"  wars {before.wars_won[seat]}" + (f"  hand {hand}" if hand else "")
            lines.append(_with_red_cards(line))
        yield Text("\n").join([*lines, *_told(scene, names, symbols, indent="  ")])


def _told(scene: Scene, names: Names, symbols: bool, indent: str = "") -> list[Text]:
    style = "yellow" if scene.at_war or account.war_just_ended(scene) else ""
    told = account.turn_account(scene, names, symbols)
    lines = [_with_red_cards(indent + line, style) for line in told]
    if result := account.result_account(scene, names):
        lines.append(Text(result, "bold"))
    return lines


def _standing(scene: Scene, seat: int, names: Names) -> Text:
    cards = counted(account.cards_owned(scene, seat), "card")
    wars = counted(scene.wars_won[seat], "war")
    return Text.assemble(
        (names[seat], "bold"), f": {cards}, {scene.pile_sizes[seat]} in the pile, {wars} won"
    )


def _card_rows(caption: str, cards: Cards, symbols: bool) -> Iterator[Text]:
    for start in range(0, len(cards), _CARDS_PER_ROW):
        row = cards[start : start + _CARDS_PER_ROW]
        for margin, line in (
            ("", "┌───┐" * len(row)),
            (f"  {caption}", "".join(f"│{_label(card, symbols)}│" for card in row)),
            ("", "└───┘" * len(row)),
        ):
            line = margin.ljust(_MARGIN) + line
            yield _with_red_cards(line if symbols else line.translate(_ASCII))


def _label(card: str | None, symbols: bool) -> str:
    if card is None:
        return "░░░" if symbols else "###"
    return account.card_label(card, symbols).rjust(3)


def _with_red_cards(line: str, style: str = "") -> Text:
    text = Text(line, style)
    text.highlight_regex(_RED_CARD, "bright_red")
    return text
