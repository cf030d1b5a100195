"""How much the loss on unseen rows rises when a feature is shuffled."""

from collections.abc import Sequence
from itertools import chain

import numpy as np

from app.ml.arrays import Floats
from app.ml.compute import Compute
from app.ml.inputs import Inputs
from app.ml.learners.study import Part
from app.ml.preparation.encoding import Encoder
from app.ml.progress import Span
from app.ml.report import Importance
from app.ml.scoring.metrics import Scored, row_losses
from app.ml.seeds import Stream, generator

# Every feature costs a pass over the rows, so wider tables use fewer of them.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 60_000, 200, 2_000
_FEATURES_PER_CALL = 8


def rows_shuffled(n_features: int, n_scored: int) -> int:
    """How many predictions importance takes in all."""
    return n_features * min(n_scored, max(_FEWEST_ROWS, min(_CELLS // n_features, _MOST_ROWS)))


def permutation_importance(
    parts: list[Part],
    inputs: Inputs,
    scored: Scored,
    encoder: Encoder,
    seed: int,
    compute: Compute,
    span: Span,
) -> list[Importance]:
    """inputs and scored hold the parts' rows, end to end."""
    n_features, n_scored = len(encoder.features), len(scored.target)
    n_rows = rows_shuffled(n_features, n_scored) // n_features
    random = generator(seed, Stream.IMPORTANCE)
    picked = np.sort(random.choice(n_scored, n_rows, replace=False)).astype(np.uint32)
    donors = random.permutation(n_rows).astype(np.uint32)
    target, share = scored.target[picked], scored.weight[picked] / scored.weight[picked].sum()
    edges = np.searchsorted(picked, np.cumsum([0, *(len(part.rows) for part in parts)]))
    sample = inputs.take(picked)
    shuffled = sample.take(donors)

    def losses(features: Sequence[int | None]) -> Floats:
        """For each feature in turn. Many go in one call, since a part may have few rows."""
        outputs = []
        for part, start, end in zip(parts, edges, edges[1:], strict=False):
            copies = sample.take(np.tile(np.arange(start, end, dtype=np.uint32), len(features)))
            for number, feature in enumerate(features):
                copy = slice(number * (end - start), (number + 1) * (end - start))
                for column in [] if feature is None else encoder.columns_of(feature):
                    rows = inputs.binned.bins.rows_of(column)
                    copies.binned.codes[rows, copy] = shuffled.binned.codes[rows, start:end]
                    if copies.values is not None and shuffled.values is not None:
                        copies.values[column, copy] = shuffled.values[column, start:end]
            predicted = part.estimator.predict(copies)
            outputs.append(predicted.reshape(len(features), end - start, predicted.shape[1]))
        return np.array([row_losses(each, target) for each in np.concatenate(outputs, axis=1)])

    [before] = losses([None])

    def measure(features: range, progress: Span) -> list[Importance]:
        progress.advance(0)
        rises = losses(features) - before
        means = rises @ share
        errors = np.sqrt(((share * (rises - means[:, None])) ** 2).sum(axis=1))
        progress.advance()
        return [
            Importance(
                feature=encoder.features[feature].name, importance=mean, standard_error=error
            )
            for feature, mean, error in zip(features, means, errors, strict=True)
        ]

    groups = [
        range(n_features)[at : at + _FEATURES_PER_CALL]
        for at in range(0, n_features, _FEATURES_PER_CALL)
    ]
    measured = compute.concurrently(measure, groups, span.split([len(each) for each in groups]))
    return sorted(chain(*measured), key=lambda item: -item.importance)
