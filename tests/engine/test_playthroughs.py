"""Whole games, checked in as text. After a deliberate change, run this file to write them again."""

from pathlib import Path

import pytest

from war_env import Game, Rules

FOLDER = Path(__file__).with_name("playthroughs")
GAMES = {
    "arneson": (Rules(ranks=5, max_turns=30), 0),
    "three_wars": (Rules.three_wars(ranks=7), 1),
    "classic": (Rules.classic(ranks=4, repeat_tie="full_war", face_down=1), 2),
    "big_hand": (Rules(ranks=6, hand_size=5, pickup="seat_order", short_pile="lose"), 3),
}


def playthrough(rules, seed):
    game, lines = Game(rules, seed), [f"{rules!r}, seed {seed}"]
    while True:
        for seat in (0, 1):
            parts = (" ".join(part(seat)) or "-" for part in (game.hand, game.pile, game.pot))
            lines.append("  seat {}: hand {} | pile {} | pot {}".format(seat, *parts))
        if game.over:
            break
        actions = game.turns % rules.action_count, game.turns // 2 % rules.action_count
        game.step(*actions)
        cards = " against ".join(
            next(card for card in reversed(laid) if card) for laid in game.scene().laid
        )
        lines.append(f"turn {game.turns}: slots {actions}, {cards}")
    lines.append(f"winner {game.winner} by {game.ending}, wars {game.wars_won}, ties {game.ties}")
    return "\n".join(lines) + "\n"


@pytest.mark.parametrize("name", GAMES)
def test_a_game_is_played_as_recorded(name):
    assert playthrough(*GAMES[name]) == (FOLDER / f"{name}.txt").read_text()


if __name__ == "__main__":
    for name, game in GAMES.items():
        (FOLDER / f"{name}.txt").write_text(playthrough(*game))
