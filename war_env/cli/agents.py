"""`war-env agents`."""

from war_env.cli.reporting import show

_OWN_AGENTS = {
    "DIR/agent.npz": "an agent saved by war-env train, or its folder",
    "model.zip": "a Stable-Baselines3 model",
    "module:attribute": "a function or a model in your own code",
}


def agents() -> None:
    """List the built-in agents, and the ways to name your own."""
    from war_env.agents.loading import BUILT_IN

    for title, kinds in (("Built in", BUILT_IN), ("\nYour own", _OWN_AGENTS)):
        width = max(map(len, kinds))
        show("\n".join([title, *(f"  {name:{width}}  {about}" for name, about in kinds.items())]))
