"""The `war-env` program: its list of commands."""

import typer

from war_env.cli.agents import agents
from war_env.cli.benchmark import benchmark
from war_env.cli.demo import demo
from war_env.cli.evaluate import evaluate
from war_env.cli.exploit import exploit
from war_env.cli.play import play
from war_env.cli.running import new_app, run
from war_env.cli.simulate import simulate
from war_env.cli.sweep import sweep
from war_env.cli.train import train
from war_env.cli.watch import watch
from war_env.version import VERSION

app = new_app()
app.command()(demo)
app.command()(train)
app.command()(exploit)
app.command()(sweep)
app.command()(evaluate)
app.command()(benchmark)
app.command()(simulate)
app.command()(agents)
app.command()(play)
app.command()(watch)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"war-env {VERSION}")
        raise typer.Exit


@app.callback()
def _about(
    version: bool = typer.Option(
        False, "--version", callback=_show_version, is_eager=True, help="Show the version."
    ),
) -> None:
    """Train, evaluate, watch and play agents for the card game War."""


def main() -> None:
    run(app)
