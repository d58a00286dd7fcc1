"""Checks that this tree plays and learns exactly as a release does, and about as fast.

    python benchmarks/beside_release.py d44fe47 [--only results] [--one-core]

The release is a commit or a checkout, which runs on this Python's libraries, or a Python that has
it installed. Speeds need an idle machine, or else --one-core, which goes by processor time.
It exits with 1 if a result differs, or a speed is under the floor.
"""

import argparse
import contextlib
import functools
import hashlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import gymnasium
import numpy as np
import ours
from speed import Row, keep_to_two_cores, print_rows
from timing import ONE_CORE, clock

CHECKOUT = Path(__file__).resolve().parent.parent
LEAST_RATIO = 0.95

# Both trees run the functions down to SPEEDS, so these use only names that docs/api.md promises.


def digest(values: Iterator[Any]) -> str:
    total = hashlib.sha256()
    for array in map(np.asarray, values):
        if array.dtype == object:
            raise TypeError(f"not an array of numbers: {array}")
        total.update(f"{array.dtype}{array.shape}".encode() + array.tobytes())
    return total.hexdigest()[:12]


def leaves(outputs: tuple[Any, ...]) -> Iterator[Any]:
    """What `reset` or `step` returned, with the info's values in the order of their keys."""
    *arrays, info = outputs
    yield from arrays
    yield from (info[key] for key in sorted(info) if info[key] is not None)


def single_trace(observation: str) -> Iterator[Any]:
    env = gymnasium.make(ours.WAR, observation=observation)
    yield from leaves(env.reset(seed=1))
    for action in np.random.default_rng(0).integers(3, size=5000):
        step = env.step(action)
        yield from leaves(step)
        if step[2] or step[3]:
            yield from leaves(env.reset())


def vector_trace(**options: str) -> Iterator[Any]:
    env = gymnasium.make_vec(ours.WAR, num_envs=64, **options)
    yield from leaves(env.reset(seed=2))
    for actions in np.random.default_rng(0).integers(3, size=(1000, 64)):
        yield from leaves(env.step(actions))


def matches(agents: list[str], games: int) -> Iterator[Any]:
    import war_env

    for agent in agents:
        for rules in (war_env.Rules(), war_env.Rules.three_wars()):
            match = war_env.evaluate(agent, "saver", games, seed=3, rules=rules, per_game=True)
            yield from (match.results, match.turns, match.score, match.interval)


def recording() -> Iterator[Any]:
    import war_env

    data = war_env.record("champion-v1", "counter", games=40, seed=4)
    yield from (data.observations, data.masks, data.actions, data.rewards, data.game)
    yield from (data.terminals, data.final_observations)


def replay() -> Iterator[Any]:
    import war_env

    for coach in ("counter", "random", "champion-v0"):
        game = war_env.replay("champion-v1", "saver", seed=5, index=3, coach=coach, reveal=True)
        yield from (game.actions, game.probabilities, game.opponent_probabilities)
        yield game.coach_probabilities


def best_response() -> Iterator[Any]:
    import war_env

    rules = war_env.Rules.tiny()
    for agent in ("steady", "random"):
        response = war_env.best_response(agent, rules)
        yield from (response.score, response.score_picking_suits, response.histories)
        yield war_env.evaluate(response.agent, agent, 200, rules=rules, per_game=True).results


def train_muon(**settings: Any) -> Any:
    """The network that a run ends with."""
    import war_env
    from war_env.train.muon_ppo import MuonPPOSettings
    from war_env.train.training import train

    settings = {"opponents": tuple(HEURISTICS)} | settings
    with tempfile.TemporaryDirectory() as folder:
        run = train(MuonPPOSettings(score_points=1, score_games=2, **settings), folder)
        return war_env.make_agent(run.agent).network


def muon_weights(**settings: Any) -> Iterator[Any]:
    network = train_muon(steps=40_960, num_envs=256, batch_size=1024, seed=6, **settings)
    for layer in network.dense:
        yield from layer


def evaluation_rate() -> float:
    import war_env

    play = functools.partial(war_env.evaluate, "champion-v1", "saver")
    return float(ours.per_second(play, 12_000)["rate"])


def muon_rate(steps: int = 32 * 65_536) -> float:
    """A whole run with the recipe's defaults, after one that loads its libraries and kernels."""
    threads = {"threads": 1} if ONE_CORE else {}
    train_muon(steps=1, **threads)
    start = clock()
    train_muon(steps=steps, **threads)
    return steps / (clock() - start)


HEURISTICS = ["random", "highest", "lowest", "saver", "steady", "cashier"]
LEAGUE = {"league": True, "snapshot_every": 8192, "exploiter_every": 16384, "exploiter_steps": 4096}
RESULTS: dict[str, Callable[[], Iterator[Any]]] = {
    "One env, `memory`": lambda: single_trace("memory"),
    "One env, `table`": lambda: single_trace("table"),
    "Vector env, `memory`": lambda: vector_trace(observation="memory"),
    "Vector env, `table`": lambda: vector_trace(observation="table"),
    "Vector env, `recall`": lambda: vector_trace(observation="recall"),
    "Vector env, self-play": lambda: vector_trace(opponent="self"),
    "Vector env, against `champion-v1`": lambda: vector_trace(opponent="champion-v1"),
    "Scores of the simple heuristics": lambda: matches(HEURISTICS, 1000),
    "Scores of `counter`": lambda: matches(["counter"], 1000),
    "Scores of `search`": lambda: matches(["search"], 40),
    "Scores of the champions": lambda: matches(list(ours.CHAMPIONS), 400),
    "Scores of `solver`": lambda: matches(["solver"], 2),
    "A recording": recording,
    "A replay's probabilities": replay,
    "Exact best responses": best_response,
    "`muon-ppo`'s weights": muon_weights,
    "The same, in torch from a share": lambda: muon_weights(library="torch", learn_share=0.5),
    "The same, in a league with self-play": lambda: muon_weights(
        opponents=("self", "saver"), **LEAGUE
    ),
}
VECTOR_SPEED = "Vector env, steps a second"
SPEEDS: dict[str, Callable[[], Any]] = {
    "One env, steps a second": lambda: ours.single(ours.WAR)["rate"],
    VECTOR_SPEED: lambda: ours.vector(ours.WAR)["rate"],
    "`champion-v1` against `saver`, games a second": evaluation_rate,
    "`muon-ppo`, steps a second": muon_rate,  # last, so that torch's threads disturb no other
}


