"""The options that `play` and `watch` share."""

from pathlib import Path
from typing import Annotated

import typer

Ascii = Annotated[bool, typer.Option("--ascii", help="Write suits as C, D, H and S.")]
Deterministic = Annotated[
    bool, typer.Option("--deterministic", help="AGENT takes its likeliest action.")
]
Observation = Annotated[
    str | None,
    typer.Option("--observation", metavar="KIND", help="What AGENT is given: memory or table."),
]
Normalize = Annotated[
    Path | None,
    typer.Option("--normalize", metavar="FILE", help="A VecNormalize file for AGENT."),
]
