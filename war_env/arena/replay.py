"""`replay`: one game of an evaluation, turn by turn."""

import threading
from dataclasses import dataclass, field
from typing import Any

from threadpoolctl import threadpool_limits

from war_env.agents.loading import make_agent
from war_env.arena.evaluate import deal_count
from war_env.arena.match import CHUNK, match_stream, play_chunk, play_out, require_limit
from war_env.engine.batch import deal_games
from war_env.engine.game import Game
from war_env.engine.rules import RulesLike, resolve_rules
from war_env.engine.scene import Scene
from war_env.engine.state import Array, new_games
from war_env.errors import InputError, whole_number


@dataclass(frozen=True)
class Replay:
    """A game as the agent saw it: a scene of the deal, then one after each turn."""

    names: tuple[str, str]  # by seat
    seat: int  # the agent's
    scenes: tuple[Scene, ...] = field(repr=False)

    @property
    def result(self) -> int:
        """+1, 0 or -1 for the agent."""
        winner = self.scenes[-1].winner
        return 0 if winner is None else 1 if winner == self.seat else -1

    @property
    def turns(self) -> int:
        return self.scenes[-1].turns


def replay(
    agent: Any,
    opponent: Any,
    games: int = 10_000,
    seed: int = 0,
    rules: RulesLike = None,
    *,
    index: int = 0,
    reveal: bool = False,
    deterministic: bool | None = None,
    allow_other_rules: bool = False,
) -> Replay:
    """Game number `index` of `evaluate` with the same arguments. `reveal` shows both hands."""
    rules = resolve_rules(rules)
    require_limit(rules)
    deals = deal_count(games)
    deal, seat = divmod(whole_number("index", index, 0), 2)
    if deal >= deals:
        raise InputError(
            f"index {index} is past the last of {2 * deals} games: "
            "give the number of games in the evaluation (--games)"
        )
    stream = match_stream(whole_number("seed", seed, 0))
    agent = make_agent(
        agent, rules, deterministic=deterministic, allow_other_rules=allow_other_rules
    )
    opponent = make_agent(opponent, rules, allow_other_rules=allow_other_rules)
    seated = (opponent, agent) if seat else (agent, opponent)

    # A user's agent may sample from a generator, so its choices can hang on the rest of its chunk.
    in_chunk = agent.runs_user_code or opponent.runs_user_code
    row = deal % CHUNK if in_chunk else 0
    alone = new_games(1, rules)
    deal_games(alone, stream, 2 * deal + seat, 2)
    scenes = [Game.from_records(rules, alone).scene(seat, reveal=reveal)]
    over = threading.Event()

    def record(records: Array) -> None:
        game = Game.from_records(rules, records[row : row + 1])
        scenes.append(game.scene(seat, reveal=reveal))
        if game.over:
            over.set()

    with threadpool_limits(1, "blas"):  # as in a match, so that sums are rounded alike
        if in_chunk:
            play_chunk(agent, opponent, stream, deal - row, deals, seat, over, record)
        else:
            play_out(alone, *seated, over, record)
    return Replay((seated[0].name, seated[1].name), seat, tuple(scenes))
