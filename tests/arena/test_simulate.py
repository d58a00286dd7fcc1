"""`simulate`: published results, agreement with `Game`, and loops."""

import _thread
import random
import threading
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from war_env import Game, InputError, Rules, simulate
from war_env.arena.deal_file import read_deal
from war_env.arena.stats.distribution import Distribution
from war_env.engine.cards import NAMES, deck

CODINGAME = Path(__file__).parents[3] / "shared" / "data" / "codingame"
FIXED = Rules.classic(pickup="seat_order", max_turns=None)


@pytest.mark.slow
def test_kbwar_results():
    runs = [simulate(Rules.classic(repeat_tie="full_war"), seed=seed) for seed in (0, 1)]
    assert len(runs[0].rounds) == 100_000
    assert np.mean([run.rounds for run in runs]) == pytest.approx(270.62, rel=0.01)
    assert np.mean([run.ties for run in runs]) == pytest.approx(17.05, rel=0.01)


@pytest.mark.skipif(not CODINGAME.is_dir(), reason="needs ../shared/data/codingame")
@pytest.mark.parametrize("case", [f"{number:02}" for number in range(1, 10)])
def test_codingame_deals(case, tmp_path):
    path = CODINGAME / f"{case}.in"
    if case == "06":  # it names some cards twice, and suits never decide a play
        suits = {}
        words = [
            word if word.isdigit() else word[:-1] + next(suits.setdefault(word[:-1], iter("CDHS")))
            for word in path.read_text().split()
        ]
        path = tmp_path / "06.in"
        path.write_text("\n".join(words))
    rules = Rules.classic(repeat_tie="full_war", pickup="seat_order", short_pile="draw")
    result = simulate(rules, deal=read_deal(path))
    answer = "PAT" if result.draws else f"{result.winners[0] + 1} {result.rounds[0]}"
    assert answer == (CODINGAME / f"{case}.out").read_text().strip()


def test_the_first_game_is_the_one_that_game_starts():
    result, game = simulate(Rules.classic(), 3, seed=7), Game(Rules.classic(), seed=7)
    while not game.over:
        game.step()
    metrics = [result.rounds[0], result.turns[0], result.ties[0], result.winners[0]]
    assert metrics == [game.rounds, game.turns, game.ties, game.winner]


def played_by_hand(rules, deal):
    """(rounds, turns, ties, winner, loop) by remembering every position. Both seats play low."""
    game, seen = Game(rules, 0, deal), {}
    while not game.over:
        if not game.at_war:
            parts = [part(seat) for part in (game.hand, game.pile) for seat in (0, 1)]
            ranks = tuple(tuple(card[:-1] for card in part) for part in parts)
            first = seen.setdefault((ranks, rules.wars_to_win and game.wars_won), game.turns)
            if first < game.turns:
                return game.rounds, game.turns, game.ties, -1, game.turns - first
        game.step(0, 0)
    return game.rounds, game.turns, game.ties, -1 if game.winner is None else game.winner, 0


