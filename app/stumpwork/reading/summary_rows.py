"""Find rows of sums, means and the like at the end of a table, by their arithmetic.

A cell that equals the sum or the mean of those above it is evidence, and the more so the less
likely a cell of data was to land there. So is a label where the column has none like it.
"""

import math
from collections import Counter
from dataclasses import dataclass
from decimal import Decimal
from functools import cached_property
from typing import NamedTuple

import numpy as np
import polars as pl

from stumpwork.reading import numbers, parsing
from stumpwork.reading.cell_kinds import Kind, kind_of
from stumpwork.reading.cells import cell_text, column_text
from stumpwork.reading.grid import Grid
from stumpwork.reading.table import Mark

# Thresholds on the chance that data would look so: to drop rows, to raise an error, and to warn.
SURE, LIKELY, POSSIBLE = 1e-6, 1e-4, 5e-2
_MAX_ROWS, _MAX_COLUMNS, _COLUMNS_SEEN, _SAMPLE_ROWS = 8, 12, 200, 40
_MISMATCH = 4.0  # the penalty for each cell of a row that is neither a sum nor a mean
_ONE_MEAN = 2e-5  # never sure on its own, since gaps in data are filled with means too
_MANY_ROWS = 1_000  # enough to tell a mean or a correlation roughly
_CORRELATED = 0.98
_ODD_LABEL = 0.25
_NEAR = 0.15  # to a mean, in standard deviations


class Summary(NamedTuple):
    first_row: int
    chance: float
    subtotals: tuple[int, ...] = ()


@dataclass
class _Numbers:
    """A column's numbers, with NaN for any other cell."""

    values: np.ndarray
    first_candidate: int

    @cached_property
    def _above(self) -> tuple[float, int]:
        values = self.values[: self.first_candidate]
        present = np.isfinite(values)
        return float(values.sum(where=present)), int(np.count_nonzero(present))

    def sum_and_mean(self, end: int) -> tuple[float, float]:
        more = [each for each in self.values[self.first_candidate : end] if math.isfinite(each)]
        total, count = self._above[0] + sum(more), self._above[1] + len(more)
        return (total, total / count) if count > 1 else (math.nan, math.nan)

    def body(self, end: int) -> np.ndarray:
        values = self.values[:end]
        return np.extract(np.isfinite(values), values)

    def tolerance(self, row: int) -> float:
        """Return a cell's rounding error: half of the last digit that it shows."""
        value = float(self.values[row])
        n_decimals = max(-int(Decimal(repr(value)).normalize().as_tuple().exponent), 0)
        return max(0.5 * 10.0**-n_decimals, 1e-9 * abs(value))

    def equals(self, row: int, *statistics: float) -> bool:
        return any(abs(self.values[row] - each) <= self.tolerance(row) for each in statistics)

    def chance(self, row: int, end: int) -> float:
        """Estimate the chance that data would have this value, from its nearest neighbours."""
        distances = np.abs(self.body(end) - self.values[row])
        k = min(3, len(distances))
        nearest = np.partition(distances, k - 1)[:k]
        if not self.values[row] or not nearest.min():
            return 1.0
        return min(2 * k / len(distances) * self.tolerance(row) / float(nearest.max()), 1.0)

    def is_statistic(self, row: int, end: int) -> bool:
        body = self.body(end)
        if len(body) < 2:
            return False
        spread = (body.std(), body.std(ddof=1), body.var(), body.var(ddof=1))
        ranks = np.percentile(body, [0, 25, 50, 75, 100])
        return self.equals(row, *self.sum_and_mean(end), *spread, *ranks, len(body), end)


def find_summary(grid: Grid, max_rows: int = _MAX_ROWS) -> Summary | None:
    """Find the last rows that are most likely to be totals, means or other statistics."""
    n_rows = len(grid.columns[0])
    if n_rows < 3 or len(grid.columns) < 2:
        return None
    with np.errstate(all="ignore"):
        table = _SummaryFinder(grid.names, grid.columns[:_COLUMNS_SEEN], max(n_rows - max_rows, 2))
        found = (each for mark in table.decimals() if (each := table.summary(mark)))
        return min(found, key=lambda each: each.chance, default=None)


