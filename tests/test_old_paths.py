"""Each module of each release imports with its names, and those that were programs still run."""

import importlib
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

RELEASED = {
    f"{file.parent.name}:{module}": (module, names)
    for file in sorted(Path(__file__).with_name("released").glob("*/names.txt"))
    for module, *names in map(str.split, file.read_text().splitlines())
}
RECIPES = ["dqn", "maskable-ppo", "muon-ppo", "ppo", "recurrent-ppo"]


@pytest.mark.parametrize(("path", "names"), RELEASED.values(), ids=RELEASED)
def test_a_released_module_has_its_names(path, names):
    module = importlib.import_module(path)
    assert [name for name in names if not hasattr(module, name)] == []


def test_both_releases_are_listed():
    assert {name.partition(":")[0] for name in RELEASED} >= {"56e6bf5", "f02f2b5"}


def test_a_renamed_module_is_the_new_one():
    import war_env.train.run
    from war_env.train.runs import folder

    assert war_env.train.run is folder
    assert folder.__spec__.name == "war_env.train.runs.folder"


@pytest.fixture
def run_module(monkeypatch):
    """`python -m`, in this process."""

    def run(path, *words):
        monkeypatch.setattr(sys, "argv", [path, *words])
        is_package = hasattr(importlib.import_module(path), "__path__")
        for program in (f"{path}.__main__" if is_package else path, "war_env.__main__"):
            monkeypatch.delitem(sys.modules, program, raising=False)  # so that it is sought anew
        runpy.run_module(path, run_name="__main__")

    return run


@pytest.mark.parametrize(
    ("path", "words"),
    [
        ("war_env", []),
        *(
            (f"war_env.train.{algo.replace('-', '_')}", ["train", "--algo", algo])
            for algo in RECIPES
        ),
    ],
)
def test_a_program_is_still_its_command(path, words, run_module, monkeypatch):
    commands = []
    monkeypatch.setattr("war_env.cli.app.main", lambda: commands.append(sys.argv[1:]))
    run_module(path, "--help")
    assert commands == [[*words, "--help"]]


@pytest.mark.parametrize(("name", "flag"), [("champion", "--out"), ("tune", "--generations")])
def test_a_program_still_has_its_flags(name, flag, run_module, capsys):
    with pytest.raises(SystemExit, match=r"^0$"):
        run_module(f"war_env.train.{name}", "--help")
    assert flag in capsys.readouterr().out


def test_the_study_of_coverage_still_begins(run_module, monkeypatch):
    """It has no --help and takes minutes, so it is stopped at its first line."""
    monkeypatch.setattr("builtins.print", lambda line, **_: sys.exit(line))
    with pytest.raises(SystemExit, match="Model, by games a trial"):
        run_module("war_env.arena.coverage")


@pytest.mark.slow
@pytest.mark.parametrize("name", ["dqn", "ppo"])  # one moved, and a package took the other's place
def test_python_runs_an_old_path(name, tmp_path):
    command = [sys.executable, "-m", f"war_env.train.{name}", "--help"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert f"python -m war_env.train.{name} train" in done.stdout
