"""Store, list and remove datasets."""

from contextlib import suppress

from sqlalchemy import delete, or_, select
from sqlalchemy.exc import IntegrityError

from app.datasets.samples import SAMPLES, sample_csv
from app.datasets.schemas import Dataset, Rows
from app.errors import ConflictError, NotFoundError, listing, quoted
from app.paging import Page, Paging
from app.reading.delimited import read_cells
from app.reading.inference import infer_table
from app.resources import Resources
from app.storage.queue import ACTIVE
from app.storage.records import find, find_or_none, newest_first
from app.storage.tables import DatasetRow, JobRow, new_id


def create(
    resources: Resources, content: bytes, name: str | None, dataset_id: str | None = None
) -> Dataset:
    table, warnings = infer_table(*read_cells(content))
    row = DatasetRow(
        id=dataset_id or new_id(),
        name=name and "".join(filter(str.isprintable, name))[:200],
        key=resources.datasets.put(table.frame),
        n_rows=len(table.frame),
        columns=[column.model_dump() for column in table.columns],
        reading={"format": "csv", "encoding": "utf-8", "delimiter": ",", "header": True},
        warnings=[warning.model_dump() for warning in warnings],
    )
    try:
        with resources.database.transaction() as session:
            session.add(row)
    except BaseException:
        resources.datasets.delete(row.key)
        raise
    return Dataset.model_validate(row)


def load_sample(resources: Resources, name: str) -> Dataset:
    """A sample has a fixed id, so loading it again changes nothing."""
    if name not in SAMPLES:
        raise NotFoundError(
            "sample_not_found", f"There is no sample {quoted(name)}. Try {listing(SAMPLES)}."
        )
    sample = SAMPLES[name]
    with resources.database.transaction() as session:
        loaded = find_or_none(session, DatasetRow, sample.dataset_id)
    if loaded is None:
        with suppress(IntegrityError):  # another request loaded it meanwhile
            create(resources, sample_csv(sample), name, sample.dataset_id)
    return get(resources, sample.dataset_id)


def record(resources: Resources, dataset_id: str) -> DatasetRow:
    with resources.database.transaction() as session:
        return find(session, DatasetRow, dataset_id)


def record_for_job(resources: Resources, dataset_id: str) -> DatasetRow:
    """A job may name a sample that is not loaded yet."""
    for sample in SAMPLES.values():
        if sample.dataset_id == dataset_id:
            load_sample(resources, sample.name)
    return record(resources, dataset_id)


def get(resources: Resources, dataset_id: str) -> Dataset:
    return Dataset.model_validate(record(resources, dataset_id))


def list_datasets(resources: Resources, paging: Paging) -> Page[Dataset]:
    with resources.database.transaction() as session:
        rows, cursor = newest_first(
            session, DatasetRow, select(DatasetRow), paging.limit, paging.cursor
        )
    return Page[Dataset].before(cursor, [Dataset.model_validate(row) for row in rows])


def rows(resources: Resources, dataset_id: str, paging: Paging) -> Rows:
    dataset = record(resources, dataset_id)
    positions = paging.of(dataset.n_rows)
    table = resources.datasets.load(dataset, rows=slice(positions.start, positions.stop))
    return Rows.at(positions, dataset.n_rows, table.records())


def remove(resources: Resources, dataset_id: str) -> None:
    with resources.database.transaction() as session:
        dataset = find(session, DatasetRow, dataset_id)
        uses_it = or_(JobRow.dataset_id == dataset_id, JobRow.test_dataset_id == dataset_id)
        if job_id := session.scalar(select(JobRow.id).where(JobRow.status.in_(ACTIVE), uses_it)):
            raise ConflictError(
                "dataset_in_use", f"Job {job_id} needs this dataset. Wait for it, or cancel it."
            )
        session.execute(delete(DatasetRow).where(DatasetRow.id == dataset_id))
    resources.datasets.delete(dataset.key)
