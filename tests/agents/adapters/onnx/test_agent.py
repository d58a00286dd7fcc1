"""ONNX files from any framework as agents, and the files that are refused."""

import json
import multiprocessing
import pickle
import sys
import threading
import warnings
import zipfile

import numpy as np
import onnx
import pytest
from onnx import numpy_helper, parser
from own_modules import STARTS, TABLES, TURNS, answers_of

import war_env
from war_env import InputError, Rules, make_agent
from war_env.agents.adapters.onnx import limits, session
from war_env.agents.adapters.onnx import model as onnx_files
from war_env.agents.base.facts import Facts, ValueMeaning

pytestmark = pytest.mark.filterwarnings("error")

SHORT = Rules(ranks=4, max_turns=20)
WEIGHTS = np.random.default_rng(0).normal(size=(50, 3)).astype(np.float32)
PLAIN = "(float[n, 50] x) => (float[n, 3] logits) { logits = MatMul(x, w) }"
SAMPLED, GREEDY = "sampled", "greedy"


def softmax(logits):
    return np.exp(logits) / np.exp(logits).sum(-1, keepdims=True)


def graph(text=PLAIN, weights=WEIGHTS, **constants):
    model = parser.parse_model(f'<ir_version: 8, opset_import: ["" : 18]> policy {text}')
    for name, values in {"w": weights, **constants}.items():
        model.graph.initializer.append(numpy_helper.from_array(np.asarray(values), name))
    return model


def giving(**outputs):
    """A graph with these outputs, which are made from `z = x @ w`. An ArgMax gives integers."""
    ports = ", ".join(
        f"{'int64' if step.startswith(('ArgMax', 'Multi')) else 'float'}[] {name}"
        for name, step in outputs.items()
    )
    steps = " ".join(f"{name} = {step}" for name, step in outputs.items())
    return graph(f"(float[n, 50] x) => ({ports}) {{ z = MatMul(x, w) {steps} }}", last=[1])


SAME, OTHER, SOFTMAX = "Identity(z)", "Neg(z)", "Softmax(z)"
BEST, SUM = "ArgMax<axis = 1>(z)", "ReduceSum(z, last)"


@pytest.fixture(autouse=True)
def without_the_trial_load(request, monkeypatch):
    """It starts a process for each graph."""
    if not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(onnx_files, "try_loading", lambda content: None)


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


@pytest.mark.parametrize(
    ("outputs", "declared", "played"),
    [
        ({"y": SAME}, "logits", SAMPLED),
        ({"y": SAME}, "action_values", GREEDY),
        ({"q_values": SAME}, None, GREEDY),
        ({"q_values": SAME}, "logits", SAMPLED),
        ({"y": "LogSoftmax(z)"}, None, SAMPLED),
        ({"logits": SOFTMAX}, None, SAMPLED),
        ({"y": BEST}, None, GREEDY),
        ({"a": BEST, "b": SUM, "c": SUM}, None, GREEDY),
        ({"a": BEST, "b": SAME}, None, GREEDY),
        ({"a": BEST, "b": SAME}, "logits", SAMPLED),
        ({"a": BEST, "logits": SAME}, "actions", GREEDY),
        ({"a": SUM, "b": SOFTMAX}, None, SAMPLED),
        ({"a": OTHER, "b": SOFTMAX}, "probabilities", SAMPLED),
        ({"probabilities": SOFTMAX, "b": SAME}, "logits", SAMPLED),
        ({"logits": OTHER, "q_values": SAME}, "action_values", GREEDY),
        ({"a": "Multinomial<dtype = 7>(z)", "logits": SAME}, None, SAMPLED),
    ],
    ids=str,
)
def test_an_output_is_played_as_what_it_is_and_its_file_records_that(
    outputs, declared, played, loaded, path
):
    agent, logits = loaded(giving(**outputs), output=declared), TABLES @ WEIGHTS
    agent.to_onnx(path)
    wanted = softmax(logits) if played == SAMPLED else np.eye(3)[logits.argmax(1)]
    for each in (agent, make_agent(path)):
        np.testing.assert_allclose(each.probabilities(TABLES), wanted, atol=1e-5)
        assert each.probabilities(TABLES[:0]).shape == (0, 3)


