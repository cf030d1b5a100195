"""What tuning and the final fit need to know of a boosting method."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

from pydantic import Field

from stumpwork.engine.arrays import Rows
from stumpwork.execution.progress import Progress
from stumpwork.methods.boosting.booster import Booster
from stumpwork.methods.tree_settings import TreeSettings
from stumpwork.model_selection.context import TrainingContext
from stumpwork.predictors.ensemble import Ensemble
from stumpwork.specs import MAX_ESTIMATORS

UNTUNED_ROUNDS = 100


def rounds_field(max_tuned: int, more: str = "") -> Any:
    return Field(
        None,
        ge=1,
        le=MAX_ESTIMATORS,
        description=f"Rounds. If omitted, validation picks up to {max_tuned:,}; with no "
        f"validation, {UNTUNED_ROUNDS}.{more}",
    )


class BoostingSettings(TreeSettings):
    horizon_growth: ClassVar[int]  # in tuning, each run of a candidate is this many times the last

    early_stopping: bool | None = Field(
        None,
        description="Keep only the rounds that lower the validation loss. If omitted, that is "
        "done when `n_estimators` is omitted too.",
    )
    n_estimators: int | None = None

    @abstractmethod
    def default_rounds(self, is_tuned: bool) -> int: ...

    @abstractmethod
    def with_defaults(self, n_classes: int) -> Self:
        """Fill in the keys, other than the rounds, that validation has not."""

    @abstractmethod
    def candidates(self, n_rows: int, n_classes: int, is_forecast: bool) -> list[Self]:
        """The specs that validation chooses among, smallest trees first."""

    @abstractmethod
    def start(
        self,
        context: TrainingContext,
        rows: Rows,
        threads: int,
        progress: Progress,
        earlier: Ensemble | None = None,
        diagnose: bool = False,
    ) -> Booster:
        """Begin a run of a `settled` spec. With diagnose, each round fills in `diagnostics`."""

    @property
    def tree_size_is_open(self) -> bool:
        return self.max_depth is None and self.max_leaf_nodes is None and not self.members

    @property
    def stops_early(self) -> bool:
        return self.n_estimators is None if self.early_stopping is None else self.early_stopping

    @property
    def max_leaves(self) -> int:
        return min(self.max_leaf_nodes or 2**31, 1 << min(self.max_depth or 31, 31))

    def planned_size(self, is_validated: bool) -> int:
        is_tuned = is_validated and self.early_stopping is not False
        return self.n_estimators or self.default_rounds(is_tuned)

    def settled(self, n_classes: int) -> Self:
        """A copy with every key filled in."""
        n_rounds = self.planned_size(is_validated=False)
        return self.with_defaults(n_classes).changed(n_estimators=n_rounds, early_stopping=False)

    def filled(self, **keys: Any) -> Self:
        """A copy with these values for the keys that are None."""
        return self.changed(**{key: v for key, v in keys.items() if getattr(self, key) is None})
