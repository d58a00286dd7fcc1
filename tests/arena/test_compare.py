"""`compare`: its metrics, how often its intervals hold the truth, and what it takes."""

import csv
import json
import shlex
import shutil
import sys
from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pytest
from commands import war_env_prints
from own_agents import batch_saver

from war_env import InputError, Rules, best_response, compare, evaluate, policy
from war_env.agents.network import Network
from war_env.arena.compare import Sample, estimate
from war_env.arena.report_text import comparison_text
from war_env.engine.layout import observation_size
from war_env.errors import MissingExtraError

RULES = Rules.three_wars(max_turns=40)
METHODS = {"good": ["saver", "steady", "cashier"], "poor": ["random", "lowest"], "lone": "highest"}
OPPONENTS = ["saver", "random"]


@pytest.fixture(scope="module")
def found():
    return compare(METHODS, OPPONENTS, 400, 3, RULES)


@pytest.fixture
def sweep(tmp_path, monkeypatch):
    """A sweep's folder as docs/training.md describes it, with an = and a comma in its name."""
    monkeypatch.chdir(tmp_path)
    folder, settings = Path("lr=1,2"), []
    for label, lean, seeds in (("ppo lr=1", 1, 3), ("ppo lr=2", -1, 2)):
        runs = [{"folder": f"ppo{lean}/seed-{seed}"} for seed in range(seeds)]
        for seed, run in enumerate(runs):
            (folder / run["folder"]).mkdir(parents=True)
            layer = np.zeros((observation_size(RULES), 3), "f4"), np.array([lean, 0, seed], "f4")
            network = Network((layer,), "Tanh", "softmax", rules=RULES)
            network.save(folder / run["folder"] / "agent.npz")
        settings.append({"label": label, "settings": {"rules": asdict(RULES)}, "runs": runs})
    (folder / "sweep.json").write_text(json.dumps({"format": 1, "settings": settings}))
    return folder


def test_its_metrics_are_means_of_evaluations(found):
    matches = [[evaluate(a, b, 400, 3, RULES) for b in OPPONENTS] for a in METHODS["good"]]
    scores = np.array([[match.score for match in run] for run in matches])
    good, poor = found.methods["good"], found.methods["poor"]
    assert [list(run) for run in good.matches] == matches
    assert good.run_scores == pytest.approx(scores.mean(1))
    assert good.score == pytest.approx(scores.mean())
    assert (good.worst_score, good.worst_opponent) == (pytest.approx(scores.min(1).mean()), "saver")
    assert good.against["random"].score == pytest.approx(scores[:, 1].mean())
    student = 4.3027 * scores.mean(1).std(ddof=1) / 3**0.5
    assert good.score - good.interval[0] == pytest.approx(student, rel=0.02)
    ahead, behind = found.differences["good", "poor"], found.differences["poor", "good"]
    assert ahead.score == pytest.approx(good.score - poor.score) == -behind.score
    assert ahead.interval == pytest.approx((-behind.interval[1], -behind.interval[0]))


def test_one_run_gets_a_score_and_a_reason(found):
    lone, gap = found.methods["lone"], found.differences["good", "lone"]
    assert 0 < lone.score < 1
    assert lone.interval is lone.worst_interval is gap.interval is None
    assert "One run" in lone.note
    assert all(lone.note in text for text in (gap.note, comparison_text(found), found.to_latex()))
    assert found.methods["good"].note is None


def drawn_runs(rng, runs, mean, spread, deals):
    """Runs that vary by `spread`, each with noise of its own and that of the shared `deals`."""
    blocks = rng.normal(mean, spread, (runs, 1)) + deals + rng.normal(0, 0.05, (runs, len(deals)))
    scores = blocks.mean(1)
    return Sample(scores, (blocks - scores[:, None]) / np.sqrt(len(deals) * (len(deals) - 1)))


