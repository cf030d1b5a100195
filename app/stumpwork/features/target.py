"""What is to be predicted: the task, the classes, and how a probability becomes a class."""

import math
import re
from functools import cached_property

import numpy as np
import polars as pl
from pydantic import BaseModel

from stumpwork.engine.arrays import Array, Floats
from stumpwork.errors import InvalidInputError, Notice, listing, quoted
from stumpwork.features.vocabulary import Vocabulary
from stumpwork.reading.cells import ANSWERS, Label, folded, is_missing
from stumpwork.reading.options import MAX_CLASSES
from stumpwork.reading.table import Spelling
from stumpwork.specs import DataKeys, ScoringKeys, Task

_MAX_INTEGER_CLASSES = 20
_MAX_INDICATORS = 10
_NEGATED = re.compile(r"(?:non|not?)[\W_]*(.+)")
_MAX_CODES, _MIN_ROWS_PER_CODE = 1_000, 3
_IS_POSITIVE_LABEL = ANSWERS | {"-1": False, "negative": False, "neg": False}
_IS_POSITIVE_LABEL |= {"positive": True, "pos": True}
_LARGEST_TARGET = 1e70  # the variance of its squared error still fits a float


class Target(BaseModel):
    name: str
    classes: list[Label] = []  # empty for regression
    positive: int = 1

    @property
    def task(self) -> Task:
        return "classification" if self.classes else "regression"

    @cached_property
    def _vocabulary(self) -> Vocabulary:
        return Vocabulary(self.classes)

    def class_index(self, label: Label, role: str) -> int:
        index = self._vocabulary.index(label)
        if index is None:
            raise InvalidInputError(
                "unknown_class",
                f"{role} {quoted(label)} is not among the training labels of "
                f"{quoted(self.name)}, which are {listing(self.classes, 20)}.",
            )
        return index

    def encode(self, series: pl.Series, unknown_label: float | None = None) -> Floats:
        """Class indices or regression values, from a column with no missing cells."""
        if not self.classes:
            return _regression_values(self.name, series)
        distinct = series.unique(maintain_order=True)
        found = [self._vocabulary.index(label) for label in distinct]
        if unknown_label is None and None in found:
            self.class_index(distinct[found.index(None)], "The test label")
        codes = [unknown_label if index is None else float(index) for index in found]
        return series.replace_strict(distinct, codes, return_dtype=pl.Float64).to_numpy().copy()


def infer_target(keys: DataKeys, series: pl.Series, warnings: list[Notice]) -> Target:
    """Find the task and the classes. `series` holds the training rows' targets."""
    task = keys.task or (
        "regression" if series.dtype.is_numeric() and keys.implies_regression else None
    )
    name = quoted(keys.target)
    if series.dtype.is_temporal():
        raise _invalid(f"The target {name} holds dates. Choose a column of numbers or labels.")
    if (task or _guess_task(name, series, warnings)) == "regression":
        return Target(name=keys.target)
    n_distinct = series.n_unique()
    if n_distinct == 1:
        raise InvalidInputError(
            "one_class",
            f"The target {name} has one class only, {quoted(series[0])}, in the training rows. "
            "Add rows of a second class.",
        )
    check_class_count(keys.target, n_distinct, MAX_CLASSES)
    if series.dtype.is_float():
        _regression_values(keys.target, series)
    classes = sorted(series.unique())
    for label in classes:
        if isinstance(label, str) and label.casefold() != "none" and is_missing(label, Spelling()):
            message = (
                f"{quoted(label)} is a class of {name}. If it means that the label is missing, add "
                "it to the dataset's missing_values."
            )
            warnings.append(Notice(code="label_looks_missing", message=message))
    return Target(name=keys.target, classes=classes)


def check_class_count(name: str, n_classes: int, most: int) -> None:
    if n_classes > most:
        raise _invalid(
            f"The target {quoted(name)} has {n_classes:,} classes, over the limit of {most:,} "
            "(STUMPWORK_MAX_CLASSES). Merge some, or if they are amounts, make them numbers and "
            'set "task": "regression".'
        )


