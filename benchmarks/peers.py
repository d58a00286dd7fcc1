"""Measures one peer, named on the command line. It runs in the peers' own environment."""

import json
import random
import sys
from collections.abc import Callable
from importlib.metadata import version

import numpy as np
from timing import BATCH, steps_per_second

Figures = dict[str, float | str]


def pgx_game(name: str) -> Figures:
    import jax
    import pgx
    from pgx.experimental import auto_reset

    env = pgx.make(name)
    step_and_reset = auto_reset(env.step, env.init)

    def random_step(state: pgx.State, noise: jax.Array, key: jax.Array) -> pgx.State:
        return step_and_reset(state, (noise * state.legal_action_mask).argmax(), key)

    # Random numbers are drawn beforehand, as our actions are.
    batched = jax.jit(jax.vmap(random_step))
    keys = [jax.random.split(jax.random.PRNGKey(seed), BATCH) for seed in range(64)]
    noises = [jax.random.uniform(key[0], (BATCH, env.num_actions), minval=1e-3) for key in keys]
    state = jax.jit(jax.vmap(env.init))(keys[0])

    def step(call: int) -> None:
        nonlocal state
        state = batched(state, noises[call % 64], keys[call % 64])
        if call % 16 == 0:
            jax.block_until_ready(state)

    return _figures("pgx", step, BATCH, state.observation[0].size)


def rlcard_leduc() -> Figures:
    import rlcard

    env = rlcard.make("leduc-holdem", config={"seed": 0})
    state, _ = env.reset()

    def step(_: int) -> None:
        nonlocal state
        state, _ = env.step(random.choice(list(state["legal_actions"])))
        if env.is_over():
            state, _ = env.reset()

    return _figures("rlcard", step, 1, state["obs"].size)


def open_spiel_goofspiel() -> Figures:
    import pyspiel

    game = pyspiel.load_game("goofspiel")
    state = game.new_initial_state()

    def step(_: int) -> None:
        nonlocal state
        while not state.is_simultaneous_node():
            if state.is_terminal():
                state = game.new_initial_state()
            else:
                state.apply_action(random.choice(state.legal_actions()))
        state.apply_actions([random.choice(state.legal_actions(seat)) for seat in (0, 1)])
        state.observation_tensor(0)

    return _figures("open_spiel", step, 1, game.observation_tensor_size())


def envpool_blackjack() -> Figures:
    import envpool

    env = envpool.make_gymnasium("Blackjack-v1", num_envs=BATCH, seed=0)
    obs, _ = env.reset()
    actions = np.random.default_rng(0).integers(2, size=(64, BATCH), dtype=np.int32)
    return _figures("envpool", lambda call: env.step(actions[call % 64]), BATCH, obs[0].size)


def _figures(package: str, step: Callable[[int], object], batch: int, size: int) -> Figures:
    rate = steps_per_second(step, batch)
    return {"rate": rate, "observation": int(size), "version": version(package)}


PEERS: dict[str, Callable[[], Figures]] = {
    "pgx-leduc": lambda: pgx_game("leduc_holdem"),
    "pgx-kuhn": lambda: pgx_game("kuhn_poker"),
    "rlcard": rlcard_leduc,
    "open-spiel": open_spiel_goofspiel,
    "envpool": envpool_blackjack,
}

if __name__ == "__main__":
    print(json.dumps(PEERS[sys.argv[1]]()))
