"""Installs the package in a clean environment, and uses it from a researcher's own folder.

By default it checks a wheel without extras. `--git` installs the last commit by URL instead,
and `--train` goes on to add that extra and run the demo. `--share-kernels` hands what Numba
compiled here to the checkout, whose tests then need not compile it again.
"""

import argparse
import filecmp
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
import zipfile
from collections.abc import Iterator
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
LARGEST_WEIGHTS = 2_000_000
# What earlier builds left would hide a file that pyproject.toml misses.
LEFT_OUT = shutil.ignore_patterns(".*", "__pycache__", "*.egg-info", "build", "dist")


def run(
    command: list[str | Path], folder: Path, keys: str = "", status: int = 0, **variables: str
) -> str:
    print("$", *command, flush=True)
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    done = subprocess.run(
        command, cwd=folder, env=environment | variables, input=keys, text=True, capture_output=True
    )
    if done.returncode != status:
        sys.exit(f"{done.stdout}{done.stderr}\nexit status {done.returncode}, not {status}")
    return done.stdout + done.stderr


def install(python: Path, *words: str | Path) -> None:
    pip = [sys.executable, "-m", "pip", "--python", python, "install", "--no-compile"]
    run([*pip, "--constraint", CHECKOUT / "constraints.txt", *words], python.parent)


def source_files() -> Iterator[Path]:
    """Every file of the package, code or data, by the path that it has once installed."""
    for folder, folders, files in os.walk(CHECKOUT / "war_env", followlinks=True):
        folders[:] = set(folders) - LEFT_OUT(folder, folders)
        for name in set(files) - LEFT_OUT(folder, files):
            yield Path(folder, name).relative_to(CHECKOUT)


def build_wheel(home: Path, python: Path) -> Path:
    """Through an sdist, so that a file which that leaves out is missed here too."""

    def left_out(folder: str, names: list[str]) -> set[str]:
        return LEFT_OUT(folder, names) | ({"runs"} if Path(folder) == CHECKOUT else set())

    source = shutil.copytree(CHECKOUT, home / "source", symlinks=True, ignore=left_out)
    backend = tomllib.loads((source / "pyproject.toml").read_text())["build-system"]["requires"]
    # The environment is empty and stays so, which makes one isolated build of both.
    install(python, "--target", home / "tools", "build", *backend)
    command = [python, "-m", "build", "--no-isolation", "--outdir", home, source]
    run(command, home, PYTHONPATH=str(home / "tools"))
    (wheel,) = home.glob("*.whl")
    check_contents(wheel)
    return wheel


def check_contents(wheel: Path) -> None:
    with zipfile.ZipFile(wheel) as archive:
        sizes = {entry.filename: entry.file_size for entry in archive.infolist()}
    tops = {name.split("/")[0] for name in sizes if ".dist-info/" not in name}
    weights = [size for name, size in sizes.items() if name.endswith(".npz")]
    missing = sorted({file.as_posix() for file in source_files()} - set(sizes))
    assert not missing, f"pyproject.toml's packages or package-data leave out {missing}"
    assert tops == {"war_env"}, f"top-level names: {tops}"
    assert "war_env/py.typed" in sizes
    assert any(name.endswith("/LICENSE") for name in sizes)
    assert weights, "no champion is in the wheel"
    assert max(weights) < LARGEST_WEIGHTS, weights


def match_times(site: Path) -> None:
    """Numba takes a cached kernel only for a source file of the same size and time."""
    for file in source_files():
        if (site / file).is_file() and filecmp.cmp(CHECKOUT / file, site / file, shallow=False):
            shutil.copystat(CHECKOUT / file, site / file)


def share_kernels(site: Path) -> None:
    for index in (site / "war_env").rglob("*.nbi"):
        cache = CHECKOUT / index.parent.relative_to(site)
        if not (cache / index.name).exists():
            cache.mkdir(exist_ok=True)
            for file in (*index.parent.glob(f"{index.stem}.*.nbc"), index):
                shutil.copy(file, cache)


def use_from(project: Path, python: Path) -> None:
    (project / "agents").mkdir(parents=True)
    (project / "agents/__init__.py").write_text("def act(obs, mask): return mask.argmax(1)\n")
    (project / "train.py").write_text("raise SystemExit('the wrong train was imported')\n")
    run([python, shutil.copy(CHECKOUT / ".ci/use_package.py", project)], project)
    war_env, players = python.with_name("war-env"), ["champion", "saver", "agents:act"]
    table = run([war_env, "benchmark", *players, "--games", "20", "--html", "b.html"], project)
    assert all(name in table for name in players), table
    assert "champion" in run([war_env, "play"], project, keys="1\nq\n")
    assert "war-env[train]" in run([war_env, "demo"], project, status=2)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--git", action="store_true")
    parser.add_argument("--train", action="store_true")
    parser.add_argument("--share-kernels", action="store_true")
    args = parser.parse_args()
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # pip is told to write none either
    with tempfile.TemporaryDirectory() as scratch:
        home = Path(scratch)
        venv.create(home / "venv", symlinks=True)
        python, project = home / "venv/bin/python", home / "project"
        (site,) = home.glob("venv/lib/*/site-packages")
        install(python, f"git+{CHECKOUT.as_uri()}" if args.git else build_wheel(home, python))
        match_times(site)
        use_from(project, python)
        if args.share_kernels:
            share_kernels(site)
        if args.train:
            install(python, "war-env[train]")  # the extra of the copy just installed
            demo = [python.with_name("war-env"), "demo", "--steps", "100000", "--games", "100"]
            print(run(demo, project))
    print("The package works.")


if __name__ == "__main__":
    main()
