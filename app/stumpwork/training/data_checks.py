"""Checks of the training data: target leakage, ids as features, rare classes and categories."""

from collections.abc import Iterator

import numpy as np

from stumpwork.engine.arrays import Array, Floats, Mask
from stumpwork.engine.binning import NARROW
from stumpwork.engine.seeds import Stream, generator
from stumpwork.errors import Notice, listing, quoted
from stumpwork.features.dataset import Dataset
from stumpwork.features.encoding import TableEncoder
from stumpwork.features.ids import is_row_id
from stumpwork.model_selection.importance import Importance
from stumpwork.reading.table import Column, Table
from stumpwork.training.plan import Plan

_SAMPLE_ROWS = 2_000
_MIN_ROWS = 50
_RARE_CLASS_ROWS = 10
_MAX_LINEAR_TERMS = 300
_LEAK_REMEDY = "If that is not known when predictions are made, add it to ignore."


def data_warnings(plan: Plan, table: Table, encoder: TableEncoder, data: Dataset) -> list[Notice]:
    notices = list(_rare_classes(plan))
    n_rows = len(data.target)
    if n_rows >= _MIN_ROWS:
        if ids := [column.name for column in plan.features if is_row_id(column, table)]:
            message = (
                f"{listing(ids)} looks like an id, and is used as a feature. A model can memorise "
                "rows by it, or read the file's order. Add it to ignore."
            )
            notices.append(Notice(code="id_as_feature", message=message))
        notices += _leaks(plan, table, encoder, data)
    for column, feature in zip(plan.features, encoder.features, strict=True):
        may_have_lost = feature.is_categorical and column.n_distinct > feature.n_categories
        if may_have_lost and _n_distinct(column, table, plan) > feature.n_categories:
            message = (
                f"{quoted(column.name)} has {column.n_distinct:,} categories. Those too rare to "
                f"learn from count as missing, which leaves {feature.n_categories:,}."
            )
            notices.append(Notice(code="rare_categories", message=message))
    return notices


def _n_distinct(column: Column, table: Table, plan: Plan) -> int:
    return table.series(column.name).gather(plan.train.rows).drop_nulls().n_unique()


def _rare_classes(plan: Plan) -> Iterator[Notice]:
    if plan.target.classes and plan.scheme.strategy != "none":
        counts = np.bincount(plan.train.target.astype(np.int64))
        if rare := [plan.target.classes[k] for k in np.flatnonzero(counts < _RARE_CLASS_ROWS)]:
            message = (
                f"In {quoted(plan.target.name)}, fewer than {_RARE_CLASS_ROWS} rows have "
                f"{listing(rare)}: too few to score reliably. Add rows, or merge classes."
            )
            yield Notice(code="rare_class", message=message)


def _leaks(plan: Plan, table: Table, encoder: TableEncoder, data: Dataset) -> Iterator[Notice]:
    """Warn if one feature determines the target, or if it is a weighted sum or product of some."""
    n_rows, n_features = len(data.target), len(encoder.features)
    sample = generator(0, Stream.CHECKS).choice(n_rows, min(n_rows, _SAMPLE_ROWS), replace=False)
    target, classes = data.target[sample], bool(plan.target.classes)
    if target.min() == target.max():
        return

    def values_of(features: Mask) -> Floats:
        """The sampled rows, shape (n_features, n_sampled), with zeros for the other features."""
        values, order = np.zeros((n_features, len(sample))), np.argsort(sample)
        for index in np.flatnonzero(features):
            feature, rows = encoder.features[index], plan.train.rows[sample[order]]
            if feature.is_categorical:  # its bins are its values
                planes = data.binned.codes[data.binned.bins.rows_of(int(index))].take(
                    sample, axis=1
                )
                values[index] = 256 ** np.arange(len(planes)) @ planes
            else:
                values[index, order] = encoder.encode_column(int(index), table, rows)
        return values

    names = np.array([feature.name for feature in encoder.features], object)
    alone = _are_informative(data.binned.codes[:n_features].take(sample, axis=1), target, classes)
    alone |= data.binned.bins.high[:n_features] != NARROW
    alone[alone] = [
        _determines_target(column, target, classes) for column in values_of(alone)[alone]
    ]
    if alone.any():
        message = (
            f"{listing(names[alone])} alone gives {quoted(plan.target.name)} away. {_LEAK_REMEDY}"
        )
        yield Notice(code="target_leak", message=message)
        return
    is_number = np.array([column.type == "number" for column in plan.features])
    if not classes and is_number.sum() <= _MAX_LINEAR_TERMS:
        values = values_of(is_number)
        numbers = is_number & ((np.abs(values) < 1e100).mean(axis=1) > 0.95)
        together = _linear_terms(values, target, numbers)
        if not together.any() and target.min() > 0:
            positive = numbers & ~(values <= 0).any(axis=1)
            logs = np.log(np.where(positive[:, None], values, 1.0))
            together = _linear_terms(logs, np.log(target), positive)
        if together.any():
            yield _leak_warning(plan, names[together].tolist())


