"""A new kind of observation is a row in `layout.py` and an encoder in `encode.py`, and no more.

The toy has the width and the bounds of "memory", and needs the card memory as that does, but it
extends "table". So whatever goes by a width or a name shows an agent the wrong values.
"""

import re
import shutil
from pathlib import Path

import pytest
from playing import run_python

import war_env

ROW = 'TOY = Kind("toy", TABLE, encode.TOY_FIELDS, encode.encode_toy, needs_memory=True)\n'

ENCODER = '''

TOY_FIELDS = {
    "first": Field(BALANCE),
    "second": Field(RANK_COUNT, low=-1),
    "rest": Field(6, per_slot=6),
}


@inline
def encode_toy(table: Record, seat: int, hand: int, out: Array, size: int, theirs: int) -> None:
    """The size of each rank's `balance`, over and over."""
    own, other = table.memory.owned[seat], table.memory.owned[seat ^ 1] & ~hand
    for index in range(ODDS + 6 * size):
        rank = 15 << 4 * (index % RANK_COUNT)
        out[index] = abs(bits.count(own & rank) - bits.count(other & rank)) / 4
'''

USE = """
    from dataclasses import replace
    from pathlib import Path

    import numpy as np
    from numpy.testing import assert_allclose, assert_array_equal

    import war_env
    from war_env import Rules, evaluate, make_agent, record, replay
    from war_env.engine.layout import fields
    from war_env.envs.single import WarEnv
    from war_env.train.muon_ppo import MuonPPOSettings
    from war_env.train.training import train

    assert Path(war_env.__file__).parent.samefile("war_env")
    RULES = Rules(max_turns=12)
    MATCH = {"opponent": "saver", "games": 20, "rules": RULES}

    def toy_of(memory):
        table, balance = fields(RULES)["last_cards"].stop, fields(RULES)["balance"]
        repeated = np.tile(abs(memory[..., balance]), 7)[..., : memory.shape[-1] - table]
        return np.concatenate([memory[..., :table], repeated], -1)

    def probs_of(agent, obs):
        import torch

        odds = np.exp(agent.to_torch()(torch.tensor(obs)).detach().numpy())
        return odds / odds.sum(1, keepdims=True)

    def trained(kind):
        small = {"num_envs": 8, "n_steps": 8, "layers": (8,), "score_points": 1, "score_games": 4}
        settings = MuonPPOSettings(
            steps=128, rules=RULES, opponents=("saver",), observation=kind, **small
        )
        train(settings, kind)
        return make_agent(kind)

    def sharpened(agent):  # two updates leave a policy too even for its inputs to show
        hidden, (weights, biases) = agent.network.dense
        return make_agent(replace(agent.network, dense=(hidden, (8 * np.sign(weights), biases))))

    envs = [WarEnv(rules=RULES, observation=kind) for kind in ("toy", "memory")]
    assert envs[0].observation_space == envs[1].observation_space
    assert_array_equal(envs[0].reset(seed=0)[0], toy_of(envs[1].reset(seed=0)[0]))

    # The two start from one seed, so only what they were shown can part them.
    toy, twin = trained("toy"), trained("memory")
    assert not np.array_equal(toy.network.dense[0][0], twin.network.dense[0][0])
    for saved in ("toy", "toy/agent.npz", "toy/model.zip"):
        assert make_agent(saved, RULES).observation == "toy", saved
    assert make_agent("memory/model.zip", RULES).observation == "memory"

    toy, twin = sharpened(toy), sharpened(twin)
    seen = record(toy, **MATCH, deterministic=True, observation="toy")
    memory = record(toy, **MATCH, deterministic=True)
    assert_array_equal(seen.observations, toy_of(memory.observations))
    assert_array_equal(seen.final_observations, toy_of(memory.final_observations))
    probs = probs_of(toy, seen.observations)
    assert_allclose(toy.probabilities(seen.observations), probs, atol=1e-4)
    assert_allclose(probs[np.arange(len(seen)), seen.actions], probs.max(1), atol=1e-4)
    assert abs(probs_of(toy, memory.observations) - probs).max() > 0.05, "a mix-up would show"

    def by_hand(obs, masks):
        shown.extend(map(bytes, obs))
        return toy.predict(obs, deterministic=True)[0]

    shown = []
    assert evaluate(toy, **MATCH, deterministic=True).score == seen.score
    assert evaluate(make_agent(by_hand, RULES, observation="toy"), **MATCH).score == seen.score
    assert sorted(shown) == sorted(map(bytes, seen.observations))

    game, rows = replay(toy, **MATCH, index=3, deterministic=True, coach=twin), seen.game == 3
    assert_array_equal(game.observations, seen.observations[rows])
    assert_array_equal(game.actions, seen.actions[rows])
    assert_allclose(game.probabilities, probs[rows], atol=1e-4)
    assert_allclose(game.coach_probabilities, probs_of(twin, memory.observations[rows]), atol=1e-4)

    # Neither player needs the card memory here, and the coach does.
    game = replay("lowest", **MATCH, coach=toy)
    assert_allclose(game.coach_probabilities, probs_of(toy, toy_of(game.observations)), atol=1e-4)
"""


@pytest.mark.slow
def test_a_toy_kind_is_trained_saved_evaluated_recorded_and_replayed(tmp_path):
    # The copy keeps the compile cache and its files' times, so only kernels that observe compile.
    package = shutil.copytree(Path(war_env.__file__).parent, tmp_path / "war_env")
    layout, encode = (package / "engine" / name for name in ("layout.py", "encode.py"))
    source, edits = re.subn(r"(?m)^(KINDS = .*)\)}$", rf"{ROW}\1, TOY)}}", layout.read_text())
    assert edits == 1
    layout.write_text(source)
    encode.write_text(encode.read_text() + ENCODER)
    run_python(USE, tmp_path)
