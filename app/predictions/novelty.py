"""Warn of values unlike any that the model was trained on."""

from collections.abc import Callable

import numpy as np

from app.errors import Notice, counted, listing, quoted
from app.ml.arrays import Floats
from app.ml.preparation.encoding import Encoder, Feature

_EXAMPLE_ROWS = 100
_MISSING = ("unseen_missing", "missing", "It was never missing in training, so the model guesses.")


def novelty_warnings(
    encoder: Encoder, encoded: Floats, cell_at: Callable[[str, int], object]
) -> list[Notice]:
    """encoded has a row per feature."""
    lowest, highest, never_missing = encoder.usual_values
    if np.count_nonzero((encoded >= lowest) & (encoded <= highest)) == encoded.size:
        return []
    outside = (encoded < lowest) | (encoded > highest)
    newly_missing = np.isnan(encoded) & never_missing
    warnings = []
    for index in np.flatnonzero((outside | newly_missing).any(axis=1)):
        feature = encoder.features[index]
        for odd in (outside, newly_missing):
            if len(rows := np.flatnonzero(odd[index])):
                values = listing(
                    dict.fromkeys(
                        _shown(cell_at(feature.name, int(row))) for row in rows[:_EXAMPLE_ROWS]
                    )
                )
                code, value, remark = _unlike(feature, values) if odd is outside else _MISSING
                where = f"in {counted(len(rows), 'row')}, from row {rows[0]}"
                message = f"{quoted(feature.name)} is {value} {where}. {remark}"
                warnings.append(Notice(code=code, message=message))
    return warnings


def _unlike(feature: Feature, values: str) -> tuple[str, str, str]:
    if feature.is_categorical:
        return (
            "unseen_category",
            values,
            "Training saw that too seldom or never, so it counts as missing.",
        )
    low, high = feature.seen_range or (0, 0)
    seen = "dates" if feature.type == "datetime" else f"range, {low:g} to {high:g}"
    return "out_of_range", values, f"That is far outside the training {seen}. Check its units."


def _shown(cell: object) -> object:
    return cell if isinstance(cell, str | int | float) else str(cell)