@pytest.mark.parametrize(
    ("outputs", "options", "cause"),
    [
        ({"y": SAME}, {}, "output 'y' holds. Declare it with output="),
        ({"y": SAME, "v": SUM}, {}, "output 'y' holds"),
        ({"a": SAME, "b": SOFTMAX}, {}, r"any of its outputs \['a', 'b'\]"),
        ({"a": SAME, "b": OTHER}, {"output": "logits"}, "Name that one"),
        ({"y": SAME}, {"output": "probabilities"}, "add up to 1"),
        ({"y": SAME}, {"output": "actions"}, "has an action for each game"),
        ({"y": BEST}, {"output": "logits"}, "3 numbers"),
        ({"y": "Multinomial<dtype = 7>(z)"}, {}, "random numbers"),
        ({"logits": "RandomNormalLike(z)"}, {}, "random numbers"),
        ({"a": BEST, "b": SUM, "c": SUM}, {"reward": "lead", "gamma": 1}, "named 'value'"),
    ],
    ids=str,
)
def test_an_output_in_doubt_is_refused_with_the_cure(outputs, options, cause, loaded):
    with pytest.raises(InputError, match=cause):
        loaded(giving(**outputs), **options)


@pytest.mark.slow
def test_the_export_in_sb3s_manual_plays_its_actions(path):
    import gymnasium as gym
    import torch
    from stable_baselines3 import PPO

    class Onnxable(torch.nn.Module):
        def __init__(self, policy):
            super().__init__()
            self.policy = policy

        def forward(self, observation):
            return self.policy(observation, deterministic=True)

    model = PPO("MlpPolicy", gym.make("war_env:ArnesonWar-v0", observation="table"), seed=0)
    options = {"opset_version": 17, "input_names": ["input"], "dynamo": False}
    with warnings.catch_warnings(action="ignore"):
        torch.onnx.export(Onnxable(model.policy), torch.randn(1, 50), path, **options)
    wanted = model.predict(TABLES, deterministic=True)[0]
    assert len(set(wanted)) > 1
    assert make_agent(path).predict(TABLES)[0].tolist() == wanted.tolist()


def test_a_value_is_a_critic_only_once_its_meaning_is_declared(loaded, path):
    model = graph(
        "(float[n, 3] action_mask, float[n, 50] x) => (float[n, 3] logits, float[n, 1] v) "
        "{ logits = MatMul(x, w) v = ReduceSum(action_mask, last) }",
        last=[1],
    )
    assert loaded(model).critic is None
    loaded(model, reward="outcome", gamma=1).to_onnx(path)
    agent = make_agent(path)
    assert agent.value(TABLES[:2]).tolist() == [2, 3]
    assert agent.critic == ValueMeaning("outcome", 1)


def recurrent(ports):
    state, after = ports.split(")")[0].split()[-1], ports.split()[-1].strip(")")
    steps = f"y = MatMul(x, w) {after} = Add(y, {state}) size = Shape(y)"
    return graph(f"{ports} {{ {steps} logits = Reshape({after}, size) }}")


def assert_sums_its_turns(agent):
    total = 0
    for obs, starts, probs in zip(TURNS, STARTS, answers_of(agent)[0], strict=True):
        total = total * ~starts[:, None] + obs @ WEIGHTS
        np.testing.assert_allclose(probs, softmax(total), atol=1e-5)


@pytest.mark.parametrize(
    "ports",
    [
        "(float[n, 50] x, float[n, 3] h) => (float[n, 3] logits, float[n, 3] t)",
        "(float[n, 50] x, float[1, n, 3] lstm_h) => (float[n, 3] logits, float[1, n, 3] t)",
        "(float[1, 50] x, float[1, 1, 3] sum) => (float[1, 3] logits, float[1, 1, 3] next_sum)",
        "(float[n, 50] x, float[n, 3] sum_in) => (float[n, 3] logits, float[n, 3] sum_out)",
    ],
    ids=["games first", "layers first", "one game", "in and out"],
)
def test_an_input_named_as_a_state_starts_each_game_at_zero(ports, loaded):
    assert_sums_its_turns(agent := loaded(recurrent(ports)))
    with pytest.raises(InputError, match="not that of the last turn of these 2 games"):
        agent.predict(TABLES[:2], agent.predict(TABLES[:3])[1])


@pytest.mark.parametrize("name", ["valid_actions", "mask", "noise"])
def test_any_other_input_is_refused_by_name_even_where_an_output_has_its_shape(name, loaded):
    ports = f"(float[n, 50] x, float[n, 3] {name}) => (float[n, 3] logits, float[n, 3] t)"
    with pytest.raises(InputError, match=f"input '{name}' is not one.*'action_mask'.*next_NAME"):
        loaded(recurrent(ports))


def test_action_values_that_a_file_records_are_never_declared_logits(loaded, path):
    loaded(giving(y=SAME), output="action_values").to_onnx(path)
    with pytest.raises(InputError, match="records that it gives action_values"):
        make_agent(path, output="logits")


