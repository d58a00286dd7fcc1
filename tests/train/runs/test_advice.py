"""Settings that do nothing, and those that made a run diverge."""

import pytest
from tiny_runs import tiny

from war_env import InputError
from war_env.train.learners.base import diverged
from war_env.train.runs.advice import divergence_explained
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


@pytest.mark.parametrize(
    ("algo", "idle", "cure", "taken", "words"),
    [
        ("muon-ppo", {"init": "x", "critic_warmup": 2}, {"steps": 129}, 0, "only the critic will"),
        ("muon-ppo", {"critic_warmup": 1}, {"init": "x"}, 0, "without --init nothing uses"),
        ("muon-ppo", {"module": "a:B"}, {"layers": "64,64"}, 0, "nothing uses layers"),
        ("muon-ppo", {"vf_coef": 1, "layers": "64,64"}, {"module": "a:B"}, 0, "uses vf_coef"),
        ("ppo", {"sparring_weight": 2}, {"league": True}, 0, "nothing uses sparring_weight"),
        ("dqn", {"learning_starts": 128}, {"steps": 129}, 0, "nothing will be learnt"),
        ("dqn", {}, {"steps": 129}, 112, "the 16 steps to come only fill"),
    ],
)
def test_a_setting_that_does_nothing_gets_a_warning(algo, idle, cure, taken, words):
    assert any(words in each for each in tiny(algo, **idle).idle(taken))
    assert not list(tiny(algo, **idle | cure).idle(taken))


def test_a_run_that_fits_a_critic_alone_says_so_and_finishes(tmp_path):
    with pytest.warns(UserWarning, match="critic_warmup=8 takes 512 steps, and the run has 128"):
        run = train(tiny("muon-ppo", init="champion-v0", layers=(128, 128)), tmp_path)
    assert run.agent.exists()


@pytest.mark.parametrize(
    ("changes", "advice"),
    [
        ({"ent_coef": 1e30, "learning_rate": 0.008}, "lower ent_coef=1e+30"),
        ({"muon_rate": 1, "critic_pace": 100}, "lower critic_pace=100 or muon_rate=1"),
        ({"learning_rate": 0.008, "checkpoint_seconds": 1e6}, "lower learning_rate=0.008"),
        ({"learning_rate": 0.0001}, "no setting is above its default, so try another seed"),
    ],
)
def test_divergence_is_put_down_to_what_was_raised(changes, advice):
    with pytest.raises(InputError) as caught, divergence_explained(tiny("muon-ppo", **changes)):
        raise diverged(64)
    assert str(caught.value).startswith(f"training diverged within 64 steps: {advice}")
    assert "learning_rate=" in advice or "learning_rate=" not in str(caught.value)


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("algo", ["ppo", "muon-ppo"])
@pytest.mark.parametrize("name", ["ent_coef", "limit_penalty"])
def test_a_run_names_the_setting_that_wrecked_it(algo, name, tmp_path):
    with pytest.raises(InputError, match=rf"diverged within \d+ steps: lower {name}=1e\+300$"):
        train(tiny(algo, steps=512, **{name: 1e300}), tmp_path)
