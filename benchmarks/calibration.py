"""Holds the learnt tools to exact values on small games, for docs/results.md.

It prints how near `exploit` comes, and plots how exploitable self-play is beside CFR.
"""

import argparse
import time
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.figure import Figure

import war_env
from war_env import Rules
from war_env.train.exploit import exploit, exploiter_settings
from war_env.train.recipes.muon_ppo import MuonPPOSettings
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
EXPLOIT_STEPS = 3_000_000
SELF_PLAY_STEPS = 2**22
GAMES_SCORED = 400_000


def print_gaps(name: str, rules: Rules, targets: tuple[str, ...]) -> None:
    changes = {"rules": rules, "steps": EXPLOIT_STEPS, "threads": 1}
    for spec in targets:
        target = war_env.make_agent(spec, rules, allow_other_rules=True)
        exact = war_env.best_response(target, rules).score
        learnt = exploit(target, exploiter_settings().changed(changes), GAMES_SCORED).score
        gap = 100 * (exact - learnt)
        print(f"| {name} | `{spec}` | {exact:.2%} | {learnt:.2%} | {gap:.2f} |", flush=True)


def self_play_curve(rules: Rules, observation: str, seed: int) -> list[tuple[float, float]]:
    """Processor seconds and a best response's score, each time that the steps have doubled."""
    settings = MuonPPOSettings(rules=rules, observation=observation, opponents=("self",), threads=1)
    learner, snapshots = settings.learner([], seed), []
    start = time.process_time()

    def keep(steps: int, figures: object) -> None:
        if steps.bit_count() == 1 and steps >= SELF_PLAY_STEPS // 32:
            snapshots.append((time.process_time() - start, learner.network()))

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


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/calibration.png"))
    plot = parser.parse_args().plot
    print("| Game | Agent | Exact | `exploit` | Gap in points |\n|---|---|--:|--:|--:|")
    for name, (rules, _, targets) in GAMES.items():
        print_gaps(name, rules, targets)
    war_env.solve(Rules.tiny())  # so that compiling is not timed
    figure = Figure(figsize=(9, 3.8), layout="constrained")
    for axes, (name, (rules, kind, _)) in zip(figure.subplots(1, 2), GAMES.items(), strict=True):
        plot_game(axes, name, rules, kind)
    save_figure(plot, figure)


if __name__ == "__main__":
    main()
