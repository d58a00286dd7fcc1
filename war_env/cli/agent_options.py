"""The options that say how to load the agents of an evaluation or a benchmark."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Annotated, Any

import typer

from war_env.errors import InputError

if TYPE_CHECKING:
    from war_env.agents.base import Agent
    from war_env.engine.rules import Rules

Against = Annotated[
    list[str] | None,
    typer.Option(
        "--against",
        metavar="NAME",
        help="An opponent. Repeatable. Default: the six simple heuristics.",
    ),
]
Deterministic = Annotated[
    bool,
    typer.Option("--deterministic", help="AGENT takes its likeliest action instead of sampling."),
]
Observation = Annotated[
    list[str] | None,
    typer.Option(
        "--observation",
        metavar="[AGENT=]KIND",
        help="memory or table, for your own agent if it declares no spaces. Repeatable.",
    ),
]
Normalize = Annotated[
    list[str] | None,
    typer.Option(
        "--normalize",
        metavar="[AGENT=]FILE",
        help="Your own model's VecNormalize file. It is a pickle, so trust it first. Repeatable.",
    ),
]


@dataclass(frozen=True)
class Loading:
    """A command's answers to these options, and to `--allow-other-rules`."""

    deterministic: bool
    observation: list[str] | None
    normalize: list[str] | None
    allow_other_rules: bool

    @property
    def files(self) -> list[str]:
        """Those that the options may name, with or without `AGENT=` before them."""
        return [path for each in self.normalize or () for path in (each, each.partition("=")[2])]

    def load(
        self, agents: Sequence[str], opponents: Sequence[str], rules: "Rules"
    ) -> list["Agent"]:
        return load_entrants(agents, opponents, rules, **asdict(self))

    def applied_to(self, *agents: "Agent") -> dict[str, Any]:
        """The options for a report, in which `deterministic` is whether it took effect."""
        applied = any(getattr(agent, "deterministic", False) for agent in agents)
        return asdict(self) | {"deterministic": self.deterministic and applied}


def load_entrants(
    agents: Sequence[str],
    opponents: Sequence[str],
    rules: "Rules",
    *,
    deterministic: bool,
    observation: list[str] | None,
    normalize: list[str] | None,
    allow_other_rules: bool,
) -> list["Agent"]:
    """Both lists, loaded. An option reaches one of the `opponents` only by naming it."""
    from war_env.agents.loading import BUILT_IN, make_agent

    specs = [*agents, *opponents]
    own = [spec for spec in agents if spec not in BUILT_IN]
    kinds = _by_agent("--observation", observation, specs, own)
    files = _by_agent("--normalize", normalize, specs, own)
    return [
        make_agent(
            spec,
            rules,
            deterministic=(deterministic and index < len(agents)) or None,
            observation=kinds.get(spec),
            normalize=files.get(spec),
            allow_other_rules=allow_other_rules,
        )
        for index, spec in enumerate(specs)
    ]


def _by_agent(
    option: str, settings: list[str] | None, specs: Sequence[str], own: Sequence[str]
) -> dict[str, str]:
    shared, named = {}, {}
    for setting in settings or ():
        # The longest match, since a path can hold an equals sign.
        owners = [spec for spec in specs if setting.startswith(f"{spec}=")]
        if owner := max(owners, key=len, default=None):
            named[owner] = setting.removeprefix(f"{owner}=")
        elif own:
            shared = dict.fromkeys(own, setting)
        else:
            raise InputError(f"{option} is for an agent of your own, and AGENT is built in")
    return shared | named
