"""Small ways of driving games and envs that several test files share."""

import random
import subprocess
import sys
import textwrap

import numpy as np

from war_env import Game

IDS = ["war_env:ArnesonWar-v0", "war_env:ArnesonThreeWars-v0"]


def hand_made(rules, first, second, seed=0):
    return Game(rules, seed=seed, deal=(first.split(), second.split()))


def random_turn(game, rng):
    """Play a turn, empty slots included. Returns the two cards played."""
    actions = rng.integers(game.rules.action_count, size=2).tolist()
    played = tuple(
        game.hand(seat)[: action + 1][-1] if game.rules.hand_size else game.pile(seat)[0]
        for seat, action in enumerate(actions)
    )
    game.step(*actions)
    return played


def positions(rules, seed, turns):
    """One random game, yielded at the start and after each turn."""
    game, rng = Game(rules, seed=seed), np.random.default_rng(seed)
    yield game
    while not game.over and game.turns < turns:
        random_turn(game, rng)
        yield game


def records_along(rules, seeds, turns):
    """Every unfinished position of some random games, as one array of the engine's records."""
    games = (game for seed in seeds for game in positions(rules, seed, turns))
    return np.concatenate([game.records.copy() for game in games if not game.over])


def rearranged(rules, records, seat):
    """The same positions, with all that `seat` cannot know drawn again."""
    games = (Game.from_records(rules, record) for record in records[:, None])
    twins = records.view(np.uint8).copy().view(records.dtype)  # with the same padding
    twins[:] = np.concatenate([game.resample(seat, at).records for at, game in enumerate(games)])
    return twins


def snapshot(game):
    """All that can be read from a game, as plain values."""
    seats = [
        (game.hand(seat), game.pile(seat), game.pot(seat), game.observe(seat).tolist())
        for seat in (0, 1)
    ]
    return seats, game.turns, game.rounds, game.ties, game.wars_won, game.ending, game.winner


def plain(value):
    """Nested arrays, tuples and dicts as lists and dicts, which compare with ==."""
    if isinstance(value, np.ndarray):
        return plain(list(value)) if value.dtype == object else value.tolist()
    if isinstance(value, dict):
        return {key: plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [plain(each) for each in value]
    return value


def rollout(env, steps, seed=0):
    """What a Gymnasium env that has been reset returns for random actions, over several games."""
    returned = []
    for action in np.random.default_rng(seed).integers(env.action_space.n, size=steps):
        returned.append(env.step(action))
        if returned[-1][2] or returned[-1][3]:
            returned.append(env.reset())
    return returned


def global_generators():
    torch = sys.modules.get("torch")
    return plain(
        [random.getstate(), np.random.get_state(), torch and torch.get_rng_state().numpy()]
    )


def run_python(source, folder, **options):
    """Run a script in a process of its own, and return what it printed."""
    script = folder / "script.py"
    script.write_text(textwrap.dedent(source))
    done = subprocess.run(
        [sys.executable, script], cwd=folder, capture_output=True, text=True, timeout=600, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout
