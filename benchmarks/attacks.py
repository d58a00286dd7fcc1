"""What `exploit` and the look-ahead find, and what that costs. Name some parts, or none for all.

exploit  the default command against each target, in about 40 minutes on two cores
copy     the same against champion-v1 where it cannot be asked, in about 10 minutes
champion the same against champion-v2, in about 12 minutes
shipped  `look_ahead("champion-v1")` as it comes, and its score against its cost
depth    a second turn of depth, as a planner
speed    the look-ahead beside its networks' passes and the solver, and a planner's worlds

Run it on an idle machine. It exits with 1 if a target is missed.
"""

import argparse
import itertools
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any
from unittest import mock

import gymnasium
import numpy as np
import ours
from speed import Row, keep_to_two_cores, print_rows
from timing import BATCH, steps_per_second

import war_env
from war_env.agents.network.forward import CompiledMLP
from war_env.agents.planning.look_ahead import TEMPERATURE
from war_env.agents.planning.worlds import Knowledge
from war_env.engine.rules import GAMES

# The agent, the game, the seed and the least that the attack must score.
TARGETS = [
    *(("champion-v1", "arneson", seed, 0.88) for seed in range(3)),
    ("module.py:agent", "arneson", 0, 0.85),
    ("champion-v1", "three-wars", 0, 0.66),
    ("champion-v0", "arneson", 0, 0.92),
    ("counter", "arneson", 0, 0.99),
    ("demo", "arneson", 0, 0.95),
]
MOST = {"arneson": 0.8, "three-wars": 0.62}  # that the best attack on champion-v2 may score
MODULE = 'import war_env\nagent = war_env.policy(war_env.make_agent("champion-v1").to_torch())\n'
HIDDEN = """
import torch
import war_env

champion = war_env.make_agent("champion-v1", seed=0)

class WithState(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.network = champion.to_torch()

    def initial_state(self, n):
        return torch.zeros(n, 1)

    def forward(self, obs, state):
        return self.network(obs), state

with_state = war_env.policy(WithState())

@war_env.planner
def planner(knowledge):
    return champion.predict(knowledge.observe("memory"))[0]
"""
SEED, SCORED = 1, 2000


def seconds_of(folder: Path, *words: object) -> float:
    print("running", *words, file=sys.stderr)
    start, command = time.perf_counter(), [sys.executable, "-m", "war_env", *map(str, words)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL, cwd=folder)
    return time.perf_counter() - start


def attacked(folder: Path, name: object, *words: object) -> tuple[float, str]:
    """The best attack's score, and the report in a line."""
    kept = "--out", f"run-{name}", "--json", f"report-{name}.json"
    seconds = seconds_of(folder, *words, *kept)
    report = json.loads((folder / kept[-1]).read_text())
    best, attempts = report["matchups"][0], report["attack"]["attempts"]
    each = ", ".join(f"{at['method']} {at['matchup']['score']:.1%}" for at in attempts)
    result = f"{best['score']:.1%}, {best['limit_share']:.0%} at limit, {seconds:.0f} s ({each})"
    return best["score"], result


def champion_rows(folder: Path, games: list[str]) -> Iterator[Row]:
    for game in games:
        most = MOST[game]
        words = "exploit", "champion-v2", "--game", game, "--seed", SEED
        score, result = attacked(folder, f"champion-v2-{game}", *words)
        yield f"`champion-v2`, {game}", result, f"{most:.0%} or less", score <= most


def copy_rows(folder: Path) -> Iterator[Row]:
    (folder / "hidden.py").write_text(HIDDEN)
    for seed, name in enumerate(("with_state", "planner"), SEED):
        words = "exploit", f"hidden.py:{name}", "--games", SCORED, "--seed", seed
        score, result = attacked(folder, name, *words)
        yield f"`champion-v1`, {name.replace('_', ' ')}, seed {seed}", result, "90%", score >= 0.9


