"""What a planner is handed, against `Game` and the envs."""

import collections
import copy
import itertools

import numpy as np
import pytest
from playing import rearranged, records_along

from war_env import Game, InputError, Rules
from war_env.agents.planning.worlds import MAX_WORLDS, Knowledge, Worlds
from war_env.engine.layout import KINDS
from war_env.envs.vector import WarVectorEnv

GAMES = [Rules(), Rules.three_wars(), Rules(ranks=4, hand_size=2), Rules.classic(ranks=4)]
each_game = pytest.mark.parametrize("rules", GAMES, ids=["deck", "wars", "small", "classic"])
each_seat = pytest.mark.parametrize("seat", [0, 1])


def knowledge_of(rules, records, seat, threads=1):
    return Knowledge(rules, records, np.arange(len(records)), seat, threads)


def bytes_in(value):
    """All that can be reached from it."""
    if isinstance(value, Knowledge | Worlds):
        return b"".join(map(bytes_in, vars(value).values()))
    return value.view(np.uint8).tobytes() if isinstance(value, np.ndarray) else repr(value).encode()


def games_in(worlds):
    return [Game.from_records(worlds.rules, record) for record in worlds._games[:, None]]


@each_game
@each_seat
def test_rearranging_hidden_cards_changes_not_a_byte_of_what_it_is_handed(rules, seat):
    records = records_along(rules, range(3), 60)
    twins = rearranged(rules, records, seat)
    assert (twins["hidden"] != records["hidden"]).all()
    assert records["table"]["at_war"].any()
    true, other = (knowledge_of(rules, each, seat) for each in (records, twins))
    assert bytes_in(true) == bytes_in(other)
    played = [each.sample(3).step(0, 0).step(0, 0) for each in (true, other)]
    np.testing.assert_array_equal(*(each.observe(1) for each in played))


def test_no_key_of_the_real_game_is_in_it():
    records = records_along(Rules(), [0], 5)
    knowledge = knowledge_of(Rules(), records, 0)
    handed = bytes_in(knowledge) + bytes_in(knowledge.sample(2))
    assert records["seats"]["hand"][0, 0].tobytes() in handed
    keys = [*records["hidden"]["key"], *records["seats"]["key"].ravel()]
    assert [key for key in keys if key.tobytes() in handed] == []


@each_game
@each_seat
def test_each_world_agrees_with_what_the_seat_sees_and_holds_the_whole_deck(rules, seat):
    records = records_along(rules, range(2), 40)
    knowledge = knowledge_of(rules, records, seat)
    worlds = knowledge.sample(3)
    assert len(worlds) == 3 * len(knowledge) == 3 * len(records)
    true = [Game.from_records(rules, record) for record in records[:, None]]
    np.testing.assert_array_equal(knowledge.masks, [game.action_mask(seat) for game in true])
    for kind in KINDS:
        seen = np.array([game.observe(seat, kind) for game in true])
        np.testing.assert_array_equal(knowledge.observe(kind), seen)
        np.testing.assert_array_equal(worlds.observe(0, kind), seen.repeat(3, 0))
    for game, theirs in zip(games_in(worlds), worlds.observe(1), strict=True):
        np.testing.assert_array_equal(game.observe(1 - seat), theirs)
        cards = [card for at in (0, 1) for card in game.hand(at) + game.pile(at) + game.pot(at)]
        assert len(set(cards)) == len(cards) == rules.deck_size


def test_every_hand_that_the_other_may_hold_is_as_likely():
    game = Game(Rules.tiny(), seed=0)
    worlds = knowledge_of(game.rules, game.records, 0).sample(20_000)
    hands = collections.Counter(worlds._games["seats"]["hand"][:, 1].tolist())
    assert len(hands) == 10  # three of the five cards that seat 0 does not hold
    np.testing.assert_allclose(list(hands.values()), 2000, atol=250)


def test_deals_follow_the_game_and_the_seed_and_not_the_batch_or_the_threads():
    records = records_along(Rules(), range(3), 15)
    whole = knowledge_of(Rules(), records, 0, threads=2).sample(40).observe(1).reshape(48, 40, -1)
    part = knowledge_of(Rules(), records[5:7], 0)
    np.testing.assert_array_equal(part.sample(4).observe(1), np.concatenate(whole[5:7, :4]))
    assert (part.sample(4, seed=1).observe(1) != part.sample(4).observe(1)).any()
    assert len(set(knowledge_of(Rules(), records, 0).draws)) == len(records)


@each_seat
def test_a_step_is_the_engines_and_leaves_the_old_worlds_as_they_were(seat):
    rules = Rules(max_turns=8)
    worlds = knowledge_of(rules, records_along(rules, range(3), 8), seat).sample(2)
    rng, ended = np.random.default_rng(0), []
    for _ in range(12):
        before, slots = worlds._games.tobytes(), rng.integers(3, size=(2, len(worlds)))
        after = worlds.step(*slots)
        assert worlds._games.tobytes() == before
        for old, new, own in zip(games_in(worlds), games_in(after), slots.T, strict=True):
            expected = copy.copy(old)
            if not old.over:
                expected.step(own[seat], own[1 - seat])
            assert new.records == expected.records
        assert after.over.tolist() == [game.over for game in games_in(after)]
        assert not after.rewards[worlds.over].any()
        worlds = after
        ended.append(worlds.over.mean())
    assert 0 < ended[0] < 0.5 < ended[-1]
    winners = [game.winner for game in games_in(worlds)]
    assert worlds.results.tolist() == [0 if at is None else (-1) ** (at != seat) for at in winners]


@pytest.mark.parametrize(
    "rules",
    [Rules(ranks=4, max_turns=25), Rules.three_wars(ranks=4), Rules(ranks=4, short_pile="lose")],
)
def test_rewards_are_those_that_the_env_pays(rules):
    env, rng, ends = WarVectorEnv(64, "self", rules), np.random.default_rng(0), 0
    env.reset(seed=0)
    for _ in range(60):
        slots, records = rng.integers(3, size=(32, 2)), env._core.games.copy()
        _, paid, over, _, _ = env.step(slots.ravel())
        for seat in (0, 1):
            after = Worlds(rules, records, seat, 1).step(slots[:, seat], slots[:, 1 - seat])
            np.testing.assert_allclose(after.rewards, paid[seat::2], atol=1e-9)
        ends += over.sum()
    assert ends > 40


def test_worlds_can_be_picked_and_repeated():
    worlds = knowledge_of(Rules(), records_along(Rules(), [0], 3), 0).sample(2).step(2, 0)
    for rows in ([7, 7, 0], slice(1, 4), worlds.rewards > 0, []):
        np.testing.assert_array_equal(worlds[rows].observe(1), worlds.observe(1)[rows])
        np.testing.assert_array_equal(worlds[rows].rewards, worlds.rewards[rows])


def test_bad_arguments_are_refused():
    knowledge = knowledge_of(Rules(), records_along(Rules(), [0], 1), 0)
    worlds = knowledge.sample(1)
    with pytest.raises(InputError, match=f"the limit is {MAX_WORLDS:,}"):
        knowledge.sample(MAX_WORLDS)
    for deals in (0, 1.5, None):
        with pytest.raises(InputError, match="deals must be a whole number"):
            knowledge.sample(deals)
    with pytest.raises(InputError, match="side must be a whole number from 0 to 1"):
        worlds.observe(2)
    for bad, flip in itertools.product((3, -1, [0], [0.5, 0], "0", True), (1, -1)):
        with pytest.raises(InputError, match="action"):
            worlds.step(*(bad, 0)[::flip])
