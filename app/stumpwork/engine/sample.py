"""What each row adds to a histogram.

Weights enter histograms as 64-bit integers. Integer sums are exact, so a histogram is the same
whether it was filled, subtracted or updated, on any number of threads.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.compiling import kernel

# Weights that sum to at most MAX_TOTAL, counted in units of 1 / UNITS, sum to at most 2**61.
UNITS = 2.0**53
MAX_TOTAL = 2.0**8
_NO_MOMENT = np.empty(0, np.int64)


class Regularization(NamedTuple):
    """Gradient boosting's hold on small leaves, in the units of `amount`."""

    count_mask: int = 0  # if not zero, these low bits of an amount count rows
    l2: float = 0.0
    category_l2: float = 0.0  # more of the same, for splits of categories
    min_weight: int = 0


class Sample(NamedTuple):
    """For classes, row i adds its weight amount[i] to the channel of its class.

    Otherwise it adds amount[i] to channel 0 and moment[i] to channel 1. Those are its weight and
    weight * target, or in gradient boosting its hessian and its negative gradient.
    """

    channel: Array  # uint16; only read for classes
    amount: Ints
    moment: Ints  # empty for classes
    target: Floats  # to tell a pure node by; empty in gradient boosting
    regularization: Regularization = Regularization()


def in_units(weight: Floats) -> Ints:
    """Scale weights to the full integer range. None rounds to zero, so no row vanishes."""
    units = np.empty(len(weight), np.int64)
    _scale(weight, 2.0 ** np.floor(np.log2(MAX_TOTAL / weight.sum())) * UNITS, units)
    return units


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
            self._moment = np.empty(len(target), np.int64)

    def weighted(self, units: Ints) -> Sample:
        """Valid until the next call."""
        if self.n_classes:
            return Sample(self.channel, units, _NO_MOMENT, self.values)
        _multiply(units, self._scaled, self._moment)
        return Sample(self.channel, units, self._moment, self.values)


@kernel
def _scale(weight: Floats, scale: float, units: Ints) -> None:
    for row in range(len(units)):
        units[row] = max(int(weight[row] * scale), 1)


@kernel
def _multiply(units: Ints, factors: Floats, products: Ints) -> None:
    for row in range(len(units)):
        products[row] = int(units[row] * factors[row])
