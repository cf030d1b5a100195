"""Child processes that stay warm, and that never outlive their parent."""

import importlib
import multiprocessing
import os
import signal
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any

import psutil

from stumpwork.server.startup import starting_up
from stumpwork.server.worker.memory import own_bytes

_RUNNER = "stumpwork.server.worker.runner"
# Training gives way to the API when both want a core.
_RUNNER_NICENESS = 5
_WATCH_SECONDS = 0.2
_BY_SIGNAL = 128  # as in shells, this plus a signal's number is an exit code

# In the runner: set by SIGTERM, which asks it to write a checkpoint and put its job down.
pausing = threading.Event()


class CrashError(BrokenExecutor):
    """The job lost processes on other machines. The message is the cause."""


class Runner:
    """The process that runs jobs, as its parent sees it. Its own pool follows it when it dies."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._executor = _start(1, settings["workers"], _RUNNER_NICENESS, _RUNNER)
        others = multiprocessing.active_children()
        self.warming = self.call("set_up", settings)
        started = [each for each in multiprocessing.active_children() if each not in others]
        if not started:
            raise BrokenExecutor("The runner ended as it began")
        self._process = started[0]

    def call(self, function: str, *arguments: object) -> Future[Any]:
        try:
            return self._executor.submit(_call, function, *arguments)
        except BrokenExecutor as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def memory(self) -> int:
        """Of it and its pool, less mapped files."""
        total = 0
        with suppress(psutil.NoSuchProcess):
            runner = psutil.Process(self._process.pid)
            for process in (runner, *runner.children()):
                total += own_bytes(process)
        return total

    def cause_of_death(self) -> str:
        # Not `join`: the executor's own thread may be the one that collects the exit code.
        deadline = time.monotonic() + 5 * _WATCH_SECONDS
        while self._process.exitcode is None and time.monotonic() < deadline:
            time.sleep(0.01)
        code = self._process.exitcode or 0
        with suppress(ValueError):
            killer = signal.Signals(-code if code < 0 else code - _BY_SIGNAL)
            return f"A training process was killed by {killer.name}"
        return "A training process died"

    def pause(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._executor.shutdown(cancel_futures=True)

    def close(self) -> None:
        self.call("shut_down")
        self._executor.shutdown()


def start_pool(cores: int) -> ProcessPoolExecutor:
    return _start(cores, cores, 0, "stumpwork.training.warm_up")


def _start(n_processes: int, cores: int, niceness: int, module: str) -> ProcessPoolExecutor:
    # Spawned, never forked: a fork copies locks that other threads may be holding.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(n_processes, context, _settle_in, (cores, niceness, module))


def _settle_in(cores: int, niceness: int, module: str) -> None:
    """The module comes last, since numpy and numba read these variables as they are imported."""
    os.environ["NUMBA_NUM_THREADS"] = str(cores)
    # OpenMP keeps each part of a loop on one thread. TBB, which numba prefers, moves them about.
    os.environ.setdefault("NUMBA_THREADING_LAYER_PRIORITY", "omp tbb workqueue")
    # Its idle threads spin just long enough to bridge two rounds. Longer, and on a busy machine
    # they hold the core that the thread they are waiting for needs.
    os.environ.setdefault("GOMP_SPINCOUNT", "10000")
    # A threaded BLAS rounds differently for each number of threads.
    for library in ("OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # For the pool: glibc is to keep freed arrays, since fresh pages cost more than filling them.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**25), MALLOC_TRIM_THRESHOLD_=str(2**27))
    if hasattr(os, "nice"):
        os.nice(niceness)
    # When memory runs out, Linux is to kill training and not the API or the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Ctrl-C and systemd signal the whole group. The parent decides what stops, and in what order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: pausing.set())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with starting_up():
        importlib.import_module(module)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def exit_when_a_child_dies(expected: threading.Event) -> None:
    """A process killed while sending a result leaves its executor waiting for the rest for ever."""
    children: set[BaseProcess] = set()
    while not expected.wait(_WATCH_SECONDS):
        children.update(multiprocessing.active_children())
        codes = [code for child in children if (code := child.exitcode) is not None]
        if codes and not expected.is_set():
            os._exit(_BY_SIGNAL - min(codes) if min(codes) < 0 else 1)


def _call(function: str, *arguments: object) -> object:
    """Call into the runner by name, so that its parent need not import the training code."""
    return getattr(importlib.import_module(_RUNNER), function)(*arguments)
