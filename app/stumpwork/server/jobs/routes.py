"""HTTP routes for jobs: training, scoring, evaluations and analyses."""

from collections.abc import AsyncIterable, AsyncIterator, Awaitable, Callable
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Header, Query, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import StreamingResponse
from fastapi.sse import EventSourceResponse, ServerSentEvent
from pydantic import BaseModel

from stumpwork.analyses.evaluation import EvaluationSpec
from stumpwork.analyses.specs import MAX_MISTAKE_CELLS, BiasVarianceSpec, WeakLearnerSpec
from stumpwork.errors import InvalidInputError, TooLargeError
from stumpwork.methods.old_jobs import Spec
from stumpwork.methods.old_learners import MAX_ESTIMATORS
from stumpwork.server.datasets.costs import on_datasets
from stumpwork.server.http.body_limit import is_json
from stumpwork.server.http.downloads import negotiated
from stumpwork.server.http.idempotency import Once
from stumpwork.server.http.json_bodies import parse_body
from stumpwork.server.http.lanes import in_lane, streamed
from stumpwork.server.http.parameters import (
    JobId,
    ModelId,
    OfDataset,
    OfMethod,
    Paged,
    Shared,
    Wait,
)
from stumpwork.server.http.uploads import received_body
from stumpwork.server.jobs import batch_scoring, events, examples, service
from stumpwork.server.jobs.schemas import Continuation, Job, JobFilter, Kind, Status
from stumpwork.server.paging import Page
from stumpwork.server.predictions.costs import SECONDS_PER_BYTE
from stumpwork.server.predictions.formats import MEDIA_TYPES
from stumpwork.server.predictions.routes import AS_FILES, table_headers
from stumpwork.server.predictions.schemas import ScoredRows, Scoring
from stumpwork.server.predictions.scoring import Stored
from stumpwork.specs import Name

router = APIRouter(prefix="/v1", tags=["Jobs"])

_CHECKED_COLUMNS = 2  # about so many are read whole to check a spec
_OTHER_COMMAS = 2**16
_SUBMITS: dict[str, Any] = {
    "status_code": 202,
    "response_description": "The job is queued or running.",
    "responses": {200: {"model": Job, "description": "The job ended within `wait`."}},
}
# Of bodies that FastAPI does not parse, and so does not describe.
OWN_SCHEMAS = {"WeakLearnerSpec": WeakLearnerSpec.model_json_schema()}
_WEAK_LEARNER = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/WeakLearnerSpec"},
            "examples": examples.WEAK_LEARNER,
        }
    },
}


class _Following:
    """Holds an answer until its job ends, for as long as `wait` says."""

    def __init__(
        self, request: Request, response: Response, shared: Shared, wait: Wait = 0
    ) -> None:
        self.request, self.response, self.shared, self.wait = request, response, shared, wait

    async def follow(self, find: Callable[[], Awaitable[Job]]) -> Job:
        with events.stream_slot(self.shared) if self.wait else nullcontext():
            job = await find()
            return await events.wait_for(self.shared, job, self.wait, self.request.is_disconnected)


class _Submitting:
    def __init__(self, waiting: Annotated[_Following, Depends()], once: Once) -> None:
        self._waiting, self._once = waiting, once

    async def submit(self, body: BaseModel, submit: Callable[..., Job], *arguments: Any) -> Job:
        shared, response = self._waiting.shared, self._waiting.response
        create, get = partial(submit, shared, *arguments), partial(service.get, shared)
        work = partial(self._once.create, body.model_dump, create, get)
        ids = [dataset_id] if (dataset_id := getattr(body, "dataset_id", None)) else []
        job = await self._waiting.follow(
            partial(on_datasets, self._waiting.request, ids, work, _CHECKED_COLUMNS)
        )
        response.status_code = 200 if job.has_ended else 202
        response.headers["Location"] = f"/v1/jobs/{job.id}"
        return job


async def _streamed_job(job_id: JobId, shared: Shared) -> AsyncIterator[Job]:
    with events.stream_slot(shared):
        yield await run_in_threadpool(service.get, shared, job_id)


Submitting = Annotated[_Submitting, Depends()]


@router.post("/jobs", **_SUBMITS)
async def train(
    spec: Annotated[Spec, Body(openapi_examples=examples.SPECS)], jobs: Submitting
) -> Job:
    """Train a model. Set `wait` to get the finished job, with its `model_id`, in this one call."""
    return await jobs.submit(spec, service.submit, spec)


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
async def get_job(job_id: JobId, waiting: Annotated[_Following, Depends()]) -> Job:
    """A job and its progress."""
    return await waiting.follow(partial(run_in_threadpool, service.get, waiting.shared, job_id))


