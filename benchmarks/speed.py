"""Measures war-env and its peers in one run, and prints the figures beside their targets.

Run it with `make bench` on an idle machine. It exits with 1 if a target is missed.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from exact import best_response_row

HERE = Path(__file__).parent
FIRST_STEP = (
    "import gymnasium; env = gymnasium.make('war_env:ArnesonWar-v0'); env.reset(); env.step(0)"
)

# The label, and whether it runs in the peers' environment.
RATES = {
    "war-vector": ("war-env, `make_vec`, 4,096 envs", False),
    "cartpole-vector": ("Gymnasium CartPole, native vector, 4,096", False),
    "pgx-leduc": ("pgx Leduc hold'em, jit and vmap, 4,096", True),
    "pgx-kuhn": ("pgx Kuhn poker, jit and vmap, 4,096", True),
    "envpool": ("EnvPool Blackjack, 4,096", True),
    "war-single": ("war-env, `gym.make`, one env", False),
    "cartpole-single": ("Gymnasium CartPole, `gym.make`", False),
    "open-spiel": ("OpenSpiel Goofspiel, one game", True),
    "rlcard": ("RLCard Leduc hold'em, one game", True),
}
LEAST_RATIOS = {"pgx-leduc": 6, "pgx-kuhn": 2, "cartpole-vector": 0.7, "cartpole-single": 1.5}
# Rows a second with another option, over those with the defaults.
OPTIONS = {
    ("observation", "recall"): 0.55,
    ("opponent", "self"): 1.0,
    ("opponent", "champion-v0"): 0.15,
    ("opponent", "champion-v1"): 0,
    ("opponent", "champion-v2"): 0,
}

Row = tuple[str, str, str, bool]  # a label, the result, the target if any, and whether it is met


def measure(name: str, peers: str | None = None) -> dict[str, Any]:
    """Each in a process of its own, so that no library's threads disturb the next."""
    print(f"measuring {name}", file=sys.stderr)
    command = [peers, HERE / "peers.py"] if peers else [sys.executable, HERE / "ours.py"]
    output = subprocess.run([*command, name], check=True, stdout=subprocess.PIPE, text=True).stdout
    figures: dict[str, Any] = json.loads(output.splitlines()[-1])
    return figures


def seconds_to_run(arguments: list[str], repeats: int, **environment: str) -> float:
    def once() -> float:
        start = time.perf_counter()
        command = [sys.executable, *arguments]
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL, env=os.environ | environment)
        return time.perf_counter() - start

    return statistics.median(once() for _ in range(repeats))


def verdict(met: bool, misses: list[bool]) -> str:
    misses.append(not met)
    return "met" if met else "**missed**"


def print_rows(rows: Iterable[Row], misses: list[bool]) -> None:
    print("\n| Measure | Result | Target |\n|---|---|---|")
    for label, result, target, met in rows:
        print(
            f"| {label} | {result} | {target and f'{target}: {verdict(met, misses)}'} |", flush=True
        )


def keep_to_two_cores() -> None:
    """Every process that is started from here inherits them."""
    if hasattr(os, "sched_setaffinity"):
        os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])


def option_rows(rounds: int) -> Iterable[Row]:
    names = ["war-vector", *(f"war-{value}" for _, value in OPTIONS)]
    taken = [[measure(name)["rate"] for name in names] for _ in range(rounds)]
    usual, *rates = map(statistics.median, zip(*taken, strict=True))
    for ((option, value), least), rate in zip(OPTIONS.items(), rates, strict=True):
        result = f"{rate:,.0f} rows a second, {rate / usual:.3f}x the default"
        target = f"{least}x" if least else ""
        yield f'`make_vec` with `{option}="{value}"`', result, target, rate >= least * usual


