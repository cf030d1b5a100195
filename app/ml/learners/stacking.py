"""Stacking: a weighted average whose weights are fitted on rows that the members did not see."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from app.ml.arrays import Floats, Rows
from app.ml.learners.study import Fit, Part, Study
from app.ml.learners.validation import Validated, validate
from app.ml.predictors import Estimator, Stack, blend
from app.ml.progress import Span
from app.ml.scoring.metrics import SMALLEST_PROBABILITY, row_losses
from app.ml.seeds import Stream, seed_for
from app.ml.specs import Learner, Stacking

_NEGLIGIBLE_WEIGHT = 1e-6


def fit_stacking(study: Study, learner: Stacking, rows: Rows, span: Span) -> Fit:
    refit = learner.scheme == "out_of_fold"
    if refit:
        splits = study.splitter.folds(rows, study.n_splits)
    else:
        splits = [study.splitter.holdout(rows, learner.holdout_size)]

    def fit_member(index: int, member: Learner, share: Span) -> tuple[Validated, Estimator]:
        seed = seed_for(learner.seed ^ member.seed, Stream.MEMBER, index)
        validating, refitting = share.split([len(splits), refit])
        held = validate(study, member.model_copy(update={"seed": seed}), splits, validating)
        served = study.fit(held.learner, rows, refitting).predictor if refit else held.first_split
        return held, Estimator(served, held.calibrator)

    n_members = len(learner.estimators)
    members = study.compute.concurrently(
        fit_member, range(n_members), learner.estimators, span.split([1] * n_members)
    )
    by_part = list(zip(*(held.parts for held, _ in members), strict=True))
    mixture = _Mixture(study, by_part)
    weights = mixture.best_weights()

    # Each part is also scored with weights from the others, which validates the whole stack.
    parts = []
    for number, part in enumerate(by_part):
        others = by_part[:number] + by_part[number + 1 :]
        theirs = _Mixture(study, others).best_weights() if others else mixture.equal
        estimator = Estimator(Stack([member.estimator for member in part], theirs))
        outputs = blend([member.outputs for member in part], theirs)
        parts.append(Part(part[0].rows, estimator, outputs, part[0].train))

    settled = [held.learner for held, _ in members]
    return Fit(
        Stack([estimator for _, estimator in members], weights),
        learner,
        parts=parts,
        details=_details(mixture, weights, settled),
    )


class _Mixture:
    """The loss of a weighted average of the members, on some parts."""

    def __init__(self, study: Study, by_part: list[tuple[Part, ...]]) -> None:
        rows = np.concatenate([part[0].rows for part in by_part])
        self.n_rows = len(rows)
        self.is_regression = not study.data.n_classes
        self._target = study.data.target[rows]
        self._weight = study.data.weight[rows] / study.data.weight[rows].sum()
        self._outputs = [
            np.concatenate([part.outputs for part in member])
            for member in zip(*by_part, strict=True)
        ]
        self.equal = np.full(len(self._outputs), 1 / len(self._outputs))
        self.alone = np.eye(len(self._outputs))

    def loss(self, weights: Floats) -> float:
        return float(row_losses(blend(self._outputs, weights), self._target) @ self._weight)

    def best_weights(self) -> Floats:
        """Non-negative, summing to one, and no worse than equal weights or any one member."""
        scale = self.loss(self.equal) or 1.0
        if self.is_regression:
            terms = np.array([outputs[:, 0] - self._target for outputs in self._outputs])
        else:
            labels = np.arange(self.n_rows), self._target.astype(np.int64)
            terms = np.array([outputs[labels] for outputs in self._outputs])

        def objective(weights: Floats) -> tuple[float, Floats]:
            mixed = weights @ terms
            if self.is_regression:
                losses, slopes = mixed**2, 2 * mixed
            else:
                # A softer floor than the metric's keeps the gradient in the solver's range.
                mixed = np.maximum(mixed, 0) + SMALLEST_PROBABILITY**0.5
                losses, slopes = -np.log(mixed), -1 / mixed
            return float(losses @ self._weight) / scale, terms @ (slopes * self._weight) / scale

        solved = minimize(
            objective,
            self.equal,
            jac=True,
            method="SLSQP",
            bounds=[(0, 1)] * len(terms),
            constraints={"type": "eq", "fun": lambda weights: weights.sum() - 1},
            options={"ftol": 1e-12, "maxiter": 300},
        ).x
        solved = np.where(solved > _NEGLIGIBLE_WEIGHT, solved, 0.0)
        found = [solved / solved.sum()] if solved.any() else []
        best: Floats = min([*found, self.equal, *self.alone], key=self.loss)
        return best


def _details(mixture: _Mixture, weights: Floats, learners: list[Learner]) -> dict[str, Any]:
    losses = [mixture.loss(alone) for alone in mixture.alone]
    return {
        "weights": weights.tolist(),
        "members": [
            {"spec": learner, "weight": weight, "loss": loss}
            for learner, weight, loss in zip(learners, weights.tolist(), losses, strict=True)
        ],
        "comparison": {
            "metric": "mse" if mixture.is_regression else "log_loss",
            "n_rows": mixture.n_rows,
            "stacked": mixture.loss(weights),
            "equal_weights": mixture.loss(mixture.equal),
            "best_member": min(losses),
        },
    }
