import copy
import json
import pickle
import re
import tracemalloc

import numpy as np
import pytest
from playing import global_generators

from war_env import AgentError, InputError, Rules, evaluate, make_agent, record
from war_env.agents.network import Network
from war_env.arena import replay as replaying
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
        ({"games": 10**23}, "games must be"),
        ({"rules": Rules.classic(), "coach": "saver"}, "a coach needs a game with a hand"),
    ],
)
def test_bad_input_is_refused(options, cause):
    with pytest.raises(InputError, match=cause):
        replay("saver", "random", **options)


def looping_game():
    """The options of a classic game that only the turn limit ends."""
    rules = Rules.classic(pickup="seat_order", max_turns=20_000)
    turns = evaluate("random", "random", 40, rules=rules, per_game=True).turns
    assert turns.max() >= 20_000
    return {"rules": rules, "index": int(turns.argmax())}


def page_data(game):
    return json.loads(re.search(r'id="game">(.*)</script>', game.to_html())[1])


def test_scenes_read_like_a_tuple():
    game = replay("lowest", "lowest", rules={"max_turns": 600})
    scenes = tuple(copy.deepcopy(game).scenes)
    assert len(scenes) > 600
    for index in (-1, 300, 0, 256, 255, slice(500, 3, -7), slice(250, 520, 3), slice(5, 5)):
        assert game.scenes[index] == scenes[index]
    assert game.scenes == scenes != game.scenes[1:]
    assert pickle.loads(pickle.dumps(game)) == game
    assert hash(game.scenes) == hash(scenes)
    with pytest.raises(IndexError):
        game.scenes[len(scenes)]


@pytest.mark.slow
def test_a_long_game_takes_little_memory():
    options = looping_game()
    replay("random", "random", rules=Rules.classic()).scenes[-1]
    tracemalloc.start()
    game = replay("random", "random", **options)
    assert game.scenes[-1].ending == "limit"
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 50 * game.turns  # a scene takes over 500 bytes
    with pytest.raises(InputError, match="a page holds at most 10,000 turns"):
        game.to_html()
    assert game._repr_html_() is None


def test_a_game_without_end_is_refused():
    index, rules = looping_game()["index"], Rules.classic(pickup="seat_order", max_turns=10**18)
    with pytest.raises(InputError, match=f"{replaying.MAX_REPLAY_TURNS:,} turns"):
        replay("random", "random", rules=rules, index=index)


@pytest.mark.parametrize("agent", ["random", "search", sampler, network(recurrent=True)])
def test_its_arrays_are_the_recorded_ones(agent):
    data = record(agent, "saver", 4, 3, RULES)
    for index in range(4):
        game = replay(agent, "saver", 4, 3, RULES, index=index)
        for name in ("observations", "masks", "actions"):
            assert np.array_equal(getattr(game, name), getattr(data, name)[data.game == index])


def test_slots_that_play_the_same_card_are_added_up():
    rules = Rules(ranks=4)
    layer = np.zeros((observation_size(rules), 3), "f4"), np.log([0.5, 0.3, 0.2], dtype="f4")
    agent = Network((layer,), "ReLU", "softmax")
    games = [replay(agent, "saver", rules=rules, index=index) for index in range(10)]
    held = np.concatenate([game.masks.sum(1) for game in games])
    assert set(held) == {1, 2, 3}
    wanted = np.array([[1, 0, 0], [0.5, 0.5, 0], [0.5, 0.3, 0.2]])[held - 1]
    shown = np.concatenate([game.probabilities for game in games])
    np.testing.assert_allclose(shown, wanted, atol=1e-6)


@pytest.mark.parametrize("recurrent", [False, True])
def test_the_probabilities_are_those_that_it_played_by(recurrent):
    game = replay(network(recurrent), "random", rules=RULES, index=1, deterministic=True)
    assert np.array_equal(game.probabilities.argmax(1), game.actions)
    assert len(set(game.actions)) > 1


def test_agents_without_probabilities_show_none():
    game = replay("search", sampler, 2, rules=RULES, reveal=True)
    assert game.probabilities is game.opponent_probabilities is None
    assert page_data(game)["frames"][0]["chances"] == [None, None]


