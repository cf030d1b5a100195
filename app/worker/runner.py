"""Run claimed jobs. This module is the runner process: it keeps its pool from job to job."""

import gc
import logging
import threading
from concurrent.futures import BrokenExecutor, ProcessPoolExecutor
from typing import Any

from pydantic import TypeAdapter
from sqlalchemy.exc import OperationalError

from app.errors import StumpworkError
from app.logs import configure_logging
from app.ml import model_file
from app.ml.analyses.bias_variance import bias_variance
from app.ml.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from app.ml.analyses.weak_learner import weak_learner
from app.ml.compute import Compute, Span, StoppedError
from app.ml.specs import Spec
from app.ml.training import Sources, train
from app.ml.warm_up import exercise_kernels
from app.reading.table import Table
from app.resources import Resources
from app.settings import Settings
from app.storage import queue
from app.storage.model_store import read_model
from app.storage.queue import Claim
from app.storage.records import find
from app.storage.tables import DatasetRow, JobRow
from app.worker.processes import exit_when_a_child_dies, start_pool
from app.worker.reporter import Reporter

_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)

logger = logging.getLogger(__name__)
_resources: Resources
_pool: ProcessPoolExecutor
_shutting_down = threading.Event()


def set_up(settings: dict[str, Any]) -> None:
    global _resources, _pool
    configure_logging()
    _resources = Resources(Settings(**settings))
    _pool = start_pool(_resources.settings.workers)
    threading.Thread(target=exit_when_a_child_dies, args=[_shutting_down], daemon=True).start()


def warm_up() -> None:
    """Compile here first, so that the pool's processes only load what is then cached."""
    workers = range(_resources.settings.workers)
    importing = [_pool.submit(_import_engine) for _ in workers]
    _load_kernels()
    for task in (*importing, *(_pool.submit(_load_kernels) for _ in workers)):
        task.result()


def _import_engine() -> None:
    """Being sent to a process is enough to import this module there."""


def _load_kernels() -> None:
    exercise_kernels()
    # The libraries' objects live for ever; without this, each full collection walks them all.
    gc.collect()
    gc.freeze()


def shut_down() -> None:
    _shutting_down.set()
    _pool.shutdown()


def run_job(claim: Claim) -> None:
    """Run a job to its end. What another attempt might survive is raised to the supervisor."""
    scratch = _resources.settings.scratch_dir / claim.folder
    compute = Compute(_pool, _resources.settings.workers, scratch)
    try:
        scratch.mkdir(parents=True)
        span = Span.create(scratch)
        with Reporter(_resources.database, claim, span) as reporter:
            _run(claim, compute, span, reporter)
        logger.info("Job %s succeeded.", claim.job_id)
    except StoppedError:
        logger.info("Job %s stopped.", claim.job_id)
    except (BrokenExecutor, OperationalError):
        raise
    except Exception as error:
        code, detail = _explain(claim, error)
        with _resources.database.transaction() as session:
            queue.fail(session, claim, code, detail)
    compute.drain()


def _run(claim: Claim, compute: Compute, span: Span, reporter: Reporter) -> None:
    with _resources.database.transaction() as session:
        job = find(session, JobRow, claim.job_id)
        # If that model has been deleted, training from the start gives the same trees.
        earlier = read_model(session, job.continues_model_id) if job.continues_model_id else None
    table = _table(job.dataset_id)
    if job.kind == "weak_learner":
        reporter.entered("fitting")
        return reporter.store_result(weak_learner(WeakLearnerSpec(**job.spec), table, span))
    assert table is not None
    if job.kind == "bias_variance":
        reporter.entered("fitting")
        return reporter.store_result(
            bias_variance(BiasVarianceSpec(**job.spec), table, compute, span)
        )
    sources = Sources(
        table, _table(job.test_dataset_id), model_file.load(earlier) if earlier else None
    )
    model, report = train(_SPEC.validate_python(job.spec), sources, compute, span, reporter)
    return reporter.store_model(model_file.dump(model), report)


def _table(dataset_id: str | None) -> Table | None:
    if dataset_id is None:
        return None
    with _resources.database.transaction() as session:
        return _resources.datasets.load(find(session, DatasetRow, dataset_id))


def _explain(claim: Claim, error: Exception) -> tuple[str, str]:
    if isinstance(error, StumpworkError):
        logger.info("Job %s failed: %s.", claim.job_id, error.code)
        return error.code, error.message
    logger.exception("Job %s failed.", claim.job_id)
    if isinstance(error, MemoryError):
        return "out_of_memory", "The job ran out of memory. Use fewer rows, members or leaves."
    if isinstance(error, OSError):
        return "storage_failed", f"The data folder could not be used: {error.strerror}."
    return "internal_error", "This is a fault in Stumpwork. The worker's log has details."
