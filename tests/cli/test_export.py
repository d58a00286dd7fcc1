"""`war-env export`."""

import numpy as np
import onnx.parser
import pytest
from commands import war_env_prints
from models import new_network
from playing import positions

from war_env import InputError, Rules, make_agent
from war_env.agents.base.facts import Facts, ValueMeaning

pytestmark = pytest.mark.slow

SHORT = Rules(ranks=4, max_turns=20)


def test_an_agent_is_written_under_its_own_rules_and_can_be_evaluated(tmp_path):
    new_network(SHORT).save(tmp_path / "agent.npz")
    out = tmp_path / "mine.onnx"
    assert war_env_prints("export", tmp_path, "--out", out) == f"Wrote {out}\n"
    obs = np.array([game.observe(0) for game in positions(SHORT, 0, 10)])
    found, wanted = (make_agent(path).probabilities(obs) for path in (out, tmp_path))
    np.testing.assert_allclose(found, wanted, atol=1e-5)
    assert "saver" in war_env_prints("evaluate", out, "--games", 4)


def test_the_game_picks_a_champions_weights(tmp_path):
    war_env_prints(
        "export", "champion-v0", "--game", "three-wars", "--out", tmp_path / "agent.onnx"
    )
    assert make_agent(tmp_path).rules.wars_to_win == 3


def test_a_refusal_leaves_the_files_as_they_were(tmp_path):
    saved = tmp_path / "agent.npz"
    new_network(SHORT).save(saved)
    for words, cause in (
        (["saver", "--out", tmp_path / "new.onnx"], "cannot be exported"),
        ([saved, "--out", saved], "already uses that file"),
        ([saved, "--out", tmp_path / "new.onnx", "--rule", "ranks=5"], "other rules"),
    ):
        with pytest.raises(InputError, match=cause):
            war_env_prints("export", *words)
    assert list(tmp_path.iterdir()) == [saved]
    assert make_agent(saved).rules == SHORT


@pytest.mark.parametrize("name", ["checkpoint.zip", "model.zip"])
def test_a_runs_other_weights_are_not_written_over(name, tmp_path):
    new_network(SHORT).save(tmp_path / "agent.npz")
    (kept := tmp_path / name).write_bytes(b"hours of training")
    with pytest.raises(InputError, match="already uses that file"):
        war_env_prints("export", tmp_path, "--out", kept)
    assert kept.read_bytes() == b"hours of training"


def test_what_is_declared_of_a_file_from_elsewhere_is_recorded(tmp_path):
    theirs, out = tmp_path / "theirs.onnx", tmp_path / "ours.onnx"
    text = """<ir_version: 8, opset_import: ["" : 18]>
        policy (float[n, 50] x) => (float[n, 3] y, float[n, 1] v)
        <int64[3] three = {0, 1, 2}, int64[1] one = {3}>
        { y = Gather<axis = 1>(x, three) v = Gather<axis = 1>(x, one) }"""
    onnx.save(onnx.parser.parse_model(text), theirs)
    with pytest.raises(InputError, match="--output"):
        war_env_prints("export", theirs, "--out", out)
    declared = "--output action_values --reward outcome --gamma 1 --game three-wars"
    war_env_prints("export", theirs, "--out", out, *declared.split())
    wanted = Facts(Rules.three_wars(), "table", "action_values", ValueMeaning("outcome", 1))
    assert make_agent(out).facts == wanted
