"""Store, list and remove datasets."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pydantic import BaseModel
from sqlalchemy import delete, or_, select, update
from sqlalchemy.exc import IntegrityError
from sqlalchemy.orm import Session, defer, undefer

from stumpwork.budget import charge
from stumpwork.errors import (
    ConflictError,
    InvalidInputError,
    NotFoundError,
    Notice,
    listing,
    quoted,
)
from stumpwork.reading.correcting import corrected, merge_options
from stumpwork.reading.joining import join
from stumpwork.reading.options import CellOptions, ReadOptions
from stumpwork.reading.reader import read_table
from stumpwork.reading.table import Column, Table
from stumpwork.server.datasets.samples import SAMPLES, sample_table
from stumpwork.server.datasets.schemas import (
    MAX_LISTED_COLUMNS,
    Correction,
    Dataset,
    Join,
    Rows,
    UploadOptions,
)
from stumpwork.server.paging import Page, Paging
from stumpwork.server.resources import Resources
from stumpwork.server.storage.counters import announce_change, lock_queue
from stumpwork.server.storage.dataset_store import columns_of
from stumpwork.server.storage.idempotency import IdempotencyKey
from stumpwork.server.storage.queue import ACTIVE
from stumpwork.server.storage.records import find, newest_first
from stumpwork.server.storage.tables import DatasetRow, JobRow, new_id

_CELLS_PER_PAGE = 2**18
_SECONDS_PER_COLUMN, _SECONDS_PER_CELL = 3e-5, 5e-7  # to read and write a page
_LAYOUT = ReadOptions.model_fields.keys() - {*CellOptions.model_fields, "format"}


def upload(
    resources: Resources,
    path: Path,
    filename: str | None,
    given: UploadOptions,
    idempotency_key: IdempotencyKey,
) -> Dataset:
    options, like = given.model_dump(exclude_defaults=True, exclude={"name", "like"}), []
    if given.like is not None:
        earlier = record_for_request(resources, given.like, "like")
        like = columns_of(earlier)
        # Only layout options carry over: `like` has the cell options, and the format is detected.
        layout = {
            key: value
            for key, value in earlier.reading.get("options", {}).items()
            if key in _LAYOUT
        }
        options = layout | options
    read = read_table(path, ReadOptions(**options), resources.settings, like)
    warnings = read.warnings + _differences(read.table.columns, like)
    name = given.name or (filename and "".join(filter(str.isprintable, filename))[:200])
    return _create(
        resources, read.table, name, read.reading | {"options": options}, warnings, idempotency_key
    )


def join_datasets(resources: Resources, request: Join, idempotency_key: IdempotencyKey) -> Dataset:
    if len(set(request.dataset_ids)) < len(request.dataset_ids):
        raise InvalidInputError("invalid_request", "A dataset is named twice. Name each once.")
    sources = [record_for_request(resources, each, "dataset_ids") for each in request.dataset_ids]
    resources.settings.check_shape(
        sum(source.n_rows for source in sources), len(sources[0].columns)
    )
    table = join(
        {source.id: resources.datasets.load(source, with_sources=True) for source in sources}
    )
    reading = {"format": "joined", "joined": request.dataset_ids}
    return _create(resources, table, request.name, reading, [], idempotency_key)


def correct(resources: Resources, dataset_id: str, change: Correction) -> Dataset:
    dataset = record(resources, dataset_id)
    named = change.model_dump(include={"name"}, exclude_unset=True)
    options = CellOptions(**change.model_dump(exclude={"name"}, exclude_unset=True))
    if options.model_fields_set:
        _retype(resources, dataset, options, named)
    elif named:
        with resources.database.transaction() as session:
            session.execute(update(DatasetRow).filter_by(id=dataset_id).values(named))
    return get(resources, dataset_id)


def _retype(
    resources: Resources, dataset: DatasetRow, options: CellOptions, named: dict[str, Any]
) -> None:
    """Write the retyped table to a new file, and point the dataset's record at it."""
    table = corrected(resources.datasets.load(dataset, with_sources=True), options, dataset.reading)
    so_far = merge_options(dataset.reading.get("options", {}), options)
    changes = {"columns": _dumped(table.columns), "reading": dataset.reading | {"options": so_far}}
    with _storing(resources, table) as (key, session):
        _require_unused(session, dataset.id)
        swap = update(DatasetRow).filter_by(id=dataset.id, key=dataset.key)
        if not session.scalar(swap.values(key=key, **changes, **named).returning(DatasetRow.seq)):
            raise ConflictError("dataset_changed", "The dataset changed meanwhile. Try again.")
        resources.datasets.discard(session, dataset.key)
    resources.datasets.remove_loose()


def load_sample(resources: Resources, name: str) -> Dataset:
    """Store a sample table under its fixed id, unless it is there already."""
    if name not in SAMPLES:
        raise NotFoundError(
            "sample_not_found", f"There is no sample {quoted(name)}. Try {listing(SAMPLES)}."
        )
    sample = SAMPLES[name]
    if resources.database.find_or_none(DatasetRow, sample.dataset_id) is None:
        table, reading = sample_table(sample), {"format": "sample"}
        with suppress(IntegrityError):  # another request loaded it meanwhile
            _create(resources, table, name, reading, [], IdempotencyKey(), sample.dataset_id)
    return get(resources, sample.dataset_id)


