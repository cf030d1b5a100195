"""A job's progress, and the signal that stops it."""

import math
import mmap
import time
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import numpy as np

_CELLS = 2**15
# Each mapping holds a file open, so all the shares in one process use the same mapping.
_mappings: WeakValueDictionary[Path, mmap.mmap] = WeakValueDictionary()


class StoppedError(Exception):
    """The job was told to stop."""


class OutOfTimeError(Exception):
    """A deadline has passed. The rest of the job goes on."""


@dataclass(frozen=True)
class Progress:
    """A share of a job's progress, which any of its processes can fill or divide further.

    Progress is a mapped file of cells, each marked once, so it never moves back and needs no
    lock. One more cell at the end tells every process to stop.
    """

    path: Path
    start: int = 0
    end: int = _CELLS
    deadline: float = math.inf  # by time.monotonic, which a machine's processes share

    @classmethod
    def create(cls, folder: Path) -> Progress:
        path = folder / "progress"
        path.write_bytes(bytes(_CELLS + 1))
        _mappings.pop(path, None)  # of an earlier file by this name
        return cls(path)

    @classmethod
    def in_memory(cls) -> Progress:
        """A Progress for the threads of one process. Its shares must not outlive it."""
        progress = cls(Path(uuid.uuid4().hex))
        vars(progress)["_cells"] = _mappings[progress.path] = mmap.mmap(-1, _CELLS + 1)
        return progress

    @cached_property
    def _cells(self) -> mmap.mmap:
        if (cells := _mappings.get(self.path)) is None:
            with self.path.open("r+b") as file:
                cells = _mappings[self.path] = mmap.mmap(file.fileno(), 0)
        return cells

    def __reduce__(self) -> tuple[Any, ...]:
        return Progress, (self.path, self.start, self.end, self.deadline)

    def split(self, costs: Sequence[float]) -> list[Progress]:
        shares = np.cumsum([0, *costs]) / (sum(costs) or 1)
        edges = (self.start + shares * (self.end - self.start)).round().astype(int).tolist()
        return [Progress(self.path, start, end, self.deadline) for start, end in pairwise(edges)]

    @property
    def is_stopped(self) -> bool:
        return bool(self._cells[-1])

    def advance(self, fraction: float = 1.0) -> None:
        """Mark progress. This is also where work notices that it has been stopped."""
        if self.is_stopped:
            raise StoppedError
        if time.monotonic() > self.deadline:
            raise OutOfTimeError
        n_marked = round(fraction * (self.end - self.start))
        self._cells[self.start : self.start + n_marked] = b"\1" * n_marked

    def fraction(self) -> float:
        return self._cells[self.start : self.end].count(1) / (self.end - self.start)

    def stop(self) -> None:
        self._cells[-1] = 1
