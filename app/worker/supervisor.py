"""Claim jobs one at a time, hold their leases, and watch the process that runs them.

The supervisor does no training, so it can share the API's process. Its runner is a child that
gives each job every core, through threads or through its own pool.
"""

import logging
import os
import shutil
import threading
import time
from concurrent.futures import BrokenExecutor, Future, ProcessPoolExecutor, wait
from contextlib import suppress
from typing import Any

import psutil
from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError

from app.resources import Resources
from app.storage import queue
from app.storage.queue import Claim
from app.storage.tables import JobRow
from app.worker import processes

_POLL_SECONDS = 0.1
_RETRY_SECONDS = 2.0
# How long a runner has to stop by itself, and stay warm, before it is killed.
_GRACE_SECONDS = 1.0

logger = logging.getLogger(__name__)


class Supervisor:
    def __init__(self, resources: Resources) -> None:
        self._resources = resources
        self._database = resources.database
        self._settings = resources.settings
        self._runner: ProcessPoolExecutor | None = None
        self._runner_id: Future[int] | None = None
        self._stopping = threading.Event()
        self.ready = threading.Event()

    def run(self) -> None:
        """Work until `stop` is called."""
        try:
            self._warm_up()
            while not self._stopping.is_set():
                try:
                    self._take_a_job()
                except SQLAlchemyError as error:
                    logger.error("The database failed; trying again: %s", error)
                    self._stopping.wait(_RETRY_SECONDS)
        finally:
            self._close_runner()

    def stop(self) -> None:
        """A running job goes back to the queue."""
        self._stopping.set()
        self._resources.job_submitted.set()

    def _warm_up(self) -> None:
        logger.info("Starting the engine. Its first start after an install compiles it.")
        warming = self._submit("warm_up")
        while not wait([warming], _POLL_SECONDS).done:
            if self._stopping.is_set():
                return self._kill_runner()
        if error := warming.exception():
            logger.error("The engine did not start; each job will try again: %r", error)
            return self._kill_runner()
        self.ready.set()
        logger.info("The engine is ready, with %d processes.", self._settings.workers)
        return None

    def _take_a_job(self) -> None:
        self._resources.job_submitted.clear()
        claim = queue.claim_next(self._database, self._settings.lease_seconds)
        if claim is None:
            self._resources.job_submitted.wait(_POLL_SECONDS)
            return
        logger.info("Job %s started.", claim.job_id)
        running = self._submit("run_job", claim)
        try:
            self._hold_lease(claim, running)
        finally:
            died = running.done() and running.exception() is not None
            if not wait([running], _GRACE_SECONDS).done or running.exception():
                self._kill_runner()
        if died:
            logger.error("Job %s lost its process: %r", claim.job_id, running.exception())
            with self._database.transaction() as session:
                blame = None if self._stopping.is_set() else "A training process died"
                queue.release(session, claim, blame)
        self._sweep_scratch()

    def _hold_lease(self, claim: Claim, running: Future[Any]) -> None:
        """Return when the job ends, or is no longer this worker's."""
        lease_seconds, renewed = self._settings.lease_seconds, time.monotonic()
        while not wait([running], _POLL_SECONDS).done:
            with self._database.transaction() as session:
                if self._stopping.is_set():
                    return queue.release(session, claim)
                if not queue.is_held(session, claim):
                    return None
                if time.monotonic() - renewed > lease_seconds / 5:
                    renewed = time.monotonic()
                    queue.write(session, claim, lease_until=self._database.clock() + lease_seconds)
        return None

    def _submit(self, function: str, *arguments: object) -> Future[Any]:
        if self._runner is not None:
            with suppress(BrokenExecutor):  # it died while idle
                return self._runner.submit(processes.run, function, *arguments)
            self._kill_runner()
        self._runner = processes.start_runner(self._settings.workers)
        self._runner_id = self._runner.submit(os.getpid)
        self._runner.submit(processes.run, "set_up", self._settings.model_dump())
        return self._runner.submit(processes.run, function, *arguments)

    def _kill_runner(self) -> None:
        """Its pool follows it. The cores then stay free until the next job starts another."""
        if self._runner is not None and self._runner_id is not None:
            with suppress(BrokenExecutor, psutil.NoSuchProcess):
                psutil.Process(self._runner_id.result()).kill()
            self._runner.shutdown(cancel_futures=True)
        self._runner = None

    def _close_runner(self) -> None:
        if self._runner is not None:
            with suppress(BrokenExecutor):
                self._runner.submit(processes.run, "shut_down")
            self._runner.shutdown()

    def _sweep_scratch(self) -> None:
        """Remove working files, a killed worker's too, unless their job is running."""
        folders = list(self._settings.scratch_dir.glob("*"))
        with self._database.transaction() as session:
            running = session.execute(
                select(JobRow.id, JobRow.attempt).where(JobRow.status == "running")
            )
            in_use = {Claim(*row).folder for row in running}
        for folder in folders:
            if folder.name not in in_use:
                shutil.rmtree(folder, ignore_errors=True)