def exploit_rows(folder: Path) -> Iterator[Row]:
    (folder / "module.py").write_text(MODULE)
    seconds_of(folder, "demo", "--out", "demo", "--games", 2)
    quick = "exploit", "champion-v1", "--steps", 1, "--games", 2  # fills the compile cache
    seconds_of(folder, *quick)
    for index, (agent, game, seed, least) in enumerate(TARGETS):
        words = "exploit", agent, "--game", game, "--seed", seed
        score, result = attacked(folder, index, *words)
        yield f"`{agent}`, {game}, seed {seed}", result, f"{least:.0%}", score >= least


def scored(label: str, agent: Any, rules: Any, least: float = 0) -> Row:
    start = time.process_time()
    match = war_env.evaluate(agent, "champion-v1", SCORED, SEED, rules)
    cost = 1e6 * (time.process_time() - start) / (match.games * match.mean_turns)
    result = f"{match.score:.1%}, {match.limit_share:.0%} at limit, {cost:.0f} us a move"
    return label, result, f"{least:.0%}" if least else "", match.score >= least


def forgetful(agent: Any) -> Any:
    """It weights no deal by the target's past choices."""
    choose = agent.choose_on
    agent.choose_on = lambda threads, games, rows, seat, _: choose(threads, games, rows, seat, None)
    return agent


def deep_planner(critic: Any, turns: int) -> Any:
    """The look-ahead as a planner, to any depth. It weights no deal and samples the replies.

    After the first turn it picks its best card in each world, as if it could see that world.
    """
    target, critic = war_env.make_agent("champion-v1", seed=0), war_env.make_agent(critic)

    def q_values(worlds: Any, turns: int) -> np.ndarray:
        replies, columns = target.predict(worlds.observe(1))[0], []
        for slot in range(3):
            after = worlds.step(slot, replies)
            if turns > 1:
                values = q_values(after, turns - 1).max(1)
            else:
                values = critic.value(after.observe(0, critic.observation))
            columns.append(after.rewards + critic.critic.gamma * values * ~after.over)
        return np.stack(columns, 1)

    @war_env.planner
    def deep(knowledge: Any) -> np.ndarray:
        means = q_values(knowledge.sample(16), turns).reshape(-1, 16, 3).mean(1)
        prior = critic.probabilities(knowledge.observe(critic.observation))
        return (np.log(prior + 0.01) + means / TEMPERATURE).argmax(1)

    return deep


def depth_rows(critic: Path | None) -> Iterator[Row]:
    for turns in (1, 2):
        agent = deep_planner(critic or "champion-v1", turns)
        yield scored(f"A planner of depth {turns}", agent, None)


def shipped_rows(critic: Path | None) -> Iterator[Row]:
    war_env.evaluate(war_env.look_ahead("champion-v1"), "champion-v1", 2)  # compiles
    yield scored("As shipped", war_env.look_ahead("champion-v1"), None, 0.85)
    yield scored("In three wars", war_env.look_ahead("champion-v1"), GAMES["three-wars"])
    assert "torch" not in sys.modules
    for name in filter(None, ("champion-v1", critic)):
        for deals in (2, 8, 32):
            agent = war_env.look_ahead("champion-v1", None, name, deals)
            yield scored(f"{name}'s critic, {deals} deals", agent, None)
        yield scored("The same, unweighted", forgetful(agent), None)


def share_beside_networks() -> float:
    """A match's moves, over the part of that time which is spent inside the networks' kernels."""
    agent, spent = war_env.look_ahead("champion-v1"), {"choose_on": 0.0, "run": 0.0}

    def timed(owner: Any, name: str) -> Any:
        def call(*arguments: Any) -> Any:
            start = time.perf_counter()
            result = method(*arguments)
            spent[name] += time.perf_counter() - start
            return result

        method = getattr(owner, name)
        return mock.patch.object(owner, name, call)

    def choose_on(*arguments: Any) -> Any:
        with timed(CompiledMLP, "run"):  # not the opponent's own passes
            return type(agent).choose_on(agent, *arguments)

    env = gymnasium.make_vec(ours.WAR, 512, opponent=agent, num_threads=1)
    champion, (obs, _) = war_env.make_agent("champion-v1", seed=0), env.reset(seed=0)
    with mock.patch.object(agent, "choose_on", choose_on), timed(agent, "choose_on"):
        for turn in range(600):
            obs = env.step(champion.predict(obs)[0])[0]
            spent |= {} if turn else dict.fromkeys(spent, 0.0)  # the first may compile
    return spent["choose_on"] / spent["run"]


