"""The manual's code runs, its links lead somewhere, and its commands and tables are real.

`python` and `bash` blocks are run. Fence what must not run as `console` or `text`.
"""

import dataclasses
import importlib.util
import os
import pkgutil
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
import typer
from commands import war_env_prints

import war_env
from war_env import Rules
from war_env.agents.loading import BUILT_IN
from war_env.cli.app import app
from war_env.engine import layout as spec

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)

COMMAND = re.compile(r"war-env [\w =./:-]+")  # with nothing for a shell to do


def blocks(text, *languages):
    return [
        (found[1], text.count("\n", 0, found.start(2)), textwrap.dedent(found[2]))
        for found in FENCE.finditer(text)
        if found[1] in languages
    ]


def run_page(page):
    """A page's blocks share their names and files. They run here, since torch is slow to import."""
    names = {"__name__": "__main__"}
    for language, line, code in blocks(page.read_text(), "python", "bash"):
        if language == "python":
            exec(compile("\n" * line + code, page, "exec"), names)
        elif all(map(COMMAND.fullmatch, code.splitlines())):
            for command in code.splitlines():
                war_env_prints(*command.split()[1:])
        else:
            subprocess.run(["bash", "-ec", code], stdin=subprocess.DEVNULL, check=True)


@pytest.fixture
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("SDL_VIDEODRIVER", "dummy")


def anchors(page):
    headings = re.findall(r"^#+ (.*)", FENCE.sub("", page.read_text()), re.MULTILINE)
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


def broken_links(page):
    prose, broken = FENCE.sub("", page.read_text()), []
    for link in re.findall(r'(?:\]\(|src="|href=")([^)"\s]+)', prose):
        if not re.match(r"\w+:", link):
            file, _, anchor = link.partition("#")
            target = page.parent / file if file else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(link)
    return broken


def unknown_words(text):
    """The subcommands and flags that `war-env` lacks, in unrun blocks and in inline code."""
    program, unknown = typer.main.get_command(app), []
    code = [body.replace("\\\n", " ") for *_, body in blocks(text, "console", "text", "")]
    code += re.findall(r"`([^`\n]+)`", FENCE.sub("", text))
    pattern = r"(?:^|\$ |&& |\| )(?:\S*bin/)?war-env +([a-z-][^|&;#>\n]*)"
    for line in re.findall(pattern, "\n".join(code), re.MULTILINE):
        name = line.split()[0]
        command = program if name.startswith("-") else program.commands.get(name)
        if command is None:
            unknown.append(name)
            continue
        flags = {flag for each in command.params for flag in (*each.opts, *each.secondary_opts)}
        used = re.findall(r"(?<![\w-])--[\w-]+", line)
        unknown += [flag for flag in used if flag not in {*flags, "--help"}]
    return unknown


def table_after(page, heading):
    """The cells of the first table under a heading, without its head."""
    section = (ROOT / "docs" / page).read_text().partition(f"# {heading}\n")[2]
    lines = re.search(r"(^\|.*\n)+", section, re.MULTILINE)[0].splitlines()
    return [[cell.strip(" `") for cell in line.split("|")[1:-1]] for line in lines[2:]]


def each_of(pages):
    return pytest.mark.parametrize("page", pages, ids=lambda page: page.name)


@pytest.mark.slow
@pytest.mark.usefixtures("in_a_new_folder")
@each_of([page for page in PAGES if blocks(page.read_text(), "python", "bash")])
def test_the_code_runs(page):
    run_page(page)


@each_of(PAGES)
def test_the_links_resolve(page):
    assert broken_links(page) == []


@each_of(PAGES)
def test_the_commands_that_are_not_run_exist(page):
    assert unknown_words(page.read_text()) == []


@each_of(PAGES)
def test_no_block_escapes_under_another_name(page):
    assert blocks(page.read_text(), "py", "python3", "pycon", "sh", "shell") == []


@pytest.mark.usefixtures("in_a_new_folder")
def test_these_checks_catch_a_faulty_page(tmp_path):
    page = tmp_path / "page.md"
    start = "# Title\n[a](#title) [b](#gone) ![c](gone.png) `war-env fly`\n```python\nx = 1\n```\n"
    page.write_text(start + "```console\n$ war-env train --out runs \\\n  --warp 9\n```\n")
    assert broken_links(page) == ["#gone", "gone.png"]
    assert unknown_words(page.read_text()) == ["--warp", "fly"]
    page.write_text(f"{start}```python\nx\n```\n")
    run_page(page)
    for block, error in [
        ("python\nsys", NameError),
        ("bash\nfalse\n:", subprocess.CalledProcessError),
        ("bash\nwar-env agents\nwar-env agents --warp", AssertionError),
    ]:
        page.write_text(f"{start}```{block}\n```\n")
        with pytest.raises(error):
            run_page(page)


