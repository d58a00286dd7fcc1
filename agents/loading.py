"""`make_agent`: the one door through which every agent enters."""

import copy
import dataclasses
import functools
import inspect
import os
import warnings
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Unpack, cast

import numpy as np

from war_env.agents.adapters import models
from war_env.agents.adapters.importing import import_attribute, instance_of
from war_env.agents.adapters.onnx.agent import OnnxAgent
from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.adapters.sb3.live import policy_of
from war_env.agents.adapters.torch import Logits
from war_env.agents.archives import opened_agent
from war_env.agents.base import Agent, ObservingAgent, Origin
from war_env.agents.base.contract import Blueprint, warn_not_deterministic
from war_env.agents.heuristics import strangers
from war_env.agents.heuristics.counter import Counter
from war_env.agents.heuristics.simple import DESCRIPTIONS, SIMPLE, SimpleHeuristic
from war_env.agents.network import Critic, Network, NetworkAgent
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
MEMORY_CHAMPION = "champion-v1"  # what "champion" names for a caller with 'memory' observations
SOLVER = "solver"
BUILT_IN = {
    **DESCRIPTIONS,
    "counter": "weighs each card against what it remembers of the other hand",
    "search": "tries each card on deals drawn from what its seat knows",
    "champion": f"the newest champion, {NEWEST_CHAMPION}",
    "champion-v0": "a network trained by league self-play; these weights never change",
    "champion-v1": "a network trained mostly by self-play; these weights never change",
    "champion-v2": "a network that sees 'recall'; these weights never change",
    SOLVER: "solves each turn as a small game, near champion-v2; slow",
    **strangers.DESCRIPTIONS,
}
FIELD = (*SIMPLE, "counter", "search")  # the heuristics that join in where no agents are named

_HEURISTICS: dict[str, Callable[[str, Rules], Agent]] = {
    **dict.fromkeys(SIMPLE, SimpleHeuristic),
    "counter": Counter,
    "search": Search,
    **dict.fromkeys(strangers.STRANGERS, strangers.Stranger),
}
_KEPT_OPTIONS = {
    *("name", "generator", "is_seeded", "deterministic"),
    *("normalize", "normalize_stack", "training", "elder"),
}


