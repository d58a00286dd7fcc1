"""Scores an agent against simple players that are in no training pool.

python benchmarks/breadth.py champion
"""

import argparse
from collections.abc import Callable
from typing import Any

import numpy as np

import war_env
from war_env.engine.observation.decode import View


def _held(view: View) -> Any:
    return (view.hand > 0).sum(1)


def _nearest(view: View, rank: Any) -> Any:
    return np.where(view.hand > 0, np.abs(view.hand - rank), 99).argmin(1)


# Each gives the slot outside a war. All but the last fight a war with their highest card.
STRANGERS: dict[str, Callable[[View], Any]] = {
    "sheds-pairs": lambda view: view.hand[:, 1] == view.hand[:, 2],
    "sums-its-hand": lambda view: view.hand.sum(1) >= 30,
    "cashes-aces": lambda view: 2 * (view.hand[:, 2] == 14),
    "plays-near-eight": lambda view: _nearest(view, 8),
    "copies-the-last": lambda view: _nearest(view, view.last_cards[:, 1:]),
    "follows-its-pile": lambda view: view.pile_sizes[:, 0] % 2,
    "minds-the-gap": lambda view: view.hand[:, 1] - view.hand[:, 0] >= 6,
    "panics-when-low": lambda view: np.where(view.pile_sizes[:, 0] < 10, 2, 0),
    "always-middle": lambda view: (_held(view) - 1) // 2,
}


def stranger(name: str) -> Any:
    def act(obs: Any, masks: Any) -> Any:
        view = war_env.decode(obs)
        fights = view.at_war & (name != "always-middle")
        return np.where(fights, _held(view) - 1, STRANGERS[name](view))

    return war_env.make_agent(act, name=name, observation="table")


def main() -> None:
    parser = argparse.ArgumentParser(description="Score an agent against unfamiliar players.")
    parser.add_argument("agent")
    parser.add_argument("--games", type=int, default=2000)
    args = parser.parse_args()
    for name in STRANGERS:
        print(war_env.evaluate(args.agent, stranger(name), args.games), flush=True)


if __name__ == "__main__":
    main()
