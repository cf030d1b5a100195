"""HTTP routes for jobs: training and analyses."""

from collections.abc import AsyncIterable, Callable
from datetime import datetime
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.sse import EventSourceResponse, ServerSentEvent

from app.jobs import examples, following, service
from app.jobs.schemas import Continuation, Job, JobFilter, Kind, Status
from app.ml.analyses.specs import BiasVarianceSpec, WeakLearnerSpec
from app.ml.specs import MAX_ESTIMATORS, Name, Spec
from app.paging import Page
from app.resources import Resources
from app.web.parameters import JobId, ModelId, OfDataset, OfMethod, Paged, Shared, Wait

router = APIRouter(prefix="/v1", tags=["Jobs"])

_SUBMITS: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is queued or running.",
    "responses": {200: {"model": Job, "description": "The job ended within `wait`."}},
}


async def _submit(
    response: Response, wait: float, submit: Callable[..., Job], shared: Resources, *arguments: Any
) -> Job:
    job = await following.wait_for(
        shared, await run_in_threadpool(submit, shared, *arguments), wait
    )
    response.status_code = 200 if job.has_ended else 202
    response.headers["Location"] = f"/v1/jobs/{job.id}"
    return job


def _existing_job(job_id: JobId, shared: Shared) -> Job:
    return service.get(shared, job_id)


ExistingJob = Annotated[Job, Depends(_existing_job)]


@router.post("/jobs", **_SUBMITS)
async def train(
    spec: Annotated[Spec, Body(openapi_examples=examples.SPECS)],
    response: Response,
    shared: Shared,
    wait: Wait = 0,
) -> Job:
    """Train a model. Set `wait` to get the finished job, with its `model_id`, in this one call."""
    return await _submit(response, wait, service.submit, shared, spec)


@router.get("/jobs")
def list_jobs(
    shared: Shared,
    paging: Paged,
    status: Annotated[list[Status] | None, Query(description="Any of these.")] = None,
    kind: Annotated[Kind | None, Query(description="Only of this kind.")] = None,
    method: OfMethod = None,
    dataset_id: OfDataset = None,
    name: Annotated[Name | None, Query(description="Only with this name.")] = None,
    created_after: Annotated[datetime | None, Query(description="UTC if it has no zone.")] = None,
    created_before: Annotated[datetime | None, Query(description="UTC if it has no zone.")] = None,
) -> Page[Job]:
    """The job history, newest first."""
    wanted = JobFilter(
        status=status or [],
        kind=kind,
        method=method,
        dataset_id=dataset_id,
        name=name,
        created_after=created_after,
        created_before=created_before,
    )
    return service.list_jobs(shared, wanted, paging)


@router.get("/jobs/{job_id}")
async def get_job(job: ExistingJob, shared: Shared, wait: Wait = 0) -> Job:
    """A job and its progress."""
    return await following.wait_for(shared, job, wait)


@router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
async def stream_job(
    job: ExistingJob,
    shared: Shared,
    last_event_id: Annotated[
        int, Header(ge=0, le=MAX_ESTIMATORS, description="Skip rounds up to this one.")
    ] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events until the job ends: `job` when it changes, and `round` for each round."""
    async for event in following.events(shared, job, last_event_id):
        yield event


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: JobId, shared: Shared) -> Job:
    """Stop a queued or running job. Nothing of its model is kept."""
    return service.cancel(shared, job_id)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: JobId, shared: Shared) -> None:
    """Remove an ended job from the history. Its model stays."""
    service.remove(shared, job_id)


@router.post("/models/{model_id}/continue", **_SUBMITS)
async def continue_model(
    model_id: ModelId, body: Continuation, response: Response, shared: Shared, wait: Wait = 0
) -> Job:
    """Make a new AdaBoost model from this one's rounds and some more, and validate it afresh."""
    return await _submit(response, wait, service.continue_model, shared, model_id, body.more_rounds)


@router.post("/analyses/weak-learner", **_SUBMITS)
async def test_for_weak_learner(
    spec: Annotated[WeakLearnerSpec, Body(openapi_examples=examples.WEAK_LEARNER)],
    response: Response,
    shared: Shared,
    wait: Wait = 0,
) -> Job:
    """Find out whether some hypothesis beats one half under every weighting of the rows."""
    return await _submit(response, wait, service.submit_weak_learner, shared, spec)


@router.post("/analyses/bias-variance", **_SUBMITS)
async def split_bias_and_variance(
    spec: Annotated[BiasVarianceSpec, Body(openapi_examples=examples.BIAS_VARIANCE)],
    response: Response,
    shared: Shared,
    wait: Wait = 0,
) -> Job:
    """Split each estimator's squared error into variance, and bias with noise."""
    return await _submit(response, wait, service.submit_bias_variance, shared, spec)
