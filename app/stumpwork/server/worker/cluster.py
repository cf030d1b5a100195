"""Run a job's tasks on a Dask cluster, in place of this machine's pool."""

import pickle
import tempfile
import threading
import uuid
from collections.abc import Callable
from concurrent.futures import CancelledError, Future, wait
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import Any

from distributed import Client, KilledWorker, get_worker
from threadpoolctl import threadpool_limits

from stumpwork.errors import InvalidInputError
from stumpwork.execution.checkpoints import Checkpoints, code_digest
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress, StoppedError
from stumpwork.server.worker.processes import CrashError

_CONNECT_SECONDS = 30
_POLL_SECONDS = 0.2


class ClusterCompute(Compute):
    """Each job has a client of its own, so that its tasks and data go when it ends or is killed."""

    def __init__(
        self, address: str, cores: int, progress: Progress, checkpoints: Checkpoints
    ) -> None:
        self._progress = progress
        self._client = _connect(address)
        super().__init__(self._client.get_executor(pure=False), cores, Path(), checkpoints)
        self.pool_size = max(1, sum(self._client.nthreads().values()))

    def share(self, item: object) -> object:
        # A task and not `scatter`: the scheduler can run it again if every holder dies.
        unpack = partial(pickle.loads, pickle.dumps(item, protocol=5))
        return self._client.submit(unpack, key=f"table-{uuid.uuid4().hex}")

    def threads_each(self, n_tasks: int) -> int:
        return 1

    def close(self) -> None:
        self._client.close()

    def _submit[Result](
        self, task: Callable[..., Result], key: Any, given: list[Any], progress: Progress
    ) -> Future[Result]:
        # Bound in a partial, since Dask would take the arguments' tuples apart.
        future = self._executor.submit(partial(_run, code_digest(), task, given), key)
        future.add_done_callback(partial(_advance_progress, progress))
        return future

    def _result[Result](self, future: Future[Result]) -> Result:
        while not future.done():
            wait([future], _POLL_SECONDS)
            self._progress.advance(0)
            if self._client.status != "running":
                raise CrashError("The Dask scheduler was lost")
        try:
            return future.result()
        except KilledWorker:
            raise CrashError("One of its tasks kept killing Dask workers") from None
        except CancelledError:
            raise CrashError("The Dask scheduler dropped its tasks") from None


def _connect(address: str) -> Any:
    client: Any = None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        client.wait_for_workers(1, _CONNECT_SECONDS)
    except OSError as error:
        if client is not None:
            client.close()
        raise InvalidInputError(
            "cluster_unavailable",
            f"The Dask cluster had no scheduler or no worker for {_CONNECT_SECONDS} s. Start it, "
            "or unset STUMPWORK_DASK_SCHEDULER, and submit the job again.",
        ) from error
    return client


def _advance_progress(progress: Progress, future: Future[Any]) -> None:
    if not future.cancelled() and future.exception() is None:
        with suppress(StoppedError):
            progress.advance()


def _run[Result](
    digest: str, task: Callable[..., Result], given: list[Any], item: object
) -> Result:
    """Run one task on a Dask worker, and stop it if its job is cancelled."""
    if digest != code_digest():
        raise InvalidInputError(
            "cluster_mismatch",
            "A Dask worker has another version of Stumpwork, which could give another model. "
            "Install the same version on every machine.",
        )
    _use_one_blas_thread()
    worker, finished = get_worker(), threading.Event()
    state = worker.state.tasks[worker.get_current_task()]
    with tempfile.TemporaryDirectory() as folder:
        progress = Progress.create(Path(folder))
        progress.advance(0)

        def stop_when_cancelled() -> None:
            # Dask cannot interrupt a running task: it only notes that nobody wants the result.
            while not finished.wait(_POLL_SECONDS):
                if state.state == "cancelled":
                    progress.stop()

        threading.Thread(target=stop_when_cancelled, daemon=True).start()
        try:
            return task(item, *given, progress)
        finally:
            finished.set()


@cache
def _use_one_blas_thread() -> None:
    """Limit BLAS to one thread: it rounds differently for each number of threads."""
    import scipy.linalg  # noqa: F401 (only loaded libraries can be limited)

    threadpool_limits(1, "blas")
