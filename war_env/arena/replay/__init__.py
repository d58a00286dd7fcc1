"""`replay`: one game of an evaluation, turn by turn."""

import functools
import html
import os
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from war_env.agents.base import Agent, ObservingAgent
from war_env.arena.evaluate import deal_count, load_players, versions_of
from war_env.arena.match import CHUNK, MoveLog, deal_chunk, match_stream, play_chunk, require_limit
from war_env.arena.replay.coaching import Critique, find_marks
from war_env.arena.replay.positions import History
from war_env.arena.reports.wording import command_line, describe_rules, version_notes
from war_env.drawing.account import MAX_DRAWN_TURNS, require_drawable
from war_env.drawing.replay_page import Commentary, Mark, Source, replay_page
from war_env.engine.cards import RANKS
from war_env.engine.game import Game
from war_env.engine.layout import MEMORY, action_masks
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import PLAYING, Array
from war_env.errors import InputError, true_or_false, whole_number
from war_env.text import counted, printable

MAX_REPLAY_TURNS = 1_000_000

_PAGE = "replay.html"


@dataclass(frozen=True, repr=False)
class Replay:
    """A game as the agent saw it: a scene of the deal, then one after each turn.

    Arrays have a row for each turn, as in `record`. Row `t` is the choice made in `scenes[t]`.
    """

    names: tuple[str, str]  # by seat
    seat: int  # the agent's
    scenes: History
    # By slot, where the agent has them. An empty slot's share goes to the card that it plays.
    probabilities: Array | None = field(compare=False)
    opponent_probabilities: Array | None = field(compare=False)
    coach: str | None
    coach_probabilities: Array | None = field(compare=False)
    observation: str  # "memory", or the agent's if that has more
    _source: Source = field(compare=False)
    _critique: Critique | None = field(compare=False)

    def __repr__(self) -> str:
        outcome = ("drew", "won", "lost")[self.result]
        return printable(
            f"<Replay of {describe_rules(self.scenes[0].rules)}: {self.names[self.seat]} {outcome} "
            f"against {self.names[1 - self.seat]} in {counted(self.turns, 'turn')}>"
        )

    @property
    def result(self) -> int:
        """+1, 0 or -1 for the agent."""
        winner = self.scenes[-1].winner
        return 0 if winner is None else 1 if winner == self.seat else -1

    @property
    def turns(self) -> int:
        return self.scenes[-1].turns

    @functools.cached_property
    def observations(self) -> Array:
        games = self.scenes.positions()
        return np.array([game.observe(self.seat, self.observation) for game in games])[:-1]

    @property
    def masks(self) -> Array:
        return action_masks(self.observations, self.scenes[0].rules)

    @property
    def actions(self) -> Array:
        return self.scenes.moves[:, self.seat].astype(np.int64)

    @functools.cached_property
    def coach_values(self) -> Array | None:
        """For each scene, the result that the coach's critic expects, from -1 to +1."""
        return self._critique.values() if self._critique else None

    @property
    def disagreements(self) -> list[int]:
        """The rows that the coach marks, worst first."""
        return [mark.row for mark in self._marks]

    @property
    def costs(self) -> dict[int, float]:
        """What the choice in each of those rows cost, if the coach has a critic."""
        return {mark.row: mark.cost for mark in self._marks if mark.cost is not None}

    def to_html(self, command: str | None = None) -> str:
        """One page that loads nothing. It holds what the agent cannot know only with `reveal`.

        `command` replaces the command line that the page gives as the way to make it.
        """
        history, source = self.scenes, self._source
        require_drawable(self.turns, "a page")
        probs = {self.seat: self.probabilities}
        if history.reveal:
            probs[1 - self.seat] = self.opponent_probabilities
        top_cards = (_top_cards_held(game, self.seat) for game in history.positions())
        commentary = Commentary(
            slots={seat: history.moves[:, seat] for seat in probs},
            probs=probs,
            coach=self.coach,
            advice=self.coach_probabilities,
            values=self.coach_values,
            marks=self._marks,
            top_cards=top_cards if history.reveal else None,
        )
        if command:
            source = source._replace(command=command, objects=())
        return replay_page(history, self.names, commentary, source)

    def _repr_html_(self) -> str | None:
        if self.turns > MAX_DRAWN_TURNS:
            return None
        page, style = html.escape(self.to_html()), "width: 100%; height: 900px; border: 0"
        return f'<iframe sandbox="allow-scripts" style="{style}" srcdoc="{page}"></iframe>'

    @functools.cached_property
    def _marks(self) -> list[Mark]:
        if self.coach_probabilities is None:
            return []
        return find_marks(self.scenes, self.actions, self.coach_probabilities, self._critique)


