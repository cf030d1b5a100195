"""The seam between learners and the processes that do their work."""

import mmap
import pickle
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Generic, TypeVar

import numpy as np

from app.ml.arrays import Array

Item = TypeVar("Item")
Result = TypeVar("Result")

_CELLS = 2**18
_ALIGNMENT = 64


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

    def advance(self, fraction: float = 1.0) -> None:
        """Mark progress. This is also where work notices that it has been stopped."""
        if self._cells[-1]:
            raise StoppedError
        self._cells[self.start : self.start + round(fraction * (self.end - self.start))] = 1

    def fraction(self) -> float:
        return int(np.count_nonzero(self._cells[self.start : self.end])) / (self.end - self.start)

    def stop(self) -> None:
        self._cells[-1] = 1


@dataclass(frozen=True)
class Shared(Generic[Item]):
    """The key to an object whose arrays every process maps instead of copying."""

    path: Path
    extents: list[tuple[int, int]]  # of the pickled object, then of each of its arrays

    @classmethod
    def write(cls, path: Path, item: Item) -> "Shared[Item]":
        arrays: list[pickle.PickleBuffer] = []
        pickled = pickle.dumps(item, protocol=5, buffer_callback=arrays.append)
        extents = []
        with path.open("wb") as file:
            for part in (memoryview(pickled), *(array.raw() for array in arrays)):
                file.write(bytes(-file.tell() % _ALIGNMENT))
                extents.append((file.tell(), file.tell() + file.write(part)))
        return cls(path, extents)

    def load(self) -> Item:
        with self.path.open("rb") as file:
            # Copy-on-write: numba would compile every kernel again for read-only arrays.
            mapped = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY))
        pickled, *arrays = (mapped[start:end] for start, end in self.extents)
        loaded: Item = pickle.loads(pickled, buffers=arrays)
        return loaded


class Compute:
    """One job's use of the process pool."""

    def __init__(self, executor: Executor, cores: int, scratch: Path) -> None:
        self.cores = cores
        self._executor = executor
        self._scratch = scratch
        self._unfinished: set[Future[Any]] = set()

    def share(self, item: Item) -> Shared[Item]:
        return Shared.write(self._scratch / uuid.uuid4().hex, item)

    def map(self, tasks: Iterable[Callable[[], Result]]) -> Iterator[Result]:
        """Run tasks on the pool and yield results in order, with a bounded number in hand."""
        window: deque[Future[Result]] = deque()
        for task in tasks:
            future = self._executor.submit(task)
            self._unfinished.add(future)
            future.add_done_callback(self._unfinished.discard)
            window.append(future)
            if len(window) > 4 * self.cores:
                yield window.popleft().result()
        while window:
            yield window.popleft().result()

    def concurrently(
        self, function: Callable[..., Result], *arguments: Iterable[Any]
    ) -> list[Result]:
        """Call a function on threads. For steps that wait on the pool or release the GIL."""
        with ThreadPoolExecutor(2 * self.cores) as threads:
            return list(threads.map(function, *arguments))

    def drain(self) -> None:
        """Wait until none of this job's tasks is left on the pool."""
        wait(self._unfinished.copy())
