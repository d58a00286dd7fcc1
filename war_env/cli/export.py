"""`war-env export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from war_env.cli import options
from war_env.cli.reporting import check_outputs
from war_env.files import is_stream
from war_env.text import printable


def export(
    agent: options.Agent,
    out: Annotated[Path, Option(metavar="FILE", help="The .onnx file to write.")],
    game: Annotated[
        str | None, Option("--game", metavar="GAME", help="Default: AGENT's own rules, or arneson.")
    ] = None,
    rule: options.Rule = None,
    deterministic: options.Deterministic = False,
    observation: Annotated[
        str | None, Option(metavar="KIND", help="For an agent that does not declare it.")
    ] = None,
    normalize: Annotated[
        str | None,
        Option(metavar="FILE", help="Its VecNormalize file. It is a pickle, so trust it first."),
    ] = None,
    allow_other_rules: options.AllowOtherRules = False,
) -> None:
    """Write AGENT's network as an ONNX file, with its rules and its observation."""
    rules = None if game is None else options.rules_from(game, rule)
    check_outputs(out, inputs=[agent, normalize or ""])

    from war_env.agents.loading import make_agent

    player = make_agent(
        agent,
        rules,
        observation=observation,
        deterministic=deterministic or None,
        normalize=normalize,
        allow_other_rules=allow_other_rules,
    )
    if rule and not rules:
        player = make_agent(player, options.rules_from(player.rules, rule))
    player.to_onnx(out)
    echo(f"Wrote {printable(str(out))}", err=is_stream(out))
