"""An estimator's parameters, taken from its spec, and the way back from their values to a spec."""

from collections.abc import Mapping
from inspect import Parameter, Signature
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError
from sklearn.utils import check_random_state

from stumpwork.hints import explain_errors, summary
from stumpwork.methods.registry import Spec, specs

_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)
_GIVEN_BY_FIT = {"method", "dataset_id", "target", "task", "weight"}
_FOR_CLASSES = {"class_weight", "positive_class", "threshold"}
_N_JOBS = "Threads that train. All cores if None or -1. The model is the same for any number."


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


def _as_json(value: Any) -> Any:
    """A spec is strict about types, and a search's grid often holds numpy's."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {str(key): _as_json(each) for key, each in value.items()}
    if isinstance(value, list | tuple) or getattr(value, "ndim", None) == 1:
        return [_as_json(each) for each in value]
    return value
