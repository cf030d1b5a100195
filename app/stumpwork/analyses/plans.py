"""Check an analysis against its dataset, at submission and again when it starts."""

from dataclasses import dataclass

import numpy as np

from stumpwork.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from stumpwork.engine.arrays import Floats, all_rows
from stumpwork.engine.split_finding import MAX_PAIRED_CLASSES
from stumpwork.errors import InvalidInputError, Notice, quoted
from stumpwork.features.selection import Examples, select_examples, select_features
from stumpwork.features.target import Target, as_outputs
from stumpwork.methods.base import Problem
from stumpwork.model_selection.scheme import random_splitter
from stumpwork.model_selection.splits import Split, Splitter
from stumpwork.reading.table import Column, Table
from stumpwork.specs import DataKeys


@dataclass(frozen=True)
class AnalysisPlan:
    target: Target
    examples: Examples
    features: list[Column]
    warnings: list[Notice]


@dataclass(frozen=True)
class BiasVariancePlan(AnalysisPlan):
    splitter: Splitter
    split: Split
    sample_rows: int
    truth: Floats | None  # in the form of a model's outputs


def plan_weak_learner(spec: WeakLearnerSpec, table: Table) -> AnalysisPlan:
    keys = DataKeys(**spec.model_dump(exclude={"name", "mistakes"}), task="classification")
    warnings: list[Notice] = []
    target, examples = select_examples(keys, table, None, warnings)
    if len(target.classes) > MAX_PAIRED_CLASSES:
        raise InvalidInputError(
            "invalid_target",
            f"The weak-learner test is for up to {MAX_PAIRED_CLASSES} classes, and "
            f"{quoted(keys.target)} has {len(target.classes)} values. Choose a column of classes.",
        )
    return AnalysisPlan(target, examples, select_features(keys, table, warnings), warnings)


def plan_bias_variance(spec: BiasVarianceSpec, table: Table) -> BiasVariancePlan:
    warnings: list[Notice] = []
    target, examples = select_examples(spec, table, None, warnings)
    features = select_features(spec, table, warnings, never=[spec.truth])
    splitter = random_splitter(target, examples, spec.seed)
    split = splitter.holdout(all_rows(len(examples.rows)), spec.test_size)
    sample_rows = int(len(split.train) * spec.sample_size)
    if sample_rows < 2:
        raise InvalidInputError(
            "cannot_split",
            "Each sample would have under two rows. Use more data, or raise sample_size.",
        )
    for learner in spec.estimators:
        learner.check(Problem(target, examples.target, sample_rows, len(features), warnings))
    truth = None if spec.truth is None else _truth(spec.truth, table, target, examples)
    return BiasVariancePlan(
        target, examples, features, warnings, splitter, split, sample_rows, truth
    )


def _truth(name: str, table: Table, target: Target, examples: Examples) -> Floats:
    series = table.series(name, "truth column").gather(examples.rows)
    n_classes = len(target.classes)
    wanted = "the target's labels or probabilities" if n_classes else "finite numbers"
    if not series.null_count() and not series.dtype.is_temporal():
        if n_classes and not np.isnan(labels := target.encode(series, unknown_label=np.nan)).any():
            return as_outputs(labels, n_classes)
        if series.dtype.is_numeric():
            values = series.to_numpy().astype(np.float64)
            if not n_classes and (np.abs(values) < 1e100).all():
                return values[:, None]
            if n_classes == 2 and ((values >= 0) & (values <= 1)).all():
                return np.column_stack([1 - values, values])
    raise InvalidInputError(
        "invalid_truth", f"The truth column {quoted(name)} must hold {wanted}, in every row."
    )
