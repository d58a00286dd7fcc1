"""Times `muon-ppo`, `demo` and users' modules beside SB3's recipes, in one run on two cores.

Run it with `make bench-learning` on an idle machine. It exits with 1 if a target is missed.
Name some parts to run those alone.
"""

import argparse
import functools
import itertools
import multiprocessing
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter
from ranks import rank_rows
from speed import Row, keep_to_two_cores, measure, print_rows
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import war_env
from war_env.agents.loading import make_agents
from war_env.envs.sb3 import WarVecEnv
from war_env.train.learners.base import torch_tuned
from war_env.train.recipes import make_settings
from war_env.train.runs.curves import save_figure
from war_env.train.training import train

NETWORKS = Path(__file__).resolve().parents[1] / "examples" / "networks.py"
MLP = {"module": f"{NETWORKS}:MLP"}
GRU = {"module": f"{NETWORKS}:GRU", "observation": "table"}

Curve = list[tuple[float, float]]


def seconds_of(*words: object) -> float:
    """A whole command, from the interpreter's start."""
    print("running", *words, file=sys.stderr)
    start = time.perf_counter()
    command = [sys.executable, "-m", "war_env", *map(str, words)]
    subprocess.run(command, check=True, capture_output=True)
    return time.perf_counter() - start


def trained(folder: Path, *words: object) -> tuple[float, float, Curve]:
    """The seconds taken, the agent's worst score, and the run's worst score by wall time."""
    began, seconds = time.time(), seconds_of(*words, "--out", folder)
    log = EventAccumulator(str(folder / "tensorboard")).Reload()
    points = zip(*(log.Scalars(f"score/{name}") for name in war_env.SIMPLE), strict=True)
    curve = [(each[0].wall_time - began, min(event.value for event in each)) for each in points]
    return seconds, min(simple_scores(folder)), curve


def simple_scores(folder: Path) -> list[float]:
    return [war_env.evaluate(folder, name, 4000).score for name in war_env.SIMPLE]


def training(algo: str, **changes: object) -> list[str]:
    return ["train", "--algo", algo, *(f"--set={name}={each}" for name, each in changes.items())]


def timed_learning(algo: str, steps: int, changes: dict[str, object]) -> float:
    settings = make_settings(algo, changes)
    with torch_tuned(settings.torch_threads()):
        learner = settings.learner(make_agents(settings.opponents, settings.rules), 0)
        learner.learn(1, lambda: None, lambda *_: None)
        before, start = learner.num_timesteps, time.perf_counter()
        learner.learn(before + steps, lambda: None, lambda *_: None)
        return (learner.num_timesteps - before) / (time.perf_counter() - start)


def samples_a_second(algo: str, steps: float, **changes: object) -> float:
    """In a process of its own, so that no library's threads disturb the next."""
    print("measuring", algo, changes, file=sys.stderr)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(timed_learning, algo, int(steps), changes).result()


def ratio_rows(label: str, rounds: list[list[float]], target: int) -> Iterator[Row]:
    """Each round has our rate, and then SB3's on one thread and on two."""
    ours, *others = map(statistics.median, zip(*rounds, strict=True))
    for threads, theirs in zip(("one thread, its default", "two threads"), others, strict=True):
        result = f"{ours:,.0f} a second, {ours / theirs:.2f}x of {theirs:,.0f}"
        yield f"{label} on {threads}", result, f"{target}x", ours >= target * theirs


def listed(scores: tuple[float, ...]) -> str:
    return ", ".join(f"{score:.1%}" for score in scores)


def rate_rows() -> Iterator[Row]:
    # In rounds, so that a slow spell of the machine falls on all alike.
    names = ("muon-ppo", "same-ppo", "same-ppo-two-threads", "multiply")
    taken = [[measure(name) for name in names] for _ in range(3)]
    ours, one, two, multiply = (
        statistics.median(figures["rate"] for figures in tries)
        for tries in zip(*taken, strict=True)
    )
    chosen = taken[0][0]
    yield "Samples learnt from a second", f"{ours:,.0f}", "", True
    for label, theirs in (("one thread, its default", one), ("two threads", two)):
        result = f"{ours / theirs:.2f}x of {theirs:,.0f}"
        yield f"That over SB3's PPO on {label}", result, "3x", ours >= 3 * theirs
    result = f"{ours * chosen['flops'] / multiply:.0%} of {multiply / 1e9:.0f} GFLOP/s"
    yield f"Share of the matrix-multiply rate ({chosen['precision']})", result, "", True


def command_rows(folder: Path, plot: Path) -> Iterator[Row]:
    for algo in ("muon-ppo", "ppo"):  # fills the compile cache
        seconds_of("train", "--algo", algo, "--steps", 1, "--out", folder / f"first-{algo}")
    base, worst, curve = trained(folder / "ppo", "train", "--algo", "ppo")
    yield "`train --algo ppo`", f"{base:.0f} s, worst score {worst:.1%}", "", True

    demos = [trained(folder / f"demo-{seed}", "demo", "--seed", seed) for seed in range(5)]
    times, scores, curves = zip(*demos, strict=True)
    plot_curves(plot, curve, curves)
    yield "`demo`: worst score, seeds 0 to 4", listed(scores), "90%", min(scores) >= 0.9
    ratio = statistics.median(times) / base
    yield "`demo`: time", f"{ratio * base:.0f} s, {ratio:.2f}x", "0.5x", ratio <= 0.5


