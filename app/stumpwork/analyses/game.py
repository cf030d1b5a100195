"""The zero-sum game behind boosting: one player weights the rows, the other picks a hypothesis.

A linear program solves the game on a few rows and hypotheses. Each side then answers the other's
mix from its whole range, and those answers join the program, until neither can do better. At every
step the two mixes bound the value of the whole game, so stopping early still proves something.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
lazy from scipy.optimize import linprog

from stumpwork.engine.arrays import Floats, Ints, Mask
from stumpwork.execution.progress import Progress

TOLERANCE = 1e-7
# The solver's effort, in cells of all its programs together, and in cells of one.
_EFFORT, _MAX_PROGRAM = 12_000_000, 700_000
_MAX_STEPS = 400
_ROWS_PER_STEP = 100
_WARM_UP_ROUNDS, _WARM_UP_CELLS = 2_000, 300_000_000
_MAX_KEPT_CELLS = 500_000_000


class Hypotheses(Protocol):
    n_rows: int
    n_cells: int  # the cost of one call below

    def best_against(self, distribution: Floats, limit: int) -> Mask:
        """The mistakes of up to `most` good hypotheses, a row each, the very best first."""


@dataclass
class Bounds:
    """Bounds on the game's value: the best hypothesis's error under the worst distribution."""

    distribution: Floats
    at_least: float = 0.0  # every hypothesis errs this much under `distribution`
    at_most: float = 1.0  # some mix of hypotheses errs no more than this on any row

    @property
    def meet(self) -> bool:
        return self.at_most - self.at_least <= TOLERANCE

    def note_distribution(self, distribution: Floats, best_error: float) -> None:
        if best_error > self.at_least:
            self.distribution, self.at_least = distribution, best_error

    def note_mix(self, errors_by_row: Floats) -> None:
        self.at_most = min(self.at_most, float(errors_by_row.max()))


def solve(hypotheses: Hypotheses, progress: Progress) -> Bounds:
    warming, solving = progress.split([1, 4])
    bounds = Bounds(np.full(hypotheses.n_rows, 1 / hypotheses.n_rows))
    mistakes, hardness = _boost(hypotheses, bounds, warming)
    rows = np.argsort(-hardness, kind="stable")[: 3 * _ROWS_PER_STEP]
    effort = 0
    for step in range(_MAX_STEPS):
        size = len(mistakes) * len(rows)
        effort += size
        too_large = size > _MAX_PROGRAM or mistakes.size > _MAX_KEPT_CELLS
        if bounds.meet or effort > _EFFORT or too_large:
            break
        solving.advance(max(effort / _EFFORT, step / _MAX_STEPS))
        program = _solve_program(mistakes[:, rows])
        if program is None:
            break
        weights, mix, value = program
        distribution = np.bincount(rows, weights, hypotheses.n_rows).astype(np.float64)
        answers = hypotheses.best_against(distribution, _ROWS_PER_STEP)
        errors = answers[:, rows] @ weights
        bounds.note_distribution(distribution, float(errors[0]))
        errors_by_row = np.zeros(hypotheses.n_rows)
        for index in np.flatnonzero(mix):
            errors_by_row += mix[index] * mistakes[index]
        bounds.note_mix(errors_by_row)

        worst: Ints = np.argsort(-errors_by_row, kind="stable")[:_ROWS_PER_STEP]
        rows = np.union1d(rows, worst[errors_by_row[worst] > value + TOLERANCE / 10])
        mistakes = np.vstack([mistakes, answers[errors < value - TOLERANCE / 10]])
    return bounds


def _boost(hypotheses: Hypotheses, bounds: Bounds, progress: Progress) -> tuple[Mask, Floats]:
    """A cheap first pass, and on a large table the source of the bounds: AdaBoost with small steps.

    Returns the hypotheses that it leaned on most, and how hard it found each row.
    """
    n_rounds = max(
        20, min(_WARM_UP_ROUNDS, _WARM_UP_CELLS // hypotheses.n_cells, 10 * hypotheses.n_rows)
    )
    wrong, hardness = np.zeros(hypotheses.n_rows), np.zeros(hypotheses.n_rows)
    votes: dict[bytes, float] = {}
    total = 0.0
    for number in range(n_rounds):
        progress.advance(number / n_rounds)
        distribution = np.exp(wrong - wrong.max())
        distribution /= distribution.sum()
        mistaken = hypotheses.best_against(distribution, 1)[0]
        error = float(distribution @ mistaken)
        bounds.note_distribution(distribution, error)
        # The step aims at the best value proved so far, as in Ratsch and Warmuth's AdaBoost*.
        aim = min(max(bounds.at_least, error) + 0.3 / (number + 1) ** 0.5, 0.999)
        vote = np.log(aim / (1 - aim) * (1 - error) / error) if 0 < error < aim else 1.0
        key = np.packbits(mistaken).tobytes()
        votes[key] = votes.get(key, 0.0) + vote
        wrong += vote * mistaken
        hardness += (number + 1) * distribution
        total += vote
        bounds.note_mix(wrong / total)
        if bounds.meet:
            break
    hardness /= hardness.sum()
    bounds.note_distribution(hardness, float(hardness @ hypotheses.best_against(hardness, 1)[0]))
    heaviest = sorted(votes, key=votes.__getitem__, reverse=True)[: 3 * _ROWS_PER_STEP]
    packed = np.array([np.frombuffer(key, np.uint8) for key in heaviest])
    return np.unpackbits(packed, axis=1, count=hypotheses.n_rows).astype(bool), hardness


def _solve_program(mistakes: Mask) -> tuple[Floats, Floats, float] | None:
    """Return the worst distribution, the best mix (the program's dual), and the value."""
    n_hypotheses, n_rows = mistakes.shape
    solved = linprog(
        np.r_[np.zeros(n_rows), -1.0],
        A_ub=np.hstack([-1.0 * mistakes, np.ones((n_hypotheses, 1))]),
        b_ub=np.zeros(n_hypotheses),
        A_eq=np.r_[np.ones(n_rows), 0.0][None],
        b_eq=[1.0],
        bounds=[(0, None)] * n_rows + [(None, None)],
        options={"presolve": False},
    )
    if not solved.success:
        return None
    weights, mix = np.maximum(solved.x[:-1], 0), np.maximum(-solved.ineqlin.marginals, 0)
    return weights / weights.sum(), mix / mix.sum(), float(solved.x[-1])
