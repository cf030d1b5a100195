"""What each row adds to a histogram: its weight, or its gradient and hessian.

These are quantized to 64-bit integers. Integer sums are exact, so a histogram is the same whether
it was built, subtracted or updated, on any number of threads.
"""

from typing import NamedTuple

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Ints
from stumpwork.engine.compiling import kernel

# Weights that sum to at most MAX_TOTAL sum to at most 2**61 once multiplied by this.
QUANTIZATION_SCALE = 2.0**53
MAX_TOTAL = 2.0**8
_NO_GRADIENTS = np.empty(0, np.int64)


class Regularization(NamedTuple):
    """Gradient boosting's L2 penalties and least hessian in a leaf, on the hessians' scale."""

    count_mask: int = 0  # these low bits of each hessian hold a 1, so that its sums count rows
    l2: float = 0.0
    category_l2: float = 0.0  # added to l2 in categorical splits
    min_weight: int = 0


class RowStats(NamedTuple):
    """Quantized statistics by row number.

    Gradient boosting adds hessians[i] to channel 0 and gradients[i] to channel 1. A regression tree
    is the case of squared error at a prediction of zero: they are weight and weight * target.
    A classification tree adds hessians[i], again the row's weight, to channel labels[i].
    """

    labels: Array  # uint16; only read for classes
    hessians: Ints
    gradients: Ints  # negated, so that G / H is a leaf's value; empty for classes
    target: Floats  # to tell a pure node by; empty in gradient boosting
    regularization: Regularization = Regularization()


def quantize_weights(weight: Floats) -> Ints:
    """Quantize weights to the full integer range. None rounds to zero, so no row vanishes."""
    quantized = np.empty(len(weight), np.int64)
    scale = 2.0 ** np.floor(np.log2(MAX_TOTAL / weight.sum())) * QUANTIZATION_SCALE
    _quantize(weight, scale, quantized)
    return quantized


class Targets:
    """A target column, prepared once for trees with different weights. Regression has 0 classes."""

    def __init__(self, target: Floats, n_classes: int) -> None:
        self.values = target
        self.n_classes = n_classes
        if n_classes:
            self.labels = target.astype(np.uint16)
        else:
            self.labels = np.zeros(len(target), np.uint16)
            centred = target - np.median(target)
            self._scaled = centred / (np.abs(centred).max() or 1.0)
            self._gradients = np.empty(len(target), np.int64)

    def weighted(self, quantized: Ints) -> RowStats:
        """The statistics under quantized weights. Valid until the next call."""
        if self.n_classes:
            return RowStats(self.labels, quantized, _NO_GRADIENTS, self.values)
        _multiply(quantized, self._scaled, self._gradients)
        return RowStats(self.labels, quantized, self._gradients, self.values)


@kernel
def _quantize(weight: Floats, scale: float, quantized: Ints) -> None:
    """Write weight * scale to `quantized`, rounded down, but at least 1."""
    for row in range(len(quantized)):
        quantized[row] = max(int(weight[row] * scale), 1)


@kernel
def _multiply(quantized: Ints, factors: Floats, products: Ints) -> None:
    """Write quantized * factors to `products`, rounded towards zero."""
    for row in range(len(quantized)):
        products[row] = int(quantized[row] * factors[row])
