"""Download a model as one file, and upload such a file."""

import shutil
import tempfile
from pathlib import Path
from typing import IO

from sqlalchemy import insert

from app.ml import model_file, portable
from app.ml.explaining.contributions import is_a_sum
from app.ml.preparation.target import check_class_count
from app.ml.report import Report
from app.ml.sealing import seal_into
from app.ml.specs.learners import MAX_ESTIMATORS
from app.models import service
from app.models.schemas import Model
from app.resources import Resources
from app.storage.model_store import model_chunks, report_columns, write_model
from app.storage.receipts import Receipt
from app.storage.records import find
from app.storage.tables import ModelRow, RoundRow, new_id


def download(resources: Resources, model_id: str, file: IO[bytes]) -> None:
    """By way of the disk, so that the model is in memory only once."""
    rounds = service.rounds_after(resources, model_id, 0, MAX_ESTIMATORS)
    service.get_ready(resources, model_id)
    with tempfile.TemporaryDirectory(dir=resources.settings.upload_dir) as folder:
        path = Path(folder, "model")
        with resources.database.transaction() as session, path.open("wb") as stored:
            stored.writelines(model_chunks(session, model_id))
            row = find(session, ModelRow, model_id)  # last, in case it was deleted meanwhile
        report = Report.model_validate(row.report)
        papers = portable.Papers(
            name=row.name, threshold=row.threshold, report=report, rounds=rounds
        )
        seal_into(path, portable.pack(path, papers))
        with path.open("rb") as packed:
            shutil.copyfileobj(packed, file)


def upload(resources: Resources, path: Path, name: str | None, receipt: Receipt) -> Model:
    model, papers = portable.unpack(path)
    settings = resources.settings
    check_class_count(model.target.name, len(model.target.classes), settings.max_classes)
    settings.check("max_columns", len(model.columns), "The model's number of columns")
    settings.check("max_rows", papers.report.n_rows, "The model's number of training rows")
    row = ModelRow(
        id=new_id(),
        name=name or papers.name,
        method=papers.report.method,
        status="ready",
        engine="",
        threshold=papers.threshold,
        explainable=is_a_sum(model),
        **report_columns(papers.report),
    )
    # What was checked is stored, and nothing else that the file held.
    seal_into(checked := path.with_name("checked"), model_file.to_arrays(model))
    with resources.database.transaction() as session, checked.open("rb") as content:
        session.add(row)
        session.flush()
        receipt.sign(session, row.id)
        write_model(session, row.id, content)
        if papers.rounds:
            rounds = [{"model_id": row.id, **vars(each)} for each in papers.rounds]
            session.connection().execute(insert(RoundRow), rounds)
    return service.get(resources, row.id)
