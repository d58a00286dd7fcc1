"""`make_agent`: the one door through which every agent enters."""

import copy
import functools
import inspect
import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, Unpack, cast

from war_env.agents.adapters import models
from war_env.agents.adapters.importing import import_attribute, instance_of
from war_env.agents.adapters.onnx.agent import OnnxAgent
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.adapters.sb3 import policy_of, wrapping_of
from war_env.agents.adapters.torch import ModuleAgent, UserNetwork, is_module
from war_env.agents.archives import opened_agent
from war_env.agents.base import Agent, Facts, ObservingAgent
from war_env.agents.base.contract import Blueprint, Origin, warn_not_deterministic
from war_env.agents.base.facts import declared_value
from war_env.agents.heuristics import strangers
from war_env.agents.heuristics.counter import Counter
from war_env.agents.heuristics.simple import DESCRIPTIONS, SIMPLE, SimpleHeuristic
from war_env.agents.network import Critic, Network, NetworkAgent
from war_env.agents.planning.adaptive import Adaptive
from war_env.agents.planning.planner import Planner
from war_env.agents.planning.search import Search
from war_env.agents.planning.solver import WHAT_TO_TRAIN, Solver, solver_on
from war_env.agents.saved_files import Saved, saved_at
from war_env.agents.specs import AgentOptions, AgentSpec, NormalizeSpec, Opponents
from war_env.agents.table import HistoryTable, TableAgent
from war_env.engine.layout import kind_named
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import InputError, true_or_false, whole_number
from war_env.formats import AGENT, CRITIC

CHAMPIONS = ("champion-v0", "champion-v1", "champion-v2")
NEWEST_CHAMPION = CHAMPIONS[-1]
MEMORY_CHAMPION = "champion-v1"  # the newest that takes 'memory' observations
SOLVER = "solver"
_SOLVERS = {SOLVER: Solver, "adaptive": Adaptive}
BUILT_IN = {
    **DESCRIPTIONS,
    "counter": "weighs each card against what it remembers of the other hand",
    "search": "tries each card on deals drawn from what its seat knows",
    "champion": f"the newest champion, {NEWEST_CHAMPION}",
    "champion-v0": "a network trained by league self-play; these weights never change",
    "champion-v1": "a network trained mostly by self-play; these weights never change",
    "champion-v2": "a network that sees 'recall'; these weights never change",
    SOLVER: "solves each turn as a small game, near champion-v2; slow",
    "adaptive": "plays as solver does, until its opponent shows a weakness; slow",
    **strangers.DESCRIPTIONS,
}
FIELD = (*SIMPLE, "counter", "search")  # the heuristics that join in where no agents are named

_HEURISTICS: dict[str, Callable[[str, Rules], Agent]] = {
    **dict.fromkeys(SIMPLE, SimpleHeuristic),
    "counter": Counter,
    "search": Search,
    **dict.fromkeys(strangers.STRANGERS, strangers.Stranger),
}


class _Found(NamedTuple):
    """A spec whose name or path has been followed."""

    source: Any
    name: str
    recorded: Facts = Facts()


