"""The kinds of tree that validation chooses among, where a spec leaves their size open."""

from typing import Any

from stumpwork.methods.old_learners import AdaBoost, Boosting

SMALL_TABLE_ROWS = 5_000
_DEPTHS = (1, 3, 6, 10, 16)
_SLOW_RATE, _QUICK_RATE = 0.05, 0.1


def gradient_trees(n_rows: int, is_forecast: bool = False) -> list[dict[str, Any]]:
    """Smooth trees, which suit few or noisy rows, and sharp ones, which suit many."""
    n_leaves = 31 if n_rows < 25_000 else 63 if n_rows < 200_000 else 127
    return [
        {"max_depth": 4, "splitter": "random", "min_samples_leaf": 1, "max_features": 0.5},
        {
            "max_leaf_nodes": n_leaves,
            "splitter": "best",
            "min_samples_leaf": min(10, max(1, n_rows // 40)),
            # A tree that may not split on the time mixes old levels into the latest one.
            "max_features": 1.0 if is_forecast else 0.5,
        },
    ]


def rungs_for(
    learner: Boosting, stops_early: bool, n_rows: int, n_classes: int, is_forecast: bool
) -> list[Boosting]:
    """Smallest trees first."""
    if isinstance(learner, AdaBoost):
        # Past a depth with a leaf for every row, a deeper tree has nothing to add.
        pairs = zip((0, *_DEPTHS), _DEPTHS, strict=False)
        kinds = [{"max_depth": depth} for below, depth in pairs if 2**below <= n_rows]
    else:
        kinds = gradient_trees(n_rows, is_forecast)
        picks_rounds = stops_early and learner.n_estimators is None
        learner = with_step(learner, n_classes, picks_rounds and n_rows <= SMALL_TABLE_ROWS)
    return [_filled(learner, kind) for kind in kinds] if learner.tree_size_is_open else [learner]


def leaves_of(learner: Boosting) -> int:
    """The most that one of its trees can have."""
    return min(learner.max_leaf_nodes or 2**31, 1 << min(learner.max_depth or 31, 31))


def with_step(learner: Boosting, n_classes: int, is_slow: bool) -> Boosting:
    """Fill in how far gradient boosting's trees step."""
    if isinstance(learner, AdaBoost):
        return learner
    rate = _SLOW_RATE if is_slow else _QUICK_RATE
    return _filled(learner, {"learning_rate": rate, "l2_regularization": 4 / max(n_classes, 4)})


def _filled(learner: Boosting, keys: dict[str, Any]) -> Boosting:
    """What the spec gave stands."""
    return learner.model_copy(update={k: v for k, v in keys.items() if getattr(learner, k) is None})
