"""Histories a second in a best response: ours, or OpenSpiel's in the peers' own environment."""

import json
import resource
import sys
import time
from collections.abc import Callable
from pathlib import Path
from subprocess import check_output

Figures = dict[str, float]

LEAST_RATIO = 10
MOST_BYTES = 10**9


def ours() -> Figures:
    """Against `random`, whose every line of play counts. The time includes building the tree."""
    from war_env import Rules, best_response

    best_response("random", Rules.tiny())  # may compile
    rules = Rules.tiny(ranks=5, max_turns=4, pickup="taker_first")
    return _timed(lambda: best_response("random", rules).histories)


def open_spiel() -> Figures:
    import pyspiel

    game = pyspiel.load_game("liars_dice")
    policy = pyspiel.UniformRandomPolicy(game)

    def count(state: pyspiel.State) -> int:
        return 1 + sum(count(state.child(action)) for action in state.legal_actions())

    histories = count(game.new_initial_state())  # with its ends, which our count leaves out

    def run() -> int:
        pyspiel.exploitability(game, policy)
        return histories

    return _timed(run)


def _timed(run: Callable[[], int]) -> Figures:
    """Both run on one thread, so processor time compares them even on a busy machine."""
    start = time.process_time()
    histories = run()
    rate = histories / (time.process_time() - start)
    unit = 1 if sys.platform == "darwin" else 1024
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit
    return {"histories": histories, "rate": rate, "bytes": peak}


def best_response_row(peers: str) -> tuple[str, str, str, bool]:
    """A label, the result, the target and whether it is met. `peers` is their Python."""
    own, theirs = (
        json.loads(check_output([python, Path(__file__), name]))
        for python, name in ((sys.executable, "ours"), (peers, "open-spiel"))
    )
    ratio = own["rate"] / theirs["rate"]
    return (
        f"A best response over {own['histories']:,} histories",
        f"{own['rate']:,.0f} a second in {own['bytes'] / 1e6:.0f} MB, "
        f"{ratio:.0f}x OpenSpiel's {theirs['rate']:,.0f} on `liars_dice`",
        f"{LEAST_RATIO}x, in under 1 GB",
        ratio >= LEAST_RATIO and own["bytes"] < MOST_BYTES,
    )


if __name__ == "__main__":
    print(json.dumps({"ours": ours, "open-spiel": open_spiel}[sys.argv[1]]()))
