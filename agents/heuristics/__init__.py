"""Players that follow a rule or a formula."""

from war_env.agents.heuristics.simple import SIMPLE, SimpleHeuristic, action_of, simple_slot

__all__ = ["SIMPLE", "SimpleHeuristic", "action_of", "simple_slot"]
