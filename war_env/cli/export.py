"""`war-env export`."""

from pathlib import Path
from typing import Annotated

from typer import Option, echo

from war_env.cli import options
from war_env.cli.agent_options import given_rules
from war_env.cli.reporting import check_outputs
from war_env.files import is_stream
from war_env.text import printable


def export(
    agent: options.Agent,
    out: Annotated[Path, Option(metavar="FILE", help="The .onnx file to write.")],
    game: options.OwnGame = None,
    rule: options.Rule = None,
    deterministic: options.Deterministic = False,
    observation: Annotated[
        str | None, Option(metavar="KIND", help="For an agent that does not declare it.")
    ] = None,
    output: options.Output = None,
    reward: Annotated[str | None, Option(metavar="NAME", help="What its value predicts.")] = None,
    gamma: Annotated[float | None, Option(metavar="X", help="The discount of its value.")] = None,
    normalize: Annotated[
        str | None,
        Option(metavar="FILE", help="Its VecNormalize file. It is a pickle, so trust it first."),
    ] = None,
    allow_other_rules: options.AllowOtherRules = False,
) -> None:
    """Write AGENT's network as an ONNX file, with its rules and all that is declared."""
    check_outputs(out, inputs=[agent, normalize or ""])

    from war_env.agents.loading import make_agent

    player = make_agent(
        agent,
        given_rules(game, rule, [agent]),
        observation=observation,
        output=output[-1].removeprefix(f"{agent}=") if output else None,
        reward=reward,
        gamma=gamma,
        deterministic=deterministic or None,
        normalize=normalize,
        allow_other_rules=allow_other_rules,
    )
    player.to_onnx(out)
    echo(f"Wrote {printable(str(out))}", err=is_stream(out))
