"""Trains `muon-ppo` on one rank and on two, each of one thread, and compares them.

It is the part `ranks` of `learning.py`.
"""

import csv
import os
import socket
import statistics
import subprocess
import sys
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from speed import Row

import war_env
from war_env.train.muon_ppo import MuonPPOSettings

DEFAULTS = MuonPPOSettings()
UPDATE = DEFAULTS.num_envs * DEFAULTS.n_steps  # samples, for each rank
EXCHANGES = UPDATE // DEFAULTS.batch_size + 1  # one for each minibatch, and one for the metrics
HOP_SECONDS, BYTES_A_SECOND = 50e-6, 10e9 / 8  # assumed for the estimate: 10 Gb/s Ethernet


class Update(NamedTuple):
    """The mean one of a run, without the first, which loads the compiled code."""

    seconds: float
    waiting: float
    bytes_sent: float


def trained(folder: Path, ranks: int, steps: int, seed: int = 0) -> Update:
    print(f"training {folder.name}", file=sys.stderr)
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    launch = f"--nproc-per-node {ranks} --master-addr 127.0.0.1 --master-port {port} -m war_env"
    words = f"train --steps {steps} --seed {seed} --set threads=1"
    words += " --set score_points=1"
    command = [sys.executable, "-m", "torch.distributed.run", *launch.split(), *words.split()]
    loopback = {"GLOO_SOCKET_IFNAME": "lo" if sys.platform == "linux" else "lo0"}
    done = subprocess.run(
        [*command, "--out", folder], env=os.environ | loopback, capture_output=True, text=True
    )
    if done.returncode:
        sys.exit(done.stderr)
    _, *rows = csv.DictReader((folder / "metrics.csv").read_text().splitlines())

    def update(row: dict[str, str]) -> Update:
        seconds = ranks * UPDATE / float(row["time/fps"])
        share, sent = (float(row.get(f"ranks/{name}", 0)) for name in ("wait_share", "bytes_sent"))
        return Update(seconds, share * seconds, sent)

    return Update(*map(statistics.mean, zip(*map(update, rows), strict=True)))


def estimate(two: Update, ranks: int) -> list[float]:
    """Samples a second, the lower first.

    A ring of n ranks takes 2(n - 1) hops for an exchange, and each rank sends 2(n - 1)/n of the
    gradient. Either all the measured waiting grows with the hops, or it stays and each further
    hop takes `HOP_SECONDS`. Neither allows for a slow rank among many.
    """
    sending = two.bytes_sent * 2 * (ranks - 1) / ranks / BYTES_A_SECOND
    further = two.waiting * (ranks - 2), EXCHANGES * 2 * (ranks - 2) * HOP_SECONDS
    return sorted(ranks * UPDATE / (two.seconds + sending + each) for each in further)


def rank_rows(folder: Path, scale: float) -> Iterator[Row]:
    steps, seeds = max(round(scale * DEFAULTS.steps), 4 * UPDATE), 3 if scale >= 1 else 1
    trained(folder / "compiling", 1, 2 * UPDATE)
    runs, apart = [], []
    for seed in range(seeds):  # in rounds, so that a slow spell of the machine falls on all alike
        runs.append([trained(folder / f"{ranks}-{seed}", ranks, steps, seed) for ranks in (1, 2)])
        with ThreadPoolExecutor(2) as pool:
            folders = [folder / f"apart-{seed}{side}" for side in "ab"]
            both = pool.map(lambda each: trained(each, 1, max(steps // 4, 2 * UPDATE)), folders)
            apart.append(sum(1 / each.seconds for each in both))
    one, two = (statistics.median_low(updates) for updates in zip(*runs, strict=True))
    ratio = 2 * one.seconds / two.seconds
    result = f"{ratio:.2f}x of {UPDATE / one.seconds:,.0f}"
    yield "Two ranks over one, in samples a second", result, "1.7x", ratio >= 1.7
    result = f"{statistics.median(apart) * one.seconds:.2f}x"
    yield "Two separate runs at once over one, which is what the cores allow", result, "", True

    def worst(run: Path) -> float:
        return min(war_env.evaluate(run, name, 4000).score for name in war_env.SIMPLE)

    scores = [[worst(folder / f"{ranks}-{seed}") for seed in range(seeds)] for ranks in (1, 2)]
    for label, own in zip(("one rank", "two ranks"), scores, strict=True):
        yield f"Worst score of {label}, by seed", ", ".join(f"{each:.1%}" for each in own), "", True
    gap = 100 * (statistics.mean(scores[1]) - statistics.mean(scores[0]))
    yield "Two ranks' mean less one's", f"{gap:+.1f} points", "within 2", abs(gap) <= 2
    yield "Bytes of gradients that a rank sends in an update", f"{two.bytes_sent:,.0f}", "", True
    result = f"{two.waiting / two.seconds:.1%} of {1000 * two.seconds:.0f} ms"
    yield "Share of an update spent waiting", result, "", True
    for ranks in (16, 256):
        low, high = (rate * one.seconds / UPDATE for rate in estimate(two, ranks))
        label = f"Estimate, not measured: {ranks} ranks over one"
        yield label, f"{low:.0f}x to {high:.0f}x", "", True
