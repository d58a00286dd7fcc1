"""`war-env agents`."""

from war_env.cli.reporting import show

_OWN_AGENTS = {
    "DIR/agent.npz": "an agent saved by war-env train, or its folder",
    "model.zip": "a Stable-Baselines3 model",
    "agent.onnx": "an ONNX policy, from any framework",
    "module:attribute": "a function or a model in your own code",
}


def agents() -> None:
    """List the built-in agents, and the ways to name your own."""
    from war_env.agents.heuristics import STRANGERS
    from war_env.agents.loading import BUILT_IN

    groups = {
        "Built in": {name: about for name, about in BUILT_IN.items() if name not in STRANGERS},
        "\nStrangers, built in for grading and met by no default training": {
            name: BUILT_IN[name] for name in STRANGERS
        },
        "\nYour own": _OWN_AGENTS,
    }
    for title, kinds in groups.items():
        width = max(map(len, kinds))
        show("\n".join([title, *(f"  {name:{width}}  {about}" for name, about in kinds.items())]))
