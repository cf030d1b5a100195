"""The options for reading a file, and the limits on its size."""

import codecs
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator
from pydantic_core import from_json

from stumpwork.errors import TooLargeError
from stumpwork.reading.table import ColumnType, DateOrder, Mark

FileFormat = Literal["delimited", "xlsx", "xls", "ods", "parquet", "json", "spss", "stata", "sas"]
Count = Annotated[int, Field(ge=0, le=1_000_000)]

SPACES = "spaces"
MAX_CLASSES = 65_000  # the engine numbers them in 16 bits
_ALWAYS_UNPACKED_BYTES, _MAX_COMPRESSION = 64 * 2**20, 200
_DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "bar": "|", " ": SPACES}


class CellOptions(BaseModel):
    """What the cells mean. These can also be changed after the upload."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    types: dict[str, ColumnType] = Field(
        {}, description="Types by column name. In a query, repeat `types=name:type`."
    )
    missing_values: list[str] = Field(
        [], description="More spellings of a missing value. In a correction, `[]` clears them."
    )
    decimal: Mark | None = Field(None, description="The decimal mark. The other marks thousands.")
    date_order: DateOrder | None = Field(None, description="The order of day, month and year.")
    two_digit_year_max: int | None = Field(
        None, ge=1100, le=9000, description="The last year that two digits can mean, such as 2030."
    )
    percent: Literal["number", "fraction"] | None = Field(
        None, description="Whether 12% is read as 12, the default, or as 0.12."
    )
    letter_case: Literal["merge", "keep"] | None = Field(
        None, description="Whether categories that differ only by case are one."
    )

    @field_validator("types", mode="before")
    @classmethod
    def _from_a_query(cls, value: object) -> object:
        if not isinstance(value, list) or not all(isinstance(each, str) for each in value):
            return value
        if len(value) == 1 and value[0].startswith("{"):
            return from_json(value[0])
        return {name: kind for name, _, kind in (each.rpartition(":") for each in value)}


class ReadOptions(CellOptions):
    """Each overrides a guess, or settles what the file leaves open."""

    format: FileFormat | None = Field(None, description="The format. `json` includes JSON Lines.")
    encoding: str | None = Field(None, description="For text: a name such as `cp1251`.")
    delimiter: str | None = Field(
        None, description="One character, or `comma`, `semicolon`, `tab`, `bar` or `spaces`."
    )
    sheet: str | None = Field(None, description="For a workbook: a name, or a number from 1.")
    skip_rows: Count | None = Field(None, description="Lines above the table.")
    header: bool | None = Field(None, description="Whether the table starts with column names.")
    second_row: Literal["names", "units", "data"] | None = Field(
        None, description="Under the header: more names to join to it, units to skip, or data."
    )
    skip_footer: Count | None = Field(
        None, description="Rows to leave off the end, such as totals."
    )
    ragged_rows: Literal["fill", "drop"] | None = Field(
        None, description="`fill` pads short rows with missing values; `drop` skips short and long."
    )
    index_column: Literal["keep", "drop"] | None = Field(
        None, description="What to do with a first column that has no name."
    )

    @field_validator("encoding")
    @classmethod
    def _is_a_text_encoding(cls, name: str | None) -> str | None:
        try:
            return (name and " ".encode(name) and codecs.lookup(name).name) or None
        except LookupError, ValueError:
            raise ValueError("not an encoding; try utf-8, utf-16, cp1252 or cp1251") from None

    @field_validator("delimiter")
    @classmethod
    def _is_one_character(cls, given: str | None) -> str | None:
        delimiter = given and _DELIMITERS.get(given, given)
        if delimiter not in (None, SPACES) and (len(delimiter or "") != 1 or delimiter in '"\r\n'):
            raise ValueError("give one character, or comma, semicolon, tab, bar or spaces")
        return delimiter


class Limits(BaseModel):
    """Size limits. Each is a setting: `max_rows` is STUMPWORK_MAX_ROWS."""

    max_upload_bytes: int = Field(8 * 2**30, gt=0)
    max_rows: int = Field(100_000_000, gt=0, lt=2**31)
    max_columns: int = Field(10_000, gt=0)
    max_cells: int = Field(500_000_000, gt=0)
    max_cell_length: int = Field(1_000_000, gt=0, le=100_000_000)
    max_json_depth: int = Field(16, gt=0, le=200)

    def check(self, limit: str, amount: int, what: str) -> None:
        if amount > (most := getattr(self, limit)):
            raise TooLargeError(
                "too_large",
                f"{what} is over the limit of {most:,}. Send less, or raise "
                f"STUMPWORK_{limit.upper()}.",
            )

    def check_unpacked(self, size: int, packed_size: int) -> None:
        self.check("max_upload_bytes", size, "The unpacked size in bytes")
        if size > max(_ALWAYS_UNPACKED_BYTES, _MAX_COMPRESSION * packed_size):
            raise TooLargeError(
                "too_large",
                f"The file unpacks to over {_MAX_COMPRESSION} times its size, which is the limit. "
                "If it is a real table, send it unpacked.",
            )

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        self.check("max_columns", n_columns, "The number of columns")
        self.check("max_rows", n_rows, "The number of rows")
        self.check("max_cells", n_rows * n_columns, "The number of cells")
