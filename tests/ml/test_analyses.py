import itertools
import re

import numpy as np
import pytest
from pytest import approx
from scipy.optimize import linprog
from sklearn.datasets import load_iris

from stumpwork.analyses import game
from stumpwork.analyses.bias_variance import bias_variance
from stumpwork.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from stumpwork.analyses.weak_learner import weak_learner
from stumpwork.server.datasets.samples import SAMPLES, sample_table
from tests import tables
from tests.ml.fitting import Trained, boost, table_of, working
from tests.system.examples import ROOT, script_of


def ask(table=None, mistakes=None):
    keys = {"mistakes": mistakes} if table is None else {"dataset_id": "", "target": "y"}
    with working() as (_, progress):
        return weak_learner(WeakLearnerSpec(**keys), table and table_of(table), progress)


def edge_in_one_program(mistakes):
    n_hypotheses, n_rows = mistakes.shape
    solved = linprog(
        np.r_[np.zeros(n_hypotheses), 1],
        np.c_[mistakes.T, -np.ones(n_rows)],
        np.zeros(n_rows),
        [np.r_[np.ones(n_hypotheses), 0]],
        [1],
    )
    return 0.5 - solved.fun


def test_the_worked_cases():
    first, xor = ask(tables.FIRST_EXAMPLE), ask(tables.XOR)
    listed = ask(mistakes=[[1, 0, 0, 0], [0, 1, 0, 1], [0, 1, 1, 0]])
    assert (first.exists, first.edge, first.rounds) == (True, approx(1 / 6), 42)
    assert (xor.exists, xor.edge, xor.rounds) == (False, 0, None)
    assert (listed.exists, listed.edge, listed.distribution) == (False, 0, approx([0.5, 0.5, 0, 0]))


@pytest.mark.parametrize("seed", range(8))
def test_a_matrix_gets_the_edge_of_the_whole_program_and_a_distribution_that_proves_it(seed):
    random = np.random.default_rng(seed)
    mistakes = (random.random(random.integers(1, [60, 500])) < random.uniform(0.1, 0.6)).astype(int)
    result = ask(mistakes=mistakes.tolist())
    assert result.edge == approx(edge_in_one_program(mistakes), abs=1e-6)
    assert 0.5 - (mistakes @ result.distribution).min() == approx(result.edge, abs=1e-6)
    assert result.exists == (result.edge > 1e-6)


@pytest.mark.parametrize("seed", range(8))
def test_stumps_get_the_edge_of_listing_every_stump(seed):
    random = np.random.default_rng(seed)
    numbers, kinds = random.normal(size=(2, 16)).round(1), random.integers(4, size=16)
    numbers[0, :4] = np.nan
    labels = random.permutation(np.arange(16) % (2 + seed % 2))
    sides = [(x <= t) | (np.isnan(x) & gap) for x in numbers for t in x for gap in (False, True)]
    sides += [np.array(chosen)[kinds] for chosen in itertools.product([False, True], repeat=4)]
    mistakes = [
        np.where(side, *pair) != labels
        for side in sides
        for pair in itertools.product(set(labels), repeat=2)
    ]
    result = ask(tables.columns(numbers.T, labels) | {"kind": [f"k{kind}" for kind in kinds]})
    assert result.edge == approx(edge_in_one_program(np.array(mistakes, float)), abs=1e-6)


POINTS = np.random.default_rng(0).normal(size=(30, 3))


def kinds():
    """Categories alone, with gaps. Which of three classes a row has follows a sum over them."""
    random = np.random.default_rng(10)
    codes = random.integers(7, size=(3, 40))
    scores = sum(random.normal(size=(7, 3))[column] for column in codes)
    cells = [[f"k{code}" if code else None for code in column] for column in codes]
    return dict(zip("abc", cells, strict=True)) | {"y": scores.argmax(axis=1)}


def iris():
    features, species = load_iris(return_X_y=True)
    return tables.columns(features, species)


@pytest.mark.parametrize(
    "table",
    [
        tables.SECOND_EXAMPLE,
        {"x": [1, 2, 3, 4], "y": list("aabb")},
        tables.classes(60, noise=0.3),
        tables.columns(POINTS, POINTS.argmax(axis=1)),
        tables.mixed(40),
        kinds(),
        iris(),
        tables.classes(400, noise=0),
    ],
    ids=["worked", "perfect", "two", "three", "mixed", "kinds", "iris", "binned"],
)
def test_the_returned_spec_ends_with_no_training_error_and_each_round_keeps_pace(table):
    result = ask(table)
    model = Trained(table, **result.spec.model_dump(mode="json"))
    assert model.report.n_estimators == result.rounds
    assert model.predict().tolist() == list(table["y"])
    assert model.report.metrics.train["error"] == 0
    assert model.by_round("z").max() ** result.rounds < 1 / len(table["y"]) or result.rounds == 1


