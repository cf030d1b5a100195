"""What a loss provides. The defaults suit a regression loss with no link function."""

import math
from typing import ClassVar, Literal, NamedTuple

import numpy as np

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.specs import Task

type Link = Literal["identity", "log", "logit"]

OBJECTIVES: dict[str, type[Objective]] = {}

# On a log scale, a longer step comes from a hessian near zero and not from evidence.
_MAX_LOG_STEP = 30.0


class _Parameters(NamedTuple):
    n_outputs: int = 1  # raw scores for each row
    parameter: float = 0.5  # the loss's own, such as the level of a quantile


class Objective(_Parameters):
    """A loss of gradient boosting. It is a tuple, so that kernels can take it.

    numba compiles the last four methods, which may not allocate. They work on one chunk of rows:
    `raw` and `predicted` have shape (n_outputs, n_rows), `at` is the chunk, and the other arrays
    hold that chunk alone. The arrays to write may be longer than the chunk.
    """

    task: ClassVar[Task] = "regression"
    link: ClassVar[Link] = "identity"

    def __init_subclass__(cls, name: str | None = None) -> None:
        """Register the subclass under name, which is the spec's `loss`."""
        if name is not None:
            OBJECTIVES[name] = cls

    @classmethod
    def create(cls, n_classes: int, parameter: float) -> Objective:
        return cls(1, parameter)

    @classmethod
    def check_target(cls, name: str, target: Floats) -> None:
        """Raise InvalidInputError if the target has values that the loss cannot take."""

    def start_scores(self, target: Floats, weight: Floats) -> Floats:
        """The constant raw scores of least loss, shape (n_outputs,)."""
        return np.array([target[0] + np.average(target - target[0], weights=weight)])

    def derivative_bounds(self, loss: float, error: float, target: float) -> tuple[float, float]:
        """Ceilings on the mean absolute gradient and the mean hessian, from the means given.

        Histograms sum integers, and these set the scale at which no sum overflows.
        """
        return math.sqrt(error), 1.0

    def typical_hessian(self, start_scores: Floats) -> float:
        """One row's hessian, for penalties that are stated in rows."""
        return 1.0

    def leaf_values(
        self, newton: Floats, leaves: Rows, rows: Rows, raw: Floats, target: Floats, weight: Floats
    ) -> Floats:
        """Each leaf's step, from its Newton step or from the `rows` that `leaves` puts in it."""
        if self.link == "identity":
            return newton
        # np.clip takes several times as long on so few.
        steps: Floats = np.minimum(np.maximum(newton, -_MAX_LOG_STEP), _MAX_LOG_STEP)
        return steps

    def predict(self, raw: Floats, predicted: Floats, at: slice, spare: Floats) -> None:
        """Write the inverse of the link. With no link, the two arrays are one."""

    def losses(self, predicted: Floats, at: slice, target: Floats, losses: Floats) -> None:
        """Write each row's loss."""
        raise NotImplementedError

    def errors(self, raw: Floats, predicted: Floats, at: slice, target: Floats, to: Floats) -> None:
        """Write each row's squared error, or for classes whether it is a mistake."""
        values = predicted[0, at]
        for i in range(len(target)):
            to[i] = (target[i] - values[i]) ** 2

    def derivatives(
        self, output: int, predicted: Floats, target: Floats, gradients: Floats, hessians: Floats
    ) -> None:
        """Write each row's negative gradient and its hessian. `predicted` is this output's."""
        raise NotImplementedError
