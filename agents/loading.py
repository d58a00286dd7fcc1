"""`make_agent`: the one door through which every agent enters."""

import copy
import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from war_env.agents import heuristics, sb3
from war_env.agents.base import Agent, ObservingAgent
from war_env.agents.counter import Counter
from war_env.agents.importing import import_attribute, instance_of
from war_env.agents.logits import Logits, LogitsAgent
from war_env.agents.network import Network, NetworkAgent, fitting_observation
from war_env.agents.search import Search
from war_env.agents.specs import AgentOptions
from war_env.agents.table import HistoryTable, TableAgent
from war_env.agents.users import BatchFunction, Predictor, ViewFunction
from war_env.engine.layout import OBSERVATIONS
from war_env.engine.rules import Rules, RulesLike, resolve_rules
from war_env.errors import InputError, one_of, whole_number

NEWEST_CHAMPION = "champion-v0"
CHAMPIONS = ("champion-v0",)
BUILT_IN = {
    **heuristics.DESCRIPTIONS,
    "counter": "weighs each card against what it remembers of the other hand",
    "search": "tries each card on deals drawn from what its seat knows",
    "champion": f"the newest champion, {NEWEST_CHAMPION}",
    "champion-v0": "a network trained by league self-play; these weights never change",
}

_HEURISTICS: dict[str, Callable[[str, Rules], Agent]] = {
    **dict.fromkeys(heuristics.SIMPLE, heuristics.SimpleHeuristic),
    "counter": Counter,
    "search": Search,
}
_MODELS = (NetworkAgent, LogitsAgent, sb3.LivePolicy, Predictor, BatchFunction)


def make_agent(
    spec: Any,
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    observation: str | None = None,
    deterministic: bool | None = None,
    normalize: Any = None,
    allow_other_rules: bool = False,
    name: str | None = None,
) -> Any:
    """Make an agent from any of the kinds in docs/agents.md.

    Args:
        spec: a built-in name, a path to a saved agent or an SB3 zip, "module:attribute", a
            callable, a function under `@heuristic`, an object with `predict`, or an agent.
        rules: the rules to play under. By default a saved agent's own, and else `Rules()`.
        seed: seeds `predict`. In an env or an evaluation the game's seed decides instead.
        observation: "memory" or "table", for an agent that does not declare its spaces.
        deterministic: take the likeliest action instead of sampling.
        normalize: a `VecNormalize`, or its file, to apply to the observations.
        allow_other_rules: let a saved agent play rules that it was not trained on.
        name: what reports and errors call it.
    """
    wanted = None if rules is None else resolve_rules(rules)
    if observation is not None:
        one_of("observation", observation, OBSERVATIONS)
    if seed is not None:
        seed = whole_number("seed", seed, 0)
    if not isinstance(deterministic, bool | np.bool_ | None):
        raise InputError(f"deterministic must be True, False or None, not {deterministic!r}")
    source = _find(spec, wanted or Rules())
    if isinstance(source, Agent):
        agent = _under_rules(source, wanted, allow_other_rules)
        if isinstance(agent, _MODELS):
            _agreed(agent.name, agent.observation, observation)
        name = name or (None if source is spec else _name_of(spec))
    else:
        name = name or _name_of(spec)
        agent = _build(source, name, wanted, observation, allow_other_rules)
        agent.remake = functools.partial(
            make_agent,
            source,
            observation=observation,
            allow_other_rules=allow_other_rules,
            name=name,
        )
        if normalize is None and isinstance(agent, sb3.LivePolicy):
            normalize = getattr(source, "get_vec_normalize_env", lambda: None)()
    return _with_options(agent, seed, deterministic, normalize, name)


def policy(
    network: Callable[..., object],
    rules: RulesLike = None,
    seed: int | None = None,
    *,
    masked: bool = False,
    **options: Unpack[AgentOptions],
) -> Agent:
    """An agent from a torch module or a function: `obs[n, size]` to `logits[n, hand_size]`.

    With `masked`, empty slots get no probability. The other options are `make_agent`'s.
    """
    if not callable(network) or isinstance(network, type):
        raise InputError(f"policy takes a torch module or a function, not {network!r:.80}")
    options["name"] = options.get("name") or _name_of(network)
    if getattr(network, "is_greedy", None) is True and options.get("deterministic") is None:
        options["deterministic"] = True  # action values from `to_torch`
    agent: Agent = make_agent(Logits(network, bool(masked)), rules, seed, **options)
    return agent


def make_agents(specs: Any, rules: Rules) -> list[Agent]:
    """Agents from one spec, or from a list or tuple of them."""
    listed = specs if isinstance(specs, list | tuple) else [specs]
    if not listed:
        raise InputError("the list of agents is empty")
    return [make_agent(spec, rules) for spec in listed]


def _name_of(spec: Any) -> str:
    if isinstance(spec, str | os.PathLike):
        return str(spec)
    return str(getattr(spec, "__name__", type(spec).__name__))


