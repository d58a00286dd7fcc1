"""`evaluate`: one agent's score against another."""

from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from war_env.agents.base import Agent
from war_env.agents.loading import make_agents
from war_env.arena.match import Logs, Played, play_match, require_limit
from war_env.arena.reports import wording
from war_env.arena.stats.intervals import PAIR_SCORES, score_interval
from war_env.arena.tabular import Row, Table, Tabular, columns, fields_of
from war_env.engine.rules import Rules, RulesLike
from war_env.engine.state import Array
from war_env.errors import InputError, true_or_false, whole_number
from war_env.jit.threads import thread_count

MAX_GAMES = 10**9  # in all the matches of one call
MAX_GAMES_KEPT = 10**8  # with `per_game`, at 9 bytes each
MAX_AGENTS = 200  # in a benchmark; methods in a comparison
MAX_MATCHES = 20_000

Progress = Callable[[int, int], None]  # told the games played so far, and the games in all
OnChunk = Callable[[int, Played], None]  # given each chunk, after the number of its first deal


@dataclass(frozen=True, repr=False)
class Evaluation(Tabular):
    """A match from the agent's side. `games` counts both games of each deal."""

    agent: str
    opponent: str
    rules: Rules
    seed: int
    wins: int
    draws: int
    losses: int
    at_limit: int  # games scored by the turn limit
    wins_at_limit: int
    losses_at_limit: int
    mean_turns: float
    pair_counts: tuple[int, ...]  # deals on which the agent scored 0, 1/4, 1/2, 3/4 and 1
    # With `per_game`: each game's result (+1, 0 or -1) and length, by game number.
    results: Array | None = field(default=None, repr=False, compare=False)
    turns: Array | None = field(default=None, repr=False, compare=False)
    # Whether each side was set to take its likeliest action, and could.
    deterministic: bool = field(default=False, compare=False)
    opponent_deterministic: bool = field(default=False, compare=False)
    versions: dict[str, str] = field(default_factory=dict, compare=False)  # see `versions_of`

    @property
    def games(self) -> int:
        return self.wins + self.draws + self.losses

    @property
    def score(self) -> float:
        return (self.wins + self.draws / 2) / self.games

    @property
    def interval(self) -> tuple[float, float]:
        """The score's 95% interval, with each pair of games as one sample."""
        return score_interval(self.pair_counts)

    @property
    def limit_share(self) -> float:
        return self.at_limit / self.games

    def swapped(self) -> "Evaluation":
        """The same match from the opponent's side."""
        return replace(
            self,
            agent=self.opponent,
            opponent=self.agent,
            wins=self.losses,
            losses=self.wins,
            wins_at_limit=self.losses_at_limit,
            losses_at_limit=self.wins_at_limit,
            pair_counts=self.pair_counts[::-1],
            results=None if self.results is None else -self.results,
            deterministic=self.opponent_deterministic,
            opponent_deterministic=self.deterministic,
        )

    def __str__(self) -> str:
        score = wording.with_interval(self.score, self.interval, ".1%")
        figures = (
            f"{self.agent} against {self.opponent}: {score} over {self.games:,} games of "
            f"{wording.describe_rules(self.rules)}, {self.limit_share:.1%} scored by the turn limit"
        )
        return wording.summary(figures, self.versions)

    def __repr__(self) -> str:
        return f"<Evaluation of {self}>"

    def rows(self) -> list[Row]:
        head = fields_of(self, "agent", "opponent") | columns("score", self.score, self.interval)
        counts = fields_of(self, "games", "wins", "draws", "losses", "mean_turns", "limit_share")
        return [head | counts]

    def tables(self) -> list[Table]:
        return [evaluation_table([self])]


def evaluation_table(matches: Sequence[Evaluation]) -> Table:
    """One agent's matches, which share their rules, seed and number of games."""
    first, worst = matches[0], min(matches, key=lambda match: match.score)
    rows = [
        (
            match.opponent,
            f"{match.score:.1%}",
            "{:.1%} to {:.1%}".format(*match.interval),
            f"{match.wins}-{match.draws}-{match.losses}",
            f"{match.mean_turns:,.0f}",
            wording.limit_cell(match.limit_share),
        )
        for match in matches
    ]
    notes = wording.limit_notes(match.limit_share for match in matches)
    notes += wording.version_notes(versions_in(matches))
    if len(matches) > 1:
        notes.append(f"Worst matchup: {worst.score:.1%} against {worst.opponent}")
    caption = f"{first.agent} in {wording.describe_run(first.rules, first.games, first.seed)}"
    headers = "Against", "Score", "95% interval", "W-D-L", "Turns", "At limit"
    return Table(caption, headers, rows, notes=notes)


def versions_of(agents: Iterable[Agent]) -> dict[str, str]:
    """The built-in agent that each other name stands for, such as "champion-v2" for "champion"."""
    named = ((agent.name, agent.facts.version) for agent in agents)
    return {name: version for name, version in named if version and version != name}


def versions_in(matches: Iterable[Evaluation]) -> dict[str, str]:
    return {name: version for match in matches for name, version in match.versions.items()}


