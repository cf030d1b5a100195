"""Replay AdaBoost over its training rows, with the code that trained it."""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
from pydantic import BaseModel, Field

from stumpwork.budget import stop_if_abandoned
from stumpwork.engine.arrays import Floats, Rows
from stumpwork.engine.distribution import Distribution
from stumpwork.engine.sample import Targets
from stumpwork.features.dataset import Dataset
from stumpwork.features.target import class_costs
from stumpwork.methods.adaboost.method import AdaBoostSpec
from stumpwork.model import Model
from stumpwork.model_selection.scheme import training_examples
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.reading.table import Table

_EDGES = np.arange(-50, 51) / 50
_LEVELS = (0.0, 0.01, 0.05, 0.1, 0.25, 0.5, 0.75, 1.0)


class Hardest(NamedTuple):
    rows: Rows
    hardness: Floats
    weight: Floats
    margin: Floats


class Margins(BaseModel):
    """A margin is the true class's vote less the best other's, over the largest it could be."""

    min: float = Field(description="The smallest margin.")
    mean: float = Field(description="The mean margin.")
    share_negative: float = Field(description="The share of rows that the vote gets wrong.")
    quantiles: dict[str, float] = Field(description="By level, from 0 to 1.")
    edges: list[float] = Field(description="Margins from -1 to 1.")
    cumulative: list[float] = Field(description="The share of rows at or below each of `edges`.")


class Replay:
    def __init__(self, spec: AdaBoostSpec, model: Model, table: Table) -> None:
        target, examples = training_examples(spec, spec.validation, table, [])
        predictor = model.estimator.predictor
        assert isinstance(predictor, Ensemble)
        costs = class_costs(spec, target, examples.target, examples.weight)
        data = Dataset.of(model.encoder, table, examples, costs, predictor.reads_values, model.bins)
        self.rows, self.start, self._inputs = examples.rows, data.fit_weight, data.inputs()
        self._ensemble, self._real = predictor, spec.variant == "real"
        self._targets = Targets(data.target, data.n_classes)

    def weights(self, number: int) -> Floats:
        """D_t, for t from 1."""
        return next(islice(self._distributions(), number - 1, None)).normalised()

    def margins(self, number: int) -> Floats:
        head = self._ensemble.head(number)
        votes = head.scores(self._inputs)
        own = np.arange(len(votes)), self._targets.labels
        for_truth = votes[own]
        votes[own] = -np.inf
        margins: Floats = (for_truth - votes.max(axis=1)) / (head.largest_margin or 1.0)
        return margins.clip(-1, 1)

    def hardest(self) -> Hardest:
        """Rank rows by mean weight over all rounds. The last round's forgets memorised rows."""
        total, n_rounds = np.zeros(len(self.rows)), len(self._ensemble.weights)
        for distribution in self._distributions():
            last = distribution.normalised()
            total += last
        hardness = total / (n_rounds + 1) / (self.start / self.start.sum())
        margin = self.margins(n_rounds) if self._targets.n_classes else np.zeros(len(total))
        order = np.argsort(-hardness, kind="stable")
        return Hardest(self.rows[order], hardness[order], last[order], margin[order])

    def _distributions(self) -> Iterator[Distribution]:
        """One object, moved on from D_1 to the weights after the last round."""
        distribution = Distribution(self._targets, self.start)
        yield distribution
        for index, alpha in enumerate(self._ensemble.weights.tolist()):
            stop_if_abandoned()
            [leaves], values = self._ensemble.between(index, index + 1).look_up(self._inputs)
            distribution.update(leaves, values, alpha, self._real)
            yield distribution


def summarise_margins(margins: Floats, weight: Floats) -> Margins:
    share = weight / weight.sum()
    quantiles = np.quantile(margins, _LEVELS, weights=weight, method="inverted_cdf")
    by_edge = np.bincount(np.searchsorted(_EDGES, margins), share, len(_EDGES))
    return Margins(
        min=margins.min(),
        mean=margins @ share,
        share_negative=share[margins < 0].sum(),
        quantiles={f"{level:g}": value for level, value in zip(_LEVELS, quantiles, strict=True)},
        edges=_EDGES.tolist(),
        cumulative=by_edge.cumsum().clip(0, 1).tolist(),
    )
