"""Prometheus metrics. Those about jobs come from the database, so they cover every worker."""

from collections.abc import Iterator
from typing import get_args

from prometheus_client import REGISTRY, generate_latest
from prometheus_client.core import GaugeMetricFamily, Metric
from sqlalchemy import func, select

from stumpwork.server.http.lanes import Lanes
from stumpwork.server.jobs.schemas import Status
from stumpwork.server.resources import Resources
from stumpwork.server.storage.failures import suppress_outages
from stumpwork.server.storage.tables import JobRow, now


def exposition(resources: Resources, lanes: Lanes) -> bytes:
    """Return every metric in Prometheus's text format."""
    return generate_latest(REGISTRY) + generate_latest(_Collector(resources, lanes))


class _Collector:
    def __init__(self, resources: Resources, lanes: Lanes) -> None:
        self._resources, self._lanes = resources, lanes

    def collect(self) -> Iterator[Metric]:
        yield _gauge("model_cache_bytes", "Models in memory.", self._resources.models.size)
        yield _gauge("open_streams", "Event streams and waits.", self._resources.n_streams)
        calls = GaugeMetricFamily("stumpwork_lane_calls", "Running or waiting.", labels=["lane"])
        for name, lane in self._lanes._asdict().items():
            calls.add_metric([name], lane.n_calls)
        yield calls
        jobs = []
        with suppress_outages():
            jobs = self._jobs()
        yield _gauge("database_up", "1 if the database answered.", bool(jobs))
        yield from jobs

    def _jobs(self) -> list[Metric]:
        oldest = select(JobRow.created_at).filter_by(status="queued").order_by(JobRow.seq)
        by_status = select(JobRow.status, func.count(), func.sum(JobRow.crashes))
        with self._resources.database.transaction() as session:
            since = session.scalar(oldest.limit(1))
            rows = session.execute(by_status.group_by(JobRow.status)).all()
        jobs = GaugeMetricFamily("stumpwork_jobs", "Jobs in the history.", labels=["status"])
        counts = {status: count for status, count, _ in rows}
        for status in get_args(Status):
            jobs.add_metric([status], counts.get(status, 0))
        waited = (now() - since).total_seconds() if since else 0
        return [
            jobs,
            _gauge("job_crashes", "Times that those were cut short.", sum(row[2] for row in rows)),
            _gauge("oldest_queued_job_seconds", "How long the next job has waited.", waited),
        ]


def _gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(f"stumpwork_{name}", meaning, value)
