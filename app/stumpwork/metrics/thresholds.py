"""Confusion counts of two classes as the decision threshold moves."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from stumpwork.engine.arrays import Floats
from stumpwork.metrics.scoring import ScoredRows

_HUNDREDTHS = np.arange(1, 100) / 100
_THOUSANDTHS = np.arange(1_001) / 1_000
_EDGES_PER_CLASS = 1_000
_ABOVE_ALL = 2.0
# Shares of the rows, which crowd towards both ends: from 1 in 10,000 to all but that.
_LEVELS = np.union1d(expit(np.linspace(-9, 9, 37)), np.arange(1, 20) / 20)


@dataclass(frozen=True)
class ConfusionByThreshold:
    """The weight of each true class that is predicted positive, at each threshold."""

    edges: Floats  # ascending thresholds, from 0 to above 1
    # (3, n_edges): the weight scoring at least each edge, of a class that training never saw,
    # of the first class, and of the second.
    weights: Floats

    @classmethod
    def of(cls, scored: ScoredRows, positive: int, wanted: Floats) -> ConfusionByThreshold:
        """Exact at the wanted thresholds and at thousandths. Others may miss 0.1% of a class."""
        by_class = [_weight_above(scored, positive, label) for label in (-1, 0, 1)]
        spread = [scores[:: len(scores) // (_EDGES_PER_CLASS + 1) + 1] for scores, _ in by_class]
        edges = np.unique(np.concatenate([*spread, wanted, _THOUSANDTHS, [_ABOVE_ALL]]))
        weights = np.array([above[np.searchsorted(scores, edges)] for scores, above in by_class])
        is_needed = np.r_[np.diff(weights).any(axis=0), True]
        return cls(edges[is_needed], np.ascontiguousarray(weights[:, is_needed]))

    def at(self, thresholds: Floats | float) -> Floats:
        return self.weights[:, np.searchsorted(self.edges, thresholds)]

    @property
    def totals(self) -> Floats:
        return self.weights[:, 0]


def report_thresholds(scored: ScoredRows, positive: int) -> Floats:
    """Every hundredth, and rounded quantiles of all the scores and of the positive rows'."""
    scores, found = scored.outputs[:, positive], [_HUNDREDTHS]
    for among, levels in (
        (scores, _LEVELS),
        (scores[scored.target == positive], _HUNDREDTHS[4::5]),
    ):
        if len(among):
            found.append(np.sort(among)[(levels * len(among)).astype(np.int64)])
    return np.unique([_rounded(each) for each in np.concatenate(found).tolist()])


def _rounded(score: float) -> float:
    """Round to three significant figures of the distance from 0 or 1, whichever is nearer."""
    return float(f"{score:.3g}") if score < 0.5 else round(1 - float(f"{1 - score:.3g}"), 12)


def _weight_above(scored: ScoredRows, positive: int, label: int) -> tuple[Floats, Floats]:
    """A class's scores in ascending order, and its weight from each on, with a zero at the end."""
    rows = np.flatnonzero(scored.target == label)
    scores, weight = scored.outputs[rows, positive], scored.weight[rows]
    if (weight != weight[:1]).any():
        weight = weight[scores.argsort()]
    return np.sort(scores), np.r_[weight[::-1].cumsum()[::-1], 0.0]
