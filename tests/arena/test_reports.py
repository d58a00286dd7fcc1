"""Reports fit their medium, agree with the result, and keep names as text."""

import csv
import io
import json
import re
from dataclasses import replace
from html.parser import HTMLParser

import pytest
from rich.cells import cell_len

import war_env
from war_env import Rules, benchmark
from war_env.arena.report_data import benchmark_data, to_csv, to_json
from war_env.arena.report_page import benchmark_page
from war_env.arena.report_text import benchmark_text, evaluation_text, simulation_text
from war_env.arena.tabular import Table

AWKWARD = [
    "[bold]x[/] :smile:",
    "<script>alert(1)</script>",
    '" onclick="x',
    "{{ 7 * 7 }}",
    "\x1b[2Jwipe\nline\u202e",
    "=1+1",
    " @SUM(A1)",
    "a;-2+3",
    "runs/" + "very-long-folder/" * 8 + "agent.npz",
    "強化学習" * 12,
]


def named(names, games=20):
    agents = {name: war_env.SIMPLE[index % 6] for index, name in enumerate(names)}
    return benchmark(agents, games, rules={"max_turns": 60})


@pytest.fixture(scope="module")
def awkward():
    return named(AWKWARD)


@pytest.fixture(scope="module")
def plain():
    return benchmark(["saver", "lowest", "steady"], 400, 5)


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.texts = [], set(), []
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.attributes.update(name for name, _ in attrs)

    def handle_data(self, data):
        self.texts.append(data)


@pytest.mark.parametrize("count", [2, 7, 10, 13])
def test_terminal_reports_fit_80_columns_and_cut_no_number(count):
    result = named([*AWKWARD[::-1], "a", "b", "c"][:count])
    text = benchmark_text(result)
    matches = [match for match in result.matchups.values() if match.agent == result.names[0]]
    for line in f"{text}\n{evaluation_text(matches)}".split("\n"):
        assert cell_len(line) <= 80
        assert line.isprintable()
    assert len(re.findall(r"±\d+(\.\d)?(?= |$)", text, re.MULTILINE)) == count * (count - 1)


def test_the_terminal_shows_markup_and_control_codes_as_typed(awkward):
    text = benchmark_text(awkward)
    assert "[bold]x[/] :smile:" in text
    assert r"\x1b[2Jwipe\nline" in text


def test_the_terminal_shows_scores_intervals_and_limit_shares(plain):
    text = benchmark_text(plain)
    slow, quick = plain.matchups["saver", "lowest"], plain.matchups["saver", "steady"]
    assert quick.limit_share < 0.1 < slow.limit_share
    scores, shares = re.findall(r"^1 +saver +(\S+) +(\S+)$", text, re.MULTILINE)
    assert scores == (f"{100 * quick.score:.1f}", f"{100 * slow.score:.1f}*")
    assert shares == (f"{100 * quick.limit_share:.1f}", f"{100 * slow.limit_share:.1f}*")
    margin = float(re.search(r"±(\d+\.\d)", text)[1]) / 100
    assert margin == pytest.approx(quick.score - quick.interval[0] + 0.0005, abs=0.0005)
    assert "{:+.0f} to {:+.0f}".format(*plain.standings[0].rating_interval) in text
    assert "{:.1%} to {:.1%}".format(*quick.interval) in evaluation_text([quick])


def test_stars_and_bars_leave_their_columns_in_line():
    lines = Table("", ("", "Share"), [("a", "20.5*"), ("b", "3.0")]).to_text().splitlines()
    assert lines[1].index(".") == lines[2].index(".")
    text = simulation_text(war_env.simulate("classic", 200))
    assert len({line.index("█") for line in text.splitlines() if "█" in line}) == 1


def test_every_report_points_out_a_cycle(plain):
    result = replace(plain, cycles=(("saver", "lowest", "steady"),))
    sentence = "saver beats lowest beats steady beats saver"
    assert sentence in benchmark_text(result)
    assert sentence in Page(benchmark_page(result)).texts
    assert benchmark_data(result)["cycles"] == [["saver", "lowest", "steady"]]
    assert sentence not in benchmark_text(plain)


def test_json_is_enough_to_repeat_the_run(plain):
    data = json.loads(to_json(benchmark_data(plain)))
    assert (data["format"], data["version"]) == (1, war_env.__version__)
    assert benchmark(data["agents"], data["games"], data["seed"], Rules(**data["rules"])) == plain


