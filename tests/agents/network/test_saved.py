"""Saved agents: how they play, their file, and what happens when it is damaged."""

import io
import json
import zipfile

import numpy as np
import pytest
from models import new_network
from playing import global_generators

from war_env import Game, InputError, Rules, make_agent
from war_env.agents.base import PolicyInput
from war_env.agents.network import Network

OBS = np.array([Game(seed=seed).observe(0) for seed in range(20)])
SHORT_HAND = Game(deal=(["2C", "3C"], ["4C"])).observe(0)


@pytest.fixture
def saved(tmp_path):
    new_network(Rules()).save(tmp_path / "agent.npz")
    return tmp_path / "agent.npz"


@pytest.mark.parametrize("recurrent", [False, True])
@pytest.mark.parametrize("observation", ["memory", "recall", "table"])
def test_a_network_comes_back_from_its_file_or_its_folder(tmp_path, observation, recurrent):
    network = new_network(Rules.three_wars(), observation, recurrent=recurrent)
    network.save(tmp_path / "agent.npz")
    obs = np.array([Game(seed=seed).observe(0, "recall") for seed in range(20)])
    for spec in (tmp_path / "agent.npz", str(tmp_path)):
        agent = make_agent(spec)
        assert (agent.rules, agent.observation) == (Rules.three_wars(), observation)
        assert np.array_equal(agent.probabilities(obs), make_agent(network).probabilities(obs))


def test_it_samples_its_probabilities_unless_told_otherwise(saved):
    agent = make_agent(saved, seed=0)
    probs = agent.probabilities(OBS[0])
    assert probs.max() < 0.95
    batch = np.tile(OBS[0], (50_000, 1))
    assert np.bincount(agent.predict(batch)[0]) / 50_000 == pytest.approx(probs, abs=0.012)
    assert set(agent.predict(batch, deterministic=True)[0]) == {probs.argmax()}
    assert set(make_agent(saved, deterministic=True).predict(batch)[0]) == {probs.argmax()}


def test_a_masked_head_never_picks_an_empty_slot_even_with_the_most_extreme_draw():
    agent = make_agent(new_network(head="masked"))
    assert agent.probabilities(SHORT_HAND)[2] == 0
    obs = np.random.default_rng(0).random((500, len(SHORT_HAND)), np.float32)
    masks = np.tile([True, True, False], (500, 1))
    batch = PolicyInput(obs, masks, np.full(500, 1 - 2.0**-48), np.zeros(500, bool))
    assert agent.act(batch, None, False)[0].max() == 1


def test_other_rules_are_refused_by_name_unless_allowed(saved):
    for spec in (saved, make_agent(saved)):
        with pytest.raises(InputError, match=r"agent\.npz.*face_down=3, not 1.*allow_other_rules"):
            make_agent(spec, {"face_down": 1})
        assert make_agent(spec, {"face_down": 1}, allow_other_rules=True).rules.face_down == 1
        with pytest.raises(InputError, match="do not fit"):
            make_agent(spec, {"hand_size": 4}, allow_other_rules=True)


def test_the_file_holds_plain_arrays_and_no_pickle(saved):
    with zipfile.ZipFile(saved) as archive:
        members = [io.BytesIO(archive.read(name)) for name in archive.namelist()]
    arrays = [np.lib.format.read_array(member, allow_pickle=False) for member in members]
    assert sorted(array.dtype.kind for array in arrays) == ["U", "f", "f", "f", "f"]


def test_loading_and_playing_leave_the_global_generators_alone(saved):
    before = global_generators()
    make_agent(saved).predict(OBS)
    assert global_generators() == before


@pytest.mark.parametrize(
    ("about", "arrays", "cause"),
    [
        ({"format": 2}, {}, "upgrade war-env"),
        ({"activation": "Mish"}, {}, "activation"),
        ({"observation": "pixels"}, {}, "memory, recall, table"),
        ({"observation": "table"}, {}, "135 values of 'table'"),
        ({}, {"dense_1_weights": np.zeros((8, 70_000), np.int8)}, "of 65,536 units"),
        ({"dense": 0}, {}, "needs a dense layer"),
        ({"dense": 3}, {}, "dense_2_weights"),
        ({"rules": {"jokers": 2}}, {}, "jokers"),
        ({}, {"dense_1_weights": np.zeros((7, 3))}, "layer 1 does not fit"),
        ({}, {"dense_1_biases": np.full(3, np.nan)}, "not finite"),
        ({}, {"dense_1_biases": np.array([{}, {}, {}])}, "allow_pickle"),
    ],
)
def test_a_file_with_wrong_contents_is_refused(saved, about, arrays, cause):
    with np.load(saved) as file:
        arrays = dict(file) | arrays
    arrays["about"] = json.dumps(json.loads(str(arrays["about"])) | about)
    np.savez(saved, **arrays)
    with pytest.raises(InputError, match=rf"agent\.npz.*{cause}"):
        make_agent(saved)


@pytest.mark.parametrize("observation", ["memory", "table", "recall"])
def test_the_file_records_its_observation_and_opens_without(observation, saved):
    new_network(observation=observation).save(saved)
    with np.load(saved) as file:
        arrays, about = dict(file), json.loads(str(file["about"]))
    assert [about.pop(key) for key in ("observation", "frames", "keys")] == [observation, 1, []]
    np.savez(saved, **arrays | {"about": json.dumps(about)})
    assert make_agent(saved).observation == observation


def test_a_file_that_inflates_is_refused_and_one_that_is_large_is_not(saved, monkeypatch):
    monkeypatch.setattr("war_env.agents.archives.MAX_UNPACKED_BYTES", 1000)
    assert make_agent(saved).network.input_size == 135
    with np.load(saved) as file:
        arrays = dict(file)
    np.savez_compressed(saved, **arrays, padding=np.zeros(2**18))
    for source in (saved, io.BytesIO(saved.read_bytes())):
        with pytest.raises(InputError, match="would inflate to 2 MiB"):
            Network.load(source)


def test_a_cut_file_is_refused(saved):
    whole = saved.read_bytes()
    for size in range(0, len(whole), 211):
        saved.write_bytes(whole[:size])
        with pytest.raises(InputError, match="not a whole saved agent"):
            make_agent(saved)


@pytest.mark.slow
def test_a_flipped_byte_is_refused_or_harmless():
    network = Network(((np.ones((2, 3), np.float32), np.ones(3, np.float32)),), "Tanh", "softmax")
    network.write(file := io.BytesIO())
    whole, refused = file.getvalue(), 0
    for index in range(len(whole)):
        damaged = bytearray(whole)
        damaged[index] ^= 0x41
        try:
            loaded = Network.load(io.BytesIO(damaged))
        except InputError:
            refused += 1
        else:
            assert [part.tolist() for part in loaded.dense[0]] == [[[1] * 3] * 2, [1] * 3]
    assert refused > len(whole) / 2
