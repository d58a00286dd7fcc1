"""`war-env grade`, and `compare --suite`."""

import csv
import json
import shlex
from pathlib import Path

import pytest
from commands import war_env_prints

import war_env
from war_env import AgentError, InputError

SHORT = ["--game", "three-wars", "--games", 4]


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def report(name):
    return json.loads(Path(name).read_text())


@pytest.mark.slow
def test_an_agent_gets_the_same_grade_alone_and_beside_others():
    files = ["--json", "g.json", "--csv", "g.csv", "--latex", "g.tex", "--html", "g.html"]
    printed = war_env_prints("grade", "saver", "random", "saver", *SHORT, *files)
    alone = war_env.grade("random", games=4, rules="three-wars")
    data = report("g.json")
    assert (data["kind"], data["suite"], len(data["grades"])) == ("grade", "v1", 2)
    assert data["grades"][1]["points"] == alone.points
    assert data["grades"][1]["interval"] == list(alone.interval)
    assert str(alone) in printed
    assert max(map(len, printed.splitlines())) <= 80
    assert f"random & {alone.points:.1f} (" in Path("g.tex").read_text()
    assert f"{alone.points:.1f}" in Path("g.html").read_text("utf-8")
    rows = list(csv.DictReader(Path("g.csv").read_text().splitlines()))
    assert [
        (row["opponent"], float(row["points"])) for row in rows if row["agent"] == "random"
    ] == [(name, alone.points) for name in alone.matchups]


@pytest.mark.slow
@pytest.mark.parametrize("words", [["grade", "steady"], ["compare", "steady", "--suite", "v1"]])
def test_a_report_is_made_again_by_its_command(words):
    printed = war_env_prints(*words, *SHORT, "--seed", 2, "--json", "first.json")
    assert "suite v1" in printed
    again = shlex.split(report("first.json")["options"]["command"])[1:]
    war_env_prints(*again, "--json", "second.json")
    assert report("second.json") == report("first.json")


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("grade saver --suite v0", "suite must be one of v1"),
        ("grade champion --game classic", "no suite.*war-env benchmark"),
        ("grade champion --rule face_down=1", "no suite.*war-env benchmark"),
        ("grade saver nobody", "unknown agent 'nobody'"),
        ("compare champion --suite v1 --game tiny", "no suite.*war-env benchmark"),
        ("compare saver --suite v1 --against saver", "--suite or --against, not both"),
    ],
)
def test_bad_input_is_refused(line, words):
    with pytest.raises(InputError, match=words):
        war_env_prints(*line.split())


def test_a_report_never_replaces_the_record_of_the_run_that_it_grades():
    Path("run").mkdir()
    Path("run/run.json").write_text("{}")
    with pytest.raises(InputError, match="already uses that file"):
        war_env_prints("grade", "run", "--json", "run/run.json")


@pytest.mark.slow
def test_an_agent_that_fails_leaves_the_reports_as_they_were():
    Path("g.json").write_text("earlier")
    files = ["--json", "g.json", "--csv", "g.csv"]
    with pytest.raises(AgentError, match="game 0 of 'operator:neg' against 'random'"):
        war_env_prints("grade", "saver", "operator:neg", *SHORT, *files)
    assert {path.name: path.read_text() for path in Path().iterdir()} == {"g.json": "earlier"}
