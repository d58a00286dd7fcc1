"""Tunes the weights of `counter` and `search` against the simple heuristics.

    python -m war_env.train.tune counter --game arneson

It prints a line to paste into the agent's module. The method is cross-entropy search.
"""

import argparse
from collections.abc import Iterator
from typing import Any

import numpy as np

from war_env.agents.heuristics import SIMPLE
from war_env.agents.heuristics.counter import Counter
from war_env.agents.planning.search import Search
from war_env.arena.evaluate import evaluate
from war_env.engine.rules import GAMES, Rules
from war_env.errors import InputError, count_of, whole_number

AGENTS: dict[str, Any] = {"counter": Counter, "search": Search}
LIMIT_WIN = 0.6  # a win by the turn limit counts for less, or the weights learn to stall
_FIRST_SEED = 2**41  # apart from the seeds that people report results on
_SHARES = ("noise", "war_edge")  # weights that must stay between 0 and 1


def fitness(agent: Any, games: int, seed: int) -> float:
    """The mean of the worst score and the average one, over the simple heuristics."""
    scores = []
    for opponent in SIMPLE:
        result = evaluate(agent, opponent, games, seed, agent.rules)
        scores.append(result.score - (1 - LIMIT_WIN) * result.wins_at_limit / result.games)
    return (min(scores) + float(np.mean(scores))) / 2


def tune(
    name: str, rules: Rules, generations: int, population: int, games: int, seed: int = 0
) -> Iterator[tuple[Any, float]]:
    """From the present weights on: each generation's new centre, and its elite's fitness."""
    generations, games = count_of("generations", generations), count_of("games", games)
    population, seed = count_of("population", population), whole_number("seed", seed, 0)
    start = AGENTS[name](name, rules).weights
    is_share = np.isin(start._fields, _SHARES)
    centre = np.array(start)
    spread = np.where(is_share, 0.15, 0.5 + 0.5 * np.abs(centre))
    rng = np.random.default_rng(seed)
    for generation in range(generations):
        trials = rng.normal(centre, spread, (population, len(centre)))
        trials[:, is_share] = trials[:, is_share].clip(0, 1)
        agents = [AGENTS[name](name, rules, start._make(trial.tolist())) for trial in trials]
        # Within a generation all play the same deals, so that noise decides less.
        scores = np.array([fitness(agent, games, _FIRST_SEED + generation) for agent in agents])
        elite = scores.argsort()[-max(population // 4, 2) :]
        spread = 0.6 * spread + 0.4 * np.sqrt(((trials[elite] - centre) ** 2).mean(0))
        centre = trials[elite].mean(0)
        yield start._make(centre.round(2).tolist()), float(scores[elite].mean())


def main() -> None:
    parser = argparse.ArgumentParser(description="Tune the weights of counter or search.")
    parser.add_argument("agent", choices=AGENTS)
    parser.add_argument("--game", choices=("arneson", "three-wars"), default="arneson")
    parser.add_argument("--generations", default=10)
    parser.add_argument("--population", default=20)
    parser.add_argument("--games", default=200, help="per trial and opponent")
    parser.add_argument("--seed", default=0)
    args = parser.parse_args()
    rules = GAMES[args.game]
    sizes = args.generations, args.population, args.games
    try:
        for weights, score in tune(args.agent, rules, *sizes, args.seed):
            print(f"{score:.3f}  {weights}", flush=True)
    except InputError as error:
        parser.error(str(error))


if __name__ == "__main__":
    main()
