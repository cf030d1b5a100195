"""Write a running job's progress, rounds, checkpoints and result, while its claim holds."""

import logging
import threading
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from io import BytesIO
from typing import Any, Self

from pydantic import BaseModel
from sqlalchemy import delete, func, insert, select, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from stumpwork.errors import UnavailableError
from stumpwork.execution.checkpoints import Checkpoints, code_digest
from stumpwork.execution.progress import Progress, StoppedError
from stumpwork.inspection.contributions import is_a_sum
from stumpwork.methods.rounds import RoundReport
from stumpwork.model import Model
from stumpwork.server.logs import fields
from stumpwork.server.resources import Resources
from stumpwork.server.storage import queue
from stumpwork.server.storage.failures import is_outage, outage_cause
from stumpwork.server.storage.model_store import report_columns, write_model
from stumpwork.server.storage.queue import Claim
from stumpwork.server.storage.tables import JobRow, ModelRow, RoundRow, new_id
from stumpwork.server.worker.processes import stop_requested
from stumpwork.training import model_file
from stumpwork.training.report import Report

_INTERVAL_SECONDS = 0.2
_RETRY_SECONDS = 0.5

logger = logging.getLogger(__name__)


def with_retries[Result](action: Callable[[], Result]) -> Result:
    """Call `action` again and again until the database or the store is back.

    There is no limit: the supervisor kills a runner whose job is cancelled or out of time.
    """
    while True:
        try:
            return action()
        except Exception as error:
            if not is_outage(error):
                raise
            if stop_requested.wait(_RETRY_SECONDS):
                raise StoppedError from error


class Reporter:
    """Writes on a thread of its own, so that training never waits for the database."""

    def __init__(self, resources: Resources, job: JobRow, claim: Claim, progress: Progress) -> None:
        self._database, self._store = resources.database, resources.checkpoints
        self._tables = resources.datasets
        self._claim, self._progress = claim, progress
        self._model_id = job.model_id or new_id()
        self._reached = job.fraction  # by earlier attempts; progress does not move back
        self._stage = "preparing"
        self._rounds: deque[RoundReport] = deque()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_reporting)
        self.checkpoints = Checkpoints(
            self._stored_checkpoints(), resources.settings.checkpoint_seconds
        )

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finish()
        self._progress.stop()  # any tasks that a failure left on the pool
        if stop_requested.is_set() and self._report():
            self._write_checkpoint()

    def on_plan(self, report: Report) -> None:
        def write(session: Session) -> None:
            _require(queue.write(session, self._claim, model_id=self._model_id))
            # An earlier attempt's rounds are kept, unless another version of the code fitted them.
            begun = ModelRow.id == self._model_id
            session.execute(delete(ModelRow).where(begun, ModelRow.engine != code_digest()))
            if session.scalar(select(ModelRow.seq).where(begun)) is None:
                session.add(
                    ModelRow(
                        id=self._model_id,
                        name=report.spec.name,
                        job_id=self._claim.job_id,
                        dataset_id=report.spec.dataset_id,
                        method=report.method,
                        status="training",
                        engine=code_digest(),
                        threshold=report.spec.threshold,
                        **report_columns(report),
                    )
                )

        self._commit(write)

    def on_stage(self, stage: str) -> None:
        self._stage = stage

    def on_round(self, boosting_round: RoundReport) -> None:
        self._rounds.append(boosting_round)

    def store_model(self, model: Model, report: Report) -> None:
        """Store the model, its last rounds and the job's success in one transaction."""
        content, explainable = model_file.dump(model), is_a_sum(model)

        def write(session: Session) -> None:
            _require(queue.succeed(session, self._claim, total=report.n_estimators))
            self._write_rounds(session)
            write_model(session, self._model_id, BytesIO(content))
            ready = update(ModelRow).values(
                status="ready", explainable=explainable, **report_columns(report)
            )
            session.execute(ready.where(ModelRow.id == self._model_id))

        self._finish()
        self._commit(write)

    def store_result(self, result: BaseModel, predictions_key: str | None = None) -> None:
        def write(session: Session) -> None:
            outcome = {"result": _as_json(result), "predictions_key": predictions_key}
            _require(queue.succeed(session, self._claim, **outcome))
            if predictions_key is not None:
                self._tables.keep(session, predictions_key)

        self._finish()
        self._commit(write)

    def _commit(self, write: Callable[[Session], None]) -> None:
        def attempt() -> None:
            with self._database.transaction() as session:
                write(session)

        with_retries(attempt)

    def _stored_checkpoints(self) -> Iterator[bytes]:
        job_id = self._claim.job_id
        keys = with_retries(lambda: self._store.keys(job_id)) if self._claim.attempt > 1 else []
        if keys:
            logger.info("Job resumed.", extra=fields(job_id=job_id, checkpoints=len(keys)))
        for key in keys:
            with suppress(FileNotFoundError):  # the job was cancelled meanwhile
                yield with_retries(partial(self._store.read, key))

    def _finish(self) -> None:
        self._finished.set()
        self._thread.join()

    def _keep_reporting(self) -> None:
        while not self._finished.wait(_INTERVAL_SECONDS):
            if stop_requested.is_set():
                self._progress.stop()
            if self._report() and self.checkpoints.is_due:
                self._write_checkpoint()

    def _report(self) -> bool:
        """Write progress and new rounds, and return whether that worked. Unwritten rounds wait."""
        fraction = max(self._reached, self._progress.fraction())
        try:
            with self._database.transaction() as session:
                if not queue.write(session, self._claim, stage=self._stage, fraction=fraction):
                    self._progress.stop()
                    return False
                n_written = self._write_rounds(session)
        except SQLAlchemyError:
            return False
        for _ in range(n_written):
            self._rounds.popleft()
        return True

    def _write_rounds(self, session: Session) -> int:
        """Insert the waiting rounds that are not stored yet, and return how many were waiting.

        Some may have been stored by an earlier attempt, or by a commit that only seemed to fail.
        """
        if rounds := self._rounds.copy():
            highest = select(func.max(RoundRow.round)).filter_by(model_id=self._model_id)
            stored = session.scalar(highest) or 0
            rows = [
                {"model_id": self._model_id, **vars(each)} for each in rounds if each.round > stored
            ]
            if rows:
                session.connection().execute(insert(RoundRow), rows)
        return len(rounds)

    def _write_checkpoint(self) -> None:
        try:
            if content := self.checkpoints.pack():
                self._store.write(self._claim.job_id, content)
        except (OSError, UnavailableError) as error:
            extra = fields(job_id=self._claim.job_id, cause=outage_cause(error))
            logger.warning("A checkpoint was not stored. The job goes on.", extra=extra)


def _require(claim_holds: bool) -> None:
    if not claim_holds:
        raise StoppedError


def _as_json(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json")
