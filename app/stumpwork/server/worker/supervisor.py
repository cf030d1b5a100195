"""Claim jobs one at a time, hold their leases, and keep them within their limits.

The supervisor does no training, so it can share the API's process. Its runner is a child that
gives each job every core, through threads or through its own pool.
"""

import logging
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, wait
from functools import partial
from typing import Any

from sqlalchemy.orm import Session

from stumpwork.server.housekeeping import remove_working_files
from stumpwork.server.logs import fields
from stumpwork.server.resources import Resources
from stumpwork.server.storage import queue
from stumpwork.server.storage.failures import is_disk_full, is_outage, outage_cause
from stumpwork.server.storage.queue import Claim
from stumpwork.server.worker.processes import CrashError
from stumpwork.server.worker.runner_process import RunnerProcess

_POLL_SECONDS = 0.1
# Not more often: each check takes a core from the job, whose threads then all wait.
_MONITOR_SECONDS = 0.3
_IDLE_SECONDS = 0.25
_RETRY_SECONDS = 1.0
# How long a runner has to stop a job by itself before it is killed and must be started again.
_GRACE_SECONDS = 1.0
# How long it has to write a checkpoint when the service is stopping.
_CHECKPOINT_SECONDS = 5.0
# A pause before cleaning up, which would compete for the GIL with answering the job's waiters.
_ANSWER_SECONDS = 0.005

# Records what became of a job that did not end by itself.
WriteOutcome = Callable[[Session, Claim], object]

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._settings = resources.settings
        self._stopping = resources.stopping
        self._runner: RunnerProcess | None = None
        self.ready = threading.Event()

    def run(self) -> None:
        """Work until the process is stopping. A running job then goes back to the queue."""
        while not self._stopping.is_set():
            try:
                if runner := self._ensure_runner():
                    self._run_next_job(runner)
            except Exception as error:
                _log_error(error)
                self._stopping.wait(_RETRY_SECONDS)
        if self._runner is not None:
            self._runner.close()

    def _ensure_runner(self) -> RunnerProcess | None:
        """Return a ready runner, starting one if need be, or None if it did not start.

        This comes before a job is claimed, so a slow start does not count against a time limit.
        """
        if self._runner is not None and self._runner.is_alive():
            return self._runner
        self._kill_runner()
        logger.info("Starting the engine. Its first start after an install compiles it.")
        runner = self._runner = RunnerProcess(self._settings.model_dump())
        while not wait([runner.ready], _POLL_SECONDS).done and not self._stopping.is_set():
            pass
        if not runner.ready.done() or (error := runner.ready.exception()):
            self._kill_runner()
            if not self._stopping.wait(_RETRY_SECONDS):
                logger.error("The engine did not start; trying again: %r", error)
            return None
        self.ready.set()
        logger.info("The engine is ready, with %d processes.", self._settings.workers)
        return runner

    def _run_next_job(self, runner: RunnerProcess) -> None:
        self._resources.job_submitted.clear()
        settings = self._settings
        claim = queue.claim_next(self._database, settings.lease_seconds, settings.max_crashes)
        if claim is None:
            self._resources.job_submitted.wait(_IDLE_SECONDS)
            return
        logger.info("Job started.", extra=fields(job_id=claim.job_id, attempt=claim.attempt))
        running = runner.call("run_job", claim)
        running.add_done_callback(lambda _: self._resources.announce_job_ended())
        try:
            self._record(claim, self._monitor(runner, claim, running))
        finally:
            if not wait([running], _GRACE_SECONDS).done or running.exception():
                self._kill_runner()
        self._stopping.wait(_ANSWER_SECONDS)
        remove_working_files(self._resources)
        self._database.erase_deleted()

    def _monitor(self, runner: RunnerProcess, claim: Claim, running: Future[Any]) -> WriteOutcome:
        """Return when the job ends, breaks a limit, or is no longer this worker's."""
        started = renewed = time.monotonic()
        seconds_run = claim.seconds_run
        while not wait([running], _MONITOR_SECONDS).done:
            seconds_run = claim.seconds_run + time.monotonic() - started
            if self._stopping.is_set():
                runner.request_stop()
                wait([running], _CHECKPOINT_SECONDS)
                break
            if exceeded := self._exceeded_limit(runner, claim, seconds_run):
                logger.info("Job failed.", extra=fields(job_id=claim.job_id, code=exceeded[0]))
                return partial(queue.fail, code=exceeded[0], detail=exceeded[1])
            is_due = time.monotonic() - renewed > min(self._settings.lease_seconds / 5, 1)
            renewed = time.monotonic() if is_due else renewed
            if not self._heartbeat(claim, seconds_run if is_due else None):
                break
        if self._stopping.is_set() or not running.done() or not (error := running.exception()):
            return partial(queue.release, seconds_run=seconds_run)
        cause = str(error) if isinstance(error, CrashError) else runner.cause_of_death()
        logger.error("Job cut short.", extra=fields(job_id=claim.job_id, cause=cause))
        return partial(queue.crash, cause=cause, max_crashes=self._settings.max_crashes)

    def _exceeded_limit(
        self, runner: RunnerProcess, claim: Claim, seconds_run: float
    ) -> tuple[str, str] | None:
        """Return the error code and message if the job is over its time or memory limit."""
        limits = {
            "its time_limit": claim.time_limit,
            "STUMPWORK_MAX_JOB_SECONDS": self._settings.max_job_seconds,
        }
        for name, limit in limits.items():
            if limit is not None and seconds_run > limit:
                return "time_limit_exceeded", (
                    f"The job ran for longer than {name} of {limit:g} s. Raise that, or ask for "
                    "fewer or smaller trees."
                )
        if runner.memory() > self._settings.max_job_bytes:
            runner.kill()
            return "out_of_memory", (
                f"The job needed more than its {self._settings.max_job_bytes / 2**20:,.0f} MiB of "
                "memory. Use fewer rows, members or leaves, or raise STUMPWORK_MAX_JOB_BYTES."
            )
        return None

    def _heartbeat(self, claim: Claim, seconds_run: float | None) -> bool:
        """Return whether the claim still holds, and renew its lease if `seconds_run` is given.

        While the database is down the claim is taken to hold, so that the job runs on.
        """
        try:
            with self._database.transaction() as session:
                if seconds_run is None:
                    return queue.is_held(session, claim)
                lease_until = self._database.clock() + self._settings.lease_seconds
                return queue.write(session, claim, lease_until=lease_until, seconds_run=seconds_run)
        except Exception as error:
            if seconds_run is not None:
                _log_error(error)
            return True

    def _record(self, claim: Claim, write_outcome: WriteOutcome) -> None:
        """Write the outcome if the claim still holds, as it does not once a job has ended."""
        while True:
            try:
                with self._database.transaction() as session:
                    if queue.is_held(session, claim):
                        write_outcome(session, claim)
                return
            except Exception as error:
                if not is_outage(error) or self._stopping.wait(_RETRY_SECONDS):
                    raise

    def _kill_runner(self) -> None:
        self.ready.clear()
        if self._runner is not None:
            self._runner.kill()
        self._runner = None


def _log_error(error: Exception) -> None:
    if is_outage(error) or is_disk_full(error):
        logger.warning("The worker has to wait: %s", outage_cause(error))
    else:
        logger.error("The worker hit a fault, and will go on.", exc_info=error)