def test_a_value_is_not_fed_back_as_a_state(loaded):
    ports = "(float[n, 50] x, float[n, 1] use_memory) => (float[n, 3] logits, float[n, 1] value)"
    steps = "logits = MatMul(x, w) value = Neg(use_memory)"
    with pytest.raises(InputError, match="input 'use_memory' is not one"):
        loaded(graph(f"{ports} {{ {steps} }}"))


def with_an_earlier_record(model, **entries):
    about = {"format": 1, "rules": {}, "observation": "table", "critic": None} | entries
    onnx.helper.set_model_props(model, {"war_env": json.dumps(about)})
    return model


def test_what_an_earlier_release_recorded_is_followed_unless_it_was_a_guess(loaded):
    ports = "(float[n, 50] x, float[n, 3] sum) => (float[n, 3] logits, float[n, 3] t)"
    assert_sums_its_turns(loaded(with_an_earlier_record(recurrent(ports))))
    for name, greedy, output in [
        ("y", False, "logits"),
        ("y", True, "action_values"),
        ("q_values", False, "action_values"),
    ]:
        agent = loaded(with_an_earlier_record(giving(**{name: SAME}), greedy=greedy))
        assert agent.facts.output == output
    for reward, wanted in [("lead", None), ("outcome", ValueMeaning("outcome", 0.998))]:
        critic = {"reward": reward, "gamma": 0.998}
        assert loaded(with_an_earlier_record(giving(y=SAME, v=SUM), critic=critic)).critic == wanted


def test_probabilities_that_an_earlier_release_masked_as_logits_are_played_as_they_were_meant(
    loaded,
):
    model = graph(
        "(float[n, 50] x, bool[n, 3] action_mask) => (float[n, 3] logits) "
        "{ z = MatMul(x, w) p = Softmax(z) logits = Where(action_mask, p, low) }",
        low=np.float32(-1e8),
    )
    logits = np.where(TABLES[:, :39:13], TABLES @ WEIGHTS, -np.inf)
    assert np.isinf(logits).any()
    agent = loaded(with_an_earlier_record(model))
    np.testing.assert_allclose(agent.probabilities(TABLES), softmax(logits), atol=1e-5)


def test_whom_it_trained_against_travels_in_its_file(path):
    facts = Facts(SHORT, "table", "logits", None, ("lowest", "rival.npz"), "champion-v1")
    onnx_files.OnnxPolicy.recording(graph().SerializeToString(), facts).save(path)
    make_agent(path).to_onnx(path)
    assert make_agent(path).facts == facts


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
        ("(float[n, 50] x) => (float[n, 50] y) { y = Identity(x) }", "3 numbers, one a slot"),
        (PLAIN.replace("[n, 50]", "[n, m]"), "first input"),
        ("(float[n, 50] x) => (float[50, 3] y) { y = Identity(w) }", "for each game"),
        (PLAIN.replace(" x)", " x, float[n, 3] h)"), "input 'h' is not one"),
        (
            "(float[n, 50] x, float[n, 5] h) => (float[n, 3] logits, float[n, 3] t) "
            "{ logits = MatMul(x, w) t = Neg(logits) }",
            "no next value of the shape of 'h'",
        ),
        (
            PLAIN.replace("logits =", "z =").replace("}", "i = Sub(z, z) logits = Log(i) }"),
            "finite",
        ),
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


@pytest.mark.slow
def test_onnxs_default_opset_plays_and_one_that_is_too_new_is_named(loaded):
    model = onnx.helper.make_model(graph().graph)
    assert model.opset_import[0].version == onnx.defs.onnx_opset_version()
    found = loaded(model).probabilities(TABLES)
    np.testing.assert_allclose(found, softmax(TABLES @ WEIGHTS), atol=1e-5)
    model.opset_import[0].version = 99
    with pytest.raises(InputError, match=r"too new.*opset_version=18"):
        loaded(model)


def test_a_file_that_is_too_large_is_refused(loaded, ours, monkeypatch):
    monkeypatch.setattr(onnx_files, "MAX_UNPACKED_BYTES", len(ours) - 1)
    with pytest.raises(InputError, match="too large"):
        loaded(ours)


def costing(steps, **constants):
    """The plain graph, which also computes `cost`. `peak` is its largest input, as an integer."""
    return graph(
        "(float[n, 50] x) => (float[n, 3] logits) { y = MatMul(x, w) "
        f"top = ReduceMax<keepdims = 0>(x) peak = Cast<to = 7>(top) {steps} "
        "least = ReduceMin<keepdims = 0>(cost) nil = Cast<to = 1>(least) logits = Add(y, nil) }",
        **constants,
    )


ZEROS = "cost = ConstantOfShape(size)"
LOOP = (
    "cost = Loop(turns, yes, top) <body = turn (int64 i, bool go, float a) => (bool on, float b) "
    "{ on = Identity(go) b = Neg(a) }>"
)


