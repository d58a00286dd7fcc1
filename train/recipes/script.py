"""Running a recipe's module as a program."""

import runpy
import sys


def run_as_script(algo: str) -> None:
    """Become `war-env train --algo ALGO`. It is run by name, since imports point the other way."""
    sys.argv[1:1] = ["train", "--algo", algo]
    runpy.run_module("war_env", run_name="__main__")


if __name__ == "__main__":  # as `war_env.train.RECIPE`, by way of old_paths.toml
    run_as_script(__spec__.name.split(".")[2].replace("_", "-"))
