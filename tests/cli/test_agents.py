"""`war-env agents`."""

from commands import war_env_prints

from war_env.agents.loading import BUILT_IN


def test_every_built_in_agent_is_described_within_80_columns():
    lines = war_env_prints("agents").splitlines()
    listed = dict(line.split(maxsplit=1) for line in lines if line.startswith(" "))
    assert BUILT_IN.items() <= listed.items()
    assert "module:attribute" in listed
    assert max(map(len, lines)) <= 80
