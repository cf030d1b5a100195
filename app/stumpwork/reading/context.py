"""What a sample of each column suggests, and what that settles for the other columns."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from stumpwork.reading import dates, numbers, typed
from stumpwork.reading.cells import ANSWERS, BOOLEANS, is_missing
from stumpwork.reading.options import CellOptions
from stumpwork.reading.table import ColumnType, DateOrder, Mark, Spelling

_USUAL = Spelling()
FEW_WORDS = 3
_SAMPLE_ROWS = 300
FEW_ROWS = 100  # up to here, plain Python is done with a column before polars has started


@dataclass
class Context:
    """What the rest of the file, and the user, say about reading a column."""

    sources: list[pl.Series]
    options: CellOptions
    place: Callable[[int], str]
    delimiter: str | None = None  # of a text file, where every number is as someone wrote it
    # The very cells that a column's spelling was settled on, so nothing they show can overrule it.
    same_cells: bool = False
    first_row: int = 0  # of a part, in the whole table
    to_predict: bool = False  # then a model has fixed the types, and nobody reads the counts
    units: Mapping[str, str] = field(default_factory=dict)  # that the file gives its columns

    @cached_property
    def decimals(self) -> set[Mark]:
        """The decimal marks that the file's columns show."""
        shown = {mark for sample in self._samples("number") for mark in typed.decimal_marks(sample)}
        return shown | {"." for source in self.sources if source.dtype.is_float()}

    @cached_property
    def date_orders(self) -> set[DateOrder]:
        return {order for each in self._samples("datetime") for order in typed.date_orders(each)}

    @cached_property
    def possible_decimals(self) -> set[str]:
        """Those, and the marks of numbers such as 1,234."""
        cells = (cell for sample in self._samples("number") for cell in sample)
        return {*self.decimals, *(cell[-4] for cell in cells if numbers.is_either_way(cell))}

    def _samples(self, kind: ColumnType) -> list[list[str]]:
        return [sample for sample, likely in self._typed_samples if likely == kind]

    @cached_property
    def _typed_samples(self) -> list[tuple[list[str], ColumnType | None]]:
        samples = [sample_of(source) for source in self.sources if source.dtype == pl.String]
        return [(sample, likely_type(sample)) for sample in samples]


def sample_of(text: pl.Series) -> list[str]:
    if len(text) > FEW_ROWS:
        text = text.drop_nulls().gather_every(text.count() // _SAMPLE_ROWS + 1)
    return [cell for cell in text.to_list() if cell is not None]


def likely_type(sample: list[str]) -> ColumnType | None:
    """The type worth trying on the whole column. None if the sample is all missing marks."""
    counts = Counter(sample)
    cells = [cell for cell in counts if not is_missing(cell, _USUAL)]
    words = {cell.casefold() for cell in cells}
    if not cells:
        return None
    if words <= ANSWERS.keys() and words & BOOLEANS.keys():
        return "boolean"

    n_cells = sum(counts[cell] for cell in cells)

    def share(some: Iterable[str]) -> float:
        return sum(counts[cell] for cell in some) / n_cells

    odd = [cell for cell in cells if not numbers.is_float(cell)]
    not_numbers = [cell for cell in odd if not numbers.take_apart(cell)]
    few_words = len(not_numbers) <= FEW_WORDS < len(cells) / 3
    if (share(not_numbers) <= 0.5 or few_words) and share(
        filter(dates.readings, not_numbers)
    ) < 0.5:
        return "number"
    return "datetime" if share(filter(dates.readings, odd)) >= 0.5 else "category"
