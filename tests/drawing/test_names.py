import re

import pytest
from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from war_env.drawing.names import short_names

RUNS = "runs/long-experiment-name"


@pytest.mark.parametrize(
    ("names", "wanted"),
    [
        (["saver", "champion-v1"], ["saver", "champion-v1"]),
        ([f"{RUNS}/seed-1", f"{RUNS}/seed-2"], ["…name/seed-1", "…name/seed-2"]),
        ([f"{RUNS}/agent.npz", "saver"], ["…name/agent.npz", "saver"]),
        ([f"{RUNS}/seed-{n}/agent.npz" for n in (1, 2)], ["…seed-1/…npz", "…seed-2/…npz"]),
        ([f"{n}/{RUNS}" for n in ("old", "new")], ["old…name", "new…name"]),
        ([f"{RUNS}/seed-1"] * 2, ["…name/seed-1"] * 2),
        (["a\n", "a\\n"], ["a\\n (2)", "a\\n"]),
    ],
)
def test_a_name_keeps_what_tells_it_from_the_others(names, wanted):
    assert short_names(names, 16) == wanted


def test_a_grid_keeps_both_of_its_differences():
    grid = [(rate, seed) for rate in ("0.01", "0.02") for seed in ("-1", "-2")]
    names = [f"runs/lr={rate}/long-experiment-name/seed{seed}/agent.npz" for rate, seed in grid]
    for short, (rate, seed) in zip(short_names(names, 16), grid, strict=True):
        assert rate in short
        assert seed in short


@pytest.mark.parametrize("width", range(10, 30))
def test_a_number_is_never_cut(width):
    steps = "100000", "1000000", "10000000", "2.5e-05"
    for ending in ("", "/agent.npz"):
        names = [f"runs/long-experiment/steps-{count}{ending}" for count in steps]
        for short, count in zip(short_names(names, width + 2), steps, strict=True):
            assert re.findall(r"\d[\d.e-]*", short) == [count]
            assert not re.search(r"\d…|…\d", short)


@pytest.mark.parametrize("width", range(13, 30))
def test_every_part_that_differs_is_kept(width):
    runs = ("ppo", "seed-1"), ("dqn", "seed-2")
    names = [f"runs/{algo}-with-attention-baseline/{seed}" for algo, seed in runs]
    for short, parts in zip(short_names([*names, "saver"], width), runs, strict=False):
        assert all(part in short for part in parts)


@given(st.lists(st.text("ab1/…強\n", max_size=30), max_size=8), st.integers(8, 20))
def test_any_names_fit_and_stay_distinct(names, width):
    names += [name + "x" * width for name in names]
    short = short_names(names, width)
    assert len(set(short)) == len(set(names)) == len(set(zip(names, short, strict=True)))
    assert all(cell_len(name) <= width and name.isprintable() for name in short)
