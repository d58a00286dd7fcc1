"""How often the 95% intervals hold the true score: `python -m war_env.arena.coverage`."""

import argparse
import math
from collections.abc import Sequence

import numpy as np

from war_env.arena.evaluate import evaluate
from war_env.arena.stats.intervals import PAIR_SCORES, half_width, points_interval, score_interval
from war_env.arena.suites import SUITES
from war_env.engine.rules import GAMES
from war_env.engine.state import Array

GAME_COUNTS = (20, 50, 100, 200, 1000, 10_000)
TRIALS = 20_000
RUN_COUNTS = ((2, 2), (2, 3), (2, 10), (2, 50), (3, 3), (3, 10), (3, 50), (5, 5), (5, 20), (10, 10))
SPREADS = (0.03, 0.1, 0.3, 1, 3, 10, 30)  # of the first method's runs, over that of the second's


def pair_chances(score: float, draws: float = 0, alike: float = 0, split: float = 0) -> Array:
    """The probability of each pair score, for games of this mean score and share of draws.

    In a share `alike` of the pairs both games end the same way. In a share `split` the deal
    decides, so that each agent wins one.
    """
    game = np.array([1 - score - draws / 2, draws, score - draws / 2])
    probs: Array = (1 - alike - split) * np.convolve(game, game)
    probs[::2] += alike * game
    probs[2] += split
    return probs


MODELS = {
    "even": pair_chances(0.5),
    "even, 20% draws": pair_chances(0.5, draws=0.2),
    "even, half the pairs alike": pair_chances(0.5, alike=0.5),
    "even, half the pairs split": pair_chances(0.5, split=0.5),
    "even, 90% of pairs split": pair_chances(0.5, split=0.9),
    "60%": pair_chances(0.6),
    "80%": pair_chances(0.8),
    "95%": pair_chances(0.95),
    "95%, half the pairs alike": pair_chances(0.95, alike=0.5),
    "99%": pair_chances(0.99),
    "99.9%": pair_chances(0.999),
}
# The true scores against a suite's opponents. The last stands for all that are left.
GRADES = {
    "one worst at 50%, the rest 95%": (0.5, 0.95),
    "three worst at 30%, the rest 80%": (0.3, 0.3, 0.3, 0.8),
    "five worst, 1 point apart": (0.4, 0.41, 0.42, 0.43, 0.44, 0.9),
    "all even": (0.5,),
    "all 95%": (0.95,),
    "all 1%": (0.01,),
}
MATCHES = (
    ("saver", "saver", "three-wars"),
    ("random", "random", "three-wars"),
    ("saver", "steady", "three-wars"),
    ("saver", "saver", "arneson"),
    ("lowest", "random", "arneson"),
    ("saver", "steady", "arneson"),
    ("saver", "random", "arneson"),
)


def coverage(tallies: Array, truth: float) -> float:
    """The share of trials, each a row of pair counts, whose interval holds `truth`."""
    distinct, repeats = np.unique(tallies, axis=0, return_counts=True)
    low, high = np.transpose([score_interval(tally) for tally in distinct.tolist()])
    return float(repeats[(low <= truth) & (truth <= high)].sum() / len(tallies))


def model_coverage(probs: Array, games: int, trials: int = TRIALS) -> float:
    tallies = np.random.default_rng(games).multinomial(games // 2, probs, trials)
    return coverage(tallies, float(probs @ PAIR_SCORES))


def match_coverage(results: Array, games: int) -> float:
    """Cut one long match into short ones, and take its score as the truth."""
    pairs = results.reshape(-1, 2).sum(1) + 2
    trials = pairs[: len(pairs) - len(pairs) % (games // 2)].reshape(-1, games // 2)
    tallies = np.stack([(trials == kind).sum(1) for kind in range(len(PAIR_SCORES))], 1)
    return coverage(tallies, float(pairs.mean() / 4))


def model_deals(scores: Sequence[float], shared: float, deals: int = 100_000) -> Array:
    """Indices of `PAIR_SCORES` by [opponent, deal]. In a share of deals, all have the same luck."""
    rng, opponents = np.random.default_rng(0), len(SUITES["v1"].opponents)
    draws = np.where(rng.random(deals) < shared, rng.random(deals), rng.random((opponents, deals)))
    padded = np.pad(scores, (0, opponents - len(scores)), "edge")
    ends = np.array([pair_chances(score).cumsum()[:-1] for score in padded])
    return np.asarray((draws[:, :, None] >= ends[:, None]).sum(2, np.int8))


def points_coverage(pairs: Array, games: int, trials: int = 2000) -> float:
    """Grade on deals drawn from `pairs[opponent, deal]`, whose own points are the truth."""
    rng, weights = np.random.default_rng(games), SUITES["v1"].weights
    scores = pairs.mean(1) / 4
    truth, held = 50 * (weights @ scores + scores.min()), 0
    for _ in range(trials):
        drawn = pairs[:, rng.integers(pairs.shape[1], size=games // 2)]
        tallies = [np.bincount(row, minlength=len(PAIR_SCORES)).tolist() for row in drawn]
        low, high = points_interval(tallies, (drawn - drawn.mean(1, keepdims=True)) / 4, weights)
        held += low <= truth <= high
    return float(held / trials)


def gap_coverage(runs: tuple[int, int], spread: float, trials: int = 4000) -> float:
    """Of the interval for the difference of two methods whose runs have normal scores."""
    rng = np.random.default_rng(runs)
    one, other = rng.normal(0, spread, (trials, runs[0])), rng.normal(0, 1, (trials, runs[1]))
    # Normal means are independent of the widths, so each width's chance is known exactly.
    scale = math.sqrt(2 * (spread**2 / runs[0] + 1 / runs[1]))
    return sum(math.erf(half / scale) for half in map(half_width, one, other)) / trials


def _print_row(name: str, cells: Sequence[str]) -> None:
    print(f"{name:38}" + "".join(f"{cell:>7}" for cell in cells), flush=True)


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    _print_row("Model, by games a trial", [f"{games:,}" for games in GAME_COUNTS])
    for name, probs in MODELS.items():
        _print_row(name, [f"{model_coverage(probs, games):.1%}" for games in GAME_COUNTS])
    short = GAME_COUNTS[:4]
    _print_row("\nMatch, by games a trial".ljust(39), [f"{games:,}" for games in short])
    for agent, opponent, game in MATCHES:
        match = evaluate(agent, opponent, 400_000, rules=GAMES[game], per_game=True)
        assert match.results is not None
        cells = [f"{match_coverage(match.results, games):.1%}" for games in short]
        _print_row(f"{agent} v {opponent}, {game} ({match.score:.1%})", cells)
    _print_row("\nDifference, by ratio of spreads".ljust(39), [f"{each:g}" for each in SPREADS])
    for runs in RUN_COUNTS:
        cells = [f"{gap_coverage(runs, spread):.1%}" for spread in SPREADS]
        _print_row("{} runs against {}".format(*runs), cells)


if __name__ == "__main__":
    main()