def record(resources: Resources, dataset_id: str) -> DatasetRow:
    return resources.database.find(DatasetRow, dataset_id)


def record_for_request(
    resources: Resources, dataset_id: str, field: str = "dataset_id"
) -> DatasetRow:
    """Find a dataset that a request's body names, loading it first if it is a sample."""
    for sample in SAMPLES.values():
        if sample.dataset_id == dataset_id:
            load_sample(resources, sample.name)
    try:
        return record(resources, dataset_id)
    except NotFoundError as error:
        # The URL exists; it is the request that is wrong.
        raise InvalidInputError(error.code, error.message, [{"field": field}]) from None


def get(resources: Resources, dataset_id: str) -> Dataset:
    return _dataset(record(resources, dataset_id))


def list_datasets(resources: Resources, paging: Paging) -> Page[Dataset]:
    query = select(DatasetRow).options(defer(DatasetRow.columns), undefer(DatasetRow.n_columns))
    with resources.database.transaction() as session:
        rows, cursor = newest_first(session, DatasetRow, query, paging)
        listed = [_dataset(row, row.n_columns <= MAX_LISTED_COLUMNS) for row in rows]
    return Page[Dataset].with_cursor(cursor, listed)


def rows(resources: Resources, dataset_id: str, paging: Paging) -> Rows:
    dataset = record(resources, dataset_id)
    positions = paging.of(dataset.n_rows)[: max(_CELLS_PER_PAGE // len(dataset.columns), 1)]
    charge(len(dataset.columns) * (_SECONDS_PER_COLUMN + len(positions) * _SECONDS_PER_CELL))
    table = resources.datasets.load(dataset, rows=slice(positions.start, positions.stop))
    return Rows.at(positions, dataset.n_rows, table.records())


def remove(resources: Resources, dataset_id: str) -> None:
    with resources.database.transaction() as session:
        _require_unused(session, find(session, DatasetRow, dataset_id).id)
        removed = delete(DatasetRow).where(DatasetRow.id == dataset_id).returning(DatasetRow.key)
        for key in session.scalars(removed).all():
            resources.datasets.discard(session, key)
        announce_change(session)
    resources.datasets.remove_loose()
    resources.database.erase_deleted()


def _create(
    resources: Resources,
    table: Table,
    name: str | None,
    reading: dict[str, Any],
    warnings: list[Notice],
    idempotency_key: IdempotencyKey,
    dataset_id: str | None = None,
) -> Dataset:
    with _storing(resources, table) as (key, session):
        row = DatasetRow(
            id=dataset_id or new_id(),
            name=name,
            key=key,
            n_rows=len(table.frame),
            columns=_dumped(table.columns),
            reading=reading,
            warnings=_dumped(warnings),
        )
        session.add(row)
        idempotency_key.save(session, row.id)
    return _dataset(row)


@contextmanager
def _storing(resources: Resources, table: Table) -> Iterator[tuple[str, Session]]:
    """Write the table to a new file. Yield its key, and the transaction that must record it."""
    with resources.datasets.new_key() as key:
        resources.datasets.write(key, table.frame)
        with resources.database.transaction() as session:
            resources.datasets.keep(session, key)
            yield key, session


def _require_unused(session: Session, dataset_id: str) -> None:
    lock_queue(session)
    uses_it = or_(JobRow.dataset_id == dataset_id, JobRow.test_dataset_id == dataset_id)
    if job_id := session.scalar(select(JobRow.id).where(JobRow.status.in_(ACTIVE), uses_it)):
        raise ConflictError(
            "dataset_in_use", f"Job {job_id} needs this dataset. Wait for it, or cancel it."
        )


def _differences(columns: list[Column], like: list[Column]) -> list[Notice]:
    differing = {column.name for column in columns} ^ {column.name for column in like}
    if not like or not differing:
        return []
    message = f"Only one of this file and the earlier dataset has {listing(sorted(differing))}."
    return [Notice(code="columns_differ", message=message)]


def _dumped(models: Sequence[BaseModel]) -> list[dict[str, Any]]:
    return [model.model_dump(exclude_defaults=True) for model in models]


def _spelling(column: dict[str, Any]) -> dict[str, Any]:
    """Return the column's spelling as the API shows it, with the century only if guessed."""
    spelling: dict[str, Any] = dict(column.get("spelling", {}))
    spelling.pop("as_shown", None)
    if all(each["code"] != "century_guessed" for each in column.get("warnings", [])):
        spelling.pop("two_digit_year_max", None)
    return spelling


def _dataset(row: DatasetRow, with_columns: bool = True) -> Dataset:
    columns = row.columns if with_columns else []
    spellings = {column["name"]: shown for column in columns if (shown := _spelling(column))}
    return Dataset(
        id=row.id,
        name=row.name,
        n_rows=row.n_rows,
        n_columns=len(columns) or row.n_columns,
        columns=columns or None,
        reading=row.reading | {"columns": spellings},
        warnings=row.warnings + [each for column in columns for each in column.get("warnings", [])],
        created_at=row.created_at,
    )
