"""Child processes that stay warm, and that never outlive their parent."""

import importlib
import multiprocessing
import os
import signal
import threading
from concurrent.futures import ProcessPoolExecutor
from multiprocessing.process import BaseProcess

# Training gives way to the API when both want a core.
_RUNNER_NICENESS = 5
_WATCH_SECONDS = 0.2


def start_runner(cores: int) -> ProcessPoolExecutor:
    return _start(1, cores, _RUNNER_NICENESS)


def start_pool(cores: int) -> ProcessPoolExecutor:
    return _start(cores, cores, 0)


def _start(n_processes: int, cores: int, niceness: int) -> ProcessPoolExecutor:
    # Spawned, never forked: a fork copies locks that other threads may be holding.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(n_processes, context, _settle_in, (cores, niceness))


def _settle_in(cores: int, niceness: int) -> None:
    """Runs before numpy and numba are imported, which is when they read these variables."""
    os.environ["NUMBA_NUM_THREADS"] = str(cores)
    # A threaded BLAS rounds differently for each number of threads.
    for library in ("OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    if hasattr(os, "nice"):
        os.nice(niceness)
    # Ctrl-C reaches the whole process group. The parent decides what stops, and in what order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_exit_with_parent, daemon=True).start()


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
        if not all(child.is_alive() for child in children) and not expected.is_set():
            os._exit(1)


def run(function: str, *arguments: object) -> object:
    """Call into the runner by name, so that its parent need not import the training code."""
    return getattr(importlib.import_module("app.worker.runner"), function)(*arguments)
