"""The weights over the training rows, D_t, and how a round moves them."""

import math

import numpy as np

from app.ml.arrays import Array, Floats, Ints, Rows, all_rows
from app.ml.tree.compiling import kernel
from app.ml.tree.sample import MAX_TOTAL, UNITS, Targets

# No weight falls below this, so a row can always come back and no error underflows to zero.
_FLOOR = 1e-100
# A larger step would push the other rows below the floor anyway.
_LARGEST_EXPONENT = 600.0


class Distribution:
    """Weights are kept in proportion to D_t, with a total between 1 and MAX_TOTAL.

    Rows that a discrete round gets right keep their weight bit for bit, which lets the root
    histogram be updated from the mistakes alone. Training and replay both use this class.
    """

    def __init__(self, targets: Targets, start: Floats) -> None:
        self._targets = targets
        self.weight: Floats = start / start.sum()
        self.units: Ints = np.empty(len(start), np.int64)
        self.total = 1.0
        self._everywhere = np.zeros(len(start), np.uint32)
        self._multiply(self._everywhere, self._uniform(1.0))

    def normalised(self) -> Floats:
        return self.weight / self.total

    def effective_size(self) -> float:
        """Kish's effective sample size, 1 / sum of D_t(i) squared."""
        return self.total**2 / float(np.einsum("i,i", self.weight, self.weight))

    def update(self, leaves: Rows, values: Floats, alpha: float, real: bool) -> None:
        """Move to the next round, given each row's row of `values` in this round's tree."""
        if not self._targets.n_classes:
            exponents = 2 * alpha * linear_losses(leaves, values, self._targets.values)[:, None]
            leaves = all_rows(len(leaves))
        else:
            exponents = -2 * alpha * values if real else 2 * alpha * (1 - values)
        self._multiply(leaves, np.exp(np.minimum(exponents, _LARGEST_EXPONENT)))

    def _uniform(self, factor: float) -> Floats:
        return np.full((1, self._targets.n_classes or 1), factor)

    def _multiply(self, leaves: Rows, factors: Floats) -> None:
        _reweight(leaves, self._targets.channel, factors, self.weight, self.units)
        self.total = float(self.weight.sum())
        if not 1 <= self.total < MAX_TOTAL:
            # By a power of two, which is exact, to a total between 2 and 4.
            _, exponent = math.frexp(self.total)
            self._multiply(self._everywhere, self._uniform(math.ldexp(1.0, 2 - exponent)))


def linear_losses(leaves: Rows, values: Floats, target: Floats) -> Floats:
    """AdaBoost.R2's loss: each row's miss as a share of the largest (Drucker, 1997)."""
    misses = np.abs(values[:, 0].take(leaves) - target)
    losses: Floats = misses / (misses.max() or 1.0)
    return losses


@kernel
def _reweight(leaves: Rows, channel: Array, factors: Floats, weight: Floats, units: Ints) -> None:
    for row in range(len(weight)):
        weight[row] = max(weight[row] * factors[leaves[row], channel[row]], _FLOOR)
    for row in range(len(weight)):
        units[row] = max(int(min(weight[row], MAX_TOTAL) * UNITS), 1)
