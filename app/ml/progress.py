"""A job's progress, and the signal that stops it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from app.ml.arrays import Array

_CELLS = 2**18


class StoppedError(Exception):
    """The job was told to stop."""


@dataclass(frozen=True)
class Span:
    """A share of a job's progress, which any of its processes can fill or divide further.

    Progress is a mapped file of cells, each marked once, so it never moves back and needs no
    lock. One more cell at the end tells every process to stop.
    """

    path: Path
    start: int = 0
    end: int = _CELLS

    @classmethod
    def create(cls, folder: Path) -> "Span":
        path = folder / "progress"
        path.write_bytes(bytes(_CELLS + 1))
        return cls(path)

    @cached_property
    def _cells(self) -> Array:
        return np.asarray(np.memmap(self.path, np.uint8, "r+"))

    def __reduce__(self) -> tuple[Any, ...]:
        return Span, (self.path, self.start, self.end)

    def split(self, costs: Sequence[float]) -> list["Span"]:
        shares = np.cumsum([0, *costs]) / (sum(costs) or 1)
        edges = (self.start + shares * (self.end - self.start)).round().astype(int).tolist()
        return [Span(self.path, edges[i], edges[i + 1]) for i in range(len(costs))]

    @property
    def is_stopped(self) -> bool:
        return bool(self._cells[-1])

    def advance(self, fraction: float = 1.0) -> None:
        """Mark progress. This is also where work notices that it has been stopped."""
        if self.is_stopped:
            raise StoppedError
        self._cells[self.start : self.start + round(fraction * (self.end - self.start))] = 1

    def fraction(self) -> float:
        return int(np.count_nonzero(self._cells[self.start : self.end])) / (self.end - self.start)

    def stop(self) -> None:
        self._cells[-1] = 1
