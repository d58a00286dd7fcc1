import numpy as np
import pytest
from playing import global_generators

from war_env import InputError, Rules, evaluate
from war_env.agents.network import Network
from war_env.arena.match import CHUNK
from war_env.arena.replay import replay
from war_env.engine.layout import observation_size

RULES = Rules.three_wars(max_turns=60)


def network(recurrent):
    rng, size = np.random.default_rng(0), observation_size(RULES)

    def layer(inputs, outputs):
        return rng.normal(0, 0.3, (inputs, outputs)).astype("f4"), np.zeros(outputs, "f4")

    lstm = (layer(size + 4, 16),) if recurrent else ()
    return Network((layer(4 if recurrent else size, 3),), "ReLU", "masked", lstm)


def sampler(obs, masks):
    return np.random.randint(3, size=len(obs))


def assert_replayed(agent, opponent, games, indices, rules=RULES, **options):
    report = evaluate(agent, opponent, games, 5, rules, per_game=True, **options)
    for index in indices:
        game = replay(agent, opponent, games, 5, rules, index=index, **options)
        assert (game.result, game.turns) == (report.results[index], report.turns[index])
        assert [scene.turns for scene in game.scenes] == list(range(game.turns + 1))
        assert game.scenes[-1].ending


@pytest.mark.parametrize(
    ("agent", "opponent"),
    [
        ("random", "saver"),
        ("counter", "random"),
        ("steady", "search"),
        (network(recurrent=False), "random"),
        ("random", network(recurrent=True)),
        (sampler, "saver"),
        ("counter", sampler),
    ],
)
def test_a_replay_is_the_evaluations_game(agent, opponent):
    assert_replayed(agent, opponent, 9, range(10))


@pytest.mark.parametrize("agent", ["random", sampler])
def test_games_of_a_later_chunk_are_replayed(agent):
    assert_replayed(agent, "saver", 2 * CHUNK + 8, range(2 * CHUNK - 2, 2 * CHUNK + 8))


def test_options_and_rules_are_followed():
    assert_replayed(network(recurrent=False), "random", 6, range(6), deterministic=True)
    assert_replayed("random", "random", 4, range(4), Rules.classic(ranks=4))


def test_the_games_of_a_pair_share_a_deal_and_swap_seats():
    even, odd = (replay("saver", "random", rules=RULES, index=i, reveal=True) for i in (6, 7))
    assert (even.names, even.seat) == (("saver", "random"), 0)
    assert (odd.names, odd.seat) == (("random", "saver"), 1)
    assert even.scenes[0].hands == odd.scenes[0].hands
    assert all(all(hand) for scene in odd.scenes for hand in scene.hands)


def test_the_opponents_hand_is_hidden_by_default():
    scenes = replay("saver", "random", rules=RULES, index=1).scenes
    assert all(all(scene.hands[1]) and not any(scene.hands[0]) for scene in scenes)


def test_the_global_generators_are_left_alone():
    before = global_generators()
    replay(sampler, "saver", 4, rules=RULES)
    assert global_generators() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"games": 4, "index": 4}, "past the last of 4 games"),
        ({"index": -1}, "index must be"),
        ({"seed": None}, "seed must be"),
        ({"rules": {"max_turns": None}}, "max_turns=None"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        replay("saver", "random", **options)
