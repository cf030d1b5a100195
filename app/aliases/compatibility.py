"""What changes for callers when one model takes another's place."""

from collections.abc import Iterator

from app.errors import Notice, listing, quoted
from app.ml.model import Model

BREAKING = ("other_task", "other_labels", "other_positive_class", "new_columns", "other_types")


def differences(old: Model, new: Model) -> list[Notice]:
    found = (*_in_answers(old, new), *_in_rows(old, new))
    return [Notice(code=code, message=message) for code, message in found]


def _in_answers(old_model: Model, new_model: Model) -> Iterator[tuple[str, str]]:
    old, new = old_model.target, new_model.target
    if old.task != new.task:
        yield "other_task", f"The task changes from {old.task} to {new.task}."
    elif repr(old.classes) != repr(new.classes):  # to Python, 1 and True are equal
        labels = f"from {listing(old.classes)} to {listing(new.classes)}"
        yield "other_labels", f"The labels change {labels}."
    elif old.positive != new.positive:
        positive = quoted(new.classes[new.positive])
        yield "other_positive_class", f"Thresholds now apply to the other class, {positive}."
    if old.name != new.name:
        yield "other_target", f"The target changes from {quoted(old.name)} to {quoted(new.name)}."
    if old.task == new.task and old_model.intervals and not new_model.intervals:
        yield "no_intervals", "The model was not validated, so it refuses $interval."


def _in_rows(old_model: Model, new_model: Model) -> Iterator[tuple[str, str]]:
    old, new = (
        {each.name: "category" if each.is_categorical else each.type for each in of.features}
        for of in (old_model.encoder, new_model.encoder)
    )
    if added := [name for name in new if name not in old]:
        yield "new_columns", f"Rows now need {listing(added)}."
    if retyped := [name for name in new if old.get(name, new[name]) != new[name]]:
        change = f"the first from {old[retyped[0]]} to {new[retyped[0]]}"
        yield "other_types", f"The type of {listing(retyped)} changes, {change}."
    if not added and list(old) != list(new):
        message = (
            f"The features are now {listing(new, 30)}, in that order. That only matters to "
            "callers who send values without names, as in a tensor."
        )
        yield "other_positions", message
