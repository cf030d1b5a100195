"""Evidence from samples of all of a file's columns, such as its decimal mark and date order."""

from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import polars as pl

from stumpwork.reading import dates, numbers, parsing
from stumpwork.reading.cells import ANSWERS, BOOLEANS, is_missing
from stumpwork.reading.options import CellOptions
from stumpwork.reading.table import ColumnType, DateOrder, Mark

FEW_WORDS = 3
_SAMPLE_ROWS = 300
FEW_ROWS = 100  # up to here, plain Python is faster than a call to polars


@dataclass
class Context:
    """The options, and what the other columns show, for typing one column."""

    sources: list[pl.Series]
    options: CellOptions
    place: Callable[[int], str]
    delimiter: str | None = None  # of a text file, where every number is as someone wrote it
    # Whether the spelling was inferred from these same cells, which then cannot overrule it.
    same_cells: bool = False
    first_row: int = 0  # of a chunk, in the whole table
    to_predict: bool = False  # then a model has fixed the types, and nobody reads the counts
    units: Mapping[str, str] = field(default_factory=dict)  # that the file gives its columns

    @cached_property
    def decimals(self) -> set[Mark]:
        """Return the decimal marks that the file's numbers prove."""
        shown = {
            mark for sample in self._samples("number") for mark in parsing.decimal_marks(sample)
        }
        return shown | {"." for source in self.sources if source.dtype.is_float()}

    @cached_property
    def date_orders(self) -> set[DateOrder]:
        return {order for each in self._samples("datetime") for order in parsing.date_orders(each)}

    @cached_property
    def possible_decimals(self) -> set[str]:
        """Return the proven decimal marks, and the marks of ambiguous numbers such as 1,234."""
        cells = (cell for sample in self._samples("number") for cell in sample)
        return {*self.decimals, *(cell[-4] for cell in cells if numbers.is_ambiguous(cell))}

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
    """Guess the type to try on the whole column. None if the sample is all missing."""
    counts = Counter(sample)
    cells = [cell for cell in counts if not is_missing(cell)]
    words = {cell.casefold() for cell in cells}
    if not cells:
        return None
    if words <= ANSWERS.keys() and words & BOOLEANS.keys():
        return "boolean"

    n_cells = sum(counts[cell] for cell in cells)

    def share(some: Iterable[str]) -> float:
        return sum(counts[cell] for cell in some) / n_cells

    odd = [cell for cell in cells if not numbers.is_float(cell)]
    not_numbers = [cell for cell in odd if not numbers.split_number(cell)]
    few_words = len(not_numbers) <= FEW_WORDS < len(cells) / 3
    may_be_numbers = share(not_numbers) <= 0.5 or few_words
    if may_be_numbers and share(filter(dates.readings, not_numbers)) < 0.5:
        return "number"
    return "datetime" if share(filter(dates.readings, odd)) >= 0.5 else "category"