def worlds_rate() -> float:
    env = gymnasium.make_vec(ours.WAR, BATCH // 8)
    env.reset(seed=0)
    for _ in range(60):
        env.step(env.action_space.sample())
    games = np.concatenate([game.records for game in env.games if not game.over])
    worlds = Knowledge(env.rules, games, np.arange(len(games)), 0, 2).sample(8)
    slots = np.random.default_rng(0).integers(3, size=(64, 2, len(worlds)))
    return steps_per_second(lambda call: worlds.step(*slots[call % 64]).observe(0), len(worlds))


def microseconds_a_move(agent: Any) -> float:
    """On one thread, in 512 games of `champion` against itself that are at every stage."""
    env = gymnasium.make_vec(ours.WAR, 512, opponent="champion", observation="recall")
    champion, (obs, _) = war_env.make_agent("champion", seed=0), env.reset(seed=0)
    seconds = []
    for turn in range(1000):
        obs = env.step(champion.predict(obs)[0])[0]
        if turn % 50 == 0:
            games = np.concatenate([game.records for game in env.games if not game.over])
            agent.choose(games, np.arange(1), 0, None)  # compiles
            start = time.process_time()
            agent.choose(games, np.arange(len(games)), 0, None)
            seconds.append((time.process_time() - start) / len(games))
    return 1e6 * statistics.fmean(seconds)


def speed_rows() -> Iterator[Row]:
    agents = war_env.make_agent("solver"), war_env.look_ahead("champion")
    solver, ahead = map(microseconds_a_move, agents)
    result = f"{solver:.0f} us over {ahead:.0f} us, {solver / ahead:.1f}x"
    yield "The solver's move over the look-ahead's", result, "10x or less", solver <= 10 * ahead
    ratio = share_beside_networks()
    yield "A move over its network passes", f"{ratio:.2f}x", "1.5x or less", ratio <= 1.5
    rounds = [(worlds_rate(), ours.vector(ours.WAR)["rate"]) for _ in range(3)]
    ratio = statistics.median(worlds / env for worlds, env in rounds)
    result = f"{statistics.median(worlds for worlds, _ in rounds):,.0f} a second, {ratio:.2f}x"
    yield "Worlds stepped and observed, over the vector env", result, "0.4x", ratio >= 0.4


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--out", type=Path, help="a new folder in which to keep the attacks")
    parser.add_argument("--game", choices=MOST, action="append", help="for champion")
    args = parser.parse_args()
    games = args.game or list(MOST)
    keep_to_two_cores()
    misses: list[bool] = []
    with tempfile.TemporaryDirectory() as scratch:
        folder = args.out or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        critic = folder / "run-0/look-ahead.npz"  # the one that `exploit` fits to champion-v1
        parts = {
            "exploit": lambda: exploit_rows(folder),
            "copy": lambda: copy_rows(folder),
            "champion": lambda: champion_rows(folder, games),
            "shipped": lambda: shipped_rows(critic if critic.exists() else None),
            "depth": lambda: depth_rows(critic if critic.exists() else None),
            "speed": speed_rows,
        }
        if unknown := set(args.parts) - set(parts):
            parser.error(f"no such part: {', '.join(sorted(unknown))}")
        print_rows(
            itertools.chain.from_iterable(parts[name]() for name in args.parts or parts), misses
        )
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