@pytest.mark.parametrize("coach", ["saver", "search", lambda obs, masks: masks.sum(1) - 1])
def test_a_coach_never_disagrees_with_itself(coach):
    game = replay(coach, "random", 2, rules=RULES, coach=coach)
    assert np.array_equal(game.coach_probabilities.argmax(1), game.actions)
    assert game.disagreements == []


def test_a_coach_marks_where_it_would_play_another_rank_and_changes_nothing():
    game = replay("lowest", "random", rules=RULES, coach="saver")
    assert game.scenes == replay("lowest", "random", rules=RULES).scenes
    hands = {at.turns: at.hands[0] for at in game.scenes[:-1] if at.at_war}
    differing = {turn for turn, hand in hands.items() if hand[0][:-1] != hand[-1][:-1]}
    assert set(game.disagreements) == differing != set()


def test_the_marks_are_the_largest_gaps():
    game = replay("highest", "random", rules=RULES, coach=network(recurrent=False))
    gaps = []
    for scene, advice in zip(game.scenes, game.coach_probabilities, strict=False):
        ranks = np.array([card[:-1] for card in scene.hands[0]])
        by_rank = [advice[: len(ranks)][ranks == rank].sum() for rank in ranks]
        gaps.append(max(by_rank) - by_rank[-1])
    marked = [gaps[turn] for turn in game.disagreements]
    assert marked == pytest.approx(sorted(gaps, reverse=True)[:10], abs=0.011)


def test_a_failing_coach_is_named():
    with pytest.raises(AgentError, match="'operator:neg' raised"):
        replay("saver", "random", rules=RULES, coach="operator:neg")


def test_without_reveal_the_page_holds_nothing_of_the_other_side():
    options = {"rules": Rules(max_turns=3), "index": 1, "coach": "search"}
    hidden, shown = (
        replay("saver", network(recurrent=False), reveal=reveal, **options)
        for reveal in (False, True)
    )
    seen = {card for at in hidden.scenes for cards in (*at.hands, *at.laid) for card in cards}
    in_file = set(re.findall(r"\b(?:10|[2-9JQKA])[CDHS]\b", json.dumps(page_data(hidden))))
    assert in_file == seen - {None}
    assert not set(shown.scenes[-1].hands[0]) & in_file
    for game, sides in ((hidden, 1), (shown, 2)):
        data = page_data(game)
        assert (data["aces"] is not None) == (sides == 2)
        assert {len(frame["plays"]) for frame in data["frames"][:-1]} == {sides}
        assert {bool(frame["chances"][1]) for frame in data["frames"][:-1]} == {sides == 2}


def test_the_page_warns_of_a_name_that_its_command_may_not_load():
    warning = "An agent that was a Python object"
    assert warning in replay("saver", sampler, 2, rules=RULES).to_html()
    assert warning not in replay("saver", "random", 2, rules=RULES).to_html()


def test_the_aces_of_the_two_seats_add_up():
    rules = Rules(pickup="taker_first", max_turns=200)
    pair = [replay("saver", "saver", rules=rules, index=index, reveal=True) for index in (0, 1)]
    aces = np.add(*(page_data(game)["aces"] for game in pair))
    assert set(aces[[not scene.at_war for scene in pair[0].scenes]]) == {4}


@pytest.mark.slow
def test_the_largest_page_of_1000_turns_is_under_1_mb():
    rules = Rules(hand_size=5)
    weights = np.random.default_rng(0).normal(0, 0.01, (observation_size(rules), 5))
    layer = weights.astype("f4"), np.array([3, 0, 0, 0, 0], "f4")
    agent = make_agent(Network((layer,), "ReLU", "masked"), rules, name="\U0001f0a1" * 200)
    index = int(evaluate(agent, agent, 20, rules=rules, per_game=True).turns.argmax())
    game = replay(agent, agent, 20, rules=rules, index=index, reveal=True, coach=agent)
    assert game.turns >= 1000
    assert len(game.to_html().encode()) < 600_000
