"""The processes that share a run under `torchrun`, and all that passes between them.

Every rank holds the same weights and the same league, and plays `num_envs` games of its own.
The first also keeps the folder. All must make the same calls in the same order, from one thread.
"""

import atexit
import contextlib
import functools
import math
import os
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from war_env.errors import InputError, count_of
from war_env.machine import rank_count
from war_env.train.learners.base import chosen_device
from war_env.train.muon_ppo import MuonPPOSettings
from war_env.train.settings import OF_THE_MACHINE, Settings

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

PATIENCE = timedelta(minutes=10)  # for a rank that is silent. One that ends is noticed at once
WAY_ON = "--resume goes on from the last checkpoint"
_RATES, _MOST_RATE_FACTOR = ("learning_rate", "muon_rate"), 2


class RankLostError(InputError):
    """Another rank has ended, or does not answer."""


class Ranks:
    """Without a `group`, a process that trains alone."""

    def __init__(self, group: Any = None) -> None:
        self._group = group
        self.rank: int = group.rank() if group else 0
        self.size: int = group.size() if group else 1
        self.is_first = self.rank == 0
        self.seconds_waited = 0.0
        self.bytes_sent = 0  # of gradients, beside which the rest is little

    def first(self, value: T) -> T:
        """The first rank's `value`."""
        values = [value]
        if self._group:
            with self._exchange() as distributed:
                distributed.broadcast_object_list(values, 0, self._group)
        return values[0]

    def gather(self, value: T) -> list[T]:
        """Each rank's `value`, in their order."""
        values = [value] * self.size
        if self._group:
            with self._exchange() as distributed:
                distributed.all_gather_object(values, value, self._group)
        return values

    def average(self, *gradients: "Tensor") -> None:
        """Replace these flat tensors by their means over the ranks, in one exchange."""
        import torch

        joined = torch.cat(gradients).cpu()
        with self._exchange() as distributed:
            distributed.all_reduce(joined, group=self._group)
        # A ring passes each part round twice: to be summed, and to be handed out.
        self.bytes_sent += 2 * joined.nbytes * (self.size - 1) // self.size
        means = torch.split(joined.div_(self.size), [len(each) for each in gradients])
        for gradient, mean in zip(gradients, means, strict=True):
            gradient.copy_(mean)

    def require_alike(self, settings: Settings) -> None:
        first, *others = self.gather(vars(settings))
        for rank, theirs in enumerate(others, 1):
            for name, value in first.items():
                if name not in OF_THE_MACHINE and theirs.get(name) != value:
                    raise InputError(
                        f"rank 0 has {name}={value!r} and rank {rank} has {theirs.get(name)!r}: "
                        "give every machine the same command"
                    )

    @contextlib.contextmanager
    def _exchange(self) -> Iterator[Any]:
        from torch import distributed

        began = time.perf_counter()
        try:
            yield distributed
        except RuntimeError as error:
            raise RankLostError(
                f"rank {self.rank} stops, because another rank has ended or has been silent for "
                f"{PATIENCE.seconds // 60} minutes: its output says why. {WAY_ON}"
            ) from error
        self.seconds_waited += time.perf_counter() - began


class SharedLearner(Protocol):
    def share(self, ranks: Ranks) -> None:
        """Learn from the mean of the ranks' gradients, and count the steps of them all."""


def joined() -> Ranks:
    """The ranks that were started together with this process. The first call waits for them."""
    return _joined() if rank_count() > 1 else Ranks()


@functools.cache
def _joined() -> Ranks:
    from torch import distributed

    try:
        with _without_preempting():
            if distributed.is_initialized():  # by the user's program, perhaps for GPUs alone
                return Ranks(distributed.new_group(backend="gloo", timeout=PATIENCE))
            distributed.init_process_group("gloo", timeout=PATIENCE)
    except (RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"the {rank_count()} ranks cannot meet: {reason}. Check the address that torchrun "
            "was given, and name the network interface in GLOO_SOCKET_IFNAME"
        ) from error
    atexit.register(distributed.destroy_process_group)
    return Ranks(distributed.group.WORLD)


@contextlib.contextmanager
def _without_preempting() -> Iterator[None]:
    """Threads that start in here never take a core from a running one when they wake.

    With a rank on every core, Gloo's otherwise make each exchange take over three times as long.
    """
    if sys.platform != "linux" or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    with contextlib.ExitStack() as restore:
        with contextlib.suppress(OSError):  # a sandbox may forbid it
            os.sched_setscheduler(0, os.SCHED_BATCH, os.sched_param(0))
            restore.callback(os.sched_setscheduler, 0, os.SCHED_OTHER, os.sched_param(0))
        yield


def ranks_here() -> int:
    """Those on this machine."""
    return count_of("LOCAL_WORLD_SIZE", os.getenv("LOCAL_WORLD_SIZE", 1)) if rank_count() > 1 else 1


def require_one_rank(work: str) -> None:
    if (ranks := rank_count()) > 1:
        raise InputError(
            f"{work} cannot share its work between {ranks} ranks, as train can: "
            "start it without torchrun"
        )


def for_this_rank(settings: Settings) -> Settings:
    """The settings of this rank's learner. A recipe that cannot be shared is refused."""
    if (ranks := rank_count()) == 1:
        return settings
    if not isinstance(settings, MuonPPOSettings):
        raise InputError(
            f"{settings.algo} cannot share a run between {ranks} ranks: "
            "use --algo muon-ppo, or start it without torchrun"
        )
    # Each step has `ranks` times the samples, so there are fewer steps and they may be longer.
    factor = min(math.sqrt(ranks), _MOST_RATE_FACTOR)
    rates = {name: min(factor * getattr(settings, name), 1) for name in _RATES}
    return settings.changed({**rates, "device": _own_device(settings.device)})


def _own_device(device: str) -> str:
    """A machine's ranks take its GPUs in turn."""
    import torch

    if chosen_device(device) == "cuda" and (gpus := torch.cuda.device_count()):
        return f"cuda:{count_of('LOCAL_RANK', os.getenv('LOCAL_RANK', 0), 0) % gpus}"
    return device
