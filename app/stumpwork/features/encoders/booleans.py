"""Booleans, as 0 and 1."""

import math

from stumpwork.features.encoders.base import Encoder
from stumpwork.reading.cells import Cell, to_boolean


class BooleanEncoder(Encoder):
    kind = "boolean"
    types = ("boolean",)

    def encode_cell(self, cell: Cell) -> float:
        value = to_boolean(cell, self.spelling)
        return math.nan if value is None else float(value)

    def decode(self, value: float) -> bool:
        return bool(value)

    def describe_split(self, threshold: float) -> str:
        return "is false"