@pytest.mark.parametrize("kind", spec.KINDS)
def test_the_index_tables_match_the_observation(kind):
    parts = [name for name, part in spec.KINDS.items() if spec.KINDS[kind].begins_with(part)]
    rows = [row for name in parts for row in table_after("envs.md", f"The {name} part")]
    assert [row[:2] for row in rows] == [
        ["-".join(map(str, sorted({span.start, span.stop - 1}))), name]
        for name, span in spec.fields(Rules(), kind).items()
    ]
    assert f"{spec.observation_size(Rules(), kind)} values" in (ROOT / "docs/envs.md").read_text()


def test_the_table_of_rules_matches_the_defaults():
    games = Rules(), Rules.three_wars(), Rules.classic()
    assert [row[:4] for row in table_after("rules.md", "Settings")] == [
        [field.name, *(repr(getattr(rules, field.name)).replace("'", '"') for rules in games)]
        for field in dataclasses.fields(Rules)
    ]


def test_every_built_in_agent_is_listed():
    assert [row[0] for row in table_after("agents.md", "Built-in agents")] == list(BUILT_IN)


def listed_api():
    rows = table_after("api.md", "Names")
    return {(module, name) for module, names, _ in rows for name in names.split("`, `")}


@pytest.mark.slow
def test_the_api_page_lists_real_names_and_all_of_the_roots():
    listed = listed_api()
    assert [each for each in listed if not hasattr(importlib.import_module(each[0]), each[1])] == []
    assert {name for module, name in listed if module == "war_env"} == set(war_env.__all__)


def test_each_path_on_the_api_page_is_a_file_at_that_path():
    for module in {module for module, _ in listed_api()}:
        path = ROOT.joinpath(*module.split("."))
        assert path.with_suffix(".py").is_file() or (path / "__init__.py").is_file(), module


@each_of([*PAGES, *sorted((ROOT / "examples").rglob("*.py"))])
def test_whatever_the_manual_and_the_examples_name_is_on_the_api_page(page):
    text, listed = page.read_text(), listed_api()
    imports = re.findall(r"from (war_env[\w.]*) import ([\w, ]+)", text)
    named = {(module, name.strip()) for module, names in imports for name in names.split(",")}
    for dotted in re.findall(r"\bwar_env(?:\.\w+)+", text):
        module, *parts = dotted.split(".")
        while parts and is_module(f"{module}.{parts[0]}"):
            module += f".{parts.pop(0)}"
        named |= {(module, name) for name in parts[:1]}
    assert named - listed == set()


def is_module(name):
    try:
        return importlib.util.find_spec(name) is not None
    except ModuleNotFoundError:
        return False


@pytest.mark.slow
def test_the_table_of_limits_has_every_limit():
    listed = {row[2]: int(row[1].replace(",", "")) for row in table_after("api.md", "Limits")}
    found = {
        f"{module.name.removeprefix('war_env.')}.{name}": getattr(
            importlib.import_module(module.name), name
        )
        for module in pkgutil.walk_packages(war_env.__path__, "war_env.")
        if module.name != "war_env.engine.rules"  # those are in the table of rules
        for name in re.findall(
            r"^(MAX_\w+) =", Path(importlib.util.find_spec(module.name).origin).read_text(), re.M
        )
    }
    assert listed == found


def test_the_readme_lists_every_page():
    listed = re.findall(r"^\| \[.*?\]\((docs/[\w-]+\.md)\)", PAGES[0].read_text(), re.M)
    assert sorted(ROOT / page for page in listed) == PAGES[2:]


def test_the_pages_that_the_source_names_exist():
    sources = [
        path for top in ("war_env", "agents", "train") for path in (ROOT / top).rglob("*.py")
    ]
    named = {page for path in sources for page in re.findall(r"docs/\w+\.md", path.read_text())}
    assert named
    assert [page for page in named if not (ROOT / page).exists()] == []


def test_the_files_and_targets_on_the_architecture_page_exist():
    text = (ROOT / "docs/architecture.md").read_text()
    tops = "war_env", "agents", "train", "tests", "benchmarks", ".ci"
    paths = [path for top in tops for path in (ROOT / top, *(ROOT / top).rglob("*"))]
    named = re.findall(r"`([\w./]+(?:\.py|\.toml|/))[` ]", text)
    targets = re.findall(r"[$`] ?make ([\w-]+)", text)
    assert named
    assert targets
    endings = {"/".join(path.parts[-depth:]) for path in paths for depth in range(1, 6)}
    assert [name for name in named if name.rstrip("/") not in endings] == []
    assert set(targets) <= set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M))
