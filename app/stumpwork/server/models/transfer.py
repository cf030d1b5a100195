"""Download a model as one file, and upload such a file."""

import shutil
import tempfile
from pathlib import Path
from typing import IO

from sqlalchemy import insert

from stumpwork.checksum import save_arrays_to
from stumpwork.features.target import check_class_count
from stumpwork.inspection.contributions import is_a_sum
from stumpwork.server.models import service
from stumpwork.server.models.schemas import Model
from stumpwork.server.resources import Resources
from stumpwork.server.storage.idempotency import IdempotencyKey
from stumpwork.server.storage.model_store import model_chunks, report_columns, write_model
from stumpwork.server.storage.records import find
from stumpwork.server.storage.tables import ModelRow, RoundRow, new_id
from stumpwork.specs import MAX_ESTIMATORS
from stumpwork.training import model_export, model_file
from stumpwork.training.report import Report


def download(resources: Resources, model_id: str, file: IO[bytes]) -> None:
    """Write the model's export file, going through the disk to avoid a second copy in memory."""
    rounds = service.rounds_after(resources, model_id, 0, MAX_ESTIMATORS)
    service.get_ready(resources, model_id)
    with tempfile.TemporaryDirectory(dir=resources.settings.upload_dir) as folder:
        path = Path(folder, "model")
        with resources.database.transaction() as session, path.open("wb") as stored:
            stored.writelines(model_chunks(session, model_id))
            row = find(session, ModelRow, model_id)  # last, in case it was deleted meanwhile
        report = Report.model_validate(row.report)
        metadata = model_export.Metadata(
            name=row.name, threshold=row.threshold, report=report, rounds=rounds
        )
        save_arrays_to(path, model_export.pack(path, metadata))
        with path.open("rb") as packed:
            shutil.copyfileobj(packed, file)


def upload(
    resources: Resources, path: Path, name: str | None, idempotency_key: IdempotencyKey
) -> Model:
    model, metadata = model_export.unpack(path)
    settings = resources.settings
    check_class_count(model.target.name, len(model.target.classes), settings.max_classes)
    settings.check("max_columns", len(model.columns), "The model's number of columns")
    settings.check("max_rows", metadata.report.n_rows, "The model's number of training rows")
    row = ModelRow(
        id=new_id(),
        name=name or metadata.name,
        method=metadata.report.method,
        status="ready",
        engine="",
        threshold=metadata.threshold,
        explainable=is_a_sum(model),
        **report_columns(metadata.report),
    )
    # What was checked is stored, and nothing else that the file held.
    save_arrays_to(checked := path.with_name("checked"), model_file.to_arrays(model))
    with resources.database.transaction() as session, checked.open("rb") as content:
        session.add(row)
        session.flush()
        idempotency_key.save(session, row.id)
        write_model(session, row.id, content)
        if metadata.rounds:
            rounds = [{"model_id": row.id, **vars(each)} for each in metadata.rounds]
            session.connection().execute(insert(RoundRow), rounds)
    return service.get(resources, row.id)
