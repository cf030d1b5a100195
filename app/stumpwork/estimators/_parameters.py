"""An estimator's parameters, taken from its spec, and the way back from their values to a spec."""

import re
from collections.abc import Collection, Mapping
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sklearn.utils import check_random_state

from stumpwork.hints import explain_errors, summary, unknown_key
from stumpwork.methods.registry import Spec, specs

_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)
_GIVEN_BY_FIT = {"method", "dataset_id", "target", "task", "weight"}
_FOR_CLASSES = {"class_weight", "positive_class", "threshold"}
_N_JOBS = "Threads that train. All cores if None or -1. The model is the same for any number."
# In place of the service's hints that name what an estimator lacks, by a pattern that finds them.
_HINTS = {
    "(use|mean) seed": "use random_state",
    "(use|mean) weight": "give sample_weight to fit",
    "(use|mean) (target|dataset_id)": "give X and y to fit",
    "(use|mean) (method|task)": "the estimator's class settles that; remove it",
    "STUMPWORK_WORKERS": "use n_jobs",
    "in the job": "fit shows no progress; remove it",
    "POST ": "every fit starts afresh; remove it",
    '"dataset"': 'mark those rows in a column of X, and use "validation": {"kind": "column", ...}',
    "its dataset": "give the column a categorical dtype in X",
    "missing_values": "NaN and None are missing; remove it",
}


def make_spec(keys: dict[str, Any]) -> Spec:
    """As the server validates a job's body. Raises ValueError."""
    try:
        spec = _SPEC.validate_python({"dataset_id": "in-memory"} | keys)
    except ValidationError as error:
        places = explain_errors(error.errors(), Spec)
        for place in places:
            place["field"] = place["field"].replace("seed", "random_state")
        raise ValueError(summary(places)) from None
    if spec.validation.kind == "dataset":
        raise ValueError("validation: an estimator has no datasets. Use the kind 'column'.")
    return spec


def describe_parameters(method: str, is_class: bool) -> tuple[Signature, str]:
    """The signature of `__init__`, and a docstring's section on the parameters."""
    left_out = _GIVEN_BY_FIT if is_class else _GIVEN_BY_FIT | _FOR_CLASSES
    described = {
        "random_state" if key == "seed" else key: (field.default, field.description)
        for key, field in specs()[method].model_fields.items()
        if key not in left_out
    } | {"n_jobs": (None, _N_JOBS)}
    parameters = [Parameter("self", Parameter.POSITIONAL_ONLY)]
    lines = ["Parameters", "----------"]
    for name, (default, description) in sorted(described.items()):
        # scikit-learn allows only plain defaults, and None leaves any key to the spec.
        plain = default if isinstance(default, str | int | float) else None
        parameters.append(Parameter(name, Parameter.KEYWORD_ONLY, default=plain))
        lines += [f"{name} : default={plain!r}", f"    {description}"]
    return Signature(parameters), "\n".join(lines)


def spec_keys(params: Mapping[str, Any], defaults: Mapping[str, Any]) -> dict[str, Any]:
    """The parameters that were changed, as a request would hold them."""
    keys = {
        name: _as_json(value)
        for name, value in params.items()
        if name not in ("random_state", "n_jobs") and value is not None
        if type(value) is not type(defaults[name]) or value != defaults[name]
    }
    seed = params["random_state"]
    if seed is None or isinstance(seed, np.random.RandomState):
        seed = check_random_state(seed).randint(2**31 - 1)
    return keys if seed == defaults["random_state"] else keys | {"seed": _as_json(seed)}


def with_key(spec: Mapping[str, Any], path: str, value: Any) -> dict[str, Any]:
    """A copy of a spec, with the value at a path such as `estimator__alpha`."""
    key, _, rest = path.partition("__")
    return {**spec, key: with_key(spec.get(key) or {}, rest, value) if rest else value}


def unknown_parameter(name: str, method: str, parameters: Collection[str]) -> str:
    hint = unknown_key(name, specs()[method])
    for pattern, ours in _HINTS.items():
        if re.search(pattern, hint):
            return ours
    if "the keys here are" in hint:
        return f"unknown parameter; the parameters are {', '.join(parameters)}"
    if re.search(rf"(use|mean) ({'|'.join(_FOR_CLASSES - {*parameters}) or '$'})", hint):
        return "it is for classifiers; remove it"
    return hint


def _as_json(value: Any) -> Any:
    """A spec is strict about types, and a search's grid often holds numpy's."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1:
        return [_as_json(each) for each in value]
    return value
