"""The kinds of tree that validation chooses among, where a spec leaves their size open."""

from typing import Any

from app.ml.specs import AdaBoost, Boosting

_DEPTHS = (1, 3, 6, 10, 16)
_GRADIENT_TREES: list[dict[str, Any]] = [
    {"max_depth": 4, "splitter": "random", "min_samples_leaf": 1, "max_features": 0.5},
]
_SLOW_RATE, _QUICK_RATE = 0.05, 0.1


def rungs_for(learner: Boosting, stops_early: bool, n_rows: int) -> list[Boosting]:
    """Smallest trees first."""
    if isinstance(learner, AdaBoost):
        # Past a depth with a leaf for every row, a deeper tree has nothing to add.
        pairs = zip((0, *_DEPTHS), _DEPTHS, strict=False)
        kinds: list[dict[str, Any]] = [
            {"max_depth": depth} for below, depth in pairs if 2**below <= n_rows
        ]
    else:
        kinds = _GRADIENT_TREES
        learner = _filled(
            learner,
            {
                "learning_rate": _SLOW_RATE
                if learner.n_estimators is None and stops_early
                else _QUICK_RATE
            },
        )
    return [_filled(learner, kind) for kind in kinds] if learner.tree_size_is_open else [learner]


def _filled(learner: Boosting, keys: dict[str, Any]) -> Boosting:
    """What the spec gave stands."""
    return learner.model_copy(update={k: v for k, v in keys.items() if getattr(learner, k) is None})