def replay(
    agent: Any,
    opponent: Any,
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    index: int = 0,
    reveal: bool = False,
    coach: Any = None,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
) -> Replay:
    """Game number `index` of `evaluate` with the same arguments.

    `reveal` shows both hands. `coach` is an agent that is asked what it would have played.
    """
    reveal = true_or_false("reveal", reveal or False)
    deals, seed = deal_count(games), whole_number("seed", seed, 0)
    index, specs = whole_number("index", index, 0), (agent, opponent, coach)
    deal, seat = divmod(index, 2)
    if deal >= deals:
        raise InputError(
            f"index {index} is past the last of {2 * deals} games: "
            "give the number of games in the evaluation (--games)"
        )
    others = [opponent] if coach is None else [opponent, coach]
    players = load_players([agent], others, rules, deterministic, allow_other_rules)
    agent, opponent, coach = [*players, None][:3]
    rules, stream = players[0].rules, match_stream(seed)
    require_limit(rules)
    if coach and not rules.hand_size:
        raise InputError("a coach needs a game with a hand to choose from, such as --game arneson")

    names = [each and each.name for each in (agent, opponent, coach)]
    allowed = true_or_false("allow_other_rules", allow_other_rules or False)
    options = {"deterministic": bool(agent.deterministic), "allow_other_rules": allowed}
    command = watch_command(names, rules, seed, index, 2 * deals, reveal, options)
    given = zip(names, specs, strict=True)
    objects = [name for name, spec in given if name and not isinstance(spec, str | os.PathLike)]
    notes = _bar_notes(players[: 1 + reveal])
    versions = version_notes(versions_of(players))

    with threadpool_limits(1, "blas"):  # as in a match, so that sums are rounded alike
        moves = _moves(agent, opponent, stream, deal, deals, seat)
        dealt = Game.from_records(rules, deal_chunk(rules, stream, deal, deal + 1, seat))
        history, kind = History(dealt, moves, seat, reveal), getattr(agent, "kind", MEMORY)
        return Replay(
            (opponent.name, agent.name) if seat else (agent.name, opponent.name),
            seat,
            history,
            _shown_probabilities(history, agent, seat),
            _shown_probabilities(history, opponent, 1 - seat) if reveal else None,
            coach and coach.name,
            coach and history.probabilities_of(coach, seat),
            (MEMORY if MEMORY.begins_with(kind) else kind).name,
            Source(describe_rules(rules), seed, index, command, objects, versions, notes),
            coach and Critique.by(coach, history),
        )


def watch_command(
    specs: Sequence[Any],
    rules: Rules,
    seed: int,
    index: int,
    games: int,
    reveal: bool,
    loading: Mapping[str, Any],
) -> str:
    """The command that writes a game's page. `specs` are the agent, its opponent and any coach."""
    agent, opponent, coach = specs
    options = {"seed": seed, "index": index, "games": games, "reveal": reveal, "coach": coach}
    return command_line("watch", [agent, opponent], rules, {**options, **loading, "html": _PAGE})


def _bar_notes(shown: Sequence[Agent]) -> list[str]:
    """Why the bars of the agent, and of its opponent, are not the odds that it played by."""
    notes = []
    for role, agent in zip(("agent", "opponent"), shown, strict=False):
        if not agent.gives_probabilities:
            notes.append(f"The {role} gives no probabilities, only its choice.")
        elif agent.deterministic:
            notes.append(f"The {role} always plays its likeliest card: the bars are its policy.")
    return notes


def _shown_probabilities(history: History, agent: Agent, seat: int) -> Array | None:
    has_any = agent.rules.hand_size and agent.gives_probabilities
    return history.probabilities_of(agent, seat) if has_any else None


def _moves(agent: Agent, opponent: Agent, stream: int, deal: int, deals: int, seat: int) -> Array:
    # Other games in the chunk can change a user's random numbers, and the rounding of an LSTM.
    in_chunk = any(
        each.runs_user_code or (isinstance(each, ObservingAgent) and each.carries_state)
        for each in (agent, opponent)
    )
    row = deal % CHUNK if in_chunk else 0
    refusal = f"this game passes a replay's limit of {MAX_REPLAY_TURNS:,} turns: lower max_turns"
    log, over = MoveLog(MAX_REPLAY_TURNS, refusal, only=row), threading.Event()

    def stop_at_its_end(games: Array) -> None:
        if games["table"]["ending"][row] != PLAYING:
            over.set()

    if in_chunk:
        play_chunk(agent, opponent, stream, deal - row, deals, seat, over, stop_at_its_end, log)
    else:
        play_chunk(agent, opponent, stream, deal, deal + 1, seat, over, log=log)
    return log.in_game_order()


def _top_cards_held(game: Game, seat: int) -> int:
    """A seat's aces, in its hand and its pile. In a small deck, its cards of the top rank."""
    top = RANKS[game.rules.ranks - 1]
    return sum(card.startswith(top) for card in game.hand(seat) + game.pile(seat))
