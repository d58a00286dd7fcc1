"""Holds the learnt tools to exact values on small games, for docs/results.md.

It prints how near `exploit` and its look-ahead come, and plots how exploitable self-play is beside
CFR. It exits with 1 if an attack falls too far short of the exact value, or passes it.
"""

import argparse
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from speed import Row, print_rows

import war_env
from war_env import Rules
from war_env.train.exploit import attack, exploiter_settings
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.runs.curves import save_figure

# A network that reads `memory` can notice suits, with which the larger tree would not fit.
GAMES = {
    "Tiny": (Rules.tiny(), "memory", ("random", "steady", "champion-v0")),
    "Ten cards": (
        Rules.tiny(ranks=5, max_turns=4, pickup="taker_first"),
        "table",
        ("random", "highest", "steady"),
    ),
}
# The solver reads the card memory, so these trees tell suits apart. The second is the largest of
# the ten-card games that then fits.
SOLVER_GAMES = {
    "Tiny": Rules.tiny(),
    "Ten cards, three turns": Rules.tiny(ranks=5, pickup="taker_first"),
}
EXPLOIT_STEPS = 6_000_000
# Written out, so that the published figures do not move with the recipe's defaults.
SELF_PLAY = {"batch_size": 8192, "learn_share": 1, "whiten": False, "muon_rate": 0.05}
SELF_PLAY |= {"gamma": 0.995, "gae_lambda": 0.8, "ent_coef": 0.01, "last_entropy": 1}
SELF_PLAY |= {"learning_rate": 3e-3, "num_envs": 4096, "average_span": 0.1, "critic_pace": 1}
SELF_PLAY_STEPS = 2**22
GAMES_SCORED = 100_000
SEED, LARGEST_GAP = 1, 0.02


def is_calibrated(exact: float, best: Any, look_ahead: Any) -> bool:
    """A score clearly above the exact value would mean that the attack sees hidden cards."""
    return (
        exact - best.score <= LARGEST_GAP and max(best.interval[0], look_ahead.interval[0]) <= exact
    )


def likeness_of(solution: Any) -> Any:
    """A solution plays by its whole history. This plays as it does, on average, on each `table`."""
    games = war_env.record(solution, "random", 400_000, rules=solution.rules, observation="table")
    weights = np.random.default_rng(0).integers(2**40, size=games.observations.shape[1])

    def key(obs: np.ndarray) -> np.ndarray:
        return np.rint(obs * 4096).astype(np.int64) @ weights

    keys, rows = np.unique(key(games.observations), return_inverse=True)
    counts = np.full((len(keys), games.masks.shape[1]), 0.01)
    np.add.at(counts, (rows, games.actions), 1)

    def logits(obs: np.ndarray) -> np.ndarray:
        wanted = key(np.asarray(obs))
        found = keys.searchsorted(wanted).clip(max=len(keys) - 1)
        return np.log(counts[found]) * (keys[found] == wanted)[:, None]

    return war_env.policy(logits, solution.rules, masked=True, observation="table")


def gap_rows(name: str, rules: Rules, observation: str, specs: tuple[str, ...]) -> Iterator[Row]:
    targets = {
        f"`{spec}`": war_env.make_agent(spec, rules, allow_other_rules=True) for spec in specs
    }
    learner = self_player(rules, observation, 0)
    learner.learn(SELF_PLAY_STEPS, lambda: None, lambda *_: None)
    targets["a self-play network"] = war_env.make_agent(learner.snapshot())
    targets["a solution"] = solution = war_env.solve(rules).agent
    settings = exploiter_settings().changed({"rules": rules, "steps": EXPLOIT_STEPS, "seed": SEED})
    for label, target in targets.items():
        exact = war_env.best_response(target, rules).score_picking_suits
        found = searched = attack(target, settings, GAMES_SCORED)
        if target is solution:
            searched = attack(likeness_of(solution), settings, 2, method="look-ahead")
        (agent,) = (each.agent for each in searched.attempts if each.method == "look-ahead")
        best = ahead = found.evaluation
        if found.method != "look-ahead":
            ahead = war_env.evaluate(agent, target, GAMES_SCORED, SEED, rules)
        result = f"exact {exact:.2%}, look-ahead {ahead.score:.2%}, best {best.score:.2%}"
        result += f" ({found.method}), gap {100 * (exact - best.score):.1f}"
        yield f"{name}, {label}", result, "2 points or less", is_calibrated(exact, best, ahead)


def solver_rows(name: str, rules: Rules) -> Iterator[Row]:
    learner = self_player(rules, "recall", 0)
    learner.learn(SELF_PLAY_STEPS, lambda: None, lambda *_: None)
    alone, solved = (
        war_env.best_response(agent, rules).score_picking_suits
        for agent in (learner.snapshot(), war_env.make_agent(learner.snapshot(), solve=True))
    )
    share = (solved - 0.5) / (alone - 0.5)
    result = f"the network {alone:.2%}, the solver on it {solved:.2%}, {share:.2f} as far above 50%"
    yield f"{name}, the exact best response", result, "0.5 or less", share <= 0.5


def self_player(rules: Rules, observation: str, seed: int) -> Any:
    settings = MuonPPOSettings(rules=rules, observation=observation, opponents=("self",), threads=1)
    return settings.changed(SELF_PLAY).learner([], seed)


def self_play_curve(rules: Rules, observation: str, seed: int) -> list[tuple[float, float]]:
    """Processor seconds and a best response's score, each time that the steps have doubled."""
    learner, snapshots = self_player(rules, observation, seed), []
    start = time.process_time()

    def keep(steps: int, figures: object) -> None:
        if steps.bit_count() == 1 and steps >= SELF_PLAY_STEPS // 32:
            snapshots.append((time.process_time() - start, learner.snapshot()))

    learner.learn(SELF_PLAY_STEPS, lambda: None, keep)
    return [(at, war_env.best_response(network, rules).score) for at, network in snapshots]


def cfr_curve(rules: Rules) -> list[tuple[float, float]]:
    curve, start = [], time.process_time()
    war_env.solve(
        rules, progress=lambda _, score: curve.append((time.process_time() - start, score))
    )
    return curve


def plot_game(axes: Axes, name: str, rules: Rules, observation: str) -> None:
    curves = {"CFR": cfr_curve(rules)}
    for seed in range(3):
        curves[f"muon-ppo, seed {seed}"] = self_play_curve(rules, observation, seed)
    for label, curve in curves.items():
        seconds, scores = zip(*curve, strict=True)
        axes.loglog(seconds, [100 * (score - 0.5) for score in scores], marker=".", label=label)
        print(f"{name}, {label}: {scores[-1]:.4%} after {seconds[-1]:.1f} s", flush=True)
    axes.set(title=name, xlabel="processor seconds", ylabel="a best response's points over 50%")
    axes.legend(frameon=False)


def plot(path: Path) -> None:
    war_env.solve(Rules.tiny())  # so that compiling is not timed
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (name, (rules, kind, _)) in zip(figure.subplots(1, 2), GAMES.items(), strict=True):
        plot_game(axes, name, rules, kind)
    save_figure(path, figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--plot", type=Path, help="draw self-play beside CFR here, in place of the gaps"
    )
    parser.add_argument(
        "--solver", action="store_true", help="give what the solver gains, in place of the gaps"
    )
    args = parser.parse_args()
    if args.plot:
        return plot(args.plot)
    misses: list[bool] = []
    if args.solver:
        print_rows((row for game in SOLVER_GAMES.items() for row in solver_rows(*game)), misses)
    else:
        print_rows((row for name, game in GAMES.items() for row in gap_rows(name, *game)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
