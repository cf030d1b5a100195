"""One decision tree: bagging with a single member, which gets every row."""

from typing import ClassVar, Literal

import numpy as np
from pydantic import Field

from stumpwork.engine.arrays import Ints
from stumpwork.methods.bagging.members import Bagged
from stumpwork.methods.registry import TrainingSpec, register


class Tree(Bagged):
    """One decision tree, as a baseline."""

    is_single_tree: ClassVar[bool] = True

    method: Literal["tree"] = Field(description="One decision tree.")

    def sample_counts(self, member: int, n_rows: int) -> Ints:
        return np.ones(n_rows, np.int64)


@register
class TreeSpec(TrainingSpec, Tree):
    """Train one decision tree."""