def make_agent(
    spec: AgentSpec | UserNetwork | Blueprint | _Found,
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    observation: str | None = None,
    output: str | None = None,
    reward: str | None = None,
    gamma: float | None = None,
    deterministic: bool | None = None,
    normalize: NormalizeSpec | None = None,
    allow_other_rules: bool = False,
    name: str | None = None,
    solve: bool | str = False,
) -> Agent:
    """Make an agent from any of the kinds in docs/agents.md, or remake one with other options.

    Args:
        spec: a built-in name, a path to a saved agent, an ONNX file or an SB3 zip,
            "module:attribute", a callable, a function under `@heuristic` or `@planner`, an object
            with `predict`, or an agent.
        rules: the rules to play under. By default the agent's own, and else `Rules()`.
        seed: seeds `predict`. In an env or an evaluation the game's seed decides instead.
        observation: its kind, for an agent that does not declare its spaces.
        output: what an ONNX file or a torch module gives: "logits", "probabilities",
            "action_values" or "actions".
        reward, gamma: what its value stands for, unless its file records that.
        deterministic: take the likeliest action instead of sampling.
        normalize: a `VecNormalize`, its file or a function, to apply to the observations.
        allow_other_rules: let an agent play rules that it was not made for.
        name: what reports and errors call it.
        solve: put the solver, or with "adaptive" that agent, on top of one that has a critic.
    """
    rules = None if rules is None else resolve_rules(rules)
    declared = Facts(rules, observation, output, declared_value(reward, gamma))
    seed = None if seed is None else whole_number("seed", seed, 0)
    if deterministic is not None:
        deterministic = true_or_false("deterministic", deterministic)
    allowed = true_or_false("allow_other_rules", allow_other_rules or False)
    source, own_name, recorded = _find(spec)
    origin = Origin(source, recorded, declared, allowed, deterministic, normalize)
    if solve == "adaptive" or true_or_false("unless it is 'adaptive', solve", solve or False):
        kind = "adaptive" if solve == "adaptive" else SOLVER
        source = base = _agent(own_name, replace(origin, deterministic=None))
        if type(base) is not _SOLVERS[kind]:
            source = _Solving(kind, base.method.critic if isinstance(base, Solver) else base)
            own_name = f"{kind} on {own_name}"
        origin = Origin(source, Facts(), Facts(rules), allowed, deterministic)
    agent = _agent(name or own_name, origin)
    if deterministic and not agent.can_be_deterministic:
        warn_not_deterministic(agent)
    agent = agent if seed is None else agent.seeded(seed)
    # Given no rules, it may be meant for `predict` on the observations that it was trained on.
    if rules and models.is_model(agent):
        agent.require_fit()
    return agent


def policy(
    network: Callable[..., object],
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    masked: bool = False,
    probabilities: bool | None = None,
    **options: Unpack[AgentOptions],
) -> Agent:
    """An agent from a torch module or a function: `obs[n, size]` to `logits[n, hand_size]`.

    It may return `(logits, value)`. With a method `initial_state(n)` it is recurrent, and takes
    one turn as `(obs, state)` to `(logits, value, state)` or `(logits, state)`.

    Rows that are probabilities are played as such. `output`, or `probabilities` for short, says
    what it gives. With `masked`, empty slots get no probability. The other options are
    `make_agent`'s.
    """
    masked = true_or_false("masked", masked or False)
    if probabilities is not None:
        output = "probabilities" if true_or_false("probabilities", probabilities) else "logits"
        if (options.get("output") or output) != output:
            raise InputError("probabilities and output disagree: give output alone")
        options["output"] = output
    if not callable(network) or isinstance(network, type):
        raise InputError(f"policy takes a torch module or a function, not {network!r:.80}")
    options["name"] = options.get("name") or _name_of(network)
    return make_agent(UserNetwork(network, masked), rules, seed, **options)


def make_agents(
    specs: Opponents, rules: RulesLike = None, options: Sequence[AgentOptions] = ()
) -> list[Agent]:
    """Agents for one game: under `rules`, or else the first that any of them has of its own."""
    found = find_agents(specs)
    rules = (own_rules(found) or Rules()) if rules is None else rules
    pairs = zip(found, options or [AgentOptions()] * len(found), strict=True)
    return [make_agent(each, rules, **own) for each, own in pairs]


def find_agents(specs: Opponents) -> list[Any]:
    """One spec or a list of them, with each file read and each module imported."""
    listed: Sequence[Any] = specs if isinstance(specs, list | tuple) else [specs]
    if not listed:
        raise InputError("the list of agents is empty")
    return [_find(spec) for spec in listed]


def own_rules(specs: Sequence[Any]) -> Rules | None:
    """The first that any of these was made for. A built-in agent's name follows the game."""
    for source, _, recorded in map(_find, specs):
        if isinstance(source, Agent) and (source.facts.rules or not source.origin):
            return source.rules
        if recorded.rules:
            return recorded.rules
    return None


def versioned(name: str) -> str:
    """The name that will always stand for the same agent."""
    return NEWEST_CHAMPION if name == "champion" else name


