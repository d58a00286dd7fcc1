"""Each module of the released main imports, with the functions and classes that it had."""

import importlib
from pathlib import Path

import pytest

LINES = (Path(__file__).parent / "released" / "names.txt").read_text().splitlines()
RELEASED = {module: names for module, *names in map(str.split, LINES)}


@pytest.mark.parametrize("path", RELEASED)
def test_a_released_module_has_its_names(path):
    module = importlib.import_module(path)
    assert [name for name in RELEASED[path] if not hasattr(module, name)] == []


def test_a_renamed_module_is_the_new_one():
    import war_env.train.run
    from war_env.train.runs import folder

    assert war_env.train.run is folder
    assert folder.__spec__.name == "war_env.train.runs.folder"
