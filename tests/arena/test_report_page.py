"""The grade's page. The benchmark's is tested with its other reports."""

import html
import re
from dataclasses import replace

import pytest

from war_env import InputError, grade
from war_env.arena.report_page import grade_page
from war_env.formats import kind_of

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def grades():
    return [grade(agent, games=6, rules="three-wars") for agent in ("lowest", "cashier")]


def text_of(page):
    return " ".join(html.unescape(re.sub("<[^>]*>", " ", page)).split())


def test_it_gives_every_figure_with_the_best_agent_first(grades):
    page, ranked = grade_page(grades, "war-env grade lowest"), grades[::-1]
    assert ranked[0].points > ranked[1].points
    text = text_of(page).replace("*", "")
    assert "Grade on suite v1: Three wars 6 games a matchup, seed 0" in text
    for rank, each in enumerate(ranked, 1):
        assert (
            f"{rank}. {each.agent} {each.points:.1f} {each.interval[0]:.1f} to "
            f"{each.interval[1]:.1f} {each.worst:.1%} against {each.worst_opponent} "
            f"{each.mean:.1%} {each.limit_share:.1%} {each.look_ahead.score:.1%} "
            f"({each.look_ahead.interval[0]:.1%} to {each.look_ahead.interval[1]:.1%}) in 2 games"
        ) in text
        weakest = min(each.tiers, key=lambda name: each.tiers[name].score)
        assert f"{weakest.title()} {each.tiers[weakest].score:.1%} weakest" in text
    for tier in ranked[0].tiers:
        assert " ".join([tier.title(), *(f"{it.tiers[tier].score:.1%}" for it in ranked)]) in text
    for opponent, match in ranked[0].matchups.items():
        assert f"{opponent} {match.score:.1%} {100 * match.interval[0]:.1f} to" in text
    places = [float(place) for place in re.findall(r'<circle cx="([\d.]+)%"', page)]
    assert places == pytest.approx([each.points for each in ranked], abs=0.01)
    framed = re.findall(r'class="framed" [^>]*title="(.*?):', page)
    assert set(framed) == {f"{each.agent} against {each.worst_opponent}" for each in grades}
    assert text.endswith("war-env grade lowest")
    assert "†" not in text


def test_it_says_what_qualifies_a_grade_and_keeps_that_as_text(grades):
    notes = {"look_ahead": None, "not_asked": "<img src=x>", "strangers_met": ("sheds-pairs",)}
    page = grade_page([replace(grades[0], agent="<script>", **notes)])
    assert "† <script> trained against sheds-pairs" in text_of(page)
    assert "None was played, because <img src=x>." in text_of(page)
    assert not re.search("<(script|img)", page)


def test_its_file_is_known_for_what_it_is(grades, tmp_path):
    (tmp_path / "page").write_text(grade_page(grades), "utf-8")
    assert kind_of(tmp_path / "page") == "a report's or a replay's page"


def test_grades_that_cannot_be_compared_are_refused(grades):
    for mixed in ([], [grades[0], replace(grades[1], seed=1)]):
        with pytest.raises(InputError, match="the same suite, rules, seed and games"):
            grade_page(mixed)
