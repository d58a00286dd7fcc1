"""The replay page in headless Chromium. `make browser-test` runs these.

With SCREENSHOTS set to a folder, the layout tests leave their pictures there.
"""

import os
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import sync_playwright

from war_env import Rules, make_agent, replay
from war_env.drawing.account import card_label, cards_owned, result_account, turn_account

DESKTOP, PHONE, SMALL_PHONE = (1200, 860), (390, 844), (320, 568)
OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-quic",
    "--disable-sync",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


@pytest.fixture(scope="module")
def browser():
    program = shutil.which(os.environ.get("CHROMIUM", "chromium"))
    assert program, "install Chromium, or set CHROMIUM to its path"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=OFFLINE)


@pytest.fixture
def opened(browser, tmp_path):
    """Opens a replay, and fails the test if its page raises, complains or asks for anything."""
    page, faults, file = browser.new_page(), [], tmp_path / "replay.html"
    page.on("pageerror", faults.append)
    page.on("console", faults.append)
    page.on("dialog", lambda dialog: (faults.append(dialog), dialog.dismiss()))
    page.on("request", lambda request: request.url == file.as_uri() or faults.append(request))

    def open_page(html, size=DESKTOP):
        file.write_text(html, "utf-8")
        page.set_viewport_size(dict(zip(("width", "height"), size, strict=True)))
        page.goto(file.as_uri())
        return page

    yield open_page
    page.close()
    assert faults == []


@pytest.fixture(scope="module")
def game():
    """From seat 1, so that a mix-up of seats and sides shows."""
    return replay("champion-v0", "saver", index=1, coach="steady")


def turn_of(page):
    return int(re.match(r"Turn ([\d,]+)", page.inner_text("#clock"))[1].replace(",", ""))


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
        assert page.inner_text("#told").startswith(" ".join(turn_account(scene, game.names)))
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


def test_every_control_is_reached_by_tab_and_worked_by_enter(opened, game):
    page, reached = opened(game.to_html()), []
    for _ in range(7):
        page.keyboard.press("Tab")
        reached.append(page.evaluate("document.activeElement.id"))
    assert reached == ["scrubber", "back", "play", "forward", "war", "speed", ""]
    assert len(game.disagreements) == 10
    for mark in sorted(game.disagreements):
        page.keyboard.press("Enter")
        assert turn_of(page) == mark
        page.keyboard.press("Tab")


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
    page.locator("#pins button").last.click()
    assert turn_of(page) == max(game.disagreements)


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
    seek(page, 1)
    assert page.title() == page.inner_text("h1") == f"{names[0]} against {names[1]}"
    assert page.inner_text("#told").startswith(f"{names[0]} played")
    assert f", {names[1]} played" in page.inner_text("#told")
    assert page.inner_text("#coach") == names[2]
    assert page.locator("img, [onclick]").count() == 0


def test_a_notebook_gets_the_same_page_in_a_frame(opened, game):
    frame = opened(game._repr_html_()).frame_locator("iframe")
    frame.locator("#forward").click()
    assert frame.locator("#clock").inner_text() == "Turn 1 of 1,000"


@pytest.mark.parametrize("size", [DESKTOP, PHONE, SMALL_PHONE], ids=["desktop", "phone", "small"])
@pytest.mark.parametrize("kind", ["usual", "crowded", "classic"])
def test_nothing_spills_at_any_width(opened, size, kind):
    if kind == "usual":
        shown = replay("saver", "champion-v0", index=2, coach="champion-v0", reveal=True)
    elif kind == "crowded":
        rules = Rules(hand_size=5, face_down=5, repeat_tie="full_war", ranks=8, wars_to_win=3)
        agent = make_agent("random", rules, name="runs/" + "W" * 80)
        shown = replay(agent, "random", rules=rules, coach="saver", reveal=True)
    else:
        shown = replay("random", "random", rules=Rules.classic())
    page = opened(shown.to_html(), size)
    seek(page, max(shown.scenes, key=lambda scene: len(scene.laid[0])).turns)
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=Path(folder, f"{kind}-{size[0]}.png"), full_page=True)
    assert page.evaluate("document.documentElement.scrollWidth") <= size[0]
    for part in page.locator(".card, .plate, .took, button, select").all():
        box = part.bounding_box()
        assert 0 <= box["x"] <= box["x"] + box["width"] <= size[0]
