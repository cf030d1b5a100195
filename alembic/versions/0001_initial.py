"""The first schema."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)


def _required(name: str, kind: Any) -> sa.Column[Any]:
    return sa.Column(name, kind, nullable=False)


def _create_records(table: str, *columns: sa.schema.SchemaItem) -> None:
    op.create_table(
        table,
        _required("seq", sa.Integer),
        _required("id", sa.Text),
        sa.Column("name", sa.Text),
        _required("created_at", _TIME),
        *columns,
        sa.PrimaryKeyConstraint("seq", name=f"pk_{table}"),
        sa.UniqueConstraint("id", name=f"uq_{table}_id"),
    )


def _create_model_parts(table: str, number: str, *columns: sa.Column[Any]) -> None:
    op.create_table(
        table,
        _required("model_id", sa.Text),
        _required(number, sa.Integer),
        *columns,
        sa.PrimaryKeyConstraint("model_id", number, name=f"pk_{table}"),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], f"fk_{table}_model_id", ondelete="CASCADE"
        ),
    )


def _create_keyed(table: str, key: str, *columns: sa.Column[Any]) -> sa.Table:
    return op.create_table(
        table, _required(key, sa.Text), *columns, sa.PrimaryKeyConstraint(key, name=f"pk_{table}")
    )


def upgrade() -> None:
    _create_records(
        "datasets",
        _required("key", sa.Text),
        _required("n_rows", sa.Integer),
        _required("columns", sa.JSON),
        _required("reading", sa.JSON),
        _required("warnings", sa.JSON),
    )
    _create_records(
        "jobs",
        _required("kind", sa.Text),
        sa.Column("method", sa.Text),
        sa.Column("dataset_id", sa.Text),
        sa.Column("test_dataset_id", sa.Text),
        sa.Column("continues_model_id", sa.Text),
        _required("needs_model_ids", sa.JSON),
        sa.Column("predictions_key", sa.Text),
        _required("spec", sa.JSON),
        _required("status", sa.Text),
        sa.Column("stage", sa.Text),
        _required("fraction", sa.Double),
        _required("total", sa.Integer),
        sa.Column("model_id", sa.Text),
        sa.Column("result", sa.JSON),
        sa.Column("error", sa.JSON),
        _required("attempt", sa.Integer),
        _required("crashes", sa.Integer),
        sa.Column("time_limit", sa.Double),
        _required("seconds_run", sa.Double),
        sa.Column("lease_until", sa.Double),
        sa.Column("started_at", _TIME),
        sa.Column("finished_at", _TIME),
    )
    op.create_index("ix_jobs_status_seq", "jobs", ["status", "seq"])
    op.create_index("ix_jobs_dataset_id_seq", "jobs", ["dataset_id", "seq"])
    _create_records(
        "models",
        sa.Column("job_id", sa.Text),
        sa.Column("dataset_id", sa.Text),
        _required("method", sa.Text),
        _required("status", sa.Text),
        _required("engine", sa.Text),
        sa.Column("threshold", sa.Double),
        _required("explainable", sa.Boolean),
        _required("report", sa.JSON),
    )
    op.create_index("ix_models_job_id", "models", ["job_id"])
    op.create_index("ix_models_dataset_id", "models", ["dataset_id"])
    _create_model_parts("model_chunks", "position", _required("content", sa.LargeBinary))
    _create_model_parts(
        "rounds",
        "round",
        sa.Column("error", sa.Double),
        _required("alpha", sa.Double),
        sa.Column("z", sa.Double),
        sa.Column("bound", sa.Double),
        _required("train_error", sa.Double),
        sa.Column("validation_error", sa.Double),
        sa.Column("effective_sample_size", sa.Double),
        sa.Column("train_loss", sa.Double),
        sa.Column("validation_loss", sa.Double),
    )
    _create_records(
        "aliases",
        _required("model_id", sa.Text),
        _required("updated_at", _TIME),
        sa.ForeignKeyConstraint(["model_id"], ["models.id"], "fk_aliases_model_id"),
    )
    op.create_index("ix_aliases_model_id", "aliases", ["model_id"])
    _create_records(
        "alias_moves",
        _required("action", sa.Text),
        _required("model_id", sa.Text),
        sa.Column("previous_model_id", sa.Text),
        _required("undone", sa.Boolean),
        sa.Column("key_id", sa.Text),
    )
    op.create_index("ix_alias_moves_name_seq", "alias_moves", ["name", "seq"])
    _create_records(
        "keys",
        _required("digest", sa.Text),
        _required("scopes", sa.JSON),
        sa.Column("revoked_at", _TIME),
        sa.UniqueConstraint("digest", name="uq_keys_digest"),
    )
    _create_keyed(
        "receipts",
        "key",
        _required("fingerprint", sa.Text),
        _required("record_id", sa.Text),
        _required("created_at", _TIME),
    )
    op.create_index("ix_receipts_created_at", "receipts", ["created_at"])
    _create_keyed("loose_files", "key", _required("remove_after", sa.Double))
    counters = _create_keyed("counters", "name", _required("value", sa.BigInteger))
    op.bulk_insert(counters, [{"name": name, "value": 0} for name in ("queue", "changes")])
