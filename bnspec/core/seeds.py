"""Random streams that depend on the spec's seed and on what they are for, never on the order of work."""

import hashlib

import numpy as np


def derive(seed: int, *purpose: str | int) -> int:
    """A 63-bit seed."""
    return int.from_bytes(hashlib.blake2b(repr((int(seed), *map(str, purpose))).encode(), digest_size=8).digest()) >> 1


def generator(seed: int, *purpose: str | int) -> np.random.Generator:
    return np.random.default_rng(derive(seed, *purpose))
