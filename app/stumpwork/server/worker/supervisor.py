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
from stumpwork.server.worker.processes import CrashError, Runner

_POLL_SECONDS = 0.1
# Each look takes a core from the job, whose threads then all wait.
_WATCH_SECONDS = 0.3
_IDLE_SECONDS = 0.25
_RETRY_SECONDS = 1.0
# How long a runner has to stop by itself, and stay warm, before it is killed.
_GRACE_SECONDS = 1.0
_PAUSE_SECONDS = 5.0
# Whoever waits for a job is answered first: tidying would compete with that for the interpreter.
_ANSWER_SECONDS = 0.005

# What to record about a job that did not end by itself.
Verdict = Callable[[Session, Claim], object]

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._settings = resources.settings
        self._stopping = resources.stopping
        self._runner: Runner | None = None
        self.ready = threading.Event()

    def run(self) -> None:
        """Work until the process is stopping. A running job then goes back to the queue."""
        while not self._stopping.is_set():
            try:
                if runner := self._warm_runner():
                    self._take_a_job(runner)
            except Exception as error:
                _log_trouble(error)
                self._stopping.wait(_RETRY_SECONDS)
        if self._runner is not None:
            self._runner.close()

    def _warm_runner(self) -> Runner | None:
        """No job is claimed until there is one, so a slow start costs no job its time."""
        if self._runner is not None and self._runner.is_alive():
            return self._runner
        self._kill_runner()
        logger.info("Starting the engine. Its first start after an install compiles it.")
        runner = self._runner = Runner(self._settings.model_dump())
        while not wait([runner.warming], _POLL_SECONDS).done and not self._stopping.is_set():
            pass
        if not runner.warming.done() or (error := runner.warming.exception()):
            self._kill_runner()
            if not self._stopping.wait(_RETRY_SECONDS):
                logger.error("The engine did not start; trying again: %r", error)
            return None
        self.ready.set()
        logger.info("The engine is ready, with %d processes.", self._settings.workers)
        return runner

    def _take_a_job(self, runner: Runner) -> None:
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
            self._record(claim, self._watch(runner, claim, running))
        finally:
            if not wait([running], _GRACE_SECONDS).done or running.exception():
                self._kill_runner()
        self._stopping.wait(_ANSWER_SECONDS)
        remove_working_files(self._resources)
        self._database.erase_deleted()

    def _watch(self, runner: Runner, claim: Claim, running: Future[Any]) -> Verdict:
        """Return when the job ends, breaks a limit, or is no longer this worker's."""
        started = renewed = time.monotonic()
        seconds_run = claim.seconds_run
        while not wait([running], _WATCH_SECONDS).done:
            seconds_run = claim.seconds_run + time.monotonic() - started
            if self._stopping.is_set():
                runner.pause()
                wait([running], _PAUSE_SECONDS)
                break
            if breach := self._breach(runner, claim, seconds_run):
                logger.info("Job failed.", extra=fields(job_id=claim.job_id, code=breach[0]))
                return partial(queue.fail, code=breach[0], detail=breach[1])
            is_due = time.monotonic() - renewed > min(self._settings.lease_seconds / 5, 1)
            renewed = time.monotonic() if is_due else renewed
            if not self._still_holds(claim, seconds_run if is_due else None):
                break
        if self._stopping.is_set() or not running.done() or not (error := running.exception()):
            return partial(queue.release, seconds_run=seconds_run)
        cause = str(error) if isinstance(error, CrashError) else runner.cause_of_death()
        logger.error("Job cut short.", extra=fields(job_id=claim.job_id, cause=cause))
        return partial(queue.crash, cause=cause, max_crashes=self._settings.max_crashes)

    def _breach(self, runner: Runner, claim: Claim, seconds_run: float) -> tuple[str, str] | None:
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

    def _still_holds(self, claim: Claim, seconds_run: float | None) -> bool:
        """Renews the lease if given the time so far. With the database down, the job runs on."""
        try:
            with self._database.transaction() as session:
                if seconds_run is None:
                    return queue.is_held(session, claim)
                lease_until = self._database.clock() + self._settings.lease_seconds
                return queue.write(session, claim, lease_until=lease_until, seconds_run=seconds_run)
        except Exception as error:
            if seconds_run is not None:
                _log_trouble(error)
            return True

    def _record(self, claim: Claim, verdict: Verdict) -> None:
        """A job that has ended is no longer held, so for most jobs this writes nothing."""
        while True:
            try:
                with self._database.transaction() as session:
                    if queue.is_held(session, claim):
                        verdict(session, claim)
                return
            except Exception as error:
                if not is_outage(error) or self._stopping.wait(_RETRY_SECONDS):
                    raise

    def _kill_runner(self) -> None:
        self.ready.clear()
        if self._runner is not None:
            self._runner.kill()
        self._runner = None


def _log_trouble(error: Exception) -> None:
    if is_outage(error) or is_disk_full(error):
        logger.warning("The worker has to wait: %s", outage_cause(error))
    else:
        logger.error("The worker hit a fault, and will go on.", exc_info=error)