def starts_with_totals(grid: Grid) -> bool:
    """Whether a short table's first row sums the others, as in official statistics."""
    n_rows = len(grid.columns[0])
    if n_rows > 5 * _MANY_ROWS:
        return False
    columns = [each.reverse() for each in grid.columns[:_MAX_COLUMNS]]
    found = find_summary(Grid(grid.names, columns, str), max_rows=1)
    return found is not None and found.chance < LIKELY


class _SummaryFinder:
    def __init__(self, names: list[str], columns: list[pl.Series], first_candidate: int) -> None:
        self._names = names
        self._columns, self._first, self._n_rows = columns, first_candidate, len(columns[0])
        sampled = np.arange(0, first_candidate, first_candidate // _SAMPLE_ROWS + 1)
        self._samples = [[*map(cell_text, each.gather(sampled))] for each in columns]
        self._tails = [[*map(cell_text, each.slice(first_candidate))] for each in columns]
        self._kinds = [Counter(map(kind_of, filter(None, each))) for each in self._samples]
        self._numeric = [at for at, each in enumerate(self._kinds) if _mostly(each, "number")]
        self._candidates = [*filter(self._may_be_summary, range(first_candidate, self._n_rows))]
        self._numbers: list[_Numbers] = []

    def decimals(self) -> list[Mark]:
        """Return the decimal marks to try: both, if the cells leave it open."""
        if not self._candidates:
            return []
        judged = self._numeric[:_MAX_COLUMNS]
        cells = {cell for at in judged for cell in self._samples[at] + self._tails[at]}
        if not any("," in cell or numbers.is_ambiguous(cell) for cell in cells):
            return ["."]
        return sorted(parsing.decimal_marks(cells)) or [".", ","]

    def summary(self, decimal: Mark) -> Summary | None:
        # Columns that the last rows leave empty say nothing.
        judged = sorted(self._numeric, key=lambda at: self._tails[at].count(""))[:_MAX_COLUMNS]
        if self._first > 5 * _MANY_ROWS and not self._passes_a_sample(judged, decimal):
            return None
        self._numbers = [
            _Numbers(_parsed(self._columns[at], decimal), self._first) for at in judged
        ]
        found = [each for end in self._candidates if (each := self._block(end))]
        for threshold in (SURE, LIKELY):
            for each in found:
                if each.chance < threshold:
                    return each
        last = self._n_rows - 1
        if last in self._candidates:
            others = (self._grand_total, self._rough_sums, self._rough_means)
            found += filter(None, (find(last) for find in others))
        return min(found, key=lambda each: each.chance, default=None)

    def _passes_a_sample(self, judged: list[int], decimal: Mark) -> bool:
        """Whether a sample allows a summary row. If not, a long table need not be added up."""
        sampled = np.random.default_rng(0).integers(self._first, size=_MANY_ROWS)
        rows = np.append(sampled, self._candidates)
        cells = np.array([_parsed(self._columns[at].gather(rows), decimal) for at in judged]).T
        sample, last = np.ma.masked_invalid(cells[: len(sampled)]), cells[len(sampled) :]
        are_far = np.abs(last) > 2 * np.abs(sample).max(axis=0)
        are_central = np.abs(last - sample.mean(axis=0)) <= sample.std(axis=0) / 4
        n_filled = np.isfinite(last).sum(axis=1)
        return bool(are_far.any() or (2 * are_central.sum(axis=1) > n_filled).any())

    def _block(self, end: int) -> Summary | None:
        """Return the rows from `end` on as a summary, if they are statistics of those above."""
        rows = range(end, self._n_rows)
        chances = {row: self._chance(row, end) for row in rows if row in self._candidates}
        # Rows that match in the same way, as an experiment's centre points do, count once.
        distinct = {
            tuple(
                each.values[row]
                for each in self._filled(row)
                if each.equals(row, *each.sum_and_mean(end))
            ): row
            for row in chances
        }
        chance = math.prod(chances[row] for row in distinct.values() if chances[row] < POSSIBLE)
        if chance >= POSSIBLE or not self._is_explained(end, end):
            return None
        if all(self._is_explained(row, end) for row in rows[1:]):
            return Summary(end, chance)
        # What stands below the totals may be data.
        return Summary(end, SURE) if chances[end] < SURE else None

    def _chance(self, row: int, end: int) -> float:
        """Estimate the chance that a row of data would match the sums or means as this one does."""
        filled = self._filled(row)
        sums, means = [], []
        for column in filled:
            total, mean = column.sum_and_mean(end)
            if column.equals(row, total):
                sums.append(column)
            elif column.equals(row, mean):
                means.append(column)
        n_others = len(filled) - len(sums) - len(means)
        if len(means) <= n_others and len(sums) * 3 < max(n_others, 1):
            return 1.0
        chance = (
            math.prod(column.chance(row, end) for column in _independent(sums, end))
            * math.prod(
                max(column.chance(row, end), _ONE_MEAN) for column in _independent(means, end)
            )
            * _MISMATCH**n_others
        )
        if chance >= 1:
            return 1.0
        label_chance = self._label_chance(row, end)
        chance *= label_chance
        if sums:
            return chance
        # Much data lies near the mean, and some is put there: by design, or to fill its gaps.
        if chance >= LIKELY:
            return 1.0
        if label_chance < _ODD_LABEL:
            return chance
        return max(chance, LIKELY if n_others else 0 if self._label(row) else SURE)

    def _is_explained(self, row: int, end: int) -> bool:
        if row not in self._candidates:
            return False
        filled = self._filled(row)
        n_matches = sum(each.is_statistic(row, end) and each.values[row] != 0 for each in filled)
        return bool(2 * n_matches > len(filled)) or self._chance(row, end) < POSSIBLE

    def _grand_total(self, last: int) -> Summary | None:
        """Detect a grand total above which each group has a subtotal: it is half of the sum."""
        halved = [
            each
            for each in self._filled(last)
            if each.values[last] and each.equals(last, each.sum_and_mean(last)[0] / 2)
        ]
        if not halved:
            return None
        rows = np.nan_to_num(np.column_stack([each.values[:last] for each in halved]))
        tolerances = [each.tolerance(last) for each in halved]
        subtotals, running, start = [], np.zeros(len(halved)), 0
        for at, row in enumerate(rows):
            if at > start and row.any() and (abs(row - running) <= tolerances).all():
                subtotals.append(at)
                running, start = np.zeros(len(halved)), at + 1
            else:
                running = running + row
        if start != last or len(subtotals) < 2:
            return None
        each_row = math.prod(each.chance(last, last) for each in _independent(halved, last))
        return Summary(last, each_row ** len(subtotals), tuple(subtotals))

    def _rough_sums(self, last: int) -> Summary | None:
        """Detect a total that dwarfs every row but does not add up, as after rounding."""
        filled = self._filled(last)
        shares = [
            share
            for each in filled
            if (share := each.values[last] / np.float64(each.sum_and_mean(last)[0])) > 0.4
            and abs(each.values[last]) > 2 * np.abs(each.body(last)).max()
        ]
        if 2 * len(shares) <= len(filled) or last < 4:
            return None
        is_close = all(abs(share - 1) < 0.01 for share in shares)
        is_sorted = any((np.diff(each.body(last)) >= 0).all() for each in filled)
        is_likely = self._label_chance(last, last) < _ODD_LABEL or (is_close and not is_sorted)
        return Summary(last, SURE if is_likely else LIKELY)

    def _rough_means(self, last: int) -> Summary | None:
        """Detect a mean that is only near that of the rows, as over groups of unequal sizes."""
        filled = _independent(self._filled(last), last)
        bodies = [(each.values[last], each.body(last)) for each in filled]
        label = self._label(last)
        if not label or not all(
            len(rest) and rest.min() < cell < rest.max() for cell, rest in bodies
        ):
            return None
        # A pivot table's margins share a name. In a square table, so do the other rows and columns.
        is_margin = label == self._names[-1] and len(self._names) - 1 in self._numeric
        if bodies and is_margin and self._label(last - 1) not in self._names:
            return Summary(last, 0)
        chance = math.prod(abs(cell - rest.mean()) / rest.std() for cell, rest in bodies)
        is_central = len(bodies) > 2 and chance < min(10 * LIKELY, _NEAR ** len(bodies))
        return Summary(last, LIKELY) if is_central else None

    def _label(self, row: int) -> str:
        cells = (tail[row - self._first] for tail in self._tails if row >= self._first)
        return next((cell for cell in cells if kind_of(cell) == "word"), "")

    def _filled(self, row: int) -> list[_Numbers]:
        return [each for each in self._numbers if math.isfinite(each.values[row])]

    def _may_be_summary(self, row: int) -> bool:
        """Rule out a row that has a date among dates, or only words that the data has too."""
        seen = []
        for kinds, sample, tail in zip(self._kinds, self._samples, self._tails, strict=True):
            cell = tail[row - self._first]
            if _mostly(kinds, "date") and kind_of(cell) == "date":
                return False
            if _mostly(kinds, "word"):
                seen.append(cell in sample)
            elif kind_of(cell) == "word" or (not cell and "" not in sample):
                seen.append(False)
        return bool(self._numeric) and not (seen and all(seen))

    def _label_chance(self, row: int, end: int) -> float:
        """Estimate the chance that data would have a word or gap that is new to its column."""
        chances = [1.0]
        for at, column in enumerate(self._columns):
            cell = self._tails[at][row - self._first]
            sample = self._samples[at] + self._tails[at][: end - self._first]
            if cell in sample or (cell and kind_of(cell) != "word"):
                continue
            if not (column_text(column.slice(0, end)) == cell).any():
                alike = Counter(each for each in sample if cell and kind_of(each) == "word")
                n_single = sum(count == 1 for count in alike.values())
                chances.append((n_single + 1) / (len(sample) + 1))
        return min(chances)


def _independent(columns: list[_Numbers], end: int) -> list[_Numbers]:
    """Drop columns that correlate with an earlier one, since they add no evidence."""
    if len(columns) < 2:
        return columns
    rows = slice(0, end, end // _MANY_ROWS + 1)
    cells = np.nan_to_num([each.values[rows] for each in columns])
    is_constant = np.ptp(cells, axis=1) == 0
    alike = (np.abs(np.corrcoef(cells)) > _CORRELATED) | np.outer(is_constant, is_constant)
    return [each for at, each in enumerate(columns) if not alike[at, :at].any()]


def _mostly(kinds: Counter[Kind | None], kind: Kind) -> bool:
    return 2 * kinds[kind] > kinds.total() - kinds[None]


def _parsed(column: pl.Series, decimal: Mark) -> np.ndarray:
    """Parse numbers quickly and loosely, ignoring everything but digits and signs."""
    values = column.cast(pl.Float64, strict=False)
    if column.dtype == pl.String and (decimal == "," or values.null_count() > column.null_count()):
        digits = (
            column.str.replace(r"^[^0-9]*[(\u2212\u2013]", "-")
            .str.replace(r"^[^0-9]*\pL{4}.*|\[.*", "")
            .str.replace_all(f"[^0-9{decimal}-]", "")
        )
        odd = digits.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
        values = odd if decimal == "," else values.fill_null(odd)
    return values.to_numpy()
