"""Start the processes that train. They are reused from job to job, and exit with their parent."""

import importlib
import multiprocessing
import os
import signal
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from contextlib import suppress
from multiprocessing.process import BaseProcess
from pathlib import Path

from stumpwork.server.startup import starting_up

SIGNAL_EXIT_BASE = 128  # as in shells, the exit code after signal n is this plus n
_POLL_SECONDS = 0.2

# Set by SIGTERM. The runner then writes a checkpoint and returns its job to the queue.
stop_requested = threading.Event()


class CrashError(BrokenExecutor):
    """The job lost processes on other machines. The message is the cause."""


def start_pool(
    n_processes: int, n_threads: int, preload: str, niceness: int = 0
) -> ProcessPoolExecutor:
    """Return a pool whose processes each import the module `preload` before their first task."""
    # Spawned, never forked: a fork copies locks that other threads may be holding.
    context = multiprocessing.get_context("spawn")
    return ProcessPoolExecutor(n_processes, context, _initialize, (n_threads, preload, niceness))


def _initialize(n_threads: int, preload: str, niceness: int) -> None:
    # numpy and numba read these variables as they are imported, so `preload` comes last.
    os.environ["NUMBA_NUM_THREADS"] = str(n_threads)
    # A threaded BLAS rounds differently for each number of threads.
    for library in ("OPENBLAS", "MKL"):
        os.environ[f"{library}_NUM_THREADS"] = "1"
    # In this process's children, glibc keeps freed arrays: new pages cost more than filling them.
    os.environ.update(MALLOC_MMAP_THRESHOLD_=str(2**25), MALLOC_TRIM_THRESHOLD_=str(2**27))
    if hasattr(os, "nice"):
        os.nice(niceness)
    # When memory runs out, Linux should kill training and not the API or the database.
    with suppress(OSError):
        Path("/proc/self/oom_score_adj").write_text("1000")
    # Ctrl-C and systemd signal the whole group. The parent decides what stops, and in what order.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, lambda *_: stop_requested.set())
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    with starting_up():
        importlib.import_module(preload)


def _exit_with_parent() -> None:
    parent = multiprocessing.parent_process()
    assert parent is not None
    parent.join()
    os._exit(1)


def exit_when_a_child_dies(shutting_down: threading.Event) -> None:
    """Exit this process as soon as a child does, with the signal that killed it in the exit code.

    An executor cannot be left to notice: if a child is killed while it sends a result, the
    executor waits for the rest for ever.
    """
    children: set[BaseProcess] = set()
    while not shutting_down.wait(_POLL_SECONDS):
        children.update(multiprocessing.active_children())
        codes = [code for child in children if (code := child.exitcode) is not None]
        if codes and not shutting_down.is_set():
            os._exit(SIGNAL_EXIT_BASE - min(codes) if min(codes) < 0 else 1)
