"""Results in a notebook, in pandas and in LaTeX, and names that stay text in each."""

import html
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import war_env
from war_env import Rules, make_agent
from war_env.arena.tabular import Table
from war_env.errors import MissingExtraError

RULES = Rules(max_turns=20)
NAME = '[x]*<script>$a_b^c$ 5% & #1 {~} \\input{y}|"`--\x1b[2J\n\u202e'


@pytest.fixture(scope="module")
def results():
    agent = make_agent("saver", RULES, name=NAME)
    return {
        "evaluation": war_env.evaluate(agent, "random", 50, rules=RULES),
        "benchmark": war_env.benchmark([agent, "random", "lowest"], 50, rules=RULES),
        "comparison": war_env.compare(
            {NAME: ["saver", "steady"], "lone": "random"}, [agent], 50, rules=RULES
        ),
    }


def score_in(result):
    row = next(row for row in result.rows() if NAME in row.values())
    return row.get("score", row.get("mean_score"))


def test_the_repr_and_every_table_have_the_score(results):
    assert score_in(results["evaluation"]) == results["evaluation"].score
    assert score_in(results["comparison"]) == results["comparison"].methods[NAME].score
    for result in results.values():
        figure = f"{100 * score_in(result):.1f}"
        assert all(
            figure in text for text in (repr(result), result.to_latex(), result._repr_html_())
        )


def test_no_str_or_repr_passes_on_a_control_code(results):
    agent = make_agent("saver", RULES, name=NAME)
    shown = [
        *results.values(),
        results["benchmark"].standings,
        results["benchmark"].matchups,
        results["comparison"].methods[NAME],
        war_env.record(agent, agent, 2, rules=RULES),
        war_env.replay(agent, agent, rules=RULES, coach=agent),
        war_env.simulate(RULES, 2, agents=[agent, agent]),
    ]
    for text in (*map(str, shown), *map(repr, shown)):
        assert text.isprintable()
        assert r"\x1b[2J" in text


def test_a_notebooks_table_shows_a_name_as_typed(results):
    for result in results.values():
        page = result._repr_html_()
        tags = {"table", "caption", "thead", "tbody", "tfoot", "tr", "th", "td", "bdi"}
        assert set(re.findall(r"<(\w+)", page)) == tags
        assert NAME.partition("\x1b")[0] + r"\x1b[2J\n\u202e" in html.unescape(page)


def test_frames_hold_numbers_and_exact_names(results):
    match, rated, compared = (result.to_frame() for result in results.values())
    assert tuple(match.loc[NAME, ["score_low", "score_high"]]) == results["evaluation"].interval
    assert rated["rating"].to_dict() == results["benchmark"].ratings
    assert compared["runs"].to_dict() == {NAME: 2, "lone": 1}
    assert compared["score_low"].isna().tolist() == [False, True]


def test_without_pandas_one_line_says_what_to_install(results, monkeypatch):
    monkeypatch.setitem(sys.modules, "pandas", None)
    with pytest.raises(MissingExtraError, match=r"war-env\[pandas\]"):
        results["evaluation"].to_frame()


def test_latex_escapes_names_and_sets_minus_signs():
    row = Table("", ("a", "b"), [(NAME, "-1.5")]).to_latex().splitlines()[4]
    assert row == (
        r"{[}x{]}{*}\textless{}script\textgreater{}\$a\_b\textasciicircum{}c\$ 5\% \& \#1 "
        r"\{\textasciitilde{}\} \textbackslash{}input\{y\}\textbar{}\texttt{\char34}"
        r"\textasciigrave{}-{}-\textbackslash{}x1b{[}2J\textbackslash{}n\textbackslash{}u202e"
        r" & $-$1.5 \\"
    )


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs LaTeX")
def test_latex_compiles(results, tmp_path):
    tables = "\n".join(table.to_latex() for each in results.values() for table in each.tables())
    start = r"\documentclass{article}\usepackage{booktabs}\begin{document}"
    (tmp_path / "paper.tex").write_text(start + tables + r"\end{document}")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout


def test_the_citation_names_this_release():
    citation = (Path(__file__).parents[2] / "CITATION.cff").read_text()
    assert f"\nversion: {war_env.__version__}\n" in citation
