"""The players: heuristics, networks, and adapters for users' own. `make_agent` is the door."""