def test_nothing_is_promised_that_binning_would_break():
    """One threshold parts the classes, and it lies inside a bin."""
    x = np.arange(2_000.0)
    edges = boost({"x": x, "y": x > 999}, 1).model.bins.edges[0]
    result = ask({"x": x, "y": x > edges[100] + 1})
    assert (result.exists, result.edge, result.rounds, result.spec) == (True, 0.5, None, None)
    assert [notice.code for notice in result.warnings] == ["binned_in_training"]
    assert ask({"x": x, "y": x > edges[100]}).spec.n_estimators == 1


def test_no_spec_is_returned_for_more_rounds_than_a_model_can_have():
    result = ask({"x": np.arange(100), "y": np.arange(100) % 2})
    assert (result.exists, result.spec) == (True, None) and result.rounds > 50_000
    assert [notice.code for notice in result.warnings] == ["too_many_rounds"]


@pytest.mark.parametrize("n_classes", [3, 5, 12])
def test_training_by_error_finds_the_best_set_of_categories_for_many_classes(n_classes):
    random = np.random.default_rng(n_classes)
    for _ in range(15):
        kind, weight = random.integers(8, size=150), random.random(150)
        labels = np.arange(150) % n_classes
        mass = np.zeros((8, n_classes))
        np.add.at(mass, (kind, labels), weight / weight.sum())
        sides = np.array(list(itertools.product([0, 1], repeat=8)))
        correct = (sides @ mass).max(axis=1) + ((1 - sides) @ mass).max(axis=1)
        table = {"kind": [f"k{each}" for each in kind], "w": weight, "y": labels}
        [first] = boost(table, 1, criterion="error", weight="w", task="classification").rounds
        assert first.error == approx(1 - correct.max())


def test_past_its_size_the_game_gives_bounds_that_hold(monkeypatch):
    table = tables.classes(200)
    edge = ask(table).edge
    monkeypatch.setattr(game, "_EFFORT", 0)
    bounded = ask(table)
    assert (bounded.exact, bounded.edge) == (False, None)
    assert bounded.edge_lower <= edge <= bounded.edge_upper < 2 * edge
    assert [notice.code for notice in bounded.warnings] == ["bounds_only"]


def decompose(table, *estimators, **keys):
    spec = BiasVarianceSpec(dataset_id="", target="y", estimators=list(estimators), **keys)
    with working() as (compute, progress):
        return bias_variance(spec, table_of(table), compute, progress).estimators


@pytest.mark.parametrize(
    "table", [tables.amounts(600), tables.classes(600, noise=0.2), tables.classes(600, n_classes=3)]
)
def test_bagging_cuts_a_deep_trees_variance_and_boosting_cuts_a_stumps_bias(table):
    tree, bagged, stump, boosted = parts = decompose(
        table,
        {"method": "tree"},
        {"method": "bagging", "n_estimators": 25},
        {"method": "tree", "max_depth": 1},
        {"method": "adaboost", "max_depth": 1, "n_estimators": 60},
        repeats=10,
    )
    assert bagged.variance < 0.6 * tree.variance
    assert boosted.bias2_plus_noise < 0.9 * stump.bias2_plus_noise
    for part in parts:
        assert part.mse == approx(part.variance + part.bias2_plus_noise, rel=1e-12)


def test_the_example_in_the_docs_shows_what_they_say():
    [body] = re.findall(r"bias-variance '(.*?)'", script_of("analyses.md", "bash"), re.DOTALL)
    spec = BiasVarianceSpec.model_validate_json(body)
    table = sample_table(SAMPLES[spec.dataset_id.removeprefix("sample-")])
    with working() as (compute, progress):
        tree, bagged, stump, boosted = parts = bias_variance(
            spec, table, compute, progress
        ).estimators
    assert bagged.variance / tree.variance < 0.3
    assert bagged.bias2_plus_noise / tree.bias2_plus_noise > 0.7
    assert boosted.bias2_plus_noise / stump.bias2_plus_noise < 0.3
    assert boosted.variance / stump.variance > 0.7
    page = (ROOT / "docs/analyses.md").read_text()
    for part in parts:
        assert f"| {part.name} | {part.bias2_plus_noise:.2f} | {part.variance:.2f} |" in page


def test_the_variance_of_a_mean_is_what_theory_says():
    target = np.random.default_rng(0).normal(size=400)
    (mean,) = decompose(
        {"x": [1] * 400, "y": target},
        {"method": "tree"},
        repeats=400,
        test_size=0.5,
        sample_size=0.1,
    )
    assert mean.variance == approx(target.var() / 20 * (1 - 0.1), rel=0.2)


def test_with_the_truth_bias_and_noise_come_apart():
    table = tables.amounts(3_000, noise=0.5) | {"truth": tables.amounts(3_000, noise=0)["y"]}
    stump, forest = decompose(
        table,
        {"method": "tree", "max_depth": 1},
        {"method": "random_forest", "n_estimators": 10},
        truth="truth",
        repeats=5,
    )
    assert forest.noise == approx(0.25, abs=0.04)
    assert forest.bias2 < forest.noise < 1 < stump.bias2
    assert stump.bias2 + stump.noise == approx(stump.bias2_plus_noise)
