"""ONNX files from any framework as agents, and the files that are refused."""

import json
import pickle
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from own_modules import STARTS, TABLES, TURNS, answers_of

import war_env
from war_env import InputError, Rules, make_agent
from war_env.agents.adapters.onnx import model as onnx_files

pytestmark = pytest.mark.filterwarnings("error")

SHORT = Rules(ranks=4, max_turns=20)
WEIGHTS = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
PLAIN = "(float[n, 50] x) => (float[n, 3] y) { y = MatMul(x, w) }"


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def graph(text=PLAIN, weights=WEIGHTS):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> policy {text}')
    model.graph.initializer.append(numpy_helper.from_array(weights, "w"))
    return model


@pytest.fixture
def path(tmp_path):
    return tmp_path / "theirs.onnx"


@pytest.fixture
def loaded(path):
    def loaded(model, *rules, **options):
        path.write_bytes(model if isinstance(model, bytes) else model.SerializeToString())
        return make_agent(path, *rules, **options)

    return loaded


@pytest.fixture
def ours(loaded, path):
    """The bytes of a file with our record."""
    loaded(graph(), SHORT).to_onnx(path)
    return path.read_bytes()


@pytest.mark.parametrize(
    "model",
    [
        graph(),
        graph(PLAIN.replace("[n,", "[1,")),
        graph(PLAIN.replace("[n,", "[8,")),
        graph(PLAIN.replace("[n, ", "[")),
        graph(PLAIN.replace("float", "double"), WEIGHTS.astype(np.float64)),
        graph("(float[n, 50] x) => (float[n, 3] y) { z = MatMul(x, w) y = Softmax(z) }"),
        graph(
            "(float[n, 50] x) => (int64[n, 1] action, float[n, 3] logits) "
            "{ logits = MatMul(x, w) action = ArgMax<axis = 1>(logits) }"
        ),
    ],
    ids=["any batch", "one game", "eight games", "no batch", "double", "softmax", "named"],
)
def test_any_graph_from_observations_to_logits_is_an_agent(model, loaded, path):
    loaded(model).to_onnx(path)
    agent = pickle.loads(pickle.dumps(make_agent(path)))
    assert (agent.observation, agent.critic) == ("table", None)
    for obs in (TABLES, TABLES[0], TABLES[:0], np.tile(TABLES, (40, 1))):
        np.testing.assert_allclose(agent.probabilities(obs), softmax(obs @ WEIGHTS), atol=1e-5)


def test_a_second_output_is_its_value_and_a_mask_is_given_by_name(loaded):
    agent = loaded(
        graph(
            "(float[n, 50] x, float[n, 3] action_mask) => (float[n, 3] y, float[n, 1] v) "
            "{ y = MatMul(x, w) i = Constant<value_ints = [1]>() v = ReduceSum(action_mask, i) }"
        )
    )
    assert agent.value(TABLES[:2]).tolist() == [2, 3]
    assert agent.critic == ("lead", 0.998)


@pytest.mark.parametrize(
    "ports",
    [
        "(float[n, 50] x, float[n, 3] h) => (float[n, 3] z, float[n, 3] t)",
        "(float[n, 50] x, float[1, n, 3] h) => (float[n, 3] z, float[1, n, 3] t)",
        "(float[1, 50] x, float[1, 1, 3] h) => (float[1, 3] z, float[1, 1, 3] t)",
    ],
    ids=["games first", "layers first", "one game"],
)
def test_other_inputs_are_a_state_that_starts_each_game_at_zero(ports, loaded):
    body = "y = MatMul(x, w) t = Add(y, h) size = Shape(y) z = Reshape(t, size)"
    agent, total = loaded(graph(f"{ports} {{ {body} }}")), 0
    for obs, starts, probs in zip(TURNS, STARTS, answers_of(agent)[0], strict=True):
        total = total * ~starts[:, None] + obs @ WEIGHTS
        np.testing.assert_allclose(probs, softmax(total), atol=1e-5)
    with pytest.raises(InputError, match="not that of the last turn of these 2 games"):
        agent.predict(TABLES[:2], agent.predict(TABLES[:3])[1])


def test_it_is_held_to_the_rules_and_the_observation_that_it_records(loaded, ours):
    assert loaded(ours).rules == SHORT
    with pytest.raises(InputError, match=r"other rules.*ranks=4"):
        loaded(ours, Rules())
    with pytest.raises(InputError, match="takes 'table' observations, not 'memory'"):
        loaded(ours, observation="memory")
    assert loaded(ours, Rules(), allow_other_rules=True).rules == Rules()


