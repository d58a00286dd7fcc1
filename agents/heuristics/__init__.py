"""Players that follow a rule or a formula."""

from war_env.agents.heuristics.simple import SIMPLE, SimpleHeuristic, action_of, simple_slot
from war_env.agents.heuristics.strangers import STRANGERS

__all__ = ["SIMPLE", "STRANGERS", "SimpleHeuristic", "action_of", "simple_slot"]
