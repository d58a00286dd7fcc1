"""Running `war-env` inside the test's own process."""

from typer.testing import CliRunner

from war_env.cli.app import app


def war_env_prints(*words):
    """What a command prints. A user's mistake is raised, as it is before `main` words it."""
    done = CliRunner().invoke(app, [str(word) for word in words], catch_exceptions=False)
    assert done.exit_code == 0, done.output
    return done.output