def test_it_is_found_in_a_runs_folder_in_a_checkpoint_and_under_any_name(ours, tmp_path):
    for name in ("agent.onnx", "weights.bin"):
        (tmp_path / name).write_bytes(ours)
    with zipfile.ZipFile(tmp_path / "checkpoint.zip", "w") as archive:
        archive.writestr("war_env/progress.json", "{}")
        archive.writestr("war_env/agent.onnx", ours)
    for name in ("", "weights.bin", "checkpoint.zip"):
        assert make_agent(tmp_path / name).model.content == ours


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("(float[n, 49] x) => (float[n, 49] y) { y = Identity(x) }", "takes 49 values.*has 50"),
        ("(float[n, 50] x) => (float[n, 50] y) { y = Identity(x) }", r"logits of shape \(2, 3\)"),
        ("(float[n, m] x) => (float[n, 3] y) { y = MatMul(x, w) }", "first input"),
        ("(float[n, 50] x) => (float[50, 3] y) { y = Identity(w) }", "outputs for 2 games"),
        ("(float[n, 50] x, float[n, 3] h) => (float[n, 3] y) { y = MatMul(x, w) }", "'h'.*a state"),
        (PLAIN.replace("y = MatMul(x, w)", "z = MatMul(x, w) i = Sub(z, z) y = Log(i)"), "finite"),
        (PLAIN.replace("y)", "y, float[n, 3] z)").replace("}", "z = Neg(y) }"), "name the one"),
        (PLAIN.replace("MatMul", "Unheard"), "Unheard"),
    ],
    ids=range(8),
)
def test_a_graph_that_is_no_policy_is_refused_before_any_game(text, cause, loaded, capfd):
    with pytest.raises(InputError, match=rf"(?s)theirs\.onnx.*{cause}"):
        loaded(graph(text))
    assert capfd.readouterr() == ("", "")


def test_a_damaged_file_is_refused(loaded, ours):
    for content in (b"", b"<html>", ours[:4], ours[: len(ours) // 2], ours[:-1]):
        with pytest.raises(InputError, match=r"theirs\.onnx is not a whole ONNX model"):
            loaded(content)
    with pytest.raises(InputError, match="damaged: w "):
        loaded(ours.replace(WEIGHTS[20].tobytes(), bytes(12)))
    with pytest.raises(InputError, match="no such agent file"):
        make_agent("absent.onnx")


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"format": 2}, "format 2.*upgrade"),
        ({"observation": "x-ray"}, "observation must be one of"),
        ({"rules": {"ranks": -1}}, "ranks"),
        ({"critic": {"reward": "lead", "gamma": 2}}, "gamma"),
    ],
    ids=range(4),
)
def test_a_record_that_cannot_be_followed_is_refused(change, cause, loaded, ours):
    model = onnx.load_model_from_string(ours)
    record = model.metadata_props[0]
    record.value = json.dumps(json.loads(record.value) | change)
    with pytest.raises(InputError, match=cause):
        loaded(model)


def test_a_file_that_is_or_would_become_too_large_is_refused(loaded, ours, monkeypatch):
    huge = "size = Constant<value_ints = [9000, 9000]>() zeros = ConstantOfShape(size) }"
    with pytest.raises(InputError, match="too large: one of its tensors has 81,000,000 values"):
        loaded(graph(PLAIN.replace("}", huge)))
    monkeypatch.setattr(onnx_files, "MAX_UNPACKED_BYTES", len(ours) - 1)
    with pytest.raises(InputError, match="too large"):
        loaded(ours)


@pytest.mark.parametrize("in_a_node", [False, True])
def test_weights_in_another_file_are_never_opened(in_a_node, path, monkeypatch):
    model = graph()
    if in_a_node:
        constant = onnx.helper.make_node("Constant", [], ["w"], value=model.graph.initializer.pop())
        model.graph.node.insert(0, constant)
    outside = {"location": "weights.bin", "size_threshold": 0, "convert_attribute": True}
    onnx.save_model(model, path, save_as_external_data=True, **outside)
    monkeypatch.chdir(path.parent)
    with pytest.raises(InputError, match="refers to outside files"):
        make_agent(path)


@pytest.mark.slow
def test_it_plays_the_games_of_the_function_that_it_holds(loaded):
    ours, theirs = (
        war_env.evaluate(each, "saver", 40, rules=SHORT, per_game=True).turns
        for each in (loaded(graph()), war_env.policy(lambda obs: obs[:, :50] @ WEIGHTS))
    )
    assert (ours == theirs).mean() > 0.9  # a sum rounded the other way can change a game
