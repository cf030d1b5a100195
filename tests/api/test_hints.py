import pytest

from stumpwork import hints
from stumpwork.methods.registry import specs


def hint(api, path, body):
    answer = api.post(path, json=body)
    assert answer.status_code == 422
    return answer.json()["detail"]


@pytest.mark.parametrize(
    ("method", "key", "expected"),
    [
        ("adaboost", "random_state", "use seed."),
        ("bagging", "sample_weight", "use weight, which is the name of a column."),
        ("tree", "y", "use target"),
        ("gradient_boosting", "num_leaves", "use max_leaf_nodes."),
        ("gradient_boosting", "objective", "use loss."),
        ("gradient_boosting", "lambda", "use l2_regularization."),
        ("linear", "lambda", "use alpha."),
        ("linear", "C", "1 / C"),
        ("random_forest", "ntrees", "use n_estimators."),
        ("random_forest", "subsample", "use max_samples."),
        ("random_forest", "eta", "learning_rate, which does not apply to random_forest; it is for"),
        ("random_forest", "n_jobs", "STUMPWORK_WORKERS"),
        ("auto", "nfolds", '"kind": "kfold"'),
        ("tree", "sampling", "does not apply to tree; it is for bagging, random_forest."),
        ("bagging", "base_estimator", "use estimator, which is a spec"),
        ("random_forest", "estimator", "not apply to random_forest; it is for adaboost, bagging."),
        ("stacking", "estimator", "it is for adaboost, bagging; did you mean estimators."),
        ("linear", "base_estimator", "it is for adaboost, bagging."),
        # Slips of the keyboard, in our keys and in other libraries'.
        ("tree", "maxDepth", "did you mean max_depth."),
        ("tree", "max_dpeth", "did you mean max_depth."),
        ("tree", "randomstat", "use seed."),
        ("tree", "learning_rat", "does not apply to tree"),
        # Near in spelling to a key that means something else.
        ("tree", "min_samples_split", "there is no such limit"),
        ("gradient_boosting", "l1_regularization", "there is no L1 penalty"),
        ("tree", "min_features", "the keys here are"),
        ("tree", "n_features", "the keys here are"),
        ("bagging", "n_samples", "the keys here are"),
        ("tree", "date", "the keys here are"),
    ],
)
def test_a_key_from_elsewhere_leads_to_ours(plain_api, method, key, expected):
    spec = {"dataset_id": "any", "target": "y", "method": method, key: 1}
    detail = hint(plain_api, "/v1/jobs", spec)
    assert detail.startswith(f"{key}: ") and expected in detail


def test_a_hint_names_only_keys_of_the_place_that_it_is_about(plain_api):
    spec = {"dataset_id": "any", "target": "y", "method": "stacking"}
    for changes, expected in [
        ({"estimators": [{"method": "tree", "random_state": 1}]}, "0.random_state: use seed."),
        ({"estimators": [{"method": "tree", "sample_weight": "w"}]}, "the outermost spec."),
        ({"estimators": [{"method": "auto"}]}, "0.method: must be one of adaboost"),
        ({"validation": {"n_split": 3}}, "n_split: unknown key; did you mean n_splits."),
        ({"validation": {"max_dept": 3}}, "the keys here are kind, n_splits"),
    ]:
        assert expected in hint(plain_api, "/v1/jobs", spec | changes)
    assert "are more_rounds" in hint(plain_api, "/v1/models/any/continue", {"n_estimator": 5})
    analysis = {"dataset_id": "any", "label": "y"}
    assert "label: use target" in hint(plain_api, "/v1/analyses/weak-learner", analysis)


def test_every_synonym_leads_to_a_real_key():
    keys = {key for spec in specs().values() for key in spec.model_fields}
    assert {key for ours in hints._SYNONYMS.values() for key in ours.split()} <= keys
