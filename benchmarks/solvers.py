"""`adaptive` or `solver` against the suite, and under attack. Name some parts, or none for all.

grade    its points, and the matchups that have targets in the whole deck
built-in the strongest built-in agent
own      the look-ahead, which is told what it would play, with its own critic fitted anew
learnt   a learnt response, and then the look-ahead from that response's critic
disguise the look-ahead of `learnt`, hidden behind `saver`
speed    the time of adaptive's move over the solver's

All parts take about four hours of one core. It exits with 1 if a target is missed.
"""

import argparse
import itertools
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from attacks import SCORED, SEED
from speed import Row, print_rows

import war_env
from war_env.agents.loading import make_agents
from war_env.envs.vector import WarVectorEnv
from war_env.train.exploit import DEALS, attack, critic, exploiter_settings, start

# The most that an attack may score, in the whole deck and in three wars.
MOST = {"solver": (0.6, 0.55), "adaptive": (0.62, 0.62)}
LEARNT_STEPS = {"arneson": 22_000_000, "three-wars": 10_000_000}
IMPROVING_MOVES = 3_000_000
RHYTHMS = 10, 30, 100  # turns of bait, and then as many of attack
TEMPERATURES = 0.003, 0.01, 0.03  # the higher, the more must be at stake before it strikes


class Baiter(war_env.Agent):
    """The attacker is asked on every turn, so that it follows its target's state."""

    def __init__(self, attacker: war_env.Agent, turns: int) -> None:
        super().__init__("bait", attacker.rules)
        self.attacker, self.turns = attacker, turns
        self.bait = war_env.make_agent("saver", attacker.rules)

    def choose(self, games: Any, rows: Any, seat: int, carry: Any) -> tuple[Any, Any]:
        strikes, carry = self.attacker.choose(games, rows, seat, carry)
        is_bait = games["table"]["turns"][rows] // self.turns % 2 == 0
        return np.where(is_bait, self.bait.choose(games, rows, seat, None)[0], strikes), carry


def attack_row(label: str, match: Any) -> Row:
    whole_deck, three_wars = MOST[match.opponent]
    most = three_wars if match.rules.wars_to_win else whole_deck
    return label, str(match), f"{most:.0%} or less", match.score <= most


def grade_rows(target: Any, games: int) -> Iterator[Row]:
    grade = war_env.grade(target, games=games, seed=SEED)
    print(*(table.to_text() for table in grade.tables()), sep="\n\n", file=sys.stderr)
    has_targets = not target.rules.wars_to_win
    yield "Points", str(grade), "75" * has_targets, grade.points >= 75
    simple, strangers = (grade.tiers[name].worst_opponent for name in ("simple", "strangers"))
    for label, name, least in (
        ("Its worst simple heuristic", simple, 0.9),
        ("Its worst stranger", strangers, 0.85),
        ("Against champion-v1", "champion-v1", 0.68),
    ):
        match = grade.matchups[name]
        yield label, str(match), f"{least:.0%}" * has_targets, match.score >= least


def built_in_rows(target: Any, games: int) -> Iterator[Row]:
    found = attack(target, {"seed": SEED}, games, method="built-in")
    yield attack_row("The strongest built-in agent", found.evaluation)


def look_ahead_rows(target: Any, games: int, first: Any, path: Path) -> Iterator[Row]:
    """As `exploit` makes its look-ahead, but from the networks of `first`."""
    if not path.exists():
        own = {"rules": target.rules, "seed": SEED, "layers": first.network.layers, "threads": 1}
        settings = exploiter_settings().changed(own | {"steps": 6 * IMPROVING_MOVES})
        begun = start.Start(settings, None, "")
        critic.fitted_critic(target, begun, first, lambda *_: None).network.save(path)
    attacker = war_env.look_ahead(target, critic=path, deals=DEALS)
    match = war_env.evaluate(attacker, target, games, SEED)
    yield attack_row(f"The look-ahead, from the {path.stem} critic", match)


def learnt_rows(target: Any, games: int, steps: int, out: Path) -> Iterator[Row]:
    changes = {"seed": SEED, "steps": steps, "threads": 1, "score_points": 1, "score_games": 100}
    run = out / "response"
    found = attack(target, changes, games, run, resume=run.exists(), method="learn")
    yield attack_row("A learnt response", found.evaluation)
    yield from look_ahead_rows(target, games, war_env.make_agent(run), out / "learnt.npz")


def disguise_rows(target: Any, games: int, fitted: Path) -> Iterator[Row]:
    """The first disguise does best. The others get a quarter of the games."""

    def attacker(**options: Any) -> war_env.Agent:
        return war_env.look_ahead(target, critic=fitted, deals=DEALS, **options)

    for temperature in TEMPERATURES:
        striker = attacker(prior="saver", temperature=temperature)
        count = games if temperature == TEMPERATURES[0] else games // 4
        match = war_env.evaluate(striker, target, count, SEED)
        yield attack_row(f"Near saver, at a temperature of {temperature}", match)
    for turns in RHYTHMS:
        match = war_env.evaluate(Baiter(attacker(), turns), target, games // 4, SEED)
        yield attack_row(f"As saver and as the look-ahead, for {turns} turns each", match)


def speed_rows() -> Iterator[Row]:
    """Both are asked about the same games, those of `adaptive` against `champion`."""
    agents, env = make_agents(["solver", "adaptive"]), WarVectorEnv(128, "champion", num_threads=1)
    env.reset(seed=SEED)
    seconds, carries = np.zeros((300, 2)), [None, None]
    for turn in range(len(seconds)):
        games = np.concatenate([game.records for game in env.games])
        rows, actions = np.flatnonzero([not game.over for game in env.games]), np.zeros(128, int)
        for index, agent in enumerate(agents):
            began = time.process_time()
            actions[rows], carries[index] = agent.choose(games, rows, 0, carries[index])
            seconds[turn, index] = time.process_time() - began
        env.step(actions)
    solver, own = seconds[1:].sum(0)  # the first turn may compile
    yield "Its move over the solver's", f"{own / solver:.2f}x", "1.3x or less", own <= 1.3 * solver


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--agent", choices=MOST, default="adaptive")
    parser.add_argument("--game", choices=LEARNT_STEPS, default="arneson")
    parser.add_argument("--games", type=int, default=SCORED)
    parser.add_argument("--out", type=Path, default="runs/attacks", help="to keep and resume them")
    args = parser.parse_args()
    target, games = war_env.make_agent(args.agent, args.game), args.games
    out = args.out / f"{args.agent}-{args.game}"
    parts = {
        "grade": grade_rows(target, games),
        "built-in": built_in_rows(target, games),
        "own": look_ahead_rows(target, games, target.method.critic, out / "own.npz"),
        "learnt": learnt_rows(target, games, LEARNT_STEPS[args.game], out),
        "disguise": disguise_rows(target, games, out / "learnt.npz"),
        "speed": speed_rows(),
    }
    if set(args.parts) - set(parts):
        parser.error(f"the parts are {', '.join(parts)}")
    out.mkdir(parents=True, exist_ok=True)
    misses: list[bool] = []
    print_rows(itertools.chain(*(parts[name] for name in args.parts or parts)), misses)
    sys.exit(int(any(misses)))


if __name__ == "__main__":
    main()