@router.get("/jobs/{job_id}/events", response_class=EventSourceResponse)
async def stream_job(
    job: Annotated[Job, Depends(_streamed_job)],
    shared: Shared,
    last_event_id: Annotated[
        int, Header(ge=0, le=MAX_ESTIMATORS, description="Skip rounds up to this one.")
    ] = 0,
) -> AsyncIterable[ServerSentEvent]:
    """Server-sent events until the job ends: `job` when it changes, and `round` for each round."""
    async for event in events.events(shared, job, last_event_id):
        yield event


@router.post("/jobs/{job_id}/cancel")
def cancel_job(job_id: JobId, shared: Shared) -> Job:
    """Stop a queued or running job. Nothing of its model is kept."""
    return service.cancel(shared, job_id)


@router.delete("/jobs/{job_id}", status_code=204)
def delete_job(job_id: JobId, shared: Shared) -> None:
    """Remove an ended job from the history, with any predictions. Its model stays."""
    service.remove(shared, job_id)


@router.post("/models/{model_id}/continue", **_SUBMITS)
async def continue_model(model_id: ModelId, body: Continuation, jobs: Submitting) -> Job:
    """Make a new boosted model from this one's rounds and some more, and validate it afresh."""
    return await jobs.submit(body, service.continue_model, model_id, body.more_rounds)


@router.post("/models/{model_id}/scorings", **_SUBMITS)
async def score_dataset(
    model_id: ModelId,
    body: Annotated[Scoring, Body(examples=[{"dataset_id": "sample-iris", "keep": ["species"]}])],
    jobs: Submitting,
) -> Job:
    """Predict for a whole dataset. `GET /v1/jobs/{job_id}/predictions` then gives the answers."""
    return await jobs.submit(body, batch_scoring.submit_scoring, model_id, body)


@router.get("/jobs/{job_id}/predictions", response_model=ScoredRows, responses=AS_FILES)
async def get_predictions(
    job_id: JobId, request: Request, shared: Shared, paging: Paged
) -> ScoredRows | Response:
    """A scoring job's predictions: a page of JSON, or by `Accept` all of them as CSV or Parquet."""
    file_format = negotiated(request, MEDIA_TYPES)
    stored = await in_lane(request, partial(Stored, shared, job_id))
    if file_format == "json":
        return await in_lane(request, partial(stored.page, paging))
    headers = table_headers(file_format, stored.result.model_id, stored.result.warnings)
    chunks = streamed(request, stored.chunks(file_format))
    return StreamingResponse(chunks, 200, headers, MEDIA_TYPES[file_format])


@router.post("/evaluations", **_SUBMITS)
async def evaluate_models(spec: EvaluationSpec, jobs: Submitting) -> Job:
    """Score models on a labelled dataset, side by side."""
    return await jobs.submit(spec, batch_scoring.submit_evaluation, spec)


async def _weak_learner_spec(request: Request, shared: Shared) -> WeakLearnerSpec:
    """Its `mistakes` can be too many to parse on the event loop, as FastAPI would."""
    if not is_json(request.headers):
        raise InvalidInputError(
            "invalid_request", "Send JSON, with Content-Type: application/json."
        )

    def parse() -> WeakLearnerSpec:
        if (text := body.read()).count(b",") > MAX_MISTAKE_CELLS + _OTHER_COMMAS:
            message = f"mistakes may have at most {MAX_MISTAKE_CELLS:,} cells. Send fewer."
            raise TooLargeError("too_large", message)
        return parse_body(WeakLearnerSpec, text, shared.settings)

    async with received_body(request, shared.settings) as body:
        return await in_lane(request, parse, body.size * SECONDS_PER_BYTE)


@router.post("/analyses/weak-learner", **_SUBMITS, openapi_extra={"requestBody": _WEAK_LEARNER})
async def test_for_weak_learner(
    spec: Annotated[WeakLearnerSpec, Depends(_weak_learner_spec)], jobs: Submitting
) -> Job:
    """Find out whether some hypothesis beats one half under every weighting of the rows."""
    return await jobs.submit(spec, service.submit_weak_learner, spec)


@router.post("/analyses/bias-variance", **_SUBMITS)
async def split_bias_and_variance(
    spec: Annotated[BiasVarianceSpec, Body(openapi_examples=examples.BIAS_VARIANCE)],
    jobs: Submitting,
) -> Job:
    """Split each estimator's squared error into variance, and bias with noise."""
    return await jobs.submit(spec, service.submit_bias_variance, spec)