def print_rates(peers: str, rounds: int, misses: list[bool]) -> None:
    # In rounds, so that a slow spell of the machine falls on all alike.
    taken = [
        {name: measure(name, peers if is_peer else None) for name, (_, is_peer) in RATES.items()}
        for _ in range(rounds)
    ]
    print("| Environment | Observation size | Steps a second | Ours over it | Target |")
    print("|---|--:|--:|--:|---|")
    for name, (label, _) in RATES.items():
        rate = statistics.median(each[name]["rate"] for each in taken)
        if name.startswith("war"):
            ours, ratio, target = rate, "", ""
        else:
            ratio, least = f"{ours / rate:.2f}x", LEAST_RATIOS.get(name)
            target = f"{least}x: {verdict(ours / rate >= least, misses)}" if least else ""
        figures = taken[0][name]
        label += f" (v{figures['version']})" if "version" in figures else ""
        print(f"| {label} | {figures['observation']} | {rate:,.0f} | {ratio} | {target} |")


def print_limits(peers: str, misses: list[bool]) -> None:
    names = ("war-one-thread", "war-one-thread-large", "traffic", "traffic-large")
    # The best of three each, since a difference of two timings is easily lost in the noise.
    taken = [[measure(name) for name in names] for _ in range(3)]
    small, large, traffic, traffic_large = (
        max(tries, key=lambda figures: figures["rate"]) for tries in zip(*taken, strict=True)
    )
    growth = 1e9 / large["rate"] - 1e9 / small["rate"]
    explained = 1e9 / traffic_large["rate"] - 1e9 / traffic["rate"]
    ppo, memory = measure("ppo"), measure("memory")
    search, classic = measure("search")["rate"], 1e6 / measure("classic")["rate"]
    with tempfile.TemporaryDirectory() as cache:
        cold = seconds_to_run(["-c", FIRST_STEP], 1, NUMBA_CACHE_DIR=cache)
        warm = seconds_to_run(["-c", FIRST_STEP], 5, NUMBA_CACHE_DIR=cache)
    help_time = seconds_to_run(["-m", "war_env", "--help"], 9)
    rows = [
        (
            "PPO on 512 envs: time in the env",
            f"{ppo['share']:.1%} at {ppo['rate']:,.0f} steps a second",
            "10% or less",
            ppo["share"] <= 0.1,
        ),
        (
            "A step on one thread, 4,096 to 65,536 envs",
            f"{1e9 / small['rate']:.0f} ns, growing by {growth:.0f} ns",
            f"the {explained:.0f} ns that its bytes alone grow by",
            growth <= explained,
        ),
        (
            "State per game",
            f"{traffic['state_bytes']:,} bytes",
            "2 KiB or less",
            traffic["state_bytes"] <= 2048,
        ),
        (
            "Memory over 100 million steps",
            f"{memory['mib']:.0f} MiB, growing by {memory['growth_mib']:.1f}",
            "flat, to 1%",
            memory["growth_mib"] <= memory["mib"] / 100,
        ),
        ("Import to first step, warm cache", f"{warm:.2f} s", "under 1.5 s", warm < 1.5),
        ("Import to first step, cold cache", f"{cold:.1f} s", "under 20 s", cold < 20),
        ("`war-env --help`", f"{help_time:.2f} s", "under 0.5 s", help_time < 0.5),
        (
            "`search` against `saver`, one thread",
            f"{search:.0f} games a second",
            "200 or more",
            search >= 200,
        ),
        ("A million classic games", f"{classic:.1f} s", "under 10 s", classic < 10),
        best_response_row(peers),
        (
            "`make_vec`, 65,536 envs",
            f"{measure('war-large')['rate']:,.0f} steps a second",
            "",
            True,
        ),
    ]
    print_rows(rows, misses)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", required=True, help="the Python that has benchmarks/peers.txt")
    parser.add_argument("--rounds", type=int, default=5)
    args = parser.parse_args()
    keep_to_two_cores()
    misses: list[bool] = []
    print_rates(args.peers, args.rounds, misses)
    print_rows(option_rows(args.rounds), misses)
    print_limits(args.peers, misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
