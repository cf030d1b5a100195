"""Run claimed jobs. This module is the runner process: it keeps its pool from job to job."""

import logging
import threading
import time
from concurrent.futures import BrokenExecutor, Executor, ThreadPoolExecutor
from contextlib import ExitStack
from typing import Any

from pydantic import TypeAdapter

from stumpwork.analyses.bias_variance import bias_variance
from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from stumpwork.analyses.weak_learner import weak_learner
from stumpwork.errors import StumpworkError
from stumpwork.execution.checkpoints import Checkpoints, code_digest
from stumpwork.execution.compute import Compute
from stumpwork.execution.progress import Progress, StoppedError
from stumpwork.methods.registry import Spec
from stumpwork.model import Model
from stumpwork.reading.table import Table
from stumpwork.server.logs import configure_logging, fields
from stumpwork.server.predictions.schemas import ScoringSpec
from stumpwork.server.resources import Resources
from stumpwork.server.settings import Settings
from stumpwork.server.startup import starting_up
from stumpwork.server.storage import queue
from stumpwork.server.storage.failures import FULL_DISK, is_disk_full
from stumpwork.server.storage.model_store import read_model
from stumpwork.server.storage.queue import Claim
from stumpwork.server.storage.records import find
from stumpwork.server.storage.tables import DatasetRow, JobRow, Record
from stumpwork.server.worker.batch_scoring import run_evaluation, run_scoring
from stumpwork.server.worker.processes import exit_when_a_child_dies, start_pool, stop_requested
from stumpwork.server.worker.reporter import Reporter, with_retries
from stumpwork.training import model_file
from stumpwork.training.train import Sources, train
from stumpwork.training.warm_up import load_kernels

_SPEC: TypeAdapter[Spec] = TypeAdapter(Spec)

logger = logging.getLogger(__name__)
_resources: Resources
_pool: Executor
_shutting_down = threading.Event()


def set_up(given: dict[str, Any]) -> None:
    """Start the pool and load the kernels: here first, so that only one process compiles them."""
    global _resources, _pool
    settings = Settings(**given)
    configure_logging(settings.log_format)
    code_digest()  # now, while the files are still those that were imported
    _resources = Resources(settings)
    _resources.database.disable_auto_checkpoint()
    if settings.workers == 1 or settings.dask_scheduler:
        # One more process would only add its memory and its time to start.
        _pool, workers = ThreadPoolExecutor(1), range(0)
    else:
        _pool = start_pool(settings.workers, settings.workers, load_kernels.__module__)
        workers = range(settings.workers)
    threading.Thread(target=exit_when_a_child_dies, args=[_shutting_down], daemon=True).start()
    importing = [_pool.submit(configure_logging, settings.log_format) for _ in workers]
    with starting_up():
        load_kernels()
    for task in (*importing, *(_pool.submit(load_kernels) for _ in workers)):
        task.result()


def shut_down() -> None:
    _shutting_down.set()
    _pool.shutdown()


def run_job(claim: Claim) -> None:
    """Run a job and record how it ended. A crash is raised, for the supervisor to retry."""
    stop_requested.clear()
    started = time.monotonic()
    with ExitStack() as closing:
        try:
            _run(claim, closing)
            outcome, code = "Job succeeded.", None
        except StoppedError:
            outcome, code = "Job stopped.", None
        except BrokenExecutor:
            raise
        except Exception as error:
            outcome, (code, detail) = "Job failed.", _describe_failure(claim, error)
            with_retries(lambda: _fail(claim, code, detail))
    seconds = round(time.monotonic() - started, 3)
    logger.info(outcome, extra=fields(job_id=claim.job_id, code=code, seconds=seconds))


def _run(claim: Claim, closing: ExitStack) -> None:
    scratch = _resources.settings.scratch_dir / claim.folder
    scratch.mkdir(parents=True)
    started = time.monotonic() - claim.seconds_run
    progress, job = Progress.create(scratch), with_retries(lambda: _find(JobRow, claim.job_id))
    with Reporter(_resources, job, claim, progress) as reporter:
        if job.kind == "scoring":
            reporter.on_stage("scoring")
            return run_scoring(_resources, ScoringSpec(**job.spec), progress, reporter)
        if job.kind == "evaluation":
            reporter.on_stage("scoring")
            return run_evaluation(_resources, EvaluationSpec(**job.spec), progress, reporter)
        table = _table(job.dataset_id)
        if job.kind == "weak_learner":
            reporter.on_stage("fitting")
            return reporter.store_result(weak_learner(WeakLearnerSpec(**job.spec), table, progress))
        assert table is not None
        compute = _compute(progress, reporter.checkpoints)
        compute.started = started
        closing.callback(compute.close)
        if job.kind == "bias_variance":
            reporter.on_stage("fitting")
            return reporter.store_result(
                bias_variance(BiasVarianceSpec(**job.spec), table, compute, progress)
            )
        earlier = with_retries(lambda: _model(job.continues_model_id))
        sources = Sources(table, _table(job.test_dataset_id), earlier)
        model, report = train(_SPEC.validate_python(job.spec), sources, compute, progress, reporter)
        return reporter.store_model(model, report)


def _compute(progress: Progress, checkpoints: Checkpoints) -> Compute:
    settings = _resources.settings
    if settings.dask_scheduler is None:
        return Compute(_pool, settings.workers, progress.path.parent, checkpoints)
    from stumpwork.server.worker.cluster import ClusterCompute

    return ClusterCompute(settings.dask_scheduler, settings.workers, progress, checkpoints)


def _find[Row: Record](table: type[Row], record_id: str) -> Row:
    with _resources.database.transaction() as session:
        return find(session, table, record_id)


def _table(dataset_id: str | None) -> Table | None:
    if dataset_id is None:
        return None
    return _resources.datasets.open(
        with_retries(lambda: _find(DatasetRow, dataset_id)), with_retries
    )


def _model(model_id: str | None) -> Model | None:
    """Load the model to continue. If it is gone, training from the start gives the same trees."""
    if model_id is None:
        return None
    with _resources.database.transaction() as session:
        content = read_model(session, model_id)
    return model_file.load(content) if content else None


def _fail(claim: Claim, code: str, detail: str) -> None:
    if code == "disk_full":
        _resources.database.reclaim_space()
    with _resources.database.transaction() as session:
        queue.fail(session, claim, code, detail)


def _describe_failure(claim: Claim, error: Exception) -> tuple[str, str]:
    """Return the error code and message that the failed job shows."""
    if isinstance(error, StumpworkError):
        return error.code, error.message
    if is_disk_full(error):
        return "disk_full", FULL_DISK
    if isinstance(error, MemoryError):
        return "out_of_memory", "The job ran out of memory. Use fewer rows, members or leaves."
    logger.exception("A job hit a fault.", extra=fields(job_id=claim.job_id))
    if isinstance(error, OSError):
        return "storage_failed", f"The data folder could not be used: {error.strerror}."
    return "internal_error", "This is a fault in Stumpwork. The worker's log has details."
