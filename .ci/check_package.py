"""Installs the package in a clean environment, and uses it from a researcher's own folder.

By default it checks a wheel without extras. `--git` installs the last commit by URL instead,
and `--train` goes on to add that extra and run the demo.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import venv
import zipfile
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LARGEST_WEIGHTS = 2_000_000

USE_THE_ENVS = """
import importlib.util, gymnasium, war_env
assert importlib.util.find_spec("torch") is None, "torch came in without its extra"
assert "site-packages" in war_env.__file__, war_env.__file__
for name in ("ArnesonWar-v0", "ArnesonThreeWars-v0"):
    env = gymnasium.make(f"war_env:{name}", opponent="champion", render_mode="rgb_array")
    env.reset(seed=0)
    env.step(0)
    assert env.render().ndim == 3
"""


def build_wheel(folder: Path) -> Path:
    """Through an sdist, so that a file which that leaves out is missed here too."""
    command = [sys.executable, "-m", "build", "--outdir", folder, CHECKOUT]
    run(command, folder)
    (wheel,) = folder.glob("*.whl")
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    tops = {name.split("/")[0] for name in sizes if ".dist-info/" not in name}
    weights = [size for name, size in sizes.items() if name.endswith(".npz")]
    assert tops == {"war_env"}, f"top-level names: {tops}"
    assert "war_env/py.typed" in sizes
    assert any(name.endswith("/LICENSE") for name in sizes)
    assert weights, "no champion is in the wheel"
    assert max(weights) < LARGEST_WEIGHTS, weights
    return wheel


def run(command: list[str | Path], folder: Path, keys: str = "", status: int = 0) -> str:
    print("$", *(str(word).strip().splitlines()[0] for word in command), flush=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=environment, input=keys, text=True, capture_output=True
    )
    if done.returncode != status:
        sys.exit(f"{done.stdout}{done.stderr}\nexit status {done.returncode}, not {status}")
    return done.stdout + done.stderr


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true")
    parser.add_argument("--train", action="store_true")
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        source = f"git+{CHECKOUT.as_uri()}" if args.git else build_wheel(home).as_uri()
        venv.create(home / "venv", with_pip=True)
        python, war_env = home / "venv/bin/python", home / "venv/bin/war-env"
        install = [python, "-m", "pip", "install", "--constraint", CHECKOUT / "constraints.txt"]
        run([*install, source], home)

        project = home / "project"
        (project / "agents").mkdir(parents=True)
        (project / "agents/__init__.py").write_text("def act(obs, mask): return mask.argmax(1)\n")
        (project / "train.py").write_text("raise SystemExit('the wrong train was imported')\n")
        run([python, "-c", USE_THE_ENVS], project)
        players = ["champion", "saver", "agents:act"]
        table = run([war_env, "benchmark", *players, "--games", "20", "--html", "b.html"], project)
        assert all(name in table for name in players), table
        assert "champion" in run([war_env, "play"], project, keys="1\nq\n")
        assert "war-env[train]" in run([war_env, "demo"], project, status=2)
        if args.train:
            run([*install, "war-env[train]"], home)  # the extra of the copy just installed
            print(run([war_env, "demo", "--steps", "100000", "--games", "100"], project))
    print("The package works.")


if __name__ == "__main__":
    main()
