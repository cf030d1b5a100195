"""Pick the rows and columns that a job learns from."""

from collections.abc import Collection
from dataclasses import dataclass

import numpy as np

from stumpwork.engine.arrays import Floats, Mask, Rows, rows_where
from stumpwork.errors import InvalidInputError, Notice, counted, listing, quoted
from stumpwork.features.encoders.base import rows_of
from stumpwork.features.target import Target, infer_target
from stumpwork.reading.table import Column, Table
from stumpwork.specs import DataKeys


@dataclass(frozen=True)
class Examples:
    """Rows of a dataset that have a target and a weight above zero."""

    rows: Rows
    target: Floats
    weight: Floats  # scaled to a mean of one


def select_examples(
    keys: DataKeys, table: Table, among: Mask | None, warnings: list[Notice]
) -> tuple[Target, Examples]:
    _checked([table.column(keys.target, "target")], warnings)
    rows, weight = usable_rows(keys, table, among, "training", warnings)
    series = rows_of(table.series(keys.target), rows)
    target = infer_target(keys, series, warnings)
    return target, Examples(rows, target.encode(series), weight)


def usable_rows(
    keys: DataKeys, table: Table, among: Mask | None, purpose: str, warnings: list[Notice]
) -> tuple[Rows, Floats]:
    """The rows with a target and a positive weight, and their weights, scaled to a mean of one."""
    has_target = table.series(keys.target, "target").is_not_null().to_numpy()
    among = np.ones(len(has_target), bool) if among is None else among

    def warn(is_left_out: Mask, code: str, reason: str) -> None:
        if n_rows := int(is_left_out.sum()):
            message = f"Left {counted(n_rows, 'row')} out of {purpose}: {reason}."
            warnings.append(Notice(code=code, message=message))

    warn(among & ~has_target, "missing_target", f"{quoted(keys.target)} is missing")
    rows = rows_where(among & has_target)
    weight = np.ones(len(rows))
    if keys.weight is not None:
        weight = _weights(keys.weight, table, rows)
        warn(weight == 0, "zero_weight", f"{quoted(keys.weight)} is zero")
        rows, weight = rows[weight > 0], weight[weight > 0]
    if not len(rows):
        weighted = f" and a {quoted(keys.weight)} above zero" if keys.weight else ""
        raise InvalidInputError(
            "no_rows", f"No row for {purpose} has a value in {quoted(keys.target)}{weighted}."
        )
    weight = np.maximum(weight / weight.max(), 1e-100)
    return rows, weight / weight.mean()


def _weights(name: str, table: Table, rows: Rows) -> Floats:
    series = table.series(name, "weight column")
    if not series.dtype.is_numeric():
        raise InvalidInputError(
            "invalid_weight", f"The weight column {quoted(name)} must hold numbers."
        )
    weight: Floats = series.gather(rows).to_numpy().astype(np.float64)
    if len(bad := rows[~(np.isfinite(weight) & (weight >= 0))]):
        row = int(bad[0])
        held = "nothing" if series[row] is None else series[row]
        raise InvalidInputError(
            "invalid_weight",
            f"Row {row} of the weight column {quoted(name)} holds {held}. "
            "Every weight must be a finite number, zero or more.",
            [{"row": row, "column": name}],
        )
    return weight


def select_features(
    keys: DataKeys,
    table: Table,
    warnings: list[Notice],
    not_by_default: Collection[str | None] = (),
    never: Collection[str | None] = (),
) -> list[Column]:
    """The columns in `features`, or else all that are not ignored, empty, text or set aside."""
    if keys.weight == keys.target:
        raise _invalid("The target cannot also be the weight. Choose another weight column.")
    if keys.features is not None and keys.ignore:
        raise _invalid("Give features or ignore, not both.")
    if keys.features is not None:
        if clash := [name for name in keys.features if name in (keys.target, *never)]:
            raise _invalid(
                f"{listing(clash)} is the target, the truth or the test flag, not a feature."
            )
        return _checked(
            [table.column(name, "feature") for name in dict.fromkeys(keys.features)], warnings
        )

    ignored = {table.column(name, "ignored column").name for name in set(keys.ignore or ())}
    ignored |= {name for name in (keys.target, keys.weight, *not_by_default, *never) if name}
    candidates = _checked(
        [column for column in table.columns if column.name not in ignored], warnings
    )
    if text := [column.name for column in candidates if column.type == "text"]:
        message = (
            f"Left out {listing(text)}: the values seldom repeat, as in ids or free text. "
            "Name a column in features to use it as categories."
        )
        warnings.append(Notice(code="text_column_ignored", message=message))
    if empty := [column.name for column in candidates if not column.n_distinct]:
        message = f"Left out {listing(empty)}: every cell is empty."
        warnings.append(Notice(code="empty_column_ignored", message=message))
    features = [column for column in candidates if column.type != "text" and column.n_distinct]
    if not features:
        raise _invalid(
            "No column is left to learn from, once the target and any ignored, empty and text "
            "columns are set aside. Name some in features."
        )
    return features


def _checked(columns: list[Column], warnings: list[Notice]) -> list[Column]:
    """Pass on the reader's warnings, and refuse ambiguous columns, which would train as text."""
    for column in columns:
        if column.unsettled:
            raise InvalidInputError(
                "ambiguous_column",
                f"{column.warnings[-1].message} Send that to PATCH /v1/datasets/{{id}}, or leave "
                "the column out.",
                [{"column": column.name}],
            )
        warnings += column.warnings
    return columns


def _invalid(message: str) -> InvalidInputError:
    return InvalidInputError("invalid_features", message)
