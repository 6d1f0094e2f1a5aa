"""Randomness that no library version can change."""

import hashlib

import numpy as np
from numpy.typing import NDArray

from wineeval.data.schema import Ints

Hashes = NDArray[np.uint64]


def seed_for(*key: object) -> int:
    """A 31-bit seed that depends on the key alone."""
    digest = hashlib.blake2b("\0".join(map(str, key)).encode(), digest_size=4).digest()
    return int.from_bytes(digest) >> 1


def mix(values: Hashes) -> Hashes:
    """SplitMix64's finaliser: a bijection whose output looks random."""
    values = (values ^ (values >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    values = (values ^ (values >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return values ^ (values >> np.uint64(31))


def shuffled(size: int, seed: int) -> Ints:
    """A permutation of range(size)."""
    return np.argsort(mix(np.arange(1, size + 1, dtype=np.uint64) + np.uint64(seed << 32)))
