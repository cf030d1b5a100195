import numpy as np
import pytest
from pytest import approx
from sklearn import metrics as oracle
from sklearn.linear_model import LogisticRegression

from stumpwork.errors import InvalidInputError
from stumpwork.features.target import Decision
from stumpwork.metrics import breakdown
from stumpwork.metrics.scoring import ScoredRows, measure, standard_errors
from stumpwork.model_selection.calibration import fit_calibrator, subsample
from tests import tables
from tests.ml.fitting import NONE, Trained, boost


def random_scored(n_classes, seed=0, n_rows=400):
    random = np.random.default_rng(seed)
    weight = random.uniform(0.2, 2, n_rows)
    if not n_classes:
        target = random.normal(size=n_rows)
        return ScoredRows((target + random.normal(size=n_rows) / 2)[:, None], target, weight)
    target = random.integers(n_classes, size=n_rows)
    counts = random.integers(1, 6, (n_rows, n_classes)) + np.eye(n_classes)[target]  # many ties
    return ScoredRows(counts / counts.sum(axis=1, keepdims=True), target.astype(float), weight)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_class_scores_agree_with_scikit_learn(n_classes):
    scored = random_scored(n_classes)
    truth, said, weighted = (
        scored.target,
        scored.outputs.argmax(axis=1),
        {"sample_weight": scored.weight},
    )
    ranked = scored.outputs[:, 1] if n_classes == 2 else scored.outputs
    assert measure(scored, Decision()) == approx(
        {
            "error": oracle.zero_one_loss(truth, said, **weighted),
            "log_loss": oracle.log_loss(truth, scored.outputs, **weighted),
            "auc": oracle.roc_auc_score(truth, ranked, multi_class="ovr", **weighted),
        }
    )
    confusion = breakdown.confusion(scored, Decision(), list(range(n_classes)))
    precision, recall, *_ = oracle.precision_recall_fscore_support(truth, said, **weighted)
    assert np.array(confusion.matrix) == approx(oracle.confusion_matrix(truth, said, **weighted))
    assert [score.precision for score in confusion.classes] == approx(precision)
    assert [score.recall for score in confusion.classes] == approx(recall)


def test_regression_scores_agree_with_scikit_learn():
    scored = random_scored(0)
    functions = {
        "mse": oracle.mean_squared_error,
        "rmse": oracle.root_mean_squared_error,
        "mae": oracle.mean_absolute_error,
        "r2": oracle.r2_score,
    }
    expected = {
        name: f(scored.target, scored.outputs, sample_weight=scored.weight)
        for name, f in functions.items()
    }
    assert measure(scored, Decision()) == approx(expected)
    assert breakdown.residuals(scored).mean == approx(
        np.average(scored.target - scored.outputs[:, 0], weights=scored.weight)
    )


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_standard_errors_match_the_spread_over_fresh_samples(n_classes):
    samples = [measure(random_scored(n_classes, seed), Decision()) for seed in range(400)]
    errors = standard_errors(random_scored(n_classes), Decision(), np.arange(400))
    assert errors == approx(
        {name: np.std([each[name] for each in samples]) for name in errors}, rel=0.2
    )


@pytest.mark.parametrize("positive", [0, 1])
def test_the_threshold_table_describes_predictions_at_that_threshold(positive):
    scored = random_scored(2)
    keys = {"sample_weight": scored.weight, "pos_label": positive}
    for row in breakdown.by_threshold(scored, positive)[24:70:5]:
        said = Decision(threshold=row.threshold, positive=positive).choose(scored.outputs)
        assert row.precision == approx(oracle.precision_score(scored.target, said, **keys))
        assert row.recall == approx(oracle.recall_score(scored.target, said, **keys))
        assert row.lift == approx(row.recall / row.share_flagged)


def test_the_calibrator_is_logistic_regression_that_never_reverses_the_vote():
    random = np.random.default_rng(0)
    vote, weight = random.normal(size=20_000), random.uniform(0.5, 2, 20_000)
    labels = (random.random(20_000) < 1 / (1 + np.exp(1 - 2 * vote))).astype(float)
    evidence = np.array([[np.zeros(20_000), vote]])
    ours, _ = fit_calibrator(evidence, labels, weight)
    theirs = LogisticRegression(C=1e9).fit(vote[:, None], labels, weight)
    assert [ours.slopes[0], np.diff(ours.biases)[0]] == approx(
        [theirs.coef_[0, 0], theirs.intercept_[0]], abs=0.005
    )
    assert fit_calibrator(-evidence, labels, weight)[0].slopes[0] == 0


def test_a_class_far_behind_does_not_drown_out_a_narrow_lead():
    """Many stumps on three classes give the leaders nearly half of the vote each."""
    truth = np.arange(300) % 3
    votes = np.zeros((3, 300))
    votes[truth, np.arange(300)], votes[(truth + 1) % 3, np.arange(300)] = 0.5005, 0.4995
    assert fit_calibrator(votes[None], truth * 1.0, np.ones(300))[1] < 0.1


