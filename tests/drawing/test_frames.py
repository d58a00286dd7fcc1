import re
from dataclasses import replace

import any_rules
import numpy as np
import pytest
from hypothesis import given, settings
from playing import hand_made, positions

from war_env import Game, Rules
from war_env.drawing.picture.cards import card_image
from war_env.drawing.picture.paint import GOLD, SKY
from war_env.drawing.picture.table import HEIGHT, WIDTH, table_image
from war_env.drawing.text import table_text
from war_env.engine.cards import NAMES


def frames(scene):
    return table_image(scene).tobytes(), table_text(scene).plain


def cards_in(text):
    return set(re.findall(r"\b(?:10|[2-9JQKA])[CDHS]\b", text))


def place_of(card, picture):
    """Where the whole of a card's face is in the picture, as (left, top), or None."""
    pixels, face = np.asarray(picture), np.asarray(card_image(card).convert("RGB"))[8:-8, 4:-4]
    rows, columns = np.subtract(pixels.shape[:2], face.shape[:2])
    fits = np.ones((rows, columns), np.bool_)
    shades = face[..., 1]
    for flat in (shades.argmin(), shades.argmax(), abs(shades.astype(int) - 140).argmin()):
        y, x = np.unravel_index(flat, shades.shape)
        fits &= pixels[y : y + rows, x : x + columns, 1] == shades[y, x]
    for y, x in np.argwhere(fits):
        if np.array_equal(pixels[y : y + len(face), x : x + face.shape[1]], face):
            return x - 4, y - 8
    return None


@pytest.mark.parametrize("rules", [Rules(ranks=5), Rules.classic(ranks=5), Rules(hand_size=5)])
@pytest.mark.parametrize("seat", [0, 1])
def test_rearranging_hidden_cards_changes_no_pixel_and_no_character(rules, seat):
    rearranged_in_war = 0
    for game in positions(rules, seed=1, turns=15):
        other = game.resample(seat, seed=game.turns)
        assert frames(other.scene(seat)) == frames(game.scene(seat))
        rearranged_in_war += game.pot(1 - seat) != other.pot(1 - seat)
    assert rearranged_in_war


@pytest.mark.parametrize("reveal", [False, True])
def test_the_cards_shown_are_the_hand_and_the_cards_played(reveal):
    game = hand_made(Rules(), "5C 9H KS JH 2C 3C 4C 8C", "5D 7S QD AD 2D 3D 4D 8D")
    game.step(0, 0)
    scene = game.scene(0, reveal=reveal)
    visible = {"5C", "5D", "9H", "JH", "KS"} | ({"7S", "QD", "AD"} if reveal else set())
    assert cards_in(table_text(scene, symbols=False).plain) == visible
    picture = table_image(scene)
    dealt = {card for seat in (0, 1) for card in game.hand(seat) + game.pile(seat) + game.pot(seat)}
    assert {card for card in dealt if place_of(card, picture)} == visible


@pytest.mark.parametrize("seat", [0, 1])
def test_the_own_hand_is_at_the_bottom_in_slot_order(seat):
    game = Game(seed=0)
    picture = table_image(game.scene(seat, reveal=True))
    places = [place_of(card, picture) for card in game.hand(seat)]
    assert places == sorted(places)
    assert places[0][1] > HEIGHT / 2 > place_of(game.hand(1 - seat)[0], picture)[1]


def test_a_rim_shows_who_took_each_card():
    game = hand_made(Rules.classic(tied_pair="loser"), "5C 2C 3C 4C AS", "5D 2D 3D 4D 9H")
    game.step()
    game.step()
    picture = table_image(game.scene())
    for card, colour in {"5C": SKY, "5D": SKY, "AS": GOLD, "9H": GOLD}.items():
        left, top = place_of(card, picture)
        assert picture.getpixel((left + 40, top - 2)) == colour


@pytest.mark.parametrize(
    "change",
    [
        {"pile_sizes": (22, 23)},
        {"pile_sizes": (23, 22)},
        {"wars_won": (1, 0)},
        {"wars_won": (0, 1)},
        {"rules": Rules(max_turns=999)},
        {"rules": Rules(wars_to_win=50)},
        {"ending": "limit"},
    ],
)
def test_each_public_fact_is_drawn(change):
    scene = Game(seed=0).scene()
    for before, after in zip(frames(scene), frames(replace(scene, **change)), strict=True):
        assert before != after


def test_every_card_has_a_picture_of_its_own():
    assert len({card_image(card).tobytes() for card in (*NAMES, None)}) == 53


@pytest.mark.slow
@settings(max_examples=25)
@given(any_rules.rules_and_deal(any_rules.limited_rules), any_rules.seeds)
def test_any_rules_give_frames_of_one_size_and_text_in_ascii(rules_and_deal, seed):
    rules, deal = rules_and_deal
    game = Game(rules, seed, deal)
    while not game.over:
        game.step(0, 0)
        assert table_text(game.scene(), symbols=False, keys=True).plain.isascii()
        if game.over or (game.at_war and game.ties < 4):
            assert table_image(game.scene()).size == (WIDTH, HEIGHT)


@pytest.mark.parametrize("rules", [Rules(hand_size=5), Rules.classic(repeat_tie="full_war")])
def test_a_war_of_the_whole_deck_fits(rules):
    game = Game(rules, 0, (NAMES[0::2], NAMES[1::2]))
    while not game.over:
        game.step(0, 0)
    scene = game.scene()
    assert len(scene.laid[0]) == 26
    text = table_text(scene, symbols=False).plain
    assert cards_in(text) == {*scene.laid[0], *scene.laid[1]} - {None}
    assert max(map(len, text.splitlines())) <= 80
    assert place_of(scene.laid[0][-1], table_image(scene))
