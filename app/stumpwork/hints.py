"""Put pydantic's errors in plain words, with hints for keys that other libraries have."""

import re
from collections.abc import Collection, Iterable, Sequence
from typing import Any, TypeAliasType, get_args

from pydantic import BaseModel

from stumpwork.methods.base import Method
from stumpwork.methods.registry import TrainingSpec, learners, specs

_UNION_MEMBERS = ("constrained-", "literal[", "dict[", "list[", "function-")
_LONG_NAME = 8


def _by_name(table: dict[str, str]) -> dict[str, str]:
    return {name: value for value, names in table.items() for name in names.split()}


# Our keys, of which the first that a spec has is meant, by their names in scikit-learn, XGBoost,
# LightGBM, CatBoost and H2O.
_SYNONYMS = _by_name(
    {
        "seed": "random_state random_seed",
        "weight": "sample_weight sample_weights weights weights_column weight_column",
        "target": "label labels y label_column target_column response response_column",
        "features": "x columns feature_names feature_name feature_columns",
        "ignore": "ignored_columns ignore_column ignored_features exclude drop",
        "dataset_id": "data dataset training_frame train_set dtrain",
        "method": "model model_type algo learner booster boosting boosting_type",
        "name": "model_name",
        "estimator": "base_estimator base_learner weak_learner",
        "estimators": "base_models base_estimators",
        "n_estimators": "max_iter n_iter ntrees ntree n_trees num_trees iterations num_iterations "
        "num_boost_round num_round num_rounds nrounds n_rounds rounds",
        "learning_rate": "eta learn_rate shrinkage shrinkage_rate lr",
        "max_depth": "depth",
        "max_leaf_nodes": "num_leaves max_leaves",
        "min_samples_leaf": "min_data_in_leaf min_child_samples min_rows min_data nodesize",
        "max_features": "mtries mtry colsample_bynode feature_fraction_bynode col_sample_rate",
        "subsample max_samples": "bagging_fraction sample_rate subsample max_samples",
        "l2_regularization alpha": "lambda reg_lambda lambda_l2 l2_leaf_reg l2_regularization",
        "loss": "objective distribution loss_function",
        "quantile": "quantile_alpha",
        "metric": "eval_metric scoring stopping_metric sort_metric",
        "early_stopping": "early_stopping_rounds early_stopping_round stopping_rounds "
        "n_iter_no_change",
        "class_weight": "class_weights scale_pos_weight is_unbalance balance_classes",
        "positive_class": "pos_label",
        "calibration": "calibrate calibrate_model",
        "sampling": "bootstrap",
        "splitter": "extra_trees",
        "variant": "algorithm",
        "task": "problem_type",
        "time_limit": "max_runtime_secs time_budget timeout",
    }
)
# For keys whose value differs in kind from that of their synonyms.
_VALUES = {
    "weight": "the name of a column",
    "target": "the name of a column",
    "estimator": 'a spec such as {"method": "linear"}',
    "early_stopping": "true or false",
    "class_weight": '"balanced", or a cost by label',
    "calibration": '"auto" or "none"',
    "sampling": '"bootstrap", "subsample" or "partition"',
    "splitter": '"best" or "random"',
    "variant": '"discrete" or "real"',
}
# What to do about keys that have no equal here.
_ADVICE = _by_name(
    {
        "the server's STUMPWORK_WORKERS sets the cores that every job uses; remove it": (
            "n_jobs nthread nthreads num_threads thread_count"
        ),
        "progress is in the job and its events; remove it": "verbose verbosity silent",
        "training is on the CPU, with histograms of up to 255 bins; remove it": (
            "device device_type gpu_id tree_method max_bin max_bins nbins"
        ),
        "out-of-bag scores need no key: bagging and random_forest report them": "oob_score",
        "to add rounds to a boosted model, use POST /v1/models/{id}/continue": (
            "warm_start init_model xgb_model checkpoint"
        ),
        'use "validation": {"kind": "kfold", "n_splits": 5}': "cv nfold nfolds n_folds n_splits",
        'use "validation": {"kind": "holdout", "test_size": 0.2}': "validation_fraction test_size",
        'use "validation": {"kind": "dataset", "dataset_id": ...}': (
            "eval_set evals valid_sets validation_frame"
        ),
        'use "validation": {"kind": "group", "column": ...}': "groups fold_column",
        "a column's type belongs to its dataset: set types there": (
            "categorical_feature categorical_features cat_features enable_categorical"
        ),
        "missing values need no key; name other spellings in the dataset's missing_values": (
            "missing use_missing"
        ),
        "there is no such limit; min_samples_leaf limits a leaf's rows, and max_depth the tree": (
            "min_samples_split min_child_weight min_sum_hessian_in_leaf min_weight_fraction_leaf "
            "min_impurity_decrease min_split_gain min_gain_to_split min_split_loss ccp_alpha"
        ),
        "columns are drawn for each split only: see max_features": (
            "colsample_bytree colsample_bylevel feature_fraction col_sample_rate_per_tree "
            "bootstrap_features"
        ),
        "there is no L1 penalty; the L2 one is l2_regularization in gradient_boosting, and alpha "
        "in linear and kernel": "reg_alpha lambda_l1 l1_ratio l1_regularization penalty",
        "it is the L2 penalty of linear and kernel only; in gradient_boosting that is "
        "l2_regularization, a quantile's level is quantile, and there is no L1 penalty": "alpha",
        "there is no least gain for a split, and a kernel sets its own width; remove it": "gamma",
        "use alpha, which is 1 / C, with the method linear": "c",
        "there are no monotonic constraints; remove it": "monotonic_cst monotone_constraints",
    }
)


