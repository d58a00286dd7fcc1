"""The replay page."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from war_env import Rules, make_agent, replay
from war_env.drawing.account import card_label, cards_owned, result_account, turn_account
from war_env.drawing.names import short_names

GOLD = "rgb(248, 196, 64)"
LONG = [f"runs/long-experiment-name/seed-{seed}" for seed in (1, 2, 3)]


@pytest.fixture(scope="module")
def game():
    """From seat 1, so that a mix-up of seats and sides shows."""
    return replay("champion-v0", "saver", index=1, coach="steady")


@pytest.fixture(scope="module")
def reviewed():
    """With long names, and a coach that has a critic."""
    specs = zip(("counter", "champion-v1", "champion-v1"), LONG, strict=True)
    agent, opponent, coach = (make_agent(spec, name=name) for spec, name in specs)
    return replay(agent, opponent, index=3, coach=coach, reveal=True)


def turn_of(page):
    """The scene that is shown. Its clock gives the turn that is being chosen."""
    clock = page.inner_text("#clock")
    return int(re.sub(r"\D", "", clock)) - clock.startswith("Turn")


def seek(page, turn):
    page.fill("#scrubber", str(turn))


def cards_in(page, selector):
    texts = page.locator(f"{selector} .card:is(.face, .back)").all_text_contents()
    return [text.replace("\ufe0e", "") or None for text in texts]


def war_starts(game):
    scenes = list(game.scenes)
    return [at.turns for at in scenes if at.at_war and not scenes[at.turns - 1].at_war]


def test_the_table_is_the_scenes(opened, game):
    page, war = opened(game.to_html()), war_starts(game)[0]
    for turn in (0, 1, war, war + 1, game.turns):
        seek(page, turn)
        scene = game.scenes[turn]
        for side, seat in enumerate((game.seat, 1 - game.seat)):
            for place, cards in (("hand", scene.hands[seat]), ("laid", scene.laid[seat])):
                shown = cards_in(page, f"#{place}-{side}")
                assert shown == [card and card_label(card, True) for card in cards]
            assert page.inner_text(f"#pile-{side}") == str(scene.pile_sizes[seat])
            assert page.inner_text(f"#cards-{side}").split()[0] == str(cards_owned(scene, seat))
        assert " ".join(turn_account(scene, game.names)) in page.inner_text("#told")
        assert ("WAR" in page.inner_text("#sign")) == (scene.at_war and not scene.ending)
    assert result_account(scene, game.names) in page.inner_text("#told")
    assert ("WON" if game.result > 0 else "LOST") in page.inner_text("#sign")


def test_it_shows_the_probabilities_and_the_card_played(opened, game):
    page = opened(game.to_html())
    for turn in (0, 7, game.turns - 1):
        seek(page, turn)
        held = game.masks[turn].sum()
        for bars, chances in (("side-0", game.probabilities), ("coach", game.coach_probabilities)):
            shown = [int(text[:-1]) for text in page.locator(f".bar.{bars}").all_inner_texts()]
            assert shown == pytest.approx(100 * chances[turn, :held], abs=0.56)
        plays = ["plays" in text for text in page.locator("#choices tr").all_inner_texts()[1:]]
        assert plays == [slot == game.actions[turn] for slot in range(held)]


def test_the_keys_move_from_any_focus(opened, game):
    page, wars, marks = opened(game.to_html()), war_starts(game), sorted(game.disagreements)
    presses = [
        *(("ArrowLeft", 0), ("ArrowRight", 1), ("PageDown", 11), ("ArrowLeft", 10)),
        *(("End", game.turns), ("ArrowRight", game.turns), ("PageUp", game.turns - 10)),
        *(("Home", 0), ("w", wars[0]), ("w", wars[1]), ("Shift+W", wars[0])),
        *(("Home", 0), ("c", next(mark for mark in marks if mark)), ("Home", 0)),
    ]
    for focus in ("body", "#scrubber", "#play"):
        page.focus(focus)
        for key, turn in presses:
            page.keyboard.press(key)
            assert turn_of(page) == turn, (focus, key)


def test_every_key_has_a_button_that_does_the_same(opened, game):
    page, middle = opened(game.to_html(), "phone"), sorted(game.disagreements)[5]
    keys = {
        **{"First turn": "Home", "Ten turns back": "PageUp", "Previous turn": "ArrowLeft"},
        **{"Next turn": "ArrowRight", "Ten turns on": "PageDown", "End of the game": "End"},
        **{"Previous war": "Shift+W", "Next war": "w"},
        **{"Previous mark": "Shift+C", "Next mark": "c"},
    }
    for label, key in keys.items():
        seek(page, middle)
        page.keyboard.press(key)
        by_key = turn_of(page)
        seek(page, middle)
        page.get_by_role("button", name=label).click()
        assert turn_of(page) == by_key != middle, label


def test_every_control_is_reached_by_tab_and_worked_by_enter(opened, game):
    page, reached = opened(game.to_html()), []
    controls = page.locator("#scrubber, #controls [id]").evaluate_all("all => all.map(n => n.id)")
    for _ in range(len(controls) + 1):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert reached == [*controls, ""]
    assert len(game.disagreements) == 10
    for mark in game.disagreements:
        page.keyboard.press("Enter")
        assert turn_of(page) == mark
        page.keyboard.press("Tab")


@pytest.mark.parametrize("pressed", ["#forward", "#marks button", "#speed"])
def test_space_plays_and_pauses_whatever_was_pressed_last(opened, game, pressed):
    page = opened("<p>")
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    control = opened(game.to_html()).locator(pressed).first
    control.focus() if pressed == "#speed" else control.click()
    turn = turn_of(page)
    for label in ("Pause", "Play"):
        page.keyboard.press("Space")
        assert (turn_of(page), page.inner_text("#play")) == (turn, label)


def test_play_runs_to_the_end_and_pause_holds(opened, game):
    page = opened("<p>")
    page.clock.install(time=0)
    page.clock.pause_at(1000)
    opened(game.to_html()).keyboard.press("Space")
    page.clock.run_for(5000)
    assert (reached := turn_of(page)) in range(2, 6)
    page.get_by_role("button", name="Pause").click()
    page.clock.run_for(5000)
    assert turn_of(page) == reached
    seek(page, game.turns - 5)
    page.select_option("#speed", "16")
    page.click("#play")
    page.clock.run_for(1000)
    assert (turn_of(page), page.inner_text("#play")) == (game.turns, "Play")


def test_the_chart_is_the_scrubber(opened, game):
    page = opened(game.to_html())
    box = page.locator("#chart").bounding_box()
    page.mouse.click(box["x"] + box["width"] * 0.75, box["y"] + box["height"] / 2)
    assert turn_of(page) == pytest.approx(0.75 * game.turns, abs=2)
    points = page.get_attribute("#held-0", "d").split()[1:-1]
    held = [52 - int(point.split(",")[1]) for point in points]
    assert held == [cards_owned(scene, game.seat) for scene in game.scenes]
    seek(page, 0)
    page.click("#war")
    assert turn_of(page) == war_starts(game)[0]


@pytest.mark.parametrize("reveal", [False, True])
def test_only_reveal_shows_the_other_side(opened, reveal):
    page = opened(replay("saver", "champion-v0", reveal=reveal).to_html())
    assert [bool(card) for card in cards_in(page, "#hand-1")] == [reveal] * 3
    assert page.locator(".bar.side-1").count() == 3 * reveal
    assert page.locator("#aces").count() == reveal


def test_names_stay_text(opened):
    names = "</script><img src=x>", "<!--<script>{1}$&", '" onclick="alert(1)'
    agent, opponent, coach = (make_agent("random", name=name) for name in names)
    page = opened(replay(agent, opponent, coach=coach).to_html())
    short = short_names(names, 16)
    seek(page, 1)
    assert page.title() == page.inner_text("h1") == f"{names[0]} against {names[1]}"
    assert page.inner_text("#told").startswith(f"Last turn: {short[0]} played")
    assert f", {short[1]} played" in page.inner_text("#told")
    assert page.inner_text("#coach") == short[2]
    assert page.locator("dd > bdi").all_inner_texts() == list(names)
    assert page.locator("img, [onclick]").count() == 0


def test_a_notebook_gets_the_same_page_in_a_frame(opened, game):
    frame = opened(game._repr_html_()).frame_locator("iframe")
    frame.locator("#forward").click()
    assert frame.locator("#clock").inner_text() == "Turn 2"


def test_a_reader_is_told_which_game_it_is(opened):
    game = replay("lowest", "saver", 50, 7, Rules.three_wars(face_down=2), index=21)
    page = opened(game.to_html(), "phone")
    assert game.result == -1
    title = "Three wars (face_down=2), seed 7, game 21."
    assert page.inner_text("header p") == f"The agent lost in {game.turns} turns. {title}"
    assert page.inner_text("#plate-0").startswith("Agent, seat 1\nlowest")
    assert page.inner_text("#plate-1").startswith("Opponent, seat 0\nsaver")
    assert page.inner_text("#limit") == "(limit 300)"
    assert "wars_to_win=3" in page.inner_text("#about")
    assert page.inner_text("#command") == (
        "war-env watch --game three-wars --rule face_down=2 --seed 7 --index 21 --games 50 "
        "--html replay.html lowest saver"
    )
    page.click("#end")
    assert page.inner_text("#sign").split() == ["agent", "LOST"]
    assert page.locator("#sign").evaluate("(sign) => getComputedStyle(sign).color") == GOLD


def test_the_address_keeps_the_turn(opened, game):
    page = opened(game.to_html())
    address = page.url

    def linked():
        return page.evaluate("location.hash")

    page.keyboard.press("PageDown")
    assert (linked(), page.inner_text("#clock")) == ("#turn=11", "Turn 11")
    page.click("#forward")
    page.reload()
    assert (linked(), page.inner_text("#clock")) == ("#turn=12", "Turn 12")
    page.locator("#scrubber").click()
    assert linked() == f"#turn={turn_of(page) + 1}" != "#turn=12"
    page.click("#end")
    assert linked() == "#turn=end"
    for ending, turn in {"5": 4, "end": game.turns, "0": 0, "99999": game.turns, "x": 0}.items():
        page.goto(f"{address}#turn={ending}")
        expect(page.locator("#scrubber")).to_have_value(str(turn))


def test_each_pin_and_mark_opens_its_own_turn_and_shows_the_table(opened, reviewed):
    page, rows = opened(reviewed.to_html(), "small"), sorted(reviewed.disagreements)
    width = page.locator("#track").bounding_box()["width"]
    assert min(np.diff(rows)) * width / reviewed.turns < 20  # or no two pins would overlap
    for rank, row in enumerate(reviewed.disagreements):
        for group in ("#pins", "#marks"):
            seek(page, reviewed.turns)
            button = page.locator(f"{group} button").nth(rank)
            assert button.inner_text().split()[0] == str(rank + 1)
            button.evaluate("(node) => node.scrollIntoView({ inline: 'center' })")
            box = button.locator(".rank").bounding_box()
            page.mouse.click(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
            assert page.inner_text("#clock") == f"Turn {row + 1}"
            table = page.locator("#table").bounding_box()
            assert -1 < table["y"] <= page.viewport_size["height"] - table["height"]
        assert re.search(rf"Turn {row + 1}\b", button.inner_text())
        assert page.inner_text("#choosing") == f"Choosing for turn {row + 1}"
        assert button.inner_text().endswith(f"{reviewed.costs[row]:.3f}")
        assert f"costs {reviewed.costs[row]:.3f}" in page.inner_text("#told")


def test_a_phone_shows_the_table_and_the_marks_together(opened, reviewed):
    page = opened(reviewed.to_html(), "phone")
    table, marks = (page.locator(part).bounding_box() for part in ("#table", "#marks"))
    assert marks["y"] + marks["height"] - table["y"] < page.viewport_size["height"]


def swipe(page, across, down):
    """A finger that starts on the chart, through the browser's own touch input."""
    box, screen = page.locator("#chart").bounding_box(), page.context.new_cdp_session(page)
    x, y = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    for step in range(11):
        point = {"x": x + across * step / 10, "y": y + down * step / 10}
        kind = "touchMove" if step else "touchStart"
        screen.send("Input.dispatchTouchEvent", {"type": kind, "touchPoints": [point]})
    screen.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    return 0.5 + across / box["width"]