def test_thinning_keeps_rare_classes_and_heavy_rows_and_each_class_weight():
    target, weight = (np.arange(500_000) % 1_000 == 0) * 1.0, np.ones(500_000)
    weight[7] = 1_000
    kept, kept_weight = subsample(target, weight, 2)
    assert 7 in kept and target[kept].sum() == 500 and len(kept) < 25_000
    assert np.bincount(target[kept] == 1, kept_weight) == approx([500_499, 500], rel=0.02)


def test_the_baseline_is_the_majority_or_the_mean():
    table = tables.classes(400, n_classes=4)
    by_class = Trained(table | {"y": table["y"] == 0}, "tree").report.metrics.baseline
    assert by_class == approx({"error": 0.25, "log_loss": 0.5623, "auc": 0.5}, abs=1e-3)
    assert Trained(tables.amounts(400), "tree").report.metrics.baseline["r2"] == approx(0, abs=0.03)


@pytest.mark.parametrize("method", ["random_forest", "tree", "linear"])
def test_importance_is_measured_on_unseen_rows(method):
    model = Trained(tables.amounts(800, noise=1), method)
    importance = {item.feature: item.importance for item in model.report.importance}
    assert list(importance)[:2] == ["x0", "x1"] or method == "linear"
    assert importance["x0"] == approx(8, rel=0.2)  # twice the variance of 2 * x0
    # On its training rows, a full tree would seem to need the noise columns too.
    assert max(abs(importance["x2"]), abs(importance["x3"])) < 0.2


@pytest.mark.parametrize("method", ["random_forest", "linear"])
@pytest.mark.parametrize("level", [0.5, 0.9])
def test_intervals_cover_small_and_large_predictions_alike(method, level):
    def growing_noise(n_rows):
        random = np.random.default_rng(n_rows)
        size = random.uniform(1, 20, n_rows)
        return {
            "size": size,
            "other": random.random(n_rows),
            "y": size * random.lognormal(0, 0.3, n_rows),
        }

    model, test = Trained(growing_noise(4_000), method), growing_noise(12_000)
    predictions = model.predict(test)
    lower, upper = model.model.intervals.around(predictions, level).T
    inside = (lower <= test["y"]) & (test["y"] <= upper)
    for quarter in np.array_split(np.argsort(predictions), 4):
        assert inside[quarter].mean() == approx(level, abs=0.04)


def test_an_interval_beyond_what_the_rows_can_support_is_refused():
    with pytest.raises(InvalidInputError, match=r"levels up to 0\.935"):
        Trained(tables.amounts(30), "linear").model.intervals.around(np.zeros(1), 0.99)


def warnings_for(table, **keys):
    return Trained(table, "tree", **{"validation": NONE} | keys).warnings


@pytest.mark.parametrize(
    "table", [tables.classes(500), tables.amounts(500), tables.mixed(), tables.noise()]
)
def test_honest_tables_get_no_such_warnings(table):
    assert not {"target_leak", "id_as_feature", "duplicate_rows", "rare_class"} & set(
        warnings_for(table, validation={})
    )


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("n", np.arange(200)),
        ("customerId", np.arange(200) ** 2),
        ("ref", [f"r{i}" for i in range(200)]),
    ],
)
def test_an_id_used_as_a_feature_is_named(name, values):
    assert (
        repr(name)
        in warnings_for(tables.classes() | {name: values}, features=["x0", name])["id_as_feature"]
    )


def test_a_column_that_gives_the_target_away_is_named():
    table, sized = tables.classes(400), tables.amounts(400)
    reason = np.where(table["y"], np.resize(["moved", "price", "other"], 400), None).tolist()
    assert "'reason' alone" in warnings_for(table | {"reason": reason})["target_leak"]
    assert (
        "'score' alone"
        in warnings_for(table | {"score": table["y"] + table["x2"] / 20})["target_leak"]
    )
    assert "'cubed' alone" in warnings_for(sized | {"cubed": sized["y"] ** 3})["target_leak"]


@pytest.mark.parametrize("combine", [np.add, np.multiply, np.logical_xor])
def test_columns_that_give_the_target_away_together_are_named(combine):
    random = np.random.default_rng(0)
    a, b = random.integers(*((0, 2) if combine is np.logical_xor else (1, 90)), (2, 600))
    table = {"a": a, "other": random.integers(3, size=600), "b": b, "y": combine(a, b)}
    message = warnings_for(table, validation={})["target_leak"]
    assert "'a'" in message and "'b'" in message and "'other'" not in message


def test_metrics_follow_a_threshold_in_the_spec():
    table = tables.classes(400)
    model = boost(table, 20, validation={}, threshold=0.2, positive_class=0)
    assert np.array_equal(model.predict() == 0, model.outputs()[:, 0] >= 0.2)
    [row] = [each for each in model.report.thresholds if each.threshold == 0.2]
    assert model.report.confusion.classes[0].recall == approx(row.recall)
