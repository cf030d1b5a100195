"""Which rows each bagged member is fitted to."""

from functools import lru_cache

import numpy as np

from stumpwork.engine.arrays import Ints
from stumpwork.engine.seeds import Stream, generator
from stumpwork.methods.old_learners import BaggingSettings, Tree


def sample_counts(learner: BaggingSettings | Tree, member: int, n_rows: int) -> Ints:
    """How many times each row is drawn for a member, which counts from 0."""
    if isinstance(learner, Tree):
        return np.ones(n_rows, np.int64)
    random = generator(learner.seed, Stream.SAMPLE, member)
    if learner.sampling == "bootstrap":
        drawn = random.integers(n_rows, size=_sample_size(learner, n_rows))
    elif learner.sampling == "subsample":
        drawn = random.choice(n_rows, _sample_size(learner, n_rows), replace=False, shuffle=False)
    else:
        # A fold can have fewer rows than there are members; then the parts come round again.
        drawn = _shuffled(learner.seed, n_rows)[member % n_rows :: learner.n_estimators]
    return np.bincount(drawn, minlength=n_rows)


def leaves_rows_out(learner: BaggingSettings, n_rows: int) -> bool:
    if learner.sampling == "partition":
        return learner.n_estimators > 1
    return learner.sampling == "bootstrap" or _sample_size(learner, n_rows) < n_rows


def _sample_size(learner: BaggingSettings, n_rows: int) -> int:
    size = learner.max_samples or (1.0 if learner.sampling == "bootstrap" else 0.5)
    return min(size, n_rows) if isinstance(size, int) else max(1, round(size * n_rows))


@lru_cache(maxsize=1)
def _shuffled(seed: int, n_rows: int) -> Ints:
    return generator(seed, Stream.PARTITION).permutation(n_rows)
