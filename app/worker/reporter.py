"""Write a running job's progress, rounds and result, for as long as its claim holds."""

import logging
import threading
from collections import deque
from typing import Any, Self

from pydantic import BaseModel
from sqlalchemy import insert, update
from sqlalchemy.exc import SQLAlchemyError
from sqlalchemy.orm import Session

from app.ml.compute import Span, StoppedError
from app.ml.report import Report, RoundReport
from app.storage import queue
from app.storage.database import Database
from app.storage.model_store import write_model
from app.storage.queue import Claim
from app.storage.tables import ModelRow, RoundRow, new_id

_INTERVAL_SECONDS = 0.1

logger = logging.getLogger(__name__)


class Reporter:
    """Writes on a thread of its own, so that training never waits for the database."""

    def __init__(self, database: Database, claim: Claim, span: Span) -> None:
        self._database, self._claim, self._span = database, claim, span
        self._model_id = new_id()
        self._stage = "preparing"
        self._rounds: deque[RoundReport] = deque()
        self._finished = threading.Event()
        self._thread = threading.Thread(target=self._keep_reporting)

    def __enter__(self) -> Self:
        self._thread.start()
        return self

    def __exit__(self, *_: object) -> None:
        self._finish()
        self._span.stop()  # any tasks that a failure left on the pool

    def planned(self, report: Report) -> None:
        with self._database.transaction() as session:
            _require(queue.write(session, self._claim, model_id=self._model_id))
            session.add(
                ModelRow(
                    id=self._model_id,
                    name=report.spec.name,
                    job_id=self._claim.job_id,
                    dataset_id=report.spec.dataset_id,
                    method=report.method,
                    status="training",
                    threshold=report.spec.threshold,
                    report=_as_json(report),
                )
            )

    def entered(self, stage: str) -> None:
        self._stage = stage

    def played(self, boosting_round: RoundReport) -> None:
        self._rounds.append(boosting_round)

    def store_model(self, content: bytes, report: Report) -> None:
        """The model, its last rounds and the job's success are one transaction."""
        self._finish()
        with self._database.transaction() as session:
            _require(queue.succeed(session, self._claim, total=report.n_estimators))
            self._write_rounds(session)
            write_model(session, self._model_id, content)
            ready = update(ModelRow).values(status="ready", report=_as_json(report))
            session.execute(ready.where(ModelRow.id == self._model_id))

    def store_result(self, result: BaseModel) -> None:
        self._finish()
        with self._database.transaction() as session:
            _require(queue.succeed(session, self._claim, result=_as_json(result)))

    def _finish(self) -> None:
        self._finished.set()
        self._thread.join()

    def _keep_reporting(self) -> None:
        while not self._finished.wait(_INTERVAL_SECONDS):
            try:
                with self._database.transaction() as session:
                    progress = {"stage": self._stage, "fraction": self._span.fraction()}
                    if not queue.write(session, self._claim, **progress):
                        return self._span.stop()
                    n_written = self._write_rounds(session)
                for _ in range(n_written):
                    self._rounds.popleft()
            except SQLAlchemyError as error:
                logger.warning("Progress was not stored; trying again: %s", error)
        return None

    def _write_rounds(self, session: Session) -> int:
        rows = [{"model_id": self._model_id, **vars(each)} for each in self._rounds.copy()]
        if rows:
            session.execute(insert(RoundRow), rows)
        return len(rows)


def _require(claim_holds: bool) -> None:
    if not claim_holds:
        raise StoppedError


def _as_json(model: BaseModel) -> dict[str, Any]:
    return model.model_dump(mode="json")