@pytest.mark.slow
@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"pickup": "taker_first", "ranks": 10, "suits": 1},
        {"max_turns": 33},
        {"tied_pair": "loser", "face_down": 0, "suits": 3, "ranks": 4},
        {"tied_pair": "loser", "face_down": 0, "suits": 3, "ranks": 4, "wars_to_win": 20},
        {"hand_size": 2, "ranks": 4},
    ],
    ids=str,
)
def test_loops_are_found_exactly(changes):
    rules = FIXED.changed({"ranks": 6, "suits": 2, "face_down": 1, **changes})
    generator, loops = random.Random(0), []
    for _ in range(60):
        cards = generator.sample([NAMES[card] for card in deck(rules)], rules.deck_size)
        deal = cards[: len(cards) // 2], cards[len(cards) // 2 :]
        result = simulate(rules, deal=deal, agents=["lowest", "lowest"])
        arrays = result.rounds, result.turns, result.ties, result.winners, result.loop_turns
        assert tuple(array[0] for array in arrays) == played_by_hand(rules, deal), deal
        loops.append(result.loops)
    assert 0 < sum(loops) < len(loops)


def test_a_loop_counts_only_if_it_closes_before_the_limit():
    free = simulate(FIXED, 300)
    closes = free.turns[free.loop_turns > 0]
    for limit in (int(np.median(closes)), int(closes.min()), int(closes.min()) + 1):
        limited = simulate(FIXED.changed({"max_turns": limit}), 300)
        assert np.array_equal(limited.loop_turns, np.where(free.turns < limit, free.loop_turns, 0))
        assert limited.at_limit >= (closes >= limit).sum() > 0


def test_looping_games_are_counted_apart():
    result = simulate(FIXED, 300)
    looped = result.loop_turns > 0
    assert result.games == 300
    assert result.loops == looped.sum() > 0
    assert (result.winners[looped] == -1).all()
    assert result.wins == ((result.winners == 0).sum(), (result.winners == 1).sum())
    assert result.distributions["rounds"].mean == pytest.approx(result.rounds[~looped].mean())
    assert result.distributions["loop_turns"].quantile(1) == result.loop_turns.max()


@pytest.mark.parametrize(("agent", "certain"), [("saver", True), ("random", False)])
def test_a_repeat_is_no_loop_when_an_agent_may_choose_otherwise(agent, certain):
    result = simulate(Rules(pickup="seat_order", ranks=6, suits=1), 50, agents=[agent, "lowest"])
    assert result.detects_loops == (result.loops > 0) == certain


def test_agents_take_their_seats():
    assert simulate(Rules(), 20).agents == ("random", "random")
    assert simulate(Rules(), 100, agents=["random", "saver"]).wins[1] > 90


def test_a_given_deal_is_played_with_fresh_shuffles():
    start = Game(Rules.classic(), seed=1)
    result = simulate(Rules.classic(), 50, deal=(start.pile(0), start.pile(1)))
    assert len(set(result.turns)) > 25


def test_threads_and_later_games_change_nothing():
    rules = Rules.three_wars()
    one, many = (simulate(rules, 4500, 1, num_threads=threads) for threads in (1, 3))
    assert np.array_equal(one.turns, many.turns)
    assert np.array_equal(one.turns[:10], simulate(rules, 10, 1).turns)
    assert not np.array_equal(one.turns[:10], simulate(rules, 10, 2).turns)


def test_memory_does_not_grow_without_per_game():
    def peak(games):
        tracemalloc.start()
        simulate(Rules.classic(max_turns=1), games, per_game=False, num_threads=1)
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    peak(2)
    assert peak(200_000) < peak(10_000) + 100_000


def test_ctrl_c_stops_a_game_that_cannot_end():
    # With one suit nothing ties, and neither seat plays its best card while the other's is out.
    rules, agents = Rules(suits=1, ranks=12, max_turns=None), ["lowest", "lowest"]
    deal = ["KC", "2C", "4C"], ["QC", "3C", "5C"]
    assert simulate(rules.changed({"max_turns": 10**5}), deal=deal, agents=agents).at_limit == 1
    interrupt = threading.Timer(0.1, _thread.interrupt_main)
    with pytest.raises(KeyboardInterrupt):  # noqa: PT012
        interrupt.start()
        simulate(rules, deal=deal, agents=agents)


@pytest.mark.parametrize(
    ("rules", "options", "message"),
    [
        (Rules(max_turns=None), {"games": 2}, "need not end"),
        (Rules(), {"games": 0}, "games must be"),
        (Rules(), {"games": 10**15}, "per_game=False"),
        (Rules(), {"games": 10**30}, "games must be at most"),
        (Rules(), {"agents": "saver"}, "must be a pair"),
        (Rules(), {"deal": (["AS"], ["AS"])}, "repeated"),
    ],
)
def test_bad_input_is_refused(rules, options, message):
    with pytest.raises(InputError, match=message):
        simulate(rules, **options)


@pytest.mark.parametrize("values", [[5], [0, 0, 3], np.random.default_rng(0).geometric(0.004, 999)])
def test_a_distribution_agrees_with_numpy(values):
    spread = Distribution(dict(zip(*np.unique(values, return_counts=True), strict=True)))
    quantiles = np.quantile(values, [0, 0.5, 0.9, 0.99, 1], method="inverted_cdf")
    expected = [np.mean(values), np.std(values), *quantiles]
    assert list(spread.figures().values()) == pytest.approx(expected)
    lows, highs, counts = zip(*spread.histogram(), strict=True)
    assert len(counts) <= 17
    assert sum(counts) == len(values)
    assert list(counts) == np.histogram(values, [*lows, highs[-1] + 1])[0].tolist()


def test_puzzles_given_as_ranks():
    game = simulate(Rules.classic(pickup="taker_first"), deal=([2, "K", 7], [4, 3, 8]))
    assert (game.wins, game.rounds[0]) == ((1, 0), 13)
    assert simulate(Rules.classic(pickup="loser_first"), deal=([3], [2, 4])).loops == 1
