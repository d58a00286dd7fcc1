"""What the run loop, the league and checkpoints expect of an algorithm."""

import contextlib
import sys
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, BinaryIO, Protocol

import numpy as np
from threadpoolctl import threadpool_limits

from war_env.agents.adapters.onnx.model import OnnxPolicy
from war_env.agents.base import Agent
from war_env.agents.network import Network
from war_env.errors import InputError

OnGame = Callable[[int, int, int], None]  # told a game's opponent index, result and turns
Log = Callable[[int, Mapping[str, float]], None]  # told the steps taken, and metrics by name


class Learner(Protocol):
    """A model with the games that it trains on. Where SB3 has a name for a part, it is used."""

    num_timesteps: int
    trained_against: tuple[str, ...]  # which the run sets, for each snapshot to carry

    def learn(self, steps: int, between_updates: Callable[[], None], log: Log) -> None:
        """Train on until `steps` have been taken in all, with a call before each rollout."""

    def snapshot(self) -> Network | OnnxPolicy:
        """A frozen copy of the agent, or an error if training has diverged."""

    def read_snapshot(self, file: BinaryIO) -> Network | OnnxPolicy:
        """Read back what such a copy's `write` wrote."""

    def start_from(self, network: Network) -> None:
        """Take a network that fits as the policy. `muon-ppo` takes its critic too."""

    def set_opponents(
        self, opponents: Sequence[Agent], weights: Sequence[float], on_game: OnGame
    ) -> None:
        """Meet these opponents from the next turn on."""

    def exploiter(self, target: Agent, seed: int) -> "Learner":
        """A new learner that starts from these weights, and meets `target` alone."""

    def save(self, file: BinaryIO, /) -> None:
        """Write an SB3 zip that also holds the optimiser's state."""

    def set_parameters(self, path: str, /) -> None:
        """Read back what `save` wrote, without unpickling."""

    def set_random_seed(self, seed: int, /) -> None:
        """Before `learn`: choose the deals and the samples."""


class SharedLearner(Learner, Protocol):
    def share(self, ranks: Any) -> None:
        """Learn from the mean of the ranks' gradients, and count the steps of them all."""


def derived_seed(*numbers: int) -> int:
    """Env `i` plays seed + i, so neighbouring seeds would share nearly all their deals."""
    return int(np.random.SeedSequence(numbers).generate_state(1)[0])


class UnfitStartError(InputError):
    """A recipe cannot start from an agent."""

    def __init__(self, reason: str, advice: str) -> None:
        super().__init__(reason, advice)
        self.reason, self.advice = reason, advice

    def __str__(self) -> str:
        return f"{self.reason}: {self.advice}"


class DivergedError(InputError):
    """The weights or the probabilities are no longer finite."""


def diverged(steps: int) -> InputError:
    return DivergedError(f"training diverged within {steps:,} steps")


def chosen_device(device: str) -> str:
    """What "auto" stands for on this machine."""
    if device != "auto":
        return device
    from stable_baselines3.common.utils import get_device

    return str(get_device(device))


def use_gpu(device: str, number: int) -> None:
    """Give the process with this `number` its turn of the GPUs, unless `device` names one."""
    import torch

    if chosen_device(device) == "cuda" and (gpus := torch.cuda.device_count()):
        torch.cuda.set_device(number % gpus)


def tune_thread(threads: int, flush_denormal: bool = True) -> None:
    """Torch keeps both of these for each thread."""
    import torch

    torch.set_num_threads(threads)
    torch.set_flush_denormal(flush_denormal)


@contextlib.contextmanager
def torch_tuned(threads: int) -> Iterator[None]:
    """Fix all of torch's state on which a result depends, and drop subnormals, which are slow."""
    import torch

    with contextlib.ExitStack() as restore:

        def fix(owner: object, name: str, value: object) -> None:
            restore.callback(setattr, owner, name, getattr(owner, name))
            setattr(owner, name, value)

        restore.callback(tune_thread, torch.get_num_threads(), sys.float_info.min / 2 == 0)
        tune_thread(threads)
        restore.enter_context(threadpool_limits(1, "blas"))
        restore.callback(torch.set_default_dtype, torch.get_default_dtype())
        torch.set_default_dtype(torch.float32)
        # Not `get_default_device`, which misses a with block in torch 2.6.
        if torch.empty(0).device.type != "cpu":  # the context slows every call
            restore.enter_context(torch.device("cpu"))
        restore.enter_context(torch.inference_mode(False))  # which turns gradients on too
        for kind in ("cpu", "cuda"):
            # A module's own autocast would cache its first weights until this one ends.
            restore.enter_context(torch.autocast(kind, enabled=False, cache_enabled=False))
        for flag in ("benchmark", "deterministic"):  # which SB3 sets if it is given a seed
            fix(torch.backends.cudnn, flag, getattr(torch.backends.cudnn, flag))
        fix(torch.backends.mkldnn, "enabled", True)
        for kind in ("matmul", "rnn"):  # these have a precision from torch 2.9 on
            if products := getattr(torch.backends.mkldnn, kind, None):
                fix(products, "fp32_precision", "ieee")
        yield
