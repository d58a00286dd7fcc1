import pytest


@pytest.fixture
def no_plots(monkeypatch):
    """Drawing the curves takes longer than a tiny run does."""
    monkeypatch.setattr("war_env.train.runs.loop.plot_curves", lambda *_: None)
