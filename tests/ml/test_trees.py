import itertools

import numpy as np
import pytest
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor

from stumpwork.engine.arithmetic import exp, log, to_float
from stumpwork.engine.arrays import all_rows
from stumpwork.engine.binning import apply_bins, bin_table
from stumpwork.engine.criteria import GINI, SQUARED_ERROR
from stumpwork.engine.grower import Grower
from stumpwork.engine.growing import UNLIMITED, TreeParams
from stumpwork.engine.leaves import quantiles
from stumpwork.engine.medians import RunningMedian
from stumpwork.engine.predictor import find_leaves
from stumpwork.engine.sample import Targets, quantize_weights
from stumpwork.engine.trees import check, count_leaves, with_values
from tests import tables
from tests.ml.fitting import NONE, Trained, same_splits


def tree(columns, **keys):
    return Trained(columns, "tree", validation=NONE, **keys)


def random_table(random, n_rows, n_categories):
    values = random.normal(size=(len(n_categories), n_rows)).round(random.integers(4))
    for column, count in enumerate(n_categories):
        if count:
            values[column] = random.integers(1, count + 1, n_rows)
    values[random.random(values.shape) < random.choice([0, 0.2])] = np.nan
    return values, bin_table(values.__getitem__, n_categories, n_rows)


def plain_leaf(tree, bins, row):
    node = 0
    while (column := tree.column[node]) >= 0:
        cut, missing_right = int(tree.cut[node]), bool(tree.flags[node] & 1)
        if np.isnan(row[column]):
            right = missing_right
        elif bins.categorical[column]:
            listed = tree.categories[cut + 1 :][: tree.categories[cut]]
            right = (row[column] in listed) != missing_right
        else:
            right = not cut or row[column] > bins.edges[column, cut - 1]
        node = tree.child[node] + right
    return tree.child[node]


def impurity(target, weight, n_classes):
    if not n_classes:
        return weight @ (target - np.average(target, weights=weight)) ** 2
    return weight.sum() - (np.bincount(target.astype(int), weight) ** 2).sum() / weight.sum()


def every_split(values, categorical):
    missing, distinct = np.isnan(values), np.unique(values[~np.isnan(values)])
    sides = [values <= threshold for threshold in distinct]
    if categorical:
        subsets = (itertools.combinations(distinct, size) for size in range(len(distinct) + 1))
        sides = [np.isin(values, subset) for subset in itertools.chain(*subsets)]
    return [left for side in sides for left in (side, side | missing) if 0 < left.sum() < len(left)]


@pytest.mark.parametrize("seed", range(30))
def test_a_stump_is_as_good_as_the_best_of_every_possible_split(seed):
    random = np.random.default_rng(seed)
    n_categories, n_classes = [0, 5, 0, 3], [0, 2][seed % 2]
    values, binned = random_table(random, 60, n_categories)
    target = random.integers(2, size=60).astype(float) if n_classes else random.normal(size=60)
    weight = random.exponential(size=60)

    def loss(left):
        return sum(impurity(target[side], weight[side], n_classes) for side in (left, ~left))

    grower = Grower(
        binned,
        n_classes,
        TreeParams(GINI if n_classes else SQUARED_ERROR, 1, UNLIMITED, 1, 4, False),
    )
    _, leaves, _ = grower.grow(
        Targets(target, n_classes).weighted(quantize_weights(weight)), all_rows(60), 0
    )
    best = min(
        loss(left) for pair in zip(values, n_categories, strict=True) for left in every_split(*pair)
    )
    assert loss(leaves == 0) == pytest.approx(best, rel=1e-9)