@pytest.mark.parametrize("touch", [True])
@pytest.mark.parametrize("across", [0, 30])
def test_a_swipe_up_from_the_chart_only_scrolls(opened, game, across):
    page = opened(game.to_html(), "phone")
    page.keyboard.press("PageDown")
    swipe(page, across, -200)
    page.wait_for_function("() => scrollY > 100")
    assert (turn_of(page), page.evaluate("location.hash")) == (10, "#turn=11")
    assert page.input_value("#scrubber") == "10"


@pytest.mark.parametrize("touch", [True])
@pytest.mark.parametrize("across", [0, 100])
def test_a_tap_or_a_sideways_drag_on_the_chart_seeks(opened, game, across):
    page = opened(game.to_html(), "phone")
    share = swipe(page, across, 0)
    page.wait_for_function("() => location.hash")
    assert turn_of(page) == pytest.approx(share * game.turns, abs=2)
    assert page.evaluate("[scrollY, location.hash]") == [0, f"#turn={turn_of(page) + 1}"]


@pytest.mark.parametrize("touch", [True])
@pytest.mark.parametrize("size", ["phone", "small"])
def test_tapping_a_mark_shows_the_table_and_the_probabilities(opened, reviewed, size):
    page = opened(reviewed.to_html(), size)
    for button in ("#marks button", "#pins button", "#mark"):
        page.evaluate("scrollTo(0, 1e5)")
        page.locator(button).first.tap()
        for part in ("#table", "#choices"):
            expect(page.locator(part)).to_be_in_viewport(ratio=0.99)


