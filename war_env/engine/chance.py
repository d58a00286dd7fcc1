"""Keyed randomness: each draw is a hash of its purpose, so threads and batches change nothing."""

import hashlib
import secrets

import numpy as np

from war_env.errors import whole_number
from war_env.jit.compiled import inline

# What a game's key is mixed with, to give each use a stream of its own.
DEAL, PICKUP, OPPONENT, SEAT = -1, -2, -3, -4


def seed_key(seed: int | None, purpose: str = "play") -> int:
    """The 64-bit key of a user's seed. Purposes never share deals; None is a fresh key."""
    number = secrets.randbits(128) if seed is None else whole_number("seed", seed, 0)
    digest = hashlib.blake2b(f"{purpose} {number}".encode(), digest_size=8).digest()
    return int.from_bytes(digest, "little", signed=True)


@inline
def mix(key: int, index: int) -> int:
    """Draw number `index` of the stream `key` (SplitMix64), which can serve as a key in turn."""
    bits = np.uint64(key) + np.uint64(index) * np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inline
def below(draw: int, limit: int) -> int:
    """A draw as a whole number from 0 to `limit` - 1."""
    return ((draw & 0xFFFFFFFFFFFF) * limit) >> 48


@inline
def fraction(draw: int) -> float:
    """A draw as a number from 0 up to, but never reaching, 1."""
    return (draw & 0xFFFFFFFFFFFF) * 2.0**-48


@inline
def as_draw(share: float) -> int:
    """The inverse of `fraction`."""
    return int(share * 2.0**48)
