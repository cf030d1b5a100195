"""Send a node's rows to its two children."""

from typing import Any

import numpy as np

from app.ml.arrays import Array, Rows
from app.ml.tree.binning import MISSING_BIN, Binned
from app.ml.tree.compiling import step
from app.ml.tree.histogram import Batch
from app.ml.tree.trees import CATEGORICAL, MISSING_RIGHT


@step
def route_bins(binned: Binned, record: Any, categories: Array, goes_right: Array) -> None:
    """Tabulate the side of each bin, so that one loop partitions for every kind of split."""
    n_bins = binned.offsets[record["column"] + 1] - binned.offsets[record["column"]]
    missing_right = record["flags"] & MISSING_RIGHT
    if record["flags"] & CATEGORICAL:
        for slot in range(n_bins):
            goes_right[slot] = missing_right
        at = int(record["threshold"])
        for category in categories[at + 1 : at + 1 + categories[at]]:
            goes_right[category] = 1 - missing_right
    else:
        last_left_bin = record["last_left_bin"]
        for slot in range(n_bins):
            goes_right[slot] = slot > last_left_bin
        goes_right[MISSING_BIN] = missing_right


@step
def partition(rows: Rows, codes: Array, goes_right: Array, idle: Batch) -> int:
    """Move the left rows to the front, keeping their order, and return how many they are."""
    spare, sides = idle.rows, idle.channel
    n_left = n_right = np.uint64(0)
    for i in range(len(rows)):
        sides[i] = goes_right[codes[rows[i]]]
    for i in range(len(rows)):
        row, right = rows[i], np.uint64(sides[i])
        # Writing to both sides costs less than a branch that cannot be predicted.
        rows[n_left] = row
        spare[n_right] = row
        n_right += right
        n_left += np.uint64(1) - right
    right_rows = rows[n_left:]
    for i in range(len(right_rows)):
        right_rows[i] = spare[i]
    return len(rows) - len(right_rows)