def serve() -> None:
    """Says which war_env this is, then answers each name on standard input with a line of JSON."""
    import war_env

    print(json.dumps(str(Path(war_env.__file__).resolve().parent)), flush=True)
    for name in map(str.strip, sys.stdin):
        with contextlib.redirect_stdout(sys.stderr):
            answer = digest(RESULTS[name]()) if name in RESULTS else SPEEDS[name]()
        print(json.dumps(answer), flush=True)


class Tree(NamedTuple):
    python: str
    source: str  # its PYTHONPATH


def released(name: str) -> Tree:
    if Path(name).is_file():
        return Tree(name, "")
    if Path(name, "war_env").is_dir():
        return Tree(sys.executable, str(Path(name).resolve()))
    git = ["git", "-C", str(CHECKOUT)]
    found = subprocess.run([*git, "rev-parse", "--verify", f"{name}^0"], capture_output=True)
    if found.returncode:
        sys.exit(f"{name} is not a commit, a checkout or a Python")
    commit = found.stdout.decode().strip()
    source = CHECKOUT / ".venv-releases" / commit  # kept, for its compiled kernels
    if not source.exists():
        source.parent.mkdir(exist_ok=True)
        unpacked = tempfile.mkdtemp(dir=source.parent)
        archive = subprocess.check_output([*git, "archive", commit])
        subprocess.run(["tar", "-xC", unpacked], input=archive, check=True)
        Path(unpacked).rename(source)
    return Tree(sys.executable, str(source))


@contextlib.contextmanager
def both(release: Tree, one_core: bool = False) -> Iterator[Callable[[str, bool], list[Any]]]:
    """A new process for each tree, and a function that asks first one and then the other."""

    def start(tree: Tree) -> subprocess.Popen[str]:
        command = [tree.python, "-c", f"import {Path(__file__).stem} as this; this.serve()"]
        path = os.pathsep.join(filter(None, [tree.source, str(CHECKOUT / "benchmarks")]))
        environment = os.environ | {"PYTHONPATH": path, "PYTHONSAFEPATH": "1"}
        pipes: dict[str, Any] = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        pin = _keep_to_one_core if one_core else None
        return subprocess.Popen(command, env=environment, text=True, preexec_fn=pin, **pipes)

    def answer(process: Any) -> Any:
        return json.loads(process.stdout.readline() or sys.exit("A tree failed: see above."))

    def ask(name: str, release_first: bool) -> list[Any]:
        print(f"measuring {name}", file=sys.stderr)
        answers = {}
        for process in (then, now) if release_first else (now, then):
            print(name, file=process.stdin, flush=True)
            answers[process] = answer(process)
        return [answers[then], answers[now]]

    with start(release) as then, start(Tree(sys.executable, str(CHECKOUT))) as now:
        if (source := answer(then)) == answer(now):
            sys.exit(f"That Python has this very tree, {source}, and no release.")
        yield ask


def _keep_to_one_core() -> None:
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])


def result_rows(release: Tree) -> list[Row]:
    with both(release) as ask:
        digests = {name: ask(name, True) for name in RESULTS}
    return [(name, now, then, now == then) for name, (then, now) in digests.items()]


def vector_ratio(release: str, rounds: int = 5, one_core: bool = True) -> float:
    """The default vector env's steps a second over a release's: the median of timings in pairs."""
    with both(released(release), one_core) as ask:
        pairs = [ask(VECTOR_SPEED, number % 2 == 0) for number in range(rounds)]
    return float(statistics.median(now / then for then, now in pairs))


def speed_rows(release: Tree, rounds: int, one_core: bool) -> list[Row]:
    taken = []
    for number in range(rounds):
        with both(release, one_core) as ask:
            taken.append({name: ask(name, number % 2 == 0) for name in SPEEDS})
    return [speed_row(name, [each[name] for each in taken]) for name in SPEEDS]


def speed_row(name: str, pairs: list[list[float]]) -> Row:
    """A ratio is of two timings in a row, so that a slow spell of the machine falls on both."""
    ratios = sorted(now / then for then, now in pairs)
    ratio, rate = statistics.median(ratios), statistics.median(now for _, now in pairs)
    result = f"{rate:,.0f}: {ratio:.3f}x the release ({ratios[0]:.2f} to {ratios[-1]:.2f})"
    return name, result, f"{LEAST_RATIO}x", ratio >= LEAST_RATIO


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("release", metavar="RELEASE")
    parser.add_argument("--one-core", action="store_true")
    parser.add_argument("--only", choices=("results", "speeds"))
    parser.add_argument("--rounds", type=int, default=3, help="timings of each speed in each tree")
    args = parser.parse_args()
    if args.rounds < 1:
        parser.error("--rounds must be 1 or more")
    release = released(args.release)
    keep_to_two_cores()
    misses: list[bool] = []
    if args.only != "speeds":
        print_rows(result_rows(release), misses)
    if args.only != "results":
        print_rows(speed_rows(release, args.rounds, args.one_core), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
