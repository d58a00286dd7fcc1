"""Running a recipe's module as a program."""

import runpy
import sys


def run_as_script(algo: str) -> None:
    """Become `war-env train --algo ALGO`. It is run by name, since imports point the other way."""
    sys.argv[1:1] = ["train", "--algo", algo]
    runpy.run_module("war_env", run_name="__main__")