@pytest.mark.parametrize("seed", range(36))
def test_the_predictor_sends_rows_where_the_grower_did_and_limits_hold(seed):
    random = np.random.default_rng(seed)
    n_rows, n_classes = [3_000, 20_000][seed % 5 == 0], [0, 2, 3, 12][seed % 4]
    values, binned = random_table(random, n_rows, [0, 0, 7, 600 if seed % 3 == 0 else 40, 0])
    target = random.integers(n_classes or 1000, size=n_rows).astype(float)
    depth, max_leaves = (
        int(random.choice(limits)) for limits in ([3, 9, UNLIMITED], [20, UNLIMITED])
    )
    growth = TreeParams(
        GINI if n_classes else SQUARED_ERROR,
        depth,
        max_leaves,
        int(random.choice([1, 7])),
        int(random.choice([2, 5])),
        True,
        random_cuts=seed >= 24,
    )
    sample = Targets(target, n_classes).weighted(quantize_weights(random.exponential(size=n_rows)))

    grown, leaves, sums = Grower(binned, n_classes, growth).grow(sample, all_rows(n_rows), seed)
    threaded, *_ = Grower(binned, n_classes, growth, threads=2).grow(sample, all_rows(n_rows), seed)

    assert all(map(np.array_equal, grown, threaded, strict=True))
    grown = with_values(grown, np.zeros((count_leaves(grown), 1)))
    check(grown, binned.bins)
    assert np.array_equal(find_leaves(grown, apply_bins(binned.bins, values))[0], leaves)
    assert np.array_equal(find_leaves(grown, binned, all_rows(n_rows))[0], leaves)
    assert np.array_equal(find_leaves(grown, binned.take([7]))[0], leaves[7:8])
    assert [plain_leaf(grown, binned.bins, row) for row in values.T[:100]] == leaves[:100].tolist()
    assert sums[:, : n_classes or 1].sum(axis=1) == pytest.approx(
        np.bincount(leaves, sample.hessians)
    )
    assert np.bincount(leaves).min() >= growth.min_samples_leaf
    assert 1 < count_leaves(grown) <= min(max_leaves, 2 ** min(depth, 30))


@pytest.mark.parametrize(
    "keys",
    [{"max_depth": 3}, {"max_depth": 4, "min_samples_leaf": 9}, {"max_leaf_nodes": 6}],
)
@pytest.mark.parametrize("criterion", ["gini", "entropy", "squared_error"])
def test_trees_agree_with_scikit_learn(criterion, keys):
    table = (
        tables.amounts(250) if criterion == "squared_error" else tables.classes(250, n_classes=3)
    )
    # Random weights leave no ties, which the two libraries would break differently.
    weight = np.random.default_rng(1).uniform(0.5, 2, 250)
    oracle = DecisionTreeRegressor if criterion == "squared_error" else DecisionTreeClassifier
    features = tables.matrix(table)
    theirs = oracle(criterion=criterion, **keys).fit(features, table["y"], weight)
    ours = tree(table | {"w": weight}, weight="w", criterion=criterion, **keys)
    expected = getattr(theirs, "predict_proba", theirs.predict)(features)
    assert ours.outputs().squeeze() == pytest.approx(expected)


@pytest.mark.parametrize("seed", range(18))
def test_every_node_of_a_deep_tree_has_the_best_split_of_any_column(seed):
    """Small nodes and many classes take shortcuts, and large nodes subtract histograms."""
    random = np.random.default_rng(seed)
    n_classes, n_rows = [0, 2, 6][seed % 3], 400
    values = random.integers(12, size=(4, n_rows)) * 1.0
    values[0, random.random(n_rows) < 0.2] = np.nan
    target = (
        random.integers(n_classes, size=n_rows) * 1.0 if n_classes else random.normal(size=n_rows)
    )
    weight = random.exponential(size=n_rows) ** (1 + seed % 2 * 3)
    binned = bin_table(values.__getitem__, [0] * 4, n_rows)
    growth = TreeParams(GINI if n_classes else SQUARED_ERROR, UNLIMITED, UNLIMITED, 1, 4, True)
    sample = Targets(target, n_classes).weighted(quantize_weights(weight))
    grown = Grower(binned, n_classes, growth).grow(sample, all_rows(n_rows), seed).tree

    def loss(rows, left):
        return sum(
            impurity(target[side], weight[side], n_classes) for side in (rows[left], rows[~left])
        )

    waiting = [(0, np.arange(n_rows))]
    for node, rows in waiting:
        if (column := grown.column[node]) >= 0:
            codes = binned.codes[column, rows]
            left = np.where(codes == 0, not grown.flags[node], codes <= grown.cut[node])
            best = min(
                loss(rows, each) for cells in values for each in every_split(cells[rows], False)
            )
            assert loss(rows, left) == pytest.approx(best, abs=1e-7 * weight[rows].sum())
            waiting += (grown.child[node], rows[left]), (grown.child[node] + 1, rows[~left])
    assert len(waiting) > 200


