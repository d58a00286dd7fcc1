"""Loading a command's agents as its options say."""

import os
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from war_env.cli.options import Repeated, rules_from
from war_env.engine.rules import Rules
from war_env.errors import InputError

if TYPE_CHECKING:
    from war_env.agents.base import Agent


@dataclass(frozen=True)
class Loading:
    """A command's options of the same names."""

    deterministic: bool
    observation: Repeated
    normalize: Repeated
    allow_other_rules: bool
    output: Repeated = None

    @property
    def files(self) -> list[str]:
        """Those that the options may name, with or without `AGENT=` before them."""
        return [path for each in self.normalize or () for path in (each, each.partition("=")[2])]

    def load(
        self, agents: Sequence[str], opponents: Sequence[str], rules: Rules | None
    ) -> list["Agent"]:
        """Both lists, under `rules` or else their own. An option must name an opponent."""
        from war_env.agents.loading import make_agents

        return make_agents([*agents, *opponents], rules, self.keywords(agents, opponents))

    def keywords(
        self, agents: Sequence[str], opponents: Sequence[str], names: Sequence[str] = ()
    ) -> list[Any]:
        """Those of `make_agent`, for each. An option may pick an agent by its name in `names`."""
        from war_env.agents.loading import BUILT_IN

        specs = [*agents, *opponents]
        own = [spec for spec in agents if spec not in BUILT_IN]
        declared = {
            option: _by_agent(f"--{option}", getattr(self, option), [*specs, *names], own)
            for option in ("observation", "normalize", "output")
        }
        return [
            {option: values.get(name, values.get(spec)) for option, values in declared.items()}
            | {"deterministic": (self.deterministic and index < len(agents)) or None}
            | {"allow_other_rules": self.allow_other_rules, "name": name}
            for index, (spec, name) in enumerate(zip(specs, names or specs, strict=True))
        ]

    def applied_to(self, *agents: "Agent") -> dict[str, Any]:
        """The options for a report, in which `deterministic` is whether it took effect."""
        applied = any(agent.deterministic for agent in agents)
        return asdict(self) | {"deterministic": self.deterministic and applied}


def split_name(argument: str) -> tuple[str, str]:
    """NAME=AGENT in two, or else the argument twice. A path may itself hold an equals sign."""
    name, equals, spec = argument.partition("=")
    paths = argument, f"{argument}.zip", argument.rpartition(":")[0]
    if not equals or any(os.path.exists(os.path.expanduser(path)) for path in paths):  # noqa: PTH110, PTH111
        return argument, argument
    if not name or not spec:
        raise InputError(f"write NAME=AGENT, or in compare NAME=AGENT,AGENT..., not {argument!r}")
    return name, spec


def given_rules(game: str | None, rule: Repeated, specs: Sequence[str]) -> Rules | None:
    """None without `--game` and `--rule`. The latter alone changes the agents' own game."""
    if game is None and not rule:
        return None
    return rules_from(own_game(specs, "arneson") if game is None else game, rule)


def own_game(specs: Sequence[str], default: str) -> Rules | str:
    """That of the first agent to have one."""
    from war_env.agents.loading import own_rules

    return own_rules(specs) or default


def _by_agent(
    option: str, settings: Repeated, specs: Sequence[str], own: Sequence[str]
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
