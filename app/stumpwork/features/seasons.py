"""Drop the parts of a date that would stand in for a trend.

After a year of rising sales, a tree that has split on the month takes next January for the last.
"""

import numpy as np

from stumpwork.engine.arrays import Floats
from stumpwork.features.encoding import DatePart, Encoder, Feature, derive
from stumpwork.features.selection import Examples
from stumpwork.features.target import as_columns
from stumpwork.reading.table import Table

_CYCLE_SECONDS: dict[DatePart, float] = {"month": 31_557_600, "weekday": 604_800, "hour": 86_400}
_MOST_ROWS = 20_000
_SHORTEST_STRETCH = 1 / 24  # of a cycle
_LEAST_CHANGE = 0.25  # in standard deviations of the target


def without_trends(encoder: Encoder, table: Table, examples: Examples, n_classes: int) -> Encoder:
    if not any(feature.date_parts for feature in encoder.features):
        return encoder
    sample = slice(None, None, len(examples.rows) // _MOST_ROWS + 1)
    target = as_columns(examples.target[sample], n_classes)

    def screened(feature: Feature) -> Feature:
        if not feature.date_parts:
            return feature
        times = feature.encode(table.series(feature.name), examples.rows[sample])
        dated = ~np.isnan(times)
        kept = [
            part for part in feature.date_parts if not _is_trend(times[dated], target[dated], part)
        ]
        return feature.model_copy(update={"date_parts": kept})

    return Encoder([*map(screened, encoder.features)])


def _is_trend(times: Floats, target: Floats, part: DatePart) -> bool:
    """Whether the target moves more from one cycle to the next than it does within one.

    target has shape (n_rows, n_outputs).
    """
    if len(np.unique(times)) < 2:
        return False
    season = np.unique(np.floor(derive(times, part)), return_inverse=True)[1]
    cycle, times = _CYCLE_SECONDS[part], times - times.min()
    span = times.max()
    # The first and last stretches, a whole number of cycles apart where the dates allow.
    n_cycles = max(span // cycle - 1, 1)
    length = max(span - n_cycles * cycle, min(cycle, span) * _SHORTEST_STRETCH)
    first, last = target[times <= length], target[times >= span - length]
    change = last.mean(axis=0) - first.mean(axis=0)

    residuals = target - times[:, None] * change / (span - length)
    means = np.array([residuals[season == each].mean(axis=0) for each in range(season.max() + 1)])
    seasonal = means[season].var(axis=0).sum()
    by_chance = (residuals - means[season]).var(axis=0).sum() * (1 / len(first) + 1 / len(last))
    least = max(seasonal, _LEAST_CHANGE**2 * target.var(axis=0).sum(), 9 * by_chance / n_cycles**2)
    return bool(((change / n_cycles) ** 2).sum() > least)
