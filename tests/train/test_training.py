"""What is saved is what was trained, whatever the recipe and the process around it."""

import contextlib
import random
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from models import new_network
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecEnvWrapper, VecFrameStack, VecNormalize
from tiny_runs import RULES, tiny

from war_env import InputError, make_agent
from war_env.agents.network import Network
from war_env.envs.sb3 import WarVecEnv
from war_env.train.learners.base import torch_tuned
from war_env.train.training import train

pytestmark = pytest.mark.usefixtures("no_plots")


def recipe(wrap, algo="ppo", activation=torch.nn.ReLU):
    base = tiny(algo)

    @dataclass(frozen=True)
    class Own(type(base)):
        def build(self, env):
            return super().build(wrap(env))

        def policy_kwargs(self):
            return super().policy_kwargs() | {"activation_fn": activation}

    return Own(**vars(base))


class Passing(VecEnvWrapper):
    def reset(self):
        return self.venv.reset()

    def step_wait(self):
        return self.venv.step_wait()


class Halving(Passing):
    def step_wait(self):
        step = self.venv.step_wait()
        step[0][:] /= 2
        return step


class Mirroring(Passing):
    def step_async(self, actions):
        self.venv.step_async(2 - actions)


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        (recipe(VecNormalize), "normalises the observations"),
        (recipe(VecNormalize, "dqn"), "normalises the observations"),
        (recipe(lambda env: VecFrameStack(VecFrameStack(env, 2), 2)), "a second VecFrameStack"),
        (recipe(Halving), "changes the observations"),
        (recipe(Mirroring, "dqn"), "changes the actions"),
        (recipe(lambda _: WarVecEnv(8, rules=RULES)), "learns in an env of its own"),
        (recipe(VecNormalize, "muon-ppo"), "cannot wrap the env"),
        (recipe(lambda env: env, "muon-ppo", torch.nn.Tanh), "or change the activation"),
    ],
)
def test_a_recipe_that_cannot_be_saved_is_refused_before_it_learns(settings, cause, tmp_path):
    seen = [0]
    with pytest.raises(InputError, match=cause):
        train(settings, tmp_path / "run", progress=lambda steps, _: seen.append(steps))
    assert max(seen) == 0
    assert not list(tmp_path.iterdir())


@pytest.mark.filterwarnings("error::UserWarning:war_env")
@pytest.mark.parametrize(
    ("wrap", "frames"),
    [
        (Passing, 1),
        (lambda env: VecNormalize(env, norm_obs=False), 1),
        (lambda env: VecFrameStack(env, 3), 3),
    ],
)
def test_wrappers_that_the_saved_agent_can_follow_are_taken(wrap, frames, tmp_path):
    run = train(recipe(wrap), tmp_path)
    assert make_agent(run.agent).inputs.frames == frames
    assert PPO.load(run.model).num_timesteps == 128


def test_a_start_is_not_copied_into_layers_that_play_it_otherwise(tmp_path):
    start = replace(new_network(RULES), activation="ReLU")
    with pytest.raises(InputError, match="activation=Tanh, so it cannot start from one with ReLU"):
        train(recipe(Passing, activation=torch.nn.Tanh), tmp_path, init=start)


def weights(settings, folder, **options):
    network = Network.load(train(settings, folder, **options).agent)
    return [part.tolist() for layer in (*network.lstm, *network.dense) for part in layer]


def draw(*_):
    return random.random(), np.random.random(), torch.rand(1).item()


# Before 2.9 a run cannot set the CPU's precision apart from the GPU's, so it leaves that alone.
PRECISION = "medium" if torch.__version__ >= "2.9" else "high"


@contextlib.contextmanager
def unusual_torch():
    with contextlib.ExitStack() as undo:
        undo.callback(torch.set_default_dtype, torch.float32)
        torch.set_default_dtype(torch.float64)
        undo.callback(torch.set_float32_matmul_precision, "highest")
        torch.set_float32_matmul_precision(PRECISION)
        undo.callback(setattr, torch.backends.mkldnn, "enabled", True)
        torch.backends.mkldnn.enabled = False
        undo.callback(torch.set_num_threads, torch.get_num_threads())
        torch.set_num_threads(3)
        with torch.inference_mode(), torch.autocast("cpu"), torch.device("meta"):
            yield


@pytest.mark.parametrize("algo", ["muon-ppo", "ppo", "dqn", "recurrent-ppo"])
@pytest.mark.slow
def test_neither_torchs_state_nor_a_callbacks_draws_change_a_seeded_run(algo, tmp_path):
    expected = weights(tiny(algo), tmp_path / "plain")
    with unusual_torch():
        assert weights(tiny(algo), tmp_path / "odd", progress=draw, on_metrics=draw) == expected
        assert torch.get_default_dtype() == torch.float64
        assert torch.get_float32_matmul_precision() == PRECISION
        assert (torch.get_num_threads(), torch.is_grad_enabled()) == (3, False)


def test_a_run_leaves_the_callers_generators_to_the_caller(tmp_path):
    def seeded():
        for seed in (random.seed, np.random.seed, torch.manual_seed):
            seed(5)

    seeded()
    drawn = []
    train(tiny(), tmp_path, progress=lambda *_: drawn.append(draw()))
    drawn.append(draw())
    seeded()
    assert drawn == [draw() for _ in drawn]


@pytest.mark.slow
def test_runs_on_two_threads_equal_a_run_alone(tmp_path):
    both = threading.Barrier(2, timeout=60)

    def run(name):
        return weights(tiny(), tmp_path / name, progress=lambda *_: both.wait())

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(run, "ab")) == [weights(tiny(), tmp_path / "alone")] * 2


def test_an_inner_run_leaves_subnormals_flushed_for_the_outer():
    can_flush = torch.set_flush_denormal(False)
    with torch_tuned(1):
        with torch_tuned(1):
            pass
        assert bool(torch.tensor(1e-30) * 1e-10 == 0) == can_flush
    assert torch.tensor(1e-30) * 1e-10 > 0


def test_auto_is_the_cpu_in_every_way_where_there_is_no_gpu(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setattr("llvmlite.binding.get_host_cpu_features", lambda: {"avx512bf16": True})
    (start,) = train(tiny("muon-ppo", device="auto"), tmp_path).read_record()["starts"]
    assert (start["device"], start["precision"]) == ("cpu", "bfloat16")


def test_weights_that_change_are_cast_anew_in_a_run_even_under_the_callers_autocast():
    layer, ones = torch.nn.Linear(1, 1, bias=False), torch.ones(1, 1)
    with torch.autocast("cpu"), torch_tuned(1):
        for weight in (1.0, 2.0):
            layer.weight.detach().fill_(weight)
            with torch.autocast("cpu", torch.bfloat16):
                assert layer(ones).item() == weight


@pytest.mark.parametrize("algo", ["ppo", "muon-ppo"])
def test_a_run_on_the_cpu_seeds_no_gpu_and_puts_back_cudnns_flags(algo, tmp_path, monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "benchmark", True)
    monkeypatch.setattr("torch.cuda.manual_seed_all", pytest.fail)

    def as_sb3_does_on_a_gpu(env):
        torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark = True, False
        return env

    for steps in (64, 128):
        train(recipe(as_sb3_does_on_a_gpu, algo).changed({"steps": steps}), tmp_path, resume="auto")
    assert (torch.backends.cudnn.deterministic, torch.backends.cudnn.benchmark) == (False, True)
