"""The data, the compute and the splitter that every fit in a job shares."""

import threading
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from stumpwork.engine.arrays import Floats
from stumpwork.execution.compute import Compute, InlineCompute
from stumpwork.features.dataset import Dataset
from stumpwork.model_selection.splits import Splitter

_sharing = threading.Lock()


@dataclass(frozen=True)
class TrainingContext:
    data: Dataset
    compute: Compute
    splitter: Splitter
    n_splits: int
    calibrate: bool
    n_parallel: int = 1  # fits that run at once, and so share the cores
    _shared: list[object] = field(default_factory=list)  # one key, for this and its copies

    def map[Result](
        self, task: Callable[..., Result], arguments: Iterable[tuple[Any, ...]]
    ) -> Iterator[Result]:
        """Call task(context, *each) in the pool's processes, which all map one copy of the data.

        The context that a task gets does any further tasks in that task's process.
        """
        with _sharing:
            if not self._shared:
                inline = replace(self, compute=InlineCompute(), n_parallel=1, _shared=[])
                self._shared.append(self.compute.share(inline))
        return self.compute.map(task, self._shared[0], arguments)

    def run[Result](self, task: Callable[..., Result], *arguments: Any) -> Result:
        return next(self.map(task, [arguments]))

    def threads_each(self, n_tasks: int) -> int:
        return self.compute.threads_each(n_tasks * self.n_parallel)

    def shared_by(self, n_fits: int) -> TrainingContext:
        """A copy for one of several fits that run at once."""
        return replace(self, n_parallel=self.n_parallel * n_fits)

    def weighted(self, weight: Floats, threads: int = 1) -> TrainingContext:
        """A copy for a base learner: these row weights, no pool and no calibration."""
        data = replace(self.data, weight=weight, fit_weight=weight)
        return TrainingContext(data, InlineCompute(threads), self.splitter, self.n_splits, False)