def make_agent(
    spec: AgentSpec | Logits | Blueprint,
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    observation: str | None = None,
    deterministic: bool | None = None,
    normalize: NormalizeSpec | None = None,
    allow_other_rules: bool = False,
    name: str | None = None,
    solve: bool = False,
) -> Agent:
    """Make an agent from any of the kinds in docs/agents.md, or remake one with other options.

    Args:
        spec: a built-in name, a path to a saved agent, an ONNX file or an SB3 zip,
            "module:attribute", a callable, a function under `@heuristic` or `@planner`, an object
            with `predict`, or an agent.
        rules: the rules to play under. By default a trained agent's own, and else `Rules()`.
        seed: seeds `predict`. In an env or an evaluation the game's seed decides instead.
        observation: its kind, for an agent that does not declare its spaces.
        deterministic: take the likeliest action instead of sampling.
        normalize: a `VecNormalize`, its file or a function, to apply to the observations.
        allow_other_rules: let a saved agent play rules that it was not trained on.
        name: what reports and errors call it.
        solve: put the solver on top of an agent that has a critic.
    """
    if true_or_false("solve", solve or False):
        given: Any = {"observation": observation, "normalize": normalize}
        base = make_agent(spec, rules, allow_other_rules=allow_other_rules, **given)
        spec = base if isinstance(base, Solver) else _Solving(base)
        name = name or (base.name if spec is base else f"solver on {base.name}")
        observation = normalize = None
    wanted = None if rules is None else resolve_rules(rules)
    if observation is not None:
        kind_named(observation)
    if seed is not None:
        seed = whole_number("seed", seed, 0)
    if deterministic is not None:
        deterministic = true_or_false("deterministic", deterministic)
    allow_other_rules = true_or_false("allow_other_rules", allow_other_rules or False)
    is_alias = isinstance(spec, str) and spec == "champion"
    named = MEMORY_CHAMPION if is_alias and observation == "memory" else spec
    source = _find(named, wanted or Rules())
    if isinstance(source, Agent):
        agent = _remade(source, wanted, observation, allow_other_rules)
        name = name or (None if source is spec else _name_of(spec))
    else:
        name = name or _name_of(spec)
        origin = Origin(source, observation, allow_other_rules)
        agent = _build(origin, name, wanted)
        agent.origin = origin
        if is_alias and observation is None:
            cast(NetworkAgent, agent).elder = _find(MEMORY_CHAMPION, agent.rules)
    if observation is not None:
        _check_observation(agent, observation)
    if any(option is not None for option in (seed, deterministic, normalize, name)):
        agent = copy.copy(agent)
        agent.name = name or agent.name
        _set_options(agent, seed, deterministic, normalize)
    if models.is_model(agent):
        allowed = allow_other_rules or bool(agent.origin and agent.origin.allow_other_rules)
        # Given no rules, it may be meant for `predict` on the observations that it knows.
        models.check_fit(agent, to_play=wanted is not None, allow_other_rules=allowed)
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

    With `probabilities` it gives those, as after a softmax, and not logits. With `masked`, empty
    slots get no probability. The other options are `make_agent`'s.
    """
    masked = true_or_false("masked", masked or False)
    if probabilities is not None:
        probabilities = true_or_false("probabilities", probabilities)
    if not callable(network) or isinstance(network, type):
        raise InputError(f"policy takes a torch module or a function, not {network!r:.80}")
    options["name"] = options.get("name") or _name_of(network)
    if getattr(network, "is_greedy", None) is True and options.get("deterministic") is None:
        options["deterministic"] = True  # action values from `to_torch`
    return make_agent(Logits(network, masked, probabilities), rules, seed, **options)


def make_agents(specs: Opponents, rules: Rules) -> list[Agent]:
    """Agents from one spec, or from a list or tuple of them."""
    listed: Sequence[Any] = specs if isinstance(specs, list | tuple) else [specs]
    if not listed:
        raise InputError("the list of agents is empty")
    return [make_agent(spec, rules) for spec in listed]


def _check_observation(agent: Agent, observation: str) -> None:
    own = agent.observation if isinstance(agent, ObservingAgent) else None
    if own == observation:
        return
    if models.is_model(agent):
        raise InputError(f"agent {agent.name!r} takes {own!r} observations, not {observation!r}")
    warnings.warn(
        f"observation={observation!r} does nothing for agent {agent.name!r}, which plays from "
        + (f"{own!r} observations" if own else "all that its seat knows"),
        stacklevel=3,
    )


def _name_of(spec: Any) -> str:
    if isinstance(spec, str | os.PathLike):
        return str(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def _find(spec: Any, rules: Rules) -> Any:
    """Follow a name or a path to a heuristic's name, a `Network` or a user's object."""
    if isinstance(spec, type):
        return instance_of(spec)
    if inspect.ismethod(spec) and spec.__name__ == "predict" and policy_of(spec.__self__):
        return spec.__self__
    if not isinstance(spec, str | os.PathLike) or spec in _HEURISTICS:
        return spec
    if spec == "champion" or spec in CHAMPIONS:
        return _champion(NEWEST_CHAMPION if spec == "champion" else spec, rules.wars_to_win is None)
    if spec == SOLVER:
        return _Solving(None)
    if saved := saved_at(spec):
        return saved
    if Path(spec).suffix in (".npz", ".onnx", ".zip") or not isinstance(spec, str):
        raise InputError(f"no such agent file: {spec}")
    if ":" in spec:
        return _find(import_attribute(spec), rules)
    raise InputError(
        f"unknown agent {spec!r}. The built-in agents are {', '.join(BUILT_IN)}; "
        "or give a saved agent's path, or module:attribute"
    )


@dataclasses.dataclass(frozen=True)
class _Solving(Blueprint):
    base: Agent | None  # None for the shipped networks

    def build(self, name: str, rules: Rules | None, allow_other_rules: bool) -> Agent:
        base = self.base or _champion(SOLVER, rules is None or rules.wars_to_win is None)
        try:
            agent = make_agent(
                base, rules, allow_other_rules=allow_other_rules, name=None if self.base else name
            )
        except InputError as error:
            raise InputError(f"{error}. Or {WHAT_TO_TRAIN}") from None
        return solver_on(agent, name)


@functools.cache
def _champion(name: str, whole_deck: bool) -> Network:
    game = "arneson" if whole_deck else "three-wars"
    folder = Path(__file__).with_name("weights")
    path = folder / f"{'champion-v2' if name == SOLVER else name}-{game}.npz"
    # A critic that was fitted later has a file of its own, so that the policy's never changes.
    if not (later := folder / f"{name}-{game}-critic.npz").exists():
        return Network.load(path)
    with opened_agent(later, AGENT, CRITIC) as (about, arrays):
        return dataclasses.replace(Network.load(path), critic=Critic.read(about["critic"], arrays))


def _build(origin: Origin, name: str, rules: Rules | None) -> Agent:
    source, observation, allow_other_rules = origin
    if isinstance(source, Saved):
        rules = rules or source.rules or Rules()
        if source.rules and not allow_other_rules:
            advice = "Pass allow_other_rules (--allow-other-rules) to play it anyway"
            _refuse_other_rules(name, source.rules, rules, advice)
        if isinstance(source, HistoryTable):
            return TableAgent(name, rules, source)
        if isinstance(source, OnnxPolicy):
            return OnnxAgent(name, rules, source, observation)
        agent = NetworkAgent(name, rules, source)
        agent.training = models.training_of(agent)
        return agent
    if isinstance(source, str):
        return _HEURISTICS[source](source, rules or Rules())
    if isinstance(source, Blueprint):
        return source.build(name, rules, allow_other_rules)
    if getattr(source, "is_war_planner", False) is True:
        return Planner(name, rules or Rules(), cast(Any, source))
    return models.model_agent(source, name, rules, observation)


def _refuse_other_rules(name: str, own: Rules, rules: Rules, advice: str) -> None:
    if changes := own.differences(rules):
        listed = ", ".join(
            f"{field}={value!r}, not {getattr(rules, field)!r}" for field, value in changes.items()
        )
        raise InputError(f"agent {name!r} was made for other rules ({listed}). {advice}")


def _remade(
    old: Agent, rules: Rules | None, observation: str | None, allow_other_rules: bool
) -> Agent:
    """The same agent, options included, built again if it is to play or to see something else."""
    rules = rules or old.rules
    kind = old.observation if models.is_model(old) else observation
    if (before := old.origin) is None:
        advice = "It was built by hand, so build it again with those"
        _refuse_other_rules(old.name, old.rules, rules, advice)
        return old
    if rules == old.rules and observation in (None, kind):
        if allow_other_rules and not before.allow_other_rules:  # for the rules that it meets
            old = copy.copy(old)
            old.origin = before._replace(allow_other_rules=True)
        return old
    source, asked, allowed = before
    if observation == "memory" and isinstance(old, NetworkAgent) and old.elder:
        source = old.elder
    origin = Origin(source, observation or asked, allow_other_rules or allowed)
    new = _build(origin, old.name, rules)
    new.origin = origin
    for option in vars(old).keys() & _KEPT_OPTIONS:
        setattr(new, option, getattr(old, option))
    return new


def _set_options(
    agent: Agent, seed: int | None, deterministic: bool | None, normalize: NormalizeSpec | None
) -> None:
    if normalize is not None:
        models.set_normalizer(agent, normalize)
    if seed is not None and isinstance(agent, ObservingAgent):
        agent.generator, agent.is_seeded = np.random.default_rng(seed), True
    if deterministic and not agent.can_be_deterministic:
        warn_not_deterministic(agent)
    elif deterministic is not None:
        agent.deterministic = deterministic
