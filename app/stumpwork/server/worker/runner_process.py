"""The supervisor's handle on the runner: start it, call it, measure it and stop it."""

import multiprocessing
import signal
import time
from concurrent.futures import BrokenExecutor, Future
from contextlib import suppress
from typing import Any

import psutil

from stumpwork.server.worker.memory import private_bytes
from stumpwork.server.worker.processes import SIGNAL_EXIT_BASE, start_pool
lazy from stumpwork.server.worker import runner

# Training gives way to the API when both want a core.
_NICENESS = 5
_EXIT_CODE_SECONDS = 1.0


class RunnerProcess:
    """A child process that runs the functions of `runner`. Its pool exits when it does."""

    def __init__(self, settings: dict[str, Any]) -> None:
        self._executor = start_pool(1, settings["workers"], f"{__package__}.runner", _NICENESS)
        others = multiprocessing.active_children()
        self.ready = self.call("set_up", settings)
        started = [each for each in multiprocessing.active_children() if each not in others]
        if not started:
            raise BrokenExecutor("The runner ended as it began")
        self._process = started[0]

    def call(self, function: str, *arguments: object) -> Future[Any]:
        """Call a function by its name, so that this process need not import the training code."""
        try:
            return self._executor.submit(_call, function, *arguments)
        except BrokenExecutor as error:
            failed: Future[Any] = Future()
            failed.set_exception(error)
            return failed

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def memory(self) -> int:
        """Return the bytes that the runner and its pool use, not counting mapped files."""
        total = 0
        with suppress(psutil.NoSuchProcess):
            parent = psutil.Process(self._process.pid)
            for process in (parent, *parent.children()):
                total += private_bytes(process)
        return total

    def cause_of_death(self) -> str:
        # Not `join`: the executor's own thread may be the one that collects the exit code.
        deadline = time.monotonic() + _EXIT_CODE_SECONDS
        while self._process.exitcode is None and time.monotonic() < deadline:
            time.sleep(0.01)
        code = self._process.exitcode or 0
        with suppress(ValueError):
            killer = signal.Signals(-code if code < 0 else code - SIGNAL_EXIT_BASE)
            return f"A training process was killed by {killer.name}"
        return "A training process died"

    def request_stop(self) -> None:
        self._process.terminate()

    def kill(self) -> None:
        self._process.kill()
        self._executor.shutdown(cancel_futures=True)

    def close(self) -> None:
        self.call("shut_down")
        self._executor.shutdown()


def _call(function: str, *arguments: object) -> object:
    return getattr(runner, function)(*arguments)