@pytest.mark.slow
@pytest.mark.parametrize("runs", [3, 5])
@pytest.mark.parametrize(
    ("spread", "other_spread", "shared"), [(0.03, 0.03, 0.02), (0.05, 0.01, 0.02), (0, 0, 0.2)]
)
def test_intervals_hold_the_truth_with_few_runs(runs, spread, other_spread, shared):
    rng, held = np.random.default_rng(0), []
    for _ in range(7500 // runs):  # coverage is nearest the lower bound with three
        deals = rng.normal(0, shared, 100)
        one = drawn_runs(rng, runs, 0.6, spread, deals)
        other = drawn_runs(rng, runs, 0.5, other_spread, deals / 2)
        mean, gap = estimate(one, games=2000), estimate(one, other, games=2000)
        held.append(
            [
                low <= truth <= high
                for (low, high), truth in ((mean.interval, 0.6), (gap.interval, 0.1))
            ]
        )
    coverage = np.mean(held, 0)
    assert coverage.min() >= 0.925
    assert coverage.max() <= 0.98


def test_copies_of_one_agent_give_no_interval():
    twins = compare({"a": ["saver"] * 3, "b": ["saver", batch_saver]}, "steady", 100, rules=RULES)
    for method, copies in zip(twins.methods.values(), (2, 1), strict=True):
        assert (len(method.run_scores), method.copies, method.interval) == (1, copies, None)
    assert twins.differences["a", "b"].interval is None
    assert "a was given 3 runs: copies of one agent count once" in comparison_text(twins)


def test_copies_among_a_methods_runs_count_once(sweep):
    runs = [sweep / f"ppo1/seed-{seed}" for seed in range(3)]
    copy = shutil.copytree(runs[1], Path("copy"))
    scales = 1, 2, 1
    own = [policy(lambda obs, scale=scale: scale * obs[:, 5:39:13] - 1) for scale in scales]
    for distinct, extra in ((runs, copy), (own[:2], own[2])):
        found = compare({"with": [*distinct, extra], "without": distinct}, "saver", 2, rules=RULES)
        with_copy, without = found.methods.values()
        assert without.copies == 0
        assert with_copy == replace(without, name="with", copies=1)


def test_separate_runs_that_learnt_the_same_play_all_count():
    weights = np.zeros((observation_size(RULES), 3), "f4")
    runs = [Network(((weights, np.array([n, 0, 0], "f4")),), "Tanh", "softmax") for n in (1, 2)]
    found = compare({"a": runs}, "saver", 100, rules=RULES, deterministic=True).methods["a"]
    assert found.run_scores == (found.score, found.score)


def test_rules_pick_from_a_sweep_over_rules(sweep):
    summary, other = json.loads((sweep / "sweep.json").read_text()), replace(RULES, face_down=1)
    summary["settings"][1]["settings"]["rules"] = asdict(other)
    (sweep / "sweep.json").write_text(json.dumps(summary))
    for file in sweep.glob("ppo-1/*/agent.npz"):
        replace(Network.load(file), rules=other).save(file)
    with pytest.raises(InputError, match=r"has runs of Three wars .* and .*face_down=1.*--rule"):
        compare(sweep, "saver", 2)
    assert list(compare(sweep, "saver", 2, rules=other).methods) == ["ppo lr=2"]
    text = war_env_prints("compare", sweep, "--games", 2, "--rule", "face_down=1")
    assert "ppo lr=2" in text
    assert "ppo lr=1" not in text


def test_an_attack_gives_exploitability_with_an_interval_across_runs():
    def attack(run):
        attacked.append(run.name)
        return evaluate("cashier", run, 400, rules=run.rules)

    attacked, methods = [], {"many": ["highest", "lowest", "random", "lowest"], "lone": "saver"}
    found = compare(methods, "saver", 100, rules=RULES, attack=attack)
    assert attacked == ["highest", "lowest", "random", "saver"]
    many, lone = found.methods.values()
    scores = [evaluate("cashier", run, 400, rules=RULES).score for run in attacked[:3]]
    assert many.run_exploitability == tuple(scores)
    assert many.exploitability == pytest.approx(np.mean(scores))
    student = 4.3027 * np.std(scores, ddof=1) / 3**0.5
    assert student < many.exploitability - many.exploitability_interval[0] < student + 0.05
    assert (lone.exploitability_interval, found.attack_games) == (None, 400)
    assert found.rows()[0]["exploitability_low"] == many.exploitability_interval[0]
    assert "an attack's score in 400 games" in comparison_text(found)


@pytest.mark.slow
def test_on_a_small_deck_the_commands_attack_is_exact_and_needs_no_torch(sweep, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    files = "--json", "out.json", "--csv", "out.csv", "--latex", "out.tex"
    words = "a=random,lowest,highest", "--game", "tiny", "--games", 100, "--attack"
    text = war_env_prints("compare", *words, *files)
    exact = [best_response(run, "tiny").score for run in ("random", "lowest", "highest")]
    data = json.loads(Path("out.json").read_text())
    assert (data["methods"][0]["run_exploitability"], data["attack_games"]) == (exact, None)
    assert "--attack" in data["options"]["command"]
    low, high = data["methods"][0]["exploitability_interval"]
    cell = f"{100 * np.mean(exact):.1f} ({100 * low:.1f} to {100 * high:.1f})"
    assert cell in text
    assert cell in Path("out.tex").read_text()
    for row in csv.DictReader(Path("out.csv").read_text().splitlines()):
        assert float(row["run_exploitability"]) == exact[int(row["run"])]
        assert float(row["exploitability_low"]) == low


def test_an_attack_that_needs_the_train_extra_says_so_before_any_game(monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    with pytest.raises(MissingExtraError, match=r"war-env\[train\]"):
        war_env_prints("compare", "saver", "--against", "operator:neg", "--attack")


@pytest.mark.slow
def test_on_a_large_deck_every_run_of_a_sweep_meets_the_same_attack(sweep, monkeypatch):
    exploit, budgets = pytest.importorskip("war_env.train.exploit"), []

    def standard_attack(agent, games, seed, *, steps, num_threads, progress):
        budgets.append((games, seed, steps, num_threads))
        return evaluate("saver", agent, games, seed, progress=progress)

    monkeypatch.setattr(exploit, "standard_attack", standard_attack)
    options = "--games", 20, "--attack", "--attack-steps", 7, "--threads", 1
    text = war_env_prints("compare", sweep, *options)
    assert budgets == [(20, 0, 7, 1)] * 5
    assert "Exploitability is an attack's score in 20 games" in text


def test_progress_rises_to_the_total():
    seen = []
    compare(METHODS, OPPONENTS, 2, rules=RULES, progress=lambda *at: seen.append(at))
    assert seen == [(games, 24) for games in range(2, 25, 2)]


def test_a_sweep_gives_its_methods_and_its_rules(sweep):
    swept = compare(sweep, OPPONENTS, 20)
    runs = [sweep / f"ppo1/seed-{seed}" for seed in range(3)]
    assert (list(swept.methods), swept.rules) == (["ppo lr=1", "ppo lr=2"], RULES)
    by_hand = compare({"ppo lr=1": runs}, OPPONENTS, 20, rules=RULES)
    assert swept.methods["ppo lr=1"] == by_hand.methods["ppo lr=1"]
    mixed = compare({"old": sweep, "base": "saver"}, OPPONENTS, 2)
    assert list(mixed.methods) == ["old ppo lr=1", "old ppo lr=2", "base"]


def test_code_that_only_a_sweeps_summary_names_is_never_imported(sweep):
    (sweep / "theirs.py").write_text("raise SystemExit")
    summary = json.loads((sweep / "sweep.json").read_text())
    summary["settings"][0]["runs"][0]["folder"] = "theirs.py:act"
    (sweep / "sweep.json").write_text(json.dumps(summary))
    for use in (lambda: compare(sweep, "saver", 2), lambda: war_env_prints("compare", sweep)):
        with pytest.raises(InputError, match="never imported"):
            use()


def test_settings_whose_runs_all_failed_are_left_out(sweep):
    summary = json.loads((sweep / "sweep.json").read_text())
    summary["settings"][0]["runs"] = []
    (sweep / "sweep.json").write_text(json.dumps(summary))
    with pytest.warns(UserWarning, match="'ppo lr=1' .* has no finished run"):
        assert list(compare({"ours": sweep}, "saver", 2).methods) == ["ours"]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("{", "JSONDecodeError"),
        ("[" * 100_000, "RecursionError"),
        ('{"format": 2}', "it has format 2"),
        ('{"format": 1, "settings": [3]}', "TypeError"),
        ('{"format": 1, "settings": []}', "no finished run"),
    ],
    ids=range(5),
)
def test_a_damaged_sweep_is_named(tmp_path, text, cause):
    (tmp_path / "sweep.json").write_text(text)
    with pytest.raises(InputError, match=rf"cannot read .*sweep\.json: .*{cause}"):
        compare(tmp_path)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"methods": ["saver"]}, "methods must map names"),
        ({"methods": {}}, "methods must map names"),
        ({"methods": "x" * 300}, "not a sweep's folder"),
        ({"methods": {"a": []}}, "the runs of 'a' must be one agent or more"),
        ({"methods": {"a": {"saver"}}}, "not a set"),
        ({"methods": {"a": ["nobody"]}}, "unknown agent"),
        ({"methods": dict.fromkeys(range(201), "saver")}, "limit of 200"),
        ({"methods": {"a": ["saver"] * 5000}}, "30,000 matchups"),
        ({"opponents": []}, "opponents must be one agent or more"),
        ({"attack": "exploit"}, "attack must be a function"),
        ({"attack": lambda run: 0.6, "games": 2}, "must return an Evaluation"),
        (
            {"attack": lambda run: evaluate(run, "lowest", 2), "games": 2},
            "evaluate.attacker, agent",
        ),
        ({"attack": lambda run: evaluate("saver", run, 2, 0, RULES), "games": 2}, "agent.rules"),
        ({"games": 10**23}, "games must be"),
        ({"games": 10**8}, "games in all"),
    ],
)
def test_bad_input_is_refused(options, message):
    with pytest.raises(InputError, match=message):
        compare(**{"methods": METHODS, **options})