def load_players(
    agents: Sequence[Any],
    opponents: Sequence[Any],
    rules: RulesLike,
    deterministic: bool | None,
    allow_other_rules: bool,
    names: Sequence[str | None] = (),
) -> list[Agent]:
    """Both lists, under `rules` or else their own. `deterministic` is for `agents` alone."""
    options: list[Any] = [
        {
            "deterministic": deterministic if index < len(agents) else None,
            "allow_other_rules": allow_other_rules,
            "name": name,
        }
        for index, name in enumerate(names or [None] * (len(agents) + len(opponents)))
    ]
    return make_agents([*agents, *opponents], rules, options)


class Schedule:
    """The matches of one call. It checks the arguments that they share, and reports progress."""

    def __init__(
        self, games: int, seed: int, threads: int | None, progress: Progress | None
    ) -> None:
        self.deals = deal_count(games)
        self.games = 2 * self.deals
        self.seed = whole_number("seed", seed, 0)
        self.threads = thread_count(threads)
        self._progress, self._played, self._matches = progress, 0, 1

    def plan(self, matches: int) -> None:
        """Expect this many matches in place of one, or refuse them as too many."""
        deal_count(self.games, matches)
        self._matches = matches

    def play(
        self, agent: Agent, other: Agent, on_chunk: OnChunk | None = None, logs: Logs | None = None
    ) -> Evaluation:
        """Play a match and add it up."""
        require_limit(agent.rules)
        outcomes, at_limit = np.zeros((2, 3), np.int64)  # losses, draws, wins
        pair_counts, turns = np.zeros(len(PAIR_SCORES), np.int64), 0
        with closing(play_match(agent, other, self.deals, self.seed, self.threads, logs)) as chunks:
            for chunk in chunks:
                if on_chunk:
                    on_chunk(int(pair_counts.sum()), chunk)
                outcomes += np.bincount(chunk.results.ravel() + 1, minlength=3)
                at_limit += np.bincount(chunk.results[chunk.at_limit] + 1, minlength=3)
                pair_counts += np.bincount(chunk.results.sum(1) + 2, minlength=len(PAIR_SCORES))
                turns += int(chunk.turns.sum())
                self._played += chunk.results.size
                if self._progress:
                    self._progress(self._played, self.games * self._matches)
        return Evaluation(
            agent=agent.name,
            opponent=other.name,
            rules=agent.rules,
            seed=self.seed,
            wins=int(outcomes[2]),
            draws=int(outcomes[1]),
            losses=int(outcomes[0]),
            at_limit=int(at_limit.sum()),
            wins_at_limit=int(at_limit[2]),
            losses_at_limit=int(at_limit[0]),
            mean_turns=turns / self.games,
            pair_counts=tuple(pair_counts.tolist()),
            deterministic=bool(agent.deterministic),
            opponent_deterministic=bool(other.deterministic),
            versions=versions_of([agent, other]),
        )

    def play_blocks(self, agent: Agent, opponent: Agent, blocks: int) -> tuple[Evaluation, Array]:
        """Also each side's points by [side, block], with the deals shared out among the blocks."""
        points = np.zeros((2, min(self.deals, blocks)))

        def add(first: int, chunk: Played) -> None:
            block = (first + np.arange(len(chunk.results))) % blocks
            lead = chunk.results.sum(1) / 2
            np.add.at(points[0], block, 1 + lead)
            np.add.at(points[1], block, 1 - lead)

        return self.play(agent, opponent, add), points


def evaluate(
    agent: Any,
    opponent: Any,
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    per_game: bool = False,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
    num_threads: int | None = None,
    progress: Progress | None = None,
) -> Evaluation:
    """Play each deal twice with the seats swapped. An odd number of games is rounded up.

    Agents are anything that `make_agent` takes. `deterministic` applies to `agent` alone.
    Without `rules` they play their own. The result depends on `seed`, and not on `num_threads`.
    """
    schedule = Schedule(games, seed, num_threads, progress)
    per_game = true_or_false("per_game", per_game or False)
    kept = schedule.deals if per_game else 0
    if 2 * kept > MAX_GAMES_KEPT:
        raise InputError(f"per_game keeps at most {MAX_GAMES_KEPT:,} games, not {2 * kept:,}")
    agent, opponent = load_players([agent], [opponent], rules, deterministic, allow_other_rules)
    if not per_game:
        return schedule.play(agent, opponent)
    results, turns = np.empty((kept, 2), np.int8), np.empty((kept, 2), np.int64)

    def keep(first: int, chunk: Played) -> None:
        played = slice(first, first + len(chunk.results))
        results[played], turns[played] = chunk.results, chunk.turns

    evaluation = schedule.play(agent, opponent, keep)
    return replace(evaluation, results=results.ravel(), turns=turns.ravel())


def deal_count(games: int, matches: int = 1) -> int:
    """The deals in a match of `games` games. Refuses more matches or games than the limits."""
    games = whole_number("games", games, 1, MAX_GAMES)
    deals = (games + 1) // 2
    if matches > MAX_MATCHES:
        raise InputError(f"that makes {matches:,} matchups, and the limit is {MAX_MATCHES:,}")
    if 2 * deals * matches > MAX_GAMES:
        raise InputError(
            f"{matches:,} matchups of {games:,} games pass the limit of {MAX_GAMES:,} games in all"
        )
    return deals