@pytest.mark.parametrize("n_classes", [0, 2, 3])
def test_random_cuts_fall_evenly_among_the_cuts_that_leave_rows_on_both_sides(n_classes):
    values = np.arange(40.0) // 4
    binned = bin_table(lambda _: values, [0], 40)
    growth = TreeParams(GINI if n_classes else SQUARED_ERROR, 1, UNLIMITED, 1, 1, False, True)
    sample = Targets(np.arange(40.0) % (n_classes or 40), n_classes).weighted(
        quantize_weights(np.ones(40))
    )
    grower, inner = Grower(binned, n_classes, growth), all_rows(40)[8:32]
    cuts = [grower.grow(sample, inner, seed).tree.cut[0] for seed in range(1_000)]
    assert np.bincount(cuts) == pytest.approx([0, 0, 0, 200, 200, 200, 200, 200], abs=45)


def test_missing_values_learn_their_side_or_follow_the_heavier_child():
    learned = tree({"x": [1, 2, 3, 4, 5, 6, None], "y": list("aaaabbb")}, max_depth=1)
    heavier = tree({"x": [1, 2, 3, 4, 5, 6], "y": list("aabbbb")}, max_depth=1)
    only_missing = tree({"x": [1, 1, None, None], "y": list("aabb")})
    asked = {"x": [None, 1.0, 1e300]}
    assert list(learned.predict(asked)) == list(heavier.predict(asked)) == ["b", "a", "b"]
    assert list(only_missing.predict(asked)) == ["b", "a", "a"]


def test_one_split_separates_any_set_of_categories_and_an_unseen_one_is_missing():
    model = tree({"x": [*"abcdabcd", None], "y": [0, 1, 0, 1, 0, 1, 0, 1, 0]}, max_depth=1)
    assert list(model.predict({"x": [*"abcd", "new", None]})) == [0, 1, 0, 1, 0, 0]


def test_thousands_of_categories_each_keep_their_own_bin():
    codes = np.arange(12_000) % 2_000
    labels = np.random.default_rng(0).integers(2, size=2_000)[codes]
    model = tree({"x": [f"c{code}" for code in codes], "y": labels}, max_depth=1)
    assert np.array_equal(model.predict(), labels)


@pytest.mark.parametrize("method", ["tree", "adaboost", "gradient_boosting"])
@pytest.mark.parametrize("make", [tables.classes, tables.amounts])
def test_a_column_of_many_meaningless_categories_does_not_crowd_out_real_splits(method, make):
    noise = [f"c{code}" for code in np.random.default_rng(1).integers(1_000, size=8_000)]
    keys = {"max_depth": 3, "validation": NONE} | ({} if method == "tree" else {"n_estimators": 15})
    columns = Trained(
        make(8_000, noise=1) | {"noise": noise}, method, **keys
    ).predictor.trees.column
    assert np.mean(columns[columns >= 0] == 4) < 0.1


@pytest.mark.parametrize(
    "values",
    [
        [20270103, 20270105],
        [1.0, float(np.nextafter(1.0, 2))],
        [5e-324, 1e-323],
        [-np.inf, -1e308],
        [1e308, np.inf],
        [-np.inf, np.inf],
    ],
)
def test_neighbouring_and_extreme_values_are_told_apart(values):
    model = tree({"x": values, "y": ["low", "high"]})
    assert list(model.predict()) == ["low", "high"]
    assert np.isfinite(model.model.bins.edges).all()


def test_bins_are_exact_for_few_values_and_even_beside_a_common_one():
    random = np.random.default_rng(0)
    few = random.permutation(np.r_[np.zeros(10_000 - 254), np.arange(1.0, 255)])
    spiked = np.where(random.random(10_000) < 0.9, 0, random.exponential(size=10_000))
    binned = bin_table([few, spiked].__getitem__, [0, 0], 10_000)
    assert np.array_equal(binned.codes[0], few + 1)
    assert np.sort(np.bincount(binned.codes[1]))[-2] <= 6


