"""Check a spec against its dataset. This runs at submission, and again when the job starts."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from stumpwork.engine.arrays import Floats, Mask
from stumpwork.errors import InvalidInputError, Notice, counted, listing, quoted
from stumpwork.features.frequency_weights import expanded, holds_counts
from stumpwork.features.ids import repeated_id
from stumpwork.features.selection import Examples, select_features, usable_rows
from stumpwork.features.target import Target, class_costs, default_positive
from stumpwork.features.time_order import find_timeline
from stumpwork.methods.base import Problem, invalid_spec
from stumpwork.methods.registry import Spec
from stumpwork.model_selection.scheme import (
    Scheme,
    choose_scheme,
    flagged_for_test,
    training_examples,
)
from stumpwork.reading.table import Column, Table
from stumpwork.specs import DataKeys


@dataclass(frozen=True)
class Plan:
    target: Target
    features: list[Column]
    train: Examples
    test: Examples | None
    class_costs: Floats
    scheme: Scheme
    warnings: list[Notice]
    id_column: str | None  # an id that validation will have on both sides
    is_expanded: bool = False


def deciding_columns(spec: Spec) -> set[str]:
    """The columns whose cells are enough to check a spec."""
    return {name for name in (spec.target, spec.weight, spec.validation.column) if name}


def make_plan(
    spec: Spec, table: Table, test_table: Table | None = None, is_check: bool = False
) -> Plan:
    """Check a spec and plan its job. With is_check, tables need only the deciding columns."""
    warnings: list[Notice] = []
    target, train = training_examples(spec, spec.validation, table, warnings)
    kind = spec.validation.kind
    features = _features(spec, table, warnings)
    _check_class_keys(spec, target)
    if spec.positive_class is not None:
        target.positive = target.class_index(spec.positive_class, "The positive_class")
    elif len(target.classes) == 2:
        target.positive = default_positive(target.classes, train.target, train.weight)
    timeline = None
    if spec.validation.is_automatic and not is_check:
        timeline = find_timeline(table, train.rows, never={spec.target, spec.weight})
    problem = Problem(target, train.target, len(train.rows), len(features), warnings)
    strategy = partial(spec.default_strategy, problem)
    scheme = choose_scheme(
        spec.validation, spec.seed, table, target, train, strategy, timeline, warnings
    )
    spec.check(replace(problem, is_validated=scheme.strategy != "none"))

    test = None
    if test_table is not None:
        _check_test_columns(spec, features, test_table)
        test = testing_examples(spec, target, test_table, None, warnings)
    elif (is_test := flagged_for_test(spec.validation, table)) is not None:
        test = testing_examples(spec, target, table, is_test, warnings)
    costs = class_costs(spec, target, train.target, train.weight)
    id_column = None
    if not is_check and test is None and scheme.strategy != "none" and kind != "group":
        never = {spec.target, spec.weight, scheme.column}
        id_column = repeated_id(table, train, bool(target.classes), never)
    return Plan(target, features, train, test, costs, scheme, warnings, id_column)


def _features(spec: Spec, table: Table, warnings: list[Notice]) -> list[Column]:
    kind, column = spec.validation.kind, spec.validation.column
    if column == spec.target:
        raise invalid_spec(
            "The target cannot also decide the split. Choose another validation column."
        )
    return select_features(
        spec,
        table,
        warnings,
        not_by_default=[column] if kind == "group" else [],
        never=[column] if kind == "column" else [],
    )


def plan_training(spec: Spec, table: Table, test_table: Table | None) -> tuple[Plan, Table]:
    """The plan, and the table that it is for: of a table of counts, the rows that it counts."""
    if spec.weight is None:
        return make_plan(spec, table, test_table), table
    target, train = training_examples(spec, spec.validation, table, [])
    if not holds_counts(
        table, spec.weight, _features(spec, table, []), train, bool(target.classes)
    ):
        return make_plan(spec, table, test_table), table
    n_rows, table = len(train.rows), expanded(table, spec.weight, train.rows)
    plan = make_plan(spec, table, test_table)
    message = (
        f"Each row is one outcome of a group, so {quoted(spec.weight)} was taken as its count. "
        f"The {n_rows:,} rows were trained and validated as {len(plan.train.rows):,}."
    )
    plan.warnings.append(Notice(code="weights_are_counts", message=message))
    return replace(plan, id_column=None, is_expanded=True), table


def _check_class_keys(spec: Spec, target: Target) -> None:
    if spec.class_weight is not None and not target.classes:
        raise invalid_spec("class_weight is for classification. Use weight to weigh rows.")
    for key in ("positive_class", "threshold"):
        if getattr(spec, key) is not None and len(target.classes) != 2:
            raise invalid_spec(f"{key} is for a target with two classes. Remove it.")


def _check_test_columns(spec: Spec, features: list[Column], test_table: Table) -> None:
    if spec.validation.dataset_id == spec.dataset_id:
        raise invalid_spec("The test set is the training set. Name another dataset.")
    present = {column.name for column in test_table.columns}
    needed = [spec.target, spec.weight, *(feature.name for feature in features)]
    if missing := [name for name in needed if name and name not in present]:
        raise invalid_spec(f"The test dataset lacks {listing(missing)}. It needs the same columns.")


def testing_examples(
    spec: DataKeys, target: Target, table: Table, among: Mask | None, warnings: list[Notice]
) -> Examples:
    rows, weight = usable_rows(spec, table, among, "testing", warnings)
    series = table.series(spec.target).gather(rows)
    values = target.encode(series, unknown_label=np.nan)
    unknown = np.isnan(values)
    if unknown.any():
        # A few rows of a new class are the model's mistakes; many are a fault in the file.
        labels = listing(series.filter(unknown).unique(maintain_order=True))
        cause = (
            f"{quoted(spec.target)} is {labels} in {counted(int(unknown.sum()), 'test row')}, "
            f"and the training labels are {listing(target.classes)}."
        )
        if unknown.mean() > 0.1:
            raise InvalidInputError("unknown_class", f"{cause} Spell them the same in both.")
        warnings.append(Notice(code="unknown_test_label", message=f"{cause} They count as errors."))
    return Examples(rows, np.where(unknown, -1.0, values), weight)
