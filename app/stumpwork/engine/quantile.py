"""A weighted quantile, by selection and not by sorting."""

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.engine.compiling import routine


@routine
def weighted_quantile(values: Floats, weights: Floats, wanted: float, buckets: Floats) -> float:
    """The lowest value with a total weight of at least `wanted` at or below it.

    Each pass sums the weights in `buckets` of equal width, and keeps the values in the bucket that
    holds the answer. Overwrites all three arrays. Assumes at least one value.
    """
    n_values = len(values)
    while True:
        low = high = values[0]
        for value in values[:n_values]:
            low, high = min(low, value), max(high, value)
        if not 1e-300 < high - low < np.inf:
            return float(low)
        n_buckets = min(len(buckets), n_values)
        scale = (n_buckets - 0.5) / (high - low)
        for bucket in range(n_buckets):
            buckets[bucket] = 0
        for i in range(n_values):
            buckets[np.uint32((values[i] - low) * scale)] += weights[i]
        chosen = 0
        while chosen < n_buckets - 1 and buckets[chosen] < wanted:
            wanted -= buckets[chosen]
            chosen += 1
        n_kept = np.uint64(0)
        for i in range(n_values):
            value, weight = values[i], weights[i]
            values[n_kept], weights[n_kept] = value, weight
            n_kept += np.uint64(np.uint32((value - low) * scale) == chosen)
        n_values = int(np.int64(n_kept))