def module_rate_rows(scale: float) -> Iterator[Row]:
    names = "same-ppo", "same-ppo-two-threads"
    rounds = [
        [samples_a_second("muon-ppo", 1.5e6 * scale, **MLP), *(measure(n)["rate"] for n in names)]
        for _ in range(3)
    ]
    yield from ratio_rows("The same network as a module, over SB3's PPO", rounds, 2)


def module_score_rows(folder: Path, scale: float) -> Iterator[Row]:
    words = training("muon-ppo", steps=int(make_settings("muon-ppo", {}).steps * scale), **MLP)
    scores = tuple(trained(folder / f"mlp-{n}", *words, "--seed", n)[1] for n in range(3))
    yield "That module: worst score, seeds 0 to 2", listed(scores), "90%", min(scores) >= 0.9


def gru_rows(folder: Path, scale: float) -> Iterator[Row]:
    rounds = [
        [samples_a_second("muon-ppo", 7e5 * scale, **GRU)]
        + [samples_a_second("recurrent-ppo", 4e4 * scale, threads=n) for n in (1, 2)]
        for _ in range(3)
    ]
    yield from ratio_rows("A 64-unit GRU, over `recurrent-ppo`", rounds, 3)

    # That has its better number of threads, and the GRU as many steps as fit in its time.
    ours, one, two = map(statistics.median, zip(*rounds, strict=True))
    our_words = functools.partial(training, "muon-ppo", score_points=1, **GRU)
    fixed = min(seconds_of(*our_words(steps=1), "--out", folder / f"idle-{n}") for n in range(2))
    for share in (0.25, 1):  # of its default steps
        theirs = int(make_settings("recurrent-ppo", {}).steps * share * scale)
        words = training("recurrent-ppo", steps=theirs, threads=1 + (two > one), score_points=1)
        runs = folder / f"gru-{share}", folder / f"lstm-{share}"
        allowed = seconds_of(*words, "--out", runs[1])
        steps = max(int(0.9 * ours * (allowed - fixed)), 1)
        taken = seconds_of(*our_words(steps=steps), "--out", runs[0])
        gru, lstm = (statistics.mean(simple_scores(run)) for run in runs)
        label = f"Their mean scores on `table`, after {steps:,} steps and {theirs:,}"
        result = f"{gru:.1%} in {taken:.0f} s, against {lstm:.1%} in {allowed:.0f} s"
        yield label, result, "10 points more", gru - lstm >= 0.1 and taken <= allowed


def export_rows(folder: Path, scale: float) -> Iterator[Row]:
    champion = war_env.make_agent("champion")
    champion.to_onnx(folder / "champion.onnx")
    pairs = {"`champion`": (champion, folder / "champion.onnx")}
    for name in ("MLP", "GRU", "Attention"):
        changes = {"module": f"{NETWORKS}:{name}", "steps": int(5e5 * scale), "score_points": 1}
        run = train(make_settings("muon-ppo", changes), folder / f"export-{name}")
        module = runpy.run_path(str(NETWORKS))[name](war_env.Game().observe(0).size, 3)
        module.load_state_dict(run.state_dict())
        pairs[f"a trained {name}"] = war_env.policy(module, observation="memory"), run.agent
    for name, (original, file) in pairs.items():
        gap = largest_gap(original, war_env.make_agent(file))
        yield f"Probabilities of {name} as ONNX", f"within {gap:.1e}", "1e-5", gap <= 1e-5


def largest_gap(*agents: war_env.Agent) -> float:
    """Over 400 turns of 256 games, in which each agent carries its own state."""
    env = WarVecEnv(256, observation=agents[0].observation)
    env.seed(0)
    obs, starts, states, gap = env.reset(), np.ones(256, bool), [None, None], 0.0
    for _ in range(400):
        asked = list(zip(agents, states, strict=True))
        first, second = (agent.probabilities(obs, state, starts) for agent, state in asked)
        gap = max(gap, np.abs(first - second).max())
        states = [agent.predict(obs, state, starts)[1] for agent, state in asked]
        obs, _, starts, _ = env.step(first.argmax(1))
    return gap


def plot_curves(path: Path, slow: Curve, fast: tuple[Curve, ...]) -> None:
    figure = Figure(figsize=(7.5, 4), layout="constrained")
    axes = figure.add_subplot()
    lines = [axes.plot(*zip(*curve, strict=True), ".-", color="C0")[0] for curve in fast]
    (line,) = axes.plot(*zip(*slow, strict=True), ".-", color="C1")
    axes.legend([lines[0], line], ["muon-ppo, five seeds", "ppo"], frameon=False)
    axes.set(xlabel="seconds since the command began", ylabel="worst score", xlim=0, ylim=(0, 1))
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    save_figure(path, figure)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--plot", type=Path, default=Path("docs/images/learning.png"))
    parser.add_argument(
        "--scale", type=float, default=1, help="of the modules' and ranks' budgets, to try"
    )
    parser.add_argument("parts", nargs="*", help="by default, all")
    args = parser.parse_args()
    keep_to_two_cores()
    misses: list[bool] = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        parts = {
            "rate": rate_rows(),
            "commands": command_rows(folder, args.plot),
            "module-rate": module_rate_rows(args.scale),
            "module-score": module_score_rows(folder, args.scale),
            "gru": gru_rows(folder, args.scale),
            "export": export_rows(folder, args.scale),
            "ranks": rank_rows(folder / "ranks", args.scale),
        }
        if set(args.parts) - set(parts):
            parser.error(f"the parts are {', '.join(parts)}")
        print_rows(itertools.chain(*(parts[part] for part in args.parts or parts)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