def _name_of(spec: Any) -> str:
    if isinstance(spec, str | os.PathLike):
        return str(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def _find(spec: Any) -> _Found:
    if isinstance(spec, _Found):
        return spec
    if isinstance(spec, Agent):
        return _Found(spec, spec.name)
    name = _name_of(spec)
    if isinstance(spec, type):
        return _find(instance_of(spec))._replace(name=name)
    if inspect.ismethod(spec) and spec.__name__ == "predict" and policy_of(spec.__self__):
        return _find(spec.__self__)._replace(name=name)
    if isinstance(spec, Saved):
        return _Found(spec, name, spec.facts)
    if isinstance(spec, UserNetwork) or is_module(spec):
        network = spec if isinstance(spec, UserNetwork) else UserNetwork(spec)
        return _Found(spec, name, replace(network.facts, output=None))  # layers may lie on top
    if not isinstance(spec, str | os.PathLike):
        return _Found(spec, name, Facts(wrapping_of(spec).rules))
    if spec in BUILT_IN:
        version = versioned(name) if name.startswith("champion") else None
        return _Found(_Solving(name) if name in _SOLVERS else spec, name, Facts(version=version))
    if name.endswith(".py"):
        raise InputError(f"name the agent in that file too, as in {name}:act")
    if saved := saved_at(spec):
        return _Found(saved[0], name, saved[1])
    if Path(spec).suffix in (".npz", ".onnx", ".zip") or not isinstance(spec, str):
        raise InputError(f"no such agent file: {spec}")
    if ":" in spec:
        return _find(import_attribute(spec))._replace(name=name)
    raise InputError(
        f"unknown agent {spec!r}. The built-in agents are {', '.join(BUILT_IN)}; "
        "or give a saved agent's path, or module:attribute"
    )


@dataclass(frozen=True)
class _Solving(Blueprint):
    kind: str
    base: Agent | None = None  # None for the shipped networks

    def build(self, name: str, rules: Rules | None, allow_other_rules: bool) -> Agent:
        base = self.base or _champion(SOLVER, rules is None or rules.wars_to_win is None)
        try:
            agent = make_agent(
                base, rules, allow_other_rules=allow_other_rules, name=None if self.base else name
            )
        except InputError as error:
            raise InputError(f"{error}. Or {WHAT_TO_TRAIN}") from None
        return solver_on(agent, name, _SOLVERS[self.kind])


@functools.cache
def _champion(name: str, whole_deck: bool) -> Network:
    game = "arneson" if whole_deck else "three-wars"
    folder = Path(__file__).with_name("weights")
    path = folder / f"{'champion-v2' if name == SOLVER else name}-{game}.npz"
    # A critic that was fitted later has a file of its own, so that the policy's never changes.
    if not (later := folder / f"{name}-{game}-critic.npz").exists():
        return Network.load(path)
    with opened_agent(later, AGENT, CRITIC) as (about, arrays):
        return replace(Network.load(path), critic=Critic.read(about["critic"], arrays))


def _agent(name: str, origin: Origin) -> Agent:
    return _remade(name, origin) if isinstance(origin.source, Agent) else _built(name, origin)


def _built(name: str, origin: Origin) -> Agent:
    source, declared = origin.source, origin.declared
    if origin.recorded.version and isinstance(source, str):
        source = _champion(origin.recorded.version, (declared.rules or Rules()).wars_to_win is None)
        origin = replace(origin, source=source, recorded=origin.recorded | source.facts)
    recorded = origin.recorded
    rules = declared.rules or recorded.rules or Rules()
    if recorded.rules and not origin.allow_other_rules:
        cure = "Use those, or pass allow_other_rules to make_agent (--allow-other-rules in a match)"
        _refuse_other_rules(name, recorded.rules, rules, cure)
    if recorded.value and (declared.value or recorded.value) != recorded.value:
        raise InputError(
            f"agent {name!r} records that its value is of reward={recorded.value.reward!r} and "
            f"gamma={recorded.value.gamma}: leave those options out"
        )
    # Logits are also what is recorded where nobody said, so a declaration may correct that.
    if recorded.output not in (None, "logits") and declared.output not in (None, recorded.output):
        raise InputError(f"agent {name!r} records that it gives {recorded.output}: drop output=")
    facts = recorded | declared | Facts(recorded.rules, recorded.observation)
    if isinstance(source, str):
        agent = _HEURISTICS[source](source, rules)
    elif isinstance(source, Blueprint):
        agent = source.build(name, declared.rules, origin.allow_other_rules)
    elif isinstance(source, HistoryTable):
        agent = TableAgent(name, rules, source)
    elif isinstance(source, OnnxPolicy):
        agent = OnnxAgent(name, rules, source, facts)
    elif isinstance(source, Network):
        agent = NetworkAgent(name, rules, source)
    elif getattr(source, "is_war_planner", False) is True:
        agent = Planner(name, rules, source)
    else:
        agent = models.model_agent(source, name, rules, facts)
    agent.name, agent.origin, agent.facts = name, origin, agent.facts | facts
    if models.is_model(agent):
        agent.depends_on_rules = facts.rules is not None
    return _with_options(agent, origin, fit=True)


def _remade(name: str, asked: Origin) -> Agent:
    """A given agent with new options on top of its old ones. It is built again if it has to be."""
    old, declared = asked.source, asked.declared
    present = Facts(old.rules, getattr(old, "observation", None), old.facts.output, old.facts.value)
    must_build = present | declared != present or asked.normalize is not None
    is_allowed = old.allows_other_rules or asked.allow_other_rules
    is_same = (name, is_allowed, asked.deterministic) == (old.name, old.allows_other_rules, None)
    if is_same and not must_build:
        return cast(Agent, old)
    origin = before = old.origin
    if before:
        options = {"deterministic": asked.deterministic, "normalize": asked.normalize}
        given = {option: value for option, value in options.items() if value is not None}
        origin = replace(
            before, declared=before.declared | declared, allow_other_rules=is_allowed, **given
        )
    if not (origin and must_build):
        cure = "It was built by hand, so build it again with those"
        _refuse_other_rules(name, old.rules, declared.rules or old.rules, cure)
        agent = copy.copy(old)
        agent.name, agent.origin = name, origin
        asked = replace(asked, recorded=old.facts, allow_other_rules=is_allowed)
        return _with_options(agent, asked, fit=asked.normalize is not None)
    # A heuristic is right under any rules, and a blueprint checks its own parts.
    if declared.rules not in (None, old.rules) and not isinstance(origin.source, str | Blueprint):
        origin = replace(origin, recorded=origin.recorded | Facts(old.facts.rules))
    agent = _built(name, origin)
    if isinstance(agent, ObservingAgent):
        agent.generator, agent.is_seeded = old.generator, old.is_seeded
    return agent


def _with_options(agent: Agent, origin: Origin, fit: bool) -> Agent:
    """Apply each option, or refuse one that this agent would ignore."""
    declared, name = origin.declared, agent.name
    agent.allows_other_rules = origin.allow_other_rules
    if given := declared.observation:
        if not isinstance(agent, ObservingAgent):
            raise InputError(f"agent {name!r} plays from all that its seat knows, not {given!r}")
        is_enough = not models.is_model(agent) and kind_named(given).begins_with(agent.kind)
        if given != agent.observation and not is_enough:
            raise agent.wrong_observation(given)
    if (declared.output or declared.value) and not isinstance(agent, ModuleAgent | OnnxAgent):
        own = origin.recorded
        if own | Facts(output=declared.output, value=declared.value) != own:
            raise InputError(
                f"output, reward and gamma are for an ONNX file or a module, and agent {name!r} "
                "is neither: leave them out"
            )
    if fit and models.is_model(agent):
        models.fit_inputs(agent, origin)
    elif origin.normalize is not None:
        raise InputError(f"agent {name!r} is not a model, so it cannot be normalised")
    return agent if origin.deterministic is None else agent.with_mode(origin.deterministic)


def _refuse_other_rules(name: str, own: Rules, rules: Rules, cure: str) -> None:
    if changes := own.differences(rules):
        listed = ", ".join(
            f"{field}={value!r}, not {getattr(rules, field)!r}" for field, value in changes.items()
        )
        raise InputError(f"agent {name!r} was made for other rules ({listed}). {cure}")