def test_json_keeps_names_exactly(awkward):
    assert json.loads(to_json(benchmark_data(awkward)))["agents"] == AWKWARD


def test_each_csv_row_stands_alone(plain):
    rows = list(csv.DictReader(io.StringIO(to_csv(benchmark_data(plain)))))
    assert len(rows) == 6
    for row in rows:
        match = plain.matchups[row["agent"], row["opponent"]]
        metrics = [float(row[name]) for name in ("score", "score_low", "score_high", "rating")]
        assert metrics == [match.score, *match.interval, plain.ratings[match.agent]]
        assert Rules(**json.loads(row["rules"])) == plain.rules
        assert (row["seed"], row["games"], row["version"]) == ("5", "400", war_env.__version__)


@pytest.mark.parametrize("delimiter", ",;")
def test_no_csv_cell_is_a_formula(awkward, delimiter):
    text = to_csv(benchmark_data(awkward, {"command": "war-env benchmark 'a;=2'"}))
    rows = list(csv.reader(io.StringIO(text), delimiter=delimiter))
    assert len(rows) == 91
    suspects = [cell for row in rows for cell in row if cell.lstrip().startswith(tuple("=+-@"))]
    assert all(re.fullmatch(r"-[\d.]+", cell) for cell in suspects)
    assert "'=1+1" in text


def test_the_page_is_self_contained_and_names_add_no_markup(awkward):
    page = Page(benchmark_page(awkward, "war-env benchmark '<b>'"))
    harmless = Page(benchmark_page(named("abcdefghij"), "war-env benchmark b"))
    assert (page.tags, page.attributes) == (harmless.tags, harmless.attributes)
    assert not {"script", "link", "img"} & set(page.tags)
    assert not {"src", "href"} & page.attributes
    assert set(AWKWARD[:4]) <= set(page.texts)
    assert "\u202e" not in "".join(page.texts)


def test_the_page_stars_a_worst_matchup_that_the_limit_scored_and_explains_it(plain):
    texts = " ".join("".join(Page(benchmark_page(plain)).texts).split())
    worst = [plain.matchups[each.name, each.worst_opponent] for each in plain.standings]
    stars = ["*" * (match.limit_share > 0.1) for match in worst]
    assert set(stars) == {"", "*"}
    for match, star in zip(worst, stars, strict=True):
        assert f"{match.score:.1%}{star} against {match.opponent}" in texts
    assert "At limit is the share of an agent's games that reached the limit of 1,000" in texts


def test_the_page_draws_ratings_to_scale(plain):
    html = benchmark_page(plain)
    places = [float(place) for place in re.findall(r'<circle cx="([\d.]+)%"', html)]
    ticks = [(float(x), int(elo)) for x, elo in re.findall(r'<text x="([\d.]+)%".*>(.+)<', html)]
    (left, least), (right, most) = ticks[0], ticks[-1]
    drawn = [least + (most - least) * (place - left) / (right - left) for place in places]
    assert drawn == pytest.approx(list(plain.ratings.values()), abs=0.5)
    match = plain.matchups["saver", "lowest"]
    assert {f"{match.score:.1%}*", f"{match.mean_turns:,.0f}"} <= set(Page(html).texts)


def test_no_report_cuts_a_number_and_a_worst_matchup_gives_its_row():
    result = named([f"runs/long-experiments/steps-{10**power}" for power in (5, 6, 7)])
    page = "".join(Page(benchmark_page(result)).texts)
    for text in (benchmark_text(result), page):
        counts = re.findall(r"(?:steps-|…-)(\d+)(.?)", text)
        assert {count for count, _ in counts} == {"100000", "1000000", "10000000"}
        assert "…" not in {after for _, after in counts}
    rows = [list(result.ratings).index(each.worst_opponent) + 1 for each in result.standings]
    assert list(map(int, re.findall(r"against \S+ \(#(\d)\)", page))) == rows


def test_a_matrix_keeps_what_tells_long_names_apart():
    names = [f"runs/long-experiment-name/seed-{seed}/agent.npz" for seed in (1, 2)]
    result = war_env.benchmark(dict.fromkeys(names, "saver"), 2, rules="tiny")
    matrix = benchmark_text(result).partition("Score of the row")[2]
    assert "seed-1" in matrix
    assert "seed-2" in matrix