def explain_errors(errors: Iterable[Any], schema: Any) -> list[dict[str, Any]]:
    """One entry per field. pydantic gives one per member of a union, and names those members.

    Each error's `loc` is a path within the schema, which is a model or a union of them.
    """
    messages: dict[str, list[str]] = {}
    tags = {*specs(), "bool", "int", "float", "str"}
    for error in errors:
        loc = [*map(str, error["loc"])]
        path = [part for part in loc if part not in tags and not part.startswith(_UNION_MEMBERS)]
        if error["type"] == "extra_forbidden" and path[-1:] != loc[-1:]:
            path.append(loc[-1])
        if error["type"].startswith("union_tag"):
            path.append("method")
        field = "" if error["type"] == "json_invalid" else ".".join(path)[:200]
        messages.setdefault(field, []).append(_message(error, schema))
    return [
        {"field": field, "message": ", or ".join(dict.fromkeys(texts))}
        for field, texts in messages.items()
    ]


def summary(places: Sequence[dict[str, Any]]) -> str:
    return " ".join(
        f"{each['field']}: {each['message']}.".removeprefix(": ") for each in places[:5]
    )


def unknown_key(key: str, model: type[BaseModel]) -> str:
    """What to do about a key that a model does not take."""
    keys = [field.alias or name for name, field in model.model_fields.items()]
    if not (method := _method_of(model)):  # not a spec, so only its own keys can be meant
        known = {*keys, *(name for name, ours in _SYNONYMS.items() if ours in keys)}
    else:
        known = {*keys, *_SYNONYMS, *_ADVICE}
        known |= {name for spec in specs().values() for name in spec.model_fields}
    if (meant := _meant(key, known, keys)) is None:
        return f"unknown key; the keys here are {', '.join(keys)}"
    if meant in keys:
        return f"unknown key; did you mean {meant}"
    is_a_learners = any(meant in each.model_fields for each in _models_in(Method))
    inside = "; for a base learner, put it inside estimator"
    inside *= "estimator" in keys and is_a_learners
    if method and meant in _ADVICE:
        return _ADVICE[meant] + inside
    ours = _SYNONYMS.get(meant, meant).split()
    if name := next((each for each in ours if each in keys), None):
        return f"use {name}, which is {_VALUES[name]}" if name in _VALUES else f"use {name}"
    name = meant if meant in ours else ours[0]
    subject = "this key" if name == key else f"that is {name}, which"
    takers = [each for each, spec in specs().items() if name in spec.model_fields]
    if method in takers:
        return f"{subject} does not apply to a base learner; give it to the outermost spec"
    hint = f"{subject} does not apply to {method}; it is for {', '.join(takers)}{inside}"
    return f"{hint}; did you mean {near}" if (near := _meant(name, keys, keys)) else hint


def _message(error: Any, schema: Any) -> str:
    kind = error["type"]
    if isinstance(error.get("input"), bytes) and kind != "json_invalid":
        return "send it as JSON, with the header Content-Type: application/json"
    if kind == "extra_forbidden":
        *path, key = error["loc"]
        models = _models_at(schema, path)
        return unknown_key(str(key), models[0]) if models else "unknown key; remove it"
    if kind.startswith("union_tag"):
        methods = [*filter(None, map(_method_of, _models_at(schema, error["loc"])))]
        return f"must be one of {', '.join(methods or specs())}"
    if kind in ("model_type", "model_attributes_type"):
        fields = {name for each in _models_at(schema, error["loc"]) for name in each.model_fields}
        for key, example in {"method": "linear", "kind": "none"}.items():
            if error["loc"] and key in fields:
                return f'must be an object, such as {{"{key}": "{example}"}}'
    if kind == "json_invalid":
        return f"not valid JSON ({error['ctx']['error']})"
    text = str(error["msg"]).removeprefix("Value error, ").replace("Input should", "must")
    return "required" if kind == "missing" else text[:300]


def _meant(key: str, known: Collection[str], preferred: Collection[str]) -> str | None:
    """The same word in another case or with one slip. A looser match can be another idea."""
    word = _letters(key[:100])
    same = [name for name in known if _letters(name) == word]
    # One slip turns a short word into another, so only our own short keys get that benefit.
    near = [name for name in known if name in preferred or len(name) >= _LONG_NAME]
    near = [name for name in near if _is_one_slip(word, _letters(name))]
    return min(same or near, key=lambda name: (name not in preferred, name), default=None)


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


def _is_one_slip(typed: str, name: str) -> bool:
    """At most one letter added, dropped or changed, or two swapped. Never the first letter."""
    if typed[:1] != name[:1]:
        return False
    while typed and typed[:1] == name[:1]:
        typed, name = typed[1:], name[1:]
    swapped = typed[1:2] + typed[:1] + typed[2:]
    return name in (typed[1:], swapped) or name[1:] in (typed, typed[1:])


def _method_of(model: type[BaseModel]) -> str:
    field = model.model_fields.get("method")
    return str(next(iter(get_args(field.annotation)), "")) if field else ""


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, TypeAliasType):
        annotation = annotation.__value__
    if annotation is TrainingSpec or annotation is Method:  # each stands for the registered ones
        return [*(learners() if annotation is Method else specs().values())]
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for each in get_args(annotation) for model in _models_in(each)]


def _models_at(schema: Any, path: Iterable[object]) -> list[type[BaseModel]]:
    """Follow a path of fields and methods. Its other parts, such as indices, change nothing."""
    models = _models_in(schema)
    for part in map(str, path):
        if tagged := [model for model in models if _method_of(model) == part]:
            models = tagged
        elif models and (field := models[0].model_fields.get(part)):
            models = _models_in(field.annotation)
    return models
