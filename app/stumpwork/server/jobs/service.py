"""Submit, follow, cancel and list jobs."""

import logging
from datetime import UTC, datetime
from typing import Any

from sqlalchemy import delete, select
from sqlalchemy.orm import Session, defer

from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.analyses.plans import plan_bias_variance, plan_weak_learner
from stumpwork.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from stumpwork.errors import BusyError, ConflictError, InvalidInputError, counted
from stumpwork.features.target import check_class_count
from stumpwork.methods.boosting.method import Boosting
from stumpwork.methods.registry import Spec
from stumpwork.reading.table import Table, without_warnings
from stumpwork.server.datasets import service as datasets
from stumpwork.server.jobs.schemas import Job, JobFilter, Kind, Progress
from stumpwork.server.logs import fields
from stumpwork.server.models import service as models
from stumpwork.server.paging import Page, Paging
from stumpwork.server.predictions.schemas import ScoringSpec
from stumpwork.server.resources import Resources
from stumpwork.server.storage import queue
from stumpwork.server.storage.counters import lock_queue
from stumpwork.server.storage.dataset_store import columns_of
from stumpwork.server.storage.idempotency import IdempotencyKey
from stumpwork.server.storage.records import find, find_or_none, newest_first
from stumpwork.server.storage.tables import DatasetRow, JobRow, ModelRow, new_id
from stumpwork.specs import MAX_ESTIMATORS
from stumpwork.training.plan import deciding_columns, make_plan, plan_training

_FEW_ROWS = 1_000

logger = logging.getLogger(__name__)


def submit(
    resources: Resources,
    spec: Spec,
    idempotency_key: IdempotencyKey,
    continues_model_id: str | None = None,
) -> Job:
    """Queue a spec, once everything that can be checked without training has been."""
    require_queue_space(resources)
    dataset = datasets.record_for_request(resources, spec.dataset_id)
    names = deciding_columns(spec)
    test_id = spec.validation.dataset_id
    test_table = None if test_id is None else _table(resources, test_id, *names)
    if spec.weight and dataset.n_rows < _FEW_ROWS:  # as counts, they may be enough after all
        plan, _ = plan_training(spec, resources.datasets.load(dataset), test_table)
    else:
        plan = make_plan(spec, resources.datasets.load(dataset, names), test_table, is_check=True)
    check_class_count(spec.target, len(plan.target.classes), resources.settings.max_classes)
    return enqueue(
        resources,
        "training",
        spec,
        idempotency_key,
        method=spec.method,
        dataset_id=spec.dataset_id,
        test_dataset_id=test_id,
        continues_model_id=continues_model_id,
        total=spec.planned_size(is_validated=plan.scheme.strategy != "none"),
    )


def continue_model(
    resources: Resources, model_id: str, more_rounds: int, idempotency_key: IdempotencyKey
) -> Job:
    model = models.get_ready(resources, model_id)
    if not isinstance(model.spec, Boosting):
        raise ConflictError(
            "not_boosted", "Only boosting has rounds to continue. Submit a new spec."
        )
    if model.stop_reason not in ("completed", "early_stopping"):
        raise ConflictError(
            "cannot_continue",
            f"The model stopped with {model.stop_reason}, and a longer run would stop there too. "
            "Submit a spec with another max_depth or estimator.",
        )
    if model.dataset_id is None:
        raise ConflictError(
            "cannot_continue",
            "The model was uploaded, so its dataset is not here. Upload that, and submit a spec.",
        )
    columns = columns_of(datasets.record_for_request(resources, model.dataset_id))
    if without_warnings(columns) != models.load(resources, model_id).columns:
        raise ConflictError(
            "cannot_continue",
            "The dataset's columns have been retyped since this model was trained. Submit its spec "
            "with more rounds, to train from the start.",
        )
    n_rounds = (model.n_estimators or 0) + more_rounds
    if n_rounds > MAX_ESTIMATORS:
        raise InvalidInputError("invalid_spec", f"A model has at most {MAX_ESTIMATORS:,} rounds.")
    longer = model.spec.changed(n_estimators=n_rounds)
    try:
        longer.check_size()
    except ValueError as error:
        raise InvalidInputError("invalid_spec", f"With {n_rounds:,} rounds, {error}.") from None
    return submit(resources, longer, idempotency_key, model_id)


def submit_weak_learner(
    resources: Resources, spec: WeakLearnerSpec, idempotency_key: IdempotencyKey
) -> Job:
    require_queue_space(resources)
    if spec.dataset_id is not None:
        plan_weak_learner(spec, _table(resources, spec.dataset_id, spec.target))
    return enqueue(
        resources, "weak_learner", spec, idempotency_key, dataset_id=spec.dataset_id, total=1
    )


