"""What `muon-ppo` adds to SB3's zip."""

import zipfile

import numpy as np

from war_env.train.muon.state import State, read_states, write_states


def test_a_state_may_pass_the_size_of_a_plain_zip_member(tmp_path, monkeypatch):
    monkeypatch.setattr(zipfile, "ZIP64_LIMIT", 1000)
    state = State(7, *np.arange(4000, dtype=np.float32).reshape(4, -1))
    with (tmp_path / "model.zip").open("w+b") as file:
        write_states(file, state, state)
    np.testing.assert_equal(read_states(tmp_path / "model.zip"), (state, state))
