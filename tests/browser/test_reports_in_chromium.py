"""The benchmark's page and the grade's, at each width and with long names."""

import io
from dataclasses import replace

import pytest
from PIL import Image
from playwright.sync_api import expect

from war_env import SIMPLE, benchmark, grade
from war_env.arena.report_page import benchmark_page, grade_page

SIZES = ["desktop", "phone", "small"]
NAMES = [
    *(f"runs/long-experiment-name/seed-{seed}" for seed in (1, 2)),
    *(f"runs/{rate}/{'very-long-folder/' * 4}agent.npz" for rate in ("slow", "fast")),
    "W" * 70,
    "saver",
]
# Whether both ends of each of an element's lines are on the screen, and not covered.
IN_VIEW = """(all) => all.every((node) => [...node.getClientRects()].every((box) =>
    [box.left + 1, box.right - 1].every((x) =>
        node.contains(document.elementFromPoint(x, (box.top + box.bottom) / 2)))))"""


@pytest.fixture(scope="module")
def result():
    return benchmark(dict(zip(NAMES, SIMPLE, strict=True)), 100)


@pytest.fixture(scope="module")
def grades():
    found = [grade(agent, games=4, rules="three-wars") for agent in ("lowest", "saver")]
    first, *rest = (replace(found[at % 2], agent=name) for at, name in enumerate(NAMES))
    reason = f"agent {first.agent!r} carries a state from turn to turn"
    return [
        replace(first, look_ahead=None, not_asked=reason, strangers_met=("sheds-pairs",)),
        *rest,
    ]


def assert_names_stay_in_view(page, table):
    """With the table scrolled to its far corner, its last row and column still have their names."""
    box = page.locator(f".scroll:has({table})")
    box.evaluate("(box) => { box.scrollIntoView(); box.scrollTo(1e5, 1e5); }")
    last = "tbody tr:last-child"
    for part in (f"{last} th", "thead th:last-child bdi", f"{last} td:last-child"):
        assert box.locator(part).count() == 1
        assert box.locator(part).evaluate_all(IN_VIEW), part


@pytest.mark.parametrize("size", SIZES)
def test_the_benchmark_fits_and_keeps_its_names_in_view(opened, assert_fits, result, size):
    page = opened(benchmark_page(result, "war-env benchmark " + " ".join(NAMES)), size)
    assert_fits(page, "#ratings :is(th, td, circle, text), .scroll, pre", "benchmark")
    dots = [dot.bounding_box()["x"] for dot in page.locator("circle").all()]
    assert dots == sorted(dots, reverse=True)
    assert dots[0] - dots[-1] > 100
    assert page.locator("#ratings th bdi").all_inner_texts() == list(result.ratings)
    for table in ("#scores", "#lengths"):
        for edge in ("thead", "tbody"):
            assert len(set(page.locator(f"{table} {edge} bdi").all_inner_texts())) == len(NAMES)
        assert_names_stay_in_view(page, table)


@pytest.mark.parametrize("size", SIZES)
def test_the_tiers_stand_under_the_points_on_the_first_screen(opened, grades, size):
    page, tiers = opened(grade_page(grades[-1:]), size), grades[-1].tiers
    cells = page.locator("#points .by-tier span")
    for cell, (name, tier) in zip(cells.all(), tiers.items(), strict=True):
        expect(cell).to_be_in_viewport(ratio=1)
        words = cell.inner_text().replace("*", "").split()
        assert words[:2] == [name.title(), f"{tier.score:.1%}"]
        assert ("weakest" in words) == (tier.score == min(it.score for it in tiers.values()))


def test_a_table_says_so_while_it_has_more_to_the_right(opened, result):
    def shows_the_sign(box):
        picture = Image.open(io.BytesIO(box.screenshot())).convert("RGB")
        return picture.getpixel((picture.width - 3, picture.height - 10)) == (0x4A, 0x52, 0x5C)

    box = opened(benchmark_page(result), "phone").locator(".scroll").first
    assert shows_the_sign(box)
    box.evaluate("(box) => box.scrollTo(1e5, 0)")
    assert not shows_the_sign(box)
    assert not shows_the_sign(opened(benchmark_page(result)).locator(".scroll").first)


@pytest.mark.parametrize("size", SIZES)
def test_the_grade_fits_and_keeps_its_names_in_view(opened, assert_fits, grades, size):
    page = opened(grade_page(grades, "war-env grade " + " ".join(NAMES)), size)
    assert_fits(page, "#points :is(th, td, circle, text), .scroll, pre", "grade")
    assert set(page.locator("#points th bdi").all_inner_texts()) == set(NAMES)
    for tier in grades[0].tiers:
        assert len(set(page.locator(f"#{tier} thead bdi").all_inner_texts())) == len(NAMES)
        assert_names_stay_in_view(page, f"#{tier}")