def submit_bias_variance(
    resources: Resources, spec: BiasVarianceSpec, idempotency_key: IdempotencyKey
) -> Job:
    require_queue_space(resources)
    table = _table(resources, spec.dataset_id, spec.target, spec.weight, spec.truth)
    n_classes = len(plan_bias_variance(spec, table).target.classes)
    check_class_count(spec.target, n_classes, resources.settings.max_classes)
    return enqueue(
        resources,
        "bias_variance",
        spec,
        idempotency_key,
        dataset_id=spec.dataset_id,
        total=spec.repeats,
    )


def get(resources: Resources, job_id: str) -> Job:
    return _job(resources.database.find(JobRow, job_id))


def list_jobs(resources: Resources, wanted: JobFilter, paging: Paging) -> Page[Job]:
    equal = {key: getattr(wanted, key) for key in ("kind", "method", "dataset_id", "name")}
    query = select(JobRow).filter_by(
        **{key: each for key, each in equal.items() if each is not None}
    )
    if wanted.status:
        query = query.where(JobRow.status.in_(wanted.status))
    if wanted.created_after:
        query = query.where(JobRow.created_at > _utc(wanted.created_after))
    if wanted.created_before:
        query = query.where(JobRow.created_at < _utc(wanted.created_before))
    with resources.database.transaction() as session:
        query = query.options(defer(JobRow.result))
        rows, cursor = newest_first(session, JobRow, query, paging)
    return Page[Job].with_cursor(cursor, [_job(row, result=None) for row in rows])


def cancel(resources: Resources, job_id: str) -> Job:
    with resources.database.transaction() as session:
        queue.cancel(session, find(session, JobRow, job_id).id)
    job = get(resources, job_id)
    if job.status != "cancelled":
        raise ConflictError(
            "job_ended", f"The job has already {job.status}: there is nothing to cancel."
        )
    return job


def remove(resources: Resources, job_id: str) -> None:
    with resources.database.transaction() as session:
        job = find(session, JobRow, job_id)
        if job.status in queue.ACTIVE:
            raise ConflictError("job_active", f"The job is {job.status}. Cancel it first.")
        removed = delete(JobRow).where(JobRow.id == job_id).returning(JobRow.predictions_key)
        if key := session.scalar(removed):
            resources.datasets.discard(session, key)
    resources.datasets.remove_loose()
    resources.database.erase_deleted()


def enqueue(
    resources: Resources,
    kind: Kind,
    spec: Spec | WeakLearnerSpec | BiasVarianceSpec | ScoringSpec | EvaluationSpec,
    idempotency_key: IdempotencyKey,
    **columns: Any,
) -> Job:
    asked = spec.model_dump(mode="json", exclude_none=True)
    row = JobRow(
        id=new_id(), kind=kind, spec=asked, name=spec.name, time_limit=spec.fails_after, **columns
    )
    with resources.database.transaction() as session:
        lock_queue(session)
        idempotency_key.save(session, row.id)
        _require_queue_space(resources, session)
        for dataset_id in filter(None, (row.dataset_id, row.test_dataset_id)):
            if find_or_none(session, DatasetRow, dataset_id) is None:
                raise ConflictError(
                    "dataset_deleted", "The dataset has just been deleted. Upload it again."
                )
        if any(not find_or_none(session, ModelRow, each) for each in row.needs_model_ids or ()):
            raise ConflictError("model_deleted", "The model has just been deleted. Choose another.")
        session.add(row)
    resources.job_submitted.set()
    logger.info("Job submitted.", extra=fields(job_id=row.id))
    return _job(row)


def require_queue_space(resources: Resources) -> None:
    """Raise if the queue is full. Call it before reading a table, to refuse cheaply."""
    with resources.database.transaction() as session:
        _require_queue_space(resources, session)


def _require_queue_space(resources: Resources, session: Session) -> None:
    if queue.count_queued(session) >= resources.settings.max_queued_jobs:
        raise BusyError(
            "queue_full",
            f"The limit of {counted(resources.settings.max_queued_jobs, 'queued job')} is reached. "
            "Try again later, cancel some, or raise STUMPWORK_MAX_QUEUED_JOBS.",
        )


def _table(resources: Resources, dataset_id: str, *names: str | None) -> Table:
    return resources.datasets.load(
        datasets.record_for_request(resources, dataset_id), {name for name in names if name}
    )


def _job(row: JobRow, **known: Any) -> Job:
    done = min(round(row.fraction * row.total), row.total)
    known["progress"] = Progress(done=done, total=row.total, fraction=row.fraction, stage=row.stage)
    stored = {name: getattr(row, name) for name in Job.model_fields if name not in known}
    return Job(**stored, **known)


def _utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise InvalidInputError("invalid_request", f"{moment} is out of range in UTC.") from None
