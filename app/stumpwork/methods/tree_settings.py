"""The keys that say how trees are grown."""

import math
from typing import ClassVar, Literal

from pydantic import Field

from stumpwork.engine.criteria import CRITERIA
from stumpwork.engine.growing import UNLIMITED, TreeParams
from stumpwork.features.dataset import Dataset
from stumpwork.methods.base import Method, Problem, invalid_spec
from stumpwork.specs import Count, Share


class TreeSettings(Method):
    reads_values: ClassVar[bool] = False

    max_depth: Count | None = Field(None, description="Splits from root to leaf. No limit if null.")
    max_leaf_nodes: int | None = Field(
        None, ge=2, le=32_768, description="Grow best split first, up to this many leaves."
    )
    min_samples_leaf: Count = Field(1, description="The fewest distinct rows in a leaf.")
    max_features: Count | Share | Literal["sqrt", "log2"] | None = Field(
        None, description="Columns tried at each split: a count, a share or a rule. All if null."
    )
    splitter: Literal["best", "random"] | None = Field(
        None,
        description="`random` tries one random cut of each column, which smooths an ensemble. If "
        "omitted, `best`; or in gradient boosting, picked with the size of the tree.",
    )
    criterion: Literal["gini", "entropy", "error", "squared_error"] | None = Field(
        None, description="What a split reduces. If omitted, `gini` or `squared_error` by task."
    )

    @property
    def implies_regression(self) -> bool:
        return self.criterion == "squared_error" or super().implies_regression

    def check(self, problem: Problem) -> None:
        target, n_features = problem.target, problem.n_features
        if self.criterion and (self.criterion == "squared_error") == bool(target.classes):
            raise invalid_spec(
                f"criterion {self.criterion!r} does not suit {target.task}. Omit it."
            )
        if isinstance(self.max_features, int) and self.max_features > n_features:
            raise invalid_spec(f"max_features is {self.max_features}; there are only {n_features}.")

    def tree_params(self, data: Dataset) -> TreeParams:
        """These settings as the engine takes them."""
        n_columns, rule = len(data.binned.bins.high), self.max_features
        if isinstance(rule, str):
            rule = int(math.sqrt(n_columns) if rule == "sqrt" else math.log2(n_columns))
        max_features = max(1, rule if isinstance(rule, int) else int((rule or 1.0) * n_columns))
        return TreeParams(
            criterion=CRITERIA[self.criterion or ("gini" if data.n_classes else "squared_error")],
            max_depth=self.max_depth or UNLIMITED,
            max_leaf_nodes=self.max_leaf_nodes or UNLIMITED,
            min_samples_leaf=self.min_samples_leaf or min(20, max(1, len(data.target) // 40)),
            max_features=max_features,
            shuffle_root=max_features < n_columns,
            random_cuts=self.splitter == "random",
        )


TREE_KEYS = [key for key in TreeSettings.model_fields if key not in Method.model_fields]
