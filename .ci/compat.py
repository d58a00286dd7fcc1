"""Runs the tests in environments that CI does not try. Name some, or none for all three.

lowest    every dependency at the lowest version that pyproject.toml declares
newest    the newest Python on which constraints.txt resolves
trainers  the examples for TorchRL and Tianshou
"""

import argparse
import os
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

CHECKOUT = Path(__file__).resolve().parent.parent
TRAINERS = "examples/other_trainers"
TOOLS = ("dev", "browser")  # extras for working on the project, whose bounds promise nothing


def lowest_versions() -> list[str]:
    project = tomllib.loads((CHECKOUT / "pyproject.toml").read_text())["project"]
    extras = [
        needs for name, needs in project["optional-dependencies"].items() if name not in TOOLS
    ]
    declared = [need for needs in (project["dependencies"], *extras) for need in needs]
    return [need.partition(",")[0].replace(">=", "==") for need in declared if ">=" in need]


def passes(name: str, python: str, packages: list[str], tests: list[str]) -> bool:
    print(f"== {name}", flush=True)
    home = CHECKOUT / f".venv-{name}"
    own = str(home / "bin/python")
    steps = [
        [python, "-m", "venv", str(home)],
        [own, "-m", "pip", "install", "--quiet", "--no-compile", *packages],
        [own, "-m", "pytest", "--quiet", "--tb=short", *tests],
    ]
    options = {"cwd": CHECKOUT, "env": os.environ | {"NUMBA_CACHE_DIR": str(home / "numba")}}
    return all(subprocess.run(step, **options).returncode == 0 for step in steps)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("names", nargs="*")
    parser.add_argument("--newest-python", default="python3.14")
    args = parser.parse_args()
    dev, suite = ["--editable", ".[dev]"], ["--numprocesses", "2", "--dist", "worksteal"]
    plans = {
        "lowest": (sys.executable, [*dev, *lowest_versions()], suite),
        "newest": (args.newest_python, [*dev, "--constraint", "constraints.txt"], suite),
        "trainers": (
            sys.executable,
            ["--editable", ".", "--requirement", f"{TRAINERS}/requirements.txt"],
            [TRAINERS],
        ),
    }
    names = args.names or list(plans)
    if unknown := set(names) - set(plans):
        parser.error(f"no such environment: {', '.join(sorted(unknown))}")
    if "newest" in names and not shutil.which(args.newest_python):
        parser.error(f"{args.newest_python} is not installed: use make compat NEWEST_PYTHON=PATH")
    failed = [name for name in names if not passes(name, *plans[name])]
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


if __name__ == "__main__":
    main()
