"""The database's tables. Migrations make the schema; a test keeps the two in step."""

import uuid
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import (
    JSON,
    BigInteger,
    DateTime,
    Dialect,
    Double,
    ForeignKey,
    Index,
    MetaData,
    Text,
    TypeDecorator,
    func,
)
from sqlalchemy.orm import DeclarativeBase, Mapped, column_property, mapped_column


def now() -> datetime:
    return datetime.now(UTC)


def new_id() -> str:
    return uuid.uuid4().hex


class UtcTime(TypeDecorator[datetime]):
    """A time that is read back in UTC. SQLite drops the zone, and Postgres uses the session's."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and (value.astimezone(UTC) if value.tzinfo else value.replace(tzinfo=UTC))


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(table_name)s_%(column_0_N_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map = {  # noqa: RUF012
        str: Text,
        float: Double,
        datetime: UtcTime,
        dict[str, Any]: JSON(none_as_null=True),
        list[Any]: JSON,
    }


class Record(Base):
    """Something that the API lists. `seq` gives the order, and `id` is its public name."""

    __abstract__ = True

    seq: Mapped[int] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(unique=True, default=new_id)
    name: Mapped[str | None]
    created_at: Mapped[datetime] = mapped_column(default=now)


class DatasetRow(Record):
    __tablename__ = "datasets"

    key: Mapped[str]
    n_rows: Mapped[int]
    columns: Mapped[list[Any]] = mapped_column()
    # The database counts them, so that a list need not fetch them.
    n_columns: Mapped[int] = column_property(func.json_array_length(columns), deferred=True)
    reading: Mapped[dict[str, Any]]
    warnings: Mapped[list[Any]]


class JobRow(Record):
    __tablename__ = "jobs"
    __table_args__ = (Index(None, "status", "seq"), Index(None, "dataset_id", "seq"))

    kind: Mapped[str]
    method: Mapped[str | None]
    dataset_id: Mapped[str | None]
    test_dataset_id: Mapped[str | None]
    continues_model_id: Mapped[str | None]
    needs_model_ids: Mapped[list[Any]] = mapped_column(default=list)  # to score or evaluate
    predictions_key: Mapped[str | None]
    spec: Mapped[dict[str, Any]]
    status: Mapped[str] = mapped_column(default="queued")
    stage: Mapped[str | None]
    fraction: Mapped[float] = mapped_column(default=0.0)
    total: Mapped[int]
    model_id: Mapped[str | None]
    result: Mapped[dict[str, Any] | None]
    error: Mapped[dict[str, Any] | None]
    attempt: Mapped[int] = mapped_column(default=0)
    crashes: Mapped[int] = mapped_column(default=0)
    time_limit: Mapped[float | None]
    seconds_run: Mapped[float] = mapped_column(default=0.0)  # over all attempts
    lease_until: Mapped[float | None]  # seconds since 1970, by the database's clock
    started_at: Mapped[datetime | None]
    finished_at: Mapped[datetime | None]


class ModelRow(Record):
    """A model. The row exists from the start of training, so that its rounds can be read."""

    __tablename__ = "models"

    # An uploaded model has no job and no dataset.
    job_id: Mapped[str | None] = mapped_column(index=True)
    dataset_id: Mapped[str | None] = mapped_column(index=True)
    method: Mapped[str]
    status: Mapped[str]
    engine: Mapped[str]  # a digest of the code that trained it
    threshold: Mapped[float | None]
    explainable: Mapped[bool] = mapped_column(default=False)
    report: Mapped[dict[str, Any]]
    summary: Mapped[dict[str, Any]] = mapped_column(server_default="{}")  # the report, for lists


class ModelChunkRow(Base):
    __tablename__ = "model_chunks"

    model_id: Mapped[str] = mapped_column(
        ForeignKey(ModelRow.id, ondelete="CASCADE"), primary_key=True
    )
    position: Mapped[int] = mapped_column(primary_key=True)
    content: Mapped[bytes]


class RoundRow(Base):
    __tablename__ = "rounds"

    model_id: Mapped[str] = mapped_column(
        ForeignKey(ModelRow.id, ondelete="CASCADE"), primary_key=True
    )
    round: Mapped[int] = mapped_column(primary_key=True)
    error: Mapped[float | None]
    alpha: Mapped[float]
    z: Mapped[float | None]
    bound: Mapped[float | None]
    train_error: Mapped[float]
    validation_error: Mapped[float | None]
    effective_sample_size: Mapped[float | None]
    train_loss: Mapped[float | None]
    validation_loss: Mapped[float | None]


class AliasRow(Record):
    """An alias, whose name is its `id`."""

    __tablename__ = "aliases"

    model_id: Mapped[str] = mapped_column(ForeignKey(ModelRow.id), index=True)
    updated_at: Mapped[datetime]


class AliasMoveRow(Record):
    """One move of the alias in `name`. It outlives the models that it refers to."""

    __tablename__ = "alias_moves"
    __table_args__ = (Index(None, "name", "seq"),)

    action: Mapped[str]
    model_id: Mapped[str]
    previous_model_id: Mapped[str | None]
    undone: Mapped[bool] = mapped_column(default=False)
    key_id: Mapped[str | None]


class KeyRow(Record):
    __tablename__ = "keys"

    digest: Mapped[str] = mapped_column(unique=True)
    scopes: Mapped[list[Any]]
    revoked_at: Mapped[datetime | None]


class IdempotencyKeyRow(Base):
    """What a request with an Idempotency-Key created."""

    __tablename__ = "receipts"

    key: Mapped[str] = mapped_column(primary_key=True)
    fingerprint: Mapped[str]
    record_id: Mapped[str]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)


class LooseFileRow(Base):
    """A stored file that no record refers to, because it is being written or deleted."""

    __tablename__ = "loose_files"

    key: Mapped[str] = mapped_column(primary_key=True)
    remove_after: Mapped[float]  # by the database's clock


class CounterRow(Base):
    __tablename__ = "counters"

    name: Mapped[str] = mapped_column(primary_key=True)
    value: Mapped[int] = mapped_column(BigInteger)