@pytest.mark.parametrize("method", ["random_forest", "adaboost"])
@pytest.mark.parametrize(
    ("scale", "weight_scale"), [(1e-12, 1), (1e12, 1), (1, 1e-200), (1, 1e200)]
)
def test_scaling_the_target_or_the_weights_changes_no_split(method, scale, weight_scale):
    table = tables.amounts() | {"w": np.random.default_rng(0).uniform(1, 3, 200)}
    keys = {"weight": "w", "n_estimators": 8, "max_depth": 4, "validation": NONE}
    plain = Trained(table, method, **keys)
    scaled = Trained(
        table | {"y": table["y"] * scale, "w": table["w"] * weight_scale}, method, **keys
    )
    assert same_splits(plain, scaled)
    assert scaled.predict() / scale == pytest.approx(plain.predict())


@pytest.mark.parametrize("seed", range(5))
def test_the_running_median_matches_sorting(seed):
    random = np.random.default_rng(seed)
    values, weights = random.normal(size=(30, 1)), random.exponential(size=60) ** 3
    leaves = random.integers(30, size=(60, 50), dtype=np.uint32)
    tally = RunningMedian(50)
    for count in range(1, 61):
        tally.add(leaves[count - 1], values, weights[count - 1])
        expected = np.quantile(
            values[leaves[:count], 0], 0.5, axis=0, weights=weights[:count], method="inverted_cdf"
        )
        assert np.array_equal(tally.scores[:, 0], expected)


@pytest.mark.parametrize("seed", range(20))
def test_the_weighted_quantile_matches_sorting(seed):
    random = np.random.default_rng(seed)
    values, weights = (
        random.normal(size=seed**2 + 1).round(seed % 3),
        random.exponential(size=seed**2 + 1),
    )
    leaves, level = np.zeros(len(values), np.uint32), random.random()
    found = quantiles(leaves, 1, all_rows(len(values)), values, weights, level)
    assert found == np.quantile(values, level, weights=weights, method="inverted_cdf")


def test_whole_numbers_become_the_nearest_float():
    wholes = [0, 1, -1, 2**32, -(2**31), 2**61 + 257, -(2**62) + 12_345]
    assert [to_float(np.int64(whole).view(np.uint64)) for whole in wholes] == list(
        map(float, wholes)
    )


def test_exp_and_log_match_numpy():
    powers = np.r_[np.linspace(-600, 600, 999), np.linspace(-1, 1, 999)]
    assert [exp(power) for power in powers] == pytest.approx(np.exp(powers), rel=1e-14)
    assert [log(value) for value in np.exp(powers)] == pytest.approx(powers, rel=1e-13, abs=1e-15)


@pytest.mark.parametrize("n_rows", [10_000, 300_000])
def test_bins_halve_towards_both_ends_of_a_column(n_rows):
    values = np.random.default_rng(0).lognormal(0, 1.5, n_rows)
    sizes = np.bincount(bin_table(lambda _: values, [0], n_rows).codes[0])[1:]
    assert list(sizes[:5]) == list(sizes[::-1][:5]) == [1, 1, 2, 4, 8]
    assert len(sizes) > 250 and sizes.max() < 1.6 * n_rows / 255


@pytest.mark.parametrize("keys", [{"method": "adaboost", "max_depth": 6}, {"method": "bagging"}])
@pytest.mark.parametrize("rounding", [0, 3])
def test_trees_of_many_classes_share_their_leaves_and_answer_the_same(keys, rounding, monkeypatch):
    table = tables.classes(600, n_classes=60)
    table = {name: cells.round(rounding) for name, cells in table.items()}
    keys = keys | {"n_estimators": 12, "task": "classification", "validation": {"kind": "holdout"}}
    shared = Trained(table, **keys)
    for module in ("engine.trees", "engine.leaves", "methods.bagging.members"):
        monkeypatch.setattr(f"stumpwork.{module}.MAX_UNSHARED_CLASSES", 100)
    apart = Trained(table, **keys)
    values = shared.predictor.trees.values
    assert len(np.unique(values, axis=0)) == len(values) < len(apart.predictor.trees.values)
    assert np.array_equal(shared.outputs(), apart.outputs())
    assert shared.report.metrics == apart.report.metrics
    assert shared.report.out_of_bag == apart.report.out_of_bag
    heads = (each.predictor.between(3, 7).scores(shared.inputs()) for each in (shared, apart))
    assert np.array_equal(*heads)
