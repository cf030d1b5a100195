"""One round of AdaBoost: its hypothesis, its alpha, the new weights and the diagnostics."""

import math
from typing import Any

import numpy as np

from stumpwork.engine.arrays import Floats, all_rows
from stumpwork.engine.distribution import Distribution, WeightedError
from stumpwork.engine.leaves import class_weights
from stumpwork.engine.sample import Targets
from stumpwork.features.dataset import Dataset
from stumpwork.methods.adaboost.score_updater import AdaBoostScores
from stumpwork.methods.adaboost.weak_learners import Hypothesis, WeakLearner
from stumpwork.methods.boosting.booster import Booster
from stumpwork.predictors.ensemble import Ensemble

_CHANCE_TOLERANCE = 1e-12
# Alphas at a learning rate of 1. Under the first, boosting has stalled; under the second, a
# hypothesis is as good as chance.
_STALLED_ALPHA, _MIN_ALPHA = 5e-3, 1e-6
_MAX_LOG = math.log(1e300)
_MAX_MEDIAN_ROWS = 5_000  # a running median costs some forty times as much as a vote


class AdaBooster(Booster):
    def __init__(
        self,
        data: Dataset,
        targets: Targets,
        weak_learner: WeakLearner,
        learning_rate: float,
        real: bool,
        threads: int,
        earlier: Ensemble | None,
        diagnose: bool,
    ) -> None:
        super().__init__(earlier)
        self._data, self._targets, self._weak_learner = data, targets, weak_learner
        self._rate, self._real, self._threads = learning_rate, real, threads
        self._is_discrete = bool(data.n_classes) and not real
        self._rows = all_rows(len(data.target))
        self._distribution = Distribution(targets, data.fit_weight, threads)
        self.max_scored_rows = None if data.n_classes else _MAX_MEDIAN_ROWS
        self._stride, self._log_bound = self.stride(len(self._rows)), 0.0
        self._train_scores = None
        if diagnose:
            self._train_scores = self.score_updater(data.subset(self._rows[:: self._stride].copy()))

    def score_updater(self, data: Dataset) -> AdaBoostScores:
        return AdaBoostScores(data, self._threads)

    def train_scores(self) -> Floats | None:
        return self._train_scores.scores if self._train_scores and self._stride == 1 else None

    def fit_round(self, known: Ensemble | None) -> Ensemble | None:
        """Fit a round and reweight the rows. A useless round is kept, at alpha 0, only if first."""
        hypothesis, mistakes, alpha = self._choose(known)
        if mistakes.error == 0:
            self.stop_reason = "perfect_fit"
        elif alpha == 0:
            self.stop_reason = "no_weak_learner"
            if self.n_rounds:
                return None
        added, leaves, values = hypothesis
        self.diagnostics = self._diagnose(hypothesis, mistakes.error, alpha)
        if self.stop_reason == "completed":
            self._distribution.update(leaves, values, alpha, self._real, mistakes)
        # Only alphas decide this, so a run that resumes stalls in the same round.
        if self._is_discrete and alpha < _STALLED_ALPHA * self._rate:
            self._weak_learner.stalled()
        if known is None:
            added.weights[0] = alpha
        return added

    def _choose(self, known: Ensemble | None) -> tuple[Hypothesis, WeightedError, float]:
        if known is None:
            hypotheses = self._weak_learner.hypotheses(self.n_rounds, self._distribution)
        else:
            hypotheses = iter([Hypothesis.of(known, self._data.inputs())])
        for hypothesis in hypotheses:
            mistakes = self._distribution.mistakes(hypothesis.leaves, hypothesis.values)
            alpha = self._alpha(mistakes.error)
            if not self._is_discrete or alpha >= _MIN_ALPHA * self._rate:
                return hypothesis, mistakes, alpha
        return hypothesis, mistakes, 0.0

    def _alpha(self, error: float) -> float:
        n_wrong_answers = max(self._targets.n_classes - 1, 1)
        if error >= n_wrong_answers / (n_wrong_answers + 1) - _CHANCE_TOLERANCE:
            return 0.0
        if self._real:
            return self._rate
        # A perfect hypothesis counts as if one more row, had there been one, were wrong.
        odds = (1 - error) / error if error else len(self._rows)
        return self._rate * math.log(max(odds * n_wrong_answers, 1 + 1e-12)) / 2

    def _diagnose(self, hypothesis: Hypothesis, error: float, alpha: float) -> dict[str, Any]:
        if self._train_scores is None:
            return {}
        sampled = np.ascontiguousarray(hypothesis.leaves[:: self._stride])
        self._train_scores.add_outputs(sampled, hypothesis.values, alpha)
        diagnostics = {
            "error": error,
            "train_error": self._train_scores.error,
            "effective_sample_size": self._distribution.effective_size,
        }
        if self._targets.n_classes:
            log_z = self._log_z(hypothesis, error, alpha)
            self._log_bound += log_z
            diagnostics["z"] = math.exp(min(log_z, _MAX_LOG))
            diagnostics["bound"] = math.exp(min(self._log_bound, _MAX_LOG))
        return diagnostics

    def _log_z(self, hypothesis: Hypothesis, error: float, alpha: float) -> float:
        if self._real:
            (_, leaves, values), weight = hypothesis, self._distribution.weight
            mass = class_weights(leaves, len(values), self._rows, self._targets, weight)
            logs = np.log(mass[mass > 0] / self._distribution.total) - 2 * alpha * values[mass > 0]
            return float(np.logaddexp.reduce(logs))
        right = math.log1p(-error) - alpha
        return float(np.logaddexp(right, math.log(error) + alpha)) if error else right