def _find(spec: Any, rules: Rules) -> Any:
    """Follow a name or a path to a heuristic's name, a `Network` or a user's object."""
    if isinstance(spec, type):
        return instance_of(spec)
    if not isinstance(spec, str | os.PathLike) or spec in _HEURISTICS:
        return spec
    if spec == "champion" or spec in CHAMPIONS:
        return _champion(NEWEST_CHAMPION if spec == "champion" else spec, rules.wars_to_win is None)
    path = Path(os.path.expanduser(spec))  # noqa: PTH111 (Path's raises on an unknown user)
    if os.path.isfile(path / "agent.npz"):  # noqa: PTH113 (Path's raises on a long name)
        path /= "agent.npz"
    elif not os.path.isfile(path) and os.path.isfile(f"{path}.zip"):  # noqa: PTH113
        path = Path(f"{path}.zip")  # SB3's `save` adds the suffix unasked
    if os.path.isfile(path):  # noqa: PTH113
        if HistoryTable.is_in(path):
            return HistoryTable.load(path)
        return sb3.network_from_zip(path) if path.suffix == ".zip" else Network.load(path)
    if path.suffix in (".npz", ".zip") or not isinstance(spec, str):
        raise InputError(f"no such agent file: {spec}")
    if ":" in spec:
        return _find(import_attribute(spec), rules)
    raise InputError(
        f"unknown agent {spec!r}. The built-in agents are {', '.join(BUILT_IN)}; "
        "or give a saved agent's path, or module:attribute"
    )


@functools.cache
def _champion(name: str, whole_deck: bool) -> Network:
    game = "arneson" if whole_deck else "three-wars"
    return Network.load(Path(__file__).with_name("weights") / f"{name}-{game}.npz")


def _build(
    source: Any, name: str, rules: Rules | None, observation: str | None, allow_other_rules: bool
) -> Agent:
    if isinstance(source, Network | HistoryTable):
        rules = rules or source.rules or Rules()
        if source.rules and not allow_other_rules:
            _refuse_other_rules(name, source.rules, rules)
        if isinstance(source, HistoryTable):
            return TableAgent(name, rules, source)
        agent = NetworkAgent(name, rules, source)
        _agreed(name, agent.observation, observation)
        return agent
    rules = rules or Rules()
    if isinstance(source, str):
        return _HEURISTICS[source](source, rules)
    if isinstance(source, Logits):
        return LogitsAgent(name, rules, observation or source.likely_observation(rules), source)
    if getattr(source, "is_war_heuristic", False):
        return ViewFunction(name, rules, "table", source)
    kind = _agreed(name, _declared_observation(source, name, rules), observation)
    if policy := sb3.policy_of(source):
        return sb3.LivePolicy(name, rules, kind, policy)
    if callable(getattr(source, "predict", None)):
        return Predictor(name, rules, kind, source)
    if callable(source):
        return BatchFunction(name, rules, kind, source)
    raise InputError(
        f"{source!r:.80} is not an agent: give a name, a path, a function or an object with predict"
    )


def _declared_observation(model: Any, name: str, rules: Rules) -> str | None:
    space: Any = getattr(model, "observation_space", None)
    if not hasattr(space, "shape"):
        return None
    size = space.shape[0] if len(space.shape or ()) == 1 else 0
    actions = getattr(model, "action_space", None)
    count = rules.action_count if actions is None else int(getattr(actions, "n", 0))
    return fitting_observation(name, size, count, rules)


def _agreed(name: str, declared: str | None, asked: str | None) -> str:
    if declared and asked and declared != asked:
        raise InputError(f"agent {name!r} takes {declared!r} observations, not {asked!r}")
    return declared or asked or "memory"


def _refuse_other_rules(name: str, own: Rules, rules: Rules) -> None:
    if changes := own.differences(rules):
        listed = ", ".join(
            f"{field}={value!r}, not {getattr(rules, field)!r}" for field, value in changes.items()
        )
        raise InputError(
            f"agent {name!r} was made for other rules ({listed}). "
            "Pass allow_other_rules (--allow-other-rules) to play it anyway"
        )


def _under_rules(agent: Agent, rules: Rules | None, allow_other_rules: bool) -> Agent:
    """The same agent, options included, made again if it is to play under other rules."""
    if rules is None or rules == agent.rules:
        return agent
    if agent.remake is None:
        _refuse_other_rules(agent.name, agent.rules, rules)
        return agent
    remade = agent.remake(rules, **({"allow_other_rules": True} if allow_other_rules else {}))
    remade.name = agent.name
    if isinstance(agent, ObservingAgent) and isinstance(remade, ObservingAgent):
        remade.deterministic, remade.normalize = agent.deterministic, agent.normalize
        remade.generator = agent.generator
    return remade


def _with_options(
    agent: Agent, seed: int | None, deterministic: bool | None, normalize: Any, name: str | None
) -> Agent:
    if all(option is None for option in (seed, deterministic, normalize, name)):
        return agent
    agent = copy.copy(agent)
    agent.name = name or agent.name
    if normalize is not None:
        if not isinstance(agent, _MODELS) or isinstance(agent, ViewFunction):
            raise InputError(f"agent {agent.name!r} is not a model, so it cannot be normalised")
        agent.normalize = sb3.load_normalizer(normalize, agent.observation_size)
    if isinstance(agent, ObservingAgent):
        if seed is not None:
            agent.generator = np.random.default_rng(seed)
        if deterministic is not None:
            agent.deterministic = deterministic
    return agent
