"""`look_ahead`: its arguments, checked and made into agents for the rules that it is to play."""

import os
from collections.abc import Callable
from dataclasses import asdict, dataclass
from typing import Any, cast

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.adapters.torch import UserNetwork, ValueFunction
from war_env.agents.base import ActorCriticAgent, Agent, Facts, ObservingAgent
from war_env.agents.base.contract import Blueprint
from war_env.agents.base.facts import declared_value
from war_env.agents.loading import make_agent, own_rules
from war_env.agents.network import Network
from war_env.agents.planning.look_ahead import (
    MAX_DEALS,
    TEMPERATURE,
    LookAhead,
    Method,
    why_not_asked,
)
from war_env.agents.planning.solver import Solver
from war_env.agents.specs import AgentSpec
from war_env.engine.rules import Rules, RulesLike
from war_env.errors import InputError, real_number, whole_number

_FIT_A_CRITIC = (
    "give as critic an agent that muon-ppo trained under these rules, or a function from "
    "observations to values. war-env exploit fits one to its target"
)


def look_ahead(
    target: AgentSpec,
    rules: RulesLike = None,
    critic: AgentSpec | Callable[..., object] = "champion",
    deals: int = 8,
    *,
    prior: AgentSpec | None = None,
    temperature: float = TEMPERATURE,
    observation: str | None = None,
    reward: str | None = None,
    gamma: float | None = None,
    allow_other_rules: bool = False,
    name: str | None = None,
) -> Agent:
    """An agent that responds to `target`. It knows the target's policy, and never its cards.

    Args:
        target: a solver, or any agent that plays from one observation, without a state.
        rules: the rules to play under. By default its agents' own.
        critic: an agent that has one, or a module or function from `obs[n, size]` to `n` values.
        deals: how many times the hidden cards are drawn again for each move.
        prior: the agent whose policy it stays near. By default the critic's agent, if any.
        temperature: a gain in value that makes a card e times as likely.
        observation: the kind that a module or a function takes as critic.
        reward, gamma: what the critic's values stand for, unless its file records that.
        allow_other_rules: let the saved agents among these play rules that are not their own.
        name: what reports and errors call it.
    """
    temperature = real_number("temperature", temperature, 1e-9, 1e9)
    deals = whole_number("deals", deals, 1, MAX_DEALS)
    facts = Facts(observation=observation, value=declared_value(reward, gamma))
    source = _Arguments(target, critic, prior, deals, temperature, facts)
    return make_agent(source, rules, allow_other_rules=allow_other_rules, name=name or "look-ahead")


@dataclass(frozen=True)
class _Arguments(Blueprint):
    target: AgentSpec
    critic: Any
    prior: AgentSpec | None
    deals: int
    temperature: float
    declared: Facts  # of the critic

    def build(self, name: str, rules: Rules | None, allow_other_rules: bool) -> Agent:
        own = own_rules([self.target, self.critic, self.prior])
        target = _asked(self.target, rules := rules or own or Rules(), allow_other_rules)
        if rules.hand_size == 0:
            raise InputError("look_ahead needs a game with a hand to choose from")
        prior = None if self.prior is None else _asked(self.prior, rules, allow_other_rules)
        if isinstance(prior, Solver):
            raise InputError(f"agent {prior.name!r} is too slow to be the prior: give a network")
        critic = self._critic(name, rules, allow_other_rules)
        critic.require_critic()
        if not callable(self.critic):
            prior = prior or critic
        agent = LookAhead(name, Method(target, critic, prior, self.deals, self.temperature))
        met = (*critic.facts.trained_against, *(prior.facts.trained_against if prior else ()))
        agent.facts = Facts(own and rules, trained_against=tuple(dict.fromkeys(met)))
        return agent

    def _critic(self, name: str, rules: Rules, allow_other_rules: bool) -> ActorCriticAgent:
        if callable(self.critic):
            return ValueFunction(f"{name}'s critic", rules, UserNetwork(self.critic), self.declared)
        if not isinstance(self.critic, str | os.PathLike | Agent | Network | OnnxPolicy):
            raise InputError(f"{self.critic!r:.80} is not a critic: {_FIT_A_CRITIC}")
        try:
            agent = make_agent(
                self.critic,
                rules,
                observation=self.declared.observation,
                allow_other_rules=allow_other_rules,
                **(asdict(self.declared.value) if self.declared.value else {}),
            )
        except InputError as error:
            raise InputError(
                f"look_ahead cannot use its critic: {error}. Or {_FIT_A_CRITIC}"
            ) from None
        if not (isinstance(agent, ActorCriticAgent) and agent.gives_value):
            raise InputError(f"agent {agent.name!r} has no critic: {_FIT_A_CRITIC}")
        if reason := why_not_asked(agent):
            raise InputError(f"{reason}, so it cannot be the critic: {_FIT_A_CRITIC}")
        return agent


def _asked(spec: AgentSpec, rules: Rules, allow_other_rules: bool) -> ObservingAgent | Solver:
    agent = make_agent(spec, rules, allow_other_rules=allow_other_rules)
    if reason := why_not_asked(agent):
        raise InputError(
            f"{reason}, so look_ahead cannot ask it what it would play. Look ahead against a "
            "network that plays like it, or train a response with war-env exploit"
        )
    return cast(ObservingAgent | Solver, agent)
