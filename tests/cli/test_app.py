"""The program as a shell runs it: redirection, full disks, signals and the terminal."""

import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from commands import war_env_prints

from war_env import InputError
from war_env.cli.app import COMMANDS

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's devices")

QUICK = "--games", "2", "--rule", "max_turns=3"
WRITERS = [
    "evaluate saver --csv",
    "benchmark saver random --html",
    "compare a=saver,random --latex",
    "record saver random --out",
    "simulate --json",
    "watch saver random --gif",
    "watch saver random --html",
]
# `run` around a command of the test's own, which need not wait for Numba.
PROGRAM = """
import os, signal, sys, time, warnings
from war_env.cli.app import new_app, run
from war_env.files import atomic_write

app = new_app()

@app.command()
def command(word: str):
{}

run(app)
"""


@pytest.fixture(autouse=True)
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def program(*lines):
    return [sys.executable, "-c", PROGRAM.format("".join(f"    {line}\n" for line in lines)), "go"]


def finished(command, **options):
    return subprocess.run(command, **{"stderr": subprocess.PIPE, **options}, text=True, timeout=200)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["/dev/stdout", "log.txt"])
def test_a_log_that_the_output_is_appended_to_keeps_everything(name):
    Path("log.txt").write_text("old\n")
    with Path("log.txt").open("a") as log:
        words = "-m", "war_env", "evaluate", "saver", *QUICK, "--csv", name
        assert finished([sys.executable, *words], stdout=log).returncode == 0
    text = Path("log.txt").read_text()
    assert text.startswith("old\nagent,opponent,score")
    assert "Worst matchup" in text


@pytest.mark.parametrize("command", WRITERS)
@pytest.mark.parametrize(("name", "cause"), [("/dev/full", "No space"), ("x" * 300, "too long")])
def test_a_file_that_cannot_be_written_is_named(command, name, cause):
    with pytest.raises(InputError, match=f"cannot write {name}: .*{cause}"):
        war_env_prints(*command.split(), name, *QUICK)
    assert not list(Path().iterdir())


@pytest.mark.slow
@pytest.mark.parametrize(
    "line", ["print('buffered')", "print('x' * 100_000)", "open('x' * 300)", "bytearray(10**15)"]
)
def test_a_fault_of_the_machine_is_one_line(line):
    with Path("/dev/full").open("w") as full:
        done = finished(program(line), stdout=full)
    assert done.returncode == 2
    assert done.stderr.startswith("Error: ")
    assert done.stderr.count("\n") == 1


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["SIGTERM", "SIGHUP", "SIGINT"])
@pytest.mark.parametrize("stubborn", [False, True])
def test_a_signal_ends_the_program_and_leaves_the_old_file(stop, stubborn):
    Path("out").write_text("old")
    command = program(
        "with atomic_write('out'):",
        "    try:",
        f"        os.kill(os.getpid(), signal.{stop})",
        "        time.sleep(3600)",
        "    finally:",
        f"        time.sleep({3600 * stubborn})",
    )
    number = getattr(signal, stop)
    done = finished(command, preexec_fn=lambda: signal.signal(number, signal.SIG_DFL))
    assert (done.returncode, done.stderr.strip()) == (128 + number, "")
    assert Path("out").read_text() == "old"
    assert stubborn or list(Path().iterdir()) == [Path("out")]


@pytest.mark.slow
def test_nohup_and_the_end_of_a_forked_worker_stop_nothing():
    command = program(
        "import multiprocessing",
        "with multiprocessing.get_context('fork').Pool(1) as pool:",
        "    pool.apply(os.getpid)",
        "    pool.apply_async(time.sleep, [100])",
        "os.kill(os.getpid(), signal.SIGHUP)",
        "time.sleep(1)",
    )
    done = finished(command, preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_IGN))
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_a_warning_is_one_line_of_text():
    done = finished(program(r"warnings.warn('about \x1b[2J')"))
    assert done.stderr == "Warning: about \\x1b[2J\n"


@pytest.mark.slow
def test_compiling_is_announced_on_a_cache_miss_and_on_a_terminal_only(tmp_path):
    command = program(
        "import numpy as np",
        "from war_env.agents.base.sampling import pick_actions",  # the smallest kernel
        "pick_actions(np.ones((1, 1)), np.zeros(1))",
    )

    def said(cache, terminal):
        reader, writer = os.openpty() if terminal else os.pipe()
        cached = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / cache)}
        assert finished(command, stderr=writer, env=cached).returncode == 0
        os.write(writer, b"end")
        with open(reader, "rb", 0) as stream, open(writer, "wb"):  # noqa: PTH123
            text = b""
            while not text.endswith(b"end"):
                text += stream.read(4096)
        return text.count(b"Compiling")

    assert [said("one", True), said("one", True), said("other", False)] == [1, 0, 0]


@pytest.mark.slow
def test_help_lists_every_command_without_importing_numba():
    done = finished(
        [sys.executable, "-X", "importtime", "-m", "war_env", "--help"], stdout=subprocess.PIPE
    )
    assert [name for name in COMMANDS if f"\n  {name} " not in done.stdout] == []
    assert "typer" in done.stderr
    assert "numba" not in done.stderr
