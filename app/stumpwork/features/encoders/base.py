"""`Encoder`, which turns one column into one or more columns of numbers, and its registry."""

import math
from abc import abstractmethod
from collections.abc import Iterable, Sequence
from typing import Annotated, Any, ClassVar

import polars as pl
from pydantic import BaseModel, BeforeValidator, Field, SerializeAsAny, computed_field

from stumpwork.engine.arrays import Floats, Rows
from stumpwork.reading.cells import Cell, Label, UnreadableError
from stumpwork.reading.profile import as_text
from stumpwork.reading.table import Column, ColumnType, Spelling

ENCODERS: dict[str, type[Encoder]] = {}


class Encoder(BaseModel):
    """Gives each cell one number, NaN if it is missing, and one more for each of its `parts`.

    Defining a subclass registers it. Its fields are what it learns, and a model file stores them.
    """

    kind: ClassVar[str]  # its name in a model file
    types: ClassVar[tuple[ColumnType, ...]]
    priority: ClassVar[int] = 0  # of the encoders that take a column, the highest gets it
    is_categorical: ClassVar[bool] = False  # whether its first output is a category code

    name: str
    type: ColumnType
    spelling: Spelling = Field(default_factory=Spelling)
    had_missing: bool = False

    @classmethod
    def __pydantic_init_subclass__(cls, **keys: Any) -> None:
        if ENCODERS.setdefault(cls.kind, cls) is not cls:
            raise TypeError(f"{cls.__name__} needs a kind of its own: {cls.kind!r} is taken.")

    @computed_field  # type: ignore[prop-decorator]
    @property
    def encoder(self) -> str:
        return self.kind

    @classmethod
    def takes(cls, column: Column) -> bool:
        return column.type in cls.types

    def fit(self, series: pl.Series, target: Floats, n_classes: int) -> None:
        """Set its fields from the training rows. n_classes is 0 for regression."""

    @abstractmethod
    def encode_cell(self, cell: Cell) -> float:
        """A cell's first output. Raises UnreadableError."""

    def encode(self, series: pl.Series, rows: Rows | None = None) -> Floats:
        """The first output for a column, or some of its rows. Each distinct cell is read once."""
        series = rows_of(series, rows)
        if series.dtype.is_temporal():
            series = as_text(series)
        distinct = series.unique(maintain_order=True)
        encoded = []
        for cell in distinct:
            try:
                encoded.append(self.encode_cell(cell))
            except UnreadableError as error:
                at = int((series == cell).arg_true()[0])
                raise error.refusal(
                    at if rows is None else int(rows[at]), self.name, cell
                ) from None
        return series.replace_strict(distinct, encoded, return_dtype=pl.Float64).to_numpy()

    @property
    def parts(self) -> Sequence[str]:
        """The names of its outputs after the first."""
        return ()

    def encode_part(self, part: str, values: Floats, cells: Iterable[Cell]) -> Floats:
        """A finite number or NaN for each row, from its first output or its cell as it was sent."""
        raise NotImplementedError

    @property
    def n_categories(self) -> int:
        return 0

    @property
    def takes_plain_numbers(self) -> bool:
        """Whether a number's first output is itself, so that callers may skip `encode_cell`."""
        return False

    @property
    def is_time(self) -> bool:
        return False

    def usual_range(self) -> tuple[float, float]:
        """A prediction warns of a first output outside this range."""
        return -math.inf, math.inf

    def decode(self, value: float) -> Label:
        """A first output as people would write it."""
        return value

    def describe_split(self, threshold: float) -> str:
        """The test `first output <= threshold`, in words."""
        return f"<= {threshold:.15g}"

    def can_describe(self, thresholds: Floats) -> bool:
        """Whether `describe_split` works for all of these, which may come from anyone's file."""
        return True


def fit_column(column: Column, series: pl.Series, target: Floats, n_classes: int) -> Encoder:
    """Choose a column's encoder and fit it. series and target hold the training rows."""
    takers = (each for each in ENCODERS.values() if each.takes(column))
    encoder = max(takers, key=lambda each: each.priority)(
        name=column.name, type=column.type, spelling=column.spelling, had_missing=series.has_nulls()
    )
    encoder.fit(series, target, n_classes)
    return encoder


def _load(stored: object) -> object:
    if not isinstance(stored, dict):
        return stored
    # Files that name no encoder have one for each type of column, with text as categories.
    by_type = "category" if stored.get("type") == "text" else stored.get("type")
    if (encoder := ENCODERS.get(str(stored.get("encoder", by_type)))) is None:
        raise ValueError("unknown encoder")
    return encoder.model_validate(stored)


# For a pydantic field that holds any registered encoder.
AnyEncoder = Annotated[SerializeAsAny[Encoder], BeforeValidator(_load)]


def rows_of(series: pl.Series, rows: Rows | None) -> pl.Series:
    """Some rows, in ascending order, or all if None. All the rows are not copied."""
    return series if rows is None or len(rows) == len(series) else series.gather(rows)