def _guess_task(name: str, series: pl.Series, warnings: list[Notice]) -> Task:
    if not series.dtype.is_numeric():
        return "classification"
    # Counting the distinct values of a long column of measurements is slow, and settles nothing.
    if series.head(2 * _MAX_CODES).n_unique() > _MAX_CODES:
        return "regression"
    if (n_distinct := series.n_unique()) <= 2:
        return "classification"
    is_few = n_distinct <= _MAX_INTEGER_CLASSES
    may_be_codes = n_distinct <= min(_MAX_CODES, len(series) / _MIN_ROWS_PER_CODE)
    if not (is_few or may_be_codes) or (series != series.floor()).any():
        return "regression"
    guess: Task = "classification" if is_few and len(series) >= 2 * n_distinct else "regression"
    other = "regression" if guess == "classification" else "classification"
    message = (
        f"The target {name} has {n_distinct} different whole numbers, so the task was guessed to "
        f'be {guess}. Set "task": "{other}" if that is wrong.'
    )
    warnings.append(Notice(code="task_guessed", message=message))
    return guess


def _regression_values(name: str, series: pl.Series) -> Floats:
    values = series.cast(pl.Float64, strict=False)
    if values.null_count():
        raise _invalid(
            f"Regression needs numbers, and the target {quoted(name)} holds "
            f"{quoted(series.filter(values.is_null())[0])}."
        )
    if (too_large := ~(values.abs() <= _LARGEST_TARGET)).any():
        raise _invalid(
            f"The target {quoted(name)} holds {values.filter(too_large)[0]}. Targets must be "
            f"finite and at most {_LARGEST_TARGET:g} in size: empty or correct such cells."
        )
    return values.to_numpy().copy()


def default_positive(classes: list[Label], labels: Floats, weight: Floats) -> int:
    """Of two classes: the one that the labels call true, or else the rarer, or else the last."""
    words = [folded(str(each)) for each in classes]
    meanings = [_IS_POSITIVE_LABEL.get(each.removesuffix(".0")) for each in words]
    if {*meanings} == {False, True}:
        return meanings.index(True)
    for positive in (0, 1):
        if (negated := _NEGATED.fullmatch(words[1 - positive])) and negated[1] == words[positive]:
            return positive
    first, second = np.bincount(labels.astype(np.int64), weight, 2)
    return int(first >= second or math.isclose(first, second))


def as_outputs(target: Floats, n_classes: int) -> Floats:
    """One-hot classes, shape (n_rows, n_classes), or for regression one column of values."""
    return np.eye(n_classes)[target.astype(np.int64)] if n_classes else target[:, None]


def as_columns(target: Floats, n_classes: int) -> Floats:
    """Like `as_outputs`, but only for the commonest classes, so that it stays small."""
    if not n_classes:
        return target[:, None]
    commonest = np.argsort(-np.bincount(target.astype(np.int64)), kind="stable")[:_MAX_INDICATORS]
    indicators: Floats = (target[:, None] == commonest) * 1.0
    return indicators


def class_costs(keys: ScoringKeys, target: Target, labels: Floats, weight: Floats) -> Floats:
    """Each class's multiplier, from `class_weight`."""
    if keys.class_weight == "balanced":
        totals = np.bincount(labels.astype(np.int64), weight)
        balanced: Floats = totals.mean() / totals
        return balanced
    costs = np.ones(len(target.classes))
    for label, cost in (keys.class_weight or {}).items():
        costs[target.class_index(label, "The class_weight key")] = cost
    return costs


class Decision(BaseModel):
    """How probabilities become a class."""

    # Calibration takes class weights back out of the probabilities, so they apply again here.
    costs: list[float] | None = None
    threshold: float | None = None
    positive: int = 1

    @property
    def cut(self) -> float:
        """Of two classes, the least probability at which the positive one is chosen."""
        if self.threshold is not None:
            return self.threshold
        costs = self.costs or [1.0, 1.0]
        even = costs[1 - self.positive] / sum(costs)
        return math.nextafter(even, 1) if self.positive else even  # a tie goes to the first

    def choose(self, probabilities: Floats) -> Array:
        if self.threshold is not None:
            is_positive = probabilities[:, self.positive] >= self.threshold
            return np.where(is_positive, self.positive, 1 - self.positive)
        weighted = probabilities * self.costs if self.costs else probabilities
        chosen: Array = weighted.argmax(axis=1)
        return chosen


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_target", message)
