"""Run a job on threads of the caller's process, with no other process and no file."""

import threading
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from functools import cache
from pathlib import Path
from typing import Any

import scipy.linalg  # noqa: F401 (only a BLAS that is loaded can be limited)
from threadpoolctl import ThreadpoolController

from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress

_SECONDS_PER_WAIT = 0.1
# The BLAS limit is the whole process's, and one job can use every core.
_one_at_a_time = threading.Lock()
_native_pools = cache(ThreadpoolController)  # finding the libraries takes milliseconds


class ThreadCompute(Compute):
    """Tasks read the caller's own arrays, so sharing them copies nothing."""

    def share(self, item: object) -> object:
        return item

    def _submit[Result](
        self, task: Callable[..., Result], key: Any, given: list[Any], progress: Progress
    ) -> Future[Result]:
        return self._executor.submit(task, key, *given, progress)


def run_locally[Result](
    job: Callable[[Compute, Progress], Result], n_threads: int, time_limit: float | None = None
) -> Result:
    """Return job(compute, progress). A time limit or an interrupt stops all of its threads."""
    progress = Progress.in_memory()
    with (
        _one_at_a_time,
        warnings.catch_warnings(),  # tasks that change the filters at once can fail to restore them
        # As in the server's workers: a threaded BLAS rounds differently for each number of threads.
        _native_pools().limit(limits=1, user_api="blas"),
        ThreadPoolExecutor(n_threads) as pool,
        # On its own thread, so that this one hears Ctrl-C while the job waits for its tasks.
        ThreadPoolExecutor(1) as runner,
    ):
        try:
            future = runner.submit(job, ThreadCompute(pool, n_threads, Path()), progress)
            started = time.monotonic()
            # In short waits: once polars has its signal handler, Ctrl-C does not end an open one.
            while not wait([future], _SECONDS_PER_WAIT).done:
                if time_limit and time.monotonic() - started > time_limit:
                    raise TimeoutError(f"Training ran past its time_limit of {time_limit:g} s.")
            return future.result()
        finally:
            progress.stop()
