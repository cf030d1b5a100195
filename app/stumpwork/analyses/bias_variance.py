"""Split squared error into variance and the rest, by fitting to many samples of the rows."""

import numpy as np

from stumpwork.analyses.plans import plan_bias_variance
from stumpwork.analyses.specs import BiasVarianceResult, BiasVarianceSpec, Decomposition
from stumpwork.engine.arrays import Floats
from stumpwork.engine.seeds import Stream, generator, seed_for
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress
from stumpwork.features.dataset import Dataset, fit_encoder
from stumpwork.features.target import as_outputs
from stumpwork.methods.registry import Learner
from stumpwork.model_selection.context import TrainingContext
from stumpwork.model_selection.splits import N_FOLDS
from stumpwork.predictors.base import Estimator
from stumpwork.reading.table import Table


def bias_variance(
    spec: BiasVarianceSpec, table: Table, compute: Compute, progress: Progress
) -> BiasVarianceResult:
    plan = plan_bias_variance(spec, table)
    n_classes, test = len(plan.target.classes), plan.split.test
    encoder = fit_encoder(table, plan.features, plan.examples, plan.target)
    n_cells = len(plan.examples.rows) * len(encoder.layout)
    with_values = any(learner.needs_values(n_cells) for learner in spec.estimators)
    data = Dataset.of(encoder, table, plan.examples, np.ones(n_classes), with_values)
    context = TrainingContext(data, compute, plan.splitter, N_FOLDS, bool(n_classes), spec.repeats)
    observed = as_outputs(data.target[test], n_classes)

    def mean_square(differences: Floats) -> float:
        # Two classes' probabilities say one thing twice, so only the second counts: Brier's score.
        squares = (differences[:, 1:] if n_classes == 2 else differences) ** 2
        return float(np.average(squares.sum(axis=1), weights=data.weight[test]))

    def decompose(learner: Learner, share: Progress) -> Decomposition:
        by_repeat = share.split([1] * spec.repeats)

        def predict(repeat: int) -> Floats:
            # Every estimator gets the same samples, so that differences are theirs alone.
            random = generator(spec.seed, Stream.REPEAT, repeat)
            rows = np.sort(random.choice(plan.split.train, plan.sample_rows, replace=False))
            seed = seed_for(spec.seed ^ learner.seed, Stream.MEMBER, repeat)
            fit = learner.changed(seed=seed).fit(context, rows, by_repeat[repeat])
            return Estimator(fit.predictor).predict(data.inputs(test))

        # Welford's update, a batch of repeats at a time, so that memory does not grow with them.
        mean, variance, mse = np.zeros(observed.shape), 0.0, 0.0
        done, batch = 0, 4 * compute.pool_size
        while done < spec.repeats:
            for outputs in compute.concurrently(predict, range(spec.repeats)[done : done + batch]):
                done += 1
                mse += mean_square(outputs - observed) / spec.repeats
                variance += mean_square(outputs - mean) * (done - 1) / done / spec.repeats
                mean += (outputs - mean) / done
        rest = mean_square(mean - observed)
        bias2 = None if plan.truth is None else mean_square(mean - plan.truth[test])
        return Decomposition(
            name=learner.name or learner.title,
            method=learner.method,
            mse=mse,
            variance=variance,
            bias2_plus_noise=rest,
            bias2=bias2,
            noise=None if bias2 is None else rest - bias2,
        )

    shares = progress.split([1] * len(spec.estimators))
    return BiasVarianceResult(
        estimators=list(map(decompose, spec.estimators, shares, strict=True)),
        n_train_rows=plan.sample_rows,
        n_test_rows=len(test),
        warnings=plan.warnings,
    )