def test_bars_that_were_not_played_by_are_explained(opened, game):
    shown = replay("champion-v0", "search", rules="three-wars", deterministic=True, reveal=True)
    notes = opened(shown.to_html()).inner_text("#choice")
    assert "The agent always plays its likeliest card" in notes
    assert "The opponent gives no probabilities" in notes
    assert opened(game.to_html()).inner_text("#bar-notes") == ""


def test_the_coachs_value_is_charted(opened, reviewed, game):
    page = opened(reviewed.to_html())
    points = page.get_attribute("#value-line", "d").split()
    drawn = [-float(point.split(",")[1]) for point in points]
    assert drawn == pytest.approx(reviewed.coach_values, abs=0.001)
    seek(page, 40)
    shown = float(page.inner_text("#value").replace("\N{MINUS SIGN}", "-"))
    assert shown == pytest.approx(reviewed.coach_values[40], abs=0.006)
    assert opened(game.to_html()).locator("#value-chart").count() == 0


def test_long_names_stay_distinct_and_every_caption_fits_one_box(opened, reviewed):
    page = opened(reviewed.to_html(), "phone")
    seek(page, 1)
    for part, seeds in (
        (".plate bdi", "21"),
        ("#told bdi", "12"),
        ("h1 bdi", "12"),
        ("#coach", "3"),
    ):
        ends = [name[-6:] for name in page.locator(part).all_inner_texts()]
        assert ends[: len(seeds)] == [f"seed-{seed}" for seed in seeds]
    heights = page.evaluate("""() => frames.map((_, at) => {
        show(at);
        return [byId("captions").offsetHeight, byId("told").scrollHeight];
    })""")
    (box,) = {box for box, _ in heights}
    assert max(text for _, text in heights) < box


@pytest.mark.parametrize("size", ["desktop", "phone", "small"])
@pytest.mark.parametrize("kind", ["usual", "long-names", "crowded", "classic"])
def test_nothing_spills_at_any_width(opened, assert_fits, reviewed, size, kind):
    if kind == "usual":
        shown = replay("saver", "champion-v0", index=2, coach="champion-v0", reveal=True)
    elif kind == "crowded":
        rules = Rules(hand_size=5, face_down=5, repeat_tie="full_war", ranks=8, wars_to_win=3)
        agent = make_agent("random", rules, name="runs/" + "W" * 80)
        shown = replay(agent, "random", rules=rules, coach="saver", reveal=True)
    else:
        shown = replay("random", "random", rules=Rules.classic()) if kind == "classic" else reviewed
    page = opened(shown.to_html(), size)
    seek(page, max(shown.scenes, key=lambda scene: len(scene.laid[0])).turns)
    assert_fits(
        page, ".card, .plate, .took, :is(#controls, #pins) button, select", f"replay-{kind}"
    )
