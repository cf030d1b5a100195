"""Keep a short form of each model's report, so that a list need not read the whole."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_DETAILS = {"confusion", "thresholds", "roc", "reliability", "residual_bands", "importance"}
_DETAILS |= {"out_of_bag", "members", "leaderboard"}


def upgrade() -> None:
    op.add_column("models", sa.Column("summary", sa.JSON, nullable=False, server_default="{}"))
    models = sa.table(
        "models", sa.column("seq"), sa.column("report", sa.JSON), sa.column("summary", sa.JSON)
    )
    connection = op.get_bind()
    for seq in connection.scalars(sa.select(models.c.seq)).all():
        report = connection.execute(sa.select(models.c.report).filter_by(seq=seq)).scalar_one()
        summary = {name: value for name, value in report.items() if name not in _DETAILS}
        connection.execute(sa.update(models).filter_by(seq=seq).values(summary=summary))