@pytest.mark.parametrize(
    ("model", "cause"),
    [
        (costing(ZEROS, size=[9000, 9000]), "too large.*128 MiB"),
        (costing(f"size = Abs(given) {ZEROS}", given=[21000, 21000]), "too large.*128 MiB"),
        (costing(f"size = Mul(peak, given) {ZEROS}", given=[21000, 21000]), "too large.*128 MiB"),
        (costing(LOOP, turns=2**62, yes=True), "too slow"),
        (costing("text = Cast<to = 8>(y) cost = Cast<to = 1>(text)"), "text"),
        (costing("cost = Unique(y)"), "Unique"),
        (
            graph(
                PLAIN.replace(" x)", " x, float[n, 2000000] h)")
                .replace("s) {", "s, t) {")
                .replace("}", "t = Neg(h) }")
            ),
            "state is too large",
        ),
    ],
    ids=range(7),
)
def test_a_graph_beyond_the_limits_is_refused_before_any_game(model, cause, loaded, monkeypatch):
    monkeypatch.setattr(limits, "SECONDS", 0.1 if cause == "too slow" else 100)
    with pytest.raises(InputError, match=cause):
        loaded(model)


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        (f"size = Mul(peak, two) {ZEROS}", "too large"),
        (f"turns = Mul(peak, one) {LOOP}", "too slow"),
    ],
)
def test_the_limits_hold_for_later_inputs_and_it_plays_on(steps, cause, loaded, monkeypatch):
    agent = loaded(costing(steps, two=[1, 1], one=1, yes=True))
    obs, seconds = (TABLES[:1] * 1e15, 0.1) if cause == "too slow" else (TABLES[:1] * 1e5, 100)
    with monkeypatch.context() as patch:
        patch.setattr(limits, "SECONDS", seconds)
        with pytest.raises(InputError, match=cause):
            agent.model.graph.run(["logits"], obs, [], [], ())
    np.testing.assert_allclose(agent.probabilities(TABLES), softmax(TABLES @ WEIGHTS), atol=1e-5)


@pytest.mark.parametrize(
    ("steps", "is_timed_again"),
    [
        (f"size = Shape(y) {ZEROS}", False),
        (f"size = Mul(peak, two) {ZEROS}", True),
        ("size = Mul(peak, two) cost = Expand(top, size)", True),
        ("size = Mul(peak, two) cost = Tile(w, size)", True),
        (f"turns = Identity(one) {LOOP}", True),
    ],
    ids=range(5),
)
def test_each_batch_size_is_timed_and_each_turn_if_its_work_can_vary(
    steps, is_timed_again, loaded, monkeypatch
):
    def timed(run, games):
        sizes.append(games)
        return run(None)

    agent, sizes = loaded(costing(steps, two=[1, 1], one=1, yes=True)), []
    monkeypatch.setattr("war_env.agents.adapters.onnx.graph.within_time", timed)
    for games in (5, 5, 3):
        agent.probabilities(TABLES[:games])
    assert sizes == [5, *[5] * is_timed_again, 3]


def test_games_that_do_not_fit_in_memory_together_are_played_a_few_at_a_time(loaded, monkeypatch):
    monkeypatch.setattr(session, "TENSOR_BYTES", 2**20)
    agent = loaded(costing(f"shape = Shape(y) size = Mul(shape, wide) {ZEROS}", wide=[1, 10_000]))
    obs, found = np.tile(TABLES, (10, 1)), []
    threads = [
        threading.Thread(target=lambda: found.append(agent.probabilities(obs))) for _ in range(12)
    ]
    for step in (threading.Thread.start, threading.Thread.join):
        list(map(step, threads))
    np.testing.assert_allclose(found, [softmax(obs @ WEIGHTS)] * 12, atol=1e-5)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="only Linux limits a process's memory")
def test_a_graph_that_would_fill_the_memory_as_it_loads_is_refused(loaded):
    doubling = " ".join(
        f"c{index + 1} = Concat<axis = 0>(c{index}, c{index})" for index in range(24)
    )
    with pytest.raises(InputError, match="does not load within the limits"):
        loaded(costing(f"c0 = Shape(w) {doubling} cost = Neg(c24)"))


@pytest.mark.slow
@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_it_plays_in_a_fork_of_a_process_in_which_it_played(loaded):
    agent = loaded(graph())
    child = multiprocessing.get_context("fork").Process(target=agent.probabilities, args=[TABLES])
    with warnings.catch_warnings(action="ignore"):  # of forking with threads
        child.start()
    child.join(100)
    child.kill()
    assert child.exitcode == 0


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
