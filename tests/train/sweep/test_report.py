"""A sweep's table and plot."""

import io
from dataclasses import asdict

from war_env import Rules
from war_env.train.sweep.report import sweep_figure, sweep_text

AWKWARD = "[red]$\\nope$\x1b[2J" + "long/" * 20


def setting(label, opponent):
    spread = {"mean": 0.625, "std": 0.05, "min": 0.5, "max": 0.75}
    return {
        "label": label,
        "settings": {"rules": asdict(Rules())},
        "scores": {opponent: spread},
        **dict.fromkeys(("mean_score", "worst_score", "limit_share"), spread),
        "curve": [{"steps": steps, "scores": {opponent: spread}} for steps in (10, 20)],
        "runs": [{}, {}],
        "failures": [],
    }


def test_many_settings_and_awkward_names_fit_80_columns_as_text():
    settings = [setting(f"ppo opponents={AWKWARD}{number}", AWKWARD) for number in range(9)]
    text = sweep_text({"games": 10, "settings": settings})
    assert max(map(len, text.splitlines())) <= 80
    assert text.count("62.5 ± 5.0") == 3 * 9
    assert "[red]" in text
    assert "\x1b" not in text


def test_each_setting_has_a_panel_with_the_band_of_its_seeds():
    settings = [setting("ppo", "saver"), setting(AWKWARD, AWKWARD)]
    figure = sweep_figure({"games": 10, "settings": settings})
    figure.savefig(io.BytesIO(), format="png")  # which fails if a name is read as a formula
    first, second = figure.axes
    assert first.get_title() == "ppo (2 seeds)"
    assert first.lines[0].get_xydata().tolist() == [[10, 0.625], [20, 0.625]]
    assert set(first.collections[0].get_paths()[0].vertices[:, 1]) == {0.5, 0.75}
    assert first.lines[0].get_color() != second.lines[0].get_color()
