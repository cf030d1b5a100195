"""Compare two models, to tell an alias's callers what moving it would change."""

import json
from collections.abc import Iterator
from typing import NamedTuple

from stumpwork.errors import Notice, listing, quoted
from stumpwork.methods.registry import Spec
from stumpwork.model import Model

BREAKING = (
    "other_task",
    "other_labels",
    "other_positive_class",
    "other_quantile",
    "threshold_dropped",
    "class_weight_dropped",
    "new_columns",
    "other_types",
    "other_positions",
)


class Served(NamedTuple):
    model: Model
    spec: Spec


def differences(old: Served, new: Served) -> list[Notice]:
    found = (*_output_changes(old, new), *_input_changes(old.model, new.model))
    return [Notice(code=code, message=message) for code, message in found]


def _output_changes(old_served: Served, new_served: Served) -> Iterator[tuple[str, str]]:
    old, new = old_served.model.target, new_served.model.target
    if old.task != new.task:
        yield "other_task", f"The task changes from {old.task} to {new.task}."
    elif repr(old.classes) != repr(new.classes):  # to Python, 1 and True are equal
        labels = f"from {listing(old.classes)} to {listing(new.classes)}"
        yield "other_labels", f"The labels change {labels}."
    elif old.classes:
        yield from _decision_changes(old_served, new_served)
    else:
        yield from _regression_changes(old_served, new_served)
    if old.name != new.name:
        yield "other_target", f"The target changes from {quoted(old.name)} to {quoted(new.name)}."


def _regression_changes(old: Served, new: Served) -> Iterator[tuple[str, str]]:
    before, after = _quantile(old.spec), _quantile(new.spec)
    if before != after:
        yield "other_quantile", f"Predictions change from {before} to {after}."
    if old.model.intervals and not new.model.intervals:
        yield "no_intervals", "The model was not validated, so it refuses $interval."


def _quantile(spec: Spec) -> str:
    level = spec.predicted_quantile
    return "a typical value" if level in (None, 0.5) else f"the {level} quantile"


def _decision_changes(old: Served, new: Served) -> Iterator[tuple[str, str]]:
    """Dropping a threshold or class weights is breaking. Choosing others only warns."""
    target, positive = old.model.target, new.model.target.positive
    if target.positive != positive:
        message = (
            f"Thresholds now apply to the other class, {quoted(target.classes[positive])}. To keep "
            f"them, train with {_key('positive_class', target.classes[target.positive])}."
        )
        yield "other_positive_class", message
    if _rule(old) == _rule(new):
        return
    before, after = old.model.decision.threshold, new.model.decision.threshold
    change = f"The decision changes from {_rule(old)} to {_rule(new)}."
    if before not in (None, 0.5) and after is None:
        remedy = f"PATCH the new model with {{{_key('threshold', before)}}}, or one that suits it"
        yield "threshold_dropped", f"{change} To keep it, {remedy}."
    elif before is None and after is None and not new.spec.class_weight:
        remedy = f"train with {_key('class_weight', old.spec.class_weight)}"
        yield "class_weight_dropped", f"{change} To keep it, {remedy}."
    else:
        yield "other_decision", change


def _rule(served: Served) -> str:
    """Describe how the model chooses a class. A threshold overrides class weights."""
    threshold, weights = served.model.decision.threshold, served.spec.class_weight
    if threshold is None and weights:
        return f"the class weights {_json(weights)}"
    return "the likeliest class" if threshold in (None, 0.5) else f"a threshold of {threshold}"


def _key(name: str, value: object) -> str:
    return f'"{name}": {_json(value)}'


def _json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, sort_keys=True)


def _input_changes(old_model: Model, new_model: Model) -> Iterator[tuple[str, str]]:
    old, new = (
        {each.name: "category" if each.is_categorical else each.type for each in of.features}
        for of in (old_model.encoder, new_model.encoder)
    )
    if added := [name for name in new if name not in old]:
        yield "new_columns", f"Rows now need {listing(added)}."
    if retyped := [name for name in new if old.get(name, new[name]) != new[name]]:
        change = f"the first from {old[retyped[0]]} to {new[retyped[0]]}"
        yield "other_types", f"The type of {listing(retyped)} changes, {change}."
    if list(new)[: len(old)] != list(old):
        message = (
            f"The features change from {listing(old, 30)} to {listing(new, 30)}, in that order. "
            "Callers who name their columns are safe, but values without names, as in a tensor, "
            "would be misread or refused. To keep their places, train with the old model's "
            "`features`."
        )
        yield "other_positions", message
