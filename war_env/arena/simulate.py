"""`simulate`: how long games last and how they end, under any rules."""

import functools
import threading
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.generators import seeded_globals
from war_env.arena.evaluate import Progress, load_players, versions_of
from war_env.arena.match import in_order, play_out, require_limit
from war_env.arena.simulation.loops import loops_are_certain, play_to_end_or_loop
from war_env.arena.stats.distribution import Distribution
from war_env.engine.batch import deal_games, deal_piles
from war_env.engine.cards import NAMES, Deal, Piles, parse_deal
from war_env.engine.chance import seed_key
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import BY_LIMIT, NOBODY, Array, new_games
from war_env.errors import InputError, count_of, true_or_false, whole_number
from war_env.jit.threads import thread_count

LENGTHS = ("rounds", "turns", "ties")

_PER_GAME = (*LENGTHS, "winners", "loop_turns")
_CHUNK = 2048  # games; fixed, so that a user's agent sees the same batches on any machine


@dataclass(frozen=True, eq=False)
class Simulation:
    """Games between seats 0 and 1. A game that loops is stopped at its first repeated position."""

    rules: Rules
    seed: int
    agents: tuple[str, str] | None  # None without a hand
    deal: tuple[list[str], list[str]] | None
    wins: tuple[int, int]  # by seat
    draws: int
    loops: int  # neither won nor drawn
    at_limit: int  # of the games won or drawn, those scored by the turn limit
    detects_loops: bool
    # "rounds", "turns" and "ties" over the games that ended; "loop_starts" and "loop_turns" over
    # those that loop. One that would be empty is left out.
    distributions: dict[str, Distribution] = field(repr=False)
    # By game number, and empty without `per_game`.
    rounds: Array = field(repr=False)
    turns: Array = field(repr=False)
    ties: Array = field(repr=False)
    winners: Array = field(repr=False)  # the seat, or -1 for a draw or a loop
    loop_turns: Array = field(repr=False)  # the length of the loop, or 0 for a game that ended
    versions: dict[str, str] = field(default_factory=dict, repr=False)

    @property
    def games(self) -> int:
        return sum(self.wins) + self.draws + self.loops


def simulate(
    rules: RulesLike,
    games: int | None = None,
    seed: int = 0,
    *,
    agents: Sequence[Any] | None = None,
    deal: Deal | None = None,
    per_game: bool = True,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
) -> Simulation:
    """Play `games` games: by default 100,000 random deals, or the given `deal` once.

    `agents` are those of seats 0 and 1, and `random` by default. The first game is the one that
    `Game(rules, seed, deal)` starts. Without `per_game`, memory does not grow with `games`.
    """
    specs = ("random", "random") if agents is None else agents
    if not isinstance(specs, list | tuple) or len(specs) != 2:
        raise InputError(f"agents must be a pair, for seats 0 and 1, not {specs!r:.80}")
    first, second = load_players(specs, [], rules, None, allow_other_rules)
    rules = first.rules
    piles = None if deal is None else parse_deal(deal, rules)
    count = count_of("games", (1 if piles else 100_000) if games is None else games)
    per_game = true_or_false("per_game", per_game or False)
    if rules.hand_size and count > 1:
        require_limit(rules)
    seed = whole_number("seed", seed, 0)
    threads = thread_count(num_threads)
    try:
        kept = {name: np.zeros(count if per_game else 0, np.int64) for name in _PER_GAME}
    except (MemoryError, ValueError):
        raise InputError(f"{count:,} games do not fit in memory: pass per_game=False") from None

    play = functools.partial(_play, first, second, seed_key(seed), piles, count)
    serial = first.runs_user_code or second.runs_user_code
    starts = range(0, count, _CHUNK)
    counts: defaultdict[str, Counter[int]] = defaultdict(Counter)
    with closing(in_order(play, starts, 1 if serial else threads)) as chunks:
        for start, chunk in zip(starts, chunks, strict=True):
            _add_counts(counts, chunk)
            for name in _PER_GAME if per_game else ():
                kept[name][start : start + _CHUNK] = chunk[name]
            if progress:
                progress(min(start + _CHUNK, count), count)

    return Simulation(
        rules=rules,
        seed=seed,
        agents=(first.name, second.name) if rules.hand_size else None,
        deal=piles and ([NAMES[card] for card in piles[0]], [NAMES[card] for card in piles[1]]),
        wins=(counts["winners"][0], counts["winners"][1]),
        draws=counts["winners"][NOBODY],
        loops=counts["loop_turns"].total(),
        at_limit=counts["ending"][BY_LIMIT],
        detects_loops=loops_are_certain(rules, first, second),
        distributions={
            name: Distribution(dict(sorted(counts[name].items())))
            for name in (*LENGTHS, "loop_starts", "loop_turns")
            if counts[name]
        },
        versions=versions_of([first, second]),
        **kept,
    )


def _play(
    first: Agent,
    second: Agent,
    stream: int,
    piles: Piles | None,
    count: int,
    start: int,
    stop: threading.Event,
) -> dict[str, Array]:
    """The chunk that begins with game `start`, of `count` in all, as a column for each metric."""
    size = min(_CHUNK, count - start)

    def deal(rules: Rules) -> Array:
        games = new_games(size, rules, remember=first.reads_memory or second.reads_memory)
        deal_games(games, stream, start, 1)
        if piles:
            deal_piles(games, np.arange(size), piles)
        return games

    with seeded_globals(stream + start, first, second):
        if loops_are_certain(first.rules, first, second):
            games, periods = play_to_end_or_loop(deal, first.rules, first, second, stop)
        else:
            games, periods = deal(first.rules), np.zeros(size, np.int64)
            play_out(games, first, second, stop)
    table = games["table"]
    columns = {name: table[name] for name in (*LENGTHS, "ending")}
    return columns | {"winners": table["winner"], "loop_turns": periods}


def _add_counts(counts: defaultdict[str, Counter[int]], chunk: dict[str, Array]) -> None:
    periods = chunk["loop_turns"]
    looped = periods > 0
    columns = {name: chunk[name][~looped] for name in (*LENGTHS, "winners", "ending")}
    columns |= {"loop_starts": (chunk["turns"] - periods)[looped], "loop_turns": periods[looped]}
    for name, column in columns.items():
        values, repeats = np.unique(column, return_counts=True)
        counts[name].update(dict(zip(values.tolist(), repeats.tolist(), strict=True)))
