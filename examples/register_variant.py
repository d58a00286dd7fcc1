"""Register a variant of the game under your own id.

Once this module can be imported, "register_variant:BigHandWar-v0" works in worker processes too.
"""

import gymnasium as gym

gym.register(
    "BigHandWar-v0",
    entry_point="war_env.envs.single:WarEnv",
    vector_entry_point="war_env.envs.vector:WarVectorEnv",
    # Plain values keep the spec serialisable. `rules` is laid over the rules of `game`.
    kwargs={
        "game": "three-wars",
        "rules": {"hand_size": 5, "face_down": 1},
        "opponent": ["saver", "steady"],
    },
)

if __name__ == "__main__":
    env = gym.make("BigHandWar-v0")
    print(env.action_space, env.unwrapped.rules)

    envs = gym.make_vec("BigHandWar-v0", num_envs=64)
    obs, info = envs.reset(seed=0)
    print(f"{len(obs)} games, {obs.shape[1]} values each")
