"""A separate random stream for each use, so that no result depends on the order of work."""

import hashlib
from enum import IntEnum

import numpy as np


class Stream(IntEnum):
    # These numbers are part of the model format: stored models replay their samples from them.
    SAMPLE = 2
    PARTITION = 3
    SPLIT = 4
    IMPORTANCE = 5
    MEMBER = 6
    REPEAT = 7
    CHECKS = 8
    BINS = 9
    LANDMARKS = 10
    THINNING = 11


def seed_for(seed: int, stream: Stream, number: int = 0) -> int:
    return int(np.random.SeedSequence([stream, number, seed]).generate_state(1, np.uint64)[0] >> 1)


def generator(seed: int, stream: Stream, number: int = 0) -> np.random.Generator:
    return np.random.Generator(np.random.PCG64([int(stream), number, seed]))


def tree_seed(seed: int, number: int) -> int:
    """Like `seed_for`, but quick enough for every round of boosting."""
    digest = hashlib.blake2b(f"{seed} {number}".encode(), digest_size=8).digest()
    return int.from_bytes(digest) >> 1
