"""The envs in worker processes, and Numba's cache in awkward places."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from playing import run_python

import war_env
from war_env import Game

pytestmark = pytest.mark.slow

# Dealing is a small kernel, cached in the same way as the large ones.
DEAL = """
import war_env
from war_env.engine import batch

print(war_env.__file__, *war_env.Game(seed=0).hand(0), len(batch.deal_games.stats.cache_hits))
"""


@pytest.fixture
def install(tmp_path):
    """A copy of the package with no cache, which scripts beside it import instead."""
    source = Path(war_env.__file__).parent
    shutil.copytree(source, tmp_path / "war_env", ignore=shutil.ignore_patterns("__pycache__"))
    return tmp_path


def environment(**changes):
    unset = ("NUMBA_CACHE_DIR", "XDG_CACHE_HOME")
    return {name: value for name, value in os.environ.items() if name not in unset} | changes


def dealt_by(install, cache_hits):
    return [str(install / "war_env" / "__init__.py"), *Game(seed=0).hand(0), str(cache_hits)]


def test_the_id_works_in_spawn_and_forkserver_workers(tmp_path):
    script = """
        import gymnasium as gym

        def play(mode, **vector_kwargs):
            env = gym.make_vec("war_env:ArnesonThreeWars-v0", 1, mode, vector_kwargs)
            env.reset(seed=0)
            seen = [env.step([turn % 3])[0].tolist() for turn in range(100)]
            env.close()
            return seen

        if __name__ == "__main__":
            expected = play("sync")
            print([play("async", context=each) == expected for each in ("spawn", "forkserver")])
    """
    assert run_python(script, tmp_path) == "[True, True]\n"


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_workers_forked_after_threaded_steps_go_on_with_the_same_games(tmp_path):
    script = """
        import multiprocessing
        import gymnasium as gym

        env = gym.make_vec("war_env:ArnesonWar-v0", 64, num_threads=2)
        env.reset(seed=0)

        def play(_=None):
            return [env.step([turn % 3] * 64)[0].tolist() for turn in range(20)]

        play()
        with multiprocessing.get_context("fork").Pool(2, maxtasksperchild=1) as pool:
            print(pool.map_async(play, range(2), 1).get(120) == [play()] * 2)
    """
    assert run_python(script, tmp_path) == "True\n"


def test_it_runs_from_a_read_only_install_with_no_home_folder(install):
    # Root ignores permissions, but nobody can make a folder where a file is in the way.
    for module in install.rglob("__init__.py"):
        module.with_name("__pycache__").touch()
    (install / "no_home").touch()
    printed = run_python(DEAL, install, env=environment(HOME=str(install / "no_home")))
    assert printed.split() == dealt_by(install, 0)
    assert not list(install.rglob("*.nbi"))


def test_four_workers_fill_a_cold_cache_that_notices_an_edit_in_another_file(install):
    options = {"cwd": install, "env": environment(), "stdout": subprocess.PIPE, "text": True}
    workers = [subprocess.Popen([sys.executable, "-c", DEAL], **options) for _ in range(4)]
    printed = [worker.communicate(timeout=600)[0].split() for worker in workers]
    assert [each[:-1] for each in printed] == [dealt_by(install, 0)[:-1]] * 4
    assert run_python(DEAL, install, env=environment()).split() == dealt_by(install, 1)

    chance = install / "war_env" / "engine" / "chance.py"
    chance.write_text(chance.read_text().replace("0x9E3779B97F4A7C15", "0x9E3779B97F4A7C17"))
    edited = run_python(DEAL, install, env=environment()).split()
    assert edited[1:-1] != Game(seed=0).hand(0)
