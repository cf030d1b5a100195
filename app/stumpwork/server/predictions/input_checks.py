"""Warn of values unlike any that the model was trained on."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.errors import Notice, counted, listing, quoted
from stumpwork.features.encoders.base import Encoder
from stumpwork.features.encoding import TableEncoder

_EXAMPLE_ROWS = 100
_MISSING = ("unseen_missing", "missing", "It was never missing in training, so the model guesses.")


@dataclass
class _Occurrence:
    first_row: int
    examples: str
    n_rows: int = 0


class InputChecker:
    """Counts unusual values over all of a table's chunks, to warn once for each feature."""

    def __init__(self, encoder: TableEncoder) -> None:
        self._encoder = encoder
        # By feature, and whether it is missing.
        self._seen: dict[tuple[int, bool], _Occurrence] = {}

    def add(
        self, encoded: Floats, cell_at: Callable[[str, int], object], first_row: int = 0
    ) -> None:
        """Count a chunk's unusual values. encoded has the shape (n_features, n_rows)."""
        lowest, highest, never_missing = self._encoder.usual_values
        if np.count_nonzero((encoded >= lowest) & (encoded <= highest)) == encoded.size:
            return
        outside = (encoded < lowest) | (encoded > highest)
        newly_missing = np.isnan(encoded) & never_missing
        for is_missing, flagged in ((False, outside), (True, newly_missing)):
            for index in np.flatnonzero(flagged.any(axis=1)).tolist():
                name, rows = self._encoder.features[index].name, np.flatnonzero(flagged[index])
                if (key := (index, is_missing)) not in self._seen:
                    cells = (_shown(cell_at(name, int(row))) for row in rows[:_EXAMPLE_ROWS])
                    self._seen[key] = _Occurrence(
                        first_row + rows[0], listing(dict.fromkeys(cells))
                    )
                self._seen[key].n_rows += len(rows)

    def warnings(self) -> list[Notice]:
        warnings = []
        for (index, is_missing), seen in sorted(self._seen.items()):
            feature = self._encoder.features[index]
            code, value, remark = (
                _MISSING if is_missing else _describe_outlier(feature, seen.examples)
            )
            where = f"in {counted(seen.n_rows, 'row')}, from row {seen.first_row}"
            message = f"{quoted(feature.name)} is {value} {where}. {remark}"
            warnings.append(Notice(code=code, message=message))
        return warnings


def _describe_outlier(feature: Encoder, values: str) -> tuple[str, str, str]:
    if feature.is_categorical:
        remark = "Training saw that too seldom or never, so it counts as missing."
        return "unseen_category", values, remark
    # The range's ends are cells of training rows, which a key that only predicts may not read.
    if feature.is_time:
        remark = (
            "That is outside the period that training saw, so the model may miss a trend or a "
            "change. Check the value, or train on rows from nearer that time."
        )
        return "out_of_range", values, remark
    return "out_of_range", values, "That is far outside the training range. Check its units."


def _shown(cell: object) -> object:
    return cell if isinstance(cell, str | int | float) else str(cell)
