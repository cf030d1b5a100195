"""The seam between learners and the processes that do their work."""

import mmap
import pickle
import time
import uuid
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Executor, Future, ThreadPoolExecutor, wait
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from stumpwork.execution.checkpoints import Checkpoints
from stumpwork.execution.progress import Progress

_ALIGNMENT = 64


@dataclass(frozen=True)
class Shared[Item]:
    """The key to an object whose arrays every process maps instead of copying."""

    path: Path
    extents: list[tuple[int, int]]  # of the pickled object, then of each of its arrays

    @classmethod
    def write(cls, path: Path, item: Item) -> Shared[Item]:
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
    """One job's use of this machine's process pool."""

    def __init__(
        self, executor: Executor, cores: int, scratch: Path, checkpoints: Checkpoints | None = None
    ) -> None:
        self.cores = cores  # for threads in this process
        self.pool_size = cores  # tasks that run at once
        self.started = time.monotonic()  # the job, as if its attempts had run back to back
        self.checkpoints = checkpoints or Checkpoints()
        self._executor = executor
        self._scratch = scratch
        self._unfinished: set[Future[Any]] = set()

    def share(self, item: object) -> object:
        """Put an item where the pool can reach it, and return its key."""
        return Shared.write(self._scratch / uuid.uuid4().hex, item)

    def threads_each(self, n_tasks: int) -> int:
        return max(1, self.cores // max(n_tasks, 1))

    def map[Result](
        self, task: Callable[..., Result], key: object, arguments: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Yield task(item, *each) in order, with a bounded number of results in hand.

        Each tuple ends with the task's Progress. The rest must determine the result, which is kept
        as a checkpoint under it.
        """
        window: deque[Future[Result]] = deque()
        for *given, progress in arguments:
            window.append(self._start(task, key, given, progress))
            while window and (len(window) > 4 * self.pool_size or window[0].done()):
                yield self._result(window.popleft())
        while window:
            yield self._result(window.popleft())

    def concurrently[Result](
        self, function: Callable[..., Result], *arguments: Iterable[Any]
    ) -> list[Result]:
        """Call a function on threads. For steps that wait on the pool or release the GIL."""
        with ThreadPoolExecutor(2 * max(self.cores, self.pool_size)) as threads:
            return list(threads.map(function, *arguments))

    def close(self) -> None:
        """Wait until none of this job's tasks is left on the pool."""
        wait(self._unfinished.copy())

    def _start[Result](
        self, task: Callable[..., Result], key: object, given: list[Any], progress: Progress
    ) -> Future[Result]:
        progress.advance(0)
        name = [task.__module__, task.__name__, *given]
        if (known := self.checkpoints.recall(name)) is not None:
            future: Future[Result] = Future()
            future.set_result(known)
            progress.advance()
            return future
        future = self._submit(task, key, given, progress)
        self._unfinished.add(future)
        future.add_done_callback(partial(self._finished, name))
        return future

    def _submit[Result](
        self, task: Callable[..., Result], key: Any, given: list[Any], progress: Progress
    ) -> Future[Result]:
        return self._executor.submit(_on_shared, task, key, [*given, progress])

    def _result[Result](self, future: Future[Result]) -> Result:
        return future.result()

    def _finished(self, name: list[Any], future: Future[Any]) -> None:
        self._unfinished.discard(future)
        if not future.cancelled() and future.exception() is None:
            self.checkpoints.keep(name, future.result())


class InlineCompute(Compute):
    """Does each task at once, in the caller's thread. For the steps of a task in the pool."""

    def __init__(self, cores: int = 1) -> None:
        super().__init__(Executor(), cores, Path())
        self.pool_size = 1

    def __reduce__(self) -> tuple[Any, ...]:
        return InlineCompute, ()

    def share(self, item: object) -> object:
        return item

    def threads_each(self, n_tasks: int) -> int:
        return self.cores

    def map[Result](
        self, task: Callable[..., Result], key: object, arguments: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        return (task(key, *each) for each in arguments)

    def concurrently[Result](
        self, function: Callable[..., Result], *arguments: Iterable[Any]
    ) -> list[Result]:
        return list(map(function, *arguments, strict=True))


def _on_shared[Result](
    task: Callable[..., Result], shared: Shared[Any], arguments: list[Any]
) -> Result:
    return task(shared.load(), *arguments)
