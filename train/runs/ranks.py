"""The processes that share a run under `torchrun`, and all that passes between them.

Every rank holds the same weights and the same league, and plays `num_envs` games of its own.
The first also keeps the folder. All must make the same calls in the same order, from one thread.
"""

import atexit
import contextlib
import functools
import importlib
import os
import secrets
import socket
import sys
import time
from collections.abc import Iterator
from datetime import timedelta
from typing import TYPE_CHECKING, Any, TypeVar

from war_env.errors import InputError
from war_env.machine import rank_count
from war_env.train.settings import OF_THE_MACHINE, Settings

if TYPE_CHECKING:
    from torch import Tensor

T = TypeVar("T")

PATIENCE = timedelta(minutes=10)  # for a rank that is silent. One that ends is noticed at once
WAY_ON = "--resume goes on from the last checkpoint"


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
        # This also holds back rank 0, which may keep the store, until all have connected.
        hosts = self.gather(socket.gethostname())
        self.local_rank = hosts[: self.rank].count(hosts[self.rank])
        self.local_size = hosts.count(hosts[self.rank])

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


def joined() -> Ranks:
    """The ranks that were started together with this process. The first call waits for them."""
    return _joined() if rank_count() > 1 else Ranks()


@functools.cache
def _joined() -> Ranks:
    distributed: Any = importlib.import_module("torch.distributed")

    try:
        with _without_preempting():
            if distributed.is_initialized():  # by the user's program, perhaps for GPUs alone
                return Ranks(distributed.new_group(backend="gloo", timeout=PATIENCE))
            store, rank, size = next(distributed.rendezvous("env://", timeout=PATIENCE))
            store = distributed.PrefixStore(_attempt_name(store, rank, size), store)
            distributed.init_process_group(
                "gloo", store=store, rank=rank, world_size=size, timeout=PATIENCE
            )
    except (RuntimeError, ValueError) as error:
        reason = str(error).partition("\n")[0][:200]
        raise InputError(
            f"the {rank_count()} ranks cannot meet: {reason}. Check the address that torchrun "
            "was given, and name the network interface in GLOO_SOCKET_IFNAME"
        ) from error
    atexit.register(distributed.destroy_process_group)
    return Ranks(distributed.group.WORLD)


def _attempt_name(store: Any, rank: int, size: int) -> str:
    """A new name on which the living ranks agree, to keep their addresses under.

    After a restart, torchrun's store still holds what the dead ranks wrote, and its count of
    restarts can differ between machines. So each rank waits for an answer to a token of its own.
    """
    token = secrets.token_hex()
    if rank == 0:
        store.set("war_env/first", token)
        for other in range(1, size):
            store.set(store.get(f"{token}/{other}").decode(), token)
        return token
    deadline = time.monotonic() + PATIENCE.total_seconds()
    while not store.check([token]):
        if time.monotonic() > deadline:
            raise RuntimeError("rank 0 does not answer")
        store.set(f"{store.get('war_env/first').decode()}/{rank}", token)
        time.sleep(0.02)
    return str(store.get(token).decode())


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


def require_one_rank(work: str) -> None:
    if (ranks := rank_count()) > 1:
        raise InputError(
            f"{work} cannot share its work between {ranks} ranks, as train can: "
            "start it without torchrun"
        )
