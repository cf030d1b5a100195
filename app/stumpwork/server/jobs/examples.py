"""Request bodies for the OpenAPI docs. Each runs as it stands, on a sample table."""

from typing import Any

from fastapi.openapi.models import Example

_IRIS = {"dataset_id": "sample-iris", "target": "species"}
_CANCER = {"dataset_id": "sample-breast_cancer", "target": "diagnosis"}
_DIABETES = {"dataset_id": "sample-diabetes", "target": "progression"}


def _examples(**values: dict[str, Any]) -> dict[str, Example]:
    return {name: {"summary": name, "value": value} for name, value in values.items()}


SPECS = _examples(
    auto={**_IRIS, "method": "auto", "time_limit": 2},
    adaboost={**_IRIS, "method": "adaboost", "n_estimators": 50, "max_depth": 2},
    gradient_boosting={**_DIABETES, "method": "gradient_boosting", "max_depth": 2},
    bagging={**_IRIS, "method": "bagging", "n_estimators": 50, "sampling": "bootstrap"},
    random_forest={**_DIABETES, "method": "random_forest", "min_samples_leaf": 5},
    stacking={
        **_CANCER,
        "method": "stacking",
        "estimators": [
            {"method": "random_forest"},
            {"method": "adaboost", "n_estimators": 100, "max_depth": 1},
            {"method": "linear"},
        ],
    },
    tree={**_IRIS, "method": "tree", "max_depth": 3},
    kernel={**_DIABETES, "method": "kernel"},
    linear={**_DIABETES, "method": "linear", "validation": {"kind": "kfold", "n_splits": 10}},
)
WEAK_LEARNER = _examples(
    dataset=_CANCER,
    mistakes={"mistakes": [[1, 0, 0, 0], [0, 1, 0, 1], [0, 1, 1, 0]]},
)
BIAS_VARIANCE = _examples(
    bagging={
        **_DIABETES,
        "estimators": [{"method": "tree"}, {"method": "bagging", "n_estimators": 30}],
        "repeats": 20,
    }
)