@pytest.mark.slow
def test_the_command_gives_what_python_gives_and_can_be_repeated(sweep):
    files = "--json", "out.json", "--csv", "out.csv", "--latex", "out.tex"
    words = sweep, "base=saver,steady", "random", "--against", "saver", "--games", "2e1"
    text = war_env_prints("compare", *words, *files)
    result = compare({"": sweep, "base": ["saver", "steady"], "random": "random"}, "saver", 20)
    assert text == comparison_text(result) + "\n"
    assert Path("out.tex").read_text() == result.to_latex()
    rows = list(csv.DictReader(Path("out.csv").read_text().splitlines()))
    assert [row["run"] for row in rows if row["method"] == "ppo lr=1"] == ["0", "1", "2"]
    data = json.loads(Path("out.json").read_text())
    assert data["methods"][2]["interval"] == list(result.methods["base"].interval)
    assert data["differences"][0]["score"] == result.differences["ppo lr=1", "ppo lr=2"].score
    war_env_prints(*shlex.split(data["options"]["command"])[1:], *files)
    assert json.loads(Path("out.json").read_text()) == data


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("a=saver a=random", "two methods are named 'a'"),
        ("saver --attack-steps 5", "add --attack"),
        ("a=saver,", "NAME=AGENT,AGENT"),
        ("=saver", "NAME=AGENT,AGENT"),
        ("lr=1,2 --game arneson", "other rules"),
        ("lr=1,2 --rule face_down=1", "other rules .face_down=3, not 1.\\."),
        ("lr=1,2 --json lr=1,2/sweep.json", "already uses that file"),
        ("old=lr=1,2 --json lr=1,2/sweep.json", "already uses that file"),
        ("lr=1,2 --csv lr=1,2/ppo1/seed-0/agent.npz", "already uses that file"),
    ],
)
def test_the_commands_mistakes_are_named(sweep, words, message):
    with pytest.raises(InputError, match=message):
        war_env_prints("compare", *words.split())
