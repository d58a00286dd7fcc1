"""One game between a person, in seat 0, and an agent."""

from typing import Any

import numpy as np
from rich.text import Text

from war_env.agents.base import Agent, by_card
from war_env.agents.generators import seeded_globals
from war_env.agents.loading import make_agent
from war_env.arena.reports.wording import describe_rules
from war_env.cli.keys import ENTER, read_keys
from war_env.drawing.account import card_label, shown_names, turn_account
from war_env.drawing.terminal import Terminal
from war_env.drawing.text import NAME_WIDTH, table_text
from war_env.engine.game import Game
from war_env.engine.rules import Rules
from war_env.errors import InputError
from war_env.text import counted


class TerminalGame:
    def __init__(self, opponent: Agent, champion: Any, seed: int, terminal: Terminal) -> None:
        self._champion = champion  # for hints
        self._opponent, self._seed, self._terminal = opponent, seed, terminal
        self._game = Game(opponent.rules, seed)
        self._names = shown_names(("You", opponent.name), NAME_WIDTH, terminal.symbols)
        self._keys = read_keys("0123456789hqw")
        self._carry: Any = None
        self._until_war = False

    def play(self) -> None:
        """Play until the game ends, the person quits or the input runs out."""
        game, show, rows = self._game, self._terminal.show, np.arange(1)
        title = describe_rules(game.rules)
        show(f"You against {self._names[1]} in {title}, with --seed {self._seed}.")
        show(_rules_in_brief(game.rules))
        with seeded_globals(self._seed, self._opponent):
            while not game.over:
                # The agent chooses first, so that it cannot learn of the person's choice.
                theirs, self._carry = self._opponent.choose(game.records, rows, 1, self._carry)
                slot = self._next_slot()
                if slot is None:
                    show(f"You left the game after {counted(game.turns, 'turn')}.")
                    return
                game.step(slot, theirs[0])
        self._show_table()

    def _next_slot(self) -> int | None:
        if self._until_war and not self._game.at_war:
            for line in turn_account(self._game.scene(), self._names, self._terminal.symbols):
                self._terminal.show(line)
            return 0
        self._until_war = False
        self._show_table()
        return self._ask()

    def _ask(self) -> int | None:
        """The slot that the person picks, or None if they leave."""
        held = len(self._game.hand(0))
        slots = {str(slot + 1): slot for slot in range(held)} or {ENTER: 0, "1": 0, "w": 0}
        while True:
            key = self._next_key(_prompt(held))
            if key in slots:
                self._until_war = key == "w"
                return slots[key]
            if key in (None, "q", "quit"):
                return None
            if key in ("h", "hint"):
                self._terminal.show(hint(self._champion, self._game, self._terminal.symbols))
            elif key != ENTER:
                self._terminal.show(f"{key!a} plays no card.")

    def _next_key(self, prompt: str) -> str | None:
        self._terminal.show(Text(prompt, "bold"), end="")
        key = None
        try:
            key = next(self._keys, None)
        finally:  # end the line on Ctrl-C too
            self._terminal.show(ascii(key or "")[1:-1])
        return key

    def _show_table(self) -> None:
        self._terminal.show()
        scene, symbols = self._game.scene(), self._terminal.symbols
        self._terminal.show(table_text(scene, self._names, symbols=symbols, keys=True))


def champion_for(rules: Rules, allow_other_rules: bool) -> Agent | None:
    try:
        return make_agent("champion", rules, allow_other_rules=allow_other_rules)
    except InputError:
        return None


def hint(champion: Any, game: Game, symbols: bool) -> str:
    """How often the champion would play each of seat 0's cards."""
    if game.rules.hand_size == 0:
        return "No hint: without a hand there is nothing to choose."
    if champion is None:
        return "No hint: the champion was made for other rules."
    hand = game.hand(0)
    obs = game.observe(0, champion.observation)
    probs = by_card(champion.probabilities(obs), game.action_mask(0))[: len(hand)]
    listed = "   ".join(
        f"[{slot + 1}] {card_label(card, symbols)} {prob:.0%}"
        for slot, (card, prob) in enumerate(zip(hand, probs, strict=True))
    )
    return f"The champion would play   {listed}"


def _prompt(held: int) -> str:
    if held == 0:
        return "Enter to turn a card, w to play on to a war, q to quit: "
    keys = "1" if held == 1 else f"1-{held}"
    return f"{keys} to play a card, h for a hint, q to quit: "


def _rules_in_brief(rules: Rules) -> str:
    pair = " The loser takes the tied pair." if rules.tied_pair == "loser" else ""
    return (
        "The higher card takes both, and aces are high. A tie opens a war.\n"
        f"The next higher card wins the war and the pot.{pair}"
    )
