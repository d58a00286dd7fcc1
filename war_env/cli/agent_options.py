"""Loading a command's agents as its options say."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Any

from war_env.engine.rules import Rules
from war_env.errors import InputError

if TYPE_CHECKING:
    from war_env.agents.base import Agent


@dataclass(frozen=True)
class Loading:
    """A command's options of the same names."""

    deterministic: bool
    observation: list[str] | None
    normalize: list[str] | None
    allow_other_rules: bool

    @property
    def files(self) -> list[str]:
        """Those that the options may name, with or without `AGENT=` before them."""
        return [path for each in self.normalize or () for path in (each, each.partition("=")[2])]

    def load(self, agents: Sequence[str], opponents: Sequence[str], rules: Rules) -> list["Agent"]:
        """Both lists, loaded. An option reaches one of the `opponents` only by naming it."""
        from war_env.agents.loading import BUILT_IN, make_agent

        specs = [*agents, *opponents]
        own = [spec for spec in agents if spec not in BUILT_IN]
        kinds = _by_agent("--observation", self.observation, specs, own)
        files = _by_agent("--normalize", self.normalize, specs, own)
        return [
            make_agent(
                spec,
                rules,
                deterministic=(self.deterministic and index < len(agents)) or None,
                observation=kinds.get(spec),
                normalize=files.get(spec),
                allow_other_rules=self.allow_other_rules,
            )
            for index, spec in enumerate(specs)
        ]

    def applied_to(self, *agents: "Agent") -> dict[str, Any]:
        """The options for a report, in which `deterministic` is whether it took effect."""
        applied = any(agent.deterministic for agent in agents)
        return asdict(self) | {"deterministic": self.deterministic and applied}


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
