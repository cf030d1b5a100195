"""How much the loss on unseen rows rises when a feature is shuffled."""

import numpy as np

from app.ml.arrays import Floats
from app.ml.compute import Compute
from app.ml.learners.study import Part
from app.ml.preparation.encoding import Encoder
from app.ml.progress import Span
from app.ml.report import Importance
from app.ml.scoring.metrics import Scored, row_losses
from app.ml.seeds import Stream, generator
from app.ml.tree.predictor import Inputs

# Every feature costs a pass over the rows, so wider tables use fewer of them.
_CELLS, _FEWEST_ROWS, _MOST_ROWS = 60_000, 200, 2_000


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
    n_rows = min(n_scored, max(_FEWEST_ROWS, min(_CELLS // n_features, _MOST_ROWS)))
    random = generator(seed, Stream.IMPORTANCE)
    picked = np.sort(random.choice(n_scored, n_rows, replace=False))
    donors = random.permutation(n_rows)
    sample = inputs.part(picked)
    values = sample.values()
    target, share = scored.target[picked], scored.weight[picked] / scored.weight[picked].sum()
    edges = np.searchsorted(picked, np.cumsum([0, *(len(part.rows) for part in parts)]))

    def losses(matrix: Floats) -> Floats:
        changed = Inputs.from_values(matrix)._replace(origins=sample.rows)
        outputs = [
            part.estimator.predict(changed.part(slice(start, end)))
            for part, start, end in zip(parts, edges, edges[1:], strict=False)
            if end > start
        ]
        return row_losses(np.concatenate(outputs), target)

    before = losses(values)

    def measure(feature: int, progress: Span) -> Importance:
        progress.advance(0)
        matrix = values.copy()
        columns = encoder.columns_of(feature)
        matrix[columns] = values[columns][:, donors]
        rises = losses(matrix) - before
        rise = float(rises @ share)
        progress.advance()
        error = float(np.sqrt(((share * (rises - rise)) ** 2).sum()))
        return Importance(
            feature=encoder.features[feature].name, importance=rise, standard_error=error
        )

    measured = compute.concurrently(measure, range(n_features), span.split([1] * n_features))
    return sorted(measured, key=lambda item: -item.importance)