def _leak_warning(plan: Plan, names: list[str]) -> Notice:
    verb = "together give" if len(names) > 1 else "gives"
    message = f"{listing(names)} {verb} {quoted(plan.target.name)} away. {_LEAK_REMEDY}"
    return Notice(code="target_leak", message=message)


def _are_informative(codes: Array, target: Floats, classes: bool) -> Mask:
    """A cheap screen: for each column, whether rows with close bins have close targets at all."""
    ranks = target if classes else target.argsort().argsort()

    def disagreement(ordered: Array) -> Array:
        steps = np.diff(ordered)
        totals: Array = (steps != 0 if classes else np.abs(steps)).sum(axis=-1)
        return totals

    return disagreement(ranks.take(codes.argsort(kind="stable"))) < 0.9 * disagreement(ranks)


def _determines_target(column: Floats, target: Floats, classes: bool) -> bool:
    """Whether rows that are neighbours in the column nearly always agree on the target.

    The rows come in random order, which ties keep.
    """
    ordered = target[np.argsort(column, kind="stable")]
    if not classes:
        return bool((np.diff(ordered) ** 2).mean() < 0.004 * ordered.var())
    counts = np.bincount(ordered.astype(np.int64))
    by_chance = len(ordered) - (counts**2).sum() / len(ordered)
    # The target has to change between one class and the next, and may between a few categories.
    n_values = len(np.unique(column))
    n_categories = min(n_values, by_chance / 10) if n_values <= len(ordered) / 10 else 0
    unavoidable = max(np.count_nonzero(counts), n_categories) - 1
    changes = np.count_nonzero(np.diff(ordered))
    return bool(by_chance >= 10 + 2 * unavoidable and changes <= unavoidable + 0.02 * by_chance)


def _linear_terms(values: Floats, target: Floats, candidates: Mask) -> Mask:
    """Mark the columns of which the target is a linear combination, if it is, within rounding."""
    found = np.zeros(len(values), bool)
    complete = (np.abs(values[candidates]) < 1e100).all(axis=0)
    n_candidates = int(candidates.sum())
    if not 0 < n_candidates <= complete.sum() // 3:
        return found
    terms, wanted = _standardised(values[candidates][:, complete]), _standardised(target[complete])
    coefficients = np.linalg.lstsq(terms.T, wanted)[0]
    mse = ((wanted - coefficients @ terms) ** 2).mean()
    if mse < 1e-4:
        found[candidates] = np.abs(coefficients) > max(1e-6, mse**0.5)
    return found


def _standardised(values: Floats) -> Array:
    centred = values - values.mean(axis=-1, keepdims=True)
    spread = centred.std(axis=-1, keepdims=True)
    standard: Array = centred / np.where(spread > 0, spread, 1.0)
    return standard


def near_perfect_warnings(
    plan: Plan,
    metrics: dict[str, float | None],
    baseline: dict[str, float | None],
    n_rows: int,
    importance: list[Importance],
) -> Iterator[Notice]:
    """Warn of a leak if the validation score is nearly perfect, naming the important features."""
    name = "error" if plan.target.classes else "mse"
    score, trivial = metrics[name] or 0.0, baseline[name] or 0.0
    enough_rows = n_rows * (trivial if plan.target.classes else 1) >= _MIN_ROWS
    if enough_rows and score < trivial * (0.01 if plan.target.classes else 0.001):
        top = importance[0].importance
        if names := [item.feature for item in importance if item.importance > top / 10]:
            yield _leak_warning(plan, names)
