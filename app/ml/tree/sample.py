"""What each row adds to a histogram.

Weights enter histograms as 64-bit integers. Integer sums are exact, so a histogram is the same
whether it was filled, subtracted or updated, on any number of threads.
"""

from typing import NamedTuple

import numpy as np

from app.ml.arrays import Array, Floats, Ints

# Weights that sum to at most MAX_TOTAL, counted in units of 1 / UNITS, sum to at most 2**61.
UNITS = 2.0**53
MAX_TOTAL = 2.0**8


class Sample(NamedTuple):
    """Row i adds amount[i] to channel[i]; its channels always sum to its weight.

    For classes, the channel is the class. For regression, weight * target goes to channel 1 as
    `moment` and the rest to channel 0, which makes squared error the Gini index of two classes.
    """

    channel: Array  # uint16
    amount: Ints
    moment: Ints  # empty for classes
    target: Floats


def in_units(weight: Floats) -> Ints:
    """Scale weights to the full integer range. None rounds to zero, so no row vanishes."""
    scale: float = 2.0 ** np.floor(np.log2(MAX_TOTAL / weight.sum())) * UNITS
    return np.maximum((weight * scale).astype(np.int64), 1)


class Targets:
    """A target column, made ready to be weighted many times."""

    def __init__(self, target: Floats, n_classes: int) -> None:
        self.values = target
        self.n_classes = n_classes
        if n_classes:
            self.channel = target.astype(np.uint16)
        else:
            self.channel = np.zeros(len(target), np.uint16)
            centred = target - np.median(target)
            self._scaled = centred / (np.abs(centred).max() or 1.0)

    def weighted(self, units: Ints) -> Sample:
        if self.n_classes:
            return Sample(self.channel, units, np.empty(0, np.int64), self.values)
        moment = (units * self._scaled).astype(np.int64)
        return Sample(self.channel, units - moment, moment, self.values)
