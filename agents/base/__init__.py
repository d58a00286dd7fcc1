"""What the rest of the project expects of an agent, and the classes to build one on."""

# mypy: implicit-reexport
# ruff: noqa: F401

from war_env.agents.base.actor_critic import ActorCriticAgent
from war_env.agents.base.contract import ASKED, Agent, Answer, require_probabilities
from war_env.agents.base.facts import Facts, ValueMeaning
from war_env.agents.base.observing import ObservingAgent, PolicyAgent, PolicyInput, RuleAgent
from war_env.agents.base.sampling import by_card, pick, pick_actions
